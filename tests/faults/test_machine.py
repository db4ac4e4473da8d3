"""A cache that is shared, damaged or out of reach, and a machine that is short of memory or threads."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.faults.limits import limit, obey_permissions
from tests.support.models import assert_close, normal, peer_outputs, write_model
from tests.support.program import PROGRAM, run, run_json

BUILD = ["build", "m.onnx", "--device", "cpu", "--tune", "2"]
MEBIBYTE = 1 << 20


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUTAWAY_CACHE_DIR", str(tmp_path / "cache"))
    graph = "g (float[1,32,18,18] x) => (float[1,32,16,16] y) { y = Conv(x, k) }"  # It has several tactics.
    write_model("m.onnx", graph, k=normal(32, 32, 3, 3))
    np.save("x.npy", normal(1, 32, 18, 18))
    return tmp_path / "cache"


def assert_right(engine):
    run("run", engine, "--input", "x.npy", "--outputs", ".")
    assert_close(np.load("output_0.npy"), peer_outputs("m.onnx", x=np.load("x.npy"))[0])


def codes_of_build(**options):
    found = run_json(*BUILD, "-o", "m.engine", **options)["diagnostics"]
    assert_right("m.engine")
    return [each["code"] for each in found]


def entries(cache):
    return {path: path.read_bytes() for path in cache.glob("*.entry")}


def test_builds_at_once_on_one_cache_and_one_output(cache):
    builds = [subprocess.Popen([PROGRAM, *BUILD, "-o", "m.engine", "--json"], stdout=subprocess.PIPE) for _ in range(4)]
    assert [json.loads(build.communicate()[0])["diagnostics"] for build in builds] == [[]] * 4
    assert_right("m.engine")
    shared = entries(cache)
    assert shared and set(cache.iterdir()) == set(shared)
    assert codes_of_build() == [] and entries(cache) == shared


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-9], lambda old: old[:32] + old[32:].upper()])
def test_a_damaged_cache_is_made_again(cache, damage):
    codes_of_build()
    for path, content in entries(cache).items():
        path.write_bytes(damage(content))
    damaged = entries(cache)
    assert codes_of_build() == []
    assert damaged and not damaged.items() & entries(cache).items()


def test_a_cache_that_is_read_only_is_still_read(cache):
    cache.mkdir(0o500)
    assert codes_of_build(preexec_fn=obey_permissions) == ["cache-unusable"]
    run("profile", "m.onnx", "--iterations", 1, "--tune", 0, preexec_fn=obey_permissions, env={"TMPDIR": os.getcwd()})
    cache.chmod(0o700)
    assert codes_of_build() == []
    cache.chmod(0o500)
    assert codes_of_build(preexec_fn=obey_permissions) == []


def test_a_cache_that_is_a_file_is_left_alone(cache):
    cache.write_text("precious")
    assert codes_of_build() == ["cache-unusable"]
    assert cache.read_text() == "precious"


def least_memory_to_start():
    """In MiB. Below it, the system's loader fails before any of our code runs."""
    for most in range(32, 2048, 4):
        capped = limit(resource.RLIMIT_AS, most * MEBIBYTE)
        if subprocess.run([PROGRAM, "--version"], preexec_fn=capped, capture_output=True, check=False).returncode == 0:
            return most
    raise AssertionError("the program does not start")


@pytest.mark.parametrize("command", ["build -o out --tune 0.2", "run", "debug --tune 0", "edit --fp16 -o out"])
@pytest.mark.parametrize("stride", [8, pytest.param(1, marks=pytest.mark.slow)])
def test_memory_runs_out_at_any_point(model_gn, command, stride):
    Path("out").write_text("precious")
    device = [] if command.startswith("edit") else ["--device", "cpu", "--threads", "3", "--shapes", "input:8x3x32x32"]
    first = least_memory_to_start()
    for most in range(first, first + 2048, stride):
        words = [PROGRAM, *command.split(), model_gn, *device]
        capped = limit(resource.RLIMIT_AS, most * MEBIBYTE)
        done = subprocess.run(words, preexec_fn=capped, capture_output=True, text=True, timeout=120, check=False)
        if done.returncode == 0:
            break
        assert (done.returncode, "error[out-of-memory]" in done.stderr) == (3, True), f"at {most} MiB: {done.stderr}"
        assert Path("out").read_text() == "precious"
    assert done.returncode == 0 and most > first


def test_threads_that_cannot_start():
    words = ["run", "m.onnx", "--device", "cpu", "--threads", 1024]  # Each asks for a stack of some MiB.
    said = run(*words, status=3, preexec_fn=limit(resource.RLIMIT_AS, (least_memory_to_start() + 200) * MEBIBYTE))
    assert "cannot start another thread" in said.stderr and "--threads" in said.stderr


def in_python(script):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=env, timeout=120, check=True)


def test_an_engine_goes_on_after_memory_ran_out():
    write_model("outer.onnx", "g (float[n,1] a, float[1,n] b) => (float[n,n] y) { y = Add(a, b) }")
    in_python("""
import resource, numpy as np, pytest, cutaway
engine = cutaway.build("outer.onnx", device="cpu")
ones = lambda n: [np.ones((n, 1), "f"), np.ones((1, n), "f")]
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
for runner in (engine, engine.create_context()):
    with pytest.raises(cutaway.MachineError, match="out-of-memory"):
        runner.run(ones(100_000))
    assert runner.run(ones(2))["y"].tolist() == [[2, 2], [2, 2]]
""")


def test_a_forked_child_runs_builds_and_ends():
    """It has none of its parent's threads, as with multiprocessing and preforking servers."""
    in_python("""
import os, signal, sys, time, numpy as np, cutaway
x = np.load("x.npy")
build = lambda: cutaway.build("m.onnx", device="cpu", threads=3, tuning_seconds=0)
engine, unused = build(), build()
expected = engine.run(x)["y"]
time.sleep(0.05)
if os.fork() == 0:
    signal.alarm(60)
    assert (engine.run(x)["y"] == expected).all()
    assert len(os.listdir("/proc/self/task")) >= 3
    other = build()
    del engine, unused
    sys.exit(int((other.run(x)["y"] != expected).any()))
assert os.wait()[1] == 0
""")
