"""Between the arrays of NumPy, PyTorch and other DLPack libraries, and the native module.

Each library is imported only once its arrays are met.
"""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from cutaway import _core
from cutaway._errors import InputError, usage_error
from cutaway._network import TensorInfo
from cutaway._work import logger

Arrays = dict[str, Any]

_NARROW_INTEGERS = {"int2": "int8", "int4": "int8", "uint2": "uint8", "uint4": "uint8"}
_NO_BUFFERS: Arrays = {}


def _is_beyond_numpy(dtype: str) -> bool:
    return dtype in _NARROW_INTEGERS or dtype.startswith(("bfloat", "float8", "float4"))


class Runner:
    """Runs a native engine or context on the caller's kind of arrays."""

    def __init__(
        self, native: _core.Engine | _core.Context, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> None:
        self._run = native.run
        self._input_names = [tensor.name for tensor in inputs]
        self._beyond_numpy = {tensor.name: tensor.dtype for tensor in outputs if _is_beyond_numpy(tensor.dtype)}
        self._float32_inputs = {tensor.name for tensor in inputs if tensor.dtype == "float32"}
        self._noted: set[str] = set()

    def run(self, inputs: Any, buffers: Mapping[str, Any] | None, stream: Any) -> Arrays:
        if type(inputs) is not dict:
            inputs = self._by_name(inputs)
        if buffers is not None and not isinstance(buffers, Mapping):
            raise usage_error("`outputs` is not a dict", "key the buffers by the names of the outputs")
        try:
            return self._run_as_given(inputs, buffers, stream)
        except InputError as error:
            if error.code != "input-type" or not (narrowed := self._narrowed(inputs)):
                raise
        return self._run_as_given(inputs | narrowed, buffers, stream)

    def _narrowed(self, inputs: Arrays) -> Arrays:
        """NumPy makes float64 unasked, so that one type is converted, if its values fit."""
        import numpy as np

        narrowed = {}
        for name in self._float32_inputs.intersection(inputs):
            if _is_foreign(inputs[name]) or (array := np.asarray(inputs[name])).dtype.name != "float64":
                continue
            with np.errstate(over="raise", under="ignore"), contextlib.suppress(FloatingPointError):
                narrowed[name] = array.astype(np.float32)
        for name in narrowed.keys() - self._noted:
            logger.warning("input `%s` was given as float64, and has been converted to float32", name)
        self._noted.update(narrowed)
        return narrowed

    def _run_as_given(self, inputs: Arrays, buffers: Mapping[str, Any] | None, stream: Any) -> Arrays:
        if not buffers and not self._beyond_numpy and all(map(_is_plain_numpy, inputs.values())):
            return self._run(inputs, _NO_BUFFERS, 0, False, True)

        buffers = buffers or {}
        torch = sys.modules.get("torch")
        if torch and inputs and _are_dense_cuda_tensors(torch, (*inputs.values(), *buffers.values())):
            return self._run_on_torch(torch, inputs, buffers, stream)

        foreign = [array for array in (*inputs.values(), *buffers.values()) if _is_foreign(array)]
        example = next(filter(_is_on_gpu, foreign), foreign[0] if foreign else None)
        handle = _stream_handle(stream, example)
        # DLPack orders the reader of a tensor after its writer only at the exchange. Where we cannot know the stream
        # on which a library will read the outputs, or reuse the inputs' memory, the run must be over by then.
        waits = any(_is_on_gpu(array) and _current_stream(array) is None for array in foreign)
        outputs = self._run(
            {name: _exported(array, handle, may_copy=True) for name, array in inputs.items()},
            {name: _exported(array, handle, may_copy=False) for name, array in buffers.items()},
            handle,
            waits,
            example is None,
        )
        return {name: buffers[name] if name in buffers else self._like(example, name, outputs) for name in outputs}

    def _run_on_torch(self, torch: Any, inputs: Arrays, buffers: Mapping[str, Any], stream: Any) -> Arrays:
        """The general path, less the questions that take longer than queueing the run does."""
        outputs = self._run(
            {name: torch.to_dlpack(tensor) for name, tensor in inputs.items()},
            {name: torch.to_dlpack(tensor) for name, tensor in buffers.items()},
            _torch_stream(torch, next(iter(inputs.values()))) if stream is None else _stream_handle(stream, None),
            False,
            False,
        )
        return {
            name: buffers[name] if name in buffers else torch.from_dlpack(array.__dlpack__())
            for name, array in outputs.items()
        }

    def _by_name(self, inputs: Any) -> Arrays:
        if isinstance(inputs, Mapping):
            return dict(inputs)
        arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(arrays) != len(self._input_names):
            raise usage_error(
                f"the model takes {len(self._input_names)} inputs, but got {len(arrays)}",
                f"give a dict with the keys {self._input_names}",
            )
        return dict(zip(self._input_names, arrays, strict=True))

    def _like(self, example: Any, name: str, outputs: Arrays) -> Any:
        array = outputs[name]
        if example is None:
            return retyped(array, self._beyond_numpy.get(name, ""))
        if _is_torch(example):
            return sys.modules["torch"].from_dlpack(array)
        if hasattr(example, "__array_namespace__"):
            return example.__array_namespace__().from_dlpack(array)
        library = sys.modules.get(type(example).__module__.partition(".")[0])
        return library.from_dlpack(array) if library and hasattr(library, "from_dlpack") else array


def _is_plain_numpy(array: Any) -> bool:
    return type(array).__module__ == "numpy" and array.ndim > 0 and array.dtype.isbuiltin == 1 and array.flags.aligned


def _are_dense_cuda_tensors(torch: Any, arrays: Sequence[Any]) -> bool:
    for array in arrays:
        if type(array) is not torch.Tensor or not array.is_cuda or array.requires_grad or not array.is_contiguous():
            return False
    return True


def _torch_stream(torch: Any, tensor: Any) -> int:
    """The public function makes an object, in several microseconds. PyTorch's own compiler uses the private one."""
    if raw_stream := getattr(torch._C, "_cuda_getCurrentRawStream", None):
        return int(raw_stream(tensor.get_device()))
    return int(torch.cuda.current_stream(tensor.device).cuda_stream)


def _is_foreign(array: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return hasattr(array, "__dlpack__") and not (numpy and isinstance(array, numpy.ndarray))


def _is_torch(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _is_on_gpu(array: Any) -> bool:
    cuda, cuda_managed = 2, 13
    return bool(array.is_cuda if _is_torch(array) else array.__dlpack_device__()[0] in (cuda, cuda_managed))


def _current_stream(array: Any) -> Any:
    """Of a tensor on a GPU. None for a library, such as JAX, that does not tell."""
    if _is_torch(array):
        return sys.modules["torch"].cuda.current_stream(array.device)
    if "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray):
        with array.device:
            return sys.modules["cupy"].cuda.get_current_stream()
    return None


def _stream_handle(stream: Any, example: Any) -> int:
    if stream is None and example is not None and _is_on_gpu(example):
        stream = _current_stream(example)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream or 0))
    if not isinstance(handle, int):
        raise usage_error(f"{stream!r} is not a CUDA stream", "give a stream of PyTorch or CuPy, or its handle")
    return handle


def _contiguous(tensor: Any, stream: int) -> Any:
    """A copy is made on the run's stream, so that PyTorch neither writes it late nor reuses it early."""
    if not tensor.is_cuda or tensor.is_contiguous():
        return tensor.contiguous()
    cuda = sys.modules["torch"].cuda
    with cuda.stream(cuda.ExternalStream(stream, tensor.device) if stream else cuda.default_stream(tensor.device)):
        return tensor.contiguous()


def _exported(array: Any, stream: int, may_copy: bool) -> Any:
    if _is_torch(array):
        array = array.detach()
        return sys.modules["torch"].to_dlpack(_contiguous(array, stream) if may_copy else array)
    if _is_foreign(array):
        legacy_default_stream = 1  # DLPack's number for it.
        return array.__dlpack__(stream=stream or legacy_default_stream) if _is_on_gpu(array) else array

    import numpy as np

    if may_copy:
        array = np.asarray(array)
        if not (array.dtype.isnative and array.flags.aligned):
            array = array.astype(array.dtype.newbyteorder("="))
    if not isinstance(array, np.ndarray) or not _is_beyond_numpy(name := array.dtype.name):
        return array
    if name in _NARROW_INTEGERS:
        if not may_copy:
            raise usage_error(f"an output of {name} cannot be written into a buffer", "leave it out of `outputs`")
        return array.astype(_NARROW_INTEGERS[name]), name
    return array.view(f"u{array.itemsize}"), name


def retyped(bits: Any, dtype: str) -> Any:
    """The native module gives the types that NumPy lacks as unsigned integers."""
    if not _is_beyond_numpy(dtype):
        return bits
    import ml_dtypes

    wanted = getattr(ml_dtypes, dtype)
    return bits.view(_NARROW_INTEGERS[dtype]).astype(wanted) if dtype in _NARROW_INTEGERS else bits.view(wanted)
