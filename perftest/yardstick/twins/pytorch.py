#!/usr/bin/env python3
"""PyTorch's twin: its symmetric-memory all-reduce in CUDA graphs, as bench.cuh would time it."""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric_memory
from mpi4py import MPI

Work = Callable[[], object]
WORLD = MPI.COMM_WORLD
LARGEST = 64 << 20


def timed(work: Work) -> float:
    """Microseconds on the slowest PE."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    WORLD.Barrier()
    work()  # brings the PEs in step
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(WORLD.allreduce(start.elapsed_time(stop) * 1000, MPI.MAX))


def captured(work: Work, times: int) -> Work:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for _ in range(times):
        work()
    graph.capture_end()
    return lambda: graph.replay()


def run_rows(name: str, dtype: torch.dtype) -> bool:
    group, ops = dist.group.WORLD.group_name, torch.ops.symm_mem
    whole = symmetric_memory.empty(LARGEST // dtype.itemsize, dtype=dtype, device="cuda")
    symmetric_memory.rendezvous(whole, group)
    all_right = True
    for size in (16 * 4**k for k in range(12)):
        src = whole[: size // dtype.itemsize]
        index = torch.arange(src.numel(), device="cuda", dtype=torch.int32)
        wanted = torch.stack([(index + 7 * pe) % 31 for pe in range(WORLD.size)]).sum(0).to(dtype)
        dst = torch.full_like(wanted, -1)
        for library, op, call in (
            ("torch-one-shot", "allreduce", partial(ops.one_shot_all_reduce_out, src, "sum", group, dst)),
            ("torch-two-shot", "inplace", partial(ops.two_shot_all_reduce_, src, "sum", group)),
        ):
            src.copy_((index + 7 * WORLD.rank) % 31)
            right = WORLD.allreduce(torch.equal(call(), wanted), MPI.LAND)
            calls = max(2, min(100, int(2000 / timed(captured(call, 1)))))
            replay = captured(call, calls)
            us = statistics.median(timed(replay) for _ in range(5)) / calls
            all_right &= right
            if WORLD.rank == 0:
                check = "ok" if right else "WRONG"
                print(f"{library},graph,{op},{name},{WORLD.size},{size},{us:.3f},{check}", flush=True)
    return all_right


def main() -> int:
    os.environ.setdefault("TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES", "1")
    torch.cuda.set_device(WORLD.rank % torch.cuda.device_count())
    torch.cuda.set_stream(torch.cuda.Stream())
    with tempfile.TemporaryDirectory() as folder:
        store = Path(WORLD.bcast(folder), "store").as_uri()
        dist.init_process_group("gloo", store, rank=WORLD.rank, world_size=WORLD.size)
        results = [run_rows("bf16", torch.bfloat16), run_rows("float", torch.float32)]
        dist.destroy_process_group()
        WORLD.Barrier()
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
