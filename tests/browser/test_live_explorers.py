"""Every control of every explorer, moved in Chromium and compared with CPython."""

import json
import math
import zipfile

import pytest

from publish import bridge, browser
from publish.chapters import pages


def same(a, b):
    """Equal, but for the last digits that a different maths library may change."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-18)
    return a == b


@pytest.mark.parametrize(
    "page", [page for page in pages() if page.explorer_program], ids=lambda page: page.docname
)
def test_each_control_gives_what_cpython_gives(page, visit):
    tab = visit(f"{page.docname}.html")
    explorers = bridge.explorers(page.explorer_program)
    assert tab.locator(".gk-explorer").count() == len(explorers)
    for name, explorer in explorers.items():
        element = tab.locator(f"#explorer-{name}")
        browser.wake(element)
        positions = [control.default for control in explorer.controls]
        for index, control in enumerate(explorer.controls):
            # A neighbour of the default, so that most of the settings stay possible.
            positions[index] = control.default + (1 if control.default == 0 else -1)
            drawn = browser.move(element, index, positions[index])
            expected = json.loads(json.dumps(bridge.view(page.explorer_program, name, positions)))
            assert drawn["positions"] == positions
            assert drawn["reading"] == expected["reading"]
            assert same(drawn["charts"], expected["charts"])
            assert expected["reading"] in element.locator(".gk-reading").text_content()
            if expected["charts"]:
                assert element.locator(".gk-charts > svg").count() == len(expected["charts"])
                assert element.locator(".gk-charts .role-mark > *").count() > 0


def test_the_library_that_python_starts_with_is_already_compiled(site, url):
    with zipfile.ZipFile(site / "_static/runtime/python_stdlib.zip") as library:
        names = set(library.namelist())
    assert {"typing.pyc", "tomllib/_parser.pyc"} <= names
    assert "calendar.py" in names, "a chapter may import any other module"
