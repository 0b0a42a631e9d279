"""From values to bins, and from the bins of sparse columns that are never filled in the same row to bundles."""

import math
import sys
from array import array
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise

NEIGHBOURS = 8
OPEN_BUNDLES = 64
BUNDLE_BINS = 255

# The bin of each row that is filled.
SparseBins = dict[int, int]


def between(lower: float, upper: float) -> float:
    """A threshold that `lower` is at or below, and `upper` is above."""
    if lower == -math.inf and upper == math.inf:
        return 0.0
    middle = min(max(lower / 2 + upper / 2, -sys.float_info.max), sys.float_info.max)
    return middle if lower <= middle < upper else lower


def choose_thresholds(values: list[float], max_bins: int) -> list[float]:
    """Cut the tails, the widest gaps and beside frequent values, and give the other bins equal numbers of rows."""
    rows_of = Counter(value for value in values if not math.isnan(value))
    distinct = sorted(rows_of)
    if len(distinct) <= max_bins:
        return [between(lower, upper) for lower, upper in pairwise(distinct)]

    # A cut is the place of the first value above it.
    counts, allowance = [rows_of[value] for value in distinct], min(max_bins // 16, 16)
    bin_rows = rows_per_bin(counts, max_bins)
    cuts = tail_cuts(counts, bin_rows, allowance)
    cuts |= {len(counts) - cut for cut in tail_cuts(counts[::-1], bin_rows, allowance)}
    cuts |= gap_cuts(distinct, allowance) | frequent_value_cuts(counts, allowance // 2)
    cuts |= equal_cuts(counts, max_bins - len(cuts))
    return [between(distinct[cut - 1], distinct[cut]) for cut in sorted(cuts)]


def rows_per_bin(counts: list[int], n_bins: int) -> float:
    """A value too frequent for one bin counts as one."""
    rows_left, bins_left = sum(counts), n_bins
    for count in sorted(counts, reverse=True):
        if count <= rows_left / bins_left:
            break
        rows_left, bins_left = rows_left - count, bins_left - 1
    return rows_left / bins_left


def equal_cuts(counts: list[int], n_bins: int) -> set[int]:
    bin_rows, below, bins = rows_per_bin(counts, n_bins), 0.0, []
    for count in counts:
        size = min(count, bin_rows)
        bins.append(min(int((below + size / 2) / bin_rows), n_bins - 1))
        below += size
    return {cut for cut in range(1, len(counts)) if bins[cut] > bins[cut - 1]}


def tail_cuts(counts: list[int], bin_rows: float, allowance: int) -> set[int]:
    """After one and a half bins' rows, and at each two thirds of that."""
    wanted, rows_below = bin_rows * 1.5 * 1.5, list(accumulate(counts))
    for _ in range(allowance):
        wanted /= 1.5
    cuts = set()
    for _ in range(allowance):
        cuts.add(bisect_left(rows_below, wanted) + 1)
        wanted *= 1.5
    return {cut for cut in cuts if cut < len(counts)}


def gap_cuts(distinct: list[float], allowance: int) -> set[int]:
    """Where a gap is more than 16 times the span of the neighbours on its closer side."""
    widths = {}
    for cut in range(1, len(distinct)):
        below = distinct[cut - 1] - distinct[cut - 1 - NEIGHBOURS] if cut > NEIGHBOURS else math.inf
        above = distinct[cut + NEIGHBOURS] - distinct[cut] if cut + NEIGHBOURS < len(distinct) else math.inf
        if (gap := distinct[cut] - distinct[cut - 1]) > 16 * min(below, above):
            widths[cut] = array("f", [min(gap / min(below, above), 1e30)])[0]
    return set(sorted(widths, key=lambda cut: -widths[cut])[:allowance])


def frequent_value_cuts(counts: list[int], allowance: int) -> set[int]:
    """On both sides of a value that has more rows than all its neighbours."""
    frequent = [
        place
        for place, count in enumerate(counts)
        if count > NEIGHBOURS and 2 * count > sum(counts[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1])
    ]
    commonest = sorted(frequent, key=lambda place: -counts[place])[:allowance]
    return {cut for place in commonest for cut in (place, place + 1) if 0 < cut < len(counts)}


def take(items: list[float], places: list[int]) -> list[float]:
    return [items[place] for place in places]


def sum_taken(tables: list[list[int]], places: list[list[int]]) -> list[int]:
    return [sum(table[place] for table, place in zip(tables, row, strict=True)) for row in zip(*places, strict=True)]


def count(places: list[int], length: int) -> list[int]:
    counts = [0] * length
    for place in places:
        counts[place] += 1
    return counts


def extreme_values(values: list[float]) -> list[float]:
    """The 128 lowest and the 128 highest distinct values."""
    distinct = sorted({value for value in values if not math.isnan(value)})
    return sorted({*distinct[:128], *distinct[-128:]})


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


def bin_span(column: SparseBins) -> int:
    return max(column.values()) - min(column.values()) + 1


def bundle_once(columns: list[SparseBins]) -> list[list[int]]:
    """Put each column in the first bundle that has room for its bins, and none of its rows."""
    bundles: list[list[int]] = [[] for _ in range(OPEN_BUNDLES)]
    room = [BUNDLE_BINS] * OPEN_BUNDLES
    bundles_of_row: dict[int, list[int]] = {}
    for number, column in enumerate(columns):
        span = bin_span(column)
        closed = {bundle for row in column for bundle in bundles_of_row.get(row, [])}
        for bundle in range(OPEN_BUNDLES):
            if bundle not in closed and room[bundle] >= span:
                bundles[bundle].append(number)
                room[bundle] -= span
                for row in column:
                    bundles_of_row.setdefault(row, []).append(bundle)
                break
    return [bundle for bundle in bundles if len(bundle) > 1]


def merge(bundle: list[SparseBins], n_rows: int) -> list[int]:
    """One value a row: 0 where no column is filled, and then each column's bins in turn."""
    merged, first = [0] * n_rows, 1
    for column in bundle:
        lowest = min(column.values())
        for row, bin in column.items():
            merged[row] = first + bin - lowest
        first += bin_span(column)
    return merged
