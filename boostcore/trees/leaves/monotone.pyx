"""Makes a tree obey monotone constraints, by moving its leaves' values as little as it can.

Two leaves are *neighbours* if a row can pass from one to the other by a step in one constrained column. The tree is
monotone just when all neighbours are in order, and the nearest such values are an isotonic regression. One bound for
the whole side of a split would be simpler, but it flattens every interaction below that split.
"""

import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from boostcore.model.predict.routing cimport LEAF, BinnedNode, goes_left
from boostcore.runtime.widths cimport BIN_LIMIT, SET_BYTES, node_t, set_bit

cdef enum:
    SWEEPS = 30


def make_monotone(const BinnedNode[::1] nodes, values, weights, const signed char[::1] directions):
    """Return the nodes' values with the leaves in order. `directions` has 1, −1 or 0 for each column."""
    pairs = Neighbours(nodes, directions).pairs()
    result = np.array(values, np.float64)
    # A leaf that no row reached still needs a weight, and then follows its neighbours.
    pool_violators(pairs, result, np.maximum(weights, 1e-12 * np.max(weights) or 1.0))
    raised, lowered = result, -result
    raise_to_order(pairs[:, 0], pairs[:, 1], raised)
    raise_to_order(pairs[:, 1], pairs[:, 0], lowered)
    return raised / 2 - lowered / 2


cdef class Neighbours:
    cdef const BinnedNode[::1] nodes
    cdef const signed char[::1] directions
    cdef uint8_t[:, ::1] left_bins      # by node, as a set
    cdef uint8_t[:, ::1] open_bins      # by column: the set of bins that the row at hand may still be in
    cdef const BinnedNode* crossed      # the split that the row steps over
    cdef node_t[:, ::1] found
    cdef Py_ssize_t n_found

    def __init__(self, const BinnedNode[::1] nodes, directions):
        cdef Py_ssize_t node, bin
        self.nodes, self.directions, self.found = nodes, directions, np.empty((nodes.shape[0], 2), np.int32)
        self.open_bins = np.full((len(directions), SET_BYTES), 255, np.uint8)
        self.left_bins = np.zeros((nodes.shape[0], SET_BYTES), np.uint8)
        for node in range(nodes.shape[0]):
            for bin in range(0 if nodes[node].column == LEAF else <int>BIN_LIMIT):
                if goes_left(&nodes[node], bin):
                    set_bit(&self.left_bins[node, 0], bin)

    def pairs(self):
        """Return a row for each pair: the leaf that must not be the higher, and then the other."""
        cdef Py_ssize_t node
        for node in range(self.nodes.shape[0]):
            self.crossed = &self.nodes[node]
            if self.crossed.column != LEAF and self.directions[self.crossed.column]:
                self.descend(self.crossed.left, self.crossed.left + 1)
        return np.asarray(self.found[:self.n_found])

    cdef int descend(self, node_t before, node_t after) except -1:
        """Follow every row that is at the node `before` ahead of its step, and at `after` once it has taken it."""
        cdef bint follows_after = self.nodes[before].column == LEAF
        cdef node_t node = after if follows_after else before, child
        cdef const BinnedNode* split = &self.nodes[node]
        cdef uint8_t saved[SET_BYTES]
        cdef int side
        if split.column == LEAF:
            return self.add(before, after) if self.directions[self.crossed.column] > 0 else self.add(after, before)
        memcpy(saved, &self.open_bins[split.column, 0], SET_BYTES)
        for side in range(2):
            if self.may_go(node, side, self.crossed.bin + follows_after):
                child = split.left + side
                self.descend(before if follows_after else child, child if follows_after else after)
            memcpy(&self.open_bins[split.column, 0], saved, SET_BYTES)
        return 0

    cdef bint may_go(self, node_t node, int side, int stepping_bin) noexcept:
        """Whether the row can go to this side of a split. Its open bins are narrowed to those that do."""
        cdef const BinnedNode* split = &self.nodes[node]
        cdef uint8_t any_open = 0, flip = 255 * side
        cdef int i
        if split.column == self.crossed.column:
            return goes_left(split, stepping_bin) != side
        for i in range(SET_BYTES):
            self.open_bins[split.column, i] &= self.left_bins[node, i] ^ flip
            any_open |= self.open_bins[split.column, i]
        return any_open != 0

    cdef int add(self, node_t lower, node_t upper) except -1:
        if self.n_found == self.found.shape[0]:
            self.found = np.vstack([self.found, self.found])
        self.found[self.n_found, 0], self.found[self.n_found, 1] = lower, upper
        self.n_found += 1
        return 0


cdef pool_violators(const node_t[:, ::1] pairs, double[::1] values, const double[::1] weights):
    """Approach the isotonic regression by Hildreth's method.

    A pair that is out of order meets at its weighted mean, and takes back what it moved once that is not needed.
    """
    cdef double[::1] moved = np.zeros(pairs.shape[0])
    cdef double more, lower_part
    cdef Py_ssize_t pair, lower, upper, _sweep
    with nogil:
        for _sweep in range(SWEEPS):
            for pair in range(pairs.shape[0]):
                lower, upper = pairs[pair, 0], pairs[pair, 1]
                more = max(values[lower] - values[upper], -moved[pair])
                lower_part = more * (weights[upper] / (weights[lower] + weights[upper]))
                values[lower] -= lower_part
                values[upper] += more - lower_part
                moved[pair] += more


cdef raise_to_order(const node_t[:] lower, const node_t[:] upper, double[::1] values):
    """The sweeps only come close. Raising every leaf to those that it must not be below makes the order exact."""
    cdef bint changed = True
    cdef Py_ssize_t pair
    with nogil:
        while changed:
            changed = False
            for pair in range(lower.shape[0]):
                if values[upper[pair]] < values[lower[pair]]:
                    values[upper[pair]], changed = values[lower[pair]], True
