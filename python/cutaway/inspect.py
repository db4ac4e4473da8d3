"""A drop-in for `trtutils.inspect` that needs neither TensorRT nor a GPU. docs/tensorrt-api.md has the differences."""

import enum
import errno
import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cutaway._commands import check, execute
from cutaway._engine import BuilderConfig, Engine, load
from cutaway._errors import ModelError
from cutaway._layer_types import holds_constant, layer_type
from cutaway._network import FilePath, Network, NetworkLayer, TensorInfo

__all__ = [
    "DataType",
    "LayerInfo",
    "TensorFormat",
    "get_engine_names",
    "get_tensor_size",
    "inspect_engine",
    "inspect_onnx_layers",
]

_logger = logging.getLogger(__name__)


class DataType(enum.Enum):
    """TensorRT's names and numbers. Those from 100 on are types that it lacks."""

    FLOAT = 0
    HALF = 1
    INT8 = 2
    INT32 = 3
    BOOL = 4
    UINT8 = 5
    FP8 = 6
    BF16 = 7
    INT64 = 8
    INT4 = 9
    FP4 = 10
    E8M0 = 11
    DOUBLE = 100
    INT16 = 101
    UINT16 = 102
    UINT32 = 103
    UINT64 = 104
    UINT4 = 105
    INT2 = 106
    UINT2 = 107

    @property
    def itemsize(self) -> float:
        """In bytes: 0.5 for INT4."""
        bits = _BITS.get(self.name) or int(self.name.lstrip("BFINPTU"))
        return bits // 8 if bits >= 8 else bits / 8


TensorFormat = enum.Enum(
    "TensorFormat", "LINEAR CHW2 HWC8 CHW4 CHW16 CHW32 DHWC8 CDHW32 HWC DLA_LINEAR DLA_HWC4 HWC16 DHWC", start=0
)

_BITS = {"FLOAT": 32, "HALF": 16, "DOUBLE": 64, "BOOL": 8, "E8M0": 8}
_NAMES = {
    "float32": "FLOAT",
    "float16": "HALF",
    "bfloat16": "BF16",
    "float64": "DOUBLE",
    "float4_e2m1fn": "FP4",
    "float8_e8m0fnu": "E8M0",
}


@dataclass
class LayerInfo:
    """A layer of the network as it was parsed, before any optimisation."""

    index: int
    name: str
    layer_type: str
    precision: DataType
    input_tensor_size: int
    output_tensor_size: int
    dla_compatible: bool

    def __str__(self) -> str:
        place = "DLA-compatible" if self.dla_compatible else "GPU-only"
        return f"LayerInfo({self.index}: {self.name}, {self.layer_type}, {self.precision}, {place})"


class _Binding(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: DataType
    format: TensorFormat


def get_tensor_size(tensor: Any) -> int:
    """The bytes of anything with a `shape` and a `dtype`. Dynamic and zero sizes count as 1."""
    count: int = math.prod(max(1, size) for size in tensor.shape)
    return math.ceil(count * _data_type(tensor.dtype).itemsize)


def inspect_engine(
    engine: FilePath | Engine, *, verbose: bool | None = None
) -> tuple[int, int, list[_Binding], list[_Binding]]:
    """A context's device memory in bytes, the batch size (-1 if dynamic), and the inputs and outputs.

    Each of those is `(name, shape, dtype, format)`.
    """
    size, inputs, outputs = _read_engine(engine)
    batch = inputs[0].shape[0] if inputs and inputs[0].shape else 0
    if verbose:
        _show("Engine Info:", f"\tMax Batch Size: {batch}", f"\tNum IO Tensors: {len(inputs) + len(outputs)}")
        _show(f"\tDevice Memory Size: {size / 2**20:.2f} MB")
        for heading, tensors in (("Input", inputs), ("Output", outputs)):
            lines = (f"\t\t{one.name}: shape={one.shape}, dtype={one.dtype}, format={one.format}" for one in tensors)
            _show(f"\t{heading} Tensors:", *lines)
        _show("")
    return size, batch, inputs, outputs


def get_engine_names(engine: FilePath | Engine) -> tuple[list[str], list[str]]:
    """The names of the inputs, and those of the outputs."""
    _, inputs, outputs = _read_engine(engine)
    return [tensor.name for tensor in inputs], [tensor.name for tensor in outputs]


def inspect_onnx_layers(
    onnx: FilePath | Network, config: BuilderConfig | None = None, *, verbose: bool | None = None
) -> list[LayerInfo]:
    """A layer for each node, and for each constant that a node reads as a tensor.

    `dla_compatible` is False unless `config.dla` names a DLA. It is then a prediction, made on any machine.
    """
    if isinstance(onnx, Network) and config is None:
        raise ValueError("a Network needs a config: give cutaway.BuilderConfig()")
    network = onnx if isinstance(onnx, Network) else _read_network(onnx)
    on_dla = _nodes_on_dla(network, config.dla) if config and config.dla else set()

    def size_of(names: Iterable[str]) -> int:
        return sum(get_tensor_size(network.tensors[name]) for name in names if name in network.tensors)

    layers: list[LayerInfo] = []
    for layer, node in _parsed_layers(network):
        result = next((network.tensors[name] for name in layer.outputs if name in network.tensors), None)
        precision = _data_type(result.dtype) if result else DataType.FLOAT
        sizes = size_of(layer.inputs), size_of(layer.outputs)
        layers.append(LayerInfo(len(layers), layer.name, layer_type(layer.type), precision, *sizes, node in on_dla))
    if verbose:
        _show(*(f"Layer {layer.index}: {layer}" for layer in layers))
    return layers


def _parsed_layers(network: Network) -> Iterable[tuple[NetworkLayer, str]]:
    """Each layer, and the node that it is made for. A constant comes just before its first reader."""
    computed = {name for node in network.layers if node.type != "Constant" for name in node.outputs}
    constants = network.tensors.keys() - computed - {tensor.name for tensor in network.inputs}
    unlisted = {name: NetworkLayer(name, "Constant", (), (name,)) for name in constants}
    unlisted |= {node.outputs[0]: node for node in network.layers if node.type == "Constant"}
    for node in (node for node in network.layers if node.type != "Constant"):
        inputs = [
            name for at, name in enumerate(node.inputs) if not (name in constants and holds_constant(node.type, at))
        ]
        yield from ((unlisted.pop(name), node.name) for name in inputs if name in unlisted)
        yield NetworkLayer(node.name, node.type, tuple(inputs), node.outputs), node.name
    yield from ((unlisted[tensor.name], "") for tensor in network.outputs if tensor.name in unlisted)


def _nodes_on_dla(network: Network, dla: str) -> set[str]:
    verdict = execute("check", network, dla=dla, progress=False).json["dla"] or {"subgraphs": []}
    return {node for subgraph in verdict["subgraphs"] for node in subgraph}


def _require_file(path: FilePath) -> None:
    if os.path.isdir(path) or not os.path.exists(path):
        number = errno.EISDIR if os.path.isdir(path) else errno.ENOENT
        raise OSError(number, os.strerror(number), os.fspath(path))  # Python picks the subclass.


def _read_network(path: FilePath) -> Network:
    _require_file(path)
    if not os.fspath(path).endswith(".onnx"):
        raise ValueError(f"{os.fspath(path)} does not end in .onnx")
    if errors := [found for found in check(path) if found.severity == "error"]:
        raise ModelError(errors)
    return Network(path)


def _read_engine(engine: FilePath | Engine) -> tuple[int, list[_Binding], list[_Binding]]:
    if isinstance(engine, Engine):
        return engine._core.context_bytes(), _bindings(engine.inputs), _bindings(engine.outputs)
    _require_file(engine)
    try:
        return _read_engine(load(engine, progress=False))
    except ModelError:
        outcome = execute("inspect", engine, progress=False)  # For TensorRT's, it asks this machine's trtexec.
        if outcome.json["kind"] != "tensorrt-engine":
            raise
    report = outcome.json
    if not report["outputs"]:
        raise RuntimeError(outcome.text)  # It has the command to run where there is one.
    return report.get("activation_bytes") or 0, _reported(report["inputs"]), _reported(report["outputs"])


def _bindings(tensors: Iterable[TensorInfo]) -> list[_Binding]:
    return [_Binding(one.name, one.shape, _data_type(one.dtype), TensorFormat.LINEAR) for one in tensors]


def _reported(tensors: Iterable[dict[str, Any]]) -> list[_Binding]:
    return _bindings(
        TensorInfo(
            one["name"],
            one["dtype"] or "float32",
            tuple(size if isinstance(size, int) else -1 for size in one["shape"] or ()),
            (),
        )
        for one in tensors
    )


def _data_type(dtype: Any) -> DataType:
    """From ours, TensorRT's, NumPy's or PyTorch's."""
    name = getattr(dtype, "name", None) or str(dtype).removeprefix("torch.")
    return DataType[_NAMES.get(name, "FP8" if name.startswith("float8") else name.upper())]


def _show(*lines: str) -> None:
    """As log records, which go to standard output unless the application has set logging up."""
    for line in lines:
        record = _logger.makeRecord(_logger.name, logging.INFO, __file__, 0, line, (), None)
        if _logger.hasHandlers():
            _logger.handle(record)
        else:
            print(logging.Formatter("%(asctime)s [%(levelname)s] %(name)s: %(message)s").format(record))
