"""Sums and searches every column for the best split of a root or of two siblings.

One task finishes, subtracts and scans a lane before the next, so that its sums stay in the first-level cache.
"""

import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memset

from boostcore.numerics.random cimport draw
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up
from boostcore.trees.histogram.binned_matrix cimport Tile
from boostcore.trees.core.feature_sampler cimport FeatureDraw
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.builder cimport ColumnSums, HistogramBuilder, Tally, lane_sums
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport Sample
from boostcore.trees.leafwise.node_histogram cimport Searched
from boostcore.trees.leafwise.sparse_search cimport Cell, SparseSearch
from boostcore.trees.histogram.gain cimport Penalties, beats, in_units, split_categories, split_ordered

cdef enum:
    FOUND_PER_THREAD = 4     # one for each side, and two that keep the threads a cache line apart


cdef class SplitSearch(Job):
    """Each leaf may use the settings' `n_features` columns, drawn for it alone among those that its path allows."""

    def __init__(self, Partition partition, settings, int n_threads):
        self.category_penalty, constraints = settings.category_penalty, settings.constraints
        self.bins, self.n_threads = partition.sample.bins, n_threads
        self.builder = HistogramBuilder(partition, n_threads)
        self.sparse = SparseSearch(partition, self.builder.length)
        self.histogram_length = self.builder.length + self.bins.stripes.n_cells * sizeof(Cell) // sizeof(double)
        self.n_runs = self.bins.stripes.n_stripes - self.bins.stripes.n_bundles
        self.directions = constraints.direction_array(self.bins.n_columns)
        self.query.directions = &self.directions[0]
        self.features = FeatureDraw(self.bins.n_columns, settings.n_features, constraints, partition.spans.shape[0])
        self.allowed = np.ones((2, self.bins.n_columns), np.uint8)
        self.storage = bytearray(FOUND_PER_THREAD * n_threads * sizeof(Split))
        self.found = <Split*><char*>self.storage

    cdef void start_tree(self, Sample sample, Penalties penalties, uint64_t feature_key) noexcept:
        """Take up the units of the sample as it was last drawn."""
        self.query.penalties = in_units(penalties, sample.gradient_scale, sample.hessian_scale)
        self.query.chance_gain = self.category_penalty * sample.chance_gain
        self.feature_key = feature_key
        self.features.start_tree()

    cdef void search(self, const Searched* sides, int n_sides) noexcept nogil:
        """Complete the histograms, and set the split of each leaf that may have one."""
        cdef double per_row = 0.4 * self.bins.n_lanes + self.bins.stripes.nanoseconds_per_row
        cdef double nanoseconds = 0.6 * self.histogram_length
        cdef Searched* searched
        cdef Split* found
        cdef int side, thread
        self.query.n_sides = n_sides
        self.sparse.mark_rows(sides[0].leaf)
        for side in range(n_sides):
            searched = &self.query.sides[side]
            searched[0] = sides[side]
            searched.allowed = &self.allowed[side, 0]
            if not self.features.takes_all:
                self.draw_features(searched.leaf, &self.allowed[side, 0])
            if lacks_lanes(searched):
                nanoseconds += per_row * searched.leaf.n_rows
                searched.has_lanes = self.builder.count_bands(searched.leaf.n_rows) > 1
                if searched.has_lanes:
                    self.builder.build(searched.leaf.number, searched.leaf.n_rows, searched.histogram)

        cdef int n_threads = threads_worth_using(nanoseconds, self.n_threads)
        self.n_slices = divide_up(n_threads, max(self.bins.n_tiles, 1))
        memset(self.found, 0, FOUND_PER_THREAD * n_threads * sizeof(Split))
        parallel_for(self, self.bins.n_tiles * self.n_slices + self.n_runs, n_threads)
        for thread in range(n_threads):
            for side in range(n_sides):
                found = &self.found[FOUND_PER_THREAD * thread + side]
                if beats(found.gain, found.rule.column, &sides[side].leaf.split):
                    sides[side].leaf.split = found[0]

    cdef void follow_split(self, int column, const Leaf* left, const Leaf* right) noexcept nogil:
        self.sparse.mark_of_leaf[right.number] = self.sparse.mark_of_leaf[left.number]
        self.features.follow_split(column, left.number, right.number)

    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil:
        cdef Py_ssize_t i, n_drawn = self.features.draw(draw(self.feature_key, leaf.node), leaf.number)
        memset(allowed, 0, self.bins.n_columns)
        for i in range(n_drawn):
            allowed[self.features.columns[i]] = True

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Split* best = &self.found[FOUND_PER_THREAD * thread]
        cdef Py_ssize_t run = task - self.bins.n_tiles * self.n_slices
        if run >= 0:
            self.sparse.search(self.bins.stripes.n_bundles + run, &self.query, best)
        else:
            self.search_tile(self.bins.tile(task // self.n_slices, task % self.n_slices, self.n_slices), thread, best)

    cdef void search_tile(self, Tile tile, int thread, Split* best) noexcept nogil:
        cdef const Searched* sides = self.query.sides
        cdef Py_ssize_t lane, column, n_whole = self.bins.lane_columns.shape[0]
        cdef ColumnSums sums[2]
        cdef int side, n_bins
        cdef Tally tally
        if self.query.n_sides > 1 and lacks_lanes(&sides[1]):
            tally = self.tally_side(&sides[1], tile, thread)
            self.builder.finish(&tally)
        if lacks_lanes(&sides[0]):
            tally = self.tally_side(&sides[0], tile, thread)
        for lane in range(tile.first_lane, tile.first_lane + tile.width):
            if lacks_lanes(&sides[0]):
                self.builder.finish_lane(&tally, lane - tile.first_lane)
            if lane >= n_whole:
                self.sparse.search(lane - n_whole, &self.query, best)
                continue
            column = self.bins.lane_columns[lane]
            n_bins = self.bins.n_bins[column]
            for side in range(self.query.n_sides):
                sums[side] = lane_sums(self.bins, sides[side].histogram, lane)
                if sides[side].is_parents:
                    subtract(sums[side], sums[0])
                if not (sides[side].leaf.may_split and sides[side].allowed[column]):
                    continue
                if self.bins.is_categorical[column]:
                    split_categories(
                        sums[side], column, n_bins, self.query.chance_gain, &self.query.penalties, &best[side]
                    )
                else:
                    split_ordered(
                        sums[side], column, n_bins, self.directions[column], &self.query.penalties, &best[side]
                    )

    cdef Tally tally_side(self, const Searched* side, Tile tile, int thread) noexcept nogil:
        return self.builder.tally_tile(side.leaf.number, side.leaf.n_rows, tile, thread, side.histogram)


cdef inline bint lacks_lanes(const Searched* side) noexcept nogil:
    return not (side.is_parents or side.has_lanes)


cdef inline void subtract(ColumnSums parent, ColumnSums child) noexcept nogil:
    # A column's three runs of sums are adjacent.
    cdef Py_ssize_t i
    for i in range(3 * parent.length):
        parent.gradients[i] -= child.gradients[i]
