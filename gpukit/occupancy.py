"""How many blocks of a kernel one streaming multiprocessor (SM) holds at once.

The answers are those of NVIDIA's occupancy calculator, for a kernel that may use all of the SM's
shared memory and has opted in to more than `default_shared_bytes_per_block` where it needs it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from gpukit import _check, hardware, units
from gpukit._frozen import FrozenMap
from gpukit.hardware import DeviceLike
from gpukit.hardware.catalogue import _tables

__all__ = ["SM", "Occupancy", "blocks_per_sm", "explain", "sm"]

WARP_SIZE = 32
MAX_THREADS_PER_BLOCK = 1024


@dataclass(frozen=True, kw_only=True)
class SM:
    """What one SM of a compute capability has to share among its blocks."""

    compute_capability: str
    max_threads: int
    max_warps: int
    max_blocks: int
    registers: int
    """32-bit registers, split evenly among the `partitions`."""
    max_registers_per_thread: int
    register_unit: int
    """A warp's registers round up to a multiple of this."""
    shared_bytes: int
    max_shared_bytes_per_block: int
    default_shared_bytes_per_block: int
    """A block that wants more has to opt in, and take it as dynamic shared memory."""
    reserved_shared_bytes: int
    """What the driver adds to each block."""
    shared_unit_bytes: int
    """A block's shared memory rounds up to a multiple of this."""
    partitions: int
    """Each has a warp scheduler and its own registers. A warp lives in one."""
    fp32_lanes: int
    sources: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Occupancy:
    """What one SM holds of a kernel, and why no more."""

    blocks: int
    """Zero if the kernel cannot launch."""
    warps: int
    share: float
    """The occupancy: `warps` over the most that the SM can hold."""
    limits: Mapping[str, int]
    """The blocks that "warps", "registers", "shared_memory" and "blocks" would each allow.

    A resource of which the block takes none is left out.
    """
    limited_by: tuple[str, ...]
    """The limits that bind."""

    def __repr__(self) -> str:
        causes = " and ".join(self.limited_by).replace("_", " ")
        if not self.blocks:
            return f"Occupancy: no block fits, for lack of {causes}"
        return (
            f"Occupancy: {units.percent(self.share)} (blocks {self.blocks}, warps {self.warps}), "
            f"limited by {causes}"
        )


@cache
def _sms() -> dict[str, SM]:
    return {
        key: SM(compute_capability=key, **{**row, "sources": tuple(row["sources"])})
        for key, row in _tables("sm_limits.toml").items()
    }


def sm(device: DeviceLike | float) -> SM:
    """The limits of a compute capability ("9.0", 9.0 or "sm_90"), or of a device's SMs."""
    if isinstance(device, int | float) and not isinstance(device, bool):
        capability = f"{device}.0" if isinstance(device, int) else str(device)
    elif isinstance(device, str) and (
        match := re.fullmatch(r"(\d+)\.(\d+)|(?:sm|compute)_?(\d+)(\d)[af]?", device.strip())
    ):
        capability = ".".join(part for part in match.groups() if part)
    else:
        capability = hardware.device(device).compute_capability  # type: ignore[arg-type]
    if capability not in _sms():
        raise ValueError(
            f"device={getattr(device, 'name', device)!r}: SM limits are known for NVIDIA's compute "
            f"capabilities {', '.join(_sms())}, not for {capability or 'a device without one'}"
        )
    return _sms()[capability]


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def explain(
    device: DeviceLike | float, *, threads: int, registers: int, shared_bytes: int = 0
) -> Occupancy:
    """Each limit, for blocks of `threads` with `registers` a thread and `shared_bytes` a block."""
    has = sm(device)
    threads = _check.count("threads", threads, 1, MAX_THREADS_PER_BLOCK)
    registers = _check.count("registers", registers, 0, has.max_registers_per_thread)
    shared_bytes = _check.count("shared_bytes", shared_bytes, 0)

    warps = _round_up(threads, WARP_SIZE) // WARP_SIZE
    limits = {"warps": has.max_warps // warps}
    if registers:
        per_warp = _round_up(registers * WARP_SIZE, has.register_unit)
        # Registers left over in one partition cannot join those of another to hold a warp.
        warps_per_partition = has.registers // has.partitions // per_warp
        limits["registers"] = warps_per_partition * has.partitions // warps
    if taken := _round_up(shared_bytes + has.reserved_shared_bytes, has.shared_unit_bytes):
        limits["shared_memory"] = has.shared_bytes // taken
    limits["blocks"] = has.max_blocks
    blocks = min(limits.values())
    return Occupancy(
        blocks=blocks,
        warps=blocks * warps,
        share=blocks * warps / has.max_warps,
        limits=FrozenMap(limits),
        limited_by=tuple(name for name, allowed in limits.items() if allowed == blocks),
    )


def blocks_per_sm(
    device: DeviceLike | float, *, threads: int, registers: int, shared_bytes: int = 0
) -> int:
    """The blocks that one SM holds at once. Zero if the kernel cannot launch.

    >>> blocks_per_sm("9.0", threads=256, registers=128)
    2
    """
    return explain(device, threads=threads, registers=registers, shared_bytes=shared_bytes).blocks
