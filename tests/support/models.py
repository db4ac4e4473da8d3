"""Small models from ONNX's text form, and ONNX Runtime's answers."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper


def parse_model(graph, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}, "acme" : 1]> {graph}')
    if not any(node.domain for node in model.graph.node):
        del model.opset_import[1]
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def write_model(path, graph, opset=17, **weights):
    onnx.save(parse_model(graph, opset, **weights), path)
    return path


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def peer_outputs(path, **inputs):
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)
