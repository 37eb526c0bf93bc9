"""torch's collectives in terms of Heddle's, for tensors with any strides, and for lists."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from .. import _collectives as heddle
from .._errors import InvalidArgument, Unsupported
from .._point_to_point import send_receive
from .._teams import Team

# A ReduceOp hashes to the number of its kind. Asking for the kind itself takes microseconds.
_OPERATORS = {
    hash(ReduceOp(ReduceOp.SUM)): "sum",
    hash(ReduceOp(ReduceOp.AVG)): "avg",
    hash(ReduceOp(ReduceOp.PRODUCT)): "prod",
    hash(ReduceOp(ReduceOp.MIN)): "min",
    hash(ReduceOp(ReduceOp.MAX)): "max",
    hash(ReduceOp(ReduceOp.BAND)): "and",
    hash(ReduceOp(ReduceOp.BOR)): "or",
    hash(ReduceOp(ReduceOp.BXOR)): "xor",
}


class Place(TypedDict):
    team: Team
    stream: int | None  # None for the current one


def _reduction(op: ReduceOp) -> dict[str, Any]:
    if name := _OPERATORS.get(hash(op)):
        return {"op": name}
    kind = op.op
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


def all_reduce(on: Place, x: Tensor, op: ReduceOp) -> None:
    _writing(x, lambda x: heddle.all_reduce(x, **on, **_reduction(op)))


def reduce(on: Place, x: Tensor, root: int, op: ReduceOp) -> None:
    _writing(x, lambda x: heddle.reduce(x, root=root, **on, **_reduction(op)))


def broadcast(on: Place, x: Tensor, root: int) -> None:
    _writing(x, lambda x: heddle.broadcast(x, root=root, **on))


def all_gather(on: Place, out: Tensor, x: Tensor) -> None:
    _writing(out, lambda out: heddle.all_gather(dense(x), out, **on))


def reduce_scatter(on: Place, out: Tensor, x: Tensor, op: ReduceOp) -> None:
    _writing(out, lambda out: heddle.reduce_scatter(dense(x), out, **on, **_reduction(op)))


def all_to_all(on: Place, out: Tensor, x: Tensor) -> None:
    _writing(out, lambda out: heddle.all_to_all(dense(x), out, **on))


def all_gather_list(on: Place, outs: Sequence[Tensor], x: Tensor) -> None:
    _check_list(on["team"], outs)
    _copy(outs[on["team"].rank], dense(x))
    if not _are_as_long(outs):
        for root, out in enumerate(outs):
            broadcast(on, out, root)
        return
    gathered = x.new_empty((on["team"].size, x.numel()))
    all_gather(on, gathered, x)
    for out, row in zip(outs, gathered, strict=True):
        _copy(out, row)


def reduce_scatter_list(on: Place, out: Tensor, xs: Sequence[Tensor], op: ReduceOp) -> None:
    _check_list(on["team"], xs)
    if _are_as_long(xs):
        reduce_scatter(on, out, torch.cat([x.detach().reshape(-1) for x in xs]), op)
        return
    _copy(out, xs[on["team"].rank])
    for root, x in enumerate(xs):
        reduce(on, out if root == on["team"].rank else dense(x), root, op)


def _counts(team: Team, like: Tensor, count: int, only_to: int | None = None) -> Tensor:
    """For `all_to_all_v`. They are made on the tensor's device, so that a graph can capture that."""
    counts = like.new_zeros(team.size, dtype=torch.int64)
    (counts if only_to is None else counts[only_to]).fill_(count)
    return counts


def gather(on: Place, outs: Sequence[Tensor], x: Tensor, root: int) -> None:
    team = on["team"]
    if team.rank == root:
        _check_list(team, outs)
    gathered = x.new_empty((team.size, x.numel()))
    heddle.all_to_all_v(dense(x), gathered, _counts(team, x, x.numel(), root), **on)
    for out, row in zip(outs, gathered, strict=False):
        _copy(out, row)


def scatter(on: Place, out: Tensor, xs: Sequence[Tensor], root: int) -> None:
    team = on["team"]
    if team.rank == root:
        _check_list(team, xs)
    blocks = out.new_empty((team.size, out.numel()))
    for row, x in zip(blocks, xs, strict=False):
        _copy(row, x)
    counts = _counts(team, out, out.numel() if team.rank == root else 0)
    _writing(out, lambda out: heddle.all_to_all_v(blocks, out, counts, **on))


def all_to_all_list(on: Place, outs: Sequence[Tensor], xs: Sequence[Tensor]) -> None:
    """Only two ranks know the length of a block, so each block is a message."""
    team = on["team"]
    _check_list(team, outs)
    _check_list(team, xs)
    _copy(outs[team.rank], xs[team.rank])
    for step in range(1, team.size):
        to, source = (team.rank + step) % team.size, (team.rank - step) % team.size
        _writing(outs[source], functools.partial(send_receive, dense(xs[to]), to, source=source, **on))


def split_rows(team: Team, x: Tensor, rows: Sequence[int]) -> list[Tensor]:
    """A block for each rank: of so many rows, or all alike."""
    rows = rows or [len(x) // team.size] * team.size
    if len(rows) != team.size or min(rows) < 0 or sum(rows) != len(x):
        raise InvalidArgument(
            f"The split sizes {list(rows)} do not divide {len(x)} rows among {team.size} ranks."
        )
    return list(x.data.split(list(rows)))
