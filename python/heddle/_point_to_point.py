"""Sends and receives, puts, gets and signals. A rank is one in the team."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import integer
from ._call import Call, Where, finish
from ._errors import InvalidArgument
from ._native import Array, Kind

if TYPE_CHECKING:
    from typing_extensions import Unpack

ABSENT = object()  # not None, which a caller may pass by mistake


def start_exchange(
    name: str, x: Any, to: int, out: Any, source: int, **where: Unpack[Where]
) -> _native.PendingCall | None:
    """A side that is `ABSENT` is left out."""
    call = Call(name, out if x is ABSENT else x, **where)
    sent = None if x is ABSENT else call.array("x", x)
    received = None if out is ABSENT else call.array("out", out)
    to, source = call.rank("to", to), call.rank("source", source)
    return _native.exchange(name, call.place, sent, to, received, source)


def send(x: Any, to: int, **where: Unpack[Where]) -> None:
    """Pairs with the next `receive` from this PE there. It may hold up the stream until that runs."""
    finish(start_exchange("heddle.send", x, to, ABSENT, 0, **where))


def receive(out: Any, source: int, **where: Unpack[Where]) -> None:
    """Takes the next message of rank `source`, which has as many bytes as `out`."""
    finish(start_exchange("heddle.receive", ABSENT, 0, out, source, **where))


def send_receive(x: Any, to: int, out: Any, source: int, **where: Unpack[Where]) -> None:
    """Both side by side, as a ring needs."""
    finish(start_exchange("heddle.send_receive", x, to, out, source, **where))


def _signal(call: Call, signal: Any, index: int | None) -> Array:
    words = call.array("signal", signal)
    if words.dtype not in ("uint64", "int64"):
        raise InvalidArgument(f"{call.name}: signal holds {words.dtype}. Pass uint64 or int64.")
    if words.size == 0 or (index is None and words.size > 1):
        raise InvalidArgument(
            f"{call.name}: signal has {words.size} elements. Pass one, or name one by index=."
        )
    address = words.address + words.itemsize * integer(call.name, "index", index or 0, 0, words.size - 1)
    return _native.make_array(words, address, 1, words.dtype, words.itemsize, words.device, words.writable)


def _value(call: Call, value: int) -> int:
    return integer(call.name, "value", value, 0, 2**64 - 1)


def _sides(call: Call, x: Any, out: Any) -> tuple[Array, Array]:
    source = call.array("x", x)
    return call.exactly("out", out, source.dtype, source.size), source


def put(x: Any, out: Any, to: int, **where: Unpack[Where]) -> None:
    """Copies `x` into the symmetric `out` of rank `to`."""
    call = Call("heddle.put", x, **where)
    finish(
        _native.copy(
            call.name, Kind.put, call.place, *_sides(call, x, out), call.rank("to", to), None, 0, False
        )
    )


def get(x: Any, out: Any, source: int, **where: Unpack[Where]) -> None:
    """Copies the symmetric `x` of rank `source` into `out`."""
    call = Call("heddle.get", out, **where)
    rank = call.rank("source", source)
    finish(_native.copy(call.name, Kind.get, call.place, *_sides(call, x, out), rank, None, 0, False))


def put_signal(
    x: Any,
    out: Any,
    to: int,
    signal: Any,
    value: int,
    *,
    index: int | None = None,
    add: bool = False,
    **where: Unpack[Where],
) -> None:
    """A `put`, and then a `send_signal`. Whoever sees the signal sees the data."""
    call = Call("heddle.put_signal", x, **where)
    raised = (call.rank("to", to), _signal(call, signal, index), _value(call, value), bool(add))
    result, source = _sides(call, x, out)
    finish(_native.copy(call.name, Kind.put_signal, call.place, result, source, *raised))


def send_signal(
    to: int, signal: Any, value: int, *, index: int | None = None, add: bool = False, **where: Unpack[Where]
) -> None:
    """Sets, or adds to, a symmetric 64-bit word of rank `to`: `signal`, or its element `index`."""
    call = Call("heddle.send_signal", signal, **where)
    raised = (call.rank("to", to), _signal(call, signal, index), _value(call, value), bool(add))
    finish(_native.copy(call.name, Kind.put_signal, call.place, None, None, *raised))


def wait_signal(signal: Any, value: int, *, index: int | None = None, stream: Any = None) -> None:
    """Holds up the stream until this PE's signal is at least `value`."""
    call = Call("heddle.wait_signal", signal, stream=stream)
    finish(_native.wait_signal(call.place, _signal(call, signal, index), _value(call, value)))


def quiet(*, stream: Any = None) -> None:
    """Holds up the stream until its earlier puts and signals have arrived."""
    finish(_native.quiet(Call("heddle.quiet", None, stream=stream).place))
