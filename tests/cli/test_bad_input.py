"""Bad input gets its cause, a next step and the right exit status, as text and as JSON."""

import re
import resource
import subprocess

import numpy as np
import pytest

from tests.support.models import normal, write_model
from tests.support.program import PROGRAM, has_gpu, run, run_json
from tools.provision import toolchain_program


def refuses(words, status, code, *mentions, **options):
    said = run(*words, status=status, **options)
    text = said.stdout + said.stderr
    assert f"error[{code}]: " in text
    assert "= help: " in text
    assert [mention for mention in mentions if mention not in text] == []

    report = run_json(*words, status=status, **options)
    assert report["format"].startswith("cutaway")
    assert report["version"] == 1
    error = next(found for found in report["diagnostics"] if found["severity"] == "error")
    assert error["code"] == code
    assert error["help"]
    assert error.keys() >= {"node", "message", "labels", "origins"}
    return error


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def engine(model_gn, tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "model.engine"
    run("build", model_gn, "-o", path, "--tune", 0)
    return path


@pytest.fixture(params=["model_gn", "engine"])
def model_or_engine(request):
    return request.getfixturevalue(request.param)


COMMANDS = [["check"], ["build", "-o", "out.engine"], ["run"], ["bench"]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
class TestFiles:
    def test_missing(self, command):
        refuses([*command, "absent.onnx"], 1, "cannot-read", "absent.onnx")

    def test_not_onnx(self, command, tmp_path):
        (tmp_path / "page.onnx").write_text("<!DOCTYPE html><html><body>Sign in</body></html>")
        refuses([*command, "page.onnx"], 1, "wrong-file-kind", "page.onnx", "HTML")

    def test_truncated(self, command, model_gn, tmp_path):
        (tmp_path / "half.onnx").write_bytes(model_gn.read_bytes()[:3_000_000])
        refuses([*command, "half.onnx"], 1, "damaged-file", "half.onnx")


def test_truncated_engine(engine, tmp_path):
    (tmp_path / "half.engine").write_bytes(engine.read_bytes()[:3_000_000])
    refuses(["run", "half.engine"], 1, "damaged-file", "half.engine")


def test_wrong_input_name(model_or_engine):
    np.save("x.npy", normal(1, 3, 32, 32))
    refuses(["run", model_or_engine, "--input", "image=x.npy"], 1, "input-name", "`image`", "`input`")
    refuses(["run", model_or_engine, "--shapes", "image:1x3x32x32"], 1, "input-name", "`image`", "`input`")


@pytest.mark.parametrize("shape", [(1, 32, 32, 3), (3, 32, 32)])
def test_wrong_input_shape(model_or_engine, shape):
    np.save("x.npy", normal(*shape))
    given = ",".join(map(str, shape))
    refuses(["run", model_or_engine, "--input", "input=x.npy"], 1, "input-shape", "`input`", given, "3,32,32]")


def test_wrong_input_type(model_or_engine):
    np.save("x.npy", np.zeros((1, 3, 32, 32), np.uint8))
    refuses(["run", model_or_engine, "--input", "x.npy"], 1, "input-type", "`input`", "uint8", "float32")


def test_an_input_is_left_out():
    write_model("add.onnx", "g (float[2] a, float[2] b) => (float[2] y) { y = Add(a, b) }")
    np.save("a.npy", normal(2))
    refuses(["run", "add.onnx", "--input", "a=a.npy"], 1, "input-name", "`b`")


def test_a_folder_with_no_inputs(model_gn, tmp_path):
    refuses(["run", model_gn, "--inputs", tmp_path], 1, "cannot-read", "input_0.npy")


def test_an_input_that_is_no_array(model_gn, tmp_path):
    (tmp_path / "x.csv").write_text("1,2,3\n4,5,6\n")
    refuses(["run", model_gn, "--input", "x.csv"], 1, "wrong-file-kind", "x.csv", ".npy", "PNG")


def test_unsupported_operator():
    write_model("custom.onnx", "g (float[2] x) => (float[2] y) { [odd] y = acme.Frobnicate(x) }")
    assert refuses(["run", "custom.onnx"], 1, "unsupported-operator", "Frobnicate")["node"] == "odd"


@pytest.mark.parametrize("device", ["cuda", "cuda:99"])
def test_cuda_never_falls_back_to_the_cpu(model_or_engine, device, tmp_path):
    words = ["run", model_or_engine, "--device", device, "--outputs", "answers"]
    refuses(words, 3, "no-device", env={"CUDA_VISIBLE_DEVICES": ""})
    assert not (tmp_path / "answers").exists()


def test_a_missing_cuda_library(model_gn, tmp_path):
    """A stand-in driver offers one GPU and CUDA 12, for which this machine has no NVRTC."""
    bodies = dict.fromkeys(map(bytes.decode, re.findall(rb"(?<=\0)cu[A-Z]\w+(?=\0)", PROGRAM.read_bytes())), "")
    bodies |= {
        "cuDriverGetVersion": "*out = 12040;",
        "cuDeviceGetCount": "*out = 1;",
        "cuDeviceGetAttribute": "*out = 8;",
    }
    source = "".join(f'extern "C" int {name}(int* out) {{ {body} return 0; }}\n' for name, body in bodies.items())
    compile_stdin = [toolchain_program("g++"), "-shared", "-fPIC", "-o", "libcuda.so.1", "-xc++", "-"]
    subprocess.run(compile_stdin, input=source, text=True, check=True)
    env = {"CUTAWAY_CUDA_PATH": str(tmp_path)}
    if any(found["name"] == "NVRTC" and found["path"] for found in run_json("doctor", env=env)["libraries"]):
        pytest.skip("this machine has NVRTC 12")

    refuses(["run", model_gn, "--device", "cuda"], 3, "missing-library", "NVRTC", "pip install", env=env)
    report = run_json("run", model_gn, env=env)
    assert report["device"] == "cpu"
    assert "missing-library" in [found["code"] for found in report["diagnostics"]]


def test_out_of_memory():
    write_model("outer.onnx", "g (float[n,1] a, float[1,n] b) => (float[n,n] y) { y = Add(a, b) }")

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    words = ["run", "outer.onnx", "--device", "cpu", "--shapes", "a:100000x1,b:1x100000"]
    refuses(words, 3, "out-of-memory", preexec_fn=limit_memory)


def test_out_of_memory_on_the_gpu():
    if not has_gpu():
        pytest.skip("no GPU")
    write_model("outer.onnx", "g (float[n,1] a, float[1,n] b) => (float[n,n] y) { y = Add(a, b) }")
    refuses(["bench", "outer.onnx", "--device", "cuda", "--shapes", "a:1000000x1,b:1x1000000"], 3, "out-of-memory")


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        (["--shapes", "input:1,3,32,32"], "input:32x3x32x32"),
        (["--shapes", "input:-1x3x32x32"], "input:-1x3x32x32"),
        (["--precision", "int8"], "fp16"),
        (["--device", "tpu"], "tpu"),
        (["--threads", "many"], "many"),
        (["--iterations", "0"], "--iterations"),
        (["--fp16"], "--fp16"),
    ],
)
def test_wrong_usage(model_gn, words, mention):
    refuses(["bench", model_gn, *words], 2, "usage", mention)


def test_unknown_command_and_missing_argument():
    refuses(["compile"], 2, "usage", "`compile`", "build")
    refuses(["build", "model.onnx"], 2, "usage", "--output")


def test_an_engine_keeps_what_it_was_built_with(engine):
    refuses(["run", engine, "--precision", "fp16"], 2, "usage", "fp32")
    refuses(["run", engine, "--fp32-node", "*Conv"], 2, "usage", "--fp32-node")
    refuses(["bench", engine, "--max-shapes", "input:8x3x32x32"], 2, "usage", "--max-shapes")


def test_a_failed_build_loses_nothing(model_gn, tmp_path):
    (tmp_path / "old.engine").write_text("precious")
    run("build", model_gn, "-o", "old.engine", "--shapes", "input:1x4x32x32", status=1)
    assert (tmp_path / "old.engine").read_text() == "precious"
    refuses(["build", model_gn, "-o", model_gn], 2, "usage", "overwrite")
    refuses(["build", model_gn, "-o", "absent/new.engine", "--tune", 0], 3, "cannot-write", "absent/new.engine")


def test_a_full_disk_under_standard_output():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "doctor", "--json"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, b"No space left" in done.stderr) == (3, True)
