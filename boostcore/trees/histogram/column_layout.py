"""Chooses how each column reaches the histograms. The choice changes the time and the memory, never a tree.

- A full column has a lane of its own, and costs an update for every row.
- Sparse columns that are never filled in the same row share a lane, as a bundle.
- The other sparse columns are listed row by row, and cost an update for each entry alone.

A column is sparse if one bin holds most of its rows, whether or not it came in a sparse matrix.
"""

from dataclasses import dataclass

import numpy as np

from boostcore.data.binning.bin_table import NO_COLUMNS, BinTable
from boostcore.limits import MAX_LISTED_ROWS
from boostcore.trees.histogram.sparse_groups import Entries, Stripes

# A listed entry costs as much as several rows of a lane, and a listed row as much as many.
_MAX_LISTED_FRACTION = 1 / 16
_MIN_LISTED_COLUMNS = 32
_MIN_BUNDLE_FRACTION = 1 / 8
_MAX_BUNDLED_FRACTION = 1 / 2
_MAX_BUNDLED_BINS = 64
# Fewer sparse columns than this in a dense table do not repay the search for bundles.
_MIN_SPARSE_COLUMNS = 8
_SURVEYED_ROWS = 512


@dataclass(frozen=True, eq=False)
class Layout:
    """The lanes are the `whole` columns, in order, and then the `bundles`."""

    whole: dict[int, np.ndarray]
    bundles: list[np.ndarray]
    stripes: Stripes


def lay_out(table: BinTable, n_bins: np.ndarray, kept_whole: list[int], n_threads: int) -> Layout:
    numbered_in_32_bits = table.n_rows <= MAX_LISTED_ROWS
    zero_bins = _sparse_looking(table, n_bins, set(kept_whole)) if numbered_in_32_bits else {}
    if len(table.dense) == table.n_columns and len(zero_bins) < _MIN_SPARSE_COLUMNS:
        return Layout(dict(table.dense), [], Stripes(Entries(NO_COLUMNS), [], []))
    entries = Entries(table.with_sparse(zero_bins))
    filled = np.flatnonzero(entries.counts)
    bundles = entries.find_bundles(filled[n_bins[filled] <= _MAX_BUNDLED_BINS], _MIN_BUNDLE_FRACTION * table.n_rows)
    loose = np.setdiff1d(filled, np.concatenate([filled[:0], *bundles]))
    listed = loose[entries.counts[loose] <= _MAX_LISTED_FRACTION * table.n_rows]
    listed = listed if len(listed) >= _MIN_LISTED_COLUMNS else listed[:0]
    whole = sorted({*table.dense}.difference(zero_bins).union(np.setdiff1d(loose, listed).tolist()))
    return Layout(
        {column: table.column(column) for column in whole},
        [entries.merge(bundle) for bundle in bundles],
        Stripes(entries, bundles, _share_out(listed, entries.counts[listed], n_threads)),
    )


def _sparse_looking(table: BinTable, n_bins: np.ndarray, kept_whole: set[int]) -> dict[int, int]:
    """Return the commonest bin of each whole column that might be bundled or listed."""
    zero_bins = {}
    for position, column in table.dense.items():
        if position in kept_whole:
            continue
        surveyed = column[:: max(table.n_rows // _SURVEYED_ROWS, 1)]
        counts = np.bincount(surveyed)
        commonest = int(counts.argmax())
        most_filled = _MAX_BUNDLED_FRACTION if n_bins[position] <= _MAX_BUNDLED_BINS else _MAX_LISTED_FRACTION
        if counts[commonest] >= (1 - most_filled) * len(surveyed):
            zero_bins[position] = commonest
    return zero_bins


def _share_out(columns: np.ndarray, counts: np.ndarray, n_threads: int) -> list[np.ndarray]:
    """Cut the columns into a run for each thread, with about as many entries in each."""
    passed = np.cumsum(counts)
    cuts = np.searchsorted(passed, counts.sum() * np.arange(1, n_threads) / n_threads)
    return [run for run in np.split(columns, cuts) if len(run)]
