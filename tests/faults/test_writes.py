"""Whatever cuts a write off, each file is the old one or the whole new one, and the next run works."""

import itertools
import json
import os
import resource
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import cutaway
from tests.faults.limits import limit, obey_permissions
from tests.support.models import normal, parse_model, write_model
from tests.support.program import PROGRAM, run
from tools.provision import toolchain_program

GRAPH = "g (float[4,64] x) => (float[4,64] y) { [product] a = MatMul(x, w)  [relu] y = Relu(a) }"
X = normal(4, 64)
QUICK = "--tune 0 --no-cache"


def answers_of(engine):
    return engine.run(X)["y"].round(3).tolist()


def model_at(path):
    return answers_of(cutaway.build(path, tuning_seconds=0))


def engine_at(path):
    return answers_of(cutaway.load(path))


def bytes_at(path):
    return Path(path).read_bytes()


# A command, the file that it writes, and how to read all of that. `{}` is the model.
WRITES = {
    "engine": (f"build {{}} -o out {QUICK}", "out", engine_at),
    "model with its data": ("edit {} --sort --no-verify -o out", "out", model_at),
    "array": (f"run {{}} --outputs . {QUICK}", "output_0.npy", bytes_at),
    "archive": (f"debug {{}} --watch y --save out.npz {QUICK}", "out.npz", lambda path: np.load(path)["y"].tolist()),
    "report": ("inspect {} -o out", "out", bytes_at),
    "table": ("inspect {} --csv out", "out", bytes_at),
    "page": ("view {} --export out", "out", bytes_at),
    "trtexec's outputs": (
        "trtexec --onnx={} --duration=0 --warmUp=0 --builderOptimizationLevel=0 --exportOutput=out",
        "out",
        bytes_at,
    ),
}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """Two models whose external weights differ, and have one size."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    os.mkdir("temporary")
    for seed, name in enumerate(["old", "new"]):
        model = parse_model(GRAPH.replace("product", name), w=normal(64, 64, seed=seed))
        onnx.save(model, f"{name}.onnx", save_as_external_data=True, location=f"{name}.data")


@pytest.fixture(scope="module")
def killed_at(tmp_path_factory):
    """Runs a command, and tells whether it was killed before its end."""
    library = tmp_path_factory.mktemp("preload") / "kill.so"
    source = Path(__file__).with_name("kill_at_step.c")
    subprocess.run([toolchain_program("gcc"), "-shared", "-fPIC", "-o", library, source], check=True)

    def run_until(step, command):
        env = {**os.environ, "LD_PRELOAD": str(library), "KILL_AT_STEP": str(step)}
        done = subprocess.run([PROGRAM, *command.split()], env=env, capture_output=True, text=True, check=False)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return done.returncode != 0

    return run_until


def written(command, model, path, read):
    run(*command.format(model).split())
    return read(path)


@pytest.mark.parametrize(("command", "path", "read"), WRITES.values(), ids=WRITES)
def test_killed_at_any_step(killed_at, command, path, read):
    new = written(command, "new.onnx", path, read)
    for step in itertools.count(1):
        old = written(command, "old.onnx", path, read)
        if not killed_at(step, command.format("new.onnx")):
            break
        assert read(path) in (old, new), f"at step {step}"
    assert step > 2 and read(path) == new != old


def test_killed_while_a_model_is_edited_in_place(killed_at):
    """The weights are rewritten, and the old graph cannot read the new ones."""
    expected = model_at("old.onnx")
    for step in itertools.count(1):
        run("edit", "old.onnx", "--sort", "--no-verify", "-o", "m.onnx")
        was_killed = killed_at(step, "edit m.onnx --fp16 --no-verify -o m.onnx")
        np.testing.assert_allclose(model_at("m.onnx"), expected, atol=0.1, err_msg=f"at step {step}")
        if not was_killed:
            break
    assert step > 4 and Path("m.onnx.data").stat().st_size == 64 * 64 * 2


def test_killed_while_the_cache_is_written(killed_at, monkeypatch):
    write_model("m.onnx", "g (float[1,32,18,18] x) => (float[1,32,16,16] y) { y = Conv(x, k) }", k=normal(32, 32, 3, 3))
    for step in range(1, 4):  # An entry is written in two pieces, and renamed.
        monkeypatch.setenv("CUTAWAY_CACHE_DIR", f"cache {step}")
        assert killed_at(step, "build m.onnx -o out --device cpu")
        assert not list(Path(f"cache {step}").glob("*.entry"))
        assert run("build", "m.onnx", "-o", "out", "--device", "cpu").stderr == ""
        assert list(Path(f"cache {step}").glob("*.entry"))


def test_a_sweep_that_is_killed_resumes(killed_at):
    command = "sweep old.onnx new.onnx --iterations 1 --warmup 0 --tune 0 -o out"
    for step in itertools.count(2, 3):
        Path("out").unlink(missing_ok=True)
        if not killed_at(step, command):
            break
        run(*command.split())
        assert [row["status"] for row in json.loads(Path("out").read_text())["rows"]] == ["ok", "ok"]
    assert step > 4


@pytest.mark.parametrize("kind", ["engine", "archive"])
def test_a_kill_in_the_middle_of_a_write_leaves_no_draft(killed_at, kind):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    command, path, _ = WRITES[kind]
    before = {*os.listdir(), path}
    for step in itertools.count(1):
        if not killed_at(step, command.format("new.onnx")):
            break
        for name in set(os.listdir()) - before:  # A draft gets a name only when it is whole, just before the rename.
            assert name.endswith(".part") and WRITES[kind][2](name), f"at step {step}"
    assert step > 2


@pytest.mark.parametrize(("command", "path", "read"), WRITES.values(), ids=WRITES)
def test_a_full_disk(command, path, read):
    """A limit on a file's size stands in for it."""
    old = written(command, "old.onnx", path, read)
    before = set(os.listdir())
    full = limit(resource.RLIMIT_FSIZE, 40)
    done = run(*command.format("new.onnx").split(), status=1 if "trtexec" in command else 3, preexec_fn=full)
    assert "error[cannot-write]" in done.stderr and "too large" in done.stderr
    assert (read(path), set(os.listdir()), os.listdir("temporary")) == (old, before, [])
    assert written(command, "new.onnx", path, read) != old


@pytest.mark.parametrize("command", ["profile", "sweep"])
def test_a_full_disk_under_a_workers_result(command):
    words = [command, "new.onnx", "--iterations", 1, "--tune", 0]
    said = run(*words, status=3, preexec_fn=limit(resource.RLIMIT_FSIZE, 600 if command == "profile" else 200)).stderr
    assert "error[cannot-write]" in said and "TMPDIR" in said


def test_a_full_disk_under_python():
    page = cutaway.view("new.onnx")
    engine = cutaway.build("new.onnx", tuning_seconds=0)
    Path("out").write_text("precious")
    before = set(os.listdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for subject in (page, engine, cutaway.Network("new.onnx")):
        with pytest.raises((OSError, cutaway.MachineError), match="too large"):
            try:
                resource.setrlimit(resource.RLIMIT_FSIZE, (40, limits[1]))
                subject.save("out")
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (Path("out").read_text(), set(os.listdir())) == ("precious", before)


@pytest.mark.parametrize(
    "command",
    [
        "build new.onnx -o {}",
        "inspect new.onnx --csv {}",
        "profile new.onnx --trace {}",
        "debug new.onnx -o {}",
        "debug new.onnx --simulate fp16 --fix -o {}",
        "view new.onnx --export {}",
        "sweep new.onnx --csv {}",
        "trtexec --onnx=new.onnx --exportLayerInfo={}",
    ],
)
@pytest.mark.parametrize("victim", ["./new.onnx", "new.data"])
def test_an_output_never_replaces_the_model_or_its_weights(command, victim):
    before = bytes_at(victim)
    assert "would overwrite" in run(*command.format(victim).split(), status=1 if "trtexec" in command else 2).stderr
    assert bytes_at(victim) == before


def test_a_replaced_file_keeps_its_permissions():
    path = Path("x" * 255)  # The longest name there is.
    path.touch(0o600)
    run("inspect", "new.onnx", "-o", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    path.chmod(0o400)
    assert "Permission denied" in run("inspect", "old.onnx", "-o", path, status=3, preexec_fn=obey_permissions).stderr
    assert json.loads(path.read_text())["model"] == "new.onnx"


def test_a_link_to_standard_output_is_written_through():
    os.symlink("log", "link")
    with open("log", "w") as log:
        subprocess.run([PROGRAM, "inspect", "new.onnx", "--csv", "link"], stdout=log, check=True)
    run("inspect", "new.onnx", "--csv", "table")
    assert Path("link").is_symlink()
    assert bytes_at("log") == bytes_at("table") + run("inspect", "new.onnx").stdout.encode()


def test_a_closed_pipe_ends_the_program_quietly_once_its_files_are_written():
    reader, writer = os.pipe()
    os.close(reader)
    words = [PROGRAM, *f"build new.onnx -o out {QUICK}".split()]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
    assert engine_at("out") == model_at("new.onnx")

    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, check=False, restore_signals=False)
    os.close(writer)
    assert (done.returncode, b"Broken pipe" in done.stderr) == (3, True)


def test_closed_standard_streams():
    def close_them():
        os.closerange(0, 3)

    for words in (f"build new.onnx -o out {QUICK} -v", "profile new.onnx --iterations 1 --tune 0 -o report -v"):
        assert subprocess.run([PROGRAM, *words.split()], preexec_fn=close_them, check=False).returncode == 3
    assert engine_at("out") == model_at("new.onnx")
    assert cutaway.read_report("report")["iterations"] == 1
