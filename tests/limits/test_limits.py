"""Each limit of docs/limits.md, under caps on memory and time."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.support.caps import QUICK, capped, refusal
from tests.support.models import parse_model, write_model


def repeated(pattern, count):
    return "\n".join(pattern.format(i=i, j=i + 1) for i in range(count))


def ints(*values):
    return np.array(values, np.int64)


HUGE = 1 << 40
LOOP = "{out} = Loop(trips, , {carried}) <body = b (int64 i, bool c, {inner}) => (bool c, {result}) {{ {body} }}>"


def nested_loops(depth, level=0):
    """Each changes the size of what it carries, so that its body is imported twice."""
    inner = nested_loops(depth, level + 1) if level < depth else f"r{level + 1} = Identity(x)"
    body = f"{inner}\n o{level} = Concat <axis = 0> (v{level}, r{level + 1})"
    return LOOP.format(out=f"r{level}", carried="x", inner=f"v{level}", result=f"o{level}", body=body)


TOO_LARGE = {
    "rank": (f"g (float[{','.join(['1'] * 65)}] x) => (y) {{ y = Relu(x) }}", "65 axes"),
    "elements": (f"g (float[{HUGE},1] x) => (y) {{ t = Transpose(x) y = Add(x, t) }}", "too many elements"),
    "empty but wide": (f"g (float[0,{HUGE},{HUGE}] x) => (y) {{ y = Relu(x) }}", "too many elements"),
    "sum of sizes": (f"g (float[1] x) => (y) <int64[2] p = {{{2**62}, {2**62}}}> {{ y = Pad(x, p) }}", "overflows"),
    "formula": (
        "g (float[n] a, float[m] b) => (x40) { x0 = Concat <axis = 0> (a, b)"
        + repeated("s{i} = Shape(x{i}) x{j} = Tile(x{i}, s{i})", 40)
        + "}",
        "formula",
    ),
    "nested loops": (f"g (float[1] x, int64 trips) => (r0) {{ {nested_loops(25)} }}", "expand to more"),
    "costly axes": (
        f"g (float[2] x) => (y) <int64[1] n = {{{HUGE}}}> {{ z = ConstantOfShape <value = int64[1] {{0}}> (n)"
        " axes = ReduceMax(z) y = ReduceSum(x, axes) }",
        "too much time or memory",
    ),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_model_beyond_a_limit_is_refused(case):
    graph, cause = TOO_LARGE[case]
    said = refusal("check", write_model("m.onnx", graph))
    assert said.startswith("too-large")
    assert cause in said


def with_functions(count, calls):
    model = parse_model("g (float[1] x) => (y) { y = acme.f0(x) }")
    for level in range(count):
        op_type, domain = (f"f{level + 1}", "acme") if level + 1 < count else ("Identity", "")
        nodes = [helper.make_node(op_type, [f"t{i}"], [f"t{i + 1}"], domain=domain) for i in range(calls)]
        model.functions.append(
            helper.make_function("acme", f"f{level}", ["t0"], [f"t{calls}"], nodes, model.opset_import)
        )
    onnx.save(model, "m.onnx")
    return "m.onnx"


def test_functions_that_multiply_or_nest_too_deeply():
    assert "expand to more" in refusal("check", with_functions(40, 2))
    assert "64" in refusal("check", with_functions(65, 1))
    capped("check", with_functions(64, 1))


def test_subgraphs_that_nest_too_deeply():
    def field(number, payload):
        length, prefix = len(payload), bytearray([number << 3 | 2])
        while length > 127:
            prefix.append(length & 127 | 128)
            length >>= 7
        return bytes([*prefix, length]) + payload

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    Path("m.onnx").write_bytes(b"\x08\x09" + field(7, graph))
    assert "nested" in refusal("check", "m.onnx")


def test_a_sparse_tensor_that_would_fill_memory():
    model = parse_model("g () => (y) { y = Neg(w) }")
    parts = numpy_helper.from_array(np.ones(1, np.float32), "w"), numpy_helper.from_array(ints(0))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [1 << 32]))
    onnx.save(model, "m.onnx")
    assert refusal("check", "m.onnx").startswith("too-large")


FILLED = "c0 = ConstantOfShape <value = float[1] {1}> (n) "
GREEDY_CONSTANTS = {
    "doubling": FILLED + repeated("s{i} = Sin(c{i}) c{j} = Concat <axis = 0> (c{i}, s{i})", 34) + " y = ReduceMax(c34)",
    "many": "z = ConstantOfShape <value = int64[1] {1}> (million) c0 = CumSum(z, zero) "
    + repeated("c{j} = Add(c{i}, c0)", 600)
    + f" y = Concat <axis = 0> ({', '.join(f'c{i}' for i in range(600))})",
    "long window": FILLED
    + f"r = Reshape(c0, ones) y = MaxPool <kernel_shape = {[1 << 20] * 2}, pads = {[1 << 19] * 4}> (r)",
    "as a shape": "z = ConstantOfShape <value = int64[1] {1}> (huge) m = ReduceMax(z) y = ConstantOfShape(m)",
}


@pytest.mark.parametrize("case", GREEDY_CONSTANTS)
def test_folding_leaves_what_it_cannot_afford_to_the_run(case):
    weights = {
        "n": ints(1),
        "ones": ints(1, 1, 1, 1),
        "million": ints(1 << 20),
        "huge": ints(HUGE),
        "zero": np.array(0),
    }
    model = write_model("m.onnx", f"g () => (y) {{ {GREEDY_CONSTANTS[case]} }}", **weights)
    capped("check", model)
    capped("build", model, "-o", "e", *QUICK)


def test_edit_refuses_to_fold_what_it_cannot_afford():
    model = write_model("m.onnx", f"g () => (y) {{ {GREEDY_CONSTANTS['doubling']} }}", n=ints(1))
    assert refusal("edit", model, "--fold", "-o", "out.onnx").startswith("too-large")


def test_json_that_nests_too_deeply():
    Path("deep.json").write_text('{"Layers":' + "[" * 1_000_000)
    assert refusal("inspect", "deep.json").startswith("damaged-file")


def npy_header(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text


def bzip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", npy_header((1 << 20,)) + bytes(4 << 20))
    return content.getvalue()


def png_header(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)) + chunk(b"IDAT")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (npy_header((HUGE, HUGE)), "too-large"),
        (npy_header((HUGE,)), "damaged-file"),
        (npy_header((1,) * 65) + bytes(4), "damaged-file"),
        (bzip_bomb(), "too-large"),
        (png_header(100_000), "too-large"),
    ],
    ids=["overflow", "claim", "rank", "zip", "png"],
)
def test_an_input_beyond_a_limit_is_refused(content, code):
    Path("input").write_bytes(content)
    model = write_model("m.onnx", "g (float[1,3,h,w] x) => (y) { y = Relu(x) }")
    assert refusal("run", model, "--input", "input", *QUICK).startswith(code)
