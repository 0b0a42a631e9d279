"""Times a computation task by task, so that `bench.cores` can replay it on more cores than the machine has.

A `Recorder` stands in for the pool. It runs each job's tasks one after another on the calling thread, under the thread
numbers that they would start with. Times are of the processor, so another process that takes the core adds nothing.
"""

from collections import namedtuple

import numpy as np

from boostcore.runtime import pool

from libc.signal cimport SIGALRM
from libc.string cimport memset
from posix.signal cimport SA_RESTART, sigaction, sigaction_t
from posix.time cimport CLOCK_THREAD_CPUTIME_ID, ITIMER_REAL, clock_gettime, itimerval, setitimer, timespec

from boostcore.runtime.pool cimport Job

cdef extern from "Python.h" nogil:
    bint holds_gil "PyGILState_Check"()

cdef enum:
    TICK_MICROSECONDS = 250

RecordedJob = namedtuple("RecordedJob", "name seconds_before n_threads task_seconds nested gil_seconds")
RecordedJob.__doc__ = """One call of the pool.

name : the job's class, or the function of a `parallel_map`.
seconds_before : the serial stretch since the job before, or since the start of the task that called this one.
task_seconds : each task's time, counted from the end of its last nested job. On one thread, all are taken as one.
nested : the jobs that a task called in its turn, by its place in `task_seconds`.
gil_seconds : how long the tasks of a `parallel_map` held the GIL, together.
"""

# Nothing tells when NumPy or a kernel lets go of the GIL, so a timer ticks through Python tasks and looks each time.
cdef long n_ticks_with_gil = 0


cdef class Recorder:
    """A context that records one thread's jobs in `jobs`, and the serial stretch after the last in `seconds_after`.

    No other thread may use the pool meanwhile. The recorder's own time is left out.
    """

    cdef readonly list jobs
    cdef readonly double seconds_after
    cdef double last_reading
    cdef int depth
    cdef bint has_jobs, is_ticking
    cdef itimerval timer
    cdef sigaction_t earlier_handler

    def __enter__(self):
        cdef sigaction_t handler
        memset(&handler, 0, sizeof(handler))
        handler.sa_handler, handler.sa_flags = tick, SA_RESTART
        sigaction(SIGALRM, &handler, &self.earlier_handler)
        self.jobs = []
        pool.set_stand_in(self.run_job)
        self.lap()
        return self

    def __exit__(self, *error):
        self.seconds_after = self.lap()
        pool.set_stand_in(None)
        sigaction(SIGALRM, &self.earlier_handler, NULL)

    def run_job(self, Job job, Py_ssize_t first, Py_ssize_t stop, int n_threads):
        if self.depth and n_threads == 1:
            with nogil:
                run_in_turn(job, first, stop)  # as a part of the task that called it
            return
        seconds_before, was_ticking = self.lap(), self.is_ticking
        is_python = isinstance(job, pool.PythonJob)
        self.set_ticking(is_python)
        siblings, ticks_before = self.jobs, n_ticks_with_gil
        self.jobs, self.has_jobs = [], False
        self.depth += 1
        task_seconds, nested = self.time_tasks(job, first, stop, n_threads)
        self.depth -= 1
        name = name_of(job.function) if is_python else type(job).__name__
        gil_seconds = (n_ticks_with_gil - ticks_before) * TICK_MICROSECONDS * 1e-6 if is_python else 0.0
        siblings.append(RecordedJob(name, seconds_before, n_threads, task_seconds, nested, gil_seconds))
        self.jobs, self.has_jobs = siblings, True
        self.set_ticking(was_ticking)
        self.lap()

    cdef tuple time_tasks(self, Job job, Py_ssize_t first, Py_ssize_t stop, int n_threads):
        cdef Py_ssize_t place, n_places = stop - first if n_threads > 1 else 1
        cdef int thread
        task_seconds, nested = np.empty(n_places), {}
        cdef double[::1] seconds = task_seconds
        with nogil:
            self.lap()
            for thread in range(n_threads):
                for place in range(n_places * thread // n_threads, n_places * (thread + 1) // n_threads):
                    if n_threads == 1:
                        run_in_turn(job, first, stop)
                    else:
                        job.run(first + place, thread)
                    seconds[place] = self.lap()
                    if self.has_jobs:
                        with gil:
                            nested[place], self.jobs, self.has_jobs = self.jobs, [], False
                        self.lap()
        return task_seconds, nested

    cdef double lap(self) noexcept nogil:
        """Return the seconds since the last lap."""
        cdef timespec now
        cdef double earlier = self.last_reading
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)
        self.last_reading = now.tv_sec + 1e-9 * now.tv_nsec
        return self.last_reading - earlier

    cdef void set_ticking(self, bint is_ticking) noexcept:
        """The timer goes on from where it paused, so that stretches shorter than a tick get their fair share."""
        cdef itimerval stopped
        if is_ticking and not self.is_ticking:
            self.timer.it_value.tv_usec = self.timer.it_value.tv_usec or TICK_MICROSECONDS
            self.timer.it_interval.tv_usec = TICK_MICROSECONDS
            setitimer(ITIMER_REAL, &self.timer, NULL)
        elif self.is_ticking and not is_ticking:
            memset(&stopped, 0, sizeof(stopped))
            setitimer(ITIMER_REAL, &stopped, &self.timer)
        self.is_ticking = is_ticking


cdef void run_in_turn(Job job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t task
    for task in range(first, stop):
        job.run(task, 0)


cdef void tick(int signal_number) noexcept nogil:
    global n_ticks_with_gil
    n_ticks_with_gil += holds_gil()


cdef str name_of(function):
    function = getattr(function, "func", function)  # through a `functools.partial`
    return getattr(function, "__name__", type(function).__name__)
