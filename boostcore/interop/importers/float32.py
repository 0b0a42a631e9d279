"""Thresholds on float64 values that decide as another library's do on the same values rounded to float32."""

import numpy as np

# Rounding treats an infinity as the next power of two after the largest float32.
_INFINITY = 2.0**128


def last_rounding_to(singles: np.ndarray) -> np.ndarray:
    """Return the greatest float64 that rounds to each of some float32 values."""
    with np.errstate(over="ignore"):
        ends = np.array([singles, np.nextafter(singles, np.float32(np.inf))], np.float64)
        halfway = ends.clip(-_INFINITY, _INFINITY).mean(axis=0)
        # A tie goes to whichever neighbour is even.
        last = np.where(halfway.astype(np.float32) == singles, halfway, np.nextafter(halfway, -np.inf))
    return np.where(singles == np.inf, np.inf, last)


def last_below(singles: np.ndarray) -> np.ndarray:
    """Return t such that `x <= t` exactly when `float32(x) < single`. No single may be −inf."""
    with np.errstate(over="ignore"):
        return last_rounding_to(np.nextafter(singles, np.float32(-np.inf)))


def last_at_most(bounds: np.ndarray) -> np.ndarray:
    """Return t such that `x <= t` exactly when `float32(x) <= bound`, for float64 bounds."""
    singles = to_float32(bounds)
    return np.where(singles > bounds, last_below(singles), last_rounding_to(singles))


def to_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32)
