"""Runs single steps of the learner from Python, for tests and benchmarks."""

import numpy as np

from boostcore.model.predict.routing import BINNED_NODE

from libc.string cimport memset

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport node_t
from boostcore.trees.core.best_first cimport Split
from boostcore.trees.histogram.builder cimport HistogramBuilder
from boostcore.trees.histogram.column_sums cimport ColumnSums, make_cumulative
from boostcore.trees.histogram.gain cimport Penalties, split_categories, split_ordered
from boostcore.trees.histogram.partition cimport Partition


def start_tree(Partition partition, const BinnedNode[::1] rule=None):
    """Put all of the sample's rows in leaf 0, and then move those that a rule does not send left to leaf 1."""
    partition.reset()
    if rule is not None:
        partition.request_split(&rule[0], 0, 1, partition.sample.n_rows)
        partition.split_requested()


def rows_of(Partition partition, node_t leaf):
    """Return the numbers of a leaf's rows, in the partition's order."""
    pages = np.split(partition.sample.rows, partition.sample.bins.page_rows * np.arange(1, partition.spans.shape[1]))
    return np.concatenate([
        rows[start:stop].astype(int) + page * partition.sample.bins.page_rows
        for page, (rows, (start, stop)) in enumerate(zip(pages, partition.spans.base[leaf]))
    ])


def histogram_of(HistogramBuilder builder, node_t leaf):
    """Return three rows of cumulative sums for each feature group."""
    cdef double[::1] histogram = np.empty(builder.length)
    builder.build(leaf, builder.adder.partition.size_of(leaf), &histogram[0])
    starts = np.asarray(builder.bins.bin_starts[1:builder.bins.n_groups])
    return [sums.reshape(3, -1) for sums in np.split(histogram.base, 3 * starts)]


def best_split(const double[:, :, ::1] histogram, const unsigned char[::1] is_categorical, Penalties penalties):
    """Return the gain and rule of the best split. The histogram's axes are column, sum and bin."""
    cdef double[:, :, ::1] copied = np.array(histogram)
    cdef ColumnSums sums
    cdef Split best
    cdef int column, n_bins = histogram.shape[2]
    memset(&best, 0, sizeof(Split))
    for column in range(histogram.shape[0]):
        sums = ColumnSums(&copied[column, 0, 0], &copied[column, 1, 0], &copied[column, 2, 0], n_bins)
        make_cumulative(sums)
        if is_categorical[column]:
            split_categories(sums, column, n_bins, 0, &penalties, &best)
        else:
            split_ordered(sums, column, n_bins, 0, &penalties, &best)
    return best.gain, np.frombuffer((<char*>&best.rule)[:sizeof(BinnedNode)], BINNED_NODE)[0]
