"""`cutaway debug` finds where fp16 goes wrong, and repairs it."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import cutaway
from tests.support.models import normal, peer_outputs, write_model
from tests.support.program import run, run_json

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
samples = pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)


def arrays(folder, stem):
    return [np.load(path) for path in sorted(folder.glob(f"{stem}_*.npy"))]


def evaluate(path, inputs, plain_fp16=False):
    """By onnx.reference, with each node's result rounded to its declared type, or else everything to fp16."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True)
    graph = model.graph
    declared = {value.name: value.type.tensor_type.elem_type for value in [*graph.value_info, *graph.output]}

    def stored(array):
        return array.astype(np.float16).astype(np.float32) if plain_fp16 and array.dtype == np.float32 else array

    with np.errstate(all="ignore"):
        values = {weight.name: stored(onnx.numpy_helper.to_array(weight)) for weight in graph.initializer}
        values |= {value.name: stored(array) for value, array in zip(graph.input, inputs, strict=True)}
        for node in graph.node:
            evaluator = ReferenceEvaluator(node, opsets={"": model.opset_import[0].version})
            results = evaluator.run(None, {name: values[name] for name in node.input if name})
            for name, result in zip(node.output, results, strict=True):
                values[name] = stored(np.asarray(result).astype(onnx.helper.tensor_dtype_to_np_dtype(declared[name])))
    return [values[output.name] for output in graph.output]


def is_right(outputs, expected):
    return all(np.abs(a - e).max() <= 0.02 * np.abs(e).max() for a, e in zip(outputs, expected, strict=True))


@samples
def test_the_node_and_its_cause_are_named(folder):
    case = json.loads((folder / "case.json").read_text())
    report = run_json("debug", folder / "model.onnx", "--inputs", folder, "--simulate", "fp16", status=1)
    bad = report["first_bad"]
    assert [bad["node"]] == case["nodes"]
    assert set(case["origin"]) <= set(bad["origins"])
    assert all(mention in bad["reason"] for mention in case["mentions"])
    assert [each["node"] for each in report["diagnostics"] if each["severity"] == "error"] == case["nodes"]


@samples
def test_the_repair_holds_on_an_evaluator_that_is_not_ours(folder, tmp_path):
    model, fixed = folder / "model.onnx", tmp_path / "fixed.onnx"
    inputs, expected = arrays(folder, "input"), arrays(folder, "output")
    fix = run_json("debug", model, "--inputs", folder, "--simulate", "fp16", "--fix", "-o", fixed)["fix"]

    assert not is_right(evaluate(model, inputs, plain_fp16=True), expected)
    assert is_right(evaluate(fixed, inputs), expected)
    graph = onnx.shape_inference.infer_shapes(onnx.load(fixed)).graph
    assert any(value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for value in graph.value_info)
    assert 0 < len(fix["fp32_nodes"]) <= 4
    assert is_right(
        peer_outputs(fixed, **{value.name: x for value, x in zip(graph.input, inputs, strict=True)}), expected
    )

    run("run", model, "--inputs", folder, "--outputs", tmp_path, *shlex.split(fix["options"]))
    assert is_right(arrays(tmp_path, "output"), expected)


KINDS = {
    "overflow": ("a = Mul(x, twelve)  bad = Exp(a)  y = Log(bad)", {"twelve": 12}),
    "underflow": ("a = Mul(x, small)  bad = Mul(a, a)  y = Sqrt(bad)", {"small": 1e-4}),
    "nan": ("a = Sub(x, x)  bad = Div(a, tiny)  y = Add(x, bad)", {"tiny": 1e-9}),
    "drift": ("a = Add(x, large)  bad = Sub(a, large)  y = Relu(bad)", {"large": 3000}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_fault_is_told_apart(kind, tmp_path):
    body, numbers = KINDS[kind]
    weights = {name: np.array(value, np.float32) for name, value in numbers.items()}
    model = write_model(tmp_path / "m.onnx", f"g (float[64] x) => (float[64] y) {{ {body} }}", **weights)
    bad = cutaway.debug(model, {"x": np.linspace(0.1, 1, 64, dtype=np.float32)}, simulate="fp16")["first_bad"]
    assert (bad["tensor"], bad["kind"]) == ("bad", kind)
    assert cutaway.debug(model, {"x": np.linspace(0.1, 1, 64, dtype=np.float32)})["first_bad"] is None


def test_an_inherited_error_is_traced_to_the_node_that_made_it(tmp_path):
    body = "a = Mul(x, k)  b = Mul(a, k)  c = Mul(b, k)  d = Mul(c, k)  y = Mul(d, k)"
    model = write_model(tmp_path / "m.onnx", f"g (float[1] x) => (float[1] y) {{ {body} }}", k=np.float32([1.0039]))
    bad = cutaway.debug(model, {"x": np.float32([1])}, simulate="bf16", tolerance=0.017)["first_bad"]
    assert (bad["tensor"], bad["is_own"]) == ("y", False)
    assert bad["origins"]


def test_a_fault_on_a_later_trip_of_a_loop_is_found_and_repaired(tmp_path):
    graph = """g (float[2] x) => (float[2] y) {
      grown = Loop(trips, "", x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
        on = Identity(go)
        w = Mul(v, ten)
      }>
      y = Log(grown)
    }"""
    model = write_model(tmp_path / "m.onnx", graph, trips=np.array(6), ten=np.float32([10]))
    report = cutaway.debug(model, {"x": np.float32([1, 2])}, simulate="fp16", fix=True, output=tmp_path / "fixed.onnx")
    assert (report["first_bad"]["tensor"], report["first_bad"]["kind"]) == ("w", "overflow")
    assert sorted(report["fix"]["fp32_nodes"]) == ["grown", "w", "y"]


def test_a_nan_that_fp32_makes_too_is_the_models_fault(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float[2] x) => (float[2] y) { a = Neg(x)  b = Sqrt(a)  y = Relu(b) }")
    bad = cutaway.debug(model, {"x": np.float32([1, -1])})["first_bad"]
    assert (bad["tensor"], bad["kind"]) == ("b", "nan")
    assert "in fp32 too" in bad["reason"]


def test_an_engine_that_overflows_is_found_and_repaired(tmp_path):
    body = "a = MatMul(x, up)  b = Relu(a)  y = MatMul(b, down)"
    weights = {"up": 200 * normal(32, 32), "down": normal(32, 4) / 100}
    model = write_model(tmp_path / "m.onnx", f"g (float[4,32] x) => (float[4,4] y) {{ {body} }}", **weights)
    inputs = {"x": 100 * normal(4, 32, seed=1)}
    report = cutaway.debug(model, inputs, precision="fp16", fix=True, output=tmp_path / "fixed.onnx")
    assert (report["first_bad"]["tensor"], report["first_bad"]["kind"]) == ("b", "overflow")
    assert cutaway.debug(model, inputs, precision="fp16", fp32_node=report["fix"]["fp32_nodes"])["first_bad"] is None


def test_a_model_that_is_fp16_already_is_compared_with_fp32(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float16[2] x) => (float16[2] y) { a = Mul(x, x)  y = Sqrt(a) }")
    bad = cutaway.debug(model, {"x": np.float16([1, 300])}, simulate="fp16")["first_bad"]
    assert (bad["tensor"], bad["kind"]) == ("a", "overflow")


def test_random_numbers_are_not_taken_for_a_fault(tmp_path):
    body = "a = Relu(x)  noise = RandomNormalLike(a)  y = Add(a, noise)"
    report = cutaway.debug(write_model(tmp_path / "m.onnx", f"g (float[64] x) => (float[64] y) {{ {body} }}"))
    assert report["first_bad"] is None
    assert [each["code"] for each in report["diagnostics"]] == ["debug-silent"]


def test_the_last_of_several_integer_layers_is_not_blamed_for_them(tmp_path):
    """The right values come from a model whose first weights differ, so all the error arises in the first layer."""
    body = """m (float[8,32] x) => (float[8,32] y) <float s = {0.05}, int8 z = {0}> {
      q0 = QuantizeLinear(x, s, z)  d0 = DequantizeLinear(q0, s, z)  w0 = DequantizeLinear(a, s, z)  p = MatMul(d0, w0)
      q1 = QuantizeLinear(p, s, z)  d1 = DequantizeLinear(q1, s, z)  w1 = DequantizeLinear(b, s, z)  y = MatMul(d1, w1)
    }"""
    a, other, b = ((3 * normal(32, 32, seed=seed)).astype(np.int8) for seed in range(3))
    run("debug", write_model(tmp_path / "other.onnx", body, a=other, b=b), "--save", tmp_path / "right", "--tune", 0)
    model = write_model(tmp_path / "m.onnx", body, a=a, b=b)
    found = run_json("debug", model, "--against", tmp_path / "right", "--device", "cpu", "--tune", 0, status=1)
    assert (found["first_bad"]["tensor"], found["first_bad"]["is_own"]) == ("y", False)
