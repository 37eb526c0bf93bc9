#!/usr/bin/env python3
"""Plots the two CSV files of compare.py as an SVG: microseconds a call, by scope, collective and size."""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from rows import Row, Times, parse

SCOPES = ["block", "warp"]
COLLECTIVES = ["alltoall", "broadcast", "fcollect", "reduce", "reducescatter"]
PANEL_WIDTH, PANEL_HEIGHT = 150, 170
GAP_X, GAP_Y = 12, 56
LEFT, TOP = 62, 78


class Series(NamedTuple):
    name: str
    colour: str
    times: Times


class Panel(NamedTuple):
    title: str
    points: dict[str, Row]  # by the label on the x axis
    is_curve: bool


def size_label(size: int) -> str:
    for unit, suffix in ((1 << 20, "M"), (1 << 10, "K")):
        if size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def panels_of(rows: list[Row], scope: str) -> list[Panel]:
    rows = sorted(row for row in rows if row.scope == scope)
    flags = Panel(
        f"{scope}: no payload", {row.op: row for row in rows if row.op in ("sync", "barrier")}, False
    )
    return [flags] + [
        Panel(f"{scope}: {op}", {size_label(row.size): row for row in rows if row.op == op}, True)
        for op in COLLECTIVES
    ]


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def draw_panel(panel: Panel, series: list[Series], decades: range, with_axis: bool) -> Iterator[str]:
    def y_of(us: float) -> float:
        return PANEL_HEIGHT * (decades[-1] - math.log10(us)) / (len(decades) - 1)

    x_of = {label: PANEL_WIDTH * (i + 0.5) / len(panel.points) for i, label in enumerate(panel.points)}
    yield text(PANEL_WIDTH / 2, -8, panel.title, style='font-weight="bold"')
    for decade in decades:
        y = y_of(10.0**decade)
        yield f'<path d="M0 {y:.1f}H{PANEL_WIDTH}" stroke="#ddd"/>'
        if with_axis:
            yield text(-5, y + 4, f"{10.0**decade:g} µs", "end")
    for label, x in x_of.items():
        yield text(x, PANEL_HEIGHT + 15, label)
    for _, colour, times in series:
        points = [(x_of[label], y_of(times[row])) for label, row in panel.points.items() if row in times]
        if panel.is_curve:
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for x, y in points:
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'


def draw(series: list[Series], pes: int, title: str) -> Iterator[str]:
    rows = [row for row in series[0].times if row.pes == pes]
    width = LEFT + (len(COLLECTIVES) + 1) * (PANEL_WIDTH + GAP_X)
    height = TOP + len(SCOPES) * (PANEL_HEIGHT + GAP_Y) - 25
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#222">'
    )
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(LEFT, 22, title, "start", 'font-size="15" font-weight="bold"')
    yield text(LEFT, 42, f"Time of one call on {pes} PEs, by bytes passed to it. Lower is better.", "start")
    for i, (name, colour, _) in enumerate(series):
        yield text(width - 200 + 85 * i, 42, f"● {name}", "start", f'fill="{colour}" font-size="13"')
    for line, scope in enumerate(SCOPES):
        panels = panels_of(rows, scope)
        shown = [row for panel in panels for row in panel.points.values()]
        logs = [math.log10(one.times[row]) for one in series for row in shown if row in one.times]
        if not logs:
            sys.exit(f"the first file has no {scope} rows for {pes} PEs")
        decades = range(math.floor(min(logs)), math.floor(max(logs)) + 2)
        for column, panel in enumerate(panels):
            x, y = LEFT + column * (PANEL_WIDTH + GAP_X), TOP + line * (PANEL_HEIGHT + GAP_Y)
            yield f'<g transform="translate({x} {y})">'
            yield from draw_panel(panel, series, decades, column == 0)
            yield "</g>"
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heddle", type=Path)
    parser.add_argument("nvshmem", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--pes", type=int, default=8)
    parser.add_argument("--title", default="Heddle and NVSHMEM", help="a place to name the GPU")
    arguments = parser.parse_args()
    try:
        series = [
            Series("Heddle", "#0b66c3", parse(arguments.heddle.read_text())),
            Series("NVSHMEM", "#c2570c", parse(arguments.nvshmem.read_text())),
        ]
        svg = "\n".join(draw(series, arguments.pes, arguments.title)) + "\n"
        arguments.output.write_text(svg, encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
