import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import cutaway
from tests.support.models import normal, parse_model, write_model
from tests.support.program import PROGRAM, has_gpu, run, run_json
from tools.provision import toolchain_program

QUICK = ["--device", "cpu", "--tune", 0, "--iterations", 5, "--warmup", 0]
PEER = {"PYTHONPATH": str(Path(onnxruntime.__file__).parents[1])}


@pytest.fixture(scope="module")
def ours(model_gn, tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "ours"
    run("profile", model_gn, *QUICK, "--shapes", "input:2x3x32x32", "-o", path, "--trace", path.with_name("trace"))
    return path


def accounted_for(report):
    return {node for layer in report["layers"] for node in layer["onnx_nodes"]} | {f["node"] for f in report["fates"]}


def test_every_node_is_accounted_for_and_every_layer_timed(ours, model_gn):
    report = run_json("inspect", ours)
    assert accounted_for(report) == {node.name for node in onnx.load(model_gn).graph.node}
    assert all(layer["ms"] > 0 and layer["bound"] for layer in report["layers"])
    assert report["remainder_ms"] == pytest.approx(report["compute_ms"]["median"] - report["layers_ms"])
    (second,) = (layer for layer in report["layers"] if layer["name"] == "/cnn/cnn.3/Conv")
    assert second["flops"] == 2 * (2 * 8 * 8 * 128) * (3 * 3 * 64)
    assert (second["outputs"][0]["shape"], second["outputs"][0]["layout"]) == ([2, 8, 8, 128], "channels last")


def test_other_views_of_a_report(ours):
    report = json.loads(ours.read_text())
    slices = [event for event in json.loads(ours.with_name("trace").read_text())["traceEvents"] if event["ph"] == "X"]
    assert sum(event["dur"] for event in slices) == pytest.approx(1000 * report["layers_ms"])
    assert re.search(r"%  /cnn\n.*%    cnn.0\n", run("inspect", ours, "--by", "module").stdout)
    assert "tactic" in run("inspect", ours, "--layer", "cnn.3/Conv").stdout


def test_an_engine_has_full_detail(tmp_path):
    graph = "g (float[n,64,28,28] x) => (float[n,64,26,26] y) { y = Conv(x, w) }"
    model = write_model(tmp_path / "m.onnx", graph, w=normal(64, 64, 3, 3))
    run("build", model, "-o", tmp_path / "engine", "--device", "cpu")
    report = run_json("inspect", tmp_path / "engine")
    assert (report["kind"], report["inputs"][0]["shape"]) == ("engine", [1, 64, 28, 28])
    assert any(len(layer["trials"]) > 1 and layer["trials"][0]["ms"] > 0 for layer in report["layers"])
    assert run_json("profile", tmp_path / "engine", "--iterations", 2)["iterations"] == 2


def test_modules_that_only_metadata_tells(tmp_path):
    model = parse_model("g (float[8,8] x) => (float[8,8] y) { [node_mm] y = MatMul(x, x) }")
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'a', 'a.b', 'mm']")
    onnx.save(model, tmp_path / "m.onnx")
    report = cutaway.profile(tmp_path / "m.onnx", device="reference", iterations=2, output=tmp_path / "report")
    assert [module["name"] for module in report["modules"]] == ["/a", "/a/a.b"]
    assert cutaway.read_report(tmp_path / "report") == report


def test_layers_are_nvtx_ranges(model_gn, tmp_path):
    source = """#include <stdio.h>
        extern "C" int nvtxRangePushA(const char* name) { return fprintf(stderr, "<%s", name); }
        extern "C" int nvtxRangePop() { return fprintf(stderr, ">"); }"""
    library = ["-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libnvtx3interop.so.1"]
    subprocess.run([toolchain_program("g++"), *library], input=source, text=True, check=True)
    env = {"CUTAWAY_CUDA_PATH": str(tmp_path), "NVTX_INJECTION64_PATH": "a tool"}
    report = run_json("profile", model_gn, *QUICK, env=env)
    ranges = "".join(f"<{layer['name']}>" for layer in report["layers"])
    assert ranges in Path(dict(report["properties"])["log"]).read_text()


def test_onnxruntime_lines_up_with_ours(ours, model_gn, tmp_path):
    words = [*QUICK, "--shapes", "input:2x3x32x32", "-o", tmp_path / "peer"]
    report = run_json("profile", model_gn, "--runtime", "onnxruntime", *words, env=PEER)
    assert (report["runtime_version"], report["iterations"]) == (onnxruntime.__version__, 5)
    assert accounted_for(report) == accounted_for(run_json("inspect", ours))
    (row,) = (row for row in run_json("diff", ours, tmp_path / "peer")["rows"] if "/cnn/cnn.3/Conv" in row["a"])
    assert row["a_ms"] > 0 and row["b_ms"] > 0


def test_onnxruntimes_own_file_opens(model_gn, tmp_path):
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    session = onnxruntime.InferenceSession(model_gn, options, providers=["CPUExecutionProvider"])
    for _ in range(3):
        session.run(None, {"input": normal(1, 3, 32, 32)})
    report = run_json("inspect", session.end_profiling())
    assert report["iterations"] == 2
    assert [layer["type"] for layer in report["layers"]].count("InstanceNormalization") == 4


def test_onnxruntime_says_what_it_lacks(model_gn):
    words = ["profile", model_gn, "--runtime", "onnxruntime"]
    assert "pip install onnxruntime" in run(*words, env={"CUTAWAY_ONNXRUNTIME": "absent.so"}, status=3).stderr
    assert "onnxruntime-gpu" in run(*words, "--device", "cuda", env=PEER, status=3).stderr


@pytest.mark.parametrize("runtime", ["cutaway", "onnxruntime"])
def test_made_up_tokens_lie_within_their_table(tmp_path, runtime):
    graph = "g (int64[64] ids) => (float[64,4] y) { [lookup] y = Gather(table, ids) }"
    words = ["profile", write_model(tmp_path / "m.onnx", graph, table=normal(3, 4)), "--runtime", runtime, *QUICK]
    assert run_json(*words, env=PEER)["layers"][0]["onnx_nodes"] == ["lookup"]
    np.save(tmp_path / "ids.npy", np.full(64, 3))
    assert "lookup" in run(*words, "--input", tmp_path / "ids.npy", env=PEER, status=1).stderr


def test_a_faulty_model_is_explained_before_any_worker_starts(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float[2,3] x) => (float[2,4] y) { y = MatMul(x, w) }", w=normal(5, 4))
    assert run_json("profile", model, status=1)["diagnostics"][0]["code"] == "shape-mismatch"


@pytest.mark.parametrize(
    ("fate", "told"), [(signal.SIGSEGV, "SIGSEGV"), (signal.SIGKILL, "memory runs out"), (signal.SIGSTOP, "hung")]
)
def test_a_dead_worker_is_explained(tmp_path, fate, told):
    graph = "g (float[512,512] x) => (float[512,512] y) { [product] y = MatMul(x, x) }"
    words = ["profile", write_model(tmp_path / "m.onnx", graph), "--device", "cpu", "--tune", "0", "--duration", "60"]
    words += ["--timeout", "5" if fate == signal.SIGSTOP else "60", "--json", "-v"]
    with subprocess.Popen([PROGRAM, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as supervisor:
        next(line for line in supervisor.stderr if "timing whole runs" in line)
        time.sleep(0.5)
        processes = [path for path in Path("/proc").glob("[0-9]*/stat") if parent_of(path) == supervisor.pid]
        os.kill(int(processes[0].parent.name), fate)
        (error,) = json.loads(supervisor.stdout.read())["diagnostics"]
    assert (supervisor.returncode, error["code"], error["node"]) == (3, "worker-died", "product")
    assert told in json.dumps(error)
    assert "timing whole runs" in Path(error["notes"][-1].removeprefix("the full log is ")).read_text()
    assert "timing whole runs" in error["notes"][-2]


def parent_of(stat):
    try:
        return int(stat.read_text().rpartition(")")[2].split()[1])
    except OSError:  # It has just ended.
        return None


def test_kernels_are_traced_on_a_gpu(model_gn):
    if not has_gpu():
        pytest.skip("there is no GPU")
    report = run_json("profile", model_gn, "--device", "cuda", "--precision", "fp16", "--tune", 0)
    assert all(layer["kernels"] for layer in report["layers"])
