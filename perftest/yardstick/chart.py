"""Draws rows of panels as an SVG. A panel has microseconds on a logarithmic axis, against labels."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from xml.sax.saxutils import escape

PANEL_WIDTH, PANEL_HEIGHT = 150, 170
GAP_X, GAP_Y = 12, 56
LEFT, TOP = 62, 78
MOST_LABELS = 5
COLOURS = ["#0b66c3", "#c2570c", "#2b8a3e", "#868e96"]


class Panel(NamedTuple):
    title: str
    times: dict[str, dict[str, float]]  # by the label on the x axis, and then by series
    is_curve: bool = True


def size_label(size: int) -> str:
    for unit, suffix in ((1 << 20, "M"), (1 << 10, "K")):
        if size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def draw_panel(panel: Panel, series: list[str], decades: range, with_axis: bool) -> Iterator[str]:
    def y_of(us: float) -> float:
        return PANEL_HEIGHT * (decades[-1] - math.log10(us)) / (len(decades) - 1)

    x_of = {label: PANEL_WIDTH * (i + 0.5) / len(panel.times) for i, label in enumerate(panel.times)}
    yield text(PANEL_WIDTH / 2, -8, panel.title, style='font-weight="bold"')
    for decade in decades:
        y = y_of(10.0**decade)
        yield f'<path d="M0 {y:.1f}H{PANEL_WIDTH}" stroke="#ddd"/>'
        if with_axis:
            yield text(-5, y + 4, f"{10.0**decade:g} µs", "end")
    for label in list(x_of)[:: max(1, math.ceil(len(x_of) / MOST_LABELS))]:
        yield text(x_of[label], PANEL_HEIGHT + 15, label)
    for name, colour in zip(series, COLOURS, strict=False):
        points = [(x_of[label], y_of(us[name])) for label, us in panel.times.items() if name in us]
        if panel.is_curve:
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        for x, y in points:
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2" fill="{colour}"/>'


def draw(lines: list[list[Panel]], series: list[str], pes: int, title: str) -> Iterator[str]:
    width = LEFT + max(map(len, lines)) * (PANEL_WIDTH + GAP_X)
    height = TOP + len(lines) * (PANEL_HEIGHT + GAP_Y) - 25
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#222">'
    )
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(LEFT, 22, title, "start", 'font-size="15" font-weight="bold"')
    yield text(LEFT, 42, f"Time of one call on {pes} PEs, by bytes passed to it. Lower is better.", "start")
    for i, (name, colour) in enumerate(zip(series, COLOURS, strict=False)):
        x = width - 30 - 90 * (len(series) - i)
        yield text(x, 42, f"● {name}", "start", f'fill="{colour}" font-size="13"')
    for line, panels in enumerate(lines):
        logs = [math.log10(us) for panel in panels for point in panel.times.values() for us in point.values()]
        if not logs:
            raise ValueError(f"there are no rows for '{panels[-1].title}' on {pes} PEs")
        decades = range(math.floor(min(logs)), math.floor(max(logs)) + 2)
        for column, panel in enumerate(panels):
            x, y = LEFT + column * (PANEL_WIDTH + GAP_X), TOP + line * (PANEL_HEIGHT + GAP_Y)
            yield f'<g transform="translate({x} {y})">'
            yield from draw_panel(panel, series, decades, column == 0)
            yield "</g>"
    yield "</svg>"


def svg_of(lines: list[list[Panel]], series: list[str], pes: int, title: str) -> str:
    return "\n".join(draw(lines, series, pes, title)) + "\n"
