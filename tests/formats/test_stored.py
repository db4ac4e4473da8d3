"""Files that earlier releases wrote open whole. Each bears its format's version, and is never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cutaway
from tests.support.models import normal, peer_outputs
from tests.support.program import run, run_json

HERE = Path(__file__).parent
MODEL = HERE / "model.onnx"  # What the files are about. Its weights are in model.data.
REPORTS = sorted(HERE.glob("*.report"))
DERIVED = {"advice", "bound", "efficiency"}  # A later release may judge the same times otherwise.


def test_the_newest_version_of_each_format_has_a_file_here(tmp_path):
    cutaway.build(MODEL, tuning_seconds=0).save(tmp_path / "engine")
    versions = {
        "engine": int.from_bytes((tmp_path / "engine").read_bytes()[16:24], "little"),
        "report": run_json("inspect", MODEL)["version"],
        "sweep": run_json("sweep", MODEL, "--iterations", 1, "--warmup", 0, "--tune", 0)["version"],
    }
    assert [kind for kind, version in versions.items() if not list(HERE.glob(f"{version}-*.{kind}"))] == []


def test_a_plain_engine():
    assert cutaway.load(HERE / "1-plain.engine").run({"x": np.float32([-1, 2])})["y"].tolist() == [1, 3]


def test_an_engine_with_every_option_and_external_data(tmp_path):
    engine = cutaway.load(HERE / "1-full.engine")
    assert (engine.device, engine.precision) == ("cpu", "fp16")
    x = normal(3, 4, 6, 6)
    context, heard = engine.create_context(), []
    context.set_debug_listener(heard.append)
    np.testing.assert_allclose(context.run(x)["y"], peer_outputs(MODEL, x=x)[0], atol=2e-2)
    assert [(tensor.name, tensor.array.shape) for tensor in heard] == [("a", (3, 8, 4, 4))]

    def options_in(path):
        content = path.read_bytes()
        return json.loads(content[48 : 48 + int.from_bytes(content[32:40], "little")])["options"]

    engine.save(tmp_path / "again")
    stored = options_in(HERE / "1-full.engine")
    assert all(stored.values()) and stored.items() <= options_in(tmp_path / "again").items()


def test_an_engine_that_was_built_on_a_gpu():
    engine = cutaway.load(HERE / "1-gpu.engine")
    x = normal(3, 4, 6, 6)
    assert engine.precision == "fp16"
    np.testing.assert_allclose(engine.run(x)["y"], peer_outputs(MODEL, x=x)[0], atol=2e-2)


def as_in(stored, read):
    """What was read, without the fields that have been added since."""
    if isinstance(stored, dict):
        return {key: value if key in DERIVED else as_in(value, read[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [as_in(*pair) for pair in zip(stored, read, strict=True)]
    return read


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.name)
def test_a_report(path, tmp_path):
    stored = json.loads(path.read_text())
    read = run_json("inspect", path) | {"version": stored["version"]}
    assert as_in(stored, read) == stored
    assert {row["change"] for row in run_json("diff", path, path)["rows"]} <= {"same"}
    run("view", MODEL, path, "--export", tmp_path / "page")


def test_the_reports_use_every_field_between_them():
    reports = [json.loads(path.read_text()) for path in REPORTS]
    assert {field for field in reports[0] if not any(report[field] for report in reports)} <= DERIVED


def test_a_sweep_resumes(tmp_path):
    for name in ("model.onnx", "model.data", "1-one-cell.sweep"):
        shutil.copy(HERE / name, tmp_path)
    rows = run_json("sweep", "model.onnx", "--iterations", 3, "-o", "1-one-cell.sweep", cwd=tmp_path)["rows"]
    assert rows == json.loads((HERE / "1-one-cell.sweep").read_text())["rows"]


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("1-full.engine", ["run {}", "inspect {}", "view {} --export page", "build {} -o again"]),
        ("1-profile.report", ["inspect {}", "diff {} {}", "view {} --export page"]),
        ("1-one-cell.sweep", ["sweep model.onnx -o {}"]),
    ],
)
def test_a_file_from_a_later_release_is_named_as_that(name, commands, tmp_path):
    content = (HERE / name).read_bytes()
    if name.endswith("engine"):
        content = content[:16] + np.array([999, ~999], "<i8").tobytes() + b"anything at all" * 4
    else:
        content = json.dumps({"format": json.loads(content)["format"], "version": 999}).encode()
    (tmp_path / "later").write_bytes(content)
    for command in commands:
        said = run(*command.replace("{}", "later").split(), cwd=tmp_path, status=1).stderr
        assert "error[newer-format]" in said and "upgrade" in said
    assert (tmp_path / "later").read_bytes() == content
