"""Quantised models of other makers, on the CPU's integer kernels, against the reference."""

import numpy as np
import pytest

from tests.support.models import normal, write_model
from tests.support.program import run


def bytes_of(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def check(tmp_path, graph, x, tolerance, **weights):
    model = write_model(tmp_path / "m.onnx", graph, **weights)
    np.save(tmp_path / "x.npy", x)
    answers, texts = {}, {}
    for device in ("cpu", "reference"):
        options = ["--input", tmp_path / "x.npy", "--save-outputs", tmp_path / device, "--iterations", 1, "--warmup", 0]
        texts[device] = run("bench", model, "--device", device, "--layers", *options).stdout
        answers[device] = np.load(tmp_path / device / "output_0.npy").astype(np.float64)
    assert "int8" in texts["cpu"]
    assert np.linalg.norm(answers["cpu"] - answers["reference"]) <= tolerance * np.linalg.norm(answers["reference"])


@pytest.mark.parametrize("activations", [np.uint8, np.int8])
@pytest.mark.parametrize("weights", [np.uint8, np.int8])
@pytest.mark.parametrize("group", [1, 16])
def test_qdq_convolution_with_zero_points_on_both_sides(tmp_path, activations, weights, group):
    graph = f"""g (float[2,16,7,9] x) => (float[2,16,4,5] y) {{
      q = QuantizeLinear(x, xs, xz)
      d = DequantizeLinear(q, xs, xz)
      p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(d)
      f = DequantizeLinear<axis=0>(w, ws, wz)
      y = Conv<pads=[1,1,1,1], strides=[2,2], group={group}>(p, f)
    }}"""
    scales = {"xs": np.array(0.03, np.float32), "ws": np.abs(normal(16)) / 100}
    zeros = {"xz": np.array(77, activations), "wz": bytes_of(weights, 16, seed=1)}
    check(tmp_path, graph, normal(2, 16, 7, 9), 1e-5, w=bytes_of(weights, 16, 16 // group, 3, 3), **scales, **zeros)


@pytest.mark.parametrize("weights", [np.uint8, np.int8])
def test_dynamically_quantised_product_is_exact(tmp_path, weights):
    graph = """g (float[2,5,70] x) => (int32[2,5,33] y) {
      q, s, z = DynamicQuantizeLinear(x)
      y = MatMulInteger(q, w, z, wz)
    }"""
    check(tmp_path, graph, normal(2, 5, 70), 0, w=bytes_of(weights, 70, 33), wz=np.array(9, weights))


def test_integer_convolution_pads_with_its_zero_point(tmp_path):
    graph = "g (int8[1,3,6,6] x) => (int32[1,5,6,6] y) { y = ConvInteger<pads=[1,1,1,1]>(x, w, xz) }"
    check(tmp_path, graph, bytes_of(np.int8, 1, 3, 6, 6), 0, w=bytes_of(np.int8, 5, 3, 3, 3), xz=np.array(-20, np.int8))
