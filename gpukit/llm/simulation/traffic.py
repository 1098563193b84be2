"""Requests, and a seeded stream of them."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate
from random import Random

from gpukit import _check

MAX_REQUESTS = 200_000
MAX_TOKENS = 10**8
PRIORITIES = 8
_MAX_SPREAD = 4


@dataclass(frozen=True)
class Request:
    """One prompt and its reply."""

    arrival: float
    """Seconds from the start of the run."""
    _: KW_ONLY
    prompt_tokens: int
    output_tokens: int
    shared_tokens: int = 0
    """How many of the prompt's first tokens other requests may have too."""
    prefix: int = 0
    """Requests that agree in `prefix` and `shared_tokens` start with the same text."""
    priority: int = 0
    """From 0, the most urgent, to 7."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "arrival", _check.non_negative("arrival", self.arrival))
        for name, least, most in (
            ("prompt_tokens", 1, MAX_TOKENS),
            ("output_tokens", 1, MAX_TOKENS),
            ("shared_tokens", 0, MAX_TOKENS),
            ("prefix", 0, 2**64),
            ("priority", 0, PRIORITIES - 1),
        ):
            object.__setattr__(self, name, _check.count(name, getattr(self, name), least, most))
        if self.shared_tokens >= self.prompt_tokens:
            raise ValueError(
                f"shared_tokens is part of the prompt, so it must be below "
                f"prompt_tokens={self.prompt_tokens}, got {self.shared_tokens}"
            )


def workload(
    count: int,
    *,
    rate: float,
    prompt_tokens: int,
    output_tokens: int,
    spread: float = 0.5,
    shared_tokens: int = 0,
    prefixes: int = 1,
    priorities: Sequence[float] = (1,),
    seed: int = 0,
) -> tuple[Request, ...]:
    """`count` requests that arrive at random (a Poisson process), `rate` a second.

    Lengths are log-normal about the given means, with a standard deviation of `spread` times the
    mean; 0 fixes them. The first `shared_tokens` of each prompt are one of `prefixes` equally
    likely texts, and only the rest varies. `priorities` weighs each level, the most urgent first.
    With the same seed, changing one option leaves the other draws as they were.
    """
    count, rate = _check.count("count", count, 1, MAX_REQUESTS), _check.positive("rate", rate)
    mean = Request(
        0, prompt_tokens=prompt_tokens, output_tokens=output_tokens, shared_tokens=shared_tokens
    )
    prefixes = _check.count("prefixes", prefixes, 1, 2**53)
    if _check.non_negative("spread", spread) > _MAX_SPREAD:
        raise ValueError(f"spread must be at most {_MAX_SPREAD}, got {spread}")
    sigma = math.sqrt(math.log1p(spread**2))
    edges = _cumulative(priorities)
    # Python promises that random() alone gives the same numbers in every version. Rounding to
    # whole microseconds and tokens hides the last bits, in which maths libraries differ.
    draw = Random(_check.count("seed", seed, 0, 2**128)).random

    def length(average: int) -> int:
        normal = math.sqrt(-2 * math.log1p(-draw())) * math.cos(math.tau * draw())
        return max(1, round(average * math.exp(sigma * normal - sigma**2 / 2)))

    requests, microseconds = [], 0
    for _ in range(count):
        microseconds += round(-math.log1p(-draw()) / rate * 1e6)
        request = Request(
            microseconds / 1e6,
            prompt_tokens=mean.shared_tokens + length(mean.prompt_tokens - mean.shared_tokens),
            output_tokens=length(mean.output_tokens),
            shared_tokens=mean.shared_tokens,
            prefix=int(draw() * prefixes),
            priority=bisect(edges, draw()),
        )
        requests.append(request)
    return tuple(requests)


def _cumulative(weights: Sequence[float]) -> list[float]:
    if isinstance(weights, Sequence) and 1 <= len(weights) <= PRIORITIES:
        totals = list(accumulate(_check.non_negative("priorities", w) for w in weights))
        if totals[-1]:
            return [total / totals[-1] for total in totals]
    raise ValueError(
        f"priorities must be 1 to {PRIORITIES} weights, such as (0.2, 0.8), got {weights!r}"
    )
