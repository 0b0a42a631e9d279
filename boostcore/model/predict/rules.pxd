from libc.stdint cimport int32_t, uint8_t, uint16_t

from boostcore.model.predict.routing cimport BinColumn, BinnedNode
from boostcore.runtime.row_masks cimport Mask
from boostcore.runtime.widths cimport SET_BYTES, bin_t, row_t


cdef struct Rule:
    int32_t column
    uint16_t mask                       # the number of the mask that is to mark the rows that go right
    bin_t low                           # the bins from low to low + span go left
    bin_t span
    bint is_set                         # whether those of `left_bins` do instead
    uint8_t left_bins[SET_BYTES]        # a shuffled set


cdef class Rules:
    cdef bytearray storage
    cdef Rule* rules
    cdef Py_ssize_t count
    cdef Rule* append(self, Rule rule) noexcept


cdef Rules distinct_rules(const BinnedNode* nodes, Py_ssize_t n_nodes, int32_t* rule_of_node)
cdef void apply_rules(
    const Rule* rules, Py_ssize_t n_rules, const BinColumn* columns, row_t start, row_t n_rows, Mask* masks
) noexcept nogil
