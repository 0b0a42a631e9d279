from boostcore.trees.core.best_first cimport Split
from boostcore.trees.histogram.gain cimport Penalties


# Checks the histogram. The gain is 0 where there is no split.
cdef int scan_histogram(const double* histogram, Py_ssize_t n_columns, Penalties penalties, Split* best) except -1 nogil
