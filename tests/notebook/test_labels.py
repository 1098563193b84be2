"""Where a line chart puts its labels."""

import pytest

from gpukit.notebook import charts


@pytest.mark.parametrize(
    ("curve", "dot", "side", "above"),
    [
        ([(0, 10), (10, 0)], (5, 5), 1, True),
        ([(0, 0), (10, 10)], (5, 5), -1, True),
        ([(0, 10), (10, 10)], (10, 10), -1, False),
    ],
    ids=["falling", "rising", "top right corner"],
)
def test_a_label_keeps_off_its_curve_and_inside_the_plot(curve, dot, side, above):
    axis = charts.Axis("", domain=(0, 10))
    chart = charts.lines({"curve": curve}, x=axis, y=axis, here={"here": dot})
    (label,) = chart["layer"][-1]["data"]["values"]
    assert (label["side"], label["rise"] > 0) == (side, above)
