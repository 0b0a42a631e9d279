"""Checks the arrays that kernels are given. The loops beneath check nothing."""

import math
from typing import Any

import numpy as np

# No product of three numbers up to this size overflows.
LARGEST = 1e100

FLOAT64 = (np.float64,)
FLOATS = (np.float32, np.float64)
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
LABELS = (np.bool_, *INTEGERS)

Dtypes = tuple[type, ...]
# The length of each axis, or what it counts if any length from 1 will do.
Shape = tuple[int | str, ...]


def typed(name: str, array: Any, dtypes: Dtypes, shape: Shape) -> np.ndarray:
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} must be a NumPy array, not a {type(array).__name__}.")
    if array.dtype not in dtypes:
        wanted = dict.fromkeys("integers" if each in INTEGERS and len(dtypes) > 1 else each.__name__ for each in dtypes)
        raise TypeError(f"{name} must be an array of {' or '.join(wanted)}, not of {array.dtype}.")
    pairs = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(isinstance(wanted, int) and wanted != length for wanted, length in pairs):
        raise ValueError(f"{name} must be shaped ({', '.join(map(str, shape))}), not {array.shape}.")
    for counted, length in zip(shape, array.shape, strict=True):
        if isinstance(counted, str) and not length:
            raise ValueError(f"{name} has no {counted}.")
    return np.require(array, requirements=["ALIGNED", "ENSUREARRAY"])


def require_within(name: str, array: np.ndarray, least: float, most: float) -> None:
    # NaN is the minimum of any array that holds one, and fails both comparisons.
    for value in (array.min().item(), array.max().item()) if array.size else ():
        if not least <= value <= most:
            raise ValueError(f"{name} must hold numbers from {least:.10g} to {most:.10g}, not {value}.")


def numbers(name: str, array: Any, length: int | str, least: float = -LARGEST, dtypes: Dtypes = FLOAT64) -> np.ndarray:
    """Return a contiguous float64 vector."""
    vector = np.ascontiguousarray(typed(name, array, dtypes, (length,)), np.float64)
    require_within(name, vector, least, LARGEST)
    return vector


def indices(name: str, array: Any, length: int | str, stop: int, dtypes: Dtypes = INTEGERS) -> np.ndarray:
    """Return a contiguous vector of positions in `range(stop)`."""
    vector = typed(name, array, dtypes, (length,))
    require_within(name, vector, 0, stop - 1)
    return np.ascontiguousarray(vector, np.intp)


def row_weights(weights: Any, n_rows: int) -> np.ndarray:
    if weights is None:
        return np.ones(n_rows)
    weights = numbers("weights", weights, n_rows, least=0)
    if not weights.any():
        raise ValueError("The weights are all zero.")
    return weights


def bins_by_column(bins: Any) -> np.ndarray:
    """Return the bins shaped (columns, rows), with each column contiguous."""
    columns = typed("bins", bins, (np.uint8,), ("rows", "columns")).T
    return columns if columns[0].flags.c_contiguous else np.ascontiguousarray(columns)


def unit_of(vector: np.ndarray) -> float:
    """Return a power of two near the largest size. Dividing by it changes no digit, and lets no square vanish."""
    return math.ldexp(0.5, math.frexp(max(vector.max(), -vector.min()))[1])
