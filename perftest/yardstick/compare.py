#!/usr/bin/env python3
"""Runs two builds of yardstick.cu in turn and prints how many times faster Heddle's is.

NVSHMEM gets the better of two settings in each row. Either side may be a CSV file from an earlier run,
which serves for tuning and not for a figure to publish. Exits with 1 if a bar is missed.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from bars import judge
from jobs import output_of
from rows import Times, parse, to_csv

LARGEST = 64 << 20
# (environment, largest reducescatter source): NVSHMEM asserts on a source above half its scratch.
NVSHMEM_SETTINGS: list[tuple[dict[str, str], int]] = [
    ({}, 256 << 10),
    ({"NVSHMEM_REDUCE_SCRATCH_SIZE": "64M", "NVSHMEM_MAX_TEAMS": "32"}, 32 << 20),
]
# The fewest buffers of `bytes` that n PEs together must read and write.
TRAFFIC: dict[str, Callable[[int], int]] = {
    "alltoall": lambda n: 2 * n * n,
    "broadcast": lambda n: 1 + n,
    "fcollect": lambda n: n + n * n,
    "reduce": lambda n: 2 * n,
    "reducescatter": lambda n: n * n + n,
}


def run(binary: Path, pes: int, settings: dict[str, str], *arguments: str) -> Times:
    return parse(output_of(binary, pes, settings, *arguments))


def run_heddle(binary: Path, pes: int) -> Times:
    return run(binary, pes, {})


def run_nvshmem(binary: Path, pes: int) -> Times:
    best: Times = {}
    for settings, limit in NVSHMEM_SETTINGS:
        for row, us in run(binary, pes, {"NVSHMEM_REMOTE_TRANSPORT": "none"} | settings, str(limit)).items():
            best[row] = min(us, best.get(row, us))
    return best


def measure(source: Path, pes: int, runner: Callable[[Path, int], Times]) -> Times:
    if not source.is_file():
        sys.exit(f"there is no file {source}")
    if source.suffix == ".csv":
        return {row: us for row, us in parse(source.read_text()).items() if row.pes == pes}
    return runner(source, pes)


def report(ours: Times, theirs: Times) -> bool:
    """Prints the weakest rows and the bars, and says whether all bars hold."""
    # NVSHMEM runs a large stream collective in one block here, so those rows are held against the floor.
    speedup = {
        row: theirs[row] / us
        for row, us in ours.items()
        if row in theirs and not (row.scope == "stream" and row.size > 16 << 10)
    }
    device = {row: x for row, x in speedup.items() if row.scope in ("thread", "warp", "block")}
    small = [
        x for row, x in device.items() if row.scope != "thread" and row.op in TRAFFIC and row.size <= 1024
    ]
    stream = [x for row, x in speedup.items() if row.scope == "stream"]
    over_floor = {
        row: us * 2 * row.pes**2 / TRAFFIC[row.op](row.pes) / ours[row._replace(op="local_copy")]
        for row, us in ours.items()
        if row.size == LARGEST and row.op in TRAFFIC
    }
    if not (small and stream and over_floor):
        sys.exit("the two sides share too few rows; do both cover these numbers of PEs?")

    print("least speed-up:")
    for row in sorted(speedup, key=speedup.__getitem__)[:12]:
        title = " ".join(map(str, row))
        print(f"  {title:44} {ours[row]:10.2f} us against {theirs[row]:10.2f}  {speedup[row]:.2f}x")
    print("64 MiB on a stream, time over the memory-bandwidth floor:")
    print("  " + ", ".join(f"{row.op}/{row.pes} {x:.2f}" for row, x in over_floor.items()))
    bars = [
        ("device rows, geometric mean speed-up", geometric_mean(device.values()), ">=", 3.0),
        ("warp and block collectives to 1 KiB, likewise", geometric_mean(small), ">=", 4.0),
        ("worst device row", min(device.values()), ">=", 1.0),
        ("stream rows to 16 KiB, geometric mean speed-up", geometric_mean(stream), ">=", 1.3),
        ("64 MiB on a stream over the floor, geometric mean", geometric_mean(over_floor.values()), "<=", 1.3),
    ]
    verdicts = [
        judge(name, value >= bar if sign == ">=" else value <= bar, f"{value:.2f} (bar {sign} {bar})")
        for name, value, sign, bar in bars
    ]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heddle", type=Path)
    parser.add_argument("nvshmem", type=Path)
    parser.add_argument("--pes", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--out", type=Path, help="a folder for heddle.csv and nvshmem.csv")
    arguments = parser.parse_args()

    ours: Times = {}
    theirs: Times = {}
    for pes in arguments.pes:
        ours |= measure(arguments.heddle, pes, run_heddle)
        theirs |= measure(arguments.nvshmem, pes, run_nvshmem)
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
        (arguments.out / "heddle.csv").write_text(to_csv(ours))
        (arguments.out / "nvshmem.csv").write_text(to_csv(theirs))
    return 0 if report(ours, theirs) else 1


if __name__ == "__main__":
    sys.exit(main())
