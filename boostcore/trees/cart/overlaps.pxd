from libc.stdint cimport uint8_t

from boostcore.trees.cart.impurity cimport CutRules, Prefixes


cdef struct Rival:
    # The best cut of a node's categories so far.
    double gain
    const uint8_t* goes_left     # by group
    int n_going_left


cdef void find_overlaps(Prefixes prefixes, double* overlaps) noexcept nogil
cdef bint may_beat(
    Rival rival, const int* order, Prefixes prefixes, const double* weights, const double* overlaps, CutRules rules
) noexcept nogil
