"""Watches a GPU's clock for record_gpu.py: one held back by power or heat gives slow timings."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_QUERY = "--query-gpu=utilization.gpu,clocks.sm,clocks.max.sm"


def lowest(samples: str) -> dict[str, float]:
    """The lowest clock while the GPU was busy, and its maximum. Empty if it was never seen busy."""
    rows = [tuple(map(int, row)) for row in re.findall(r"(?m)^(\d+), (\d+), (\d+)$", samples)]
    busy = [(clock, most) for percent, clock, most in rows if percent >= 50 and clock and most]
    return {"lowest_hz": min(busy)[0] * 1e6, "max_hz": min(busy)[1] * 1e6} if busy else {}


@contextmanager
def watching(bus_id: str) -> Iterator[dict[str, float]]:
    """A dictionary that gets `lowest`'s figures when the block ends, if there is an nvidia-smi."""
    found: dict[str, float] = {}
    if not shutil.which("nvidia-smi"):
        yield found
        return
    command = ["nvidia-smi", "-i", bus_id, _QUERY, "--format=csv,noheader,nounits", "-lms", "50"]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=log) as watcher:
            try:
                yield found
            finally:
                watcher.terminate()
        log.seek(0)
        found |= lowest(log.read())
