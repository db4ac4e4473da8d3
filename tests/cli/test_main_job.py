"""`build`, `run`, `bench` and `doctor`, from files to answers."""

import contextlib
import os
import pty
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from tests.support.models import assert_close, normal, peer_outputs, write_model
from tests.support.program import PROGRAM, run, run_json

A, B = normal(2, 3), normal(2, 3, seed=1)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_engine_runs_at_several_batch_sizes(model_gn):
    built = run_json("build", model_gn, "-o", "engine", "--shapes", "input:2x3x32x32", "--tune", 0.2)
    assert built["inputs"] == [{"name": "input", "dtype": "float32", "shape": ["batch_size", 3, 32, 32]}]
    for batch in (2, 1, 5):
        x = normal(batch, 3, 32, 32)
        np.save("input_0.npy", x)
        run("run", "engine", "--inputs", ".", "--outputs", "new/folder")
        assert_close(np.load("new/folder/output_0.npy"), peer_outputs(model_gn, input=x)[0])


def test_a_model_may_come_through_a_pipe(model_gn):
    np.save("x.npy", normal(1, 3, 32, 32))
    with subprocess.Popen(["cat", model_gn], stdout=subprocess.PIPE) as source:
        assert run_json("run", "/dev/stdin", "--input", "x.npy", stdin=source.stdout)["outputs"][0]["shape"] == [1, 10]


@pytest.mark.parametrize(
    "words",
    [
        "--inputs .",
        "--input b=b.npy --input a=a.npy",
        "--input a.npy --input b.npy",
        "--input input_1.pb --input a.npy",
        "--input named.npz",
        "--inputs unnamed.npz",
        "--input a=a.npy --input b=named.npz",
    ],
)
def test_each_way_to_give_inputs(words):
    write_model("sub.onnx", "g (float[n,3] a, float[n,3] b) => (float[n,3] y) { y = Sub(a, b) }")
    np.save("a.npy", A)
    np.save("b.npy", np.asfortranarray(B))
    np.save("input_0.npy", A.astype(">f4"))
    onnx.save_tensor(numpy_helper.from_array(B, "b"), "input_1.pb")
    np.savez_compressed("named.npz", b=B, a=A)
    np.savez("unnamed.npz", A, B)
    assert run_json("run", "sub.onnx", *words.split())["outputs"][0]["values"] == (A - B).ravel().tolist()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_image_is_prepared_as_pillow_does_it(kind):
    write_model("same.onnx", "g (float[n,3,16,16] x) => (float[n,3,16,16] y) { y = Identity(x) }")
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    Image.fromarray(pixels).save("photo", kind)
    options = ["--resize", 20, "--mean", "0.5,0.4,0.3", "--std", "0.25", "--scale", "1/255"]
    run("run", "same.onnx", "--input", "photo", *options, "--outputs", ".")
    cropped = Image.open("photo").resize((30, 20), Image.Resampling.BILINEAR).crop((7, 2, 23, 18))
    expected = (np.asarray(cropped) / 255 - [0.5, 0.4, 0.3]) / 0.25
    one_level = 1 / 255 / 0.25  # Pillow rounds to whole levels after each of its two passes.
    np.testing.assert_allclose(np.load("output_0.npy")[0].transpose(1, 2, 0), expected, atol=1.01 * one_level)


def test_top_five_with_labels(tmp_path):
    write_model("same.onnx", "g (float[n,6] x) => (float[n,6] y) { y = Identity(x) }")
    np.save("x.npy", np.log(np.float32([[1, 6, 2, 7, 1, 3]])))
    (tmp_path / "labels").write_text("ant\nbee\ncat\ndog\neel\nfox\n")
    words = ["run", "same.onnx", "--input", "x.npy", "--labels", "labels"]
    (top,) = run_json(*words)["top"]
    assert [entry["label"] for entry in top] == ["dog", "bee", "fox", "cat", "ant"]
    assert [entry["probability"] for entry in top] == pytest.approx([0.35, 0.3, 0.15, 0.1, 0.05])
    assert "35.00%      3  dog" in run(*words).stdout
    (tmp_path / "labels").write_text('["ant", "bee", "cat", "dog", "eel", "fox",]')
    assert "not valid JSON" in run(*words, status=1).stderr


def test_random_token_ids_are_valid_and_seeded():
    graph = "g (int64[n,s] ids) => (float[n,s,4] y) { y = Gather(table, ids) }"
    write_model("embed.onnx", graph, table=normal(7, 4))
    first, again, other = (
        run_json("run", "embed.onnx", "--shapes", "ids:2x50", "--seed", seed)["outputs"] for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first[0]["shape"] == [2, 50, 4]


def test_bench_reports_the_runs_that_it_made(model_gn):
    x = normal(2, 3, 32, 32)
    np.save("input_0.npy", x)
    options = ["--iterations", 7, "--warmup", 0, "--tune", 0, "--layers", "--save-outputs", "."]
    report = run_json("bench", model_gn, "--inputs", ".", *options)
    latency = report["latency_ms"]
    assert report["iterations"] == 7
    assert 0 < latency["min"] <= min(latency["median"], latency["mean"]) <= latency["p99"] == latency["max"]
    assert min(report["throughput_qps"], report["build_s"], report["peak_memory_bytes"]) > 0
    assert any("/cnn/cnn.0/Conv" in layer["onnx_nodes"] and layer["ms"] > 0 for layer in report["layers"])
    assert_close(np.load("output_0.npy"), peer_outputs(model_gn, input=x)[0])


def test_bench_makes_up_inputs_to_match_those_given():
    write_model("sub.onnx", "g (float[n,3] a, float[n,3] b) => (float[n,3] y) { y = Sub(a, b) }")
    np.save("a.npy", A)
    inputs = run_json("bench", "sub.onnx", "--input", "a=a.npy", "--iterations", 1, "--warmup", 0)["inputs"]
    assert [(found["shape"], found["random"]) for found in inputs] == [([2, 3], False), ([2, 3], True)]


def test_doctor_says_what_to_do_without_a_gpu():
    report = run_json("doctor", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (report["auto_device"], report["gpus"]) == ("cpu", [])
    assert report["cpu"]["cores"] >= 1
    assert report["diagnostics"][0]["help"]


def on_a_terminal(*words, **env):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen([PROGRAM, *map(str, words)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def test_progress_shows_only_on_a_terminal(model_gn):
    words = ["build", model_gn, "-o", "engine", "--shapes", "input:8x3x32x32", "--no-cache", "--tune", 0.3]
    bar, _, rest = on_a_terminal(*words).rpartition("\r\x1b[K")
    assert "[=" in bar
    assert "\n" not in bar
    assert rest.startswith("device")
    assert run(*words).stderr == ""


def test_colour_is_for_terminals_that_want_it():
    assert "\x1b[1;31merror" in on_a_terminal("run", "absent")
    assert "\x1b" not in on_a_terminal("run", "absent", NO_COLOR="1") + run("run", "absent", status=1).stderr
