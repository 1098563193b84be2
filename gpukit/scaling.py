"""What more workers buy: Amdahl, Gustafson, Karp-Flatt and the Universal Scalability Law."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from gpukit import _check, units
from gpukit._fitting import best_weights, listed, times_for

__all__ = ["Fit", "amdahl", "fit", "gustafson", "karp_flatt", "usl"]


def _workers(value: object, name: str = "workers") -> float:
    if (number := _check.positive(name, value)) < 1:
        raise ValueError(f"{name} must be 1 or more, got {value}")
    return number


def amdahl(serial_fraction: float, workers: float) -> float:
    """Speed-up of a fixed job. `serial_fraction` is a share of the time on one worker."""
    return usl(serial_fraction, 0.0, workers)


def gustafson(serial_fraction: float, workers: float) -> float:
    """Speed-up of a job that grows with the workers. The share is of the time on all of them."""
    serial = _check.fraction("serial_fraction", serial_fraction)
    return serial + (1 - serial) * _workers(workers)


def usl(serial_fraction: float, coherence: float, workers: float) -> float:
    """Speed-up under Gunther's Universal Scalability Law: N / (1 + s(N - 1) + cN(N - 1)).

    It is Amdahl's law plus `coherence`, the share of the one-worker time that each further
    worker adds by having to be kept informed.
    """
    serial, n = _check.fraction("serial_fraction", serial_fraction), _workers(workers)
    return n / (1 + serial * (n - 1) + _check.non_negative("coherence", coherence) * n * (n - 1))


def karp_flatt(speedup: float, workers: float) -> float:
    """The serial fraction that would explain a measured speed-up. Negative if superlinear."""
    if (n := _workers(workers)) == 1:
        raise ValueError(f"workers must be above 1 for a serial fraction to show, got {workers}")
    return (1 / _check.positive("speedup", speedup) - 1 / n) / (1 - 1 / n)


@dataclass(frozen=True, repr=False)
class Fit:
    """The scaling law that best explains a table of timings."""

    one_worker_seconds: float
    serial_fraction: float
    coherence: float
    error: float
    """The root-mean-square relative distance of the timings from the curve."""

    def speedup(self, workers: float) -> float:
        return usl(self.serial_fraction, self.coherence, workers)

    def seconds(self, workers: float) -> float:
        return self.one_worker_seconds / self.speedup(workers)

    @property
    def best_workers(self) -> float:
        """Where the time is least. Infinite if more workers never hurt."""
        if self.coherence == 0:
            return math.inf
        return max(1.0, math.sqrt((1 - self.serial_fraction) / self.coherence))

    def __repr__(self) -> str:
        best = f"fastest at {units.number(self.best_workers, 2)} workers"
        return (
            f"Fit: {units.seconds(self.one_worker_seconds)} on one worker, "
            f"serial fraction {units.percent(self.serial_fraction)}, "
            f"coherence {units.number(self.coherence, 2)}; "
            f"{best if self.coherence else 'never slows down'}; error {self.error:.1%}"
        )


def fit(workers: Iterable[float], seconds: Iterable[float], *, law: str = "auto") -> Fit:
    """Fit timings of one fixed job. Repeats are welcome, and no one-worker run is needed.

    `law` is "amdahl" (two worker counts or more), "usl" (three or more) or "auto", which adds
    coherence only where four counts or more show it clearly: by a term that noise would rarely
    explain, since a spurious one predicts a slowdown that never comes. Relative errors are
    minimised, so that short runs count as much as long ones.
    """
    _check.choice("law", law, ("auto", "amdahl", "usl"))
    counts = [_workers(n, f"workers[{i}]") for i, n in enumerate(listed("workers", workers))]
    times = times_for("workers", counts, seconds)
    distinct, needed = len(set(counts)), 3 if law == "usl" else 2
    if distinct < needed:
        raise ValueError(f"workers needs {needed} different counts, got {sorted(set(counts))}")

    simple = _fit_terms(counts, times, terms=2)
    if law == "amdahl" or (law == "auto" and distinct < 4):
        return simple
    full = _fit_terms(counts, times, terms=3)
    # An F test. 4 + 16/d² is near the one-sided 3% point for many degrees of freedom d, and the
    # 7% point for one.
    freedom = len(times) - 3
    gain = (simple.error**2 - full.error**2) * freedom
    return full if law == "usl" or gain > (4 + 16 / freedom**2) * full.error**2 + 1e-18 else simple


def _fit_terms(counts: Sequence[float], times: Sequence[float], terms: int) -> Fit:
    """Time is parallel/N + serial + coherence·(N - 1): linear in three non-negative unknowns."""
    pairs = list(zip(counts, times, strict=True))
    columns = [[(1 / n, 1.0, n - 1)[term] / t for n, t in pairs] for term in range(3)]
    subsets = (c for size in range(1, terms + 1) for c in combinations(range(terms), size))
    # Coherence alone would take no time on one worker.
    (parallel, serial, coherence), error = best_weights(columns, (c for c in subsets if c != (2,)))
    alone = parallel + serial
    return Fit(alone, serial / alone, coherence / alone, error)
