"""Input sizes that change from run to run."""

import numpy as np
import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs, write_model
from tests.support.program import run, run_json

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


def window_of(length, path):
    return write_model(path, f"main (float[1,1,n] x) => (y) {{ y = MaxPool <kernel_shape = [{length}]> (x) }}")


@pytest.mark.parametrize(("window", "assumed"), [(100, 128), (400, 512), (2000, 16384)])
def test_a_size_that_is_assumed_grows_until_the_model_takes_it(tmp_path, window, assumed):
    result = run_json("run", window_of(window, tmp_path / "m.onnx"))
    assert result["outputs"][0]["shape"] == [1, 1, assumed - window + 1]
    assert [each["message"] for each in result["diagnostics"]] == [f"assuming n={assumed}; other sizes run too"]


def test_where_no_assumed_size_works_the_engine_waits_for_inputs(tmp_path):
    model = window_of(20_000, tmp_path / "m.onnx")
    for command in ("run", "bench"):
        said = run(command, model, status=1).stderr
        assert "only assumed" in said and "--shapes x:1x1x128" in said
    x = normal(1, 1, 20_001)
    assert_close(cutaway.build(model, tuning_seconds=0).run(x)["y"], peer_outputs(model, x=x)[0])


@pytest.mark.parametrize("count", [0, 1, 3])
def test_squeeze_keeps_an_axis_whose_size_only_the_data_tells_and_says_so(count):
    model = parse_model("main (float[2000] x) => (y) { found = NonZero(x)  y = Squeeze(found) }")
    engine = cutaway.build(model, tuning_seconds=0)
    assert engine.run((np.arange(2000) < count).astype(np.float32))["y"].tolist() == list(range(count))
    assert [(each.severity, each.code) for each in engine.diagnostics] == [("warning", "assumed-size")]


def test_a_size_that_does_not_fit_is_told_in_the_models_terms_with_several_stages_too():
    graph = "main (float[1,2,h,w] x) => (y) { pooled = MaxPool <kernel_shape = [5, 5]> (x)  y = NonZero(pooled) }"
    with pytest.raises(cutaway.Error, match="comes from axis 2 of the input `x`") as caught:
        cutaway.build(parse_model(graph), tuning_seconds=0).run(normal(1, 2, 3, 9))
    assert [(label.tensor, label.type) for label in caught.value.diagnostics[0].labels] == [("x", "f32[1,2,3,9]")]
