"""Numbers that float64 cannot hold: those too large for it, and those too close for it to tell apart."""

import decimal
import numbers
import warnings

import numpy as np

from boostcore.data.columns import Column, Levels

LARGEST_EXACT_INTEGER = 2**53


def as_float(value: bool | int | float | str, subject: str) -> float:
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{subject} holds an integer too large for float64. Rescale it.") from None


def fits_float64(values: np.ndarray) -> bool:
    """Whether the values' type or range shows that float64 holds each exactly."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        return max(int(values.max(initial=0)), -int(values.min(initial=0))) <= LARGEST_EXACT_INTEGER
    return values.dtype.kind in "biuf" and values.dtype.itemsize <= 8


def warn_if_merged(column: Column, subject: str, advice: str) -> None:
    if _merges(column, subject):
        message = f"{subject} has values too close for float64 to tell apart, and they are treated as equal. {advice}"
        warnings.warn(message, stacklevel=2)


def _merges(column: Column, subject: str) -> bool:
    if isinstance(column, Levels):
        distinct = {level for level in column.levels if isinstance(level, numbers.Integral | decimal.Decimal)}
        return len({as_float(level, subject) for level in distinct}) < len(distinct)  # type: ignore[arg-type]
    exact = column.values if column.exact is None else column.exact
    if fits_float64(exact):
        return False
    present = column.values == column.values
    return len(np.unique(column.values[present].astype(np.float64))) < len(np.unique(exact[present]))
