"""Sphinx's incremental build is the only cache, so tell it what each page's numbers come from."""

import zlib
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from publish import ROOT
from publish.chapters import Page, pages
from publish.runtime import files_under


def dependencies(page: Page) -> list[Path]:
    """Any file in gpukit may change a computed page. Only its own exercises do."""
    found = [*files_under(ROOT / "publish" / "sphinx"), ROOT / "publish" / "chapters.py"]
    if page.is_notebook:
        exercises = ROOT / "exercises"
        own = exercises / f"{page.exercise_module}.py"
        found += files_under(ROOT / "gpukit") + sorted(exercises.glob("_*.py"))
        found += [own] if own.exists() else []
    return found


def _note_dependencies(app: Sphinx, docname: str, source: list[str]) -> None:
    for path in dependencies(Page(docname, source[0])):
        app.env.note_dependency(str(path))


def _note_shared_parts(app: Sphinx, config: Config) -> None:
    """Every page shows the others' titles, and names each script and style sheet by its hash."""
    config.book_shared_parts = [
        *(f"{page.docname} {page.title}" for page in pages(Path(app.srcdir))),
        *(zlib.crc32(path.read_bytes()) for path in files_under(ROOT / "publish" / "static")),
    ]


def setup(app: Sphinx) -> None:
    app.add_config_value("book_shared_parts", [], "html")
    app.connect("config-inited", _note_shared_parts)
    app.connect("source-read", _note_dependencies)
