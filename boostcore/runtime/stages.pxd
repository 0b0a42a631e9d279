from boostcore.runtime.widths cimport row_t


cdef class Stage:
    cdef row_t n_rows
    cdef double nanoseconds_per_row
    # At most BLOCK_ROWS rows. `thread` is below the count that `run_stages` was given.
    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil
