import json
import re
import subprocess

import numpy as np
import pytest

from tests.support.models import assert_close, normal, peer_outputs, write_model
from tests.support.program import PROGRAM, ROOT, run, run_json

QUICK = ["--duration=0", "--warmUp=0", "--builderOptimizationLevel=0"]
FACT_SHEET = ROOT.parent / "shared" / "reference" / "trtexec.md"


@pytest.fixture
def small(tmp_path):
    graph = "g (float[2,3] x) => (float[2,4] y) { [product] t = MatMul(x, w) [relu] y = Relu(t) }"
    return write_model(tmp_path / "small.onnx", graph, w=normal(3, 4))


@pytest.fixture
def trtexec(tmp_path):
    return lambda *words, **options: run("trtexec", *words, *QUICK, cwd=tmp_path, **options)


def test_build_then_load_with_every_export(trtexec, model_gn, tmp_path):
    shapes = "--shapes=input:4x3x32x32"
    built = trtexec(f"--onnx={model_gn}", shapes, "--saveEngine=engine", "--exportLayerInfo=layers", "--noTF32").stdout
    assert re.match(r"&&&& RUNNING TensorRT.trtexec \[Cutaway v", built)
    assert built.splitlines()[-1].startswith("&&&& PASSED TensorRT.trtexec")
    assert re.search(r"^\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[I\] Engine built in [\d.]+ sec\.$", built, re.MULTILINE)

    x = normal(4, 3, 32, 32)
    x.tofile(tmp_path / "x")
    exports = ["--exportProfile=profile", "--exportTimes=times", "--exportOutput=output", "--dumpProfile"]
    log = trtexec("--loadEngine=engine", shapes, "--loadInputs=input:x", "--iterations=7", *exports).stdout
    (output,) = json.loads((tmp_path / "output").read_text())
    assert (output["name"], output["dimensions"]) == ("output", "4x10")
    assert_close(np.float32(output["values"]).reshape(4, 10), peer_outputs(model_gn, input=x)[0])

    (tmp_path / "log").write_text(log)
    told = run_json("inspect", tmp_path / "log")
    report = run_json("inspect", *(tmp_path / name for name in ("layers", "profile", "times")))
    assert (told["status"], told["iterations"], report["iterations"], report["diagnostics"]) == ("passed", 7, 7, [])
    assert told["compute_ms"]["median"] == pytest.approx(report["compute_ms"]["median"], rel=1e-5)
    assert [layer["name"] for layer in told["layers"]] == [layer["name"] for layer in report["layers"]]
    (second,) = (layer for layer in report["layers"] if "/cnn/cnn.3/Conv" in layer["onnx_nodes"])
    assert second["outputs"][0]["shape"] == [4, 128, 8, 8]


def test_through_a_link(small, tmp_path):
    (tmp_path / "trtexec").symlink_to(PROGRAM)
    words = [tmp_path / "trtexec", f"--onnx={small}", "--shapes='x':2x3", "--streams=2", "--percentile=50", *QUICK]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "x is static" in done.stderr
    assert "Timing trace has 20 queries" in done.stdout and "percentile(50%)" in done.stdout


def test_names_only_on_request(trtexec, small, tmp_path):
    flags = ["--skipInference", "--profilingVerbosity=layer_names_only", "--exportLayerInfo=layers"]
    assert "Throughput" not in trtexec(f"--onnx={small}", *flags).stdout
    assert json.loads((tmp_path / "layers").read_text()) == {"Layers": ["product"], "Bindings": ["x", "y"]}


def test_a_run_may_have_another_shape_than_the_build(trtexec, model_gn):
    log = trtexec(f"--onnx={model_gn}", "--optShapes=in*:2x3x32x32", "--shapes=input:3x3x32x32").stdout
    assert "output with dimensions 3x10" in log
    assert "overriding shape to: 1x3x32x32" in trtexec(f"--onnx={model_gn}", "--buildOnly").stderr


def test_the_ends_of_a_profile_are_checked_and_saved(trtexec, tmp_path):
    graph = "g (float[n,3] x) => (float[?,2] y) { [pairs] y = Reshape(x, s) }"  # Only an even n will do.
    onnx = f"--onnx={write_model(tmp_path / 'even.onnx', graph, s=np.array([-1, 2]))}"
    for odd in ("--minShapes=x:1x3", "--maxShapes=x:7x3"):
        assert "pairs" in trtexec(onnx, "--optShapes=x:4x3", odd, status=1).stderr
    assert "opt is 4x3, but max is 2x3" in trtexec(onnx, "--optShapes=x:4x3", "--maxShapes=x:2x3", status=1).stderr

    done = trtexec(onnx, "--minShapes=x:2x3", "--optShapes=x:4x3", "--maxShapes=x:8x3", "--saveEngine=engine")
    assert "y with dimensions 6x2" in done.stdout
    assert b'"min_shapes":{"x":[2,3]},"max_shapes":{"x":[8,3]}' in (tmp_path / "engine").read_bytes()
    done = trtexec(onnx, "--minShapes=x:2x3", "--maxShapes=x:8x3", "--shapes=x:10x3")
    assert "outside its profile of 2x3 to 8x3" in done.stderr and "y with dimensions 15x2" in done.stdout


def test_of_several_profiles_the_one_in_use_counts(trtexec, model_gn):
    flags = [
        f"--onnx={model_gn}",
        "--profile=0",
        "--optShapes=input:1x3x32x32",
        "--profile=1",
        "--optShapes=input:2x3x32x32",
    ]
    assert "output with dimensions 1x10" in trtexec(*flags).stdout
    done = trtexec(*flags, "--useProfile=1")
    assert "output with dimensions 2x10" in done.stdout and "--optShapes of profile 0 is not tuned" in done.stderr
    assert "--useProfile" in trtexec(*flags, "--useProfile=2", status=1).stderr


def test_debug_tensors_and_file_types(trtexec, small, tmp_path):
    x = normal(2, 3).astype(np.float16)
    x.tofile(tmp_path / "x")
    flags = ["--inputIOFormats=fp16:chw", "--loadInputs=x:x", "--markDebug=t", "--saveDebugTensors=t:t.raw", "--noTF32"]
    trtexec(f"--onnx={small}", *flags)
    assert_close(np.fromfile(tmp_path / "t.raw", np.float32).reshape(2, 4), x.astype(np.float32) @ normal(3, 4))


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--int8", "never invents scales"),
        ("--markDebug=t", "--markDebug alone writes nothing"),
        ("--workspace=16", "--workspace has no effect"),
        ("--useDLACore=0 --allowGPUFallback", "every layer falls back"),
        ("--layerPrecisions=relu:fp32", "without --precisionConstraints"),
    ],
)
def test_what_means_nothing_here_is_noted(trtexec, small, flags, told):
    assert told in trtexec(f"--onnx={small}", *flags.split()).stderr


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--fp61", "Unknown option: --fp61"),
        ("--shapes=z:1", 'Cannot find input tensor with name "z"'),
        ("--shapes=x:3x3", "input-shape"),
        ("--useDLACore=0", "--allowGPUFallback"),
        ("--inputIOFormats=int8:chw", "never invents scales"),
        ("--outputIOFormats=fp16:chw16", "layout"),
        ("--loadInputs=x:small.onnx", "Unexpected file size"),
        ("--iterations=many", "--iterations"),
        ("--saveEngine=small.onnx", "overwrite"),
        ("--stripWeights", "is not supported"),
    ],
)
def test_what_cannot_be_done_fails(trtexec, small, flags, told):
    done = trtexec(f"--onnx={small}", *flags.split(), status=1)
    assert told in done.stderr
    assert done.stdout.splitlines()[-1].startswith("&&&& FAILED")


@pytest.mark.skipif(not FACT_SHEET.exists(), reason="the list of trtexec's flags is absent")
def test_every_flag_of_trtexec_is_known():
    tables = FACT_SHEET.read_text().partition("## 2. Flags")[2].partition("`--std`")[0]
    flags = r"--[a-zA-Z]\w+"
    assert set(re.findall(flags, tables)) - set(re.findall(flags, run("trtexec", "--help").stdout)) == set()
