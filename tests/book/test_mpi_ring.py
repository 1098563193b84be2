"""The ring all-reduce of the collectives chapter, taken from its source and run on MPI ranks."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from publish.chapters import read_page

PAGE = read_page("chapters/10-multi-gpu-and-scaling/collectives")
# Shorter than the ring, even, uneven, and too long for MPI to buffer.
LENGTHS = (0, 1, 2, 3, 7, 12, 13, 1001, 100_003)


def cell(marker):
    (source,) = (cell.source for cell in PAGE.code_cells if marker in cell.source)
    return source


def saved(folder, old="", new=""):
    """The chapter's script as a file, with one piece of it replaced."""
    source = cell("%%writefile").partition("%%writefile")[2].partition("\n")[2]
    assert not old or source.count(old) == 1
    path = folder / "ring.py"
    path.write_text(source.replace(old, new), encoding="utf-8")
    return path


@pytest.fixture
def launcher():
    names = {
        module.__name__: module for module in (importlib, os, shutil, subprocess, sys, sysconfig)
    }
    exec(cell("def run_ranks"), names)
    return names


@pytest.fixture
def run_ranks(launcher, needs):
    needs(launcher["find_mpiexec"](), "MPI (pip install mpi4py mpich)")
    return launcher["run_ranks"]


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_ring_agrees_with_allreduce_on_every_rank(run_ranks, tmp_path, ranks):
    assert run_ranks(ranks, saved(tmp_path), *LENGTHS).splitlines() == [
        f"length {length}: {ranks} of {ranks} ranks agree with MPI" for length in LENGTHS
    ]


@pytest.mark.parametrize(
    ("old", "new", "agreeing"),
    [
        pytest.param("range(2 * (size - 1))", "range(2 * size - 3)", 0, id="a step short"),
        pytest.param("mine[:] = arriving", "mine += arriving", 0, id="adds while gathering"),
        pytest.param("return total", "return total + (rank == 2)", 2, id="wrong on one rank"),
    ],
)
def test_broken_ring_is_noticed(run_ranks, tmp_path, old, new, agreeing):
    with pytest.raises(RuntimeError, match=f"length 13: {agreeing} of 3 ranks agree"):
        run_ranks(3, saved(tmp_path, old, new), 13)


def test_ring_that_hangs_is_stopped(run_ranks, tmp_path):
    script = saved(tmp_path, "source=left", "source=left, sendtag=1, recvtag=2")
    with pytest.raises(RuntimeError, match=r"(?i)time"):
        run_ranks(2, script, 13, seconds=2)


@pytest.mark.parametrize("lookup", ["importlib.util.find_spec", "shutil.which"])
def test_without_mpi_the_cell_says_how_to_get_it(launcher, monkeypatch, tmp_path, lookup):
    with monkeypatch.context() as patch:
        patch.setattr(lookup, lambda *_args, **_options: None)
        said = launcher["run_ranks"](2, saved(tmp_path))
    assert "pip install mpi4py mpich" in said
