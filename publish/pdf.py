"""The whole book as one PDF: the built pages joined into one document, printed by Chromium."""

import posixpath
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from publish import PDF, browser
from publish.chapters import Page, pages

_ONLY_ON_SCREEN = "script, form, .headerlink, .gk-links, .gk-narrow, .gk-status, details.hide"
_STYLE = """
html { font-size: 13.5px; print-color-adjust: exact; }
body { display: block; background: white; }
.gk-page { break-before: page; }
.gk-cover { padding-top: 30vh; break-after: page; }
.gk-cover p { font-size: 1.5rem; }
.gk-contents p { margin: 0.1rem 0; }
.gk-contents .gk-chapter { margin-left: 2rem; }
h2, h3, summary, dt { break-after: avoid; }
tr, .admonition, .cell_input { break-inside: avoid; }
.bd-content figure figcaption { color: var(--pst-color-text-base); }
.bd-content pre, .bd-content .cell_output .output pre { white-space: pre-wrap !important; }
.bd-content div.cell_output img { max-width: 34rem; }
.gk-sortable { font-size: 0.7rem; white-space: normal; }
.gk-map { max-width: 22rem; }
"""
_FOOTER = '<div style="width:100%;text-align:center;font-size:9px"><span class="pageNumber"/></div>'


def _anchor(docname: str, fragment: str = "") -> str:
    return f"{docname.replace('/', '-')}--{fragment}"


def _article(page: Page, site: Path) -> Tag:
    """The page's text with solutions open, and with links that stay inside the document."""
    html = (site / f"{page.docname}.html").read_text(encoding="utf-8")
    article = BeautifulSoup(html, "html.parser").select_one("article.bd-article")
    assert article is not None
    folder = posixpath.dirname(page.docname)
    for element in article.select(_ONLY_ON_SCREEN):
        element.extract()
    for element in article.select("details"):
        element["open"] = ""
    for element in article.select("[id]"):
        if not element.find_parent("svg"):
            element["id"] = _anchor(page.docname, str(element["id"]))
    for image in article.select("img[src]"):
        image["src"] = posixpath.normpath(f"{folder}/{image['src']}")
    for link in article.select("a[href]"):
        path, _, fragment = str(link["href"]).partition("#")
        if "://" not in path:
            target = posixpath.normpath(f"{folder}/{path}") if path else page.docname
            link["href"] = f"#{_anchor(target.removesuffix('.html'), fragment)}"
    article.attrs = {"class": "bd-article gk-page", "id": _anchor(page.docname)}
    return article


def _document(site: Path) -> str:
    book = [page for page in pages() if not page.docname.startswith("chapters/tags/")]
    first = BeautifulSoup((site / f"{book[0].docname}.html").read_text("utf-8"), "html.parser")
    styles = "".join(
        f'<link rel="stylesheet" href="{str(sheet["href"]).removeprefix("../")}">'
        for sheet in first.select("link[rel=stylesheet]")
    )
    articles = [_article(page, site) for page in book]
    contents = "".join(
        f'<p class="{"gk-part" if page.slug == "index" else "gk-chapter"}">'
        f'<a href="#{article["id"]}">{escape(article.select("h1")[0].get_text())}</a></p>'
        for page, article in zip(book[1:], articles[1:], strict=True)
    )
    return (
        '<!doctype html><html lang="en" data-theme="light"><meta charset="utf-8">'
        f"<title>{escape(book[0].title)}</title>{styles}<style>{_STYLE}</style>"
        '<script>MathJax = {options: {processHtmlClass: "math"}}</script>'
        '<script src="_static/mathjax/tex-chtml.js"></script><body><div class="bd-content">'
        f'<div class="gk-cover"><h1>{escape(book[0].title)}</h1>'
        "<p>GPU performance, from warps to clusters</p></div>"
        f'<div class="gk-contents"><h1>Contents</h1>{contents}</div>'
        f"{''.join(map(str, articles))}</div></body></html>"
    )


def write(site: Path) -> Path:
    document = _document(site)
    with browser.served(site) as url, browser.chromium() as chromium:
        tab = chromium.new_page()
        tab.set_default_timeout(600_000)
        tab.route(
            f"{url}print", lambda route: route.fulfill(body=document, content_type="text/html")
        )
        tab.goto(f"{url}print")
        tab.evaluate("MathJax.startup.promise.then(() => document.fonts.ready).then(() => true)")
        tab.pdf(
            path=site / PDF,
            format="A4",
            margin={"top": "18mm", "bottom": "20mm", "left": "18mm", "right": "18mm"},
            print_background=True,
            display_header_footer=True,
            header_template="<span></span>",
            footer_template=_FOOTER,
            outline=True,
            tagged=True,
        )
    return site / PDF
