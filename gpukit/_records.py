"""Reads the records that benchmarks/record_gpu.py writes on a GPU."""

import json
from pathlib import Path
from typing import Any

from gpukit import _check
from gpukit._data import DATA

FORMAT = 1
FOLDER = DATA / "records"
FAMILIES = (
    *("saxpy", "matmul", "chain", "softmax", "reduce", "scan", "attention", "layers"),
    *("strided_copy", "transpose", "launch", "pinned", "managed", "streams"),
)
_SHAPE = {
    **dict.fromkeys(("date", "device", "compute_capability", "driver"), str),
    "versions": dict,
    **dict.fromkeys(("checks", "timings", "failures"), list),
}


def _fields(where: str, entry: Any, kinds: dict[str, Any]) -> None:
    for name, kind in kinds.items():
        if not isinstance(entry, dict) or not isinstance(entry.get(name), kind):
            raise ValueError(f"{where} needs a field {name!r} of type {kind.__name__}")


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())  # bytes, so that json detects the encoding
        _fields("the record", record, {"format": int})
        if record["format"] != FORMAT:
            raise ValueError(f"it has format {record['format']}, and this gpukit reads {FORMAT}")
        _fields("the record", record, _SHAPE)
        for failure in record["failures"]:
            _fields("a failure", failure, dict.fromkeys(("family", "variant", "error"), str))
        for timing in record["timings"]:
            _fields("a timing", timing, dict.fromkeys(("family", "variant", "size"), str))
            _check.choice("family", timing["family"], FAMILIES)
            for name in ("seconds", "low", "high"):
                _check.positive(name, timing.get(name))
            for name in ("bytes", "flops"):
                _check.non_negative(name, timing.get(name))
        _fields("the record", {"clocks": []} | record, {"clocks": list})
        for clock in record.get("clocks", []):
            _fields("a clock", clock, {"family": str})
            for name in ("lowest_hz", "max_hz"):
                _check.positive(name, clock.get(name))
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {path.name} as a GPU record: {error}") from error
    return dict(record)


def slowdown(record: dict[str, Any], family: str) -> str:
    """A sentence, if the GPU's clock fell by over a tenth while it ran this family."""
    for clock in record.get("clocks", []):
        if clock["family"] == family and clock["lowest_hz"] < 0.9 * clock["max_hz"]:
            lowest, most = (f"{clock[name] / 1e6:,.0f}" for name in ("lowest_hz", "max_hz"))
            return f"The GPU's clock fell as low as {lowest} MHz, from a maximum of {most}."
    return ""


def records(folder: str | Path | None = None) -> list[dict[str, Any]]:
    """Every GPU record that gpukit ships, or that `folder` holds, oldest first."""
    if folder is not None and not (isinstance(folder, str | Path) and Path(folder).is_dir()):
        raise ValueError(f"folder must be a folder that exists, got {folder!r}")
    paths = sorted(Path(folder or FOLDER).glob("[!.]*.json"))
    return sorted(map(_read, paths), key=lambda record: record["date"])
