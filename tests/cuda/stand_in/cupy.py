"""As much of CuPy as the recording script uses. Kernels run on the simulator; times are made up.

STAND_IN_TROUBLE makes it misbehave: "no_gpu", "crash:KERNEL" or "idle:KERNEL".
"""

import itertools
import os
from functools import partial
from types import SimpleNamespace as Namespace

import numpy as np

__version__ = "0.0"
_TROUBLE = os.environ.get("STAND_IN_TROUBLE")
_milliseconds = itertools.count()
_streams = []


class ndarray(np.ndarray):
    def __new__(cls, shape, dtype, memptr):
        return memptr.array.view(dtype).reshape(shape).view(cls)

    @property
    def data(self):
        return Namespace(ptr=0)

    def get(self, *, out=None, blocking=True):
        if out is None:
            return np.array(self)
        assert type(out) is np.ndarray and (out.shape, out.dtype) == (self.shape, self.dtype)
        out[...] = self
        return out

    def set(self, arr):
        assert type(arr) is np.ndarray and (arr.shape, arr.dtype) == (self.shape, self.dtype)
        self[...] = arr


def _on_device(function):
    return lambda *args, **options: function(*args, **options).view(ndarray)


asarray, arange, full, zeros, exp, maximum, tri, where = map(
    _on_device, (np.array, np.arange, np.full, np.zeros, np.exp, np.maximum, np.tri, np.where)
)
copyto, matmul = np.copyto, np.matmul


def ElementwiseKernel(in_params, out_params, operation):
    return lambda a, x, y: np.maximum(a * x + y, 0) if "fmaxf" in operation else a * x + y


class RawModule:
    def __init__(self, code, *, options, name_expressions):
        self.code, self.names = code, name_expressions

    def get_function(self, name):
        assert name in self.names
        return partial(self._call, name)

    def _call(self, name, grid, block, args, *, shared_mem):
        from gpukit.cuda import Kernel

        if _streams and _streams[-1].captured is not None:
            again = partial(self._call, name, grid, block, args, shared_mem=shared_mem)
            _streams[-1].captured.append(again)
            return
        assert type(grid) is type(block) is type(args) is tuple
        assert all(isinstance(x, ndarray | np.bool_ | np.int32 | np.float32) for x in args)
        if f"crash:{name}" == _TROUBLE:
            os._exit(9)
        if f"idle:{name}" != _TROUBLE:
            plain = (x.view(np.ndarray) if isinstance(x, ndarray) else x for x in args)
            kernel = Kernel(self.code, name)
            kernel.launch(grid, block, *plain, shared_bytes=shared_mem, backend="simulator")


class _Event:
    def record(self):
        self.time = next(_milliseconds)


class _Stream:
    def __init__(self, *, non_blocking=False):
        self.captured = None

    def __enter__(self):
        _streams.append(self)

    def __exit__(self, *error):
        _streams.pop()

    def synchronize(self):
        assert self.captured is None

    def begin_capture(self):
        self.captured = []

    def end_capture(self):
        calls, self.captured = self.captured, None
        assert calls
        return Namespace(launch=lambda: [call() for call in calls])


def _malloc_managed(size):
    array = np.empty(size, np.uint8)
    memory = Namespace(prefetch=lambda stream: stream.synchronize())
    return Namespace(array=array, ptr=array.ctypes.data, mem=memory)


def _properties(number):
    if _TROUBLE == "no_gpu":
        raise RuntimeError("cudaErrorNoDevice")
    return {"name": b"A stand-in", "major": 7, "minor": 5}


cuda = Namespace(
    Device=lambda: Namespace(id=0, pci_bus_id="0000:00:06.0", synchronize=lambda: None),
    Event=_Event,
    Stream=_Stream,
    get_current_stream=_Stream,
    get_elapsed_time=lambda start, end: end.time - start.time,
    malloc_managed=_malloc_managed,
    runtime=Namespace(
        getDeviceProperties=_properties,
        driverGetVersion=lambda: 12040,
        runtimeGetVersion=lambda: 12090,
    ),
)
