"""LambdaRank: each pair of a query's rows pulls apart as hard as swapping them would change its NDCG."""

import numpy as np

from boostcore.collective.communicator import LOCAL

from libc.math cimport fabs
from libc.stdlib cimport qsort
from libc.string cimport memset

from boostcore.losses.probabilities cimport Odds, logistic
from boostcore.losses.loss cimport Loss
from boostcore.numerics.elementary cimport exp, log, log1p
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    TOP_RANKS = 30           # a pair counts if one of its rows is ranked this high
    HIGHEST_RELEVANCE = 100
    LANES = 8                # pairs are taken this many at a time, and summed in as many interleaved runs

cdef double LN2 = 0.6931471805599453

cdef struct Ranked:
    double score
    row_t row

cdef struct RankGroup:
    # Rows at neighbouring ranks. Those past the end of the query have a discount of 0.
    double scores[LANES]
    double gains[LANES]
    double discounts[LANES]
    double gradients[LANES]
    double hessians[LANES]


cdef class LambdaRank(Loss):
    """`queries` numbers each row's query. A row's gain is 2**relevance − 1."""

    cdef object rows_by_query, query_starts

    name = "lambdarank"
    ranks = True
    has_block_derivatives = False
    max_step = 2.0

    def __init__(self, queries=()):
        self.rows_by_query = np.argsort(queries, kind="stable")
        self.query_starts = np.cumsum([0, *np.unique(queries, return_counts=True)[1]])

    @classmethod
    def default_metric(cls):
        return "ndcg@10"

    def for_queries(self, queries):
        return self if queries is None else LambdaRank(queries)

    def check_targets(self, targets):
        if targets.min() < 0 or targets.max() > HIGHEST_RELEVANCE:
            raise ValueError(f"Ranking needs the target y to be a relevance from 0 to {HIGHEST_RELEVANCE}.")

    def best_constant(self, targets, weights, offsets=None, comm=LOCAL):
        return np.zeros(1)

    def derivatives(self, targets, scores, weights, gradients, hessians, int n_threads=1):
        if not len(self.rows_by_query) == len(targets) == scores.size == gradients.size == hessians.size:
            raise ValueError("Queries, targets, scores, gradients and hessians must cover the same rows.")
        cdef PairJob job = PairJob()
        job.rows_by_query, job.query_starts = self.rows_by_query, self.query_starts
        job.targets, job.scores, job.gradients, job.hessians = targets, scores[0], gradients[0], hessians[0]
        cdef row_t rank, longest = np.diff(self.query_starts).max()
        job.rankings = np.empty((n_threads, longest * sizeof(Ranked)), np.uint8)
        job.groups = np.empty((n_threads, divide_up(longest, LANES) * sizeof(RankGroup)), np.uint8)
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
    cdef unsigned char[:, ::1] rankings, groups

    cdef void run(self, Py_ssize_t query, int thread) noexcept nogil:
        cdef Ranked* ranking = <Ranked*>&self.rankings[thread, 0]
        cdef RankGroup* groups = <RankGroup*>&self.groups[thread, 0]
        cdef row_t i, row, count = self.query_starts[query + 1] - self.query_starts[query]
        for i in range(count):
            row = self.rows_by_query[self.query_starts[query] + i]
            ranking[i] = Ranked(self.scores[row], row)
        qsort(ranking, count, sizeof(Ranked), highest_first)
        memset(groups, 0, divide_up(count, LANES) * sizeof(RankGroup))
        for i in range(count):
            groups[i // LANES].scores[i % LANES] = ranking[i].score
            groups[i // LANES].gains[i % LANES] = exp(self.targets[ranking[i].row] * LN2) - 1
            groups[i // LANES].discounts[i % LANES] = self.discounts[i]

        cdef double pull = 0, best_gain = ideal_gain(groups, count, &self.discounts[0])
        for i in range(min(count, TOP_RANKS) if best_gain > 0 else 0):
            pull += pull_pairs(groups, i, count, best_gain, ranking[0].score != ranking[count - 1].score)
        # Queries with many pairs would otherwise drown the rest.
        cdef double damping = log1p(pull) / LN2 / pull if pull > 0 else 1.0
        for i in range(count):
            self.gradients[ranking[i].row] = groups[i // LANES].gradients[i % LANES] * damping
            self.hessians[ranking[i].row] = groups[i // LANES].hessians[i % LANES] * damping


cdef double ideal_gain(const RankGroup* groups, row_t count, const double* discounts) noexcept nogil:
    """The discounted gain of the top ranks, were the rows in their best order."""
    cdef double top[TOP_RANKS + 1]
    cdef double gain, total = 0
    cdef row_t i, rank
    for i in range(count):
        gain, rank = groups[i // LANES].gains[i % LANES], min(i, TOP_RANKS)
        while rank and top[rank - 1] < gain:
            top[rank] = top[rank - 1]
            rank -= 1
        top[rank] = gain
    for rank in range(min(count, TOP_RANKS)):
        total += top[rank] * discounts[rank]
    return total


cdef double pull_pairs(RankGroup* groups, row_t rank, row_t count, double best_gain, bint scores_differ) noexcept nogil:
    """Add the derivatives of the pairs that one row makes with those below it, and return their total pull."""
    cdef RankGroup* own = &groups[rank // LANES]
    cdef RankGroup* others
    cdef double score = own.scores[rank % LANES], gain = own.gains[rank % LANES], discount = own.discounts[rank % LANES]
    cdef double side, change, total = 0
    cdef double pulls[LANES]
    cdef double gradients[LANES]
    cdef double hessians[LANES]
    cdef Odds odds
    cdef row_t group, lane
    for lane in range(LANES):
        pulls[lane] = gradients[lane] = hessians[lane] = 0
    for group in range((rank + 1) // LANES, divide_up(count, LANES)):
        others = &groups[group]
        for lane in range(LANES):
            side = 1.0 if gain > others.gains[lane] else -1.0
            # A group can also hold rows ranked above this one, and padding. Neither makes a pair.
            change = fabs(gain - others.gains[lane]) * max(discount - others.discounts[lane], 0.0)
            change = change if others.discounts[lane] > 0 else 0.0
            # Rows that are close are the ones that a small step can swap.
            change /= best_gain * (0.01 + fabs(score - others.scores[lane]) if scores_differ else 1.0)
            odds = logistic(side * (score - others.scores[lane]))
            change *= odds.negative
            pulls[lane] += change
            gradients[lane] -= side * change
            others.gradients[lane] += side * change
            hessians[lane] += change * odds.positive
            others.hessians[lane] += change * odds.positive
    for lane in range(LANES):
        own.gradients[rank % LANES] += gradients[lane]
        own.hessians[rank % LANES] += hessians[lane]
        total += 2 * pulls[lane]
    return total


cdef int highest_first(const void* one, const void* other) noexcept nogil:
    cdef const Ranked* first = <const Ranked*>one
    cdef const Ranked* second = <const Ranked*>other
    if first.score != second.score:
        return -1 if first.score > second.score else 1
    return -1 if first.row < second.row else 1
