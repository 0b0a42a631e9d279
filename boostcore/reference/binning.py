"""From values to bins."""

import math
import sys
from collections import Counter
from itertools import pairwise


def between(lower: float, upper: float) -> float:
    """A threshold that `lower` is at or below, and `upper` is above."""
    if lower == -math.inf and upper == math.inf:
        return 0.0
    middle = min(max(lower / 2 + upper / 2, -sys.float_info.max), sys.float_info.max)
    return middle if lower <= middle < upper else lower


def choose_thresholds(values: list[float], max_bins: int) -> list[float]:
    """Give the bins equal shares of the rows, where a value too frequent for one share counts as one."""
    counts = Counter(value for value in values if not math.isnan(value))
    distinct = sorted(counts)
    if len(distinct) <= max_bins:
        return [between(lower, upper) for lower, upper in pairwise(distinct)]

    rows_left, bins_left = counts.total(), max_bins
    for count in sorted(counts.values(), reverse=True):
        if count <= rows_left / bins_left:
            break
        rows_left, bins_left = rows_left - count, bins_left - 1
    share = rows_left / bins_left

    below, places = 0.0, []
    for value in distinct:
        size = min(counts[value], share)
        places.append(min(int((below + size / 2) / share), max_bins - 1))
        below += size
    return [between(distinct[i - 1], distinct[i]) for i in range(1, len(distinct)) if places[i] > places[i - 1]]


def bin_value(value: float, thresholds: list[float]) -> int:
    """0 for a missing value, and otherwise 1 + the number of thresholds below it."""
    if math.isnan(value):
        return 0
    low, high = 0, len(thresholds)
    while low < high:
        middle = (low + high) // 2
        if thresholds[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low + 1


def bin_rows(rows: list[list[float]], thresholds: list[list[float]]) -> list[list[int]]:
    return [[bin_value(value, edges) for value, edges in zip(row, thresholds, strict=True)] for row in rows]
