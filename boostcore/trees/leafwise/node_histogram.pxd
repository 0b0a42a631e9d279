from libc.stdint cimport uint8_t

from boostcore.trees.core.best_first cimport Leaf
from boostcore.trees.histogram.gain cimport Penalties


cdef struct Searched:
    Leaf* leaf
    double* histogram            # the lanes' sums, and then the stripes' cells
    bint is_parents              # its first sibling's sums are still to be taken from it
    bint has_lanes               # they were built ahead of the search
    const uint8_t* allowed       # by column


cdef struct Query:
    # A root, or two siblings with the smaller first.
    Searched sides[2]
    int n_sides
    Penalties penalties
    double chance_gain           # times `category_penalty`
    const signed char* directions
