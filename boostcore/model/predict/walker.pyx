"""Predicts by walking each tree from its root on the raw values: for deep trees, few rows, and leaf numbers.

A row is first copied into slots, one for each feature and way of sending its missing values. A slot holds a key: an
integer that sorts as the number does, with a missing value first or last. The categories' slots come last, and hold
codes, or what a grouping makes of them. Slot 0, which the leaves read, holds the least key. The rows of a group lie
side by side in each slot. Walking waits on the caches, so keys are narrow where float32 decides as float64 would.

A single tree reads too few keys to repay the copy, so it walks on a matrix of floats where that lies.
"""

import numpy as np

cimport cython
from cython cimport floating
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore.data.tables.numeric_reader cimport NumericReader, Grid
from boostcore.model.predict.routing cimport LEAF
from boostcore.model.predict.walker_steps cimport (
    BATCH,
    GROUP,
    NARROW_CHILD_BITS,
    WIDE_CHILD_BITS,
    Categories,
    KeyLayout,
    walk_batch,
    walk_row,
)
from boostcore.runtime.machine cimport prefetch_bytes
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, divide_up, node_t, row_t

ctypedef fused word:
    uint32_t
    uint64_t

cdef enum:
    PIECE = 128            # rows whose cells stay in the nearest cache while their columns are read
    SPAN_BYTES = 4194304   # the most keys that a thread keeps while it takes one tree after another
    SEVERAL = 0x7FFFFFFF   # A leaf's first word is the only part of its value that is not 0, or this.

cdef enum SlotKind:
    MISSING_RIGHT, MISSING_LEFT, CATEGORY, GROUPED_CATEGORY


cdef inline word key_of(double value, word missing) noexcept nogil:
    # Adding 0 turns −0 into 0.
    cdef float single = <float>value + <float>0
    cdef double double_ = value + 0.0
    cdef word bits, top = 8 * sizeof(word) - 1
    memcpy(&bits, <void*>&single if word is uint32_t else <void*>&double_, sizeof(word))
    cdef bint is_number = single == single if word is uint32_t else value == value
    return bits ^ (-(bits >> top) | <word>1 << top) if is_number else missing


cdef inline void fill_slot(
    Walker walker, Py_ssize_t slot, const double* values, row_t n_rows, word* keys
) noexcept nogil:
    cdef Py_ssize_t kind = walker.slot_kinds[slot]
    cdef word missing = 0 if kind == MISSING_LEFT else <word>-1
    cdef row_t row
    if kind == GROUPED_CATEGORY:
        for row in range(n_rows):
            keys[row] = walker.groupings[walker.slot_groupings[slot] + <int32_t>values[row]]
        return
    for row in range(n_rows):
        keys[row] = <word><int32_t>values[row] if kind == CATEGORY else key_of(values[row], missing)


@cython.final
cdef class Walker:
    """Takes validated `Trees`."""

    cdef readonly bint is_narrow
    cdef const uint64_t[::1] nodes, grid_nodes
    cdef bint walks_grids
    cdef const uint8_t[::1] category_sets, groupings, missing_right
    cdef const Py_ssize_t[::1] tree_starts, slot_features, slot_kinds, slot_groupings
    cdef const int32_t[::1] usual_depths
    cdef Py_ssize_t n_slots
    cdef Categories categories
    cdef const double[:, ::1] values
    cdef const double[::1] only_values

    def __init__(self, trees):
        splits, by_set = trees.feature != LEAF, trees.category_set >= 0
        # Above the feature, a use has 0 for a number, 1 for a code, and from 2 on the place of a grouping.
        readings = by_set * (trees.grouping.astype(np.intp) + 2)
        uses = readings << 31 | trees.feature.astype(np.intp) << 1 | (trees.missing_left & ~by_set)
        slots = np.union1d(uses[splits], [LEAF])
        self.slot_kinds = np.select([slots >> 31 > 1, slots >> 31 != 0], [GROUPED_CATEGORY, CATEGORY], slots & 1)
        self.slot_features, self.slot_groupings = (slots & 0x7FFFFFFF) >> 1, (slots >> 31) - 2
        self.n_slots = len(slots)
        self.tree_starts, self.usual_depths = trees.tree_starts.astype(np.intp), usual_depths(trees)
        self.category_sets, self.groupings, self.values = trees.category_sets, trees.groupings, trees.value
        has_sets = (splits & by_set).any()
        if has_sets:
            self.categories = Categories(np.searchsorted(slots, 2**31) * GROUP, &self.category_sets[0])

        numbers, nonzero, sizes = np.arange(len(splits)), trees.value != 0, np.diff(trees.tree_starts)
        parts = nonzero.argmax(axis=1)
        self.only_values = trees.value[numbers, parts]
        fits = self.n_slots * GROUP <= 1 << (32 - NARROW_CHILD_BITS) and sizes.max(initial=0) <= 1 << NARROW_CHILD_BITS
        self.is_narrow = fits and not has_sets and float32_decides(trees.threshold[splits])
        nodes = np.zeros((len(splits), 2), np.uint32 if self.is_narrow else np.uint64)
        nodes[:, 0] = np.where(nonzero.sum(axis=1) > 1, SEVERAL, parts)
        nodes[splits, 0] = threshold_words(trees.threshold[splits], self.is_narrow)
        nodes[splits & by_set, 0] = trees.category_set[splits & by_set]
        left = np.where(splits, trees.left, numbers - np.repeat(trees.tree_starts[:trees.n_trees], sizes))
        child_bits = NARROW_CHILD_BITS if self.is_narrow else WIDE_CHILD_BITS
        nodes[:, 1] = splits * np.searchsorted(slots, uses) * GROUP << child_bits | left
        self.nodes = nodes.ravel().view(np.uint64)
        self.walks_grids = trees.n_trees == 1 and splits.any() and not has_sets
        if self.walks_grids:
            columns = splits * trees.feature.astype(np.int64)
            self.missing_right = (splits & (trees.missing_left == 0)).view(np.uint8)
            thresholds = np.where(splits, trees.threshold, np.inf).view(np.int64)
            self.grid_nodes = np.column_stack([thresholds, columns << WIDE_CHILD_BITS | left]).ravel().view(np.uint64)

    cdef inline const uint64_t* root_of(self, Py_ssize_t tree) noexcept nogil:
        return &self.nodes[self.tree_starts[tree] * (1 if self.is_narrow else 2)]

    cdef void walk(self, Py_ssize_t tree, const word* keys, row_t n_rows, size_t* leaves) noexcept nogil:
        """Find the leaves of at most a batch of rows."""
        cdef const uint64_t* nodes = self.root_of(tree)
        cdef KeyLayout layout = KeyLayout(1, 1, self.n_slots * GROUP, self.n_slots * GROUP * sizeof(word), NULL)
        # Two copies of the loops, so that a model of numbers alone never asks what a node holds.
        if word is uint64_t and self.categories.first_slot:
            walk_batch(nodes, keys, layout, &self.categories, self.usual_depths[tree], n_rows, leaves)
        else:
            walk_batch(nodes, keys, layout, NULL, self.usual_depths[tree], n_rows, leaves)

    cdef void walk_grid(self, const floating* row, Grid grid, row_t n_rows, size_t* leaves) noexcept nogil:
        """The same for the only tree, on the caller's own cells."""
        cdef KeyLayout layout = KeyLayout(
            grid.row_step, grid.column_step, GROUP * grid.row_step, 0, &self.missing_right[0]
        )
        # Two copies of the loops, so that adjacent columns cost no multiplication.
        if layout.column_step == 1:
            layout.group_bytes = layout.group_step * sizeof(floating)
            walk_batch(&self.grid_nodes[0], row, layout, NULL, self.usual_depths[0], n_rows, leaves)
        else:
            walk_batch(&self.grid_nodes[0], row, layout, NULL, self.usual_depths[0], n_rows, leaves)

    cdef void prefetch_tree(self, Py_ssize_t tree, row_t n_rows) noexcept nogil:
        """Reading a tree from end to end is quicker than meeting its nodes one by one, if most will be met."""
        cdef Py_ssize_t root = self.tree_starts[tree], n_nodes = self.tree_starts[tree + 1] - root
        cdef Py_ssize_t node_bytes = 2 * (sizeof(uint32_t) if self.is_narrow else sizeof(uint64_t))
        if n_nodes <= 4 * n_rows:
            prefetch_bytes(self.root_of(tree), n_nodes * node_bytes)
            prefetch_bytes(&self.only_values[root], n_nodes * sizeof(double))

    cdef inline void add_leaf(self, size_t leaf, double* scores, Py_ssize_t stride) noexcept nogil:
        """Most leaves of a forest hold one class, so their rows of `values` need not be fetched."""
        cdef const uint64_t* nodes = &self.nodes[0]
        cdef Py_ssize_t part = (<uint32_t*>nodes)[2 * leaf] if self.is_narrow else nodes[2 * leaf]
        if part == SEVERAL:
            for part in range(self.values.shape[1]):
                scores[part * stride] += self.values[leaf, part]
        else:
            scores[part * stride] += self.only_values[leaf]

    def add_row_scores(self, const double[::1] row, double[::1] scores):
        """Add every tree's values for one encoded row."""
        cdef char* keys = <char*>PyMem_Malloc(self.n_slots * GROUP * sizeof(uint64_t))
        if keys == NULL:
            raise MemoryError
        if self.is_narrow:
            self.add_row(&row[0], <uint32_t*>keys, &scores[0], scores.shape[0])
        else:
            self.add_row(&row[0], <uint64_t*>keys, &scores[0], scores.shape[0])
        PyMem_Free(keys)

    cdef void add_row(self, const double* row, word* keys, double* scores, Py_ssize_t n_outputs) noexcept nogil:
        cdef size_t leaves[BATCH]
        cdef const Py_ssize_t* roots
        cdef Py_ssize_t i, batch, n_walks, output = 0, n_trees = self.tree_starts.shape[0] - 1
        cdef double total
        keys[0] = 0
        for i in range(1, self.n_slots):
            fill_slot(self, i, row + self.slot_features[i], 1, keys + i * GROUP)
        for batch in range(divide_up(n_trees, BATCH)):
            roots, n_walks = &self.tree_starts[batch * BATCH], min(<Py_ssize_t>BATCH, n_trees - batch * BATCH)
            if word is uint64_t and self.categories.first_slot:
                walk_row(&self.nodes[0], roots, <const word*>keys, &self.categories, n_walks, leaves)
            else:
                walk_row(&self.nodes[0], roots, <const word*>keys, NULL, n_walks, &leaves[0])
            if n_outputs == 1:
                total = scores[0]  # in a register
                for i in range(n_walks):
                    total += self.only_values[roots[i] + leaves[i]]
                scores[0] = total
                continue
            for i in range(n_walks):
                self.add_leaf(roots[i] + leaves[i], scores + output, 1)
                output = output + 1 if output + self.values.shape[1] < n_outputs else 0

    def add_scores(self, NumericReader cells, trees, double[:, :] scores, int n_threads):
        """Add the range `trees` to `scores`, which is shaped (outputs, rows)."""
        cdef ScoreJob job = ScoreJob(self, cells, trees)
        job.scores = scores
        job.walk(n_threads)

    def sum_by_row(self, NumericReader cells, trees, int n_threads):
        """Return the sums of trees that each have every output, with a row's outputs side by side in memory."""
        cdef ScoreJob job = ScoreJob(self, cells, trees)
        sums = np.empty((self.values.shape[1], cells.n_rows), order="F")
        job.scores, job.clears = sums, True
        job.walk(n_threads)
        return sums

    def find_leaves(self, NumericReader cells, trees, node_t[:, :] leaves, int n_threads):
        """Fill `leaves`, which is shaped (rows, trees), with the node that each row ends in."""
        cdef LeafJob job = LeafJob(self, cells, trees)
        job.numbers = leaves
        job.walk(n_threads)


cdef usual_depths(trees):
    """The mean length of the training rows' paths through each tree. It only bears on speed."""
    with np.errstate(all="ignore"):
        amounts, roots = np.where(trees.n_rows > 0, trees.n_rows, trees.weight), trees.tree_starts[:trees.n_trees]
        depths = np.add.reduceat(amounts * (trees.feature != LEAF), roots) / amounts[roots]
    return np.nan_to_num(depths).clip(0, 64).round().astype(np.int32)


cdef bint float32_decides(thresholds) except -1:
    """Whether each is the last number that rounds to its float32, as those of scikit-learn and XGBoost are here."""
    with np.errstate(all="ignore"):
        is_last = thresholds.astype(np.float32) < np.nextafter(thresholds, np.inf).astype(np.float32)
    return (is_last | (thresholds == np.inf)).all()


cdef threshold_words(const double[::1] values, bint narrow):
    cdef uint64_t[::1] keys = np.empty(values.shape[0], np.uint64)
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        keys[i] = <uint32_t>~key_of[uint32_t](values[i], 0) if narrow else key_of[uint64_t](values[i], 0)
    return np.asarray(keys)


cdef class WalkJob(RowJob):
    """Takes a span of rows through one tree before the next, so that a large tree is fetched once for them all."""

    cdef Walker walker
    cdef NumericReader cells
    cdef Py_ssize_t first_tree, stop_tree
    cdef row_t span, bundle          # A block may be too short, so what RowJob deals out as a row is a bundle.
    cdef uint8_t[:, ::1] keys        # by thread, then by group, slot and row
    cdef Grid grid

    def __init__(self, Walker walker, NumericReader cells, trees):
        self.walker, self.cells, self.first_tree, self.stop_tree = walker, cells, trees.start, trees.stop

    cdef int walk(self, int n_threads) except -1:
        cdef Py_ssize_t n_trees = self.stop_tree - self.first_tree, n_slots = self.walker.n_slots
        if n_trees and self.walker.walks_grids and self.cells.find_grid(&self.grid):
            self.bundle, self.span = 1, BATCH
            return self.run_over(self.cells.n_rows, 20.0, n_threads)
        cdef Py_ssize_t n_nodes = self.walker.tree_starts[self.stop_tree] - self.walker.tree_starts[self.first_tree]
        cdef Py_ssize_t row_bytes = n_slots * (4 if self.walker.is_narrow else 8)
        cdef row_t n_rows = self.cells.n_rows, longest = max(SPAN_BYTES // row_bytes, 1)
        cdef row_t wanted = min(longest, n_nodes // 16, n_rows // (2 * n_threads)) if n_trees > 1 else 0
        self.bundle = max(wanted // BLOCK_ROWS, 1)
        self.span = self.bundle * BLOCK_ROWS if wanted >= BLOCK_ROWS else min(<row_t>BATCH, longest, n_rows)
        self.keys = np.zeros((n_threads, divide_up(self.span, GROUP) * GROUP * row_bytes), np.uint8)
        return self.run_over(divide_up(n_rows, self.bundle), (10.0 * n_trees + n_slots) * self.bundle, n_threads)

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef row_t stop = min((start + n_rows) * self.bundle, self.cells.n_rows)
        start *= self.bundle
        while start < stop:
            n_rows = min(self.span, stop - start)
            self.begin(start, n_rows)
            if self.grid.first != NULL:
                self.walk_on_grid(start, n_rows)
            elif self.walker.is_narrow:
                walk_span(self, start, n_rows, <uint32_t*>&self.keys[thread, 0])
            else:
                walk_span(self, start, n_rows, <uint64_t*>&self.keys[thread, 0])
            start += n_rows

    cdef void walk_on_grid(self, row_t start, row_t n_rows) noexcept nogil:
        cdef size_t leaves[BATCH]
        cdef Py_ssize_t skipped = start * self.grid.row_step
        if self.grid.is_single:
            self.walker.walk_grid(<const float*>self.grid.first + skipped, self.grid, n_rows, &leaves[0])
        else:
            self.walker.walk_grid(<const double*>self.grid.first + skipped, self.grid, n_rows, &leaves[0])
        self.arrive(0, leaves, start, n_rows)

    cdef void begin(self, row_t start, row_t n_rows) noexcept nogil:
        pass

    cdef void arrive(self, Py_ssize_t tree, const size_t* leaves, row_t start, row_t n_rows) noexcept nogil:
        pass


cdef void walk_span(WalkJob job, row_t start, row_t n_rows, word* keys) noexcept nogil:
    cdef size_t leaves[BATCH]
    cdef Py_ssize_t tree, batch
    cdef row_t first, count
    for tree in range(job.first_tree, job.stop_tree):
        if n_rows > BATCH:
            job.walker.prefetch_tree(tree, n_rows)
        for batch in range(divide_up(n_rows, BATCH)):
            first = batch * BATCH
            count = min(<row_t>BATCH, n_rows - first)
            if tree == job.first_tree:
                read_batch(job, start + first, count, keys + first * job.walker.n_slots)
            job.walker.walk(tree, <const word*>keys + first * job.walker.n_slots, count, &leaves[0])
            job.arrive(tree, leaves, start + first, count)


cdef void read_batch(WalkJob job, row_t start, row_t n_rows, word* keys) noexcept nogil:
    cdef row_t piece, first
    for piece in range(divide_up(n_rows, PIECE)):
        first = piece * PIECE
        read_piece(job, start + first, min(<row_t>PIECE, n_rows - first), keys + first * job.walker.n_slots)


cdef inline void read_piece(WalkJob job, row_t start, row_t n_rows, word* keys) noexcept nogil:
    cdef double values[PIECE]
    cdef word column[PIECE]
    cdef const Py_ssize_t* features = &job.walker.slot_features[0]
    cdef const Py_ssize_t* kinds = &job.walker.slot_kinds[0]
    cdef Py_ssize_t row, group, slot, n_slots = job.walker.n_slots, n_groups = divide_up(n_rows, GROUP)
    cdef row_t stop = start + n_rows, rows_a_slot = divide_up(n_rows, max(n_slots - 1, 1))
    cdef bint fetch_next = job.cells.n_columns <= 4 * n_slots
    for slot in range(1, n_slots):
        if fetch_next:
            job.cells.prefetch_rows(stop + rows_a_slot * (slot - 1), stop + rows_a_slot * slot)
        if features[slot] == features[slot - 1] and kinds[slot] == MISSING_LEFT:
            for row in range(n_rows):
                column[row] = 0 if column[row] == <word>-1 else column[row]
        else:
            job.cells.read(features[slot], start, n_rows, values)
            fill_slot(job.walker, slot, values, n_rows, &column[0])
        for group in range(n_groups):
            memcpy(keys + (group * n_slots + slot) * GROUP, column + group * GROUP, GROUP * sizeof(word))


cdef class ScoreJob(WalkJob):
    cdef double[:, :] scores
    cdef bint clears

    cdef void begin(self, row_t start, row_t n_rows) noexcept nogil:
        if self.clears:
            memset(&self.scores[0, start], 0, n_rows * self.scores.shape[0] * sizeof(double))

    cdef void arrive(self, Py_ssize_t tree, const size_t* leaves, row_t start, row_t n_rows) noexcept nogil:
        cdef Py_ssize_t row, output = tree * self.walker.values.shape[1] % self.scores.shape[0]
        cdef size_t root = self.walker.tree_starts[tree]
        cdef Py_ssize_t stride = self.scores.strides[0] // <Py_ssize_t>sizeof(double)
        if self.walker.values.shape[1] == 1:
            for row in range(n_rows):
                self.scores[output, start + row] += self.walker.only_values[root + leaves[row]]
        else:
            for row in range(n_rows):
                self.walker.add_leaf(root + leaves[row], &self.scores[0, start + row], stride)


cdef class LeafJob(WalkJob):
    cdef node_t[:, :] numbers

    cdef void arrive(self, Py_ssize_t tree, const size_t* leaves, row_t start, row_t n_rows) noexcept nogil:
        cdef row_t row
        for row in range(n_rows):
            self.numbers[start + row, tree - self.first_tree] = leaves[row]
