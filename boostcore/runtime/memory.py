"""Buffers for vector loops."""

import math

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64
# Aligning takes some microseconds, which the small buffers of a single tree would never earn back.
_LEAST_ALIGNED_BYTES = 2048


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return zeros that start on a cache line, since a vector that straddles two lines costs two loads."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes < _LEAST_ALIGNED_BYTES:
        return np.zeros(shape, dtype)
    # NumPy asks the kernel for huge pages on large buffers.
    buffer = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    start = -buffer.__array_interface__["data"][0] % CACHE_LINE
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def contiguous(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a caller's array as compiled loops may read it. A view of a buffer can be contiguous but not aligned."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def read_only(array: np.ndarray) -> np.ndarray:
    """Lock an array that we own, and return it."""
    array.flags.writeable = False
    return array
