import shutil

import pytest

from publish import browser

# A test's page closes before Pyodide has repaid the cost of optimising its WebAssembly.
_QUICK_WASM = "--js-flags=--no-wasm-tier-up --no-wasm-dynamic-tiering"


@pytest.fixture(scope="module")
def chromium(needs):
    needs(browser.find_chromium(), "Chromium or Chrome")
    with browser.chromium(_QUICK_WASM) as running:
        yield running


@pytest.fixture(scope="module")
def url(site, needs):
    needs(shutil.which("npm"), "npm, for Pyodide and axe-core")
    with browser.served(site) as address:
        yield address


@pytest.fixture(scope="module")
def shared_context(chromium):
    """One cache for a module's pages, so that scripts are compiled once."""
    return chromium.new_context()


@pytest.fixture
def visit(chromium, shared_context, url):
    """Opens pages, and fails the test if one logs an error or asks another host for anything."""
    to_close, problems = [], []

    def note_outside(request):
        if not request.url.startswith((url, "data:", "blob:")):
            problems.append(f"asked for {request.url}")

    def open_page(path, viewport=None, **options):
        context = chromium.new_context(**options) if options else shared_context
        tab = context.new_page()
        to_close.append(context if options else tab)
        tab.set_default_timeout(browser.LOAD_TIMEOUT_MS)
        if viewport:
            tab.set_viewport_size(viewport)
        tab.on("request", note_outside)
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
        tab.goto(url + path)
        return tab

    yield open_page
    for opened in to_close:
        opened.close()
    assert problems == []
