"""Running the chapters: several at once, except those that time the machine."""

import os
import sys
import zlib
from pathlib import Path

from myst_nb.core.execute.base import ExecutionError
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxParallelError
from sphinx.util import logging

from publish import sockets
from publish.chapters import TIMED_TAG, read_page

logger = logging.getLogger(__name__)
_MOST_READERS = 4  # a chapter may hold a gigabyte
# These do nothing while pages are read, but do not tell Sphinx so.
_SAFE_EXTENSIONS = {"sphinx_multitoc_numbering", "sphinx-mathjax-offline"}


def read_alone(app: Sphinx, docnames: list[str]) -> list[str]:
    """Read pages in this process, from a handler of env-updated, which must return their names."""
    for docname in docnames:
        logger.info(f"reading {docname}")
        app.emit("env-purge-doc", app.env, docname)
        app.env.clear_doc(docname)
        app.builder.read_doc(docname)
    return docnames


def _explain(app: Sphinx, error: Exception | None) -> None:
    """Sphinx names the page that failed, and leaves the cell's own error in a temporary file."""
    if isinstance(error, SphinxParallelError):
        print(error.traceback, file=sys.stderr)
    elif isinstance(error, ExecutionError):
        print(error.__cause__, file=sys.stderr)


def setup(app: Sphinx) -> None:
    held_back: list[str] = []

    def share_out(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        app.parallel = min(os.cpu_count() or 1, _MOST_READERS)
        for extension in _SAFE_EXTENSIONS & app.extensions.keys():
            app.extensions[extension].parallel_read_safe = True
        held_back[:] = [
            name
            for name in docnames
            if name != app.config.root_doc and TIMED_TAG in read_page(name, Path(app.srcdir)).text
        ]
        # Each reader gets a run of this list, so scatter the slow parts of the book through it.
        docnames[:] = sorted({*docnames} - {*held_back}, key=lambda name: zlib.crc32(name.encode()))

    def read_the_rest(app: Sphinx, env: BuildEnvironment) -> list[str]:
        app.parallel = 1  # when it writes in parallel, Sphinx 7 can lose a child's error
        return read_alone(app, held_back)

    sockets.use_files()
    app.connect("env-before-read-docs", share_out)
    app.connect("env-updated", read_the_rest, priority=100)
    app.connect("build-finished", _explain)
