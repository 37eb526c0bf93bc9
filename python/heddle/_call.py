"""What every call on a stream begins and ends with."""

from __future__ import annotations

from typing import Any, TypedDict

from . import _native, _teams
from ._arguments import describe, integer, stream_handle
from ._errors import InvalidArgument
from ._native import Array


class Where(TypedDict, total=False):
    """The keyword arguments of a call on a stream."""

    team: _teams.Team | None  # the world by default
    stream: Any  # the caller's current one by default


class CollectiveWhere(Where, total=False):
    channel: int
    max_blocks: int


class Call:
    """A call's name, team and stream. `leading` is the array whose library has the current stream."""

    __slots__ = ("name", "place", "stream", "team")

    def __init__(
        self,
        name: str,
        leading: object,
        team: _teams.Team | None = None,
        stream: Any = None,
        channel: int | None = None,
        max_blocks: int | None = None,
    ) -> None:
        self.name = name
        self.team = _teams.resolve(name, team)
        self.stream = stream_handle(name, stream, leading)
        channel = 0 if channel is None else integer(name, "channel", channel, 0, _native.CHANNELS - 1)
        blocks = _native.CHANNELS if max_blocks is None else integer(name, "max_blocks", max_blocks, 1)
        self.place = _native.Place(self.team.handle, self.stream, channel, blocks)

    def array(self, name: str, x: Any) -> Array:
        return describe(self.name, name, x, self.stream)

    def holding(self, name: str, x: Any, dtype: str) -> Array:
        array = self.array(name, x)
        if array.dtype != dtype:
            raise InvalidArgument(f"{self.name}: {name} holds {array.dtype}, and should hold {dtype}.")
        return array

    def sized(self, name: str, array: Array, size: int) -> Array:
        if array.size != size:
            raise InvalidArgument(f"{self.name}: {name} has {array.size} elements, and should have {size}.")
        return array

    def exactly(self, name: str, x: Any, dtype: str, size: int) -> Array:
        return self.sized(name, self.holding(name, x, dtype), size)

    def optional(self, name: str, x: Any, dtype: str, size: int) -> Array | None:
        return None if x is None else self.exactly(name, x, dtype, size)

    def rank(self, name: str, rank: int) -> int:
        return integer(self.name, name, rank, 0, self.team.size - 1)


def finish(pending: _native.PendingCall | None) -> None:
    """No stream orders the host's use of its own memory, so a call on that waits."""
    if pending is not None:
        pending.wait()
