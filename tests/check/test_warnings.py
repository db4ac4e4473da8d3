"""What is valid, but will bite later; and the command's own options."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.models import normal, parse_model, write_model
from tests.support.program import ROOT, run, run_json


def messages(path, *words):
    return [(each["code"], each["message"]) for each in run_json("check", path, *words)["diagnostics"]]


def rigid(axis, ending):
    return ("rigid-axis", f"axis {axis} of the input `x` is declared dynamic, but {ending}")


def skip_connection(tmp_path, down):
    graph = f"""g (float[n,1,h,w] x) => (float[n,2,h,w] y) {{
        small = {down}
        large = Resize(small, , scales)
        y = Concat<axis=1>(x, large)
    }}"""
    return write_model(tmp_path / "m.onnx", graph, scales=np.array([1, 1, 32, 32], np.float32))


def test_a_skip_connection_needs_multiples_of_its_stride(tmp_path):
    path = skip_connection(tmp_path, "MaxPool<kernel_shape=[32,32], strides=[32,32]>(x)")
    assert messages(path) == [rigid(axis, "works only at multiples of 32") for axis in (2, 3)]
    assert messages(path, "--shapes", "x:1x1x64x96") == []


def test_a_dense_layer_fixes_the_size_before_it(tmp_path):
    graph = "g (float[n,2,t] x) => (float[n,3] y) { flat = Flatten(x)\n y = MatMul(flat, w) }"
    assert messages(write_model(tmp_path / "m.onnx", graph, w=normal(74, 3))) == [rigid(2, "works only at 37")]


def test_a_long_fixed_axis_is_found(tmp_path):
    graph = "g (float[t] x) => (float[t] y) { y = Add(x, w) }"
    assert messages(write_model(tmp_path / "m.onnx", graph, w=normal(16000))) == [rigid(0, "works only at 16000")]


def test_axes_that_only_have_to_agree_are_not_rigid(tmp_path):
    graph = "g (float[a,4] x, float[b,4] z) => (float[a,8] y) { y = Concat<axis=1>(x, z) }"
    assert messages(write_model(tmp_path / "m.onnx", graph)) == []


@pytest.mark.parametrize(
    ("node", "value", "expected"),
    [
        ("Mul(x, c)", -1e9, "the constant -1e+09 becomes infinite in fp16"),
        ("Add(x, c)", 1e-12, "the constant 1e-12 becomes zero in fp16"),
        ("Add(x, c)", 1e-5, None),
        ("Add(x, c)", -np.inf, None),
        ("Min(x, c)", 3e38, None),
    ],
)
def test_constants_that_fp16_cannot_hold(tmp_path, node, value, expected):
    path = write_model(tmp_path / "m.onnx", f"g (float[4] x) => (float[4] y) {{ y = {node} }}", c=np.array(value, "f"))
    assert messages(path) == ([("fp16-range", expected)] if expected else [])


def test_stale_annotations_make_one_warning(tmp_path):
    model = parse_model("g (float[n,4] x) => (float[1,4] y) { a = Relu(x)\n b = Neg(a)\n y = Neg(b) }")
    for name, shape in (("b", [1, 4]), ("a", ["n", 5])):
        model.graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    onnx.save(model, tmp_path / "m.onnx")
    assert messages(tmp_path / "m.onnx") == [("stale-annotation", "`a` is annotated as f32[n,5], but is f32[n,4]")]


def test_the_model_is_still_checked_beside_an_unknown_operator(tmp_path):
    graph = "g (float[4] x) => (float[4] y, float[4] z) { a = acme.Magic(x)\n y = Relu(a)\n z = Add(x, c) }"
    found = run_json("check", write_model(tmp_path / "m.onnx", graph, c=normal(5)), status=1)["diagnostics"]
    assert [(each["severity"], each["node"]) for each in found] == [("warning", "a"), ("error", "z")]


def test_an_annotation_lets_the_check_go_on_after_an_unknown_operator(tmp_path):
    model = parse_model("g (float[1,4] x) => (float[] y) { a = acme.Magic(x)\n y = MatMul(a, w) }", w=normal(5, 3))
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, ["n", 4]))
    onnx.save(model, tmp_path / "m.onnx")
    assert "has 4 columns" in run("check", tmp_path / "m.onnx", status=1).stdout


@pytest.mark.parametrize(
    ("node", "operand", "expected"),
    [
        ("GatherND(x, c)", np.array([[1, 8]]), "the index 8 lies outside axis 1"),
        ("Expand(x, c)", np.array([9, 3]), "this 8 comes from axis 2 of the input `x`"),
        ("Conv(x, c)", normal(4, 3, 1, 1), "channels last"),
        ("Conv(x, c)", normal(4, 8, 1), "the weights are for rank 3"),
    ],
)
def test_common_slips_are_named(tmp_path, node, operand, expected):
    path = write_model(tmp_path / "m.onnx", f"g (float[2,8,8,3] x) => (float[] y) {{ y = {node} }}", c=operand)
    assert expected in run("check", path, status=1).stdout


def test_a_baked_batch_is_found_through_the_nodes_that_assemble_the_shape(tmp_path):
    graph = """g (float[n,4,2] x) => (float[n,8] y) {
        one = Constant<value=int64[1] {1}>()
        shape = Concat<axis=0>(one, eight)
        y = Reshape(x, shape)
    }"""
    path = write_model(tmp_path / "m.onnx", graph, eight=np.array([8]))
    assert "the batch size 1 is baked into `one`" in run("check", path, "--shapes", "x:3x4x2", status=1).stdout


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"PK\3\4" + bytes(40), "a zip archive"),
        (b"PK\3\4" + bytes(26) + b"archive/data.pkl", "a PyTorch checkpoint"),
        (b"\n<!DOCTYPE html>", "an HTML page"),
        (b"ftrt" + bytes(40), "a TensorRT engine"),
        (b"\2\0\0\0{}ptrt" + bytes(40), "a TensorRT engine"),
    ],
)
def test_a_file_of_another_kind_is_named_for_what_it_is(tmp_path, content, kind):
    (tmp_path / "m.onnx").write_bytes(content)
    assert f"is {kind}, not an ONNX model" in run("check", tmp_path / "m.onnx", status=1).stdout


def test_an_engine_of_our_own_is_named_too(model_gn, tmp_path):
    run("build", model_gn, "-o", tmp_path / "m.onnx", "--device", "reference")
    assert "is a Cutaway engine" in run("check", tmp_path / "m.onnx", status=1).stdout


def test_explain():
    assert "depends on its own result" in run("check", "--explain", "cycle").stdout
    assert "did you mean `cycle`?" in run("check", "--explain", "cycles", status=2).stdout


def test_the_docs_list_every_code():
    """After changing base/codes.inc, put the rows that this prints into docs/diagnostics.md."""
    codes = run_json("check", "--explain", "all")["codes"]
    table = "".join(f"| `{each['code']}` | {each['exit_status']} | {each['explanation']} |\n" for each in codes)
    print(table)
    assert (ROOT / "docs" / "diagnostics.md").read_text().endswith("| --- | --- | --- |\n" + table)
