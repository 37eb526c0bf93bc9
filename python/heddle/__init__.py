"""Collectives, one-sided calls and symmetric arrays for GPUs. docs/python.md is the manual."""

from ._collectives import (
    all_gather,
    all_reduce,
    all_to_all,
    all_to_all_strided,
    all_to_all_v,
    barrier,
    broadcast,
    reduce,
    reduce_scatter,
    sync,
)
from ._errors import Error, InvalidArgument, OutOfMemory, Unsupported
from ._fused import ExpertExchange, all_reduce_norm
from ._heap import SymmetricArray, collect, empty, zeros
from ._job import device, is_initialized, my_pe, n_pes, synchronize
from ._lifecycle import finalize, init, unique_id
from ._modules import finalize_module, init_module
from ._native import EMULATED
from ._native import VERSION as __version__
from ._paths import get_include, get_prefix
from ._point_to_point import (
    get,
    put,
    put_signal,
    quiet,
    receive,
    send,
    send_receive,
    send_signal,
    wait_signal,
)
from ._teams import Team, join_team, node_team, shared_team, team_id, world

__all__ = [
    "EMULATED",
    "Error",
    "ExpertExchange",
    "InvalidArgument",
    "OutOfMemory",
    "SymmetricArray",
    "Team",
    "Unsupported",
    "__version__",
    "all_gather",
    "all_reduce",
    "all_reduce_norm",
    "all_to_all",
    "all_to_all_strided",
    "all_to_all_v",
    "barrier",
    "broadcast",
    "collect",
    "device",
    "empty",
    "finalize",
    "finalize_module",
    "get",
    "get_include",
    "get_prefix",
    "init",
    "init_module",
    "is_initialized",
    "join_team",
    "my_pe",
    "n_pes",
    "node_team",
    "put",
    "put_signal",
    "quiet",
    "receive",
    "reduce",
    "reduce_scatter",
    "send",
    "send_receive",
    "send_signal",
    "shared_team",
    "sync",
    "synchronize",
    "team_id",
    "unique_id",
    "wait_signal",
    "world",
    "zeros",
]
