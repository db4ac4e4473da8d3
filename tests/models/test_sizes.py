"""Input sizes that change from run to run."""

import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, write_model
from tests.support.program import run

PRODUCT = "main (float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }"
WEIGHTS = normal(64, 64)


def test_both_ends_of_a_range_are_tuned_and_kept_in_the_engine_file(tmp_path):
    model = write_model(tmp_path / "model.onnx", PRODUCT, w=WEIGHTS)
    sizes = ["--min-shapes", "x:1x64", "--shapes", "x:32x64", "--max-shapes", "x:2048x64"]
    log = run("build", model, "-o", tmp_path / "engine", "--device", "cpu", "--no-cache", "-v", *sizes).stderr
    assert all(f"f32[{rows},64]" in log for rows in (1, 32, 2048))
    assert run("run", tmp_path / "engine", "-v").stderr.count("planned 1 layers") == 3
    engine = cutaway.load(tmp_path / "engine")
    for rows in (1, 700, 3000):
        assert_close(engine.run([normal(rows, 64)])["y"], normal(rows, 64) @ WEIGHTS)


def test_a_range_that_the_model_cannot_serve_fails_the_build():
    model = parse_model("main (float[1,1,n] x) => (y) { y = MaxPool <kernel_shape = [5]> (x) }").SerializeToString()
    with pytest.raises(cutaway.Error, match="a window of 5 does not fit"):
        cutaway.build(model, min_shapes={"x": (1, 1, 4)}, max_shapes={"x": (1, 1, 9)})
    with pytest.raises(cutaway.UsageError, match="at least 9 and at most 5"):
        cutaway.build(model, min_shapes={"x": (1, 1, 9)}, max_shapes={"x": (1, 1, 5)})
