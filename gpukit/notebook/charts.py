"""Charts for explorers, as Vega-Lite specifications."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gpukit import _check, units
from gpukit.notebook import labels, palette

__all__ = ["Axis", "bars", "grid", "lines", "log_range", "timeline"]

Chart = dict[str, Any]
Points = Iterable[tuple[float, float]]

_INK = "currentColor"
_DASHES = ([1, 0], [7, 3], [2, 3], [9, 3, 2, 3])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
_FOLD = 16  # the columns of numbers that can be read across a phone
_TEXT = {"labelColor": _INK, "titleColor": _INK, "labelFontSize": 12, "titleFontSize": 13}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        "titleFontWeight": "normal",
        "domainColor": palette.GREY,
        "tickColor": palette.GREY,
        "gridColor": palette.GREY,
        "gridOpacity": 0.2,
    },
    "legend": {
        **_TEXT,
        "orient": "top",
        "title": None,
        "labelLimit": 260,
        "symbolOpacity": 1,
        "layout": {"top": {"direction": "vertical", "margin": 3, "offset": 10}},
    },
    "text": {"color": _INK, "fontSize": 12},
    "title": {"color": _INK, "fontSize": 13, "anchor": "start"},
}


@dataclass(frozen=True)
class Axis:
    """A numeric axis. Fix `domain`, so that a slider moves the data and not the frame."""

    title: str
    _: KW_ONLY
    log: bool = False
    domain: tuple[float, float] | None = None
    show: Callable[[float], str] = units.number
    """Writes a tick's label, such as `units.seconds`."""
    ticks: Sequence[float] | None = None

    def __post_init__(self) -> None:
        least = 0 if self.log else -math.inf
        if self.domain and not least < self.domain[0] < self.domain[1] < math.inf:
            wanted = "two finite, rising numbers" + " above zero" * self.log
            raise ValueError(f"domain must be {wanted}, got {self.domain}")

    def _ticks(self, low: float, high: float) -> list[float]:
        if self.log:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            steps = (1, 2, 5) if high / low < 200 else (1,)
            stride = 1 if len(powers) <= 8 else 2 if len(powers) <= 10 else 3
            found = [float(f"{s}e{p}") for p in powers if p % stride == 0 for s in steps]
        else:
            rough = (high - low) / 6
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(s * power for s in (1, 2, 5, 10) if s * power >= rough)
            found = [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]
        low, high = low - abs(low) / 1e9, high + abs(high) / 1e9
        return [float(f"{t:.12g}") for t in found if low <= t <= high]

    def _domain(self, values: Sequence[float]) -> tuple[float, float]:
        if self.domain:
            return self.domain
        values = [value for value in values if math.isfinite(value)]
        if self.log:
            drawn = [value for value in values if value > 0] or [1]
            return min(drawn) / 1.3, max(drawn) * 1.3
        low, high = min([0, *values]), max([0, *values])
        return low, (low + (high - low) * 1.04 if high > low else low + 1)

    def _encode(self, field: str, values: Sequence[float]) -> Chart:
        low, high = self._domain(values)
        ticks = list(self.ticks or self._ticks(low, high))
        labels = json.dumps([self.show(tick) for tick in ticks])
        return {
            "field": field,
            "type": "quantitative",
            "scale": {"type": "log" if self.log else "linear", "domain": [low, high]},
            "axis": {
                "title": self.title,
                "values": ticks,
                "labelExpr": f"{labels}[indexof({json.dumps(ticks)}, datum.value)]",
                "labelOverlap": "parity",
                "labelSeparation": 6,
            },
        }


def log_range(low: float, high: float, count: int = 60) -> list[float]:
    """Evenly spaced values for a logarithmic axis, both ends included."""
    _check.positive("low", low)
    _check.positive("high", high)
    count = _check.count("count", count, 2)
    return [low, *(low * (high / low) ** (i / (count - 1)) for i in range(1, count - 1)), high]


def _axis(axis: Axis | str) -> Axis:
    return axis if isinstance(axis, Axis) else Axis(axis)


def _by_name(names: Sequence[str], styles: Sequence[Any], *, legend: bool = True) -> Chart:
    """Give each name a colour, dash or shape. The legend wraps to the chart's `span`."""
    entry = 7 * max(map(len, names), default=0) + 36
    return {
        "field": "name",
        "type": "nominal",
        "scale": {"domain": names, "range": [styles[i % len(styles)] for i in range(len(names))]},
        "legend": {"columns": {"expr": f"max(1, floor((span - 70) / {entry}))"}}
        if legend
        else None,
    }


def _kinds(first: Sequence[str] | None, rows: Sequence[Chart]) -> list[str]:
    """Every name needs a colour, or its marks are not drawn."""
    return list(dict.fromkeys([*(first or ()), *(row["name"] for row in rows)]))


def _layer(rows: Sequence[Chart], mark: Chart, **encoding: Chart) -> Chart:
    return {"data": {"values": rows}, "mark": {"aria": False, **mark}, "encoding": encoding}


def _chart(layers: Sequence[Chart], height: float | Chart, title: str) -> Chart:
    """Whoever draws the chart sets `width` and the `span` parameter to the room that it has."""
    return {
        **({"title": title} if title else {}),
        "params": [{"name": "span", "value": 600}],
        "width": 600,
        "height": height,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "background": None,
        "layer": [layer for layer in layers if layer["data"]["values"]],
        "config": _CONFIG,
    }


def _beside(field: str, channel: str = "x") -> Chart:
    """Text properties that put a label on the side of its point that has more room."""
    right = f"scale('{channel}', datum.{field}) > width / 2"
    return {"align": {"expr": f"{right} ? 'right' : 'left'"}, "dx": {"expr": f"{right} ? -8 : 8"}}


_PLACED = {
    "align": {"expr": "['right', 'center', 'left'][datum.side + 1]"},
    "dx": {"expr": "8 * datum.side"},
    "dy": {"expr": "-datum.rise"},
}


def _guide_rows(marks: Mapping[str, float] | None, channel: str, encoding: Chart) -> list[Chart]:
    """Guides that are off the axis are left out."""
    low, high = encoding["scale"]["domain"]
    rows = [{channel: v, "name": name} for name, v in (marks or {}).items() if low <= v <= high]
    return [{**row, "drop": 7 + 14 * index} for index, row in enumerate(rows)]


def _guides(rows: Sequence[Chart], channel: str, encoding: Chart) -> list[Chart]:
    """Labelled dotted rules at values of one axis."""
    place = (
        {**_beside("x"), "y": {"expr": "datum.drop"}}
        if channel == "x"
        else {**_PLACED, "x": {"expr": "datum.side > 0 ? 0 : width"}}
    )
    rule = {"type": "rule", "color": _INK, "strokeDash": [2, 3], "opacity": 0.7}
    return [
        _layer(rows, rule, **{channel: encoding}),
        _layer(rows, {"type": "text", **place}, text={"field": "name"}, **{channel: encoding}),
    ]


def lines(
    series: Mapping[str, Points],
    *,
    x: Axis | str,
    y: Axis | str,
    points: Mapping[str, Points] | None = None,
    here: Mapping[str, tuple[float, float]] | None = None,
    x_guides: Mapping[str, float] | None = None,
    y_guides: Mapping[str, float] | None = None,
    title: str = "",
    height: int = 260,
) -> Chart:
    """Curves for estimates, `points` for measurements, and labelled dots for the setting `here`."""
    x, y = _axis(x), _axis(y)

    def rows(groups: Mapping[str, Points]) -> list[Chart]:
        return [
            {"name": name, "x": a, "y": b}
            for name, pairs in groups.items()
            for a, b in pairs
            if math.isfinite(a + b) and (a > 0 or not x.log) and (b > 0 or not y.log)
        ]

    curves, dots = rows(series), rows(points or {})
    marked = rows({name: [pair] for name, pair in (here or {}).items()})
    drawn = curves + dots + marked
    across = x._encode("x", [row["x"] for row in drawn] + list((x_guides or {}).values()))
    up = y._encode("y", [row["y"] for row in drawn] + list((y_guides or {}).values()))
    (left, right), (bottom, top) = across["scale"]["domain"], up["scale"]["domain"]
    marked = [row for row in marked if left <= row["x"] <= right and bottom <= row["y"] <= top]

    uprights, levels = _guide_rows(x_guides, "x", across), _guide_rows(y_guides, "y", up)
    labels.place(marked, uprights, levels, curves, dots, across=across, up=up, height=height)

    # Points that share a curve's name share its colour, and its entry in the legend.
    names = list(dict.fromkeys([*series, *(points or {})]))
    colours = {name: palette.SERIES[i % len(palette.SERIES)] for i, name in enumerate(names)}

    def styled(group: list[str], channel: str, styles: Sequence[Any], legend: bool) -> Chart:
        own = [colours[name] for name in group]
        return {
            "color": _by_name(group, own, legend=legend),
            channel: _by_name(group, styles, legend=legend),
        }

    layers = [
        _layer(
            dots,
            {"type": "point", "clip": True, "size": 36, "opacity": 0.8},
            x=across,
            y=up,
            **styled(list(points or {}), "shape", _SHAPES, len(names) > len(series)),
        ),
        _layer(
            curves,
            {"type": "line", "clip": True, "strokeWidth": 2.2, "strokeJoin": "round"},
            x=across,
            y=up,
            **styled(list(series), "strokeDash", _DASHES, len(names) > 1),
        ),
        *_guides(uprights, "x", across),
        *_guides(levels, "y", up),
        _layer(marked, {"type": "circle", "color": _INK, "size": 90, "opacity": 1}, x=across, y=up),
        _layer(
            marked,
            {"type": "text", **_PLACED, "fontWeight": "bold"},
            x=across,
            y=up,
            text={"field": "name"},
        ),
    ]
    apart = {"scale": dict.fromkeys(("color", "shape", "strokeDash"), "independent")}
    return {**_chart(layers, height, title), "resolve": apart}


def _lanes(names: Iterable[str]) -> Chart:
    return {
        "field": "lane",
        "type": "nominal",
        "scale": {"domain": list(dict.fromkeys(names))},
        "axis": {"title": None, "ticks": False, "labelPadding": 6, "labelLimit": 150},
    }


def bars(
    values: Mapping[str, float] | Mapping[str, Mapping[str, float]],
    *,
    x: Axis | str,
    guides: Mapping[str, float] | None = None,
    title: str = "",
) -> Chart:
    """Horizontal bars with their totals. A mapping in place of a value stacks its parts."""
    axis = _axis(x)
    rows: list[Chart] = []
    totals: list[Chart] = []
    for lane, value in values.items():
        end = 0.0
        for name, part in (value if isinstance(value, Mapping) else {"": value}).items():
            if not math.isfinite(part):
                raise ValueError(f"values must be finite, got {part} for {lane!r}")
            rows.append({"lane": lane, "name": name, "start": end, "x": end + part})
            end += part
        totals.append({"lane": lane, "x": end, "text": axis.show(end)})
    ends = [row["x"] for row in totals] + list(filter(math.isfinite, (guides or {}).values()))
    room = [max(ends, default=1) * 1.25] + ([min(filter(None, ends), default=1) / 3] * axis.log)
    across = axis._encode("x", ends + room)
    low, high = across["scale"]["domain"]
    for row in rows + totals:
        row.update({key: min(max(row[key], low), high) for key in ("start", "x") if key in row})

    names = list(dict.fromkeys(str(row["name"]) for row in rows))
    lanes, colour = _lanes(values), _by_name(names, palette.SERIES, legend=len(names) > 1)
    if guides:  # an empty lane at the top gives the guides' labels room
        lanes["scale"]["domain"].insert(0, "")
    crowded = "scale('x', datum.x) > width - 7 * length(datum.text)"
    label = {
        "type": "text",
        "align": {"expr": f"{crowded} ? 'right' : 'left'"},
        "dx": {"expr": f"{crowded} ? -4 : 4"},
        "fill": {"expr": f"{crowded} ? 'black' : '{_INK}'"},
    }
    layers = [
        _layer(rows, {"type": "bar"}, x=across, x2={"field": "start"}, y=lanes, color=colour),
        _layer(totals, label, x=across, y=lanes, text={"field": "text"}),
        *_guides(_guide_rows(guides, "x", across), "x", across),
    ]
    return _chart(layers, 28 * len(lanes["scale"]["domain"]), title)


def timeline(
    spans: Iterable[tuple[str, float, float, str]],
    *,
    x: Axis | str,
    kinds: Sequence[str] | None = None,
    title: str = "",
) -> Chart:
    """A lane for each resource, from (lane, start, end, kind). `kinds` fixes the colours' order."""
    rows: list[Chart] = [{"lane": a, "x": b, "end": c, "name": d} for a, b, c, d in spans]
    lanes = _lanes(row["lane"] for row in rows)
    across = _axis(x)._encode("x", [row[end] for row in rows for end in ("x", "end")])
    colour = _by_name(_kinds(kinds, rows), palette.SERIES)
    shared = {"x": across, "x2": {"field": "end"}, "y": lanes, "color": colour}
    # A span thinner than its outline would lose its colour, so it is drawn again in that colour.
    low, high = across["scale"]["domain"]
    thin = [row for row in rows if 0 < row["end"] - row["x"] < (high - low) / 500]
    bar = {"type": "bar", "clip": True}
    layers = [
        _layer(rows, {**bar, "stroke": _INK, "strokeWidth": 0.4}, **shared),
        _layer(thin, {**bar, "strokeWidth": 1}, **shared, stroke={**colour, "legend": None}),
    ]
    count = len(lanes["scale"]["domain"])
    return _chart(layers, count * (26 if count <= 10 else 15), title)


def grid(
    cells: Sequence[Sequence[str | None]],
    *,
    x: str = "",
    y: str = "",
    kinds: Sequence[str] | None = None,
    text: Sequence[Sequence[object]] | None = None,
    title: str = "",
) -> Chart:
    """Rows of cells coloured by kind, such as lanes or banks. None is an empty, outlined cell.

    Where the text would be too small to read, the columns wrap, 16 at a time.
    """
    rows: list[Chart] = [
        {"x": j, "y": i, "name": kind, "text": str(text[i][j]) if text else ""}
        for i, row in enumerate(cells)
        for j, kind in enumerate(row)
    ]
    filled = [row for row in rows if row["name"] is not None]
    place: Chart = {
        channel: {
            "field": channel,
            "type": "ordinal",
            "scale": {"paddingInner": 0.08},
            "axis": {"title": name or None, "labelAngle": 0, "labelOverlap": "parity"},
        }
        for channel, name in (("x", x), ("y", y))
    }
    longest = max([1, *(len(row["text"]) for row in rows)])
    size = {"expr": f"min(12, 0.8 * bandwidth('y'), 1.7 * bandwidth('x') / {longest})"}
    ink = {"expr": f"datum.name == null ? '{_INK}' : 'black'"}
    colour = _by_name(_kinds(kinds, filled), palette.SERIES)
    layers = [
        _layer(rows, {"type": "rect", "fill": palette.GREY, "opacity": 0.15}, **place),
        _layer(filled, {"type": "rect"}, color=colour, **place),
        _layer(
            [row for row in rows if row["text"]],
            {"type": "text", "fontSize": size, "fill": ink},
            text={"field": "text"},
            **place,
        ),
    ]
    columns = max(map(len, cells), default=0)
    if columns > _FOLD:
        narrow = f"(span - 50 < {5.5 * longest * columns})"  # the text would be under 9 pixels
        layers = _wrapped(layers, place, narrow, columns, len(cells))
    step = max(15 if text else 0, min(22, 360 / max(1, len(cells))))
    return _chart(layers, {"step": step}, title)


def _wrapped(
    layers: list[Chart], place: Chart, narrow: str, columns: int, rows: int
) -> list[Chart]:
    """While the expression `narrow` holds, stack a grid's columns in bands, each with its numbers.

    This changes the axes in `place`, which the layers share.
    """
    hidden = {"expr": f"{narrow} ? 0 : 1"}
    place["x"]["axis"] |= {"tickOpacity": hidden, "domainOpacity": hidden}
    place["x"]["axis"]["labelExpr"] = f"{narrow} ? '' : datum.value"
    row = f"datum.value % {rows + 1}"
    place["y"]["axis"] |= {"labelExpr": f"{row} < {rows} ? {row} : ''", "tickOpacity": hidden}
    numbers = [{"x": j, "y": rows, "text": j} for j in range(0, columns, 2)]
    ruler = _layer(numbers, {"type": "text", "dy": -3}, text={"field": "text"}, **place)
    moves = [
        {"calculate": f"datum.y + {narrow} * floor(datum.x / {_FOLD}) * {rows + 1}", "as": "y"},
        {"calculate": f"{narrow} ? datum.x % {_FOLD} : datum.x", "as": "x"},
    ]
    depths = [0] * math.ceil(columns / _FOLD)  # a band ends with the last row that holds something
    for cell in layers[0]["data"]["values"]:
        if cell["name"] is not None or cell["text"]:
            depths[cell["x"] // _FOLD] = cell["y"]
    needed = {"filter": f"!{narrow} || datum.y <= {depths}[floor(datum.x / {_FOLD})]"}
    shown = [{**layer, "transform": [needed, *moves]} for layer in layers]
    return [*shown, {**ruler, "transform": [{"filter": narrow}, *moves]}]
