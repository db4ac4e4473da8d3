"""What converters, quantisers and optimisers leave in real files, against ONNX Runtime."""

import numpy as np
import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs


def from_text(graph, opset, **weights):
    model = parse_model(graph, opset, **weights)
    del model.opset_import[1:]
    model.opset_import.add(domain="com.microsoft", version=1)
    return model.SerializeToString()


def compare(model, device, *feeds):
    engine = cutaway.build(model, device=device, tuning_seconds=0)
    for inputs in feeds:
        for actual, expected in zip(engine.run(inputs).values(), peer_outputs(model, **inputs), strict=True):
            assert_close(actual, expected)


def test_operators_from_before_the_standard_had_them_or_dropped_them(device):
    graph = """main (float[n,2,6,7] x, float[3] g) => (y)
        <int64[1] from = {1}, int64[1] to = {-1}, int64[1] axis = {3}> {
        a = ImageScaler <scale = 0.5, bias = [0.1, -0.2]> (x)
        b = Crop <border = [1, 0, 1, 2]> (a)
        c = Affine <alpha = 2.0, beta = 0.3> (b)
        d = ThresholdedRelu <alpha = -0.5> (c)
        e = ScaledTanh <alpha = 1.7, beta = 0.6> (d)
        f = ParametricSoftplus <alpha = 1.2, beta = 0.9> (e)
        h = DynamicSlice(f, from, to, axis)
        i = LayerNormalization <axis = -1, epsilon = 0.01> (h, g, g)
        y = Scale <scale = 3.0> (i) }"""
    compare(from_text(graph, 9), device, {"x": normal(2, 2, 6, 7), "g": normal(3)})


def steps(*shape, seed=0, most=256):
    return np.random.default_rng(seed).integers(0, most, shape, np.uint8)


QUANTISED = [
    "QLinearAdd(x, s, zero, u, t, other, t, zero)",
    "QLinearMul(x, s, zero, u, t, other, t, zero)",
    "QLinearSigmoid(x, s, zero, fine, other)",
    "QLinearLeakyRelu <alpha = 0.2> (x, s, zero, t, other)",
    "QLinearSoftmax <axis = 1, opset = 13> (x, s, zero, fine, none)",
    "QLinearSoftmax <axis = 2, opset = 11> (x, s, zero, fine, none)",
    "QLinearConcat <axis = -3> (t, zero, x, s, zero, u, t, other)",
    "QLinearWhere(chosen, x, s, zero, u, t, other, t, zero)",
    "QLinearGlobalAveragePool(x, s, zero, t, other)",
    "QLinearGlobalAveragePool <channels_last = 1> (x, s, zero, t, other)",
    "QLinearAveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x, s, zero, t, other)",
    "QGemm <transB = 1, alpha = 0.1> (a, s, zero, w, t, other, bias, t, zero)",
]


@pytest.mark.parametrize("call", QUANTISED)
def test_operators_on_quantised_tensors(call, device):
    graph = f"""main (uint8[2,4,5,6] x, uint8[2,4,5,6] u, uint8[7,9] a, uint8[3,9] w) => (uint8[?] flat)
        <float s = {{0.0213}}, float t = {{0.0371}}, float fine = {{0.00390625}}, uint8 zero = {{120}},
         uint8 other = {{90}}, uint8 none = {{0}}, int32[3] bias = {{900, -4000, 7}}, int64[1] all = {{-1}}> {{
        chosen = Less(x, u)  y = com.microsoft.{call}  flat = Reshape(y, all) }}"""
    inputs = {"x": steps(2, 4, 5, 6), "u": steps(2, 4, 5, 6, seed=1), "a": steps(7, 9), "w": steps(3, 9, seed=1)}
    model = from_text(graph, 17)
    actual = cutaway.build(model, device=device, tuning_seconds=0).run(inputs)["flat"]
    expected = peer_outputs(model, **inputs)[0]
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.abs(actual.astype(int) - expected).sum() <= 1  # A near tie may round either way.


@pytest.mark.parametrize("parameters", [(2,), (2, 32)], ids=["per_direction", "per_channel"])
def test_a_dynamically_quantised_lstm(parameters, device):
    graph = """main (float[t,1,8] x) => (y) { y = com.microsoft.DynamicQuantizeLSTM
        <hidden_size = 8, direction = "bidirectional"> (x, w, r, bias, , , , , s, zero, t, zero) }"""
    # With larger weights, ONNX Runtime's sums of two products saturate on a processor that lacks VNNI.
    weights = {name: steps(2, 8, 32, seed=seed, most=128).astype(np.int8) - 64 for seed, name in enumerate("wr")}
    weights |= {name: np.abs(normal(*parameters, seed=seed)) / 90 for seed, name in enumerate("st")}
    weights |= {"bias": normal(2, 64), "zero": np.zeros(parameters, np.int8)}
    compare(from_text(graph, 17, **weights), device, {"x": normal(6, 1, 8)})


@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention_takes_a_prompt_and_then_single_tokens(packed, device):
    operands, options = ("q, , ", "rotary_interleaved = 1, local_window_size = 3,") if packed else ("q, k, v", "")
    graph = f"""main (float[b,t,{128 if packed else 64}] q, float[b,t,32] k, float[b,t,32] v, float[b,2,past,16] keys,
        float[b,2,past,16] values, int32[b] last, int32 total, float[9,8] cos, float[9,8] sin) => (y, longer, more) {{
        y, longer, more = com.microsoft.GroupQueryAttention <{options} num_heads = 4, kv_num_heads = 2, do_rotary = 1> (
            {operands}, keys, values, last, total, cos, sin) }}"""

    def inputs(tokens, past, last):
        shapes = {"q": (2, tokens, 128 if packed else 64), "k": (2, tokens, 32), "v": (2, tokens, 32)}
        shapes |= {"keys": (2, 2, past, 16), "values": (2, 2, past, 16), "cos": (9, 8), "sin": (9, 8)}
        arrays = {name: normal(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}
        return arrays | {"last": np.array(last, np.int32), "total": np.array(max(last) + 1, np.int32)}

    # The last has a cache with room to spare.
    compare(from_text(graph, 17), device, inputs(5, 0, [4, 4]), inputs(1, 5, [5, 3]), inputs(1, 8, [2, 6]))
