"""The few JavaScript packages that the book uses, pinned and checked."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from publish import BUILD

PINS = {
    "pyodide": (
        "314.0.8",
        "74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ==",
    ),
    "axe-core": (
        "4.14.1",
        "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ==",
    ),
}


class Unavailable(RuntimeError):
    """npm or Node.js is missing, or could not do what was asked."""


def read(package: str, names: tuple[str, ...]) -> dict[str, bytes]:
    """Files from a package, which is fetched once into the build folder."""
    version, sha512 = PINS[package]
    archive = BUILD / "npm" / f"{package}-{version}.tgz"
    if not archive.exists():
        _fetch(f"{package}@{version}", sha512, archive)
    with tarfile.open(archive) as tar:
        files = {name: tar.extractfile(f"package/{name}") for name in names}
        return {name: file.read() for name, file in files.items() if file}


def run(script: Path, folder: Path) -> None:
    """Run a script in a folder, with the Node.js that npm comes with."""
    if not (node := shutil.which("node")):
        raise Unavailable(f"node is not installed, so {script.name} cannot run")
    done = subprocess.run([node, script], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{script.name} failed: {done.stderr.strip()[-300:]}")


def _fetch(spec: str, sha512: str, archive: Path) -> None:
    if not (npm := shutil.which("npm")):
        raise Unavailable(f"npm is not installed, so {spec} cannot be fetched")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        done = subprocess.run([npm, "pack", spec], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"npm could not fetch {spec}: {done.stderr.strip()[:300]}")
        (fetched,) = Path(folder).glob("*.tgz")
        if base64.b64encode(hashlib.sha512(fetched.read_bytes()).digest()).decode() != sha512:
            raise RuntimeError(f"{spec} does not match its pinned checksum")
        fetched.replace(archive)
