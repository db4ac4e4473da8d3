"""An ONNX model, before it is built."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from cutaway import _core

if TYPE_CHECKING:
    from cutaway._engine import Engine


class ModelProto(Protocol):
    """An `onnx.ModelProto`. Cutaway itself does not need that package."""

    def SerializeToString(self) -> bytes: ...


FilePath: TypeAlias = str | os.PathLike[str]
ModelSource: TypeAlias = "FilePath | bytes | ModelProto | Network"
FileSource: TypeAlias = "ModelSource | Engine"


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's name and type."""

    name: str
    dtype: str
    """As NumPy and ml_dtypes spell it: "float32", "bfloat16"."""
    shape: tuple[int, ...]
    """-1 where a size is dynamic."""
    size_names: tuple[str, ...]
    """For each axis: "batch", "2*height", or "" where the size is fixed."""


@dataclass(frozen=True)
class NetworkLayer:
    """An ONNX node. An empty name among its tensors stands for one that is left out."""

    name: str
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def tensors_from(records: Iterable[tuple[Any, ...]]) -> list[TensorInfo]:
    return [TensorInfo(*record) for record in records]


class Network:
    """An ONNX model from a path, bytes or an `onnx.ModelProto`. It may still hold faults: see `cutaway.check`.

    A tensor whose type cannot be inferred, as happens after a fault, is left out of the lists here.
    """

    def __init__(self, model: "FilePath | bytes | ModelProto") -> None:
        self._path: str | None = None  # Of a file that holds the model as it stands.
        if isinstance(model, str | os.PathLike):
            self._core = _core.Network.load(os.fsencode(model))
            self._path = os.path.abspath(model)
        elif isinstance(model, bytes | bytearray | memoryview):
            self._core = _core.Network.from_bytes(bytes(model))
        elif hasattr(model, "SerializeToString"):
            self._core = _core.Network.from_bytes(model.SerializeToString())
        else:
            raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")

    @functools.cached_property
    def layers(self) -> list[NetworkLayer]:
        """The nodes of the main graph, in the model's order."""
        return [NetworkLayer(*record) for record in self._core.layers()]

    @functools.cached_property
    def inputs(self) -> list[TensorInfo]:
        """Without those that have an initializer."""
        return tensors_from(self._core.inputs())

    @functools.cached_property
    def outputs(self) -> list[TensorInfo]:
        """In the model's order."""
        return tensors_from(self._core.outputs())

    @functools.cached_property
    def tensors(self) -> dict[str, TensorInfo]:
        """By name: inputs, initializers, then each layer's outputs."""
        return {tensor.name: tensor for tensor in tensors_from(self._core.tensors())}

    def save(self, path: FilePath) -> None:
        """As ONNX. External data goes into `path` + ".data"."""
        self._core.save(os.fsencode(path))

    def rename_tensor(self, tensor: str | TensorInfo, name: str) -> None:
        """Its mark follows it. No file changes."""
        self._core.rename_tensor(name_of(tensor), name)
        self._path = None
        for cached in ("layers", "inputs", "outputs", "tensors"):
            vars(self).pop(cached, None)

    def mark_debug(self, tensor: str | TensorInfo) -> None:
        """Marks tensors, by name or glob, for debug listeners. Marks are saved in the engine, and change no kernel."""
        self._core.mark_debug(name_of(tensor))

    def unmark_debug(self, tensor: str | TensorInfo) -> None:
        """Undoes `mark_debug`."""
        self._core.unmark_debug(name_of(tensor))

    def is_debug_tensor(self, tensor: str | TensorInfo) -> bool:
        """Whether it is marked."""
        return self._core.is_debug_tensor(name_of(tensor))


def name_of(tensor: str | TensorInfo) -> str:
    return tensor if isinstance(tensor, str) else tensor.name


def as_network(model: ModelSource) -> Network:
    return model if isinstance(model, Network) else Network(model)


@contextlib.contextmanager
def as_path(source: FileSource) -> Iterator[str]:
    """A file that holds the model or the engine: its own, or else a temporary one."""
    if isinstance(source, str | os.PathLike):
        yield os.fspath(source)
        return
    from cutaway._engine import Engine  # Which imports this module.

    held = source if isinstance(source, Engine) else as_network(source)
    if isinstance(held, Network) and held._path:
        yield held._path
        return
    import tempfile  # It would add a tenth to the time that importing the package takes.

    with tempfile.TemporaryDirectory(prefix="cutaway-") as folder:
        held.save(path := os.path.join(folder, "model.onnx" if isinstance(held, Network) else "model.engine"))
        yield path
