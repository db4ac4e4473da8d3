"""Arrays in memory, as the files that the commands read."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any


def _write(sample: Any, stem: str) -> str:
    import zipfile

    import numpy as np

    if isinstance(sample, str | os.PathLike):
        os.symlink(os.path.realpath(sample, strict=True), stem)
        return stem
    if isinstance(sample, Mapping):
        with zipfile.ZipFile(f"{stem}.npz", "w") as archive:  # Not np.savez, whose own keywords could be inputs' names.
            for name, array in sample.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, np.asarray(array))
        return f"{stem}.npz"
    os.mkdir(stem)
    for index, array in enumerate(sample if isinstance(sample, list | tuple) else [sample]):
        np.save(os.path.join(stem, f"input_{index}.npy"), np.asarray(array))
    return stem


@contextlib.contextmanager
def as_inputs(inputs: Any, *, several: bool = False) -> Iterator[Any]:
    """For `--inputs`: what `Engine.run` takes or, with `several`, an iterable of such samples or of their paths."""
    if inputs is None or isinstance(inputs, str | os.PathLike):
        yield inputs
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="cutaway-") as folder:
        samples = inputs if several and not isinstance(inputs, Mapping) else [inputs]
        paths = [_write(sample, os.path.join(folder, f"{index:08}")) for index, sample in enumerate(samples)]
        yield folder if several else paths[0]
