"""CUDA C to PTX and machine code through NVRTC, or from the shipped store where there is none."""

import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from gpukit import _check
from gpukit.cuda.errors import CompileError
from gpukit.cuda.simulator.ptx import SOURCE_FILE

DATA = Path(__file__).parent / "data"
STORE = DATA / "ptx"
# CuPy always adds -ftz=true, so a kernel behaves here as it would in a cupy.RawKernel.
OPTIONS = ("--std=c++17", "-ftz=true", "-lineinfo", "--pre-include=gpukit_prelude.h")
SIMULATED = "compute_80"
# NVRTC declares what kernels use of these without being asked.
_BUILT_IN_HEADERS = ("assert.h", "stddef.h", "stdio.h", "stdlib.h", "string.h")


@dataclass(frozen=True)
class Program:
    entry: str
    ptx: str
    signature: tuple[int, ...]
    """One number for each parameter, as gpukit_prelude.h encodes it."""


@dataclass(frozen=True)
class Resources:
    """What the compiler gives a kernel on one architecture. Only shared memory is per block."""

    compute_capability: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int

    @property
    def spill_bytes(self) -> int:
        return self.spill_store_bytes + self.spill_load_bytes


@cache
def _installed_nvrtc() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # loads the library
    except (ImportError, OSError, RuntimeError):
        return None
    return nvrtc


def nvrtc_available() -> bool:
    """Whether new source can be compiled here. GPUKIT_NVRTC=off says no."""
    setting = _check.choice("GPUKIT_NVRTC", os.environ.get("GPUKIT_NVRTC") or "on", ("on", "off"))
    return setting == "on" and _installed_nvrtc() is not None


@cache
def _headers() -> dict[str, str]:
    headers = {path.name: path.read_text("utf-8") for path in sorted(DATA.glob("include/*.h"))}
    headers |= dict.fromkeys(_BUILT_IN_HEADERS, "")
    headers |= {f"c{name[:-2]}": f"#include <{name}>" for name in headers if "_" not in name}
    return headers | dict.fromkeys(("cuda.h", "cuda_runtime.h", "device_launch_parameters.h"), "")


@cache
def _include_options() -> list[str]:
    """NVIDIA's headers, from its wheels for CUDA 12 or 13, or else from a toolkit."""
    from cuda.pathfinder import find_nvidia_header_directory

    folders = map(find_nvidia_header_directory, ("cudart", "nvcc", "cccl"))
    return [f"-I{folder}" for folder in dict.fromkeys(folders) if folder]


@lru_cache(maxsize=256)
def _compile(source: str, name: str, architecture: str) -> tuple[Program, bytes, str]:
    """The PTX, the machine code (for an sm_ architecture) and the log."""
    nvrtc = _installed_nvrtc()

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(handle)[1])
        if buffer:
            getattr(nvrtc, f"nvrtcGet{what}")(handle, buffer)
        return bytes(buffer)

    names, texts = ([each.encode() for each in part] for part in (_headers(), _headers().values()))
    _, handle = nvrtc.nvrtcCreateProgram(
        source.encode(), SOURCE_FILE.encode(), len(names), texts, names
    )
    try:
        probe = f"gpukit_probe::signature<decltype(gpukit_probe::describe({name}))>"
        for expression in (name, probe):
            nvrtc.nvrtcAddNameExpression(handle, expression.encode())
        options = [*OPTIONS, f"-arch={architecture}", "--ptxas-options=-v", *_include_options()]
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), [o.encode() for o in options])
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise CompileError(_explain(log, source, name))
        entry, codes = (
            nvrtc.nvrtcGetLoweredName(handle, each.encode())[1].decode() for each in (name, probe)
        )
        ptx = fetch("PTX").rstrip(b"\0").decode(errors="replace")
        ptx = re.sub(r'(\.file\s+\d+\s+")[^"]*[/\\]', r"\1", ptx)  # the same on every machine
        if not re.search(rf"\.entry {re.escape(entry)}\(", ptx):
            raise CompileError(f"{name} is not a __global__ function")
        signature = tuple(int(code) for code in re.findall(r"Lx(\d+)E", codes))
        return Program(entry, ptx, signature), fetch("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


def _explain(log: str, source: str, name: str) -> str:
    own, *about_name = re.split(r"(?m)^(?=__nv_name_map)", log)
    if about_name and "error" not in own:
        kernels = re.findall(r"__global__\s+(?:void\s+|__launch_bounds__\(.*?\)\s*)+(\w+)", source)
        return (
            f"name={name!r} is not one __global__ function of this source, which has: "
            f"{', '.join(kernels) or 'none'}. A template needs its arguments, as in 'reduce<256>'"
        )
    hint = ""
    if re.search(r"\bstd::", own.replace("cuda::std::", "")):
        hint = "\nKernels have no std::. Drop the prefix (sqrtf, uint32_t), or use cuda::std::."
    elif re.search(r"\bu?int\d+_t\b", own) and "stdint" not in source:
        hint = "\nTypes such as uint32_t need #include <stdint.h>."
    return f"{name} does not compile:\n{own.strip()}{hint}"


def _file_name(source: str, name: str) -> str:
    key = json.dumps([source, name, OPTIONS, SIMULATED, _headers()])
    stem = re.sub(r"\W+", "_", name).strip("_")[:40]
    return f"{stem}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text("utf-8"))) if path.exists() else {}


def _record(source: str, name: str, **entries: object) -> None:
    if folder := os.environ.get("GPUKIT_RECORD_PTX"):
        path = Path(folder, _file_name(source, name))
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(_read(path) | entries, indent=1, sort_keys=True) + "\n"
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text, "utf-8")
        partial.replace(path)


def _shipped(source: str, name: str, key: str) -> dict[str, Any]:
    record = _read(STORE / _file_name(source, name))
    if "error" in record:
        raise CompileError(record["error"])
    if key not in record:
        raise CompileError(
            f"cannot compile {name}: NVRTC is not available here, and gpukit ships compiled code "
            "only for the book's own kernels, unedited. On Linux or Windows, install "
            "requirements.txt and leave GPUKIT_NVRTC unset; on macOS, open the notebook in Colab"
        )
    return dict(record[key])


def program(source: str, name: str) -> Program:
    if not nvrtc_available():
        shipped = _shipped(source, name, "program")
        return Program(shipped["entry"], shipped["ptx"], tuple(shipped["signature"]))
    try:
        compiled = _compile(source, name, SIMULATED)[0]
    except CompileError as error:
        _record(source, name, error=str(error))
        raise
    _record(source, name, program=asdict(compiled))
    return compiled


def machine_code(source: str, name: str, architecture: str) -> bytes:
    return _compile(source, name, architecture)[1]


def resources(source: str, name: str, compute_capability: str) -> Resources:
    if not isinstance(compute_capability, str) or not re.fullmatch(r"\d+\.\d", compute_capability):
        raise ValueError(f"compute_capability must be like '9.0', got {compute_capability!r}")
    architecture = "sm_" + compute_capability.replace(".", "")
    if not nvrtc_available():
        return Resources(**_shipped(source, name, architecture))
    known = [f"{n // 10}.{n % 10}" for n in _installed_nvrtc().nvrtcGetSupportedArchs()[1]]
    _check.choice("compute_capability", compute_capability, known)
    compiled, _, log = _compile(source, name, architecture)
    section = log.split(f"entry function '{compiled.entry}'")[1].split("entry function")[0]
    labels = "registers", "smem", "stack frame", "spill stores", "spill loads"
    figures = (re.search(rf"(\d+) (?:bytes )?{label}", section) for label in labels)
    result = Resources(compute_capability, *(int(found[1]) if found else 0 for found in figures))
    _record(source, name, **{architecture: asdict(result)})
    return result
