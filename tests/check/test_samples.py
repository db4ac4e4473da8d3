"""Models rebuilt from public reports. Set CUTAWAY_UPDATE_GOLDEN=1 to write each expected.txt anew."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.program import ROOT, run, run_json

INVALID = sorted(path.parent for path in (Path(__file__).parent / "samples").glob("*/case.json"))
SHARED = ROOT.parent / "shared" / "samples" / "models"


def case_of(folder):
    return json.loads((folder / "case.json").read_text())


def shape_words(case):
    shapes = [f"{name}:{'x'.join(map(str, sizes))}" for name, sizes in case.get("shapes", {}).items()]
    return ["--shapes", ",".join(shapes)] if shapes else []


def errors_in(report):
    return [each for each in report["diagnostics"] if each["severity"] == "error"]


@pytest.mark.parametrize("folder", INVALID, ids=lambda folder: folder.name)
def test_an_invalid_model_is_explained(folder):
    case = case_of(folder)
    words = ["check", "model.onnx", *shape_words(case)]
    errors = errors_in(run_json(*words, status=1, cwd=folder))
    assert sorted(error["node"] for error in errors if error["node"]) == sorted(case["nodes"])
    assert not case["origin"] or set(case["origin"]) & {name for error in errors for name in error["origins"]}
    assert all(error["help"] for error in errors)

    text = run(*words, status=1, cwd=folder).stdout
    for mention in case["mentions"]:
        assert re.search(rf"(?<!\d){re.escape(mention)}(?!\d)", text, re.IGNORECASE)
    golden = folder / "expected.txt"
    if os.environ.get("CUTAWAY_UPDATE_GOLDEN"):
        golden.write_text(text)
    assert text == golden.read_text()


@pytest.mark.parametrize("folder", INVALID, ids=lambda folder: folder.name)
def test_run_gives_the_same_errors(folder):
    words = ["model.onnx", *shape_words(case_of(folder))]
    if folder.name == "nodes_out_of_order":
        report = run_json("run", *words, cwd=folder)
        assert ("warning", "nodes-out-of-order") in [(each["severity"], each["code"]) for each in report["diagnostics"]]
        return

    def essence(command):
        errors = errors_in(run_json(command, *words, status=1, cwd=folder))
        return [{key: error[key] for key in ("code", "node", "message", "labels", "origins")} for error in errors]

    assert essence("run") == essence("check")


@pytest.mark.parametrize("folder", [each for each in INVALID if "shapes" in case_of(each)], ids=lambda each: each.name)
def test_a_fault_at_some_sizes_is_no_error_without_them(folder):
    assert not errors_in(run_json("check", folder / "model.onnx"))


@pytest.mark.skipif(not SHARED.is_dir(), reason="the shared samples are absent")
def test_the_valid_samples_check_clean():
    folders = [path.parent for path in SHARED.glob("*/case.json") if case_of(path.parent)["class"] == "valid"]
    assert folders
    for folder in folders:
        assert run_json("check", folder / "model.onnx")["diagnostics"] == [], folder.name


@pytest.mark.slow
def test_every_conformance_model_checks_clean_and_gets_a_verdict():
    models = sorted(Path(os.environ["CUTAWAY_ONNX_TEST_DATA"]).glob("node/*/model.onnx"))
    assert models
    for model in models:
        report = run_json("check", model, "--target", "tensorrt:8.2", "--dla", "orin", status=None)
        assert all(error["code"].startswith("tensorrt-") for error in errors_in(report)), model
