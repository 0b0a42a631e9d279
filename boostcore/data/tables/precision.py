"""Numbers that float64 cannot hold: those too large for it, and those too close for it to tell apart."""

import decimal
import numbers

import numpy as np

from boostcore.data.tables.columns import Column, Levels

LARGEST_EXACT_INTEGER = 2**53
# Up to so many values each get a bin. Among more, bins are far wider than this part of the column's range.
_FEW_VALUES, _FINEST_SPLIT = 255, 2**20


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


def refuse_if_merged(column: Column, subject: str, advice: str) -> None:
    """Refuse values that float64 would make equal, unless no split could have parted them anyway."""
    rounded, n_exact = _distinct_values(column, subject)
    if len(rounded) == n_exact:
        return
    n_steps = (rounded[-1] - rounded[0]) / np.spacing(np.abs(rounded).max())
    if n_exact <= _FEW_VALUES or n_steps < _FINEST_SPLIT:
        raise ValueError(f"{subject} has values too close for float64 to tell apart. {advice}")


def _distinct_values(column: Column, subject: str) -> tuple[np.ndarray, int]:
    """Return the distinct values in float64, and how many there were. Where none can merge, return none."""
    if isinstance(column, Levels):
        distinct = {level for level in column.levels if isinstance(level, numbers.Integral | decimal.Decimal)}
        return np.unique([as_float(level, subject) for level in distinct]), len(distinct)  # type: ignore[arg-type]
    exact = column.values if column.exact is None else column.exact
    if fits_float64(exact):
        return np.empty(0), 0
    present = column.values == column.values
    return np.unique(column.values[present].astype(np.float64)), len(np.unique(exact[present]))
