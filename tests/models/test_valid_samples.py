"""Legal models that some runtime refused or got wrong."""

from pathlib import Path

import numpy as np
import pytest

import cutaway

VALID = sorted(Path(__file__).with_name("samples").iterdir())


def arrays(folder, stem):
    return [np.load(path) for path in sorted(folder.glob(f"{stem}_*.npy"))]


def test_all_are_here():
    assert len(VALID) == 11


@pytest.mark.parametrize("folder", VALID, ids=lambda folder: folder.name)
def test_gives_the_stored_answers(folder, device):
    outputs = cutaway.build(folder / "model.onnx", device=device, tuning_seconds=0).run(arrays(folder, "input"))
    for actual, expected in zip(outputs.values(), arrays(folder, "output"), strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)
