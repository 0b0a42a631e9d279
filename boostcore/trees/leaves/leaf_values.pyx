"""Leaf values that a Newton step cannot give: exact minimisers of the residuals."""

import numpy as np

from libc.math cimport INFINITY, ceil, fabs, floor

from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.numerics.elementary cimport exact_double, nearest_integer
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport row_t

cdef double ROUNDING = 1e-12
# Weights that differ by less than this fraction count as equal.
WEIGHT_ROUNDING = ROUNDING

cdef struct Residual:
    double value
    double weight

RESIDUAL = np.dtype([("value", np.float64), ("weight", np.float64)])


def whole_weights(const double[::1] weights, double scale):
    """Return scaled weights as whole numbers, which add exactly in any order. Only 0 becomes 0."""
    cdef double[::1] whole = np.empty(weights.shape[0])
    cdef row_t row
    with nogil:
        for row in range(weights.shape[0]):
            whole[row] = exact_double(nearest_integer(max(weights[row] * scale, 1.0 if weights[row] > 0 else 0.0)))
    return whole.base


def quantile_by_node(
    const Py_ssize_t[::1] node_of_row,
    Py_ssize_t n_nodes,
    const double[::1] residuals,
    const double[::1] weights,
    double level,
    int n_threads,
):
    """Return each node's `level` quantile of the residuals under whole weights, or 0 where those are all 0."""
    cdef Selector job = Selector()
    sizes = np.bincount(node_of_row, minlength=n_nodes)
    job.starts = np.cumsum(sizes) - sizes
    job.stops, job.results = np.array(job.starts), np.zeros(len(sizes))
    job.residuals, job.level = np.empty(residuals.shape[0] + 1, RESIDUAL), level
    cdef row_t row, node
    with nogil:
        for row in range(residuals.shape[0]):
            node = node_of_row[row]
            job.residuals[job.stops[node]] = Residual(residuals[row], weights[row])
            job.stops[node] += weights[row] > 0
        parallel_for(job, job.results.shape[0], threads_worth_using(5.0 * residuals.shape[0], n_threads))
    return job.results.base


cdef class Selector(Job):
    cdef Residual[::1] residuals
    cdef row_t[::1] starts, stops
    cdef double[::1] results
    cdef double level

    cdef void run(self, Py_ssize_t node, int thread) noexcept nogil:
        cdef row_t count = self.stops[node] - self.starts[node]
        if count:
            self.results[node] = quantile(&self.residuals[self.starts[node]], count, self.level) + 0.0


cdef double quantile(Residual* residuals, row_t count, double level) noexcept nogil:
    """Quickselect by weight. Where a whole interval minimises the pinball loss, return its middle."""
    cdef double pivot = 0, lighter, passed = 0, wanted = level * total_weight(residuals, count)
    cdef double least = ceil(wanted * (1 - ROUNDING)), most = floor(wanted * (1 + ROUNDING)), above = INFINITY
    cdef row_t i, n_below, n_through, n_rounds = 0
    while True:
        # Striding by the golden ratio keeps sorted and periodic input from taking quadratic time.
        n_rounds += 1
        pivot = residuals[count * ((n_rounds * 40503) % 65536) // 65536].value
        n_below = move_to_front(residuals, count, pivot, False)
        lighter = total_weight(residuals, n_below)
        if n_below and passed + lighter >= least:
            count, above = n_below, pivot
            continue
        n_through = n_below + move_to_front(residuals + n_below, count - n_below, pivot, True)
        passed += lighter + total_weight(residuals + n_below, n_through - n_below)
        residuals, count = residuals + n_through, count - n_through
        if passed >= least or count == 0 or n_through == 0:
            break
    for i in range(count):
        above = min(above, residuals[i].value)
    return pivot + (above - pivot) / 2 if passed <= most and above < INFINITY else pivot


cdef inline row_t move_to_front(Residual* residuals, row_t count, double pivot, bint or_equal) noexcept nogil:
    """Bring the residuals below the pivot to the front without branching, and return how many they are."""
    cdef Residual moved
    cdef row_t i, n_front = 0
    for i in range(count):
        moved = residuals[i]
        residuals[i] = residuals[n_front]
        residuals[n_front] = moved
        n_front += moved.value <= pivot if or_equal else moved.value < pivot
    return n_front


cdef inline double total_weight(const Residual* residuals, row_t count) noexcept nogil:
    cdef double total = 0
    cdef row_t i
    for i in range(count):
        total += residuals[i].weight
    return total


def huber_sums(
    const Py_ssize_t[::1] node_of_row,
    const double[::1] residuals,
    const double[::1] weights,
    const double[::1] values,
    double delta,
):
    """Return four rows of whole numbers: each node's slope over delta, curvature, weight and count, at its value."""
    cdef double[:, ::1] sums = np.zeros((values.shape[0], 4))
    cdef double gap, weight
    cdef row_t row, node
    with nogil:
        for row in range(residuals.shape[0]):
            node, weight = node_of_row[row], weights[row]
            gap = (values[node] - residuals[row]) / delta
            sums[node, 0] += exact_double(nearest_integer(weight * min(max(gap, -1.0), 1.0)))
            sums[node, 1] += weight * (fabs(gap) < 1)
            sums[node, 2] += weight
            sums[node, 3] += weight > 0
    return sums.base.T


def average_upwards(const BinnedNode[::1] nodes, double[::1] values, const double[:] weights):
    """Give each split, in place, the weighted mean of its children's values."""
    cdef Py_ssize_t node, left
    cdef double total, fraction
    for node in range(nodes.shape[0] - 1, -1, -1):
        if nodes[node].column != LEAF:
            left = nodes[node].left
            total = weights[left] + weights[left + 1]
            fraction = weights[left + 1] / total if total else 0.5
            values[node] = values[left] + fraction * (values[left + 1] - values[left])
