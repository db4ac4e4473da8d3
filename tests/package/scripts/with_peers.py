"""Usage: with_peers.py MODEL LIBRARY...    Imports and uses the libraries in that order, and then uses each again."""

import importlib
import sys

import numpy as np

model, *order = sys.argv[1:]
x = np.random.default_rng(0).standard_normal((2, 3, 32, 32), np.float32)
answers = {}


def use_cutaway(cutaway):
    answers["cutaway"] = cutaway.build(model, tuning_seconds=0).run(x)["output"]
    assert cutaway.check(b"no model")[0].code == "wrong-file-kind"  # An exception crosses the C++ library.


def use_onnxruntime(onnxruntime):
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (answers["onnxruntime"],) = session.run(None, {"input": x})


def use_onnx(onnx):
    onnx.checker.check_model(model, full_check=True)


def use_torch(torch):
    assert torch.nn.functional.conv2d(torch.ones(2, 8, 16, 16), torch.ones(8, 8, 3, 3)).unique().tolist() == [72]


for name in order * 2:
    globals()[f"use_{name}"](importlib.import_module(name))
np.testing.assert_allclose(answers["cutaway"], answers["onnxruntime"], rtol=1e-3, atol=1e-4)
