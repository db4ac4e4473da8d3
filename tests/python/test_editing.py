"""Editing, comparing and viewing from Python."""

import pytest

import cutaway


def test_an_edit_shows_in_the_diff(model_gn, tmp_path):
    fixed = tmp_path / "fixed.onnx"
    assert cutaway.edit(model_gn, fixed, shapes={"input": (2, 3, 32, 32)})["relative_error"] < 1e-5
    assert [(row["subject"], *row["details"]) for row in cutaway.diff(model_gn, fixed)["differences"]] == [
        ("input", "type: f32[batch_size,3,32,32] -> f32[2,3,32,32]"),
        ("output", "type: f32[batch_size,10] -> f32[2,10]"),
    ]


def test_a_refused_edit_raises(model_gn, tmp_path):
    with pytest.raises(cutaway.Error, match="no tensor `nothing`"):
        cutaway.edit(model_gn, tmp_path / "out.onnx", add_output=["nothing"])


def test_the_page_holds_the_graph_but_not_the_weights(model_gn):
    page = cutaway.view(model_gn)
    assert "/cnn/cnn.0/Conv" in page.html
    assert len(page.html) < model_gn.stat().st_size / 10
