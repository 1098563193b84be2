"""What charts and figures draw from awkward data."""

import math
import xml.etree.ElementTree as ET

import pytest
from matplotlib.figure import Figure

from gpukit.cuda import Access
from gpukit.notebook import charts, figures, render


def drawn(chart, kind, width=600):
    """The SVG elements of the chart's own marks of one kind, without axes and legends."""
    groups = ET.fromstring(render.svg(chart, width)).iter()
    return [
        mark
        for g in groups
        if g.get("class", "").startswith(f"mark-{kind} role-mark")
        for mark in g
    ]


def x_axis(chart):
    return chart["layer"][0]["encoding"]["x"]


@pytest.mark.parametrize("rows", [1, 4, 32])
@pytest.mark.parametrize(("width", "columns"), [(320, 16), (660, 32)])
def test_the_numbers_of_32_lanes_can_be_read_on_a_phone(rows, width, columns):
    text = [[f"{lane:02}" for lane in range(32)]] * rows
    chart = charts.grid([["lane"] * 32] * rows, text=text, x="bank", y="pass")
    labels = [label for label in drawn(chart, "text", width) if label.get("fill") == "black"]
    assert [label.text for label in labels] == text[0] * rows
    assert min(float(label.get("font-size").removesuffix("px")) for label in labels) >= 11
    places = {tuple(label.get("transform").split(",")) for label in labels}
    assert (len(places), len({across for across, _ in places})) == (32 * rows, columns)


def test_a_wrapped_grid_numbers_each_band_and_drops_its_empty_rows():
    cells = [["lane", *[None] * 31]] * 8
    chart = charts.grid(cells, text=[["10", *[""] * 31]] * 8)
    assert len(drawn(chart, "rect", 320)) == 8 * 16 + 16 + 8  # two bands, and the coloured cells
    numbers = [label.text for label in drawn(chart, "text", 320)[8:]]
    assert numbers == [str(column) for column in range(0, 32, 2)]
    assert len(drawn(chart, "text", 660)) == 8


@pytest.mark.parametrize(
    "chart",
    [
        charts.timeline([("lane", 0, 1, "a"), ("lane", 1, 2, "b")], x="t", kinds=["b"]),
        charts.grid([["a", "b"]], kinds=["b"]),
    ],
)
def test_a_kind_that_was_not_named_still_gets_a_colour(chart):
    assert [mark.get("fill") for mark in drawn(chart, "rect")[-2:]] == [
        figures.ORANGE,
        figures.BLUE,
    ]


def test_a_timeline_shows_what_starts_before_zero():
    assert x_axis(charts.timeline([("lane", -3, 1, "a")], x="t"))["scale"]["domain"][0] == -3


def test_an_axis_below_zero_keeps_its_last_tick():
    chart = charts.lines({"a": [(-3, 1)]}, x=charts.Axis("x", domain=(-4, -1)), y="y")
    assert x_axis(chart)["axis"]["values"][-1] == -1


def test_a_guide_at_infinity_is_left_out():
    never, curve = {"never": math.inf}, {"a": [(1, 1), (2, 2)]}
    assert charts.lines(curve, x="x", y="y", y_guides=never) == charts.lines(curve, x="x", y="y")
    bars = charts.bars({"a": 1}, x="x", guides=never)
    assert x_axis(bars) == x_axis(charts.bars({"a": 1}, x="x"))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: charts.Axis("x", domain=(1, 1)), "domain must be"),
        (lambda: charts.Axis("x", domain=(0, math.nan)), "domain must be"),
        (lambda: charts.Axis("x", log=True, domain=(0, 1)), "above zero"),
        (lambda: charts.bars({"a": math.inf}, x="x"), "got inf for 'a'"),
        (lambda: charts.bars({"a": {"part": math.nan}}, x="x"), "got nan for 'a'"),
        (lambda: charts.log_range(0, 1), "low must be"),
        (lambda: charts.log_range(1, 2, 1), "count must be"),
    ],
)
def test_what_cannot_be_drawn_is_refused_by_name(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_sectors_line_up_with_the_elements_of_a_struct_array():
    """A warp reads the second float of 32 16-byte records, which lie two to a sector."""
    trace = [Access(0, 1, "load", "global", "p", 0, i, i, 16 * i + 4, 4) for i in range(32)]
    axes = Figure().subplots()
    figures.accesses(axes, trace)
    boxes = sorted((box.get_x(), box.get_width()) for box in axes.patches)
    assert boxes == [(2 * sector - 0.5, 2) for sector in range(16)]
