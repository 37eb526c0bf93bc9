"""The process group. It replaces torch's own object, since torch 2.11 takes no backend written in Python."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _job, _lifecycle, _native, _teams
from .._errors import Error, InvalidArgument, Unsupported
from .._point_to_point import ABSENT, start_exchange
from .._teams import Team
from . import _batches as batches
from . import _collectives as collectives
from ._batches import Turn
from ._collectives import Place
from ._work import Finished, OnHost, OnStream, Several, current_beside

Tensors = Sequence[Tensor]
_SUM = dist.ReduceOp(dist.ReduceOp.SUM)
_BARE_OPERATORS = (dist.ReduceOp, dist.ReduceOp.RedOpType)


def _join(store: dist.Store, key: str, rank: int, size: int) -> Team:
    """A team of the ranks that share `store`, since torch tells no others of a new group."""
    team_id = _lifecycle.from_rank_0(store, key, rank, lambda: b"%d" % _teams.team_id())
    return _teams.join_team(int(team_id), rank=rank, size=size)


@functools.cache
def _stream_for(purpose: str, number: int, gpu: int) -> int:
    """torch's own streams come from a pool, so one of them may be held up by another's work."""
    return _native.make_stream()


def _operator(opts: Any) -> dist.ReduceOp:
    return _SUM if opts is None else opts.reduceOp


def _only(tensors: Any) -> Any:
    if not isinstance(tensors, (list, tuple)):
        return tensors
    if len(tensors) != 1:
        raise Unsupported("The heddle backend takes one tensor a process, since a process has one GPU.")
    return tensors[0]


def _unsupported(name: str, remedy: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **options: Any) -> NoReturn:
        raise Unsupported(f"The heddle backend has no {name}. {remedy}")

    return refuse


class HeddleGroup(dist.ProcessGroup):
    # What torch asks of the object that `_get_backend` gives.
    supports_splitting = False
    supports_coalescing = False
    supports_time_estimate = False
    supports_shrinking = False

    def __init__(self, store: dist.Store, team: Team, owns_team: bool) -> None:
        super().__init__(team.rank, team.size)
        self.team = team
        self._store = store
        self._job: _job.Job | None = _job.running
        self._owned_teams = {"team": team} if owns_team else {}
        self._name = self._description = ""
        self._coalesced: list[Finished] | None = None

    @classmethod
    def create(cls, options: Any, backend_options: Any) -> HeddleGroup:
        if backend_options is not None:
            raise Unsupported("The heddle backend takes no pg_options. Use the HEDDLE_* settings.")
        store, rank, size = options.store, options.group_rank, options.group_size
        is_default = not options.global_ranks_in_group
        if is_default or (not _job.is_initialized() and size == dist.get_world_size()):
            _lifecycle.init(store=store, rank=rank, size=size)
            return cls(store, _teams.world(), owns_team=False)
        if not _job.is_initialized():
            raise Error(
                "A heddle group of some ranks needs a job of all. Call heddle.init() on all ranks first."
            )
        team = _join(store, "team", rank, size)
        _lifecycle.init()
        return cls(store, team, owns_team=True)

    def shutdown(self) -> None:
        job, self._job = self._job, None
        if job is None or job is not _job.running:
            return
        # Under an exception, which the other ranks may not have, the teams stay until the job ends.
        if sys.exc_info()[1] is None:
            for team in self._owned_teams.values():
                team.destroy()
        _lifecycle.finalize()

    def _twin_team(self, purpose: str) -> Team:
        """Another team of the same ranks. Collective the first time."""
        if purpose not in self._owned_teams:
            self._owned_teams[purpose] = _join(self._store, purpose, self.team.rank, self.team.size)
        return self._owned_teams[purpose]

    def _place(self, on_gpu: bool, is_made_of_messages: bool) -> Place:
        # Programs count on CPU and CUDA collectives being in no order, as when a thread saves a checkpoint.
        stream = None if on_gpu else self._host_stream
        if is_made_of_messages:  # which must not be taken for the program's own
            return {"team": self._twin_team("messages"), "stream": stream}
        return {"team": self.team if on_gpu else self._twin_team("host"), "stream": stream}

    @functools.cached_property
    def _host_stream(self) -> int:
        return _stream_for("host", self.team.handle, _native.gpu())

    @functools.cached_property
    def _side_stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(_native.gpu(), priority=-1)

    def _note(self, work: Finished) -> Finished:
        if self._coalesced is not None:
            self._coalesced.append(work)
        return work

    def _aside(
        self, stream: torch.cuda.Stream, outputs: Tensors, inputs: Tensors, enqueue: Callable[[], object]
    ) -> Finished:
        torch.Stream.wait_stream(stream, current_beside(stream))  # quicker than the override in torch.cuda
        with stream:
            enqueue()
        for tensor in (*outputs, *inputs):
            if tensor.is_cuda:
                tensor.record_stream(stream)
        return self._note(OnStream(outputs, stream))

    def _run(
        self,
        opts: Any,
        outputs: Tensors,
        inputs: Tensors,
        collective: Callable[..., None],
        *calls: tuple[Any, ...],
    ) -> Finished:
        """Makes the collective with each of `calls` as its arguments."""
        if not calls:
            return Finished(outputs)
        on_gpu = (outputs or inputs)[0].is_cuda
        place = self._place(on_gpu, collective is collectives.all_to_all_list)

        def enqueue() -> None:
            for arguments in calls:
                collective(place, *arguments)

        if on_gpu and (opts is None or opts.asyncOp):
            return self._aside(self._side_stream, outputs, inputs, enqueue)
        enqueue()
        return self._note(Finished(outputs))

    def allreduce(self, tensors: Tensors | Tensor, opts: Any = None, op: Any = None) -> Finished:
        # Here and in `broadcast`, torch's own group also takes a bare tensor, and a bare operator or root.
        if op is not None or type(opts) in _BARE_OPERATORS:
            op, opts = opts if op is None else op, dist.AllreduceOptions()
            opts.reduceOp = op
        x = _only(tensors)
        return self._run(opts, [x], (), collectives.all_reduce, (x, _operator(opts)))

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Finished:
        return self._run(opts, tensors, (), collectives.all_reduce, *((x, _operator(opts)) for x in tensors))

    def reduce(self, tensors: Tensors, opts: Any) -> Finished:
        return self._run(
            opts, tensors, (), collectives.reduce, (_only(tensors), opts.rootRank, opts.reduceOp)
        )

    def broadcast(self, tensors: Tensors | Tensor, opts: Any = None, root: int = 0) -> Finished:
        if isinstance(opts, int):
            root, opts = opts, None
        x = _only(tensors)
        return self._run(opts, [x], (), collectives.broadcast, (x, root if opts is None else opts.rootRank))

    def allgather(self, output_lists: Sequence[Tensors], xs: Tensors, opts: Any = None) -> Finished:
        outs = _only(output_lists)
        return self._run(opts, outs, xs, collectives.all_gather_list, (outs, _only(xs)))

    def all_gather_single(self, out: Tensor, x: Tensor, opts: Any = None) -> Finished:
        return self._run(opts, [out], [x], collectives.all_gather, (out, x))

    def all_gather_single_coalesced(self, outs: Tensors, xs: Tensors, opts: Any = None) -> Finished:
        return self._run(opts, outs, xs, collectives.all_gather, *zip(outs, xs, strict=True))

    def reduce_scatter(self, outs: Tensors, input_lists: Sequence[Tensors], opts: Any = None) -> Finished:
        xs = _only(input_lists)
        return self._run(opts, outs, xs, collectives.reduce_scatter_list, (_only(outs), xs, _operator(opts)))

    def reduce_scatter_single(self, out: Tensor, x: Tensor, opts: Any = None) -> Finished:
        return self._run(opts, [out], [x], collectives.reduce_scatter, (out, x, _operator(opts)))

    def reduce_scatter_single_coalesced(self, outs: Tensors, xs: Tensors, opts: Any = None) -> Finished:
        calls = ((out, x, _operator(opts)) for out, x in zip(outs, xs, strict=True))
        return self._run(opts, outs, xs, collectives.reduce_scatter, *calls)

    def alltoall(self, outs: Tensors, xs: Tensors, opts: Any = None) -> Finished:
        return self._run(opts, outs, xs, collectives.all_to_all_list, (outs, xs))

    def all_to_all_single(
        self, out: Tensor, x: Tensor, out_rows: Sequence[int], x_rows: Sequence[int], opts: Any = None
    ) -> Finished:
        if not out_rows and not x_rows:
            return self._run(opts, [out], [x], collectives.all_to_all, (out, x))
        outs, xs = (
            collectives.split_rows(self.team, out, out_rows),
            collectives.split_rows(self.team, x, x_rows),
        )
        return self._run(opts, [out], [x], collectives.all_to_all_list, (outs, xs))

    def gather(self, output_lists: Sequence[Tensors], xs: Tensors, opts: Any) -> Finished:
        outs = _only(output_lists) if self.team.rank == opts.rootRank else []
        return self._run(opts, outs, xs, collectives.gather, (outs, _only(xs), opts.rootRank))

    def gather_single(self, out: Tensor, x: Tensor, opts: Any) -> Finished:
        if self.team.rank != opts.rootRank:
            return self.gather([], [x], opts)
        return self.gather([collectives.split_rows(self.team, out.view(-1), ())], [x], opts)

    def scatter(self, outs: Tensors, input_lists: Sequence[Tensors], opts: Any) -> Finished:
        xs = _only(input_lists) if self.team.rank == opts.rootRank else []
        return self._run(opts, outs, xs, collectives.scatter, (_only(outs), xs, opts.rootRank))

    def barrier(self, opts: Any = None) -> Finished:
        """The host waits, for its current stream and then for the other ranks."""
        if not _native.EMULATED and torch.cuda.is_initialized():
            ended = torch.cuda.current_stream(_native.gpu()).record_event()
            while not ended.query():  # Ctrl-C cannot end a synchronize()
                time.sleep(0)
        return self.allreduce([torch.zeros(1, dtype=torch.int32, device="cpu")])

    def _exchange(self, turns: Sequence[Turn], stream: int) -> Finished:
        tensors = [x for turn in turns for x in (turn.x, turn.out) if x is not ABSENT]

        def enqueue() -> list[_native.PendingCall | None]:
            return [start_exchange(turn.name, *turn, team=self.team, stream=stream) for turn in turns]

        if tensors[0].is_cuda:
            return self._aside(torch.cuda.ExternalStream(stream, tensors[0].device), tensors, (), enqueue)
        return self._note(OnHost(tensors, [pending for pending in enqueue() if pending is not None]))

    def _message(self, turn: Turn, rank: int) -> Finished:
        # A message may hold up its stream until the other side comes.
        batch = batches.long_batch_of_caller()
        if batch is None:
            batches.check_rank(self.team, rank)
            return self._exchange([turn], _stream_for(turn.name, self.team.pes[rank], _native.gpu()))
        if batch.works:  # its first operation has started them all
            return batch.works[0]
        stream = _stream_for("batch", self.team.handle, _native.gpu())
        return self._exchange(batches.turns_of(self.team, batch.ops), stream)

    def send(self, tensors: Tensors, to: int, tag: int = 0) -> Finished:
        return self._message(Turn(x=collectives.dense(_only(tensors)), to=to), to)

    def recv(self, tensors: Tensors, source: int, tag: int = 0) -> Finished:
        return self._message(Turn(out=_only(tensors), source=source), source)

    def _start_coalescing(self, device: torch.device) -> None:
        self._coalesced = []

    def _end_coalescing(self, device: torch.device) -> Finished:
        works, self._coalesced = self._coalesced or [], None
        return Several(works)

    # torch 2.11's names.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    recv_anysource = _unsupported("receive from any rank", "Name the source.")
    allgather_coalesced = _unsupported("all_gather_coalesced", "Call all_gather for each tensor.")
    monitored_barrier = _unsupported("monitored_barrier", "Call barrier: Heddle names a rank that is late.")
    split_group = _unsupported("split_group", "Call new_group.")
    set_timeout = _set_default_timeout = _unsupported("timeout for a group", "Set HEDDLE_TIMEOUT.")
    abort = _unsupported("abort", "Exit with a status other than 0, which ends the other ranks too.")

    # torch's own group keeps all of the following in backends, of which this one has none.

    def _get_backend(self, device: torch.device) -> HeddleGroup:
        return self

    @property
    def _device_types(self) -> list[torch.device]:
        # While torch 2.16 makes a group, any device would have it attach a recorder that needs a backend.
        if self not in dist.distributed_c10d._world.pg_map:
            return []
        return [torch.device("cpu")] if _native.EMULATED else [torch.device("cuda"), torch.device("cpu")]

    def getBackendName(self) -> str:
        return "heddle"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description


def team_of(group: dist.ProcessGroup | Team | None = None) -> Team:
    """The team behind a group of this backend, for Heddle's own calls. None stands for all PEs."""
    if group is None or isinstance(group, Team):
        return _teams.resolve("heddle.torch.team_of", group)
    if not isinstance(group, HeddleGroup):
        raise InvalidArgument(f"heddle.torch.team_of: {group!r} is no group of the heddle backend.")
    return group.team
