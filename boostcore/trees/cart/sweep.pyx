"""Finds the best weighted split of one column in one node, exact or binned alike.

The node's rows are added to a cell for each rank, and the cells that were touched are read in order. Bits mark those
cells, so the cost follows the node's rows however many ranks the column has, and nothing is ever sorted. In a sparse
column it follows the node's stored cells. The sums are whole numbers, so both ways give the same bits.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore.runtime.machine cimport lowest_bit
from boostcore.runtime.widths cimport BIN_LIMIT, MISSING_BIN, bin_t, divide_up, row_t, set_bit
from boostcore.trees.core.best_first cimport Split
from boostcore.trees.cart.impurity cimport COUNT, ERROR, SQUARED_ERROR, PrefixCut, CutRules, Prefixes, best_cut
from boostcore.trees.cart.ranks cimport CellSpan, RankColumn, cells_of, rank_t
from boostcore.trees.histogram.gain cimport set_price, sort_places

ctypedef fused stored_t:
    bin_t
    rank_t

cdef enum:
    FEW_COARSE_BINS = 16


cdef class SweepBuffers:
    def __init__(self, Py_ssize_t max_ranks, int n_channels):
        # The spare cache line keeps the runs of sums in different cache sets.
        cdef Py_ssize_t stride = max_ranks + 8, n_words = divide_up(max_ranks, 64)
        cdef int64_t[::1] cells = np.zeros(max_ranks * n_channels, np.int64)
        cdef uint64_t[::1] marks = np.zeros(n_words + divide_up(n_words, 64) + 16, np.uint64)
        cdef rank_t[::1] present = np.empty(stride, np.uint32)
        cdef double[::1] sums = np.empty((2 * n_channels + 4) * stride)
        self.arrays = [cells, marks, present, sums]
        self.sweep = Sweep(n_channels, stride, &cells[0], &marks[0], &marks[n_words], &present[0], &sums[0])


cdef void sweep_column(
    const Sweep* sweep, const RankColumn* column, const NodeRows* node, CutRules rules, bint finely, Split* split
) noexcept nogil:
    """A column that has coarse bins is searched in those, unless `finely`, or the node's rows crowd into a few."""
    cdef bint is_coarse = column.run_bits and not finely
    cdef int32_t number = split.rule.column
    cdef Prefixes prefixes
    cdef double price
    if is_coarse:
        prefixes = take_prefixes(sweep[0], sum_by_rank(sweep[0], column, number, column.run_bits, node))
        is_coarse = prefixes.length > FEW_COARSE_BINS or 2 * prefixes.length > node.count
    if not is_coarse:
        prefixes = take_prefixes(sweep[0], sum_by_rank(sweep[0], column, number, 0, node))
    memset(split, 0, sizeof(Split))
    split.rule.column = number
    if prefixes.length < 2:
        split.gain = -1
    elif column.is_categorical:
        price = column.price_factor * price_of_set(rules, prefixes.length)
        cut_categories(prefixes, sweep.present, column.n_ranks, price, rules, split)
    else:
        cut_ordered(prefixes, sweep.present, rules, split)
    if is_coarse:
        split.rule.bin <<= column.run_bits
        split.rule.next_bin = ((split.rule.next_bin - 1) << column.run_bits) + 1 if split.rule.next_bin else 0


cdef inline double price_of_set(CutRules rules, int n_present) noexcept nogil:
    if rules.criterion == ERROR:
        # Each category's majority is right by half of its chance lead, and a normal value's mean size is 0.8.
        return 0.4 * rules.chance_gain * sqrt(max(n_present - 2, 0))
    return set_price(rules.chance_gain, n_present)


cdef inline Py_ssize_t sum_by_rank(
    Sweep sweep, const RankColumn* column, int32_t number, int run_bits, const NodeRows* node
) noexcept nogil:
    """Add the rows to a cell for each run of ranks, list the cells that are present, and return how many those are."""
    if column.is_sparse:
        return sum_stored(sweep, cells_of(node.stored, number), column, run_bits, node[0])
    if run_bits or column.wide == NULL:
        return sum_whole(sweep, column.narrow, min(column.n_ranks, <rank_t>BIN_LIMIT), node[0])
    return sum_whole(sweep, column.wide, column.n_ranks, node[0])


cdef inline Py_ssize_t sum_stored(
    Sweep sweep, CellSpan stored, const RankColumn* column, int run_bits, NodeRows node
) noexcept nogil:
    """All rows start in the cell of zero, and those that are stored move from there to their own."""
    if stored.start == stored.stop:
        return 0
    cdef Py_ssize_t rank, round_up = (1 << run_bits) - 1, zero = (column.zero_rank + round_up) >> run_bits
    cdef int64_t* zeros = sweep.cells + zero * sweep.n_channels
    memcpy(zeros, node.totals, sweep.n_channels * sizeof(int64_t))
    while stored.start < stored.stop:
        rank = (stored.start.rank + round_up) >> run_bits
        add_row(zeros, &node, node.places[stored.start.row], -1)
        add_row(sweep.cells + rank * sweep.n_channels, &node, node.places[stored.start.row], 1)
        mark(sweep, rank)
        stored.start += 1
    if zeros[<int>COUNT]:
        mark(sweep, zero)
    return list_marked(sweep, column.n_ranks)


cdef inline void mark(Sweep sweep, Py_ssize_t rank) noexcept nogil:
    sweep.marks[rank >> 6] |= 1ULL << (rank & 63)
    sweep.marked_words[rank >> 12] |= 1ULL << (rank >> 6 & 63)


cdef inline Py_ssize_t sum_whole(Sweep sweep, const stored_t* ranks, rank_t n_ranks, NodeRows node) noexcept nogil:
    # A large node touches so many cells that looking at all of them is cheaper than marking.
    cdef bint marking = 2 * node.count < n_ranks
    cdef Py_ssize_t i, rank, n_present = 0
    for i in range(node.count):
        rank = ranks[i] if node.rows == NULL else ranks[node.rows[i]]
        add_row(sweep.cells + rank * sweep.n_channels, &node, i, 1)
        if marking and stored_t is rank_t:
            mark(sweep, rank)
        elif marking:
            sweep.marks[rank >> 6] |= 1ULL << (rank & 63)
    if marking:
        if stored_t is bin_t:
            sweep.marked_words[0] = (1ULL << divide_up(n_ranks, 64)) - 1
        return list_marked(sweep, n_ranks)
    for rank in range(n_ranks):
        sweep.present[n_present] = rank
        n_present += sweep.cells[rank * sweep.n_channels + COUNT] != 0
    return n_present


cdef inline Py_ssize_t list_marked(Sweep sweep, rank_t n_ranks) noexcept nogil:
    cdef Py_ssize_t group, word, n_present = 0
    cdef uint64_t words, bits
    for group in range(divide_up(n_ranks, 64 * 64)):
        words, sweep.marked_words[group] = sweep.marked_words[group], 0
        while words:
            word = 64 * group + lowest_bit(words)
            words &= words - 1
            bits, sweep.marks[word] = sweep.marks[word], 0
            while bits:
                sweep.present[n_present] = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                n_present += 1
    return n_present


cdef inline Prefixes take_prefixes(Sweep sweep, Py_ssize_t n_present) noexcept nogil:
    """Empty the cells into running sums."""
    cdef Py_ssize_t channel, i
    cdef int64_t total
    cdef int64_t* cell
    for channel in range(sweep.n_channels):
        total = 0
        for i in range(n_present):
            cell = sweep.cells + <Py_ssize_t>sweep.present[i] * sweep.n_channels + channel
            total += cell[0]
            cell[0] = 0
            sweep.sums[channel * sweep.stride + i] = total
    cdef double* scratch = sweep.sums + 2 * sweep.n_channels * sweep.stride
    return Prefixes(sweep.sums, sweep.stride, n_present, sweep.n_channels, scratch)


cdef void cut_ordered(Prefixes prefixes, const rank_t* present, CutRules rules, Split* split) noexcept nogil:
    cdef const double* counts = prefixes.sums
    cdef double n_missing = counts[0] if present[0] == MISSING_BIN else 0.0
    cdef PrefixCut other, cut = best_cut(prefixes, n_missing > 0, rules)
    cdef bint missing_left = False
    if n_missing:
        # Missing values alone on the left is the same split as real ones alone on the left, tried above.
        rules.min_left = max(rules.min_left, n_missing + 1)
        other = best_cut(prefixes, False, rules)
        if beats(other, cut, rules.tolerance, other.last_left < cut.last_left):
            cut, missing_left = other, True
    split.gain, split.n_left = cut.gain, <row_t>(counts[cut.last_left] - (0 if missing_left else n_missing))
    split.rule.missing_left = missing_left if n_missing else 2 * split.n_left >= counts[prefixes.length - 1]
    split.rule.bin = present[cut.last_left]
    split.rule.next_bin = present[cut.last_left + 1] if cut.last_left + 1 < prefixes.length else 0


cdef inline bint beats(PrefixCut cut, PrefixCut rival, double tolerance, bint wins_tie) noexcept nogil:
    return cut.gain >= 0 and (rival.gain < 0 or cut.gain > rival.gain + (-tolerance if wins_tie else tolerance))


cdef void cut_categories(
    Prefixes prefixes, const rank_t* present, rank_t n_ranks, double price, CutRules rules, Split* split
) noexcept nogil:
    """Order the categories by their mean target or their fraction of a class, and cut. Many classes each take a turn.

    Such a cut pays the price. A cut of the categories as they come pays none, as in `histogram/gain.pyx`.
    """
    cdef Prefixes ordered = prefixes
    cdef int order[BIN_LIMIT]
    cdef PrefixCut cut, best = PrefixCut(-1, 0)
    cdef Py_ssize_t key_channel, place
    ordered.sums += prefixes.n_channels * prefixes.stride
    for key_channel in range(2 if prefixes.n_channels == 3 else 1, prefixes.n_channels):
        if prefixes.n_channels > 3 and prefixes.sums[key_channel * prefixes.stride + prefixes.length - 1] == 0:
            continue
        reorder(prefixes, key_channel, rules.criterion == SQUARED_ERROR, order, ordered.sums)
        cut = best_cut(ordered, False, rules)
        if beats(cut, best, rules.tolerance, False):
            best, split.n_left = cut, <row_t>ordered.sums[cut.last_left]
            memset(split.rule.left_categories, 0, sizeof(split.rule.left_categories))
            for place in range(cut.last_left + 1):
                set_bit(split.rule.left_categories, present[order[place]])
    split.price = min(price, max(best.gain, 0.0))
    split.gain, split.rule.is_set = best.gain - split.price, True
    cut = best_cut(prefixes, False, rules) if price else PrefixCut(-1, 0)
    if beats(cut, PrefixCut(split.gain, 0), rules.tolerance, False):
        split.gain, split.price, split.n_left = cut.gain, 0, <row_t>prefixes.sums[cut.last_left]
        memset(split.rule.left_categories, 0, sizeof(split.rule.left_categories))
        for place in range(cut.last_left + 1):
            set_bit(split.rule.left_categories, present[place])
    if present[0] == MISSING_BIN:
        split.rule.missing_left = split.rule.left_categories[0] & 1
    else:
        split.rule.missing_left = 2 * split.n_left >= prefixes.sums[prefixes.length - 1]
    # A category that this node has not seen goes the way of a missing one.
    cdef rank_t code
    place = 0
    for code in range(n_ranks if split.rule.missing_left else 0):
        if place < prefixes.length and present[place] == code:
            place += 1
        else:
            set_bit(split.rule.left_categories, code)


cdef void reorder(Prefixes prefixes, Py_ssize_t key_channel, bint numeric, int* order, double* sums) noexcept nogil:
    """Sort the groups by one channel's fraction of their weight, and lay their running sums out in that order."""
    cdef double keys[BIN_LIMIT]
    cdef double weight, total
    cdef Py_ssize_t group, channel, place
    for group in range(prefixes.length):
        weight = 0
        for channel in range(1, 2 if numeric else prefixes.n_channels):
            weight += in_group(prefixes, channel, group)
        keys[group] = in_group(prefixes, key_channel, group) / weight
    sort_places(keys, prefixes.length, order)
    for channel in range(prefixes.n_channels):
        total = 0
        for place in range(prefixes.length):
            total += in_group(prefixes, channel, order[place])
            sums[channel * prefixes.stride + place] = total


cdef inline double in_group(Prefixes prefixes, Py_ssize_t channel, Py_ssize_t group) noexcept nogil:
    cdef const double* sums = prefixes.sums + channel * prefixes.stride
    return sums[group] - sums[group - 1] if group else sums[0]
