"""Forms of operators that ONNX's own cases leave out, against ONNX Runtime. Each runs at two sets of sizes."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import cutaway
from tests.support.models import peer_outputs

MS = "com.microsoft"
LSTM_WEIGHTS = "float[t,b,3] x, float[2,16,3] w, float[2,16,4] r, float[2,32] bias"
GRU_WEIGHTS = "float[t,b,3] x, float[2,12,3] w, float[2,12,4] r, float[2,24] bias"
LENGTHS = """s = Shape <start = 1, end = 2> (x)  n = Squeeze(s)  all = Range(zero, n, one)
             up = Add(all, one)  lens = Cast <to = 6> (up)"""
NUMBERS = "<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, float half = {0.5}>"
QKV = "float[b,t,8] q, float[b,t,8] k, float[b,t,8] v"

CASES = {
    "lstm_lengths_peepholes": (
        f"{LSTM_WEIGHTS}, float[2,b,4] h, float[2,12] p",
        LENGTHS + ' y, z, c = LSTM <hidden_size = 4, direction = "bidirectional"> (x, w, r, bias, lens, h, h, p)',
    ),
    "lstm_activations": (
        LSTM_WEIGHTS,
        """y, z = LSTM <hidden_size = 4, direction = "bidirectional", input_forget = 1, clip = 0.8,
           activations = ["HardSigmoid", "Tanh", "Softsign", "Sigmoid", "Relu", "Tanh"],
           activation_alpha = [0.3], activation_beta = [0.4]> (x, w, r, bias)""",
    ),
    "gru_late_reset": (
        GRU_WEIGHTS,
        LENGTHS
        + ' y, z = GRU <hidden_size = 4, direction = "bidirectional", linear_before_reset = 1> (x, w, r, bias, lens)',
    ),
    "loop_growing": (
        "float[b,t] x",
        """n = Size(x)  go = Less(zero, n)
           y, z = Loop(n, go, x) <body = step (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] o, float e) {
             row = Slice(a, first, second, first)  less = Mul(row, half)  o = Concat <axis = 0> (a, less)
             e = ReduceMean <keepdims = 0> (o)  three = Constant <value_int = 3> ()  d = Less(i, three) }>""",
    ),
    "loop_appending_to_a_sequence": (
        "float[b,t] x",
        """parts = SplitToSequence(x)  n = SequenceLength(parts)  none = SequenceEmpty()  go = Less(zero, n)
           all = Loop(n, go, none) <body = step (int64 i, bool c, seq(float[?,?]) a) => (bool d, seq(float[?,?]) o) {
             part = SequenceAt(parts, i)  count = Add(i, one)  times = Unsqueeze(count, first)
             repeats = Concat <axis = 0> (times, second)  tiled = Tile(part, repeats)
             o = SequenceInsert(a, tiled)  d = Identity(c) }>
           y = ConcatFromSequence <axis = 0> (all)""",
    ),
    "loop_with_a_moving_window": (
        "float[b,t] x",
        """n = Size(x)  go = Less(zero, n)
           y = Loop(n, go, x) <body = step (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] o) {
             start = Unsqueeze(i, first)  next = Add(start, second)  end = Add(next, second)
             window = Slice(x, start, end, second)  part = ReduceSum(window, second)
             o = Add(a, part)  d = Identity(c) }>""",
    ),
    # It stacks what a trip began with, a constant and its own number, and passes one value on as it is.
    "counted_loop": (
        "float[b,t] x",
        """n = Size(x)  go = Less(zero, one)
           y, same, fixed, z, halves, numbers = Loop(n, go, x, x, half) <body = step (int64 i, bool c, float[?,?] a,
               float[?,?] kept, float old) => (bool d, float[?,?] o, float[?,?] still, float fresh, float[?,?] before,
               float h, int64 j) {
             sum = Add(a, kept)  more = Add(sum, old)  o = Sin(more)  still = Identity(kept)  before = Identity(a)
             fresh = Constant <value_float = 3.0> ()  h = Identity(half)  j = Identity(i)  d = Identity(c) }>
           all = Cast <to = 1> (numbers)  parts = Add(all, halves)  scaled = Mul(parts, fixed)
           total = ReduceSum(same)  rest = Add(scaled, total)""",
    ),
    "loop_whose_values_change_places": (
        "float[b,t] x",
        """n = Size(x)  go = Less(zero, one)  other = Cos(x)
           y, z, rest = Loop(n, go, x, other, x) <body = step (int64 i, bool c, float[?,?] p, float[?,?] q,
               float[?,?] s) => (bool d, float[?,?] u, float[?,?] v, float[?,?] w) {
             u = Identity(q)  v = Identity(p)  w = Add(s, p)  d = Identity(c) }>""",
    ),
    "nested_ifs": (
        "float[b,t] x",
        """total = ReduceSum <keepdims = 0> (x)  big = Less(half, total)
           y = If(big) <then_branch = a () => (float[?,?] p) { p = Concat <axis = 1> (x, x) },
             else_branch = b () => (float[?,?] o) { top = ReduceMax <keepdims = 0> (x)  any = Less(half, top)
               o = If(any) <then_branch = c () => (float[?,?] u) { u = Neg(x) },
                            else_branch = d () => (float[?,?] v) { v = Transpose(x) }> }>""",
    ),
    "sizes_from_data": (
        "float[b,t] x",
        """mask = Less(x, half)  at = NonZero(mask)  rows = Transpose(at)  y = GatherND(x, rows)
           top = ArgMax <axis = 0> (y)  end = Neg(top)  z = Slice(y, end, second, first)""",
    ),
    "einsum": (
        "float[b,t,3] x, float[3,4] w, float[b,4] v",
        'y = Einsum <equation = "...ti, ij, ...j -> t..."> (x, w, v)',
    ),
    "same_padding": (
        "float[b,2,t,t] x, float[4,1,3,2] w, float[2,3,3,3] u",
        """c = Conv <auto_pad = "SAME_LOWER", strides = [2, 2], group = 2> (x, w)
           y = AveragePool <auto_pad = "SAME_UPPER", kernel_shape = [2, 3], strides = [2, 1]> (c)
           z = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2, 3], group = 2> (x, u)""",
    ),
    "pool_positions": (
        "float[b,2,t,t] x",
        "y, z = MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 0, 1], ceil_mode = 1> (x)",
    ),
    "resize_by_scales": (
        "float[b,2,t,t] x",
        """s = Constant <value_floats = [1.0, 1.0, 1.7, 0.6]> ()  y = Resize <mode = "linear"> (x, , s)
           z = Resize <mode = "nearest", coordinate_transformation_mode = "asymmetric",
                       nearest_mode = "floor"> (x, , s)""",
    ),
    "regions": (
        "float[b,2,t,t] x",
        """r = Constant <value = float[2,4] {0.2, 0.4, 4.5, 3.1, -1, 1, 2, 9}> ()  i = Constant <value_ints = [0, 1]> ()
           y = RoiAlign <output_height = 2, output_width = 3> (x, r, i)
           s = Constant <value = float[2,5] {0, 0, 1, 4, 3, 1, 2, 2, 12, 12}> ()
           z = MaxRoiPool <pooled_shape = [2, 3]> (x, s)""",
    ),
    "gelus": (
        "float[b,t,8] x, float[8] v",
        f"a = {MS}.BiasGelu(x, v)  y = {MS}.FastGelu(a, v)  g = {MS}.Gelu(x)  z = {MS}.QuickGelu(g)",
    ),
    "skip_norms": (
        "float[b,t,8] x, float[b,t,8] s, float[8] g, float[8] v",
        f"""y, , , total = {MS}.SkipLayerNormalization <epsilon = 0.001> (x, s, g, v, g)
            n = {MS}.SkipSimplifiedLayerNormalization(total, s, g)
            z = SimplifiedLayerNormalization <axis = -1, epsilon = 0.01> (n, v)""",
    ),
    "multi_head_attention": (
        f"{QKV}, float[24] bias, float[b,t] m, float[b,2,t,t] more",
        f"""open = Less(m, half)  mask = Cast <to = 6> (open)
            y = {MS}.MultiHeadAttention <num_heads = 2> (q, k, v, bias, mask, more)""",
    ),
    "multi_head_attention_with_a_cache": (
        f"{QKV}, float[b,2,3,4] keys, float[b,2,3,4] values",
        f"y, z, rest = {MS}.MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, k, v, , , , keys, values)",
    ),
    "projecting_attention": (
        "float[t,b,8] x, float[8,24] w, float[24] bias",
        f"""{LENGTHS}  q = Transpose <perm = [1, 0, 2]> (x)
            y = {MS}.Attention <num_heads = 2> (q, w, bias, lens)""",
    ),
    "quantised_attention": (
        "float[t,b,8] x, uint8[8,24] w, float[24] bias, float[24] u, uint8[24] zeros",
        f"""{LENGTHS}  rows = Transpose <perm = [1, 0, 2]> (x)  q, scale, point = DynamicQuantizeLinear(rows)
            small = Constant <value = float {{0.005}}> ()  scales = Mul(u, small)
            y = {MS}.QAttention <num_heads = 2> (q, w, bias, scale, scales, lens, point, zeros)""",
    ),
    "quantised_embeddings": (
        "uint8[b,t] u, uint8[256,8] words, uint8[9,8] places, uint8[256,8] kinds, uint8[8] g, uint8[8] v,"
        "uint8 p, uint8 r",
        f"""ids = Cast <to = 6> (u)  s = Constant <value = float {{0.01}}> ()  s2 = Constant <value = float {{0.03}}> ()
            y, lengths = {MS}.QEmbedLayerNormalization <epsilon = 0.001>
                (ids, ids, words, places, kinds, g, v, , s, s2, half, s2, s, p, r, p, r, p)""",
    ),
    "gathered_blocks": (  # With an odd number of blocks, ONNX Runtime 1.26 misreads the zero points; 1.32 agrees.
        "uint8[b,t] u, uint8[256,32] w, float[256,4] s, uint8[256,2] zeros, float[256,2] s8",
        f"""ids = Cast <to = 7> (u)
            y = {MS}.GatherBlockQuantized <block_size = 16> (w, ids, s, zeros)
            z = {MS}.GatherBlockQuantized <block_size = 16, bits = 8> (w, ids, s8)""",
    ),
    "four_bit_product": (
        "float[b,t,40] x, uint8[5,3,8] w, float[15] s, uint8[10] zeros",
        f"""y = {MS}.MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, w, s, zeros)
            z = {MS}.MatMulNBits <K = 40, N = 5, bits = 4, block_size = 16> (x, w, s)""",
    ),
    "fused_products": (
        "float[b,2,t,t] x, float[3,2,3,3] w",
        f"""y = {MS}.FusedMatMul <alpha = 0.5, transB = 1> (x, x)
            z = {MS}.FusedConv <activation = "LeakyRelu", activation_params = [0.1]> (x, w)""",
    ),
    "fused_gemm": (
        "float[b,8] x, float[3,8] w, float[3] c",
        f'y = {MS}.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.3, transB = 1, beta = 0.5> (x, w, c)',
    ),
    "rotary_embedding": (
        "float[b,t,16] x, float[b,2,t,8] u, float[9,4] cos, float[9,4] sin, float[9,2] c, float[9,2] s",
        f"""y = {MS}.RotaryEmbedding(x, second, cos, sin)
            sums = ReduceMean <axes = [2], keepdims = 0> (x)  sizes = Abs(sums)  more = Div(sizes, half)
            at = Cast <to = 7> (more)
            z = {MS}.RotaryEmbedding <interleaved = 1, num_heads = 2, rotary_embedding_dim = 4> (u, at, c, s)""",
    ),
    "dynamically_quantised_products": (
        "float[b,t,8] x, uint8[8,5] w, float[5] s, uint8[5] zeros, float[5] bias",
        f"""y = {MS}.DynamicQuantizeMatMul(x, w, s, zeros, bias)
            q, scale, point = DynamicQuantizeLinear(x)
            z = {MS}.MatMulIntegerToFloat(q, w, scale, s, point, zeros, bias)""",
    ),
}


def model_of(inputs, body, outputs):
    header = f'<ir_version: 9, opset_import: ["" : 17, "{MS}" : 1]>'
    return onnx.parser.parse_model(f"{header} main ({inputs}) => ({outputs}) {NUMBERS} {{ {body} }}")


def random_inputs(model, sizes, random):
    def array(tensor):
        shape = [sizes.get(size.dim_param, size.dim_value) for size in tensor.shape.dim]
        is_bytes = tensor.elem_type == onnx.TensorProto.UINT8
        return random.integers(0, 256, shape, np.uint8) if is_bytes else random.standard_normal(shape, np.float32)

    return {value.name: array(value.type.tensor_type) for value in model.graph.input}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, device):
    model = model_of(*CASES[name], "y")
    for more in ("z", "rest"):
        if any(more in node.output for node in model.graph.node):
            model.graph.output.add(name=more)
    onnxruntime.disable_telemetry_events()
    peer = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    engine = cutaway.build(model.SerializeToString(), device=device, tuning_seconds=0)
    random = np.random.default_rng(0)
    for sizes in ({"b": 2, "t": 7}, {"b": 3, "t": 4}):
        inputs = random_inputs(model, sizes, random)
        for actual, expected in zip(engine.run(inputs).values(), peer.run(None, inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5, strict=True)


@pytest.mark.parametrize("agnostic", [0, 1])
def test_efficient_nms_keeps_the_best_boxes_of_each_image(agnostic, device):
    node = f"""count, kept, best, classes = EfficientNMS_TRT <score_threshold = 0.3, iou_threshold = 0.5,
        max_output_boxes = 4, background_class = -1, box_coding = 0, class_agnostic = {agnostic}> (boxes, scores)"""
    model = model_of("float[b,3,4] boxes, float[b,3,2] scores", node, "count, kept, best, classes")
    boxes = np.array([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]] * 2, np.float32)
    scores = np.array([[[0.9, 0.1], [0.8, 0.7], [0.2, 0.4]], [[0.1, 0.1]] * 3], np.float32)
    outputs = cutaway.build(model.SerializeToString(), device=device, tuning_seconds=0).run([boxes, scores])

    picks = [(0, 0), (2, 1)] if agnostic else [(0, 0), (1, 1), (2, 1)]  # As (box, class). Box 1 overlaps box 0.
    room = 4 - len(picks)
    assert outputs["count"].tolist() == [[len(picks)], [0]]
    assert outputs["kept"][0].tolist() == [boxes[0, box].tolist() for box, _ in picks] + [[0] * 4] * room
    assert outputs["best"][0].tolist() == [scores[0][pick] for pick in picks] + [0] * room
    assert outputs["classes"][0].tolist() == [kind for _, kind in picks] + [0] * room
    assert not outputs["kept"][1].any()


@pytest.mark.parametrize("kind", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_rows_of_a_table_of_four_bit_integers(kind, zeros, device):
    node = f"y = {MS}.GatherBlockQuantized <block_size = 16> (w, ids, s{zeros})"
    model = model_of("int64[2,2] ids, float[5,3] s", node, "y")
    random = np.random.default_rng(0)
    for name, shape in (("w", (5, 40)), ("zeros", (5, 3))):
        steps = random.integers(0, 16, shape) - (8 if kind == onnx.TensorProto.INT4 else 0)
        model.graph.initializer.append(onnx.helper.make_tensor(name, kind, shape, steps.ravel().tolist()))
    inputs = {"ids": np.array([[4, 0], [-2, 1]]), "s": random.standard_normal((5, 3), np.float32)}
    actual = cutaway.build(model, device=device, tuning_seconds=0).run(inputs)["y"]
    np.testing.assert_allclose(actual, peer_outputs(model.SerializeToString(), **inputs)[0], rtol=1e-6, strict=True)


def test_one_large_term_does_not_swallow_the_rest_of_a_decoders_product():
    x = np.full((1, 3072), 0.003, np.float32)
    x[0, 0] = 65536  # Half its last place is more than any other term.
    model = model_of("float[1,3072] x, float[3072,16] w", "y = MatMul(x, w)", "y").SerializeToString()
    y = cutaway.build(model, device="cpu", tuning_seconds=0).run([x, np.ones((3072, 16), np.float32)])["y"]
    np.testing.assert_allclose(y, x.sum(dtype=np.float64), rtol=1e-5)
