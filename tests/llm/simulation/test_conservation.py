"""Requests, tokens and pages are neither lost nor made, whatever the policies."""

from collections import Counter
from itertools import pairwise, product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpukit.llm.simulation import Pool, workload
from gpukit.llm.simulation.replica import Replica


def audit(pages):
    """Recount the pages from who holds them."""
    own = sum(pages.held.values()) - sum(prefix.pages for prefix in pages.sharing.values())
    prefixes = pages.prefixes.values()
    assert pages.free >= 0
    assert pages.free + own + sum(prefix.pages for prefix in prefixes) == pages.total
    assert pages.available == pages.free + sum(p.pages for p in prefixes if not p.users)
    assert Counter(pages.sharing.values()) == {p: p.users for p in prefixes if p.users}


@pytest.fixture
def audited(toy, monkeypatch):
    replicas, log = set(), Replica._log

    def checked_log(self, start, steps, decoding, prefill_tokens):
        replicas.add(self)
        audit(self.pages)
        assert len(self.running) <= self.pool.max_batch
        for place, job in enumerate(self.running):
            # A job whose KV arrived during these steps stands last, and took no part in them.
            tokens = job.length + (steps - 1 if place < decoding else 0)
            assert self.pages.held[job] == -(-tokens // self.pool.page_tokens)
        log(self, start, steps, decoding, prefill_tokens)

    monkeypatch.setattr(Replica, "_log", checked_log)

    def run(requests, pool, **options):
        replicas.clear()
        result = toy(requests, pool, link=1e5, **options)
        for replica in replicas:
            audit(replica.pages)
            assert not (replica.pages.held or replica.waiting or replica.running)
        assert tuple(record.request for record in result.records) == requests
        assert all(0 <= r.queued < r.ttft <= r.latency for r in result.served)
        for before, after in pairwise(result.timeline):
            assert before.replica != after.replica or before.end <= after.start
        assert all(0 < span.kv_use <= 1 for span in result.timeline)

        # A prefill gives the first token, and each recomputation may give one more.
        decoded = sum(span.decoding * span.steps for span in result.timeline)
        owed = sum(record.request.output_tokens - 1 for record in result.served)
        assert owed - result.preemptions <= decoded <= owed
        read = sum(span.prefill_tokens for span in result.timeline)
        prompts = sum(r.request.prompt_tokens - r.cached_tokens for r in result.served)
        assert result.preemptions or read == prompts
        return result

    return run


@pytest.mark.parametrize(
    ("batching", "chunk", "cache", "routing", "split"),
    list(
        product(
            ["continuous", "static"],
            [None, 20],
            [False, True],
            ["least-loaded", "round-robin", "cache-aware"],
            [False, True],
        )
    ),
)
def test_every_policy_when_pages_run_out(audited, batching, chunk, cache, routing, split):
    shape = {"prompt_tokens": 40, "output_tokens": 60, "shared_tokens": 20, "prefixes": 4}
    requests = workload(40, rate=1, priorities=(1, 2), **shape)
    policies = {"batching": batching, "chunk_tokens": chunk, "prefix_cache": cache}
    pool = Pool("t4", replicas=2, kv_tokens=256, page_tokens=8, routing=routing, **policies)
    result = audited(requests, pool, decode=pool if split else None)
    assert result.preemptions > 0
    assert (result.cache_hit_rate > 0) == cache


def test_a_job_that_arrives_while_others_decode_several_steps(audited):
    shape = {"prompt_tokens": 31, "output_tokens": 10, "spread": 1, "shared_tokens": 1}
    requests = workload(25, rate=0.05, priorities=(1, 1, 1), seed=57, **shape)
    prefill = Pool("t4", max_batch=1, chunk_tokens=None, page_tokens=1, kv_tokens=86)
    decode = Pool("t4", max_batch=2, chunk_tokens=None, page_tokens=1, kv_tokens=102)
    assert audited(requests, prefill, decode=decode, ttft_objective=20).served


POOLS = st.builds(
    Pool,
    st.just("t4"),
    replicas=st.integers(1, 3),
    batching=st.sampled_from(["continuous", "static"]),
    max_batch=st.integers(1, 12),
    chunk_tokens=st.none() | st.integers(3, 80),
    page_tokens=st.integers(1, 40),
    kv_tokens=st.integers(40, 400),
    prefix_cache=st.booleans(),
    routing=st.sampled_from(["least-loaded", "round-robin", "cache-aware"]),
)
WORKLOADS = st.builds(
    workload,
    st.just(25),
    rate=st.sampled_from([0.05, 0.5, 1e9]),
    prompt_tokens=st.integers(31, 60),
    output_tokens=st.integers(1, 50),
    spread=st.sampled_from([0, 1]),
    shared_tokens=st.integers(0, 30),
    prefixes=st.integers(1, 5),
    priorities=st.just((1, 1, 1)),
    seed=st.integers(0, 99),
)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # each run starts afresh
)
@given(requests=WORKLOADS, pool=POOLS, decode=st.none() | POOLS, reject=st.booleans())
def test_any_cluster(audited, requests, pool, decode, reject):
    result = audited(requests, pool, decode=decode, ttft_objective=20, reject_early=reject)
    assert reject or all(record.rejected != "overload" for record in result.records)
