"""Quick tests of whether a candidate feature explains some residuals. Each gives a chi-squared statistic."""

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence

_N_BINS, _SURVEYED_VALUES = 16, 128


def coarse_bins(values: list[float]) -> list[int]:
    """Cut at the quantiles of some evenly spaced values. Missing ones have a bin after all the others."""
    spaced = values[:: max(len(values) // _SURVEYED_VALUES, 1)]
    surveyed = sorted(value for value in spaced if not math.isnan(value))
    cuts = [surveyed[cut * len(surveyed) // _N_BINS] for cut in range(1, _N_BINS)] if surveyed else []
    return [_N_BINS if math.isnan(value) else bisect.bisect_left(cuts, value) for value in values]


def evidence_of_bins(bins: list[int], residuals: list[float]) -> float:
    """A bin's squared total, over its sum of squares, is 1 on average if its residuals are noise."""
    totals, squares = defaultdict[int, float](float), defaultdict[int, float](float)
    for place, residual in zip(bins, residuals, strict=True):
        totals[place] += residual
        squares[place] += residual * residual
    return sum(totals[place] ** 2 / squares[place] - 1 for place in totals if squares[place] > 0)


def evidence_of_cells(
    cells: Sequence[Sequence[int]], residuals: list[float], weights: list[float], folds: list[int], prior: float
) -> float:
    """Test whether a row's residual agrees with the shrunken mean of its cell's in the earlier folds."""
    slots = [_slot(cell, n_bits=min(len(cells).bit_length() + 1, 31)) for cell in cells]
    totals, weight_of_slot, agreements = defaultdict[int, float](float), defaultdict[int, float](float), list[float]()
    for fold in sorted(set(folds)):
        rows = [row for row in range(len(cells)) if folds[row] == fold]
        agreements += [residuals[row] * totals[slots[row]] / (weight_of_slot[slots[row]] + prior) for row in rows]
        for row in rows:
            totals[slots[row]] += residuals[row]
            weight_of_slot[slots[row]] += weights[row]
    total = sum(agreements)
    return total**2 / sum(each**2 for each in agreements) if total > 0 else 0.0


def _slot(cell: Sequence[int], n_bits: int) -> int:
    """Cells that hash alike count as one."""
    hashed = 0
    for group in cell:
        hashed = ((hashed ^ hashed >> 15 ^ group) * 0x9E3779B1 + 1) % 2**32
    return hashed >> 32 - n_bits
