"""Build one chapter by itself and photograph it, for its author to read and look at."""

import io
import re
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page as Tab

from publish import BUILD, ROOT, browser, notebooks
from publish.address import Address
from publish.build import build, configure_small_book
from publish.chapters import Page, read_page

_PICTURES = ".cell_output img, .gk-explorer, .bd-article table"
_VIEWS = {"desktop": (1280, "light", 2), "phone-dark": (375, "dark", 4)}


def _book_of_one(page: Page, root: Path) -> None:
    """Links to other pages cannot resolve here, so check that their files exist and blank them."""

    def blank(match: re.Match[str]) -> str:
        if not (ROOT / page.docname).parent.joinpath(match[1]).exists():
            print(f"link to a page that does not exist: {match[1]}")
        return "](https://example.invalid/)"

    source = root / f"{page.docname}.md"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(re.sub(r"\]\(([\w./-]+\.md)(#[\w-]+)?\)", blank, page.text), encoding="utf-8")
    configure_small_book(root, [page.docname])


def _as_text(page: Page, site: Path) -> str:
    blocks = []
    for cell in notebooks.export(page, site, [], Address(), solutions=True).cells:
        if cell.cell_type == "markdown":
            blocks.append(cell.source)
            continue
        hidden = cell.metadata.get("jupyter")
        outputs = [out.get("text") or out.data["text/plain"] for out in cell.outputs]
        blocks += ["[hidden code]" if hidden else f"```python\n{cell.source}\n```"]
        blocks += [f"```output\n{text.rstrip()}\n```" for text in outputs]
    return "\n\n".join(blocks) + "\n"


def _contact_sheet(tab: Tab, columns: int) -> Image.Image:
    tab.add_style_tag(content=".bd-header-article, #pst-back-to-top { display: none !important }")
    visible = [item for item in tab.locator(_PICTURES).all() if item.is_visible()]
    shots = [Image.open(io.BytesIO(item.screenshot())) for item in visible]
    step, heights, places = max((s.width for s in shots), default=1) + 12, [0] * columns, []
    for shot in shots:
        column = heights.index(min(heights))
        places.append((column * step, heights[column]))
        heights[column] += shot.height + 12
    sheet = Image.new("RGB", (columns * step, max(1, *heights)), "grey")
    for shot, place in zip(shots, places, strict=True):
        sheet.paste(shot, place)
    return sheet


def _photograph(page: Page, site: Path, folder: Path, live: bool) -> None:
    with browser.served(site) as url, browser.chromium() as chromium:
        tab = chromium.new_page()
        tab.set_default_timeout(browser.LOAD_TIMEOUT_MS)
        tab.on("pageerror", lambda error: print(f"script error: {error}"))
        if not live:
            tab.route("**/explorers.js*", lambda route: route.abort())
        tab.goto(f"{url}{page.docname}.html")
        for explorer in tab.locator(".gk-explorer").all() if live else []:
            browser.wake(explorer)
        for name, (width, theme, columns) in _VIEWS.items():
            tab.set_viewport_size({"width": width, "height": 900})
            tab.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
            tab.wait_for_timeout(1000 if live else 200)
            if tab.evaluate("document.documentElement.scrollWidth") > width:
                print(f"the page scrolls sideways at {width} px")
            _contact_sheet(tab, columns).save(folder / f"{name}.png")


def preview(source: Path, *, pictures: bool = True, live: bool = False) -> Path:
    """Returns a folder with the page as text, its pictures and its own small site."""
    page = read_page(source.resolve().relative_to(ROOT).with_suffix("").as_posix())
    folder = BUILD / "preview" / page.docname.removeprefix("chapters/").replace("/", "-")
    root = folder / "book"
    shutil.rmtree(root / "_build" / ".doctrees", ignore_errors=True)
    _book_of_one(page, root)
    build(root, "-q", "--keep-going")
    site = root / "_build" / "html"
    if page.is_notebook:
        (folder / "text.md").write_text(_as_text(page, site), encoding="utf-8")
    if pictures:
        _photograph(page, site, folder, live)
    return folder
