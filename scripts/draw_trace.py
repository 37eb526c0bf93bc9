#!/usr/bin/env python3
"""Draws the calls of one category in a trace of HEDDLE_TRACE as an SVG picture, with a row for each PE."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
WIDTH, LEFT, ROW, TOP = 900, 50, 30, 34
CALL_COLOUR, WAIT_COLOUR = "#1f6fb2", "#f0b24a"


def slices_of(entries: list[Entry], category: str) -> list[Entry]:
    """The category's calls, each followed by its wait if it has one."""
    rows = {(entry["pid"], entry["tid"]) for entry in entries if entry.get("cat") == category}
    return [entry for entry in entries if entry["ph"] == "X" and (entry["pid"], entry["tid"]) in rows]


def text_at(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def svg_of(slices: list[Entry], title: str) -> str:
    first = min(entry["ts"] for entry in slices)
    length = max(entry["ts"] + entry["dur"] for entry in slices) - first
    scale = (WIDTH - LEFT - 20) / length
    pes = max(entry["pid"] for entry in slices)  # a PE's process is its number plus one
    bottom = TOP + pes * ROW
    parts = [text_at(LEFT, 18, title)]
    for pe in range(pes):
        y = TOP + pe * ROW + ROW / 2
        parts += [text_at(8, y + 4, f"PE {pe}"), f'<path d="M{LEFT} {y}H{WIDTH - 20}" stroke="#ccc"/>']
    for entry in slices:
        x, y = LEFT + (entry["ts"] - first) * scale, TOP + (entry["pid"] - 1) * ROW + 4
        width, waits = max(entry["dur"] * scale, 1), entry["cat"] == "waiting"
        colour = WAIT_COLOUR if waits else CALL_COLOUR
        parts.append(f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{ROW - 8}" fill="{colour}"/>')
        if width > 6.5 * len(entry["name"]) and waits:
            parts.append(text_at(x + width / 2, y + 15, entry["name"], "middle"))
    parts += [text_at(LEFT, bottom + 16, "0"), text_at(WIDTH - 20, bottom + 16, f"{length:.0f} us", "end")]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 26}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--category", default="kernel", choices=["host", "stream", "graph", "kernel", "wait"])
    parser.add_argument("--title", default="")
    given = parser.parse_args()
    try:
        slices = slices_of(json.loads(given.trace.read_bytes())["traceEvents"], given.category)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read a trace from {given.trace}: {error}")
    if not slices:
        parser.error(f"{given.trace} has no events of the category {given.category}")
    print(svg_of(slices, given.title), end="")


if __name__ == "__main__":
    main()
