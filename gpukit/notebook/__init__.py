"""What chapters show things with: explorers, charts, tables and figures.

Importing this loads only the standard library, since explorers and checkers run in the browser.
`figures` needs matplotlib, so import it by name: `from gpukit.notebook import figures`.
"""

from gpukit.notebook import charts
from gpukit.notebook.controls import Choice, LogSlider, Slider
from gpukit.notebook.explorer import explore
from gpukit.notebook.listings import listing
from gpukit.notebook.records import Recorded, recorded
from gpukit.notebook.tables import table

__all__ = [
    "Choice",
    "LogSlider",
    "Recorded",
    "Slider",
    "charts",
    "explore",
    "listing",
    "recorded",
    "table",
]
