"""Input sizes that change from run to run."""

import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs, write_model
from tests.support.program import run

CONVOLUTION = "main (float[n,32,14,14] x) => (float[n,32,14,14] y) { y = Conv <pads = [1, 1, 1, 1]> (x, w) }"


def test_both_ends_of_a_range_are_tuned_and_kept_in_the_engine_file(tmp_path):
    model = write_model(tmp_path / "model.onnx", CONVOLUTION, w=normal(32, 32, 3, 3))
    sizes = ["--min-shapes", "x:1x32x14x14", "--shapes", "x:4x32x14x14", "--max-shapes", "x:9x32x14x14"]
    log = run("build", model, "-o", tmp_path / "engine", "--device", "cpu", "--no-cache", "-v", *sizes).stderr
    assert all(f"conv: f32[{batch},14,14,32]" in log for batch in (1, 4, 9))
    assert run("run", tmp_path / "engine", "-v").stderr.count("] planned") == 3
    engine = cutaway.load(tmp_path / "engine")
    for batch in (1, 7, 12):
        x = normal(batch, 32, 14, 14)
        assert_close(engine.run([x])["y"], peer_outputs(model, x=x)[0])


def test_a_range_that_the_model_cannot_serve_fails_the_build():
    model = parse_model("main (float[1,1,n] x) => (y) { y = MaxPool <kernel_shape = [5]> (x) }").SerializeToString()
    with pytest.raises(cutaway.Error, match="a window of 5 does not fit"):
        cutaway.build(model, min_shapes={"x": (1, 1, 4)}, max_shapes={"x": (1, 1, 9)})
    with pytest.raises(cutaway.UsageError, match="at least 9 and at most 5"):
        cutaway.build(model, min_shapes={"x": (1, 1, 9)}, max_shapes={"x": (1, 1, 5)})
