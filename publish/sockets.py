"""How the build and nbval reach their kernels.

Jupyter picks free ports and lets go of them before the kernel binds them, so two kernels that start
together now and then pick the same one, and one dies. Socket files with random names cannot clash.
"""

import os
import secrets
import tempfile
from typing import Any

from jupyter_client.manager import KernelManager

_initialise = KernelManager.__init__


def _with_files(self: KernelManager, *args: Any, **options: Any) -> None:
    name = f"{tempfile.gettempdir()}/kernel-{secrets.token_hex(8)}"
    _initialise(self, *args, **{"transport": "ipc", "ip": name, **options})


def use_files() -> None:
    """Applies to every kernel that this process starts from now on."""
    if os.name == "posix" and len(tempfile.gettempdir()) < 70:  # a socket's path is short
        KernelManager.__init__ = _with_files  # type: ignore[method-assign]
