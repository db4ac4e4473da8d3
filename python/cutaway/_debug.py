"""`cutaway debug`, from Python."""

from typing import Any

from cutaway._commands import call
from cutaway._network import FileSource


def debug(model: FileSource, inputs: Any = None, **options: Any) -> dict[str, Any]:
    """The JSON of `cutaway debug` for a model or an engine. Its `first_bad` is None if every tensor is right.

    `inputs` are as for `Engine.run`, a folder, or None for random ones. The command's other options are keywords:
    `simulate="fp16"`, `precision="fp16"`, `watch=["*Softmax*"]`, `against="onnxruntime"`, `fix=True`, `output=path`.
    """
    return call("debug", model, inputs=inputs, **options)
