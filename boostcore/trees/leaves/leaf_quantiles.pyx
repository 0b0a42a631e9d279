"""The exact weighted quantile of each leaf's residuals, by Floyd and Rivest's method.

A thin sample of the rows gives each leaf a *bracket*: two values that almost surely have the quantile between them.
One pass over all the rows then only weighs those outside their bracket, and the quantile is selected from the few
within. Threads share that pass by rows, so one large leaf does not hold them up. No result depends on the sample.
"""

import numpy as np

from libc.math cimport INFINITY, cbrt, ceil, floor, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from boostcore.numerics.random cimport uniform
from boostcore.runtime.machine cimport CACHE_LINE
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport add_looked_up, separate_rows
from boostcore.runtime.widths cimport BLOCK_ROWS, divide_up, node_t, page_row_t, row_t
from boostcore.trees.leaves.residuals cimport Residual, Residuals, prefetch_next_block, residual_at
from boostcore.trees.leaves.row_leaves cimport leaf_of

cdef double ROUNDING = 1e-12
# Weights that differ by less than this fraction count as equal.
WEIGHT_ROUNDING = ROUNDING

cdef enum:
    # Where a residual lies against its bracket. The ends count apart, since any number of rows may tie there.
    BELOW, AT_LOW, WITHIN, AT_HIGH, ABOVE, N_ZONES
    # Room for one residual that stands in for each zone outside the bracket.
    SPARE_PLACES = N_ZONES - 1
    # These keep the parts' counts a cache line apart.
    SPARE_LEAVES = CACHE_LINE // 8
    CHUNK_ROWS = 256
    # A pivot is chosen from so many residuals.
    MAX_DRAWN = 32
    ROWS_PER_DRAWN = 64

cdef struct Picked:
    Residual residual
    Py_ssize_t leaf

cdef enum Phase:
    PICKING, GROUPING, SELECTING


def leaf_quantiles(Residuals residuals, double level, double standard_errors=4.0):
    """Return each leaf's `level` quantile, or 0 where it has no weight. A bracket reaches so many `standard_errors`."""
    cdef double[:, ::1] brackets = Bracketing(residuals, level).find(standard_errors)
    cdef double[::1] quantiles = Selection(residuals, level).find(brackets)
    cdef bint has_missed = False
    cdef Py_ssize_t leaf
    for leaf in range(quantiles.shape[0]):
        if not isfinite(quantiles[leaf]):
            brackets[0, leaf], brackets[1, leaf], has_missed = -INFINITY, INFINITY, True
    if has_missed:
        quantiles = Selection(residuals, level).find(brackets)
    return quantiles.base


cdef class ByLeaf(Job):
    """Picks some rows from each part of the table, groups their residuals by leaf, and works on each leaf's group."""

    cdef Residuals residuals
    cdef double level
    cdef Py_ssize_t n_leaves
    cdef int n_parts
    cdef Phase phase
    cdef Picked* picked             # read and written through `picked_at`
    cdef row_t[::1] n_picked        # by part
    cdef row_t[:, ::1] places       # by part and leaf: first a count of rows, and then their next place in `groups`
    cdef row_t[::1] group_starts
    cdef Residual* groups           # each leaf's is followed by SPARE_PLACES
    cdef Residual* room             # as much again, in which to select

    def __init__(self, Residuals residuals, double level):
        self.residuals, self.level, self.n_leaves = residuals, level, residuals.leaves.leaf_nodes.shape[0]
        self.n_parts = threads_worth_using(0.25 * residuals.leaves.n_rows, residuals.leaves.n_threads)
        self.n_picked = np.empty(self.n_parts, np.intp)
        self.places = np.zeros((self.n_parts, self.n_leaves + SPARE_LEAVES), np.intp)
        self.group_starts = np.zeros(self.n_leaves + 1, np.intp)

    cdef row_t pick(self, Py_ssize_t part, row_t start, row_t stop) noexcept nogil:
        """List some of the part's rows that have weight, and return how many."""
        return 0

    cdef void select(self, Py_ssize_t leaf, Residual* group, row_t count, Residual* room) noexcept nogil:
        pass

    cdef int run_phases(self, row_t most_per_part) except -1:
        cdef row_t n_chunks = self.n_parts * divide_up(most_per_part, CHUNK_ROWS)
        cdef uint8_t[::1] picked = np.empty(n_chunks * CHUNK_ROWS * sizeof(Picked), np.uint8)
        self.picked = <Picked*>&picked[0]
        self.run_phase(PICKING, self.n_parts)
        cdef Py_ssize_t leaf, part
        cdef row_t place = 0
        for leaf in range(self.n_leaves):
            for part in range(self.n_parts):
                self.places[part, leaf], place = place, place + self.places[part, leaf]
            place += SPARE_PLACES
            self.group_starts[leaf + 1] = place
        cdef uint8_t[:, ::1] groups = np.empty((2, place * sizeof(Residual)), np.uint8)
        self.groups, self.room = <Residual*>&groups[0, 0], <Residual*>&groups[1, 0]
        self.run_phase(GROUPING, self.n_parts)
        self.run_phase(SELECTING, self.n_leaves)
        return 0

    cdef void run_phase(self, Phase phase, Py_ssize_t n_tasks) noexcept:
        self.phase = phase
        with nogil:
            parallel_for(self, n_tasks, self.n_parts)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef row_t start, stop
        if self.phase == PICKING:
            self.pick_and_count(task)
        elif self.phase == GROUPING:
            self.group(task)
        else:
            start, stop = self.group_starts[task], self.group_starts[task + 1] - SPARE_PLACES
            self.select(task, self.groups + start, stop - start, self.room + start)

    cdef void pick_and_count(self, Py_ssize_t part) noexcept nogil:
        cdef row_t i, n_rows = self.residuals.leaves.n_rows
        cdef row_t* counts = &self.places[part, 0]
        self.n_picked[part] = self.pick(part, n_rows * part // self.n_parts, n_rows * (part + 1) // self.n_parts)
        for i in range(self.n_picked[part]):
            counts[picked_at(self, part, i).leaf] += 1

    cdef void group(self, Py_ssize_t part) noexcept nogil:
        cdef const Picked* row
        cdef row_t* places = &self.places[part, 0]
        cdef row_t i
        for i in range(self.n_picked[part]):
            row = picked_at(self, part, i)
            self.groups[places[row.leaf]] = row.residual
            places[row.leaf] += 1


cdef inline Picked* picked_at(ByLeaf job, Py_ssize_t part, size_t place) noexcept nogil:
    """The parts' lists take turns by chunks. There is room for every row, but only the start of it is ever touched."""
    return job.picked + (place // CHUNK_ROWS * job.n_parts + part) * CHUNK_ROWS + place % CHUNK_ROWS


cdef class Bracketing(ByLeaf):
    cdef double[:, ::1] brackets    # the leaves' low ends, and their high ends
    cdef double standard_errors
    cdef row_t spacing

    cdef double[:, ::1] find(self, double standard_errors):
        self.brackets, self.standard_errors = np.empty((2, self.n_leaves)), standard_errors
        # Of n rows, a sample of n / s brackets about √(n s). Their sum is least where s is about the cube root of n.
        self.spacing = 1 + <row_t>cbrt(self.residuals.leaves.n_rows / <double>self.n_leaves)
        self.run_phases(self.residuals.leaves.n_rows // self.n_parts // self.spacing + 1)
        return self.brackets

    cdef row_t pick(self, Py_ssize_t part, row_t start, row_t stop) noexcept nogil:
        """One row at random from each run of `spacing`, since evenly spaced rows might follow a cycle in the table."""
        cdef Picked* picked
        cdef row_t run, row, count = 0
        for run in range((stop - start) // self.spacing):
            row = start + run * self.spacing + <row_t>(uniform(start, run) * self.spacing)
            picked = picked_at(self, part, count)
            picked.residual, picked.leaf = residual_at(self.residuals, row), leaf_of(self.residuals.leaves, row)
            count += picked.residual.weight > 0
        return count

    cdef void select(self, Py_ssize_t leaf, Residual* group, row_t count, Residual* room) noexcept nogil:
        cdef double squares = 0, total = total_weight(group, count)
        cdef row_t i
        for i in range(count):
            squares += <double>group[i].weight * group[i].weight
        # The variance of the share of the sample's weight that lies below the true quantile is about this, times
        # level · (1 − level). The margin's second term covers small samples and levels near 0 or 1.
        cdef double thinness = squares / (total * total) if count else 1.0
        cdef double margin = self.standard_errors * (sqrt(self.level * (1 - self.level) * thinness) + thinness)
        cdef double low = self.level - margin, high = self.level + margin
        self.brackets[0, leaf] = quantile(group, count, low, room) if count and low > 0 else -INFINITY
        self.brackets[1, leaf] = quantile(group, count, high, room) if count and high < 1 else INFINITY


cdef class Selection(ByLeaf):
    cdef const double[:, ::1] brackets
    cdef int64_t[:, :, ::1] zone_weights    # by part, leaf and zone
    cdef double[::1] quantiles

    cdef double[::1] find(self, const double[:, ::1] brackets):
        """Return the quantiles. One that lies outside its bracket is not finite."""
        self.brackets, self.quantiles = brackets, np.zeros(self.n_leaves)
        self.zone_weights = np.zeros((self.n_parts, self.n_leaves + SPARE_LEAVES, N_ZONES), np.int64)
        self.run_phases(self.residuals.leaves.n_rows // self.n_parts + 1)
        return self.quantiles

    cdef row_t pick(self, Py_ssize_t part, row_t start, row_t stop) noexcept nogil:
        cdef row_t count = 0
        while start < stop:
            count += self.pick_block(part, start, min(<row_t>BLOCK_ROWS, stop - start), count)
            start += BLOCK_ROWS
        return count

    cdef row_t pick_block(self, Py_ssize_t part, row_t start, row_t n_rows, row_t first_place) noexcept nogil:
        """Add each row's weight to its leaf's zone, and pick the rows within their brackets."""
        cdef node_t room[BLOCK_ROWS]
        cdef double values[BLOCK_ROWS]
        cdef int64_t weights[BLOCK_ROWS]
        cdef double ends[2][BLOCK_ROWS]
        cdef const node_t* leaves = self.residuals.leaves.read(start, n_rows, room)
        cdef row_t row, end
        self.residuals.read(start, n_rows, values, weights)
        memset(ends, 0, sizeof(ends))
        for end in range(2):
            add_looked_up(&self.brackets[end, 0], self.n_leaves, leaves, n_rows, ends[end])

        cdef int32_t zones[BLOCK_ROWS]
        cdef uint8_t is_picked[BLOCK_ROWS]
        cdef page_row_t offsets[BLOCK_ROWS]
        cdef page_row_t passed_over[BLOCK_ROWS]
        for row in range(n_rows):
            zones[row] = zone_of(values[row], ends[0][row], ends[1][row])
        for row in range(n_rows):
            is_picked[row], offsets[row] = (zones[row] == WITHIN) & (weights[row] > 0), row
        cdef int64_t* zone_weights = &self.zone_weights[part, 0, 0]
        for row in range(n_rows):
            zone_weights[<row_t>leaves[row] * N_ZONES + zones[row]] += weights[row]
            prefetch_next_block(self.residuals, start + row)
        cdef Picked* picked
        cdef row_t count = separate_rows(offsets, is_picked, n_rows, offsets, passed_over)
        for row in range(count):
            picked = picked_at(self, part, first_place + row)
            picked.residual, picked.leaf = Residual(values[offsets[row]], weights[offsets[row]]), leaves[offsets[row]]
        return count

    cdef void select(self, Py_ssize_t leaf, Residual* group, row_t count, Residual* room) noexcept nogil:
        """Each of the other zones joins the group as one residual, with the weight of all its rows."""
        cdef double[N_ZONES] stand_ins = [-INFINITY, self.brackets[0, leaf], 0, self.brackets[1, leaf], INFINITY]
        cdef int64_t weight
        cdef int zone, part
        for zone in range(N_ZONES):
            weight = 0
            for part in range(self.n_parts):
                weight += self.zone_weights[part, leaf, zone]
            if weight and zone != WITHIN:
                group[count] = Residual(stand_ins[zone], weight)
                count += 1
        if count:
            self.quantiles[leaf] = quantile(group, count, self.level, room) + 0.0


cdef inline int32_t zone_of(double value, double low, double high) noexcept nogil:
    """A value at both ends is at the low one."""
    return (value >= low) + (value > low) + ((value > low) & (value >= high)) + (value > high)


cdef double quantile(const Residual* residuals, row_t count, double level, Residual* room) noexcept nogil:
    """Quickselect by weight. Where a whole interval minimises the pinball loss, return its middle."""
    cdef int64_t below, through, passed = 0, total = total_weight(residuals, count)
    cdef double pivot = 0, above = INFINITY, wanted = level * total
    cdef double least = ceil(wanted * (1 - ROUNDING)), most = floor(wanted * (1 + ROUNDING))
    cdef int64_t remaining = total
    cdef row_t i
    while count and passed < least:
        pivot = choose_pivot(residuals, count, (least - passed) / remaining)
        below = through = 0
        for i in range(count):
            below += residuals[i].weight & -<int64_t>(residuals[i].value < pivot)
            through += residuals[i].weight & -<int64_t>(residuals[i].value <= pivot)
        if passed + below >= least:
            count, above = keep_beyond(residuals, count, pivot, False, room), pivot
            remaining = below
        else:
            count, passed = keep_beyond(residuals, count, pivot, True, room), passed + through
            remaining -= through
        residuals = room
    if passed > most or passed == total:
        return pivot
    for i in range(count):
        above = min(above, residuals[i].value)
    return pivot + (above - pivot) / 2


cdef double choose_pivot(const Residual* residuals, row_t count, double level) noexcept nogil:
    """A value a little nearer the middle than the `level` quantile, so that the longer side can be dropped."""
    cdef double drawn[MAX_DRAWN]
    cdef double value
    cdef row_t i, place, n_drawn = min(<row_t>MAX_DRAWN, 1 + count // ROWS_PER_DRAWN)
    for i in range(n_drawn):
        # At random, which keeps sorted and periodic input from taking quadratic time.
        value, place = residuals[<row_t>(uniform(count, i) * count)].value, i
        while place and drawn[place - 1] > value:
            drawn[place] = drawn[place - 1]
            place -= 1
        drawn[place] = value
    return drawn[<row_t>(n_drawn * (0.1 + 0.8 * level))]


cdef inline row_t keep_beyond(
    const Residual* residuals, row_t count, double pivot, bint upwards, Residual* kept
) noexcept nogil:
    """Copy the residuals on one side of the pivot without branching, and return how many they are."""
    cdef Residual residual
    cdef row_t i, n_kept = 0
    for i in range(count):
        residual = residuals[i]
        kept[n_kept] = residual
        n_kept += residual.value > pivot if upwards else residual.value < pivot
    return n_kept


cdef inline int64_t total_weight(const Residual* residuals, row_t count) noexcept nogil:
    cdef int64_t total = 0
    cdef row_t i
    for i in range(count):
        total += residuals[i].weight
    return total
