from libc.stdint cimport int32_t, int64_t, uint8_t

from boostcore.runtime.widths cimport row_t
from boostcore.trees.cart.impurity cimport CutRules, Prefixes
from boostcore.trees.cart.ranks cimport rank_t


cdef struct Shortlist:
    # One thread's buffers. A group is the rows of one rank, numbered among the ranks that the node has.
    int32_t* classes            # of the node's rows in order of rank, and then of its missing rows again
    double* weights             # likewise
    double* left_terms          # by row: those of the rows up to it
    double* right_terms         # by row: those of the rows after it
    double* class_weights
    double* class_terms
    row_t* places               # by rank: where its next row goes
    row_t* stops                # by group that is kept: where its rows end
    double* purities            # by group: the estimate for the cut after it
    uint8_t* is_kept            # by group


cdef class ShortlistBuffers:
    cdef Shortlist shortlist
    cdef list arrays


cdef inline void place_row(Shortlist room, Py_ssize_t rank, int32_t its_class, int64_t weight) noexcept nogil:
    cdef row_t place = room.places[rank]
    room.classes[place], room.weights[place], room.places[rank] = its_class, weight, place + 1


cdef void make_places(Shortlist room, Prefixes sizes, const rank_t* present) noexcept nogil
cdef Prefixes shortlist_cuts(
    Shortlist room, Prefixes sizes, rank_t* present, int n_channels, CutRules rules
) noexcept nogil
