"""`cutaway debug`, from Python."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cutaway._commands import call
from cutaway._network import ModelSource


def debug(
    model: ModelSource, inputs: Mapping[str, Any] | str | os.PathLike[str] | None = None, **options: Any
) -> dict[str, Any]:
    """The JSON of `cutaway debug` for a model or an engine file. Its `first_bad` is None if every tensor is right.

    `inputs` are arrays by name, a folder of them, or None for random ones. The command's other options are keywords:
    `simulate="fp16"`, `precision="fp16"`, `watch=["*Softmax*"]`, `against="onnxruntime"`, `fix=True`, `output=path`.
    """
    if not isinstance(inputs, Mapping):
        return call("debug", model, inputs=inputs, **options)

    import numpy as np

    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{index}.npy") for index, name in enumerate(inputs)}
        for name, path in files.items():
            np.save(path, np.asarray(inputs[name]))
        return call("debug", model, input=[f"{name}={path}" for name, path in files.items()], **options)
