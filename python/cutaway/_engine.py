"""Building, loading and running."""

import dataclasses
import functools
import operator
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cutaway import _core
from cutaway._arrays import Runner, retyped
from cutaway._errors import Diagnostic, diagnostics_from, usage_error
from cutaway._listening import DebugTensor
from cutaway._network import FilePath, ModelSource, TensorInfo, as_network, tensors_from
from cutaway._work import Progress, interruptible, log_diagnostics

Shapes = Mapping[str, Sequence[int]]

_PRECISIONS = ("fp32", "tf32", "fp16", "bf16")


@dataclass(kw_only=True, slots=True)
class BuilderConfig:
    """How to build. `cutaway.build` also takes each of these as a keyword."""

    device: str = "auto"
    """One of "auto", "cpu", "cuda", "cuda:N" and "reference". "cuda" fails rather than run on the CPU."""
    precision: str = "fp32"
    """One of "fp32" (the model's own types), "tf32", "fp16" and "bf16". Inputs and outputs keep their types."""
    shapes: Shapes = field(default_factory=dict)
    """The sizes to tune for, by input name. Others still run."""
    min_shapes: Shapes = field(default_factory=dict)
    """The smallest sizes to expect. The model is checked and tuned there too."""
    max_shapes: Shapes = field(default_factory=dict)
    """The largest, likewise."""
    threads: int = 0
    """On the CPU. 0 means all cores."""
    tuning_seconds: float = 20
    """The longest that timing tactics may take. With 0 they are picked untimed."""
    use_cache: bool = True
    """Whether to read and write the cache of tactics and kernels."""
    fp32_nodes: Sequence[str] = ()
    """Nodes, by name or glob, that keep the model's own types whatever the precision is."""
    dla: str | None = None
    """The DLA, "orin" or "xavier", that `cutaway.inspect` predicts for. No engine runs on one."""


@dataclass(frozen=True)
class EngineLayer:
    """One step of an engine."""

    name: str
    type: str
    """Such as "conv+add+relu"."""
    tactic: str
    onnx_nodes: tuple[str, ...]
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]


class Context:
    """The memory for one run at a time, from `Engine.create_context`. Give each thread its own."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._is_debugging = bool(engine._marks)
        self._listener: Callable[[DebugTensor], object] | None = None
        self._core = engine._core.create_context()
        self._runner = Runner(self._core, engine.inputs, engine.outputs)

    def run(self, inputs: Any, outputs: Mapping[str, Any] | None = None, *, stream: Any = None) -> dict[str, Any]:
        """As `Engine.run`."""
        results = self._runner.run(inputs, outputs, stream)
        if self._is_debugging:
            self._engine._log_news()
        return results

    def wait(self) -> None:
        """Waits for the runs on GPU tensors so far, and raises if one of them met an index out of range."""
        self._core.wait()

    def set_debug_listener(self, listener: Callable[[DebugTensor], object] | None) -> None:
        """It receives the engine's marked tensors and those watched here, whose states start on.

        What it raises comes out of `run`. It must not use this context.
        """
        # The collector cannot see into the native context, and a listener often holds its own context.
        self._listener = listener
        owner = weakref.ref(self)

        def forward(record: tuple[Any, ...]) -> None:
            name, bits, dtype, address, location, stream, node, exposed = record
            if (context := owner()) is not None and context._listener is not None:
                tensor = DebugTensor(name, retyped(bits, dtype), address, location, stream, node or None, exposed)
                context._listener(tensor)

        self._is_debugging = True
        self._core.set_debug_listener(None if listener is None else forward)

    def watch(self, *tensors: str) -> list[str]:
        """Adds any ONNX tensors, by name or glob, with no rebuild. Returns the names that matched."""
        self._is_debugging = True
        return self._core.watch(tensors)

    def set_tensor_debug_state(self, tensor: str, on: bool) -> None:
        """Switches tensors that are marked or watched, by name or glob."""
        self._core.set_tensor_debug_state(tensor, on)

    def set_all_tensors_debug_state(self, on: bool) -> None:
        """Switches all that are marked or watched."""
        self._core.set_all_tensors_debug_state(on)

    def set_unfused_tensors_debug_state(self, on: bool) -> None:
        """Switches every tensor that survives fusion, marked or not. This starts off."""
        self._core.set_unfused_tensors_debug_state(on)

    def debug_state(self, tensor: str) -> bool:
        """Whether the listener will receive it."""
        return self._core.debug_state(tensor)


class Engine:
    """A model, compiled for one device, from `build` or `load`. Any number of threads may use it at once."""

    def __init__(self, native: _core.Engine) -> None:
        self._core = native
        self.inputs = tensors_from(native.inputs())
        self.outputs = tensors_from(native.outputs())
        self.device = native.device()
        self.precision = _PRECISIONS[native.precision()]
        self._runner = Runner(native, self.inputs, self.outputs)
        self._marks = native.debug_tensors()
        self._logged = 0
        self._log_news()

    def run(self, inputs: Any, outputs: Mapping[str, Any] | None = None, *, stream: Any = None) -> dict[str, Any]:
        """Returns the outputs by name, in the model's order, as arrays of the inputs' library and on their device.

        `inputs` is a dict by name, a list in the model's order, or the one array of a model with one input. Arrays are
        NumPy's, or any DLPack tensors. `outputs` gives contiguous arrays to write some of the outputs into.

        With tensors on the GPU the call does not wait: the run takes its place on `stream`, which is by default
        PyTorch's current stream for PyTorch's tensors, and else CUDA's default stream.
        """
        results = self._runner.run(inputs, outputs, stream)
        if self._marks:
            self._log_news()
        return results

    def create_context(self) -> Context:
        """`run` keeps a pool of these. Make your own to decide when their memory is taken and freed."""
        return Context(self)

    def save(self, path: FilePath) -> None:
        """The file holds the model too, and is replaced whole or not at all."""
        self._core.save(os.fsencode(path))

    @functools.cached_property
    def layers(self) -> list[EngineLayer]:
        """In the order that they run in, for the sizes that the engine was planned for."""
        return [
            EngineLayer(name, kind, tactic, nodes, tensors_from(inputs), tensors_from(outputs))
            for name, kind, tactic, nodes, inputs, outputs in self._core.layers()
        ]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings and notes so far."""
        return diagnostics_from(self._core.diagnostics())

    def is_debug_tensor(self, tensor: str) -> bool:
        """Whether it was marked in the network."""
        return tensor in self._marks

    def _log_news(self) -> None:
        """A run that debugs may warn that its listener hears nothing. Other runs are spared the cost of asking."""
        news = self.diagnostics[self._logged :]
        self._logged += len(news)
        log_diagnostics(news)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(tensor.name for tensor in side) for side in (self.inputs, self.outputs))
        return f"<cutaway.Engine ({inputs}) -> ({outputs}) on {self.device} in {self.precision}>"


def build(
    model: ModelSource, config: BuilderConfig | None = None, *, progress: Progress = None, **options: Any
) -> Engine:
    """Compiles and tunes a model: a path, bytes, an `onnx.ModelProto` or a `Network`. Ctrl-C stops it.

    `options` are fields of `BuilderConfig`, and override those of `config`. `progress` is called with the phase, the
    steps done and their total (0 if unknown), from another thread; an exception from it stops the build. True and
    False switch a bar on and off; by default there is one on a terminal.
    """
    chosen = dataclasses.replace(config or BuilderConfig(), **options)
    if chosen.precision not in _PRECISIONS:
        raise usage_error(f"`{chosen.precision}` is not a precision", "choose fp32, tf32, fp16 or bf16")
    arguments = (
        as_network(model)._core,
        str(chosen.device),
        _PRECISIONS.index(chosen.precision),
        _plain(chosen.shapes),
        chosen.threads,
        chosen.tuning_seconds,
        chosen.use_cache,
        [chosen.fp32_nodes] if isinstance(chosen.fp32_nodes, str) else list(chosen.fp32_nodes),
        _plain(chosen.min_shapes),
        _plain(chosen.max_shapes),
    )
    return Engine(interruptible(lambda report: _core.build(*arguments, report), progress))


def load(
    path: FilePath,
    *,
    device: str | None = None,
    shapes: Shapes | None = None,
    threads: int = 0,
    progress: Progress = None,
) -> Engine:
    """Opens a saved engine. What is not given here stays as it was built, if this machine allows."""
    if os.fsencode(path).startswith(b"\x89CUTAWAY"):
        raise usage_error("`load` takes an engine's path, not its content", "write the bytes to a file first")
    arguments = (os.fsencode(path), str(device or ""), _plain(shapes), threads)
    return Engine(interruptible(lambda report: _core.load(*arguments, report), progress))


def _plain(shapes: Shapes | None) -> Shapes:
    if not isinstance(shapes or {}, Mapping):
        raise usage_error(f"{shapes!r} is not a dict of shapes", 'give them as in {"input": (32, 3, 32, 32)}')
    return {name: [operator.index(size) for size in shape] for name, shape in (shapes or {}).items()}
