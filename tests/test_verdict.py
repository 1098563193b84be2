import math

import pytest

from gpukit.roofline import verdict


@pytest.mark.parametrize(
    ("compute", "memory", "limit", "advice"),
    [
        (0.59, 0.599, "latency", "in flight"),
        (0.0, 0.0, "latency", "in flight"),
        (0.1, 0.6, "memory", "coalesce"),
        (0.1, 0.799, "memory", "coalesce"),
        (0.1, 0.8, "memory", "fewer bytes"),
        (0.6, 0.1, "compute", "wasted instructions"),
        (0.8, 0.75, "compute", "busiest pipe"),
        (0.65, 0.7, "memory", "both"),
        (0.7, 0.7, "compute", "both"),
        (0.6, 0.7, "memory", "coalesce"),  # exactly 10 points apart, though 0.7 - 0.6 < 0.1
        (0.2, 1.004, "memory", "fewer bytes"),
    ],
)
def test_each_side_of_each_threshold(compute, memory, limit, advice):
    found = verdict(compute, memory)
    assert found.limit == limit
    assert advice in found.advice


def test_a_small_grid_changes_only_the_latency_advice():
    assert "more blocks" in verdict(0.06, 0.31, waves=0.71).advice
    assert verdict(0.06, 0.31, waves=1) == verdict(0.06, 0.31)
    assert verdict(0.06, 0.9, waves=0.5) == verdict(0.06, 0.9)


def test_idle_dram_points_to_the_caches():
    found = verdict(0.12, 0.94, dram=0.1)
    assert found.reason == "Memory is at 94% of its peak, but DRAM is at 10%."
    assert found.limit == "memory" and "bank conflicts" in found.advice
    assert verdict(0.12, 0.94, dram=0.47) == verdict(0.12, 0.94)
    assert verdict(0.95, 0.94, dram=0.1) == verdict(0.95, 0.94)
    assert verdict(0.12, 0.5, dram=0.1) == verdict(0.12, 0.5)


@pytest.mark.parametrize("bad", [math.nan, -0.1, 85, "", "0.5"])
def test_a_bad_dram_share_is_named(bad):
    with pytest.raises(ValueError, match="dram"):
        verdict(0.5, 0.5, dram=bad)


def test_it_reads_as_sentences():
    assert repr(verdict(0.12, 0.91)).startswith("Memory-bound. Memory is at 91% of its peak. Move")


@pytest.mark.parametrize("bad", [math.nan, math.inf, -0.1, 85, "0.5", None])
def test_bad_shares_are_named(bad):
    with pytest.raises(ValueError, match="compute"):
        verdict(bad, 0.5)
    with pytest.raises(ValueError, match="memory"):
        verdict(0.5, bad)
