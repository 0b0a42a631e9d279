from libc.stdint cimport int64_t

from boostcore.runtime.machine cimport FINDING_RACES
from boostcore.runtime.widths cimport row_t


cdef class Job:
    # Do one task. `thread` is below the call's thread count, and no two running tasks have the same.
    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil


cdef class RowJob(Job):
    # A job that streams through the rows, at most BLOCK_ROWS at a time.
    cdef row_t n_rows
    cdef row_t rows_per_task
    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil
    cdef int run_over(self, row_t n_rows, double nanoseconds_per_row, int n_threads) except -1


cdef class OrderedPipelineJob(Job):
    # Work in chunks that threads prepare side by side. Each thread finishes its own, strictly in the chunks' order.
    cdef int64_t next_chunk, n_finished, last_chunk
    cdef char cache_line_padding[128]
    cdef void prepare(self, Py_ssize_t chunk, int thread) noexcept nogil
    cdef void finish(self, Py_ssize_t chunk, int thread) noexcept nogil
    cdef int run_chunks(self, Py_ssize_t n_chunks, double nanoseconds_per_chunk, int n_threads) except -1


cdef void parallel_for(Job job, Py_ssize_t n_tasks, int n_threads) noexcept nogil


cdef inline int threads_worth_using(double nanoseconds, int n_threads) noexcept nogil:
    """Handing work to another thread costs about a microsecond, so each thread must get a few."""
    return n_threads if FINDING_RACES else <int>max(1.0, min(<double>n_threads, nanoseconds / 3000))
