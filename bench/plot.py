"""Draws curves on logarithmic axes as an SVG file, with no package to install."""

import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

Curves = dict[str, list[tuple[float, float]]]

WIDTH, HEIGHT, COLUMNS = 420, 300, 2
LEFT, RIGHT, TOP, BOTTOM = 60, 20, 34, 48
HEADING = 28
COLOURS = ("#0072b2", "#d55e00", "#009e73")
MOST_TICKS = 8


class Axis:
    """Maps values to pixels, between round numbers that enclose them."""

    def __init__(self, values: list[float], start: float, end: float) -> None:
        least, most = min(values), max(values)
        decades = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 2)
        steps = (1, 2, 5) if most < 100 * least else (1,)
        rounds = [float(f"{step}e{decade}") for decade in decades for step in steps]
        self.low = max(value for value in rounds if value < least)
        self.high = min(value for value in rounds if value > most)
        ticks = [value for value in rounds if self.low <= value <= self.high]
        self.ticks = ticks[:: math.ceil(len(ticks) / MOST_TICKS)]
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def _panel(title: str, curves: Curves, x_name: str, y_name: str) -> Iterator[str]:
    points = [point for curve in curves.values() for point in curve]
    x = Axis([point[0] for point in points], LEFT, WIDTH - RIGHT)
    y = Axis([point[1] for point in points], HEIGHT - BOTTOM, TOP)
    middle = (x.start + x.end) / 2
    yield _text(middle, TOP - 10, title, more='font-weight="bold"')
    yield _text(middle, y.start + 36, x_name)
    yield _text(-(y.start + y.end) / 2, 18, y_name, more='transform="rotate(-90)"')
    for tick in x.ticks:
        yield f'<path d="M{x(tick)} {y.start}V{y.end}" stroke="#ddd"/>'
        yield _text(x(tick), y.start + 16, f"{tick:.0e}".replace("e-0", "e-").removesuffix("e+00"))
    for tick in y.ticks:
        yield f'<path d="M{x.start} {y(tick)}H{x.end}" stroke="#ddd"/>'
        yield _text(x.start - 6, y(tick) + 4, f"{tick:g}", "end")
    yield f'<path d="M{x.start} {y.end}V{y.start}H{x.end}V{y.end}Z" fill="none" stroke="#888"/>'
    for row, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[row % len(COLOURS)]
        corners = " ".join(f"{x(across)},{y(up)}" for across, up in curve)
        yield f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for across, up in curve:
            yield f'<circle cx="{x(across)}" cy="{y(up)}" r="3" fill="{colour}"/>'
        yield _text(x.end - 8, y.end + 16 * (row + 1), name, "end", f'fill="{colour}"')


def write(path: Path, heading: str, panels: dict[str, Curves], x_name: str, y_name: str) -> None:
    width, height = WIDTH * COLUMNS, HEADING + HEIGHT * math.ceil(len(panels) / COLUMNS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width}" height="{height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(width / 2, HEADING - 8, heading, more='font-size="14"'),
    ]
    for place, (title, curves) in enumerate(panels.items()):
        row, column = divmod(place, COLUMNS)
        lines.append(f'<g transform="translate({column * WIDTH} {HEADING + row * HEIGHT})">')
        lines += [*_panel(title, curves, x_name, y_name), "</g>"]
    path.write_text("\n".join([*lines, "</svg>\n"]), encoding="utf-8")
