"""A line chart with logarithmic axes, as SVG."""

import math
from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 70, 170, 20, 50
COLOURS = ("#0072b2", "#d55e00", "#009e73")
Point = tuple[float, float]


def _decades(values: Sequence[float]) -> range:
    low = math.floor(math.log10(min(values)))
    return range(low, max(low + 1, math.ceil(math.log10(max(values)))) + 1)


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def line_chart(series: Mapping[str, tuple[Sequence[Point], float]], level: str, across: str, up: str) -> str:
    """Each series has its points, and a dashed line at one height, which `level` names."""
    points = [point for own, _ in series.values() for point in own]
    xs = _decades([x for x, _ in points])
    ys = _decades([y for _, y in points] + [height for _, height in series.values()])
    right, bottom = WIDTH - RIGHT, HEIGHT - BOTTOM

    def x_of(value: float) -> float:
        return LEFT + (right - LEFT) * (math.log10(value) - xs[0]) / (len(xs) - 1)

    def y_of(value: float) -> float:
        return bottom - (bottom - TOP) * (math.log10(value) - ys[0]) / (len(ys) - 1)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif"'
             ' font-size="13">', f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    for tick in (10 ** power for power in xs):
        parts += [f'<path d="M{x_of(tick):.0f} {TOP}V{bottom}" stroke="#ddd"/>',
                  _text(x_of(tick), bottom + 18, f"{tick:,}", 'text-anchor="middle"')]
    for tick in (10 ** power for power in ys):
        parts += [f'<path d="M{LEFT} {y_of(tick):.0f}H{right}" stroke="#ddd"/>',
                  _text(LEFT - 8, y_of(tick) + 4, f"{tick:,}", 'text-anchor="end"')]
    parts += [_text((LEFT + right) / 2, HEIGHT - 10, across, 'text-anchor="middle"'),
              _text(-(TOP + bottom) / 2, 16, up, 'text-anchor="middle" transform="rotate(-90)"')]
    for number, (name, (own, height)) in enumerate(series.items()):
        colour = COLOURS[number % len(COLOURS)]
        line = " ".join(f"{x_of(x):.0f},{y_of(y):.0f}" for x, y in own)
        parts += [f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
                  f'<path d="M{LEFT} {y_of(height):.0f}H{right}" stroke="{colour}" stroke-dasharray="5 4"/>',
                  _text(right + 16, TOP + 14 + 20 * number, name, f'fill="{colour}"')]
    parts.append(_text(right + 16, TOP + 24 + 20 * len(series), f"dashed: {level}", 'fill="#555"'))
    return "\n".join([*parts, "</svg>\n"])
