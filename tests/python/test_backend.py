"""ONNX's own runner drives `cutaway.backend`. The whole conformance suite runs in tests/onnx/."""

import unittest

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

import cutaway.backend


@pytest.mark.slow  # Importing ONNX's cases takes many seconds.
def test_onnx_runs_its_cases():
    runner = onnx.backend.test.BackendTest(cutaway.backend).include(r"^test_(gemm|maxpool_2d|top_k|split)\w*_cpu$")
    result = unittest.TestResult()
    runner.exclude("sequence").test_suite.run(result)
    assert result.errors + result.failures == []
    assert result.testsRun - len(result.skipped) > 30


def test_a_node_runs_alone():
    node = helper.make_node("Split", ["x", "sizes"], ["head", "tail"])
    outputs = cutaway.backend.run_node(node, [np.arange(5, dtype=np.float32), np.array([2, 3])])
    assert (outputs[0].tolist(), outputs["tail"].tolist()) == ([0, 1], [2, 3, 4])


def test_only_devices_that_exist_are_supported():
    assert [cutaway.backend.supports_device(device) for device in ("CPU", "CUDA:99")] == [True, False]
