"""The {catalogue} directive: gpukit's devices, links and sources, as a page."""

from collections.abc import Iterable, Sequence
from html import escape

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

import gpukit as gk
from gpukit.units import GB, GiB, number
from publish import ROOT
from publish.runtime import files_under
from publish.sphinx.directive import raw

_PRECISIONS = ("fp64", "fp32", "fp16", "bf16", "fp8", "fp4")


def _cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return f"<td>{escape(value or '')}</td>"
    return f'<td data-value="{value}" class="text-right">{number(value, 4)}</td>'


def _table(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    body = "".join(
        f'<tr><th scope="row"><a href="#about-{key}">{key}</a></th>{"".join(map(_cell, rest))}</tr>'
        for key, *rest in rows
    )
    head = "".join(f'<th scope="col">{text}</th>' for text in header)
    return (
        '<div class="pst-scrollable-table-container"><table class="table gk-sortable">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _devices() -> str:
    peaks = [f"{dtype.upper()}<br>TFLOP/s" for dtype in _PRECISIONS]
    return _table(
        ["Device", "Year", "Memory<br>GiB", "Bandwidth<br>GB/s", *peaks, "SMs", "Watts"],
        (
            [
                *(d.id, str(d.year), d.memory_bytes / GiB, d.memory_bandwidth / GB),
                *(d.peaks[dtype] / 1e12 if dtype in d.peaks else None for dtype in _PRECISIONS),
                *(d.sm_count, d.power_watts),
            ]
            for d in gk.devices()
        ),
    )


def _links() -> str:
    return _table(
        ["Link", "Kind", "One way<br>GB/s", "Latency<br>µs", "Marketed as"],
        (
            [w.id, w.kind, w.bandwidth / GB, w.latency and w.latency * 1e6, w.marketed_as]
            for w in gk.links()
        ),
    )


def _notes() -> str:
    entries = []
    items: list[gk.Device | gk.Link] = [*gk.devices(), *gk.links()]
    for item in items:
        keys = ", ".join(f'<a href="#source-{key}">{key}</a>' for key in item.sources)
        entries.append(
            f'<dt id="about-{item.id}">{escape(item.name)}</dt>'
            f"<dd>{escape(item.note)} Sources: {keys}.</dd>"
        )
    return f"<dl>{''.join(entries)}</dl>"


def _sources() -> str:
    entries = []
    for source in sorted(gk.published.sources(), key=lambda source: source.key):
        title = escape(source.title)
        linked = f'<a href="{escape(source.url)}">{title}</a>' if source.url else title
        licence = source.licence and f"Licence: {source.licence}"
        text = ". ".join(filter(None, [linked, escape(source.credit or ""), escape(licence or "")]))
        entries.append(f'<dt id="source-{source.key}">{source.key}</dt><dd>{text}.</dd>')
    return f"<dl>{''.join(entries)}</dl>"


class Catalogue(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        for path in [*files_under(ROOT / "gpukit/hardware"), ROOT / "gpukit/data/sources.csv"]:
            self.env.note_dependency(str(path))
        parts = {"devices": _devices, "links": _links, "notes": _notes, "sources": _sources}
        return [raw(parts[self.arguments[0]]())]


def setup(app: Sphinx) -> None:
    app.add_directive("catalogue", Catalogue)
