"""What a context's debug listener receives."""

import abc
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class DebugTensor:
    """One value of an ONNX tensor, under the model's own name and in its own type and layout."""

    name: str
    array: Any
    """A NumPy copy, which is yours to keep."""
    address: int
    """Of the value itself. It is valid only during the call."""
    location: Literal["host", "device"]
    stream: int
    node: str | None
    """The node that produces it; None for an input or a weight."""
    exposed: bool
    """Whether it was fused away, and so was computed on the side, and not read from the plan's own kernel."""


class DebugListener(abc.ABC):
    """A listener with the method of TensorRT's `IDebugListener`. Any callable that takes a `DebugTensor` will do."""

    @abc.abstractmethod
    def process_debug_tensor(
        self, addr: int, location: str, type: str, shape: tuple[int, ...], name: str, stream: int
    ) -> object:
        """The value at `addr` is complete, and is valid until this returns."""

    def __call__(self, tensor: DebugTensor) -> None:
        array = tensor.array
        self.process_debug_tensor(
            tensor.address, tensor.location, array.dtype.name, array.shape, tensor.name, tensor.stream
        )
