"""A name from a model is only ever text."""

import csv
import json
from pathlib import Path

import onnx
import pytest

from tests.support.caps import QUICK
from tests.support.models import parse_model
from tests.support.program import run


def write_named(name):
    model = parse_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.output[0].name = name
    onnx.save(model, "m.onnx")
    return Path("m.onnx").resolve()


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", 'a;"=1', "a\r=1"])
def test_no_cell_is_a_formula(name):
    Path("profile.json").write_text(json.dumps([{"count": 1}, {"name": name, "averageMs": 2}]))
    run("inspect", "profile.json", "--csv", "out.csv")
    with Path("out.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    sign = next(letter for letter in name if letter in "=+-@")
    assert (row["name"], row["ms"]) == (name.replace(sign, "'" + sign, 1), "2")


@pytest.mark.parametrize("name", ["../escaped", "{here}/escaped", "..", "escaped\0", "long" * 100])
def test_files_named_after_tensors_stay_in_their_folder(name, tmp_path):
    model = write_named(name.format(here=tmp_path))
    Path("work").mkdir()
    run("debug", model, "--save", "saved", *QUICK, cwd="work")
    flags = ["--dumpRawBindingsToFile", "--saveAllDebugTensors=raw", "--markUnfusedTensorsAsDebugTensors"]
    run("trtexec", f"--onnx={model}", "--duration=0", "--warmUp=0", *flags, cwd="work")
    written = [path for path in Path().rglob("*") if path.is_file() and path.name != "m.onnx"]
    assert {path.parent for path in written} == {Path("work"), Path("work/saved")}
    assert {path.suffix for path in written} == {".npy", ".raw"}


def test_no_name_steers_the_terminal():
    model = write_named("a\x1b]0;title\x07b")
    for words in (["inspect", model], ["run", model, *QUICK], ["debug", model, "--watch", "*", *QUICK]):
        said = run(*words)
        assert "title" in said.stdout
        assert "\x1b" not in said.stdout + said.stderr
