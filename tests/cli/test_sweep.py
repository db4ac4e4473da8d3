"""`cutaway sweep` on this machine. tests/package/test_ray.py has it on a cluster."""

import csv
import json

import pytest

from tests.support.models import write_model
from tests.support.program import run, run_json

QUICK = ["--iterations", 2, "--warmup", 0, "--tune", 0]


@pytest.fixture(autouse=True)
def two_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model("any.onnx", "g (float[n,4] x) => (float[n,4] y) { y = Relu(x) }")
    write_model("one, only.onnx", "g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }")


def test_a_failing_cell_is_recorded_and_the_rest_go_on(tmp_path):
    cells = ["one, only.onnx", "any.onnx", "--shapes", "x:1x4", "--shapes", "x:8x4", "--precision", "fp32,tf32"]
    rows = run_json("sweep", *cells, *QUICK, "-o", "table", "--csv", "table.csv", status=1)["rows"]
    assert [row["status"] for row in rows] == ["ok"] * 2 + ["failed"] * 2 + ["ok"] * 4
    assert (rows[7]["model"], rows[7]["precision"], rows[7]["inputs"][0]["shape"]) == ("any.onnx", "tf32", [8, 4])
    assert json.loads((tmp_path / "table").read_text())["rows"] == rows
    with open("table.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    assert (lines[2]["model"], lines[2]["error"].partition(":")[0]) == ("one, only.onnx", "input-shape")
    assert float(lines[7]["median_ms"]) == rows[7]["latency_ms"]["median"]


def test_a_sweep_resumes_but_measures_a_changed_model_again(tmp_path):
    def sweep(*models):
        return run_json("sweep", *models, *QUICK, "-o", "table")["rows"]

    first = sweep("any.onnx")
    assert sweep("one, only.onnx", "any.onnx")[1:] == first
    write_model("any.onnx", "g (float[n,5] x) => (float[n,5] y) { y = Relu(x) }")
    assert sweep("any.onnx")[0]["inputs"][0]["shape"] == [1, 5]
    assert len(json.loads((tmp_path / "table").read_text())["rows"]) == 2


def test_a_cell_that_hangs_is_stopped():
    (row,) = run_json("sweep", "any.onnx", "--duration", 600, "--timeout", 0.3, status=1)["rows"]
    assert (row["status"], row["diagnostics"][0]["code"]) == ("failed", "worker-died")


def test_another_file_is_not_overwritten(tmp_path):
    (tmp_path / "notes").write_text("precious")
    assert "not a sweep's table" in run("sweep", "any.onnx", "-o", "notes", status=1).stderr
    assert (tmp_path / "notes").read_text() == "precious"
