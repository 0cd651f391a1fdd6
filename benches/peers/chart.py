"""Results as an SVG dot plot: a row per workload, time on a logarithmic axis."""

import math
from html import escape

from results import NAMES, Results
from workloads import Workload

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {"opkiln": "#000000", "burn": "#d55e00", "ort": "#0072b2", "torch": "#009e73"}
WIDTH, LEFT, RIGHT, TOP, ROW = 820, 170, 40, 96, 20
# Times further than this many doublings from the row's base are drawn at the edge.
MAX_OCTAVES = 6


def _text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="{colour}"/>'


def _dot(x: float, y: float, impl: str) -> str:
    # opkiln is a ring, so that it shows around a peer with the same time.
    paint = 'r="6" fill="none" stroke' if impl == "opkiln" else 'r="4" fill'
    return f'<circle cx="{x:.1f}" cy="{y}" {paint}="{COLOURS[impl]}"/>'


def _octaves(results: Results, workload_id: str) -> dict[str, float]:
    """The log2 of each time over opkiln's, or over the fastest where it has none."""
    times = {i: time for i in NAMES if (time := results.micros(workload_id, i))}
    base = times.get("opkiln") or min(times.values(), default=1.0)
    return {impl: math.log2(time / base) for impl, time in times.items()}


def svg(results: Results, selected: list[Workload]) -> str:
    rows = {w.id: row for w in selected if (row := _octaves(results, w.id))}
    values = [value for row in rows.values() for value in row.values()]
    low = max(math.floor(min([-1.0, *values])), -MAX_OCTAVES)
    high = min(math.ceil(max([1.0, *values])), MAX_OCTAVES)
    bottom = TOP + ROW * len(rows)

    def x_of(octaves: float) -> float:
        share = (min(max(octaves, low), high) - low) / (high - low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    has_opkiln = any("opkiln" in row for row in rows.values())
    title = f"Time relative to {'opkiln' if has_opkiln else 'the fastest'}"
    if adapter := next(iter(results.adapters.values()), None):
        title += f" on {adapter}"
    parts = [_text(LEFT, 24, f"{title} (further right is slower)")]
    for index, (impl, name) in enumerate(NAMES.items()):
        x: float = LEFT + 6 + 130 * index
        parts += [_dot(x, 48, impl), _text(x + 12, 52, name)]
    for octave in range(low, high + 1):
        x, colour = x_of(octave), "#ddd" if octave else "#666"
        label = f"{2**octave}x" if octave >= 0 else f"1/{2**-octave}"
        parts.append(_line(x, TOP - 10, x, bottom - 10, colour))
        parts.append(_text(x, TOP - 16, label, "middle"))
    for index, (workload_id, row) in enumerate(rows.items()):
        y = TOP + ROW * index
        parts.append(_line(LEFT, y, WIDTH - RIGHT, y, "#eee"))
        parts.append(_text(LEFT - 14, y + 4, workload_id, "end"))
        parts += [_dot(x_of(octaves), y, impl) for impl, octaves in row.items()]
        for octaves in row.values():
            if octaves > high:
                parts.append(_text(x_of(high) + 8, y + 4, ">"))
            elif octaves < low:
                parts.append(_text(x_of(low) - 5, y + 4, "<", "end"))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom}"'
        f' font-family="sans-serif" font-size="13">\n<title>{escape(title)}</title>\n'
        '<rect width="100%" height="100%" fill="#fff"/>'
    )
    return "\n".join([head, *parts, "</svg>\n"])
