"""Grows a symmetric tree: level by level, with one split for all the leaves of a level.

Every split then rests on all of the rows, so these trees overfit far less than those grown best first. A leaf that
the limits keep from taking a level's split stays whole, and may take a later one.
"""

import numpy as np

from boostcore.model.predict.routing import BINNED_NODE

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore.model.predict.routing cimport LEAF, BinnedNode, goes_left
from boostcore.numerics.random cimport draw
from boostcore.runtime.widths cimport BIN_LIMIT, BLOCK_ROWS, bin_t, divide_up, node_t, row_t, packed_t
from boostcore.trees.core.feature_sampler cimport FeatureSampler
from boostcore.trees.histogram.gain cimport Penalties, Sums, cut_score, in_units, score_of
from boostcore.trees.histogram.split_sample cimport COUNT_BITS, FIELD_BITS, Sample, gradient_at, hessian_at
from boostcore.trees.symmetric.level_search cimport MAX_LEVELS, PAIR_COUNT_BITS, LevelSearch, LevelSplit, sums_of

# Sums of 128-bit packed gradients stay below 2**51.
cdef int SUM_BITS = 51


cdef class SymmetricGrower:
    """Holds the buffers for a tree of up to `depth` levels, and uses them again for each."""

    cdef Sample sample
    cdef LevelSearch level
    cdef FeatureSampler features
    cdef Penalties penalties
    cdef int depth
    cdef double split_noise, category_penalty
    cdef BinnedNode[::1] nodes
    cdef double[::1] gains
    cdef object node_array
    cdef node_t node_of_leaf[1 << MAX_LEVELS]

    def __init__(self, Sample sample, int depth, settings, int n_threads):
        if depth > MAX_LEVELS or sample.bins.n_rows >= 2 ** 31:
            raise ValueError(f"Symmetric trees take at most {MAX_LEVELS} levels, and fewer than 2**31 rows.")
        self.sample, self.depth, self.penalties = sample, depth, settings.penalties
        self.split_noise, self.category_penalty = settings.split_noise, settings.category_penalty
        directions = settings.constraints.direction_array(sample.bins.n_columns)
        self.level = LevelSearch(sample.bins, depth, directions, n_threads)
        self.features = FeatureSampler(sample.bins.n_columns, settings.n_features, settings.constraints, 1)
        self.nodes = self.node_array = np.empty(2 << depth, BINNED_NODE)
        self.gains = np.empty(2 << depth)

    def grow(self, uint64_t feature_key, uint64_t noise_key):
        """Return the nodes of a tree on the sample as it was last drawn, and the gain of each in its units."""
        cdef LevelSplit* split
        cdef Py_ssize_t n_drawn
        cdef int depth
        self.level.penalties = in_units(self.penalties, self.sample.gradient_scale, self.sample.hessian_scale)
        self.level.noise = self.split_noise * self.sample.chance_gain
        self.level.chance_gain = self.category_penalty * self.sample.chance_gain
        with nogil:
            self.take_rows()
            self.features.start_tree()
            for depth in range(self.depth if self.level.n_rows else 0):
                n_drawn = self.features.draw(draw(feature_key, depth), 0)
                split = self.level.search(&self.features.columns[0], n_drawn, draw(noise_key, depth))
                if split != NULL:
                    self.divide(split, depth + 1 < self.depth)
                    self.features.follow_split(split.rule.column, 0, 0)
        n_nodes = 2 * self.level.n_leaves - 1
        return self.node_array[:n_nodes].copy(), np.array(self.gains[:n_nodes])

    @cython.boundscheck(False)  # the root process's buffers are empty until it has gathered a row
    cdef void take_rows(self) noexcept nogil:
        """Put the sample's rows in the root. Hessians lose their low bits, so that no cell needs flushing."""
        cdef row_t page, page_start, place, n_rows = 0
        cdef packed_t packed_sum = <packed_t>self.sample.n_rows << (FIELD_BITS - COUNT_BITS)
        cdef int shift = 0 if self.sample.is_64_bit else SUM_BITS - PAIR_COUNT_BITS
        while self.sample.is_64_bit and packed_sum >> shift > 1ULL << (PAIR_COUNT_BITS - 1):
            shift += 1
        cdef uint32_t* rows = &self.level.drawn.rows[0]
        cdef packed_t* pairs = &self.level.pairs[0, 0]
        cdef packed_t total[2]
        total[0] = total[1] = 0
        for page in range(self.sample.bins.n_pages):
            page_start = page * self.sample.bins.page_rows
            for place in range(page_start, page_start + self.sample.page_sizes[page]):
                rows[n_rows] = page_start + self.sample.rows[place]
                pairs[2 * n_rows] = gradient_at(self.sample, place)
                pairs[2 * n_rows + 1] = ((((hessian_at(self.sample, place) - 1) >> shift) + 1) << PAIR_COUNT_BITS) + 1
                total[0] += pairs[2 * n_rows]
                total[1] += pairs[2 * n_rows + 1]
                n_rows += 1
        self.level.drawn.start_tree(n_rows)
        memset(&self.level.leaf_of_row[0], 0, n_rows * sizeof(uint16_t))
        self.level.n_rows, self.level.n_leaves, self.level.hessian_unit = n_rows, 1, 1ULL << shift
        self.level.totals[0] = sums_of(total, self.level.hessian_unit)
        self.open_leaf(0, 0)

    cdef void open_leaf(self, node_t leaf, node_t node) noexcept nogil:
        memset(&self.nodes[node], 0, sizeof(BinnedNode))
        self.node_of_leaf[leaf], self.nodes[node].column, self.gains[node] = node, LEAF, 0

    cdef void divide(self, const LevelSplit* split, bint move_rows) noexcept nogil:
        """A left child takes over its parent's number, and a right child takes the next free one."""
        cdef uint16_t child_of[1 << (MAX_LEVELS - 1)][2]
        cdef int direction = self.level.directions[split.rule.column]
        cdef node_t leaf, node, new_leaf
        cdef Sums whole, left
        cdef double score
        for leaf in range(self.level.n_leaves):
            whole, left, node = self.level.totals[leaf], split.left[leaf], self.node_of_leaf[leaf]
            score = cut_score(left, whole, self.level.penalties.min_rows, direction, &self.level.penalties)
            new_leaf = self.level.n_leaves if score else leaf
            child_of[leaf][0], child_of[leaf][1] = leaf, new_leaf
            if not score:
                continue
            self.nodes[node] = split.rule
            self.nodes[node].left = 2 * new_leaf - 1
            self.gains[node] = max(score - score_of(whole.gradient, whole.hessian, &self.level.penalties), 0.0)
            self.open_leaf(leaf, 2 * new_leaf - 1)
            self.open_leaf(new_leaf, 2 * new_leaf)
            self.level.totals[leaf] = left
            self.level.totals[new_leaf] = Sums(
                whole.gradient - left.gradient, whole.hessian - left.hessian, whole.count - left.count
            )
            self.level.n_leaves += 1
        if move_rows:
            self.move_rows(&split.rule, child_of)

    cdef void move_rows(self, const BinnedNode* rule, const uint16_t (*child_of)[2]) noexcept nogil:
        cdef const bin_t* bins = self.level.drawn.of(rule.column, 0)
        cdef uint16_t* leaves = &self.level.leaf_of_row[0]
        cdef uint8_t goes_right[BIN_LIMIT]
        # Other threads have read the leaves, and a whole block wins its cache lines back far faster than single rows.
        cdef uint16_t moved[BLOCK_ROWS]
        cdef row_t i, block, start, n_rows
        for i in range(self.sample.bins.n_bins[rule.column]):
            goes_right[i] = not goes_left(rule, i)
        for block in range(divide_up(self.level.n_rows, BLOCK_ROWS)):
            start = block * BLOCK_ROWS
            n_rows = min(<row_t>BLOCK_ROWS, self.level.n_rows - start)
            for i in range(n_rows):
                moved[i] = child_of[leaves[start + i]][goes_right[bins[start + i]]]
            memcpy(leaves + start, moved, n_rows * sizeof(uint16_t))
