"""Undoes the splits that the sample allowed, but that leave a child too small once all the rows are counted."""

import numpy as np

from libc.string cimport memcpy

from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.trees.histogram.gain cimport Penalties, in_units
from boostcore.trees.leaves.leaf_sums cimport COUNT, HESSIAN, N_SUMS, check_sums


def without_undersized(nodes, const double[:, ::1] sums, Penalties penalties):
    """Replace each split that has a child of too few rows or too little hessian by its better child.

    Return the nodes that are left and their old numbers, or None if the tree stays as it is.
    """
    cdef Penalties limits = in_units(penalties, 1, 1)
    cdef Py_ssize_t node, side, place = 0, n_kept = 1
    check_sums(sums, len(nodes))
    for node in range(1, sums.shape[0]):
        if is_undersized(&sums[node, 0], &limits):
            break
    else:
        return None
    cdef const BinnedNode[::1] old = nodes
    cdef BinnedNode[::1] new = np.empty_like(nodes)
    cdef Py_ssize_t[::1] kept = np.empty(len(nodes), np.intp)
    kept[0] = survivor(&old[0], 0, &sums[0, 0], &limits)
    while place < n_kept:
        node = kept[place]
        memcpy(&new[place], &old[node], sizeof(BinnedNode))
        new[place].left = 0 if old[node].column == LEAF else n_kept
        for side in range(0 if old[node].column == LEAF else 2):
            kept[n_kept] = survivor(&old[0], old[node].left + side, &sums[0, 0], &limits)
            n_kept += 1
        place += 1
    return new.base[:n_kept], kept.base[:n_kept]


cdef inline bint is_undersized(const double* sums, const Penalties* limits) noexcept nogil:
    return sums[<int>COUNT] < limits.min_rows or sums[<int>HESSIAN] < limits.min_hessian


cdef Py_ssize_t survivor(
    const BinnedNode* nodes, Py_ssize_t node, const double* sums, const Penalties* limits
) noexcept nogil:
    """The node that takes this one's place. Of two undersized children the larger does, or on a tie the left."""
    cdef const double* left
    cdef const double* right
    while nodes[node].column != LEAF:
        left, right = sums + nodes[node].left * N_SUMS, sums + (nodes[node].left + 1) * N_SUMS
        if is_undersized(left, limits) and is_undersized(right, limits):
            node = nodes[node].left + (right[<int>COUNT] > left[<int>COUNT])
        elif is_undersized(left, limits) or is_undersized(right, limits):
            node = nodes[node].left + is_undersized(left, limits)
        else:
            break
    return node
