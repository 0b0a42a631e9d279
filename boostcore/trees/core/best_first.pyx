"""Grows a tree by always splitting the leaf that gains most, the oldest on a tie; or depth first, the newest."""

import numpy as np

from boostcore.model.predict.routing import BINNED_NODE
from boostcore.runtime.pool import check_interrupt

from libc.string cimport memset

from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.runtime.widths cimport node_t, row_t

cdef enum:
    CELLS_BETWEEN_SIGNALS = 10000000
    CELLS_PER_SEARCH = 2000     # what one column's search costs, in histogram updates


cdef class Splitter:
    cdef void open_root(self, Leaf* root) noexcept nogil:
        pass

    cdef void divide(self, const BinnedNode* rule, Leaf* left, Leaf* right) noexcept nogil:
        pass


cdef class Grower:
    """Room for a tree of up to `max_leaves` leaves, used again for each."""

    cdef node_t max_leaves, n_leaves, n_waiting
    cdef int max_depth
    cdef bint depth_first
    cdef row_t min_rows, n_columns
    cdef BinnedNode[::1] nodes
    cdef double[::1] gains
    cdef object node_array
    cdef unsigned char[::1] leaf_storage
    cdef Leaf* leaves
    cdef node_t[::1] queue        # a binary heap of the leaves that have a split

    def __init__(self, node_t max_leaves, int max_depth, row_t min_rows, row_t n_columns, bint depth_first=False):
        self.max_leaves, self.max_depth, self.min_rows, self.n_columns = max_leaves, max_depth, min_rows, n_columns
        self.depth_first = depth_first
        self.nodes = self.node_array = np.empty(2 * max_leaves - 1, BINNED_NODE)
        self.gains = np.empty(2 * max_leaves - 1)
        self.leaf_storage = np.empty(max_leaves * sizeof(Leaf), np.uint8)
        self.leaves = <Leaf*>&self.leaf_storage[0]
        self.queue = np.empty(max_leaves, np.int32)

    def grow(self, Splitter splitter, row_t n_rows):
        """Return the nodes of a tree on the splitter's `n_rows` rows, and the gain of each."""
        cdef double work = 0
        self.n_leaves, self.n_waiting = 1, 0
        with nogil:
            splitter.open_root(self.open_leaf(0, 0, 0, n_rows))
            self.push(0)
            while self.n_waiting and self.n_leaves < self.max_leaves:
                work += (self.leaves[self.queue[0]].n_rows + CELLS_PER_SEARCH) * self.n_columns
                self.split_leaf(splitter, self.pop())
                if work > CELLS_BETWEEN_SIGNALS:
                    work = 0
                    with gil:
                        check_interrupt()
        return self.node_array[:2 * self.n_leaves - 1].copy(), self.gains.base[:2 * self.n_leaves - 1].copy()

    cdef void split_leaf(self, Splitter splitter, node_t number) noexcept nogil:
        cdef Leaf parent = self.leaves[number]
        cdef node_t new_number = self.n_leaves, left_node = 2 * self.n_leaves - 1
        self.n_leaves += 1
        parent.split.rule.left = left_node
        self.nodes[parent.node], self.gains[parent.node] = parent.split.rule, parent.split.gain + parent.split.price
        splitter.divide(
            &parent.split.rule,
            self.open_leaf(number, left_node, parent.depth + 1, parent.split.n_left),
            self.open_leaf(new_number, left_node + 1, parent.depth + 1, parent.n_rows - parent.split.n_left),
        )
        self.push(number)
        self.push(new_number)

    cdef Leaf* open_leaf(self, node_t number, node_t node, int depth, row_t n_rows) noexcept nogil:
        cdef Leaf* leaf = &self.leaves[number]
        memset(leaf, 0, sizeof(Leaf))
        leaf.number, leaf.node, leaf.depth, leaf.n_rows = number, node, depth, n_rows
        leaf.may_split = self.n_leaves < self.max_leaves and depth < self.max_depth and n_rows >= 2 * self.min_rows
        self.nodes[node], self.gains[node] = leaf.split.rule, 0
        self.nodes[node].column = LEAF
        return leaf

    cdef bint comes_before(self, node_t one, node_t other) noexcept nogil:
        if self.depth_first:
            return self.leaves[one].node > self.leaves[other].node
        if self.leaves[one].split.gain != self.leaves[other].split.gain:
            return self.leaves[one].split.gain > self.leaves[other].split.gain
        return self.leaves[one].node < self.leaves[other].node

    cdef void push(self, node_t number) noexcept nogil:
        if self.leaves[number].split.gain <= 0:
            return
        cdef node_t place = self.n_waiting
        self.n_waiting += 1
        while place and self.comes_before(number, self.queue[(place - 1) // 2]):
            self.queue[place] = self.queue[(place - 1) // 2]
            place = (place - 1) // 2
        self.queue[place] = number

    cdef node_t pop(self) noexcept nogil:
        self.n_waiting -= 1
        cdef node_t best = self.queue[0], last = self.queue[self.n_waiting], place = 0, child = 1
        while child < self.n_waiting:
            child += child + 1 < self.n_waiting and self.comes_before(self.queue[child + 1], self.queue[child])
            if self.comes_before(last, self.queue[child]):
                break
            self.queue[place] = self.queue[child]
            place, child = child, 2 * child + 1
        self.queue[place] = last
        return best
