cpdef enum Criterion:
    ERROR, GINI, ENTROPY, SQUARED_ERROR

cdef enum:
    # The channels of a set of rows: their count, then the weight of each class, or for a numeric target these two.
    COUNT = 0
    WEIGHT = 1
    WEIGHTED_TARGET = 2


cdef struct Prefixes:
    # Channel c summed over the first i + 1 groups of a node's rows is at `sums[c * stride + i]`.
    double* sums
    Py_ssize_t stride
    Py_ssize_t length
    int n_channels
    double* scratch          # four runs of `stride`


cdef struct PrefixCut:
    double gain              # negative where no cut is allowed
    Py_ssize_t last_left


cdef struct CutRules:
    Criterion criterion
    double min_left
    double min_right
    double tolerance         # gains this close are a tie
    double chance_gain       # what a split gains, on average, from rows that it tells nothing about


cdef double class_impurity(Criterion criterion, const double* fractions, int n_classes) noexcept nogil
cdef PrefixCut best_cut(Prefixes prefixes, bint skip_first, CutRules rules) noexcept nogil
