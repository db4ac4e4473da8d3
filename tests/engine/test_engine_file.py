"""Engine files: whole or refused, and never stale."""

import shutil

import numpy as np
import onnx
import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs, write_model
from tests.support.program import run_json

GRAPH = "g (float[n,16] x) => (float[n,32] y) { a = MatMul(x, w)  y = Relu(a) }"
X = normal(3, 16)


@pytest.fixture
def saved(tmp_path):
    model = write_model(tmp_path / "m.onnx", GRAPH, w=normal(16, 32))
    cutaway.build(model, device="cpu", threads=1).save(tmp_path / "m.engine")
    return tmp_path / "m.engine", peer_outputs(model, x=X)[0]


def test_any_changed_byte_and_any_cut_is_refused(saved, tmp_path):
    whole = saved[0].read_bytes()
    for position in [*range(64), *range(64, len(whole), 37), len(whole) - 1]:
        flipped = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        for content in (flipped, whole[:position], whole + b"\0"):
            (tmp_path / "bad").write_bytes(content)
            with pytest.raises(cutaway.Error) as caught:
                cutaway.load(tmp_path / "bad")
            assert caught.value.diagnostics[0].code == (
                "wrong-file-kind" if content[:16] != whole[:16] else "damaged-file"
            )


def test_elsewhere_it_is_planned_again_and_says_so(saved):
    path, expected = saved
    for options, is_elsewhere in [({}, False), ({"threads": 2}, True), ({"device": "reference"}, True)]:
        engine = cutaway.load(path, **options)
        assert ("replanned" in [each.code for each in engine.diagnostics]) == is_elsewhere
        assert_close(engine.run({"x": X})["y"], expected)


def test_build_saves_it_again_for_this_machine(saved, tmp_path):
    assert "replanned" in str(run_json("build", saved[0], "--threads", 2, "-o", tmp_path / "here")["diagnostics"])
    engine = cutaway.load(tmp_path / "here")
    assert "replanned" not in [each.code for each in engine.diagnostics]
    assert_close(engine.run({"x": X})["y"], saved[1])


def test_it_holds_external_data_and_can_be_saved_over_itself(tmp_path):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "m.onnx"
    onnx.save(parse_model(GRAPH, w=normal(16, 32)), path, save_as_external_data=True, size_threshold=0)
    expected = peer_outputs(path, x=X)[0]
    cutaway.build(path).save(tmp_path / "m.engine")
    shutil.rmtree(path.parent)
    cutaway.load(tmp_path / "m.engine").save(tmp_path / "m.engine")
    assert_close(cutaway.load(tmp_path / "m.engine").run({"x": X})["y"], expected)


def test_a_graph_that_depends_on_its_inputs_is_made_for_each(tmp_path):
    graph = "g (float[2,3] x, int64[1] axes) => (float[?] y) { y = ReduceSum<keepdims=0>(x, axes) }"
    cutaway.build(write_model(tmp_path / "m.onnx", graph)).save(tmp_path / "m.engine")
    engine = cutaway.load(tmp_path / "m.engine")
    for axis in (0, 1, 0):
        assert_close(engine.run({"x": X[:2, :3], "axes": np.array([axis])})["y"], X[:2, :3].sum(axis))
