# cython: language_level=3, boundscheck=False
"""Someone else's module, which test_flat.py compiles. It calls every kernel without the GIL."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

from boostcore.kernels cimport (
    Node,
    Objective,
    Split,
    Stump,
    apply_tree,
    batch_step,
    best_split,
    best_stump,
    bin_columns,
    build_histogram,
    componentwise_step,
    fit_tree,
    prune_tree,
    refit_leaves,
    reweight,
    sgd_pass,
)


cdef extern from "<pthread.h>" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t* thread, void* options, void* (*main)(void*) noexcept nogil, void* argument)
    int pthread_join(pthread_t thread, void** result)


def grow(const double[:, ::1] X, const double[::1] y, const double[::1] weights, const Py_ssize_t[::1] rows):
    cdef Py_ssize_t n_nodes, n_rows = X.shape[0], n_columns = X.shape[1], n_listed = rows.shape[0]
    cdef uint8_t[::1, :] bins = np.empty((n_rows, n_columns), np.uint8, "F"), again = bins.copy_fortran()
    cdef double[:, ::1] thresholds = np.empty((n_columns, 255))
    cdef double[:, :, ::1] histogram = np.empty((n_columns, 256, 3))
    cdef int32_t[::1] labels = np.greater(y, 0).astype(np.int32), leaves = np.empty(n_rows, np.int32)
    cdef Split split
    cdef Stump stump
    cdef Node nodes[39]
    cdef double[::1] values = np.empty(39), refitted = np.empty(39)
    with nogil:
        bin_columns(&X[0, 0], n_rows, n_columns, 30, &thresholds[0, 0], &bins[0, 0])
        bin_columns(&X[0, 0], n_rows, n_columns, 0, &thresholds[0, 0], &again[0, 0])
        build_histogram(&bins[0, 0], n_rows, n_columns, &y[0], &weights[0], &rows[0], n_listed, &histogram[0, 0, 0])
        best_split(&histogram[0, 0, 0], n_columns, 2, 0.1, 0.2, 0.3, &split)
        best_stump(&bins[0, 0], n_rows, n_columns, &labels[0], &weights[0], &stump)
        n_nodes = fit_tree(
            &bins[0, 0], n_rows, n_columns, &y[0], NULL, b"squared_error", 0, 20, 2, nodes, &values[0], 1
        )
        n_nodes = prune_tree(nodes, n_nodes, &values[0], 1, 0.03)
        apply_tree(nodes, n_nodes, &bins[0, 0], n_rows, n_columns, &leaves[0])
        refit_leaves(&leaves[0], n_rows, &y[0], &weights[0], b"quantile", 0.8, &refitted[0], n_nodes)
    arrays = [bins, again, thresholds, histogram, values[:n_nodes], leaves, refitted[:n_nodes]]
    return arrays, split, stump, [nodes[node] for node in range(n_nodes)]


def class_shares(const uint8_t[::1] bins, const double[::1] targets, Py_ssize_t n_classes):
    cdef Node nodes[3]
    cdef double[:, ::1] values = np.full((3, n_classes), np.nan)
    with nogil:
        fit_tree(&bins[0], bins.shape[0], 1, &targets[0], NULL, b"gini", 1, 2, 1, nodes, &values[0, 0], n_classes)
    return values.base


def descend(const double[:, ::1] X, const double[::1] y, const double[::1] weights, const Py_ssize_t[::1] order):
    cdef Py_ssize_t column, n_rows = X.shape[0], n_columns = X.shape[1], n_visits = order.shape[0]
    cdef double[::1] moved = np.zeros(n_columns + 1), rates = np.full((n_visits + 3) // 4, 0.01)
    cdef Objective objective = Objective(b"huber", 0.5, 0.01, 0.02)
    cdef double mean_loss, coefficient
    with nogil:
        batch_step(&X[0, 0], n_rows, n_columns, &y[0], &weights[0], objective, 0.1, &moved[0], &mean_loss)
        sgd_pass(&X[0, 0], n_rows, n_columns, &y[0], NULL, objective, &order[0], n_visits, 4, &rates[0], &moved[0])
        column = componentwise_step(&X[0, 0], n_rows, n_columns, &y[0], &weights[0], &coefficient)
    return moved.base, mean_loss, (column, coefficient)


def reweight_one(double loss, Py_ssize_t n_rows):
    cdef double log_weight = 0, weight
    with nogil:
        reweight(&log_weight, n_rows, &loss, 1, &weight)


def stump_of_nothing():
    cdef Stump stump
    with nogil:
        best_stump(NULL, 1, 1, NULL, NULL, &stump)


cdef struct Work:
    const double* histogram
    Split split
    double log_weights[2]
    double losses[2]
    double weights[2]


cdef void* do_work(void* argument) noexcept nogil:
    cdef Work* work = <Work*>argument
    best_split(work.histogram, 1, 1, 0, 0, 0, &work.split)
    reweight(work.log_weights, 2, work.losses, 2.0, work.weights)
    return NULL


def while_another_thread_holds_the_gil(const double[:, :, ::1] histogram):
    """A kernel that asked for the GIL would wait for ever."""
    cdef Work work
    cdef pthread_t thread
    work.histogram, work.log_weights, work.losses = &histogram[0, 0, 0], [0, 0], [1, 0]
    if pthread_create(&thread, NULL, do_work, &work):
        raise OSError("No thread could be started.")
    pthread_join(thread, NULL)
    return work.split, work.weights
