"""The library's FP16 matmuls of one Llama 3.1 8B layer, for record_gpu.py."""

from functools import partial

import numpy as np

from benchmarks.gpu_bench import Bench

# Each weight's outputs and inputs, n and k.
_WEIGHTS = {
    "qkv": (6144, 4096),
    "out": (4096, 4096),
    "gate_up": (28672, 4096),
    "down": (4096, 14336),
}
_TOKENS = (1, 16, 128, 512, 2048, 8192)


def layers(bench: Bench) -> None:
    cupy, rng = bench.cupy, np.random.default_rng(0)
    shrink, tokens = (512, (1, 3)) if bench.small else (1, _TOKENS)
    # Reading this empties L2 of weights, and keeps the GPU busy while Python queues the matmul.
    other = cupy.zeros(2**28 // shrink**2, np.float32)

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32).astype(np.float16)

    for variant, shape in _WEIGHTS.items():
        n, k = (side // shrink for side in shape)
        with bench.attempt(variant):
            w, x = cupy.asarray(normal(n, k)), cupy.asarray(normal(max(tokens), k))
            for m in tokens:
                product = partial(cupy.matmul, x[:m], w.T)
                size, flops = f"{m:,} × {n:,} × {k:,}", 2 * m * n * k
                bench.time_events(variant, size, product, flops=flops, before=other.sum)
