"""Holds Heddle's rows of the race against the fastest peer in each."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean
from typing import NamedTuple

from twin_rows import TwinRow, TwinTimes

KIB, MIB = 1 << 10, 1 << 20


def is_peer(library: str) -> bool:
    return not library.startswith(("heddle", "bare"))


def in_kernel(row: TwinRow) -> bool:
    return row.mode in ("warp", "block")


def in_graph(row: TwinRow) -> bool:
    return row.mode in ("graph", "mixed")


class Measure(NamedTuple):
    name: str
    bar: float
    covers: Callable[[TwinRow], bool]
    ours: str = "heddle"
    is_rival: Callable[[str], bool] = is_peer
    summary: Callable[[Iterable[float]], float] = geometric_mean


MEASURES = [
    Measure(
        "kernel, to 1 KiB, lone calls",
        1.0,
        lambda row: in_kernel(row) and row.size <= KIB,
        is_rival=lambda library: library in ("nccl-ll", "nccl-lsa"),
    ),
    Measure("kernel, to 1 KiB, a held channel", 1.2, lambda row: row.size <= KIB, ours="heddle-held"),
    Measure("kernel, above 1 KiB", 1.15, lambda row: in_kernel(row) and row.size > KIB),
    Measure("graph, to 4 KiB", 1.25, lambda row: in_graph(row) and row.size <= 4 * KIB),
    Measure("graph, 16 KiB to 1 MiB", 1.3, lambda row: in_graph(row) and 4 * KIB < row.size <= MIB),
    Measure("graph, from 4 MiB", 1.15, lambda row: in_graph(row) and row.size > MIB),
    Measure("graph, the worst row", 0.9, in_graph, summary=min),
    Measure(
        "graph, all-reduce beside bare protocols",
        0.87,
        in_graph,
        is_rival=lambda library: library.startswith("bare"),
    ),
    Measure("eager", 1.5, lambda row: row.mode == "eager"),
    Measure(
        "graph, to 1 MiB, ordinary beside symmetric memory",
        0.87,
        lambda row: in_graph(row) and row.size <= MIB,
        ours="heddle-ordinary",
        is_rival=lambda library: library == "heddle",
    ),
    Measure(
        "torch.distributed, all_reduce on the host, the worst row",
        1.0,
        lambda row: row.mode == "host" and row.op == "allreduce",
        summary=min,
    ),
    Measure("torch.distributed, decode, the worst row", 1.0, lambda row: row.mode == "decode", summary=min),
]


def judge(name: str, holds: bool, figures: str) -> bool:
    print(f"{'holds ' if holds else 'MISSED'} {name}: {figures}")
    return holds


def speedups_of(measure: Measure, times: TwinTimes) -> dict[TwinRow, float]:
    speedups = {}
    for row, by_library in times.items():
        rivals = [us for library, us in by_library.items() if measure.is_rival(library)]
        if measure.covers(row) and rivals and measure.ours in by_library:
            speedups[row] = min(rivals) / by_library[measure.ours]
    return speedups


def holds(measure: Measure, times: TwinTimes) -> bool:
    speedups = speedups_of(measure, times)
    if not speedups:
        return judge(measure.name, False, "no rows")
    value, weakest = measure.summary(speedups.values()), min(speedups, key=speedups.__getitem__)
    lost = sum(speedup < 1 for speedup in speedups.values())
    return judge(
        measure.name,
        value >= measure.bar,
        f"{value:.2f}x (bar {measure.bar}); slower in {lost} of {len(speedups)} rows, "
        f"weakest {speedups[weakest]:.2f}x at {' '.join(map(str, weakest))}",
    )


def report(times: TwinTimes) -> bool:
    verdicts = [holds(measure, times) for measure in MEASURES]
    return all(verdicts)
