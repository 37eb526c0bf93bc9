"""Init and finalize, and the ways in which the PEs find each other."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, Protocol

from . import _job, _modules, _native
from ._arguments import integer
from ._errors import InvalidArgument
from ._heap import Heap


class Store(Protocol):
    """As torch.distributed.Store. `get` waits until the key is set."""

    def add(self, key: str, amount: int, /) -> int: ...
    def set(self, key: str, value: bytes, /) -> None: ...
    def get(self, key: str, /) -> bytes: ...


# A job whose last finalize came while an exception was on its way. The next init or a clean exit leaves it.
_put_off: _job.Job | None = None
# Rank 0's may be the server, which the other ranks still need when rank 0 is done with it.
_own_stores: list[Store] = []


def unique_id() -> bytes:
    """For `init`. One process makes it and sends it to the others. It holds a secret."""
    return _native.unique_id()


def from_rank_0(store: Store, name: str, rank: int, make: Callable[[], bytes]) -> bytes:
    """What rank 0 makes, on every rank. The ranks' n-th calls with one name belong together."""
    # A store outlives an init and a group, and torchrun's outlives a restart of the ranks.
    folder = f"heddle/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}/{name}"
    key = f"{folder}/{store.add(f'{folder}/calls/{rank}', 1)}"
    if rank == 0:
        store.set(key, make())
    return bytes(store.get(key))


def _is_under_torchrun() -> bool:
    # An mpirun or srun that started torchrun describes the agents, and not the ranks.
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return True
    has_launcher = "PMIX_NAMESPACE" in os.environ or "PMI_FD" in os.environ
    return not has_launcher and {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys()


def _torchruns_store() -> tuple[Store, int, int]:
    import torch.distributed

    store, rank, size = next(torch.distributed.rendezvous("env://"))
    _own_stores.append(store)
    return store, rank, size


def _check_nested(job: _job.Job, rank: int | None, size: int | None, device: int | None) -> None:
    if rank is not None and (rank, size) != (job.my_pe, job.n_pes):
        raise InvalidArgument(
            f"heddle.init: this process is PE {job.my_pe} of {job.n_pes} already, and cannot be PE {rank} of "
            f"{size} too. Finalize first, or make a team for the other group."
        )
    if device is not None and device != _native.gpu():
        raise InvalidArgument(
            f"heddle.init: this PE has GPU {_native.gpu()} already, and cannot take {device}. Finalize first."
        )


def init(
    *,
    device: int | None = None,
    comm: Any = None,
    store: Store | None = None,
    unique_id: bytes | None = None,
    rank: int | None = None,
    size: int | None = None,
) -> None:
    """Joins a job. Collective, and counted: only the last `finalize` leaves it.

    Without arguments, the job is what mpirun, srun or torchrun started, or this process alone. Else it is an
    mpi4py communicator, or the `size` processes that share a store or a unique id.

    The GPU is `device`, else the one that this thread has chosen, else the local rank's. It becomes current.
    """
    global _put_off
    call = "heddle.init"
    if sum(way is not None for way in (comm, store, unique_id)) > 1:
        raise InvalidArgument(f"{call}: pass at most one of comm, store and unique_id.")
    needs_place = store is not None or unique_id is not None
    if (rank is not None, size is not None) != (needs_place, needs_place):
        raise InvalidArgument(f"{call}: rank and size go together with a store or a unique_id, and only so.")
    if comm is not None:
        rank, size = comm.Get_rank(), comm.Get_size()
    if rank is not None:
        size = integer(call, "size", size, 1)
        rank = integer(call, "rank", rank, 0, size - 1)
    if device is not None:
        device = integer(call, "device", device)

    if _job.running is not None:
        _check_nested(_job.running, rank, size, device)
        _job.running.inits += 1
        return
    if _put_off is not None:
        job, _put_off = _put_off, None
        _leave(job)

    if rank is None and _is_under_torchrun():
        store, rank, size = _torchruns_store()
    if store is not None:
        unique_id = from_rank_0(store, "id", rank or 0, _native.unique_id)
    if comm is not None:
        unique_id = comm.bcast(_native.unique_id() if rank == 0 else None, root=0)
    _native.init(unique_id, rank or 0, size or 1, device)
    _job.begin(_job.Job(_native.my_pe(), len(_native.members_of(_native.WORLD)), Heap()))
    _modules.attach_all()


def _leave(job: _job.Job) -> None:
    _native.synchronize()
    _modules.detach_all()
    _native.finalize(job.heap.is_in_use())


def finalize() -> None:
    """Matches an `init`. The last one is collective, and waits for this PE's kernels.

    Arrays that are still alive keep their contents, and the job's memory then stays until the process ends.
    """
    global _put_off
    job = _job.running
    if job is None:
        return
    job.inits -= 1
    if job.inits > 0:
        return
    _job.end("called after heddle.finalize(). Call it earlier, or call heddle.init() again.")
    if sys.exc_info()[1] is None:
        _leave(job)
    else:
        # The exception may be on this PE alone, and waiting for the others would keep it from being shown.
        _put_off = job
