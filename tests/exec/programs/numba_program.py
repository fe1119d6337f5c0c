"""Launches Numba's kernels on arrays of every kind, and prints their sums."""

import numpy as np
from numba import cuda, float32


@cuda.jit
def reverse(given, result):
    tile = cuda.shared.array(64, float32)
    tile[cuda.threadIdx.x] = given[cuda.threadIdx.x]
    cuda.syncthreads()
    result[cuda.threadIdx.x] = tile[63 - cuda.threadIdx.x]


numbers = np.arange(64, dtype=np.float32)
stream = cuda.stream()
managed = cuda.managed_array(64, np.float32)
mapped = cuda.mapped_array(64, np.float32)
reverse[1, 64, stream](cuda.to_device(numbers, stream=stream), managed)
reverse[1, 64, stream](managed, mapped)
stream.synchronize()
print(managed[0], mapped[1], cuda.reduce(lambda a, b: a + b)(numbers))
