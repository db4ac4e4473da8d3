"""Operators of your own. A Python callable goes through the same C interface as a shared library: cutaway/plugin.h."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

from cutaway import _core
from cutaway._network import FilePath

_MAX_RANK = 16
# By the numbers of ONNX's TensorProto.DataType.
_DTYPES = {
    1: "f4",
    2: "u1",
    3: "i1",
    4: "u2",
    5: "i2",
    6: "i4",
    7: "i8",
    9: "?",
    10: "f2",
    11: "f8",
    12: "u4",
    13: "u8",
}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * _MAX_RANK),
        ("data", ctypes.c_void_p),
    )


class _Attribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("is_list", ctypes.c_int32),
        ("count", ctypes.c_int32),
        ("integers", ctypes.POINTER(ctypes.c_int64)),
        ("reals", ctypes.POINTER(ctypes.c_double)),
        ("texts", ctypes.POINTER(ctypes.c_char_p)),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("inputs", ctypes.POINTER(_Tensor)),
        ("outputs", ctypes.POINTER(_Tensor)),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("input_count", ctypes.c_int32),
        ("output_count", ctypes.c_int32),
        ("attribute_count", ctypes.c_int32),
        ("stream", ctypes.c_void_p),
    )


_Function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(_Call))
_kept: list[object] = []  # Engines may call these at any time.
_messages: dict[int, ctypes.Array[ctypes.c_char]] = {}  # By thread.


def load_plugin(path: FilePath) -> None:
    """Adds the operators of a shared library, or the functions of an ONNX file, for all models from now on."""
    _core.load_plugin(os.fsencode(path))


def register_operator(domain: str, name: str, *, run: Callable[..., Any], infer: Callable[..., Any]) -> None:
    """Adds an operator that runs on the host, for all models from now on.

    Both functions take the node's inputs as read-only NumPy arrays, with None for one that is left out, and its
    attributes as keywords. `run` returns an array. `infer` returns its `(dtype, shape)`, and gets arrays of which only
    the dtype and the shape count. For several outputs, each returns a list. The arrays are valid during the call only.
    """
    import numpy as np

    def set_types(outputs: list[_Tensor], result: Any) -> None:
        numbers = {np.dtype(code): number for number, code in _DTYPES.items()}
        for output, (dtype, shape) in zip(outputs, result if isinstance(result, list) else [result], strict=True):
            output.type, output.rank = numbers.get(np.dtype(dtype), 0), len(shape)
            output.shape[: len(shape)] = shape

    def set_elements(outputs: list[_Tensor], result: Any) -> None:
        for output, array in zip(outputs, result if isinstance(result, list | tuple) else [result], strict=True):
            target = _array_of(output, writeable=True)
            if np.shape(array) != target.shape:
                raise ValueError(f"`run` gave the shape {np.shape(array)}, but `infer` gave {target.shape}")
            np.copyto(target, array, casting="same_kind")

    functions = [_as_c_function(infer, set_types), _as_c_function(run, set_elements)]
    _kept.append(functions)
    _core.add_operator(domain, name, *(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions))


def _as_c_function(function: Callable[..., Any], deliver: Callable[[list[_Tensor], Any], None]) -> Any:
    def call_it(pointer: Any) -> int | None:
        call = pointer.contents
        try:
            inputs = [_array_of(tensor) if tensor.type else None for tensor in call.inputs[: call.input_count]]
            attributes = {each.name.decode(): _value_of(each) for each in call.attributes[: call.attribute_count]}
            deliver([call.outputs[index] for index in range(call.output_count)], function(*inputs, **attributes))
        except BaseException as error:  # Nothing can pass through C, and the outputs must not be taken for good.
            message = ctypes.create_string_buffer(f"{type(error).__name__}: {error}".encode(errors="replace"))
            _messages[threading.get_ident()] = message
            return ctypes.addressof(message)
        return None

    return _Function(call_it)


def _array_of(tensor: _Tensor, writeable: bool = False) -> Any:
    import numpy as np

    if tensor.type not in _DTYPES:
        raise TypeError(f"NumPy has no type for ONNX's element type {tensor.type}")
    blank = np.broadcast_to(np.zeros((), _DTYPES[tensor.type]), tensor.shape[: tensor.rank])
    if not tensor.data:
        return blank
    memory = memoryview((ctypes.c_char * blank.nbytes).from_address(tensor.data))
    array = np.frombuffer(memory, blank.dtype).reshape(blank.shape)
    array.flags.writeable = writeable
    return array


def _value_of(attribute: _Attribute) -> Any:
    values = (attribute.integers or attribute.reals or attribute.texts)[: attribute.count] if attribute.count else []
    values = [value.decode() if isinstance(value, bytes) else value for value in values]
    return values if attribute.is_list else values[0]
