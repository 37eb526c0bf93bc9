"""What the native calls take, from the arrays, streams and numbers of any library."""

from __future__ import annotations

import functools
import operator
import sys
from typing import Any

from . import _native
from ._errors import InvalidArgument
from ._native import Array

HOST = -1
_LARGEST_INT = 2**31 - 1
_DLPACK_CUDA = 2
_DLPACK_HOST_OR_CUDA = {1, _DLPACK_CUDA, 3, 13}  # also pinned and managed memory
_LEGACY_STREAM = 1  # DLPack's number for CUDA's stream 0


def integer(call: str, name: str, value: Any, least: int = 0, most: int = _LARGEST_INT) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidArgument(f"{call}: {name} is {value!r}. Pass an integer.") from None
    if not least <= number <= most:
        raise InvalidArgument(f"{call}: {name} is {number}. Pass from {least} to {most}.")
    return number


def _current_stream(call: str, array: object) -> int:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    of_torch = 0
    if torch is not None and torch.cuda.is_initialized():
        # torch.cuda.current_stream() takes several microseconds.
        of_torch = torch._C._cuda_getCurrentRawStream(_native.gpu())
        if isinstance(array, torch.Tensor):
            return int(of_torch)
    if cupy is None:
        return of_torch
    of_cupy: int = cupy.cuda.get_current_stream(_native.gpu()).ptr
    if isinstance(array, cupy.ndarray):
        return of_cupy
    if of_torch and of_cupy and of_torch != of_cupy:
        raise InvalidArgument(f"{call}: torch and CuPy have different current streams. Pass one as stream=.")
    return of_torch or of_cupy


def stream_handle(call: str, stream: Any, array: object) -> int:
    """That of `stream`, or else the current one of the library that `array` belongs to, or of any."""
    if stream is None:
        return 0 if _native.EMULATED else _current_stream(call, array)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise InvalidArgument(f"{call}: stream is {stream!r}. Pass a CUDA stream, or its handle.")
    return handle


@functools.cache
def _name_of_torch_dtype(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _not_contiguous(call: str, name: str) -> InvalidArgument:
    return InvalidArgument(f"{call}: {name} is not contiguous. Pass a contiguous copy.")


def _describe_tensor(call: str, name: str, x: Any) -> Array:
    if not (x.is_cuda or x.is_cpu):
        raise InvalidArgument(f"{call}: {name} is on the device '{x.device}'. Pass a CUDA or CPU tensor.")
    if x.is_conj() or x.is_neg():
        raise InvalidArgument(f"{call}: {name} is a conjugated or negated view. Pass a clone.")
    if not x.is_contiguous():
        raise _not_contiguous(call, name)
    address, size = x.data_ptr(), x.numel()
    if size and not address:
        raise InvalidArgument(f"{call}: {name}, a {type(x).__name__}, has no memory. Pass a plain tensor.")
    dtype = _name_of_torch_dtype(x.dtype)
    return _native.make_array(x, address, size, dtype, x.element_size(), x.get_device(), True)


def _describe_numpy(call: str, name: str, x: Any) -> Array:
    """Not through DLPack, where NumPy refuses the bfloat16 and float8 of ml_dtypes."""
    if not x.flags.c_contiguous:
        raise _not_contiguous(call, name)
    if x.dtype.hasobject or not x.dtype.isnative or not x.itemsize:
        raise InvalidArgument(f"{call}: {name} holds '{x.dtype}'. Pass numbers in the machine's byte order.")
    return _native.make_array(x, x.ctypes.data, x.size, x.dtype.name, x.itemsize, HOST, x.flags.writeable)


def _describe_dlpack(call: str, name: str, x: Any, stream: int) -> Array:
    if not hasattr(x, "__dlpack__"):
        raise InvalidArgument(f"{call}: {name} is a {type(x).__name__}. Pass an array that speaks DLPack.")
    kind = int(x.__dlpack_device__()[0])
    if kind not in _DLPACK_HOST_OR_CUDA:
        raise InvalidArgument(f"{call}: {name} is on DLPack's device type {kind}. Pass a CUDA or CPU array.")
    options = {"stream": stream or _LEGACY_STREAM} if kind == _DLPACK_CUDA else {}
    try:
        capsule = x.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # it knows no versions
        capsule = x.__dlpack__(**options)
    array = _native.from_dlpack(capsule)
    if array is None:
        raise _not_contiguous(call, name)
    return array


class Described:
    """The base of Heddle's own arrays."""

    _array: Array


def describe(call: str, name: str, x: Any, stream: int) -> Array:
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch is not None and isinstance(x, torch.Tensor):
        return _describe_tensor(call, name, x)
    if isinstance(x, Described):
        return x._array
    if numpy is not None and isinstance(x, numpy.ndarray):
        return _describe_numpy(call, name, x)
    return _describe_dlpack(call, name, x, stream)
