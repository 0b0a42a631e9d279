"""Several steps in one pass over the rows.

A *stage* is work on a block of rows that needs only what earlier stages did for that same block. Stages that run
together find the block in the cache, so its rows are read from memory once, and the threads wait for each other once.
"""

from boostcore.runtime.pool cimport RowJob, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up

cdef enum:
    MAX_STAGES = 8
    TASK_NANOSECONDS = 25000
    # A pass that takes a thread longer than this has tasks enough to even out, and must look for Ctrl-C.
    SHORT_NANOSECONDS = 1000000
    # Tasks cover whole cache lines, even where a row takes one byte.
    ROW_UNIT = 64


cdef class Stage:
    """A subclass sets `n_rows` and a rough `nanoseconds_per_row`, by which the pass is divided among threads."""

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        pass


cdef class Pass(RowJob):
    cdef void* stages[MAX_STAGES]       # borrowed from the caller of `run_stages`
    cdef int n_stages

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef int number
        for number in range(self.n_stages):
            (<Stage>self.stages[number]).run_block(start, n_rows, thread)


def run_stages(list stages, int n_threads):
    """Take every block of rows through the stages, in their order."""
    cdef Pass job = Pass()
    cdef Stage stage, first = stages[0]
    cdef double nanoseconds_per_row = 0
    for stage in stages:
        if stage.n_rows != first.n_rows or job.n_stages == MAX_STAGES:
            raise ValueError(f"A pass takes up to {<int>MAX_STAGES} stages, which must cover the same rows.")
        job.stages[job.n_stages] = <void*>stage
        job.n_stages += 1
        nanoseconds_per_row += stage.nanoseconds_per_row
    n_threads = threads_worth_using(first.n_rows * nanoseconds_per_row, n_threads)
    cdef double nanoseconds_each = first.n_rows * nanoseconds_per_row / n_threads
    if n_threads == 1 or not 0 < nanoseconds_each < SHORT_NANOSECONDS:
        job.run_over(first.n_rows, nanoseconds_per_row, n_threads)
        return
    # As many tasks for each thread, even if they are less than a block, so that none is left idle.
    cdef Py_ssize_t n_tasks = n_threads * (1 + <Py_ssize_t>(nanoseconds_each / TASK_NANOSECONDS))
    job.n_rows, job.rows_per_task = first.n_rows, ROW_UNIT * divide_up(first.n_rows, ROW_UNIT * n_tasks)
    with nogil:
        parallel_for(job, divide_up(job.n_rows, job.rows_per_task), n_threads)
