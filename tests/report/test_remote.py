"""Profiling through a real sshd, and with a stand-in for TensorRT's trtexec that replays files."""

import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from cutaway.inspect import get_engine_names, inspect_engine
from tests.support.models import normal, parse_model, write_model
from tests.support.program import PROGRAM, ROOT, run, run_json

SAMPLES = ROOT.parent / "shared" / "samples" / "tensorrt"
LOOKUP = "g (int64[n] ids, float[4] x) => (float[n,4] y) { [lookup] t = Gather(table, ids) [add] y = Add(t, x) }"
STAND_IN = """#!/bin/sh
here=$(dirname "$0")
if [ "$1" = --help ]; then head -n 1 "$here/log"; exit; fi
printf '%s\\n' "$@" > "$here/flags"
cat "$here/log"
for flag; do
  case $flag in
    --onnx=*|--loadEngine=*) test -s "${flag#*=}" || exit 9 ;;
    --loadInputs=*) cp "${flag#*:}" "$here/input" ;;
    --exportLayerInfo=*) cp "$here/layers.json" "${flag#*=}" ;;
    --exportProfile=*) cp "$here/profile.json" "${flag#*=}" ;;
  esac
done
. "$here/ending"
"""


@pytest.fixture(scope="module")
def tensorrt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorrt")
    (folder / "trtexec").write_text(STAND_IN)
    (folder / "trtexec").chmod(0o755)
    return folder


def record(tensorrt, version, said="", ending="exit 0"):
    banner = f"TensorRT.trtexec{version and f' [TensorRT v{version}]'} # trtexec\n"
    verdict = "PASSED" if ending == "exit 0" else "FAILED"
    (tensorrt / "log").write_text(f"&&&& RUNNING {banner}[I] Throughput: 50 qps\n{said}&&&& {verdict} {banner}")
    (tensorrt / "layers.json").write_text('{"Layers": ["lookup + add"], "Bindings": ["ids", "x", "y"]}')
    (tensorrt / "profile.json").write_text('[{"count": 1}, {"name": "lookup + add", "averageMs": 0.5}]')
    (tensorrt / "ending").write_text(ending)
    return {"PATH": f"{tensorrt}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def remote(tmp_path_factory, tensorrt):
    """The options that reach an sshd of our own."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not sshd:
        pytest.skip("there is no sshd")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    folder = tmp_path_factory.mktemp("ssh")
    (folder / "home's cache").mkdir()
    for key in "host", "user":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        StrictModes no
        PidFile none
        SetEnv "CUTAWAY_CACHE_DIR={folder}/home's cache" PATH={tensorrt}:/usr/bin:/bin
    """)
    ssh = [
        "ssh",
        "-F",
        "/dev/null",
        "-p",
        str(port),
        "-i",
        str(folder / "user"),
        f"-oUserKnownHostsFile={folder}/known",
    ]
    ssh += ["-oBatchMode=yes", "-oIdentityAgent=none", "-oIdentitiesOnly=yes"]
    with subprocess.Popen(
        [sshd, "-D", "-e", "-f", folder / "sshd_config"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert "listening" in server.stderr.readline()
            yield ["--remote", f"{getpass.getuser()}@127.0.0.1", "--ssh", shlex.join(ssh)]
        finally:
            server.terminate()


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / 'it\'s a "größe" $HOME'
    folder.mkdir()
    lookup = parse_model(LOOKUP, table=normal(3, 4))
    onnx.save(lookup, folder / "my model.onnx", save_as_external_data=True, location="wéights 1", size_threshold=0)
    return folder / "my model.onnx"


def test_cutaway_is_copied_once_and_the_report_comes_home(remote, model):
    np.save(model.with_name("ids 'é'.npy"), np.array([0, 2, 1, 1, 0]))
    words = ["profile", model, *remote, "--input", f"ids={model.parent}/ids 'é'.npy", "--iterations", 3, "-v"]
    first = run(*words, "--device", "reference", "-o", model.with_name("the report"))
    report = json.loads(model.with_name("the report").read_text())
    assert (report["iterations"], report["outputs"][0]["shape"], report["model"]) == (3, [5, 4], str(model))
    second = run(*words, "--device", "cuda:99", status=3)
    assert "copying Cutaway" in first.stderr and "copying Cutaway" not in second.stderr
    assert "error[no-device]" in second.stderr


def test_trtexec_runs_remotely(remote, tensorrt, model):
    record(tensorrt, "8502")
    report = run_json("profile", model, *remote, "--runtime", "trtexec")
    assert (report["runtime_version"], report["throughput_qps"]) == ("8.5.2", 50)
    assert [(layer["onnx_nodes"], layer["ms"]) for layer in report["layers"]] == [(["lookup", "add"], 0.5)]


def test_no_name_is_run_by_a_shell_and_no_link_out_of_the_folder_is_sent(remote, tensorrt, model, tmp_path):
    name = f"'$(touch {tmp_path}/ran)`touch {tmp_path}/ran`"
    named = parse_model("g (int64[n] x) => (y) { y = Neg(x) }")
    named.graph.input[0].name = named.graph.node[0].input[0] = name
    onnx.save(named, tmp_path / "named.onnx")
    record(tensorrt, "8502")
    run("profile", tmp_path / "named.onnx", *remote, "--runtime", "trtexec")
    assert name in (tensorrt / "flags").read_text()
    assert not (tmp_path / "ran").exists()

    weights = model.with_name("wéights 1")
    weights.symlink_to(weights.rename(tmp_path / "elsewhere"))
    assert "error[external-data]" in run("profile", model, *remote, status=1).stderr


def test_a_refused_login_is_explained(remote, model):
    stderr = run("profile", model, *remote[:-1], remote[-1] + " -oPubkeyAuthentication=no", status=3).stderr
    assert "error[remote-failure]" in stderr and "Permission denied" in stderr


@pytest.mark.parametrize(
    ("version", "index_type", "present", "absent"),
    [
        ("", np.int32, "--explicitBatch", "--exportLayerInfo"),
        ("8205", np.int32, "--workspace=1024", "--explicitBatch"),
        ("100300", np.int64, "--separateProfileRun", "--workspace"),
        ("110100", np.int64, "--profilingVerbosity=detailed", "--separateProfileRun"),
    ],
)
def test_the_flags_suit_the_version(tensorrt, model, version, index_type, present, absent):
    run("profile", model, "--runtime", "trtexec", "--shapes", "ids:40,x:4", env=record(tensorrt, version))
    flags = (tensorrt / "flags").read_text()
    assert present in flags and absent not in flags
    assert "--shapes=ids:40\n" in flags
    indices = np.fromfile(tensorrt / "input", index_type)
    assert len(indices) == 40 and set(indices) <= {0, 1, 2}


@pytest.mark.parametrize(
    ("said", "ending", "status", "told"),
    [
        ("[E] Error Code 10: Internal Error (Could not find any implementation for node add.)\n", "exit 1", 1, "`add`"),
        ("", "kill -SEGV $$", 3, "SIGSEGV"),
        ("", "exec sleep 60", 3, "nothing was heard"),
    ],
)
def test_a_failure_of_trtexec_is_explained(tensorrt, model, said, ending, status, told):
    env = record(tensorrt, "100300", said, ending)
    stderr = run(
        "profile", model, "--runtime", "trtexec", "--timeout", 3 * ("sleep" in ending), env=env, status=status
    ).stderr
    assert told in stderr and "the full log is" in stderr


def test_a_link_to_cutaway_is_not_taken_for_tensorrt(tmp_path):
    (tmp_path / "trtexec").symlink_to(PROGRAM)
    model = write_model(tmp_path / "m.onnx", LOOKUP, table=normal(3, 4))
    stderr = run("profile", model, "--runtime", "trtexec", env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, status=3).stderr
    assert "there is no trtexec" in stderr


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the TensorRT samples are absent")
def test_an_engines_layers_come_through_trtexec(tensorrt, tmp_path, monkeypatch):
    env = record(tensorrt, "101600")
    shutil.copyfile(SAMPLES / "mnist-10.16/build-and-run.log", tensorrt / "log")
    shutil.copyfile(SAMPLES / "mnist-10.16/layers.json", tensorrt / "layers.json")
    (tmp_path / "plan").write_bytes(b"ftrt" + bytes(20) + bytes([10, 16, 0, 72]) + bytes(40))
    report = run_json("inspect", tmp_path / "plan", env=env)
    assert (report["kind"], len(report["layers"]), report["activation_bytes"]) == ("tensorrt-engine", 9, 125440)
    with pytest.raises(RuntimeError, match="--exportLayerInfo"):
        inspect_engine(tmp_path / "plan")
    monkeypatch.setenv("PATH", env["PATH"])
    assert get_engine_names(tmp_path / "plan") == (["x"], ["y", "z"])
    assert inspect_engine(tmp_path / "plan")[:2] == (125440, 1)
