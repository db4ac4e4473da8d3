"""`cutaway debug` shows and saves tensors, and compares them with other frameworks'."""

import json
import shlex
import shutil
import sys

import numpy as np
import onnx
import pytest

import cutaway
from tests.support.docs import examples
from tests.support.models import assert_close, normal, peer_outputs, write_model
from tests.support.program import run, run_json

CONV, RELU = "/cnn/cnn.3/Conv_output_0", "/cnn/cnn.5/Relu_output_0"


@pytest.fixture(autouse=True)
def in_a_folder_with_inputs(model_gn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUTAWAY_PYTHON", sys.executable)
    shutil.copy(model_gn, "model_gn.onnx")
    (tmp_path / "data").mkdir()
    np.save("data/input_0.npy", normal(2, 3, 32, 32))


def debug(*words, file="model_gn.onnx", **options):
    return run_json("debug", file, "--inputs", "data", "--tune", 0, *words, **options)


def peer_tensors():
    model = onnx.load("model_gn.onnx")
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, peer_outputs(model.SerializeToString(), input=np.load("data/input_0.npy")), strict=True))


def test_every_saved_tensor_and_its_statistics_match_onnxruntime():
    shown = {tensor["name"]: tensor for tensor in debug("--save", "all.npz")["tensors"]}
    saved = np.load("all.npz")
    assert {tensor["look"] for tensor in shown.values()} == {"undisturbed", "exposed"}
    for name, expected in peer_tensors().items():
        assert_close(saved[name], expected)
        summary = [shown[name][key] for key in ("min", "max", "mean")]
        assert summary == pytest.approx([expected.min(), expected.max(), expected.mean()], abs=1e-4)
        assert sum(shown[name]["histogram"]) == expected.size


def test_a_mark_made_in_python_is_heard_in_cpp():
    network = cutaway.Network("model_gn.onnx")
    network.rename_tensor(CONV, "second")
    network.mark_debug("second")
    cutaway.build(network, tuning_seconds=0).save("marked.engine")
    (heard,) = debug("--save", "heard", file="marked.engine")["tensors"]
    assert heard["name"] == "second"
    assert_close(np.load(heard["file"]), peer_tensors()[CONV])


def test_a_built_engine_can_be_watched_and_a_wrong_name_gets_suggestions():
    run("build", "model_gn.onnx", "-o", "e.engine", "--tune", 0)
    assert len(debug("--watch", "*/Relu_*", file="e.engine")["tensors"]) == 4
    error = debug("--watch", "cnn.5/relu", file="e.engine", status=1)["diagnostics"][0]
    assert error["code"] == "unknown-name"
    assert RELU in error["help"][0]


def test_against_onnxruntime():
    report = debug("--against", "onnxruntime")
    assert (report["against"], report["first_bad"]) == ("ONNX Runtime", None)
    assert len(report["errors"]) > 30
    assert debug("--against", "onnxruntime", env={"CUTAWAY_PYTHON": "no-such-python"}, status=3)


def test_against_a_folder_the_first_tensor_that_differs_is_named(tmp_path):
    tensors = peer_tensors()
    (tmp_path / "theirs").mkdir()
    assert debug("--against", "theirs", status=1)["diagnostics"][0]["code"] == "unknown-name"
    np.save("theirs/0007_" + CONV.replace("/", "_"), tensors[CONV])
    np.save("theirs/" + RELU.strip("/").replace("/", "_"), tensors[RELU] * 1.1)
    report = debug("--against", "theirs", status=1)
    assert [each["tensor"] for each in report["errors"]] == [CONV, RELU]
    assert (report["first_bad"]["node"], report["first_bad"]["is_own"]) == ("/cnn/cnn.5/Relu", True)


def test_the_report_holds_the_errors(tmp_path):
    debug("--precision", "fp16", "-o", "report.json")
    errors = json.loads((tmp_path / "report.json").read_text())["errors"]
    assert 0 < max(each["error"] for each in errors) < 0.02
    assert run_json("inspect", "report.json")["errors"] == errors


def test_trtexecs_flags_write_its_files(tmp_path):
    np.load("data/input_0.npy").tofile("x.raw")
    words = [
        "--onnx=model_gn.onnx",
        "--shapes=input:2x3x32x32",
        "--loadInputs=input:x.raw",
        "--iterations=1",
        "--duration=0",
    ]
    words += [f"--markDebug={CONV}", f"--saveDebugTensors={CONV}:conv.raw", "--markUnfusedTensorsAsDebugTensors"]
    run("trtexec", *words, "--saveAllDebugTensors=summary,numpy,string,raw")
    expected = peer_tensors()
    assert_close(np.fromfile("conv.raw", np.float32), expected[CONV].ravel())
    summary = json.loads((tmp_path / "tensor_summary.json").read_text())["tensors"]
    relu = next(tensor for tensor in summary if tensor["name"] == RELU)
    assert relu["files"]["numpy"][4:] == "__cnn_cnn.5_Relu_output_0.npy"
    assert_close(np.load(relu["files"]["numpy"]), expected[RELU])
    assert len((tmp_path / relu["files"]["string"]).read_text().split()) == expected[RELU].size


def node_types(folder):
    return [node.op_type for node in onnx.load(f"{folder}/model.onnx").graph.node if node.op_type != "Constant"]


def test_reducing_keeps_the_node_that_fails_with_inputs_that_make_it():
    body = "a = Relu(x)  b = Mul(a, k)  c = Neg(x)  d = Exp(b)  e = Log(d)  y = Add(e, c)"
    write_model("m.onnx", f"g (float[n,3,32,32] x) => (float[n,3,32,32] y) {{ {body} }}", k=np.float32([9]))
    debug("--simulate", "fp16", "--reduce", file="m.onnx")
    assert node_types("m.reduced") == ["Exp"]
    again = run_json("debug", "m.reduced/model.onnx", "--inputs", "m.reduced", "--simulate", "fp16", status=1)
    assert again["first_bad"]["tensor"] == "d"
    assert debug("--reduce", file="m.onnx", status=1)["diagnostics"][0]["code"] == "nothing-fails"


def test_reducing_for_another_tool():
    debug("--reduce", "--check", "test -f {inputs}/input_0.npy && ! grep -q GlobalAveragePool {model}", "-o", "small")
    assert "GlobalAveragePool" in onnx.load("small/model.onnx").SerializeToString().decode("latin-1")
    assert len(node_types("small")) == 1
    assert debug("--reduce", "--check", "no-such-program", status=2)


def test_reducing_a_model_that_cannot_be_built():
    body = "a = Relu(x)  b = Neg(a)  c = acme.Odd(b)  d = Abs(c)  y = Exp(d)"
    write_model("m.onnx", f"g (float[2,3,32,32] x) => (float[2,3,32,32] y) {{ {body} }}")
    debug("--reduce", file="m.onnx")
    assert node_types("m.reduced") == ["Odd"]


def test_any_number_of_rewrites_gives_the_right_answer():
    for count in (0, 1, 20, 60):
        assert debug("--rewrites", count)["first_bad"] is None
    assert debug("--bisect")["bisect"]["rewrites"] is None


@pytest.mark.parametrize(
    "words", ["--simulate fp8", "--simulate fp16 --precision fp16", "--check true", "--fix --reduce"]
)
def test_options_that_do_not_go_together(words):
    assert debug(*words.split(), status=2)["diagnostics"][0]["code"] == "usage"


def test_the_manuals_examples():
    for block in examples("docs/debugging.md", "sh"):
        for line in block.splitlines():
            assert run(*shlex.split(line, comments=True)[1:]).stdout
    exec("\n".join(examples("docs/debugging.md", "python")), {})
