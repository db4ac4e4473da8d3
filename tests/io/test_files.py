"""Images and arrays as Pillow and NumPy write them, read by the program."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.models import write_model
from tests.support.program import run

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)


@pytest.fixture(autouse=True)
def identity_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model("same.onnx", "g (uint8[h,w,3] x) => (uint8[h,w,3] y) { y = Identity(x) }")


def read(path):
    run("run", "same.onnx", "--input", path, "--outputs", ".")
    return np.load("output_0.npy")


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("JPEG", "L", {}), ("JPEG", "RGB", {"progressive": True}), ("JPEG", "CMYK", {})],
)
def test_every_colour_type(kind, mode, options):
    Image.fromarray(PIXELS).convert(mode).save("image", kind, **options)
    np.testing.assert_allclose(read("image").astype(int), Image.open("image").convert("RGB"), atol=mode == "CMYK")


def test_sixteen_bits_are_scaled():
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save("image", "PNG")
    np.testing.assert_array_equal(read("image")[..., 1], PIXELS[..., 0])


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save("image", kind, exif=exif)
    np.testing.assert_array_equal(read("image"), ImageOps.exif_transpose(Image.open("image")))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "npy", "npz"])
def test_a_file_that_is_cut_short_is_refused(kind, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    with open("whole", "wb") as file:
        savers = {"npy": np.save, "npz": np.savez_compressed}
        savers[kind](file, pixels) if kind in savers else Image.fromarray(pixels).save(file, kind)
    assert read("whole").shape == pixels.shape
    content = (tmp_path / "whole").read_bytes()
    (tmp_path / "half").write_bytes(content[: len(content) // 2])
    assert "error[damaged-file]" in run("run", "same.onnx", "--input", "half", status=1).stderr
