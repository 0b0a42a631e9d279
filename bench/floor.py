"""How close the histogram loop comes to its floor, which is its speed on rows that stay in the cache. One thread."""

import statistics
from collections.abc import Callable

import numpy as np

from bench.race import timed
from bench.workloads import synthetic
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import Binner, empty_bins
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.trees.histogram.binned_matrix import BinnedMatrix
from boostcore.trees.histogram.builder import HistogramBuilder
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.histogram.probes import histogram_of, rows_of, start_tree
from boostcore.trees.histogram.split_sample import Sample

CACHED_ROWS, OVERHEAD_ROWS, BUILDS_PER_TURN = 12_000, 64, 9


def leaf_to_build(columns: np.ndarray, y: np.ndarray, eighth: bool = False) -> tuple[Callable[[], object], int]:
    """Return a call that builds the first round's histogram of the root or of an eighth of it, and its updates."""
    n_columns, n_rows = len(columns), len(y)
    own_columns = empty_bins(n_columns, n_rows)
    own_columns[:] = columns
    sample = Sample(BinnedMatrix(BinTable.of(own_columns), [256] * n_columns, [False] * n_columns, 1))
    sample.draw(Gradients(0.5 - y, np.full(n_rows, 0.25)), 1.0, 0, 1)
    partition = Partition(sample, 2, 1)
    start_tree(partition)
    if eighth:
        # The first column is drawn independently for each row, so its lowest bins hold random rows.
        rule = np.zeros(1, BINNED_NODE)
        rule["bin"] = 256 // 8
        start_tree(partition, rule)
        n_rows = len(rows_of(partition, 0))
    builder = HistogramBuilder(partition, 1)
    return lambda: histogram_of(builder, 0), n_rows * n_columns


def nanoseconds_per_update(n_rows: int, n_turns: int) -> dict[str, float]:
    """For "cached", "root" and "eighth". What a call costs on hardly any rows is taken off each."""
    X, y = synthetic(n_rows)
    columns = empty_bins(X.shape[1], n_rows)
    Binner(range(X.shape[1]), [choose_thresholds(column, 255) for column in X.T]).bin_cells(
        NumericReader([X]), columns, 1
    )
    leaves = {
        "overhead": leaf_to_build(columns[:, :OVERHEAD_ROWS], y[:OVERHEAD_ROWS]),
        "cached": leaf_to_build(columns[:, :CACHED_ROWS], y[:CACHED_ROWS]),
        "root": leaf_to_build(columns, y),
        "eighth": leaf_to_build(columns, y, eighth=True),
    }
    seconds: dict[str, list[float]] = {name: [] for name in leaves}
    for _ in range(n_turns):
        for name, (build, _) in leaves.items():
            seconds[name] += [timed(build) for _ in range(BUILDS_PER_TURN)]
    overhead, few_updates = statistics.median(seconds.pop("overhead")), leaves["overhead"][1]
    return {
        name: (statistics.median(times) - overhead) * 1e9 / (leaves[name][1] - few_updates)
        for name, times in seconds.items()
    }
