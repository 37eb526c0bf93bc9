"""torch's collectives in terms of Heddle's, on the current stream. They take any strides, and lists."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from .. import _collectives as heddle
from .._errors import InvalidArgument, Unsupported
from .._point_to_point import send_receive
from .._teams import Team

_OPERATORS = {
    ReduceOp.SUM: "sum",
    ReduceOp.AVG: "avg",
    ReduceOp.PRODUCT: "prod",
    ReduceOp.MIN: "min",
    ReduceOp.MAX: "max",
    ReduceOp.BAND: "and",
    ReduceOp.BOR: "or",
    ReduceOp.BXOR: "xor",
}


def _reduction(op: ReduceOp) -> dict[str, Any]:
    kind = op.op
    if kind in _OPERATORS:
        return {"op": _OPERATORS[kind]}
    if kind != ReduceOp.PREMUL_SUM:
        raise Unsupported(f"The heddle backend has no {kind}.")
    return {"factor": float(op.__getstate__()[1])}


def dense(x: Tensor) -> Tensor:
    if x.layout is not torch.strided:
        raise Unsupported(
            f"The heddle backend takes no tensors of the layout {x.layout}. Call to_dense() first."
        )
    return x if x.is_contiguous() else x.detach().contiguous()


def _copy(out: Tensor, x: Tensor) -> None:
    if x.numel() != out.numel() or x.dtype != out.dtype:
        raise InvalidArgument(
            f"A tensor has {out.numel()} elements of {out.dtype}, and needs {x.numel()} of {x.dtype}."
        )
    # Like the kernels, this goes past autograd and its count of versions.
    out.data.copy_(x.detach().reshape(out.shape))


def _writing(out: Tensor, write: Callable[[Tensor], None]) -> None:
    written = dense(out)
    write(written)
    if written is not out:
        _copy(out, written)


def _check_list(team: Team, tensors: Sequence[Tensor]) -> None:
    if len(tensors) != team.size:
        raise InvalidArgument(
            f"A list has {len(tensors)} tensors. Pass one for each of the {team.size} ranks."
        )
    if any(x.dtype != tensors[0].dtype for x in tensors):
        raise InvalidArgument("The tensors of a list differ in their dtype. Give them all one.")


def _are_as_long(tensors: Sequence[Tensor]) -> bool:
    return all(x.numel() == tensors[0].numel() for x in tensors)


def all_reduce(team: Team, x: Tensor, op: ReduceOp) -> None:
    _writing(x, lambda x: heddle.all_reduce(x, team=team, **_reduction(op)))


def reduce(team: Team, x: Tensor, root: int, op: ReduceOp) -> None:
    _writing(x, lambda x: heddle.reduce(x, root=root, team=team, **_reduction(op)))


def broadcast(team: Team, x: Tensor, root: int) -> None:
    _writing(x, lambda x: heddle.broadcast(x, root=root, team=team))


def all_gather(team: Team, out: Tensor, x: Tensor) -> None:
    _writing(out, lambda out: heddle.all_gather(dense(x), out, team=team))


def reduce_scatter(team: Team, out: Tensor, x: Tensor, op: ReduceOp) -> None:
    _writing(out, lambda out: heddle.reduce_scatter(dense(x), out, team=team, **_reduction(op)))


def all_to_all(team: Team, out: Tensor, x: Tensor) -> None:
    _writing(out, lambda out: heddle.all_to_all(dense(x), out, team=team))


def all_gather_list(team: Team, outs: Sequence[Tensor], x: Tensor) -> None:
    _check_list(team, outs)
    _copy(outs[team.rank], dense(x))
    if not _are_as_long(outs):
        for root, out in enumerate(outs):
            broadcast(team, out, root)
        return
    gathered = x.new_empty((team.size, x.numel()))
    all_gather(team, gathered, x)
    for out, row in zip(outs, gathered, strict=True):
        _copy(out, row)


def reduce_scatter_list(team: Team, out: Tensor, xs: Sequence[Tensor], op: ReduceOp) -> None:
    _check_list(team, xs)
    if _are_as_long(xs):
        reduce_scatter(team, out, torch.cat([x.detach().reshape(-1) for x in xs]), op)
        return
    _copy(out, xs[team.rank])
    for root, x in enumerate(xs):
        reduce(team, out if root == team.rank else dense(x), root, op)


def all_to_all_list(team: Team, outs: Sequence[Tensor], xs: Sequence[Tensor]) -> None:
    """Only two ranks know the length of a block, so each block is a message."""
    _check_list(team, outs)
    _check_list(team, xs)
    _copy(outs[team.rank], xs[team.rank])
    for step in range(1, team.size):
        to, source = (team.rank + step) % team.size, (team.rank - step) % team.size
        received = dense(outs[source])
        send_receive(dense(xs[to]), to, received, source, team=team)
        if received is not outs[source]:
            _copy(outs[source], received)


def split_rows(team: Team, x: Tensor, rows: Sequence[int]) -> list[Tensor]:
    """A block for each rank: of so many rows, or all alike."""
    rows = rows or [len(x) // team.size] * team.size
    if len(rows) != team.size or min(rows) < 0 or sum(rows) != len(x):
        raise InvalidArgument(
            f"The split sizes {list(rows)} do not divide {len(x)} rows among {team.size} ranks."
        )
    starts = itertools.accumulate(rows, initial=0)
    return [x.data.narrow(0, start, length) for start, length in zip(starts, rows, strict=False)]
