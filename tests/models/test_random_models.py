"""Optimised plans against ONNX Runtime with its optimisations off."""

import numpy as np
import onnxruntime
import pytest

import cutaway
from tests.models.random_models import random_model
from tests.support.models import normal


def check(seeds, device):
    onnxruntime.disable_telemetry_events()
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.intra_op_num_threads = 1
    for seed in seeds:
        model, shape = random_model(seed)
        peer = onnxruntime.InferenceSession(model.SerializeToString(), plain, providers=["CPUExecutionProvider"])
        engine = cutaway.build(model.SerializeToString(), device=device, tuning_seconds=0, use_cache=False)
        for batch in (1, 3):
            inputs = {"x": normal(batch, *shape, seed=seed)}
            for actual, expected in zip(engine.run(inputs).values(), peer.run(None, inputs), strict=True):
                tolerance = 1e-4 * max(1, np.abs(expected).max())
                np.testing.assert_allclose(
                    actual, expected, rtol=0, atol=tolerance, strict=True, err_msg=f"seed {seed}"
                )


def test_a_few_hundred(device):
    check(range(30 if device == "cuda" else 200), device)


@pytest.mark.slow
def test_thousands():
    check(range(1000, 6000), "cpu")
