"""The simulator against Nsight Compute's counters for the book's kernels, on a real GPU."""

import csv

import pytest

from benchmarks import gpu_counters

ROWS = list(csv.DictReader(gpu_counters.TABLE.read_text("utf-8").splitlines()))
# Where a thread's shared accesses are neighbours, the assembler merges up to four into one.
LOADS = {"shared_load_wavefronts"}
MERGED = {
    **dict.fromkeys([("matmul", "shared_tile"), ("matmul", "register_tile")], LOADS),
    **dict.fromkeys([("softmax", step) for step in ("unfused", "fused", "online")], LOADS),
    ("attention", "naive"): LOADS,
    ("scan", "blelloch"): {name for name in ROWS[0] if name.startswith("shared")},
}


def test_every_simulated_step_was_profiled():
    assert [(row["family"], row["step"]) for row in ROWS] == gpu_counters.CASES


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['family']}-{row['step']}")
def test_counts_equal_the_gpus_unless_accesses_merge(row):
    case = row["family"], row["step"]
    reports = gpu_counters.run(*case, backend="simulator")
    for name in list(row)[3:]:
        ours, measured = sum(getattr(report, name) for report in reports), int(row[name])
        if name in MERGED.get(case, ()):
            assert measured < ours <= 4 * measured, name
        else:
            assert ours == measured, name
