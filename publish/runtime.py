"""What the site hosts besides pages: Python for the browser, the chart engine and the wheel."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import vl_convert

import gpukit
from publish import ROOT, npm

WHEEL = f"gpukit-{gpukit.__version__}-py3-none-any.whl"
_ENGINE_EXPORT = "window.vegaEmbed = vegaEmbed;"
_PRECOMPILE = ROOT / "publish" / "precompile.mjs"
_PYODIDE = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "python_stdlib.zip",
    "pyodide-lock.json",
)


def files_under(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts)


def _browser_files() -> Iterator[tuple[str, Path]]:
    simpy = importlib.util.find_spec("simpy")
    assert simpy and simpy.origin
    packages = {
        "gpukit": ROOT / "gpukit",
        "gpukit/exercises": ROOT / "exercises",
        "simpy": Path(simpy.origin).parent,
    }
    for package, folder in packages.items():
        for path in files_under(folder):
            name = f"{package}/{path.relative_to(folder).as_posix()}"
            if not name.startswith("gpukit/cuda/"):  # it needs NumPy
                yield name, path
    yield "bridge.py", ROOT / "publish" / "bridge.py"


def write_browser_runtime(folder: Path) -> None:
    """Raises npm.Unavailable if Pyodide cannot be fetched or precompiled, after all the rest."""
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "python.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in _browser_files():
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)

    stamp = folder / "versions.txt"
    script = zlib.crc32(_PRECOMPILE.read_bytes())
    versions = f"{version('vl-convert-python')} {npm.PINS['pyodide'][0]} {script}"
    if not stamp.exists() or stamp.read_text() != versions:
        (folder / "vega.js").write_text(
            vl_convert.javascript_bundle(_ENGINE_EXPORT), encoding="utf-8"
        )
        for name, content in npm.read("pyodide", _PYODIDE).items():
            (folder / name).write_bytes(content)
        npm.run(_PRECOMPILE, folder)
        stamp.write_text(versions)


def write_wheel(folder: Path) -> Path:
    """Build gpukit's wheel, unless the one there is newer than every source."""
    wheel, loose = folder / WHEEL, [ROOT / n for n in ("pyproject.toml", "README.md", "LICENSE")]
    sources = [*files_under(ROOT / "gpukit"), *files_under(ROOT / "exercises"), *loose]
    if wheel.exists() and wheel.stat().st_mtime > max(path.stat().st_mtime for path in sources):
        return wheel
    # From a copy, since setuptools leaves files behind that a later wheel would pick up.
    with tempfile.TemporaryDirectory() as copy:
        for path in sources:
            target = Path(copy) / path.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, copy]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"the wheel did not build:\n{done.stdout}{done.stderr}")
    return wheel
