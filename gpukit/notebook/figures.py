"""The house style for matplotlib figures, and the drawing that several chapters share.

Its colours are `BLUE`, `ORANGE`, `GREEN`, `RED`, `PURPLE`, `SKY`, `GREY` and, for text, `INK`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.rcsetup import cycler

import gpukit as gk
from gpukit import _check
from gpukit.hardware import DeviceLike
from gpukit.notebook.palette import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SERIES, SKY

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "INK",
    "ORANGE",
    "PURPLE",
    "RED",
    "SKY",
    "accesses",
    "arrow",
    "box",
    "canvas",
    "label",
    "new",
    "roofline",
    "ticks",
    "tint",
]

INK = "#1f2328"
_WIDTH = 6.0  # inches: at this width, 10-point text can still be read on a phone
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.dpi": 100,
    "font.size": 10.5,
    "grid.alpha": 0.2,
    "grid.color": GREY,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "svg.hashsalt": "gpukit",
    "text.color": INK,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}

Point = tuple[float, float]


def new(rows: int = 1, columns: int = 1, *, height: float = 3.6, **options: Any) -> Any:
    """`plt.subplots` in the house style and width. End the cell with `plt.show()`."""
    plt.rcParams.update(_STYLE)
    made = plt.subplots(rows, columns, figsize=(_WIDTH, height), layout="constrained", **options)
    if "inline" in plt.get_backend():
        from IPython.core.getipython import get_ipython
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        set_matplotlib_formats("svg")  # type: ignore[no-untyped-call]
        shell: Any = get_ipython()
        shell.display_formatter.formatters["text/plain"].for_type(
            Figure,
            lambda _figure, printer, _cycle: printer.text("[Figure: run this cell to draw it]"),
        )
    return made


def canvas(width: float, height: float) -> Axes:
    """A blank sheet for a diagram, `width` by `height` square units from the bottom left."""
    axes: Axes = new(height=_WIDTH * height / width)[1]
    axes.set(xlim=(0, width), ylim=(0, height), aspect="equal")
    axes.axis("off")
    return axes


def tint(colour: str, strength: float = 0.22) -> tuple[float, ...]:
    """A pale version of a colour, for text to stand on."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(colour))


def box(
    axes: Axes, corner: Point, width: float, height: float, text: str = "", colour: str = BLUE
) -> None:
    """A tinted rectangle from its bottom-left corner, with text at its centre."""
    face: Any = tint(colour)
    axes.add_patch(Rectangle(corner, width, height, fc=face, ec=colour, lw=1.1, clip_on=False))
    axes.text(
        corner[0] + width / 2, corner[1] + height / 2, text, ha="center", va="center", size=10
    )


def arrow(axes: Axes, start: Point, end: Point, colour: str = INK, **style: Any) -> None:
    """An arrow. `arrowstyle="<|-|>"` gives it two heads, and `lw` another weight."""
    props = {"arrowstyle": "-|>", "color": colour, "lw": 1.2, "shrinkA": 0, "shrinkB": 0, **style}
    axes.annotate("", end, start, arrowprops=props)


def label(axes: Axes, text: str, point: Point, offset: Point = (6, 0), **style: Any) -> None:
    """Text `offset` points away from a data point, and aligned away from it."""
    across, up = offset
    align = {
        "ha": "left" if across > 0 else "right" if across < 0 else "center",
        "va": "bottom" if up > 0 else "top" if up < 0 else "center",
    }
    options: dict[str, Any] = {"size": 10, **align, **style}
    axes.annotate(text, point, offset, textcoords="offset points", **options)


def ticks(
    axis: Axis, show: Callable[[float], str] = gk.units.number, at: Sequence[float] | None = None
) -> None:
    """Label an axis with `show`, such as `units.seconds`. Call it after setting a log scale."""
    if at is not None:
        axis.set_major_locator(ticker.FixedLocator(at))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _position: show(value)))
    axis.set_minor_locator(ticker.NullLocator())


def roofline(
    axes: Axes, device: DeviceLike, dtype: str, span: Point = (0.1, 1e4), **style: Any
) -> None:
    """Draw one roof on logarithmic axes of FLOP per byte and TFLOP/s."""
    ridge = gk.roofline.ridge(device, dtype)
    corners = [span[0], min(max(ridge, span[0]), span[1]), span[1]]
    rates = [gk.roofline.attainable(x, device=device, dtype=dtype) / 1e12 for x in corners]
    axes.loglog(corners, rates, **style)
    axes.set(xlim=span, xlabel="arithmetic intensity (FLOP per byte)", ylabel="TFLOP/s")
    ticks(axes.xaxis)
    ticks(axes.yaxis)


def accesses(axes: Axes, trace: Sequence[Any], *, by: str = "element") -> None:
    """Draw which thread touched what, from part of a kernel report's `trace`.

    Threads run along the top, in the order given. Below are the elements with each 32-byte
    sector that was touched outlined, or with `by="bank"`, shared memory's banks.
    """
    if not trace:
        raise ValueError("trace is empty: launch with trace=True, and check what you filtered by")
    places = [getattr(access, _check.choice("by", by, ("element", "bank"))) for access in trace]
    if by == "bank":
        cells = {(bank, 1.0) for bank in places}
        low, high = 0.0, 32.0
    else:
        # An access to a struct's field lies part of the way into its element.
        sizes = (access.offset // access.element for access in trace if access.element)
        element_bytes = min(sizes, default=max(access.offset + access.nbytes for access in trace))
        cells = {(a.sector * 32 / element_bytes, 32 / element_bytes) for a in trace}
        low, high = min(cells)[0], sum(max(cells))
    tops = [low + (high - low) * (i + 0.5) / len(trace) for i in range(len(trace))]
    for top, place in zip(tops, places, strict=True):
        axes.plot([top, place], [1, 0.18], color=BLUE, lw=0.8)
    axes.plot(tops, [1] * len(tops), "o", color=BLUE, ms=3.5)
    for start, width in cells:
        face: Any = tint(ORANGE, 0.35)
        axes.add_patch(Rectangle((start - 0.5, 0), width, 0.18, fc=face, ec=ORANGE, lw=0.8))
    margin = (high - low) / 100
    axes.set(xlim=(low - 0.5 - margin, high + margin), ylim=(-0.02, 1.08), xlabel=by)
    axes.set_yticks([0.09, 1], ["banks" if by == "bank" else "sectors", "threads"])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(8, steps=[1, 2, 4, 8], integer=True))
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(False)
