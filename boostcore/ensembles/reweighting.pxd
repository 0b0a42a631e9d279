from boostcore.runtime.widths cimport row_t


cdef double reweight_rows(
    double* log_weights, const double* losses, row_t n_rows, double step, double* weights
) noexcept nogil
