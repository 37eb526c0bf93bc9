"""Symmetric arrays.

Freeing is collective, and the garbage collector runs at other moments on each PE. So it only marks a block.
The PEs compare their marks in the collective calls that they make anyway, and free what all have marked.
"""

from __future__ import annotations

import itertools
import json
import math
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _job, _native, _teams
from ._arguments import HOST, Described, integer
from ._errors import InvalidArgument, OutOfMemory

# Freeing waits for the GPU, so an allocation does it only for this much.
_WORTH_FREEING_BYTES = 64 << 20
_WORTH_FREEING_BLOCKS = 256
_MOST_BYTES = 2**62


class Owner:
    """What every array, view and DLPack capsule of a block keeps alive."""


class _Block(NamedTuple):
    bytes: int
    release: Callable[[], None]


class Heap:
    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._marked: set[int] = set()
        self._numbers = itertools.count()  # a block has the same on all PEs

    def adopt(self, size: int, release: Callable[[], None]) -> Owner:
        number, owner = next(self._numbers), Owner()
        self._blocks[number] = _Block(size, release)
        weakref.finalize(owner, self._marked.add, number).atexit = False
        return owner

    def _agree(self, call: str, request: str = "") -> list[int]:
        """The blocks that all PEs have marked. Raises on all of them if their requests differ."""
        mine = json.dumps([request, list(self._marked.copy())]).encode()
        requests, marks = zip(*map(json.loads, _native.gather(call, mine)), strict=True)
        for pe, theirs in enumerate(requests):
            if theirs != requests[0]:
                raise InvalidArgument(
                    f"{call}: PE 0 asks for {requests[0]}, but PE {pe} for {theirs}. Ask for the same."
                )
        return sorted(set(marks[0]).intersection(*marks))

    def _free(self, numbers: list[int]) -> int:
        if numbers:
            _native.synchronize()  # a kernel may outlive its arrays
        freed = 0
        for number in numbers:
            block = self._blocks.pop(number)
            self._marked.discard(number)
            block.release()
            freed += block.bytes
        return freed

    def collect(self, call: str) -> int:
        return self._free(self._agree(call))

    def is_in_use(self) -> bool:
        """On this PE. A peer's copy needs no help from the peer, since a mapping keeps it alive."""
        return len(self._marked) != len(self._blocks)

    def make_room(self, call: str, request: str) -> list[int]:
        """Before an allocation. Gives the blocks that could have been freed, and were not worth it."""
        unused = self._agree(call, request)
        unused_bytes = sum(self._blocks[number].bytes for number in unused)
        if len(unused) < _WORTH_FREEING_BLOCKS and unused_bytes < _WORTH_FREEING_BYTES:
            return unused
        self._free(unused)
        return []

    def allocate(self, call: str, size: int) -> tuple[int, Owner]:
        unused = self.make_room(call, f"{size} bytes")
        try:
            address = _native.allocate(size)
        except OutOfMemory:
            if not self._free(unused):
                raise
            address = _native.allocate(size)
        return address, self.adopt(size, lambda: _native.release(address))


class SymmetricArray(Described):
    """An array in the symmetric heap, from `empty`. To compute on it, view it through DLPack."""

    def __init__(self, owner: Owner, address: int, shape: tuple[int, ...], dtype: str) -> None:
        self.shape = shape
        self.dtype = dtype
        self.size = math.prod(shape)
        self.itemsize = _native.ITEMSIZES[dtype]
        self.nbytes = self.size * self.itemsize
        self._owner = owner
        device = HOST if _native.EMULATED else _native.gpu()
        self._array = _native.make_array(owner, address, self.size, dtype, self.itemsize, device, True)

    def __repr__(self) -> str:
        return f"<heddle.SymmetricArray of {self.dtype}, shape {self.shape}, at {self.data_ptr():#x}>"

    def data_ptr(self) -> int:
        return self._array.address

    def _view_at(self, address: int) -> SymmetricArray | None:
        return SymmetricArray(self._owner, address, self.shape, self.dtype) if address else None

    def on(self, pe: int) -> SymmetricArray | None:
        """A view of a PE's copy, or None if this PE does not map it."""
        call = "heddle.SymmetricArray.on"
        pe = integer(call, "pe", pe, 0, _job.current(call).n_pes - 1)
        return self._view_at(_native.on_peer(self.data_ptr(), pe)) if self.size else self

    def multicast(self, team: _teams.Team | None = None) -> SymmetricArray | None:
        """A view for `multimem` instructions alone, or None if the team has no multicast object for it."""
        handle = _teams.resolve("heddle.SymmetricArray.multicast", team).handle
        return self._view_at(_native.multicast(self.data_ptr(), self.nbytes, handle))

    def __dlpack__(self, **options: Any) -> Any:
        # It has no stream of its own for the consumer's to wait for.
        options.pop("stream", None)
        return _native.to_dlpack(self._array, self.shape).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0) if self._array.device == HOST else (2, self._array.device)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        numpy = sys.modules["numpy"]
        return numpy.array(numpy.from_dlpack(self), dtype=dtype, copy=copy)


def _name_of(call: str, dtype: Any) -> str:
    builtins = {float: "float64", int: "int64", complex: "complex128"}
    name = builtins.get(dtype) or getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    if name not in _native.ITEMSIZES:
        raise InvalidArgument(f"{call}: dtype is {dtype!r}. Pass one of {', '.join(_native.ITEMSIZES)}.")
    return name


def _allocate(call: str, shape: int | Iterable[int], dtype: Any) -> SymmetricArray:
    heap = _job.current(call).heap
    given = shape if isinstance(shape, Iterable) else [shape]
    lengths = tuple(integer(call, "a length of the shape", length, 0, _MOST_BYTES) for length in given)
    name = _name_of(call, dtype)
    size = math.prod(lengths) * _native.ITEMSIZES[name]
    if size > _MOST_BYTES:
        raise OutOfMemory(f"{call}: the shape {lengths} fits no memory. Check it.")
    address, owner = heap.allocate(call, size)
    return SymmetricArray(owner, address, lengths, name)


def empty(shape: int | Iterable[int], dtype: Any = "float32") -> SymmetricArray:
    """Collective over all PEs, which ask for as many bytes. `dtype` is a name, or NumPy's or torch's."""
    return _allocate("heddle.empty", shape, dtype)


def zeros(shape: int | Iterable[int], dtype: Any = "float32") -> SymmetricArray:
    """As `empty`. It is zero on all PEs before any of them returns."""
    return _allocate("heddle.zeros", shape, dtype)


def collect() -> int:
    """Frees the arrays that no PE refers to any more, and gives their bytes. Collective over all PEs."""
    return _job.current("heddle.collect").heap.collect("heddle.collect")
