"""Finds places for a line chart's labels, clear of its curves and of each other."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

_Spot = tuple[float, float]  # a share of the plot's width, and pixels up from its bottom
_Stroke = tuple[_Spot, _Spot]

_PLOT_WIDTHS = (190, 250, 560)  # pixels between the axes: two on phones, one on a desktop
# Places for a point's label, best first: a side (left is -1, centred is 0) and pixels up.
_AROUND = [(1, 11), (-1, 11), (1, -13), (-1, -13), (1, 0), (-1, 0), (0, 16), (0, -17)]


def _share(value: float, encoding: dict[str, Any]) -> float:
    """How far along its axis a value lies, from 0 to 1."""
    ruler: Callable[[float], float] = math.log if encoding["scale"]["type"] == "log" else float
    low, high = map(ruler, encoding["scale"]["domain"])
    return (ruler(value) - low) / (high - low)


def _crossings(strokes: Iterable[_Stroke], low: float, high: float) -> list[list[float]]:
    """From where to where, across the plot, each stroke lies between two heights."""
    found = []
    for (x0, y0), (x1, y1) in strokes:
        if (y0 > low or y1 > low) and (y0 < high or y1 < high):
            ends = [0, 1] if y0 == y1 else [(y - y0) / (y1 - y0) for y in (low, high)]
            found.append(sorted(x0 + (x1 - x0) * min(max(end, 0), 1) for end in ends))
    return found


def _clearest(
    text: str, places: Sequence[tuple[_Spot, int, int]], strokes: list[_Stroke], height: int
) -> dict[str, Any]:
    """Of the places (point, side, pixels up), the first where a label covers the fewest strokes.

    The label joins `strokes`, so that later labels avoid it.
    """

    def extent(at: float, side: int, width: int) -> tuple[float, float]:
        length = 6.5 * len(text)
        start = at + (8 * side + length * (side - 1) / 2) / width
        return start, start + length / width

    def cost(place: tuple[_Spot, int, int]) -> float:
        (at, level), side, rise = place
        crossings = _crossings(strokes, level + rise - 6, level + rise + 6)
        total = 0.0 if 5 <= level + rise <= height - 5 else 100.0
        for width in _PLOT_WIDTHS:
            start, end = extent(at, side, width)
            total += any(a < end and b > start for a, b in crossings)
            total += width * max(0, -start, end - 1)
        return total

    (at, level), side, rise = min(places, key=cost)
    start, end = extent(at, side, _PLOT_WIDTHS[0])
    strokes += [((start, level + rise + edge), (end, level + rise + edge)) for edge in (-5, 5)]
    return {"side": side, "rise": rise}


def place(
    marked: list[dict[str, Any]],
    uprights: list[dict[str, Any]],
    levels: list[dict[str, Any]],
    curves: list[dict[str, Any]],
    dots: list[dict[str, Any]],
    *,
    across: dict[str, Any],
    up: dict[str, Any],
    height: int,
) -> None:
    """Give each marked point and each level guide a "side" and a "rise" for its label."""
    (left, right), (bottom, _) = across["scale"]["domain"], up["scale"]["domain"]

    def spot(row: dict[str, Any]) -> _Spot:
        return _share(row["x"], across), height * _share(row["y"], up)

    strokes: list[_Stroke] = [(spot(row), spot(row)) for row in dots + marked]
    for _, curve in groupby(curves, key=lambda row: row["name"]):
        strokes += pairwise(sorted(map(spot, curve), key=lambda point: point[0]))
    for row in uprights:
        foot = spot({**row, "y": bottom})
        strokes.append((foot, (foot[0], height)))
        side = -1 if foot[0] > 0.5 else 1
        _clearest(row["name"], [(foot, side, height - row["drop"])], strokes, height)
    for row in levels:
        start, end = spot({**row, "x": left}), spot({**row, "x": right})
        strokes.append((start, end))
        corners = [(start, 1, 7), (end, -1, 7), (start, 1, -9), (end, -1, -9)]
        row |= _clearest(row["name"], corners, strokes, height)
    for row in marked:
        row |= _clearest(row["name"], [(spot(row), *way) for way in _AROUND], strokes, height)
