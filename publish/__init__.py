"""From chapters to their three readers: the site, the notebooks and the tests."""

import sys
from pathlib import Path

# jsonschema would spend seconds loading this grammar of IRIs, which no schema here uses.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

ROOT = Path(__file__).parent.parent
BUILD = ROOT / "_build"
SITE = BUILD / "html"
PDF = "where-the-time-goes.pdf"
