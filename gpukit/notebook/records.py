"""Shows the timings that have been recorded on real GPUs, or says that there are none."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from gpukit import _check, _records, units
from gpukit.notebook.tables import Table, table


def _rate(timing: dict[str, Any]) -> str | None:
    if timing["flops"]:
        return units.flop_rate(timing["flops"] / timing["seconds"])
    return units.rate(timing["bytes"] / timing["seconds"]) if timing["bytes"] else None


def _shown(where: str, timings: list[dict[str, Any]]) -> list[str | Table]:
    sizes = list(dict.fromkeys(each["size"] for each in timings))
    if 1 < len(sizes) <= len(timings) / 2:  # a table for each size is narrower, for phones
        groups = ([each for each in timings if each["size"] == size] for size in sizes)
        return [part for group in groups for part in _shown(where, group)]
    columns = ("variant",) if len(sizes) == 1 else ("variant", "size")
    rows = [[*map(t.get, columns), units.seconds(t["seconds"]), _rate(t)] for t in timings]
    spread = max(abs(t[end] / t["seconds"] - 1) for t in timings for end in ("low", "high"))
    heading = (
        f"Measured on {where}.{f' Size: {sizes[0]}.' if len(sizes) == 1 else ''} "
        f"In every row, eight runs in ten were within {units.percent(spread)} of the median."
    )
    if not any(row[-1] for row in rows):
        return [heading, table((*columns, "median"), [row[:-1] for row in rows])]
    return [heading, table((*columns, "median", "rate"), rows)]


@dataclass(frozen=True, repr=False)
class Recorded:
    """One family's timings. It shows as a table for each GPU."""

    _family: str
    _latest: dict[str, dict[str, Any]]

    def _of(self, record: dict[str, Any], kind: str) -> list[dict[str, Any]]:
        return [each for each in record[kind] if each["family"] == self._family]

    def seconds(self, device: str, size: str | None = None) -> dict[str, float]:
        """Each variant's median on the GPU with this word in its name, such as "H200".

        A family that was timed at several sizes also needs `size`, as its table prints it.
        """
        found = [name for name in self._latest if f" {device} ".lower() in f" {name} ".lower()]
        if len(found) != 1:
            known = ", ".join(self._latest) or "none"
            raise ValueError(f"device must name one recorded GPU ({known}), got {device!r}")
        timings = self._of(self._latest[found[0]], "timings")
        sizes = list(dict.fromkeys(each["size"] for each in timings))
        if size is not None or len(sizes) > 1:
            _check.choice("size", size, sizes)
        return {t["variant"]: t["seconds"] for t in timings if size in (None, t["size"])}

    def _parts(self) -> list[str | Table]:
        parts: list[str | Table] = []
        for name, record in self._latest.items():
            where = f"{name} (driver for CUDA {record['driver']}, {record['date'][:10]})"
            if timings := self._of(record, "timings"):
                parts += _shown(where, timings)
                parts += filter(None, [_records.slowdown(record, self._family)])
            if failed := [each["variant"] for each in self._of(record, "failures")]:
                parts.append(f"Failed on {where}, and so not timed: {', '.join(failed)}.")
        return parts or [
            f'No "{self._family}" timings have been recorded. On a GPU, '
            f'"python benchmarks/record_gpu.py {self._family}" records them.'
        ]

    def __repr__(self) -> str:
        return "\n".join(map(str, self._parts()))

    def _repr_html_(self) -> str:
        return "".join(
            part._repr_html_()
            if isinstance(part, Table)
            else f'<p class="tex2jax_ignore mathjax_ignore">{escape(part)}</p>'
            for part in self._parts()
        )


def recorded(family: str, *, folder: str | Path | None = None) -> Recorded:
    """This family's timings, from each GPU's latest record that has any. End a cell with it."""
    _check.choice("family", family, _records.FAMILIES)
    latest = {
        record["device"]: record
        for record in _records.records(folder)
        if any(each["family"] == family for each in record["timings"] + record["failures"])
    }
    return Recorded(family, latest)
