"""The commands' wrappers take Python's own objects where the program takes files and words."""

import numpy as np
import pytest
from PIL import Image

import cutaway
from tests.support.models import normal, parse_model

QUICK = {"iterations": 1, "warmup": 0, "tuning_seconds": 0}
PRODUCT = parse_model("g (float[n,8] file) => (y) { y = MatMul(file, w) }", w=normal(8, 8))
X = normal(3, 8)
FORMS = {"array": lambda x: x, "list": lambda x: [x], "dict": lambda x: {"file": x}}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_inputs_are_as_for_run(form):
    (watched,) = cutaway.debug(PRODUCT, form(X), watch="y", tuning_seconds=0)["tensors"]
    assert watched["max"] == pytest.approx((X @ normal(8, 8)).max(), rel=1e-5)
    assert cutaway.bench(PRODUCT, inputs=form(X), **QUICK)["inputs"][0]["shape"] == [3, 8]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_samples_for_calibration_may_come_from_a_generator(form, tmp_path):
    result = cutaway.quantize(PRODUCT, tmp_path / "int8.onnx", inputs=(form(normal(3, 8, seed=i)) for i in range(5)))
    assert result["samples"] == 5 and result["outputs"][0]["relative_error"] < 0.02


def test_samples_may_be_paths(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert cutaway.quantize(PRODUCT, tmp_path / "int8.onnx", inputs=tmp_path.glob("*.npy"))["samples"] == 1


def test_an_engine_stands_for_its_file():
    engine = cutaway.build(PRODUCT, precision="fp16", tuning_seconds=0)
    assert cutaway.bench(engine, iterations=1, warmup=0)["precision"] == "fp16"
    assert cutaway.read_report(engine)["kind"] == "engine"


def test_several_numbers_are_one_value(tmp_path):
    model = parse_model("g (float[1,3,h,w] x) => (y) { y = Identity(x) }")
    Image.new("RGB", (20, 20), (255, 255, 255)).save(tmp_path / "white.png")
    image = {"input": tmp_path / "white.png", "resize": (6, 9), "mean": np.array([0.5, 0.25, 0])}
    cutaway.bench(model, save_outputs=tmp_path, **image, **QUICK)
    y = np.load(tmp_path / "output_0.npy")
    assert y.shape == (1, 3, 6, 9) and y[0, :, 0, 0].tolist() == pytest.approx([0.5, 0.75, 1])
    with pytest.raises(cutaway.UsageError, match="--threads"):
        cutaway.bench(model, threads=[1, 2])
