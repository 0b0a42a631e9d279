"""Predicts many rows from small trees: bins a block of rows by the model's own thresholds, then routes it."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from boostcore.data.binning.binner cimport Binner
from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.model.predict.routing cimport BinColumn, Router
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.vectors cimport add_looked_up
from boostcore.runtime.widths cimport BLOCK_ROWS, bin_t, node_t, row_t


cdef class BlockPredictor:
    """Trees restated over the columns that `binner` makes. `values` has a row for each node."""

    cdef Binner binner
    cdef Router router
    cdef const double[:, ::1] leaf_values

    def __init__(self, Binner binner, Router router, values):
        self.binner, self.router = binner, router
        self.leaf_values = np.ascontiguousarray(values[router.leaf_nodes].T)

    def add_scores(self, NumericReader cells, trees, double[:, :] scores, int n_threads):
        """Add the range `trees` to `scores`, which is shaped (outputs, rows) and contiguous along the rows."""
        cdef BlockJob job = BlockJob()
        cdef Py_ssize_t thread, column, n_columns = max(self.binner.n_columns, 1)
        job.predictor, job.cells, job.scores = self, cells, scores
        job.first_tree, job.stop_tree = trees.start, trees.stop
        job.bins = aligned_zeros((n_threads, n_columns, BLOCK_ROWS), np.uint8)
        job.storage = bytearray(n_threads * n_columns * sizeof(BinColumn))
        job.columns = <BinColumn*><char*>job.storage
        for thread in range(n_threads):
            for column in range(n_columns):
                job.columns[thread * n_columns + column].bins = &job.bins[thread, column, 0]
        job.run_over(cells.n_rows, 1.5 * n_columns + len(trees) * self.leaf_values.shape[0], n_threads)


cdef class BlockJob(RowJob):
    cdef BlockPredictor predictor
    cdef NumericReader cells
    cdef double[:, :] scores
    cdef Py_ssize_t first_tree, stop_tree
    cdef bin_t[:, :, ::1] bins
    cdef bytearray storage
    cdef BinColumn* columns        # by thread

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t leaves[BLOCK_ROWS]
        cdef Py_ssize_t column, tree, part, first_leaf, n_leaves, width = self.predictor.leaf_values.shape[0]
        cdef double* scores
        for column in range(self.predictor.binner.n_columns):
            self.predictor.binner.bin_block(self.cells, column, start, n_rows, &self.bins[thread, column, 0])
        for tree in range(self.first_tree, self.stop_tree):
            self.predictor.router.route(tree, self.columns + thread * self.bins.shape[1], 0, n_rows, leaves)
            first_leaf = self.predictor.router.first_leaf(tree)
            n_leaves = self.predictor.router.first_leaf(tree + 1) - first_leaf
            for part in range(width):
                scores = &self.scores[(tree * width + part) % self.scores.shape[0], start]
                add_looked_up(&self.predictor.leaf_values[part, first_leaf], n_leaves, leaves, n_rows, scores)
