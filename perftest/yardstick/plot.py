#!/usr/bin/env python3
"""Plots the two CSV files of compare.py as an SVG: microseconds a call, by scope, collective and size."""

import argparse
import sys
from pathlib import Path

from chart import Panel, size_label, svg_of
from rows import Row, Times, parse

SCOPES = ["block", "warp"]
COLLECTIVES = ["alltoall", "broadcast", "fcollect", "reduce", "reducescatter"]


def panels_of(series: dict[str, Times], scope: str, pes: int) -> list[Panel]:
    def point(row: Row) -> dict[str, float]:
        return {name: times[row] for name, times in series.items() if row in times}

    rows = sorted(row for row in series["Heddle"] if row.scope == scope and row.pes == pes)
    flags = {row.op: point(row) for row in rows if row.op in ("sync", "barrier")}
    return [Panel(f"{scope}: no payload", flags, is_curve=False)] + [
        Panel(f"{scope}: {op}", {size_label(row.size): point(row) for row in rows if row.op == op})
        for op in COLLECTIVES
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heddle", type=Path)
    parser.add_argument("nvshmem", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--pes", type=int, default=8)
    parser.add_argument("--title", default="Heddle and NVSHMEM", help="a place to name the GPU")
    arguments = parser.parse_args()
    try:
        series = {
            "Heddle": parse(arguments.heddle.read_text()),
            "NVSHMEM": parse(arguments.nvshmem.read_text()),
        }
        lines = [panels_of(series, scope, arguments.pes) for scope in SCOPES]
        svg = svg_of(lines, list(series), arguments.pes, arguments.title)
        arguments.output.write_text(svg, encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
