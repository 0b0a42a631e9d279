"""Runs the learner's histogram loops once, on rows of the caller's choosing."""

import numpy as np

from boostcore.data.binning.bin_table import BinTable

from boostcore.runtime.pool cimport parallel_for
from boostcore.runtime.widths cimport BIN_LIMIT
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix
from boostcore.trees.histogram.gradients cimport Gradients
from boostcore.trees.histogram.builder cimport HistogramBuilder
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport Sample


def sum_by_bin(columns, gradients, hessians, int n_threads):
    """Return the sums shaped (columns, 3, bins), of checked arrays that have at least one row."""
    n_columns = len(columns)
    # A replaceable column is never bundled, and so is a feature group of its own.
    cdef BinnedMatrix bins = BinnedMatrix(
        BinTable.of(columns), [BIN_LIMIT] * n_columns, [False] * n_columns, n_threads, replaceable=range(n_columns)
    )
    cdef Sample sample = every_row(bins, Gradients(gradients, hessians, n_threads), n_threads)
    cdef Partition partition = Partition(sample, 1, n_threads)
    cdef HistogramBuilder builder = HistogramBuilder(partition, n_threads)
    cdef double[:, :, ::1] cumulative = np.empty((n_columns, 3, BIN_LIMIT))
    with nogil:
        partition.reset()
        builder.build(0, bins.n_rows, &cumulative[0, 0, 0])
    return np.diff(cumulative, prepend=0) / [[sample.gradient_scale], [sample.hessian_scale], [1]]


cdef Sample every_row(BinnedMatrix bins, Gradients source, int n_threads):
    """Always in 128 bits. Packing in 64 keeps 14 bits of a gradient: enough to choose a split, but not to hand out."""
    cdef Sample sample = Sample(bins)
    sample.source, sample.min_chance, sample.is_64_bit = source, 1, False
    sample.gradient_scale, sample.hessian_scale = source.gradient_summary.fine_scale, source.hessian_summary.fine_scale
    with nogil:
        parallel_for(sample, bins.n_pages, n_threads)
    return sample
