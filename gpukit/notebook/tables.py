"""Small tables that read well in a terminal, a notebook and a page."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real

from gpukit import units

_QUANTITY = re.compile(r"[-−+$]?[\d.,]+\s?\S{0,9}|–")


@dataclass(frozen=True, repr=False)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def _numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [i > 0 and all(_QUANTITY.fullmatch(r[i]) for r in self.rows) for i in columns]

    def __repr__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        formats = [f"{'>' if n else '<'}{w}" for n, w in zip(self._numeric(), widths, strict=True)]
        return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        styles = [
            "text-align:right;white-space:nowrap" if numeric else "text-align:left"
            for numeric in self._numeric()
        ]

        def line(cells: Sequence[str], tag: str) -> str:
            pairs = zip(cells, styles, strict=True)
            return (
                f"<tr>{''.join(f'<{tag} style={s!r}>{escape(c)}</{tag}>' for c, s in pairs)}</tr>"
            )

        return (
            '<table class="gk-table tex2jax_ignore mathjax_ignore">'
            f"<thead>{line(self.header, 'th')}</thead>"
            f"<tbody>{''.join(line(row, 'td') for row in self.rows)}</tbody></table>"
        )


def as_text(value: object, digits: int = 3) -> str:
    """A value as a table's cell or a control shows it."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    return units.number(float(value), digits) if isinstance(value, Real) else str(value)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Table:
    """A table to end a cell with. Floats are rounded to three figures, and None is a dash."""
    body = tuple(tuple(map(as_text, row)) for row in rows)
    for row in body:
        if len(row) != len(header):
            raise ValueError(f"rows must have {len(header)} cells like the header, got {row}")
    return Table(tuple(map(as_text, header)), body)
