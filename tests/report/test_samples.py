"""Other people's TensorRT files give the true values that their SOURCES.md lists."""

import collections
import re

import pytest

from tests.support.program import ROOT, run, run_json

SAMPLES = ROOT.parent / "shared" / "samples" / "tensorrt"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the TensorRT samples are absent")


def listed(*kinds):
    lines = (SAMPLES / "SOURCES.md").read_text().splitlines() if SAMPLES.is_dir() else []
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| `")]
    return [pytest.param(row[0], row[-1], id=row[0]) for row in rows if row[1] in kinds]


def number(pattern, truth):
    return pytest.approx(float(re.search(pattern.replace("#", r"([\d.]+\d|\d)"), truth)[1]), rel=1e-4)


def inspect(*names):
    return run_json("inspect", *(SAMPLES / name for name in names))


def errors(report):
    return [diagnostic for diagnostic in report["diagnostics"] if diagnostic["severity"] == "error"]


@pytest.mark.parametrize(("name", "truth"), listed("layers-detailed", "layers-names"))
def test_layer_info(name, truth):
    report = inspect(name)
    assert len(report["layers"]) == number("# layers", truth)
    assert len(report["inputs"]) + len(report["outputs"]) == number("# bindings", truth)
    if types := truth.split("; ")[2:]:
        expected = {kind: int(count) for kind, count in map(str.split, types[0].split(", "))}
        assert collections.Counter(layer["type"] for layer in report["layers"]) == expected
        assert all(tensor["dtype"] for layer in report["layers"] for tensor in layer["inputs"] + layer["outputs"])


@pytest.mark.parametrize(("name", "truth"), listed("profile"))
def test_profile_alone_and_with_its_layers(name, truth):
    for report in inspect(name), inspect(name, name.replace("profile.", "layers.")):
        times = [layer["ms"] for layer in report["layers"]]
        assert len(times) == number("# layers", truth)
        assert report["profile_iterations"] == number("count #", truth)
        assert sum(times) == number("averageMs #", truth)
        assert times.index(max(times)) == number("row #", truth)
        assert times.count(0) == number("# rows of zero", truth)


@pytest.mark.parametrize(("name", "truth"), listed("times"))
def test_times(name, truth):
    report = inspect(name)
    assert report["iterations"] == number("# iterations", truth)
    for statistic in "mean", "median", "min", "max":
        assert report["latency_ms"][statistic] == number(f"{statistic} #", truth)


@pytest.mark.parametrize(("name", "truth"), listed("log"))
def test_log(name, truth):
    report = inspect(name)
    verdicts = [word.lower() for word in re.findall("PASSED|FAILED", truth)] or ["incomplete"]
    assert [each["status"] for each in report["runs"]] == verdicts
    assert report["status"] == verdicts[-1]
    assert bool(errors(report)) == ("FAILED" in truth or "; 0 [E]" not in truth)
    if device := re.search("device ([^;]+)", truth):
        assert report["device"] == device[1]
    assert report["throughput_qps"] == (number("# qps", truth) if "qps" in truth else None)
    if "compute mean" in truth:
        assert report["compute_ms"]["mean"] == number(r"compute mean (?:\S+, )*# ms", truth)
    if "built in" in truth:
        assert report["runs"][0]["build_s"] == number("built in #", truth)
    if "profile table" in truth:
        assert len(report["layers"]) == number("table # rows", truth)
        assert report["profile_iterations"] == number("# iterations", truth)
        assert report["layers_ms"] == pytest.approx(number("Total average #", truth).expected, abs=2e-4, rel=1e-4)
    if "layer lines" in truth:
        assert len(report["layers"]) == number("# layer lines", truth)
    if node := re.search(r"op (\w+), name ([^;]+)", truth):
        assert [(error["op_type"], error["node"]) for error in errors(report)] == [node.groups()]
    if "DLA and" in truth:
        devices = collections.Counter(layer["device"] for layer in report["layers"])
        assert devices == {"DLA": number("# DLA", truth), "GPU": number("# GPU", truth)}


def test_a_failed_build_names_its_region_and_the_skipped_tactic():
    (error,) = errors(inspect("failed-build-10.16/python-logger.log"))
    assert error["node"] == "(Unnamed Layer* 1) [DynamicQuantize]"
    assert any("must have scalar block_size" in note for note in error["notes"])


def test_a_silent_failure_names_no_node():
    (error,) = errors(inspect("failed-silent-jetson-8.5/failed.log"))
    assert error["node"] is None
    assert "2>&1" in error["help"][0]


def test_metadata_names_the_nodes():
    layers = inspect("alexnet-kgen/layers.json")["layers"]
    assert layers[-2]["onnx_nodes"] == ["/classifier/classifier.4/Gemm", "/classifier/classifier.5/Relu"]
    assert (layers[1]["precision"], layers[1]["outputs"][0]["layout"]) == ("f16", "HWC8")
    assert layers[1]["flops"] == 2 * 64 * 55 * 55 * 3 * 11 * 11


def test_names_alone_are_decoded():
    report = inspect("model-gn-names/layers.json")
    assert [layer["type"] for layer in report["layers"][1:5]] == [
        "shape_call",
        "kgen: group norm",
        "kgen: multiply+add+ReLU",
        "Reformat",
    ]
    assert "--profilingVerbosity=detailed" in report["diagnostics"][0]["help"][0]


def test_names_and_the_model_make_one_chain(model_gn):
    report = run_json("inspect", SAMPLES / "model-gn-names/layers.json", model_gn)
    tensor = "input"
    for layer in report["layers"]:
        assert [each["name"] for each in layer["inputs"]] == [tensor], layer["name"]
        assert layer["inferred"]
        (tensor,) = (each["name"] for each in layer["outputs"])
    assert tensor == "output"
    nodes = [layer["onnx_nodes"] for layer in report["layers"]]
    assert "/cnn/cnn.4/InstanceNormalization" in nodes[7]
    assert nodes[8][-3:] == ["/cnn/cnn.4/Mul", "/cnn/cnn.4/Add", "/cnn/cnn.5/Relu"]
    assert nodes[-1] == ["/linear/Gemm"]


def test_two_precisions_line_up_by_node():
    fp32, fp16 = SAMPLES / "resnet50-tf-fp32", SAMPLES / "resnet50-tf-fp16"
    comparison = run_json("diff", fp32, fp16, "--max-slowdown", 0)
    assert comparison["slowdown_percent"] == pytest.approx(100 * (4.02222 / 12.1682 - 1), rel=1e-4)
    assert sum(bool(row["a"] and row["b"]) and "Conv2D" in row["name"] for row in comparison["rows"]) >= 53
    assert "error[slower]" in run("diff", fp16, fp32, "--max-slowdown", 10, status=1).stderr
