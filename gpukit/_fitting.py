"""What the fits to a reader's timings share."""

import math
from collections.abc import Iterable, Sequence

from gpukit import _check


def listed(name: str, values: Iterable[float]) -> list[float]:
    try:
        return list(values)
    except TypeError:
        raise ValueError(f"{name} must be a list of numbers, got {values!r}") from None


def times_for(name: str, values: Sequence[float], seconds: Iterable[float]) -> list[float]:
    """The checked times, of which there must be one for each of the values."""
    times = [_check.positive(f"seconds[{i}]", t) for i, t in enumerate(listed("seconds", seconds))]
    if len(values) != len(times):
        raise ValueError(f"{name} has {len(values)} values and seconds has {len(times)}")
    return times


def best_weights(
    columns: Sequence[Sequence[float]], subsets: Iterable[Sequence[int]]
) -> tuple[list[float], float]:
    """Non-negative least squares, by trying each subset of a few columns. The first wins a tie."""
    best, least = {}, math.inf
    for used in subsets:
        solved = _least_squares([columns[term] for term in used])
        if solved and min(solved[0]) >= 0 and solved[1] < least - 1e-12:
            best, least = dict(zip(used, solved[0], strict=True)), solved[1]
    return [best.get(term, 0.0) for term in range(len(columns))], least


def _least_squares(columns: Sequence[Sequence[float]]) -> tuple[list[float], float] | None:
    """Weights that bring the columns' sum nearest to all ones, and the RMS miss, by Gram-Schmidt.

    None if the columns are dependent. NumPy would do this, but explorers run without it.
    """

    def dot(a: Sequence[float], b: Sequence[float]) -> float:
        return math.fsum(x * y for x, y in zip(a, b, strict=True))

    basis: list[list[float]] = []
    shares: list[list[float]] = []
    for column in (*columns, [1.0] * len(columns[0])):
        rest, share = list(column), []
        for earlier in basis:
            share.append(dot(rest, earlier) / dot(earlier, earlier))
            rest = [x - share[-1] * y for x, y in zip(rest, earlier, strict=True)]
        if len(basis) < len(columns) and dot(rest, rest) <= 1e-24 * dot(column, column):
            return None
        basis.append(rest)
        shares.append(share)
    weights = shares[-1]
    for i in reversed(range(len(columns))):
        weights[i] -= sum(shares[j][i] * weights[j] for j in range(i + 1, len(columns)))
    return weights, math.sqrt(dot(basis[-1], basis[-1]) / len(basis[-1]))
