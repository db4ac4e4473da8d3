"""The program's commands, run in this process. A new one needs only a typed wrapper around `call`."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from cutaway import _core
from cutaway._engine import Shapes
from cutaway._errors import Diagnostic, ModelError, diagnostics_from
from cutaway._interpreter import name_this_python
from cutaway._network import FileSource, ModelSource, as_path
from cutaway._samples import as_inputs
from cutaway._work import Progress, interruptible

_AS_IN_BUILDER_CONFIG = {"tuning_seconds": "tune", "fp32_nodes": "fp32_node"}


class Outcome(NamedTuple):
    json: dict[str, Any]
    text: str
    diagnostics: list[Diagnostic]


def execute(command: str, *files: FileSource, progress: Progress = None, **options: Any) -> Outcome:
    """`files` are the positional arguments; what is in memory goes through a temporary file, as do `inputs`.

    `save_outputs="x"` is `--save-outputs x`, True is a flag, None and False are left out, a list of numbers is one
    value, any other list repeats its option, and a dict is one of shapes. BuilderConfig's names work too. It raises
    only where the command could not do its job.
    """
    import json

    name_this_python()
    with contextlib.ExitStack() as stack:
        options["inputs"] = stack.enter_context(as_inputs(options.get("inputs"), several=command == "quantize"))
        words = [command, *(word for name, value in options.items() for word in _words(name, value))]
        paths = [stack.enter_context(as_path(file)) for file in files]
        encoded = [os.fsencode(word) for word in [*words, *(["--", *paths] if paths else [])]]
        report, text, diagnostics = interruptible(lambda report: _core.run_command(encoded, report), progress)
    return Outcome(json.loads(report), text, diagnostics_from(diagnostics))


def call(command: str, *files: FileSource, **options: Any) -> dict[str, Any]:
    """The command's JSON."""
    return execute(command, *files, **options).json


def _words(name: str, value: Any) -> Iterator[str]:
    if name == "use_cache":
        name, value = "no_cache", not value
    option = "--" + _AS_IN_BUILDER_CONFIG.get(name, name).replace("_", "-")
    if isinstance(value, Mapping):
        value = ",".join(f"{key}:{'x'.join(map(str, sizes)) or 'scalar'}" for key, sizes in value.items()) or None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and value and all(isinstance(item, Real) for item in value):
        value = ("x" if name == "resize" else ",").join(map(str, value))
    if value is True:
        yield option
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _words(name, item)
    elif value is not None and value is not False:
        yield f"{option}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def check(
    model: ModelSource, *, shapes: Shapes | None = None, target: str | None = None, dla: str | None = None
) -> list[Diagnostic]:
    """Every fault in a model, and what may bite later. A file that is no model is such a fault too.

    `target` is a TensorRT or JetPack version, as in "tensorrt:8.5" or "jetpack:6.2". `dla` is "orin" or "xavier".
    """
    try:
        return execute("check", model, shapes=shapes, target=target, dla=dla, progress=False).diagnostics
    except ModelError as error:
        return error.diagnostics


def bench(model: FileSource, **options: Any) -> dict[str, Any]:
    """The JSON of `cutaway bench` for a model or an engine, with its options as keywords: `iterations=100`."""
    return call("bench", model, **options)


def profile(model: FileSource, **options: Any) -> dict[str, Any]:
    """The report of `cutaway profile`, with its options as keywords: `runtime="onnxruntime", output="model.report"`."""
    return call("profile", model, **options)


def read_report(*files: FileSource, **options: Any) -> dict[str, Any]:
    """The report of `cutaway inspect` for a model, an engine, a report, or files of TensorRT or ONNX Runtime."""
    return call("inspect", *files, **options)


def quantize(model: ModelSource, output: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Writes an int8 model, and returns the JSON of `cutaway quantize`.

    It needs `inputs=`: a folder of samples, or an iterable of what `Engine.run` takes.
    """
    return call("quantize", model, output=output, **options)


def sweep(*models: ModelSource, **options: Any) -> list[dict[str, Any]]:
    """The rows of `cutaway sweep`, with its options as keywords: `shapes=[{"x": (1, 3)}], precision="fp16"`."""
    return list(call("sweep", *models, **options)["rows"])
