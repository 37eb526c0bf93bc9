"""The collectives. All members of the team make each, in one order, with as many elements of one type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import integer
from ._call import Call, CollectiveWhere, finish
from ._errors import InvalidArgument
from ._native import Array, Kind, Operator

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OPERATORS = {
    "sum": Operator.sum,
    "avg": Operator.average,
    "prod": Operator.prod,
    "min": Operator.min,
    "max": Operator.max,
    "and": Operator.bit_and,
    "or": Operator.bit_or,
    "xor": Operator.bit_xor,
}
# A bool must stay 0 or 1.
_OPERATORS_OF_BOOL = {**_OPERATORS, "sum": Operator.bit_or}
del _OPERATORS_OF_BOOL["avg"]
_OPERATORS_OF_COMPLEX = {name: _OPERATORS[name] for name in ("sum", "avg", "prod")}
_OPERATORS_BY_DTYPE = {
    **dict.fromkeys(_native.ITEMSIZES, _OPERATORS),
    "bool": _OPERATORS_OF_BOOL,
    "complex64": _OPERATORS_OF_COMPLEX,
    "complex128": _OPERATORS_OF_COMPLEX,
}


def _copy(call: Call, kind: Kind, out: Array | None, x: Array | None, count: int, root: int = 0) -> None:
    finish(_native.collective(call.name, kind, call.place, out, x, count, Operator.none, 1.0, root))


def _reduce(
    call: Call,
    kind: Kind,
    out: Array | None,
    x: Array,
    count: int,
    op: str,
    factor: float | None,
    root: int = 0,
) -> None:
    operators = _OPERATORS_BY_DTYPE.get(x.dtype)
    if operators is None:
        raise InvalidArgument(
            f"{call.name}: x holds {x.dtype}. Pass one of {', '.join(_OPERATORS_BY_DTYPE)}."
        )
    operator = operators.get(op)
    if operator is None:
        raise InvalidArgument(
            f"{call.name}: op is {op!r}. For {x.dtype}, pass one of {', '.join(operators)}."
        )
    if factor is not None:
        if operator is not Operator.sum:
            raise InvalidArgument(f"{call.name}: a factor goes only with a sum of floats. Leave it out.")
        operator = Operator.premultiplied_sum
    scale = 1.0 if factor is None else float(factor)
    finish(_native.collective(call.name, kind, call.place, out, x, count, operator, scale, root))


def _result(call: Call, out: Any, source: Array) -> Array:
    return source if out is None else call.exactly("out", out, source.dtype, source.size)


def _per_member(call: Call, source: Array) -> int:
    count, left = divmod(source.size, call.team.size)
    if left:
        raise InvalidArgument(
            f"{call.name}: x has {source.size} elements. Pass a multiple of the {call.team.size} members."
        )
    return count


def all_reduce(
    x: Any, out: Any = None, *, op: str = "sum", factor: float | None = None, **where: Unpack[CollectiveWhere]
) -> None:
    """Combines the members' `x`, in place or into `out`. In a sum, each may give a `factor`."""
    call = Call("heddle.all_reduce", x, **where)
    source = call.array("x", x)
    _reduce(call, Kind.all_reduce, _result(call, out, source), source, source.size, op, factor)


def reduce(
    x: Any,
    out: Any = None,
    *,
    root: int,
    op: str = "sum",
    factor: float | None = None,
    **where: Unpack[CollectiveWhere],
) -> None:
    """As `all_reduce`, but only the member of rank `root` gets the result."""
    call = Call("heddle.reduce", x, **where)
    source, root = call.array("x", x), call.rank("root", root)
    result = _result(call, out, source) if call.team.rank == root else None
    _reduce(call, Kind.reduce, result, source, source.size, op, factor, root)


def reduce_scatter(
    x: Any, out: Any, *, op: str = "sum", factor: float | None = None, **where: Unpack[CollectiveWhere]
) -> None:
    """Member j gets block j of the combination. `out` may be that block of `x`."""
    call = Call("heddle.reduce_scatter", x, **where)
    source = call.array("x", x)
    count = _per_member(call, source)
    _reduce(
        call, Kind.reduce_scatter, call.exactly("out", out, source.dtype, count), source, count, op, factor
    )


def broadcast(x: Any, out: Any = None, *, root: int, **where: Unpack[CollectiveWhere]) -> None:
    """Copies the `x` of rank `root` to every member's `x`, or `out`."""
    call = Call("heddle.broadcast", x, **where)
    source = call.array("x", x)
    _copy(call, Kind.broadcast, _result(call, out, source), source, source.size, call.rank("root", root))


def all_gather(x: Any, out: Any, **where: Unpack[CollectiveWhere]) -> None:
    """Puts the members' `x` one after the other in `out`. `x` may be this member's block of it."""
    call = Call("heddle.all_gather", x, **where)
    source = call.array("x", x)
    result = call.exactly("out", out, source.dtype, source.size * call.team.size)
    _copy(call, Kind.all_gather, result, source, source.size)


def all_to_all(x: Any, out: Any, **where: Unpack[CollectiveWhere]) -> None:
    """Block j of member i's `x` becomes block i of member j's `out`. The two lie apart."""
    call = Call("heddle.all_to_all", x, **where)
    source = call.array("x", x)
    count = _per_member(call, source)
    _copy(call, Kind.all_to_all, call.exactly("out", out, source.dtype, source.size), source, count)


def all_to_all_strided(
    x: Any, out: Any, *, count: int, x_stride: int = 1, out_stride: int = 1, **where: Unpack[CollectiveWhere]
) -> None:
    """As `all_to_all` with blocks of `count`, on every `x_stride`-th and `out_stride`-th element."""
    call = Call("heddle.all_to_all_strided", x, **where)
    source = call.array("x", x)
    result = call.holding("out", out, source.dtype)
    count = integer(call.name, "count", count, 0, 2**62)
    for name, array, stride in (("x", source, x_stride), ("out", result, out_stride)):
        needed = (count * call.team.size - 1) * integer(call.name, f"{name}_stride", stride, 1) + 1
        if array.size < needed:
            raise InvalidArgument(f"{call.name}: {name} has {array.size} elements, and needs {needed}.")
    finish(_native.all_to_all_strided(call.place, result, source, out_stride, x_stride, count))


def all_to_all_v(
    x: Any,
    out: Any,
    send_counts: Any,
    *,
    send_offsets: Any = None,
    received_counts: Any = None,
    received_offsets: Any = None,
    **where: Unpack[CollectiveWhere],
) -> None:
    """Sends each member a block of any length. They arrive packed in `out`, which is as long on all members.

    The counts and offsets are arrays of one integer a member, which the GPU reads and writes.
    """
    call = Call("heddle.all_to_all_v", x, **where)
    source = call.array("x", x)
    result = call.holding("out", out, source.dtype)
    counts = call.array("send_counts", send_counts)
    dtype, members = counts.dtype, call.team.size
    if dtype not in ("int32", "int64", "uint32", "uint64"):
        raise InvalidArgument(f"{call.name}: send_counts holds {dtype}. Pass integers of 32 or 64 bits.")
    pending = _native.all_to_all_v(
        call.place,
        result,
        source,
        call.sized("send_counts", counts, members),
        call.optional("send_offsets", send_offsets, dtype, members),
        call.optional("received_counts", received_counts, dtype, members),
        call.optional("received_offsets", received_offsets, dtype, members),
    )
    finish(pending)


def sync(**where: Unpack[CollectiveWhere]) -> None:
    """Holds up the stream until every member's has come to this call."""
    _copy(Call("heddle.sync", None, **where), Kind.sync, None, None, 0)


def barrier(**where: Unpack[CollectiveWhere]) -> None:
    """As `sync`, and until what the members wrote or put before is visible. The host does not wait."""
    _copy(Call("heddle.barrier", None, **where), Kind.barrier, None, None, 0)
