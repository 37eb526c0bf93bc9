"""The job that this process is a PE of."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    from ._heap import Heap
    from ._teams import Team


@dataclass(eq=False)
class Job:
    my_pe: int
    n_pes: int
    heap: Heap
    inits: int = 1
    teams: dict[int, Team] = field(default_factory=dict)  # by handle


running: Job | None = None
_why_none = "call heddle.init() first."


def current(call: str) -> Job:
    if running is None:
        raise Error(f"{call}: {_why_none}")
    return running


def begin(job: Job) -> None:
    global running
    running = job


def end(why: str) -> None:
    global running, _why_none
    if running is not None:
        running, _why_none = None, why


os.register_at_fork(
    after_in_child=lambda: end("this is a forked child, which is no PE. Call it in the parent.")
)


def is_initialized() -> bool:
    return running is not None


def my_pe() -> int:
    return current("heddle.my_pe").my_pe


def n_pes() -> int:
    return current("heddle.n_pes").n_pes


def device() -> int:
    """The number of this PE's GPU."""
    current("heddle.device")
    return _native.gpu()


def synchronize() -> None:
    """Waits for all work on this PE's GPU."""
    current("heddle.synchronize")
    _native.synchronize()
