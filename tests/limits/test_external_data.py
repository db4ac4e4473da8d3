"""External data cannot leave the model's folder."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.caps import QUICK, capped, refusal
from tests.support.models import parse_model

WEIGHTS = np.array([1, 2, 3], np.float32)


def write(path, location):
    model = parse_model("g () => (float[3] y) { y = Neg(w) }", w=WEIGHTS)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    Path(path).write_bytes(model.SerializeToString())
    return path


@pytest.fixture(autouse=True)
def folders(in_scratch_folder):
    for folder in ("model", "model/sub", "model-private"):
        Path(folder).mkdir()
    WEIGHTS.tofile("model-private/secret")
    WEIGHTS.tofile("model/sub/w.bin")
    Path("model/file-link").symlink_to("../model-private/secret")
    Path("model/folder-link").symlink_to("../model-private")
    Path("model/inner-link").symlink_to("sub/w.bin")
    Path("model/circle").symlink_to("circle")
    os.mkfifo("model/pipe")


@pytest.mark.parametrize(
    "location",
    [
        *("../model-private/secret", "sub/../../model-private/secret", "{here}/model-private/secret"),
        *("file-link", "folder-link/secret", "circle", "pipe", "sub", "sub/w.bin\0"),
    ],
)
def test_what_lies_outside_or_is_no_file_is_refused(location):
    model = write("model/m.onnx", location.format(here=Path.cwd()))
    for command in (["check"], ["build", "-o", "e", *QUICK], ["edit", "--sort", "-o", "out.onnx"]):
        assert refusal(*command, model).startswith("external-data")
    assert not Path("e").exists()
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize("location", ["sub/w.bin", "./sub//w.bin", "inner-link"])
def test_what_lies_inside_is_read(location):
    write("model/m.onnx", location)
    Path("shortcut").symlink_to("model")
    for path in ("model/m.onnx", "shortcut/m.onnx"):
        assert capped("run", path, *QUICK)["outputs"][0]["values"] == [-1, -2, -3]


def test_a_model_and_its_data_may_both_be_links_into_one_folder():
    snapshot = Path("cache/snapshots/main/onnx")
    snapshot.mkdir(parents=True)
    Path("cache/blobs").mkdir()
    write("cache/blobs/1a", "model.onnx_data")
    WEIGHTS.tofile("cache/blobs/2b")
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2b")
    assert capped("run", snapshot / "model.onnx", *QUICK)["outputs"][0]["values"] == [-1, -2, -3]

    (snapshot / "model.onnx_data").unlink()
    (snapshot / "model.onnx_data").symlink_to("../../../../model-private/secret")
    assert refusal("check", snapshot / "model.onnx").startswith("external-data")
