"""Minimal cost-complexity pruning: collapse the weakest link, again and again.

A link's strength is the gain of all the splits under it, divided by their number.
"""

import numpy as np

from libc.math cimport INFINITY

from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.runtime.widths cimport node_t


cdef struct Subtree:
    double gain
    double n_splits
    double weakest       # the least strength of any link in it
    node_t parent


def weakest_links(const BinnedNode[::1] nodes, const double[::1] gains):
    """Return the nodes in the order that they collapse, with the strength and the gain that each has by then."""
    cdef unsigned char[::1] storage = np.empty(nodes.shape[0] * sizeof(Subtree), np.uint8)
    cdef Subtree* subtrees = <Subtree*>&storage[0]
    cdef Py_ssize_t[::1] order = np.empty(nodes.shape[0], np.intp)
    cdef double[::1] strengths = np.empty(nodes.shape[0]), lost = np.empty(nodes.shape[0])
    cdef node_t node, left, n_collapsed = 0
    with nogil:
        for node in range(nodes.shape[0] - 1, -1, -1):
            subtrees[node] = Subtree(0, 0, INFINITY, LEAF)
            if nodes[node].column != LEAF:
                subtrees[nodes[node].left].parent = subtrees[nodes[node].left + 1].parent = node
                combine(&subtrees[node], &subtrees[nodes[node].left], gains[node])
        while subtrees[0].n_splits:
            node = 0
            while subtrees[node].gain / subtrees[node].n_splits > subtrees[node].weakest:
                left = nodes[node].left
                node = left + (subtrees[left + 1].weakest < subtrees[left].weakest)
            order[n_collapsed], lost[n_collapsed] = node, subtrees[node].gain
            strengths[n_collapsed] = subtrees[node].weakest
            n_collapsed += 1
            subtrees[node] = Subtree(0, 0, INFINITY, subtrees[node].parent)
            while node:
                node = subtrees[node].parent
                combine(&subtrees[node], &subtrees[nodes[node].left], gains[node])
    # Strengths never fall, but for rounding.
    return np.array(order[:n_collapsed]), np.maximum.accumulate(strengths[:n_collapsed]), np.array(lost[:n_collapsed])


cdef inline void combine(Subtree* subtree, const Subtree* children, double gain) noexcept nogil:
    subtree.gain = gain + children[0].gain + children[1].gain
    subtree.n_splits = 1 + children[0].n_splits + children[1].n_splits
    subtree.weakest = min(subtree.gain / subtree.n_splits, children[0].weakest, children[1].weakest)


def reachable_nodes(const BinnedNode[::1] nodes):
    """Return a mask of the nodes that the root leads to."""
    result = np.zeros(nodes.shape[0], np.uint8)
    cdef unsigned char[::1] reached = result
    cdef node_t node
    reached[0] = True
    for node in range(nodes.shape[0]):
        if reached[node] and nodes[node].column != LEAF:
            reached[nodes[node].left] = reached[nodes[node].left + 1] = True
    return result.view(bool)
