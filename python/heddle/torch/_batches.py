"""The order of the messages of a long `batch_isend_irecv`.

A send or receive keeps blocks of the GPU until its other side runs. Many at once can fill the GPU on every
rank, and then none of the other sides can start.
"""

from __future__ import annotations

import inspect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch.distributed as dist

from .._errors import InvalidArgument
from .._point_to_point import ABSENT
from .._teams import Team
from ._collectives import dense
from ._work import Finished

# An exchange with two neighbours, who may have split it into batches in another way.
MOST_SIDE_BY_SIDE = 4


class Batch(NamedTuple):
    ops: Sequence[dist.P2POp]
    works: Sequence[Finished]  # of the operations before this one


class Turn(NamedTuple):
    """A send and a receive side by side. Either tensor may be absent."""

    x: Any = ABSENT
    to: int = 0
    out: Any = ABSENT
    source: int = 0

    @property
    def name(self) -> str:
        if self.out is ABSENT:
            return "heddle.send"
        return "heddle.receive" if self.x is ABSENT else "heddle.send_receive"


def long_batch_of_caller() -> Batch | None:
    """torch announces a batch only to backends in C++, so this looks for it among the nearest callers."""
    frame = inspect.currentframe()
    for _ in range(6):
        frame = frame and frame.f_back
        if frame is not None and frame.f_code.co_name == "batch_isend_irecv" and "reqs" in frame.f_locals:
            ops = frame.f_locals["p2p_op_list"]
            is_long = len(ops) > MOST_SIDE_BY_SIDE and len({op.tensor.device for op in ops}) == 1
            return Batch(ops, frame.f_locals["reqs"]) if is_long else None
    return None


def check_rank(team: Team, rank: int) -> None:
    if not 0 <= rank < team.size:
        raise InvalidArgument(f"Rank {rank} is not in this group of {team.size}.")


def turns_of(team: Team, ops: Sequence[dist.P2POp]) -> list[Turn]:
    """By the distance from sender to receiver, so that both come to a message in the same turn."""
    sent, received = defaultdict(list), defaultdict(list)
    for op in ops:
        check_rank(team, op.group_peer)
        if op.op is dist.isend:
            sent[op.group_peer].append(dense(op.tensor))
        else:
            received[op.group_peer].append(op.tensor)
    turns = []
    for distance in range(team.size):
        to, source = (team.rank + distance) % team.size, (team.rank - distance) % team.size
        pairs = itertools.zip_longest(sent[to], received[source], fillvalue=ABSENT)
        turns += [Turn(x, to, out, source) for x, out in pairs]
    return turns
