#!/usr/bin/env python3
"""Heddle's and NCCL's backends of torch.distributed in one job, on ordinary bf16 tensors.

The mode `host` is a call's time on the host, and `decode` a captured step of a tensor-parallel model.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import heddle.torch  # noqa: F401  It registers the backend.
import torch
import torch.distributed as dist
from pytorch import WORLD, captured, timed
from torch.nn import functional

# Eight layers of the shape of Llama 3 8B's, with so many tokens in the cache.
LAYERS, HIDDEN, INNER, HEADS, KEY_HEADS, HEAD, CACHED = 8, 4096, 14336, 32, 8, 128, 256
HOST_CALLS = 200  # few enough that the GPU's queue never holds up the host


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda") / shape[-1] ** 0.5


class Layer:
    """This rank's share of one layer."""

    def __init__(self, tokens: int) -> None:
        heads, key_heads, inner = (whole // WORLD.size for whole in (HEADS, KEY_HEADS, INNER))
        self.heads = [heads, key_heads, key_heads]
        self.qkv, self.out = random(sum(self.heads) * HEAD, HIDDEN), random(HIDDEN, heads * HEAD)
        self.up, self.down = random(2 * inner, HIDDEN), random(HIDDEN, inner) / WORLD.size
        self.keys, self.values = (random(tokens, key_heads, CACHED, HEAD) for _ in range(2))

    def __call__(self, x: torch.Tensor, group: dist.ProcessGroup) -> torch.Tensor:
        projected = functional.linear(functional.rms_norm(x, [HIDDEN]), self.qkv)
        query, key, value = projected.unflatten(1, (-1, HEAD)).split(self.heads, 1)
        self.keys[:, :, -1], self.values[:, :, -1] = key, value
        grouped = query.unflatten(1, (key.shape[1], -1))
        attended = functional.scaled_dot_product_attention(grouped, self.keys, self.values)
        part = functional.linear(attended.flatten(1), self.out)
        dist.all_reduce(part, group=group)
        x = x + part
        gate, up = functional.linear(functional.rms_norm(x, [HIDDEN]), self.up).chunk(2, 1)
        part = functional.linear(functional.silu(gate) * up, self.down)
        dist.all_reduce(part, group=group)
        return x + part


def report(library: str, mode: str, op: str, size: int, us: float, right: bool) -> bool:
    right = WORLD.allreduce(int(right)) == WORLD.size
    if WORLD.rank == 0:
        check = "ok" if right else "WRONG"
        print(f"{library},{mode},{op},bf16,{WORLD.size},{size},{us:.3f},{check}", flush=True)
    return right


def host_time(call: Callable[[], object]) -> float:
    """Microseconds a call, on the slowest PE."""
    torch.cuda.synchronize()
    WORLD.Barrier()
    start = time.perf_counter()
    for _ in range(HOST_CALLS):
        call()
    return float(max(WORLD.allgather(time.perf_counter() - start)) * 1e6 / HOST_CALLS)


def all_reduce(x: torch.Tensor, group: dist.ProcessGroup, async_op: bool) -> None:
    work = dist.all_reduce(x, group=group, async_op=async_op)
    if async_op:
        work.wait()


def host_rows(groups: dict[str, dist.ProcessGroup], async_op: bool) -> bool:
    x = torch.empty(HIDDEN, dtype=torch.bfloat16, device="cuda")
    calls = {library: partial(all_reduce, x, group, async_op) for library, group in groups.items()}
    right = {}
    for library, call in calls.items():
        x.fill_(WORLD.rank + 1)
        call()
        right[library] = bool((x == sum(range(WORLD.size + 1))).all())
    # In turns, since a host's speed drifts.
    turns = [{library: host_time(call) for library, call in calls.items()} for _ in range(25)]
    op, results = "allreduce-async" if async_op else "allreduce", []
    for library in calls:
        us = statistics.median(turn[library] for turn in turns)
        results.append(report(library, "host", op, x.nbytes, us, right[library]))
    return all(results)


def decode_rows(groups: dict[str, dist.ProcessGroup], tokens: int) -> bool:
    torch.manual_seed(0)
    first = random(tokens, HIDDEN) * HIDDEN**0.5
    torch.manual_seed(1 + WORLD.rank)
    layers, last = [Layer(tokens) for _ in range(LAYERS)], torch.empty_like(first)

    def step(group: dist.ProcessGroup) -> None:
        x = first
        for layer in layers:
            x = layer(x, group)
        last.copy_(x)

    step(dist.group.WORLD)  # gloo's
    wanted, results = last.clone(), []
    for library, group in groups.items():
        step(group)
        torch.cuda.synchronize()
        replay = captured(partial(step, group), 1)
        last.zero_()
        us = statistics.median(timed(replay) for _ in range(25))
        right = bool((last - wanted).norm() < 0.02 * wanted.norm())
        results.append(report(library, "decode", "step", first.nbytes, us, right))
    return all(results)


def tune_nccl() -> None:
    """As in nccl.cu, and without torch's flight recorder, which costs host time."""
    settings = {"NCCL_GRAPH_MIXING_SUPPORT": "0", "TORCH_FR_BUFFER_SIZE": "0"}
    if WORLD.size > torch.cuda.device_count():
        settings |= {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_CGA_CLUSTER_SIZE": "0"}
        settings["NCCL_MAX_CTAS"] = str(128 * torch.cuda.device_count() // WORLD.size)
    os.environ.update(settings | dict(os.environ))


def main() -> int:
    tune_nccl()
    torch.cuda.set_device(WORLD.rank % torch.cuda.device_count())
    torch.cuda.set_stream(torch.cuda.Stream())
    with tempfile.TemporaryDirectory() as folder:
        store = Path(WORLD.bcast(folder), "store").as_uri()
        dist.init_process_group("gloo", store, rank=WORLD.rank, world_size=WORLD.size)
        groups = {"heddle": dist.new_group(backend="heddle"), "nccl": dist.new_group(backend="nccl")}
        results = [host_rows(groups, async_op) for async_op in (False, True)]
        results += [decode_rows(groups, tokens) for tokens in (1, 8, 64)]
        torch.cuda.synchronize()
        dist.destroy_process_group()
        WORLD.Barrier()
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
