"""What each TensorRT release's parser refuses."""

import numpy as np
import pytest

from tests.support.models import normal, write_model
from tests.support.program import run, run_json

RELEASES = ["5.1", "8.0", "8.2", "8.5", "8.6", "10.3", "10.7", "11"]


def verdict(path, target):
    found = run_json("check", path, "--target", target, status=None)["diagnostics"]
    return [each for each in found if each["severity"] == "error"]


def case(body, first, opset=17, x="float[1,2,4,4]", y="float", **weights):
    graph = f"g ({x} x) => ({y}[] y) {{ {body} }}"
    return pytest.param(graph, opset, weights, first, id=body)


@pytest.mark.parametrize(
    ("graph", "opset", "weights", "first"),
    [
        case("y = Relu(x)", "5.1"),
        case("y = Erf(x)", "8.0"),
        case("y = Round(x)", "8.2"),
        case("y = HardSwish(x)", "8.5"),
        case("y = LayerNormalization(x, s)", "8.6", s=normal(4)),
        case("y = Gelu(x)", "10.3", opset=20),
        case("y = RMSNormalization(x, s)", "11", opset=23, s=normal(4)),
        case("y = Det(x)", None),
        case("y = acme.Magic(x)", None),
        case("y = Cast<to=1>(x)", "8.5", x="uint8[1,4]"),
        case("y = Cast<to=1>(x)", None, x="int16[1,4]"),
        case("b = Cast<to=2>(x)\n y = Cast<to=1>(b)", None),
        case("y = Identity(x)", "10.3", x="bfloat16[1,4]", y="bfloat16"),
        case("y, i = TopK(x, k)", None, x="float[1,5000]", k=np.array([4000])),
        case("y, i = TopK(x, k)", "8.6", x="int32[1,50]", y="int32", k=np.array([4])),
        case("y = Pow(x, e)", "11", e=np.array(2)),
        case("a = Abs(k)\n y = ReduceSum(x, a)", None, k=np.array([1])),
        case('y = Resize<mode="cubic">(x, , s)', "8.5", s=np.array([1, 1, 2, 2], "f")),
        case("y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)", None),
        case("y = GridSample(x, g)", None, opset=20, x="float[1,1,2,2,2]", g=normal(1, 2, 2, 2, 3)),
        case("y = QuantizeLinear(x, s, z)", None, y="int8", s=np.array(0.1, "f"), z=np.array(3, np.int8)),
    ],
)
def test_the_first_release_that_accepts(tmp_path, graph, opset, weights, first):
    path = write_model(tmp_path / "m.onnx", graph, opset, **weights)
    start = 1 if "Pow" in graph or "ReduceSum" in graph else 0  # Nothing is known of these forms in 5.1.
    for release in RELEASES[start:]:
        errors = verdict(path, f"tensorrt:{release}")
        assert (not errors) == (first is not None and RELEASES.index(release) >= RELEASES.index(first)), release
        assert all(error["code"].startswith("tensorrt-") and error["help"] for error in errors)


def test_an_error_names_the_release_to_move_to(tmp_path):
    graph = "g (float[1,4] x) => (float[1,4] y) { y = LayerNormalization(x, s) }"
    (error,) = verdict(write_model(tmp_path / "m.onnx", graph, s=normal(4)), "jetpack:5.1.1")
    assert error["message"] == "JetPack 5.1.1 (TensorRT 8.5) has no importer for LayerNormalization"
    assert "opset 16" in error["help"][0]
    assert "TensorRT 8.6 (JetPack 6.0)" in error["help"][1]


@pytest.mark.parametrize("body", ["y = Gelu(x)", "a = Abs(k)\n y = ReduceSum(x, a)"])
def test_the_suggested_edit_removes_the_blocker(tmp_path, body):
    path = write_model(tmp_path / "m.onnx", f"g (float[2,4] x) => (float[2,n] y) {{ {body} }}", 20, k=np.array([1]))
    (error,) = verdict(path, "tensorrt:8.6")
    assert "--fix-for tensorrt:8.6" in error["help"][-1]
    run("edit", path, "--fix-for", "tensorrt:8.6", "-o", tmp_path / "fixed.onnx")
    assert verdict(tmp_path / "fixed.onnx", "tensorrt:8.6") == []


def test_a_clean_result_promises_nothing(model_gn):
    text = run("check", model_gn, "--target", "jetpack:6.2").stdout
    assert "JetPack 6.2 (TensorRT 10.3): no known blocker" in text


def test_what_is_accepted_but_computed_wrongly_is_a_warning(tmp_path):
    graph = 'g (float[4] x) => (float[4] y) { y = ScatterND<reduction="add">(x, i, u) }'
    path = write_model(tmp_path / "m.onnx", graph, i=np.array([[1]]), u=normal(1))
    (warning,) = run_json("check", path, "--target", "tensorrt:8.6")["diagnostics"]
    assert "ignores the `reduction`" in warning["message"]
    assert not any("first release" in remedy for remedy in warning["help"])


@pytest.mark.parametrize(
    "target", ["tensorrt", "tensorrt:8", "tensorrt:99.1", "jetpack:4.4", "cuda:12.1", "jetpack:6.x"]
)
def test_an_unknown_target_lists_the_known_ones(model_gn, target):
    assert "tensorrt:8.5" in run("check", model_gn, "--target", target, status=2).stdout


def test_the_valid_twin_of_the_concat_mismatch_runs_but_not_in_tensorrt_5(tmp_path):
    graph = """g (float[1,6404] a, float[2,6404] b) => (float[1,3202,10] y) {
        scores = Reshape(a, scores_shape)
        boxes = Reshape(b, boxes_shape)
        y = Concat<axis=2>(scores, boxes, priors)
    }"""
    shapes = {"scores_shape": np.array([1, 3202, 2]), "boxes_shape": np.array([1, 3202, 4])}
    path = write_model(tmp_path / "m.onnx", graph, 9, priors=normal(1, 3202, 4), **shapes)
    assert run_json("check", path)["diagnostics"] == []
    run("run", path)
    reshape, concat = verdict(path, "tensorrt:5.1")
    assert reshape["node"] == "boxes"
    assert "batch axis" in reshape["message"]
    assert "refuses constant inputs to Concat" in concat["message"]
    assert concat["origins"] == ["priors"]
    assert verdict(path, "tensorrt:8.0") == []
