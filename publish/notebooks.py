"""Plain notebooks for Jupyter, Colab and nbval, made from the built pages."""

import posixpath
from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4

from publish import ROOT, markdown, runtime
from publish.address import Address
from publish.chapters import TIMED_TAG, Page, pages

_HIDDEN_TAGS = {"hide-input", "remove-input", "hide-cell"}
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_INSTALL = """\
# Installs the book's own gpukit where it is missing, as on Colab. Nothing already there changes.
import importlib.util
import subprocess
import sys

if importlib.util.find_spec("gpukit") is None:
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", {requirement!r}])
    importlib.invalidate_caches()"""
_REQUIRE = """\
import importlib.util

if importlib.util.find_spec("gpukit") is None:
    raise ImportError(
        "gpukit is missing. Run `make lab` in the book's folder, or download this notebook "
        "from the published site, whose copy installs gpukit by itself."
    )"""


def _first_cell(page: Page, address: Address) -> str:
    if not address.url:
        return _REQUIRE
    extras = "[cuda]" if page.uses_cuda else ""
    return _INSTALL.format(requirement=f"gpukit{extras} @ {address.url}notebooks/{runtime.WHEEL}")


def _text_only(output: Any) -> Any:
    if output.output_type == "stream":
        return v4.new_output("stream", name=output.name, text=output.text)
    return v4.new_output(output.output_type, {"text/plain": output.data["text/plain"]})


def _code_cell(executed: Any) -> Any:
    tags = set(executed.metadata.get("tags", []))
    cell = v4.new_code_cell(executed.source)
    if tags & _HIDDEN_TAGS:
        cell.metadata.jupyter = {"source_hidden": True}
    if TIMED_TAG in tags:  # what it measured belongs to the machine that built the book
        cell.metadata.tags = [TIMED_TAG]
    else:
        cell.outputs = [_text_only(output) for output in executed.outputs]
    return cell


def export(
    page: Page, site: Path, book: list[Page], address: Address, solutions: bool = False
) -> Any:
    """The page's notebook. Links go to the site if it has an address, and else to notebooks."""
    folder = posixpath.dirname(page.docname)
    runnable = {f"{other.docname}.html" for other in book if other.is_notebook}

    def relink(href: str) -> str | None:
        path = href.partition("#")[0]
        if not path:
            return None
        if address.url:
            return address.url + posixpath.normpath(f"{folder}/{href}")
        known = posixpath.normpath(f"{folder}/{path}") in runnable
        return path.removesuffix(".html") + ".ipynb" if known else None

    html = (site / f"{page.docname}.html").read_text(encoding="utf-8")
    prose = markdown.split_at_cells(html, relink, drop="" if solutions else ".gk-solution")
    executed = nbformat.read(site.parent / "jupyter_execute" / f"{page.docname}.ipynb", 4)
    code = [_code_cell(cell) for cell in executed.cells if cell.cell_type == "code"]
    if len(prose) != len(code) + 1:
        raise ValueError(f"{page.docname}: a code cell is missing from the page; is one removed?")

    cells = [v4.new_markdown_cell(prose[0]), v4.new_code_cell(_first_cell(page, address))]
    cells[1].metadata.jupyter = {"source_hidden": True}
    for cell, after in zip(code, prose[1:], strict=True):
        cells += [cell, v4.new_markdown_cell(after)] if after else [cell]
    for count, cell in enumerate((cell for cell in cells if cell.cell_type == "code"), 1):
        cell.execution_count = count
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = count
    for cell in cells:
        del cell["id"]  # format 4.4 has none, so that inserting a cell changes only that cell
    return nbformat.from_dict(
        {"nbformat": 4, "nbformat_minor": 4, "metadata": _METADATA, "cells": cells}
    )


def _write(notebook: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def publish(root: Path, site: Path, address: Address) -> None:
    """Put each notebook on the site, where its page has changed."""
    book = pages(root)
    code = max(path.stat().st_mtime for path in Path(__file__).parent.glob("*.py"))
    for page in (page for page in book if page.is_notebook):
        target, built = site / page.notebook, (site / f"{page.docname}.html").stat().st_mtime
        if not target.exists() or target.stat().st_mtime <= max(built, code):
            _write(export(page, site, book, address), target)


def update_checkout(site: Path) -> None:
    """Make notebooks/ hold the notebooks of the built site, and no others."""
    book = pages()
    wanted = {ROOT / page.notebook: page for page in book if page.is_notebook}
    for path in (ROOT / "notebooks").rglob("*.ipynb"):
        if path not in wanted and ".ipynb_checkpoints" not in path.parts:
            path.unlink()
    for path, page in wanted.items():
        _write(export(page, site, book, Address()), path)
