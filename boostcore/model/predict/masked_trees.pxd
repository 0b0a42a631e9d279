from libc.stdint cimport uint16_t

from boostcore.model.predict.routing cimport BinColumn, BinnedNode
from boostcore.model.predict.rules cimport Rules
from boostcore.runtime.row_masks cimport Mask
from boostcore.runtime.widths cimport row_t

cdef enum:
    EXIT_BITS = 12
    MAX_EXITS = 1 << EXIT_BITS


cdef struct Cut:
    # A split's leaves are the exits from `first` up to `stop`, and those from `middle` on lie to its right.
    uint16_t first, middle, stop
    uint16_t rule_mask


cdef struct TreePlan:
    # Where the tree's exits, cuts and unshared rules start. They end where the next tree's start.
    Py_ssize_t first_exit, first_cut, first_rule
    int n_bits
    uint16_t bit_masks[EXIT_BITS]       # the mask that holds each bit of the exit


cdef class MaskedTrees:
    cdef object exit_nodes
    cdef Py_ssize_t n_masks
    cdef bytearray plan_storage, cut_storage
    cdef TreePlan* plans
    cdef Cut* cuts
    cdef Rules shared, unshared
    cdef Rules shared_by(self, Py_ssize_t first_tree, Py_ssize_t stop_tree)
    cdef void find_bits(
        self, Py_ssize_t tree, const BinColumn* columns, row_t start, row_t n_rows, Mask* masks
    ) noexcept nogil
    cdef void spell_exits(self, Py_ssize_t tree, const Mask* masks, uint16_t* exits) noexcept nogil


cdef MaskedTrees mask_trees(
    const BinnedNode* nodes, const Py_ssize_t* tree_starts, Py_ssize_t n_trees, Py_ssize_t max_shared
)
