"""Finds the leaf of every row in a block of binned rows, as training does for each new tree."""

import numpy as np

from libc.stdint cimport uint16_t

from boostcore.model.predict.masked_trees cimport mask_trees
from boostcore.model.predict.routing cimport LEAF, bins_from, goes_left
from boostcore.model.predict.rules cimport apply_rules
from boostcore.runtime.row_masks cimport AlignedMask, look_up_bytes, spell_bytes
from boostcore.runtime.widths cimport BLOCK_ROWS, bin_t

cdef enum:
    # The masks lie on the stack, and these limits keep them to 72 kB.
    MAX_LEAVES = 1024
    MAX_SHARED = 127


cdef class Router:
    """Takes a well-formed tree. `leaf_nodes` gives the node of each leaf.

    Leaves are numbered as the tree grew: a left child takes over its parent's number, and a right child the next one.
    Planning the masks takes a while, so a caller that will route few rows or none does without `in_masks`.
    """

    def __init__(self, const BinnedNode[::1] nodes, bint in_masks=True):
        self.nodes, self.leaf_nodes = nodes, np.empty((nodes.shape[0] + 1) // 2, np.intp)
        self.leaf_of_node = leaf_of_node = np.zeros(nodes.shape[0], np.int32)
        cdef Py_ssize_t[::1] leaf_nodes = self.leaf_nodes
        cdef Py_ssize_t node, left, exit
        for node in range(nodes.shape[0]):
            if nodes[node].column == LEAF:
                leaf_nodes[self.leaf_of_node[node]] = node
            else:
                left = nodes[node].left
                self.leaf_of_node[left], self.leaf_of_node[left + 1] = self.leaf_of_node[node], left // 2 + 1
        if not in_masks or leaf_nodes.shape[0] > MAX_LEAVES:
            return
        cdef Py_ssize_t[2] bounds = [0, nodes.shape[0]]
        self.masked = mask_trees(&nodes[0], bounds, 1, MAX_SHARED)
        self.leaf_of_exit = leaf_of_node.take(self.masked.exit_nodes)
        self.fits_bytes = max(leaf_nodes.shape[0], self.leaf_of_exit.shape[0]) <= 256
        for exit in range(self.leaf_of_exit.shape[0] if self.fits_bytes else 0):
            self.byte_leaf_of_exit[exit] = self.leaf_of_exit[exit]
            self.renumbers |= self.leaf_of_exit[exit] != exit

    cdef void route(self, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves) noexcept nogil:
        cdef AlignedMask masks[MAX_LEAVES + 1 + MAX_SHARED]
        cdef uint16_t exits[BLOCK_ROWS]
        cdef uint8_t in_bytes[BLOCK_ROWS]
        cdef row_t row
        if self.masked is None:
            self.descend(columns, start, n_rows, leaves)
            return
        apply_rules(self.masked.shared.rules, self.masked.shared.count, columns, start, n_rows, masks)
        self.masked.find_bits(0, columns, start, n_rows, masks)
        if self.fits_bytes:
            # Bytes can be looked up a vector at a time.
            spell_bytes(masks, self.masked.plans[0].bit_masks, self.masked.plans[0].n_bits, in_bytes)
            if self.renumbers:
                look_up_bytes(self.byte_leaf_of_exit, self.leaf_of_exit.shape[0], in_bytes)
            for row in range(n_rows):
                leaves[row] = in_bytes[row]
        else:
            self.masked.spell_exits(0, masks, exits)
            for row in range(n_rows):
                leaves[row] = self.leaf_of_exit[exits[row]]

    cdef void descend(self, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves) noexcept nogil:
        """For large trees: take every row one level down at a time, so that their loads overlap."""
        cdef node_t waiting_rows[BLOCK_ROWS]
        cdef node_t reached[BLOCK_ROWS]
        cdef const BinnedNode* node
        cdef row_t row, i, n_left, n_waiting = n_rows
        cdef bin_t bin, room
        for row in range(n_rows):
            waiting_rows[row], reached[row] = row, 0
        while n_waiting:
            n_left = 0
            for i in range(n_waiting):
                row = waiting_rows[i]
                node = &self.nodes[reached[row]]
                bin = bins_from(&columns[node.column], start + row, 1, &room)[0]
                reached[row] = node.left + (not goes_left(node, bin))
                waiting_rows[n_left] = row
                n_left += self.nodes[reached[row]].column != LEAF
            n_waiting = n_left
        for row in range(n_rows):
            leaves[row] = self.leaf_of_node[reached[row]]
