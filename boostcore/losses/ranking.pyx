"""LambdaRank: each pair of a query's rows pulls apart as hard as swapping them would change its NDCG."""

import numpy as np

from libc.math cimport fabs
from libc.stdlib cimport qsort

from boostcore.losses.links cimport Odds, logistic
from boostcore.losses.loss cimport Loss
from boostcore.runtime.elementary cimport exp, log, log1p
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport row_t

cdef enum:
    TOP_RANKS = 30           # a pair counts if one of its rows is ranked this high
    HIGHEST_RELEVANCE = 100

cdef double LN2 = 0.6931471805599453

cdef struct Ranked:
    double key
    row_t row
    double gain
    double gradient
    double hessian


cdef class LambdaRank(Loss):
    """`queries` numbers each row's query. A row's gain is 2**relevance − 1."""

    cdef object rows_by_query, query_starts

    name = "lambdarank"
    max_step = 2.0

    def __init__(self, queries):
        self.rows_by_query = np.argsort(queries, kind="stable")
        self.query_starts = np.cumsum([0, *np.unique(queries, return_counts=True)[1]])

    def check_targets(self, targets):
        if targets.min() < 0 or targets.max() > HIGHEST_RELEVANCE:
            raise ValueError(f"Ranking needs the target y to be a relevance from 0 to {HIGHEST_RELEVANCE}.")

    def best_constant(self, targets, weights, offsets=None):
        return np.zeros(1)

    def derivatives(self, targets, scores, weights, gradients, hessians, int n_threads=1):
        if not len(self.rows_by_query) == len(targets) == scores.size == gradients.size == hessians.size:
            raise ValueError("Queries, targets, scores, gradients and hessians must cover the same rows.")
        cdef PairJob job = PairJob()
        job.rows_by_query, job.query_starts = self.rows_by_query, self.query_starts
        job.targets, job.scores, job.gradients, job.hessians = targets, scores[0], gradients[0], hessians[0]
        cdef row_t rank, longest = np.diff(self.query_starts).max()
        job.rooms = np.empty((n_threads, longest * sizeof(Ranked)), np.uint8)
        job.discounts = np.empty(longest)
        for rank in range(longest):
            job.discounts[rank] = LN2 / log(rank + 2)
        n_threads = threads_worth_using(100.0 * len(targets), n_threads)
        with nogil:
            parallel_for(job, job.query_starts.shape[0] - 1, n_threads)
        if weights is not None:
            gradients *= weights
            hessians *= weights


cdef class PairJob(Job):
    cdef const row_t[::1] rows_by_query, query_starts
    cdef const double[::1] targets, scores
    cdef double[::1] gradients, hessians, discounts
    cdef unsigned char[:, ::1] rooms

    cdef void run(self, Py_ssize_t query, int thread) noexcept nogil:
        cdef Ranked* rows = <Ranked*>&self.rooms[thread, 0]
        cdef row_t i, row, count = self.query_starts[query + 1] - self.query_starts[query]
        cdef double best_gain = 0
        for i in range(count):
            row = self.rows_by_query[self.query_starts[query] + i]
            rows[i] = Ranked(self.targets[row], row, exp(self.targets[row] * LN2) - 1, 0, 0)
        qsort(rows, count, sizeof(Ranked), highest_first)
        for i in range(count):
            best_gain += rows[i].gain * self.discounts[i] if i < TOP_RANKS else 0.0
            rows[i].key = self.scores[rows[i].row]
        qsort(rows, count, sizeof(Ranked), highest_first)

        cdef double pull = pull_pairs(rows, count, &self.discounts[0], best_gain)
        # Queries with many pairs would otherwise drown the rest.
        cdef double damping = log1p(pull) / LN2 / pull if pull > 0 else 1.0
        for i in range(count):
            self.gradients[rows[i].row] = rows[i].gradient * damping
            self.hessians[rows[i].row] = rows[i].hessian * damping


cdef double pull_pairs(Ranked* rows, row_t count, const double* discounts, double best_gain) noexcept nogil:
    """Add up the derivatives of rows in ranked order, and return the total pull."""
    cdef bint scores_differ = rows[0].key != rows[count - 1].key
    cdef Ranked* better
    cdef Ranked* worse
    cdef double change, total = 0
    cdef Odds odds
    cdef row_t i, j
    for i in range(min(count, TOP_RANKS)):
        for j in range(i + 1, count):
            if rows[i].gain == rows[j].gain:
                continue
            better = &rows[i] if rows[i].gain > rows[j].gain else &rows[j]
            worse = &rows[j] if better == &rows[i] else &rows[i]
            change = (better.gain - worse.gain) * (discounts[i] - discounts[j]) / best_gain
            if scores_differ:
                # Rows that are close are the ones that a small step can swap.
                change /= 0.01 + fabs(better.key - worse.key)
            odds = logistic(better.key - worse.key)
            better.gradient -= change * odds.negative
            worse.gradient += change * odds.negative
            better.hessian += change * odds.negative * odds.positive
            worse.hessian += change * odds.negative * odds.positive
            total += 2 * change * odds.negative
    return total


cdef int highest_first(const void* one, const void* other) noexcept nogil:
    cdef const Ranked* first = <const Ranked*>one
    cdef const Ranked* second = <const Ranked*>other
    if first.key != second.key:
        return -1 if first.key > second.key else 1
    return -1 if first.row < second.row else 1
