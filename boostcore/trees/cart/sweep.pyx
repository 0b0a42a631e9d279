"""Finds the best weighted split of one column in one node, exact or binned alike.

The node's rows are added to a cell for each rank, and the cells that were touched are read in order. Bits mark those
cells, so the cost follows the node's rows however many ranks the column has, and nothing is ever sorted.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from boostcore.runtime.machine cimport lowest_bit
from boostcore.runtime.widths cimport BIN_LIMIT, MISSING_BIN, bin_t, divide_up, row_t, set_bit
from boostcore.trees.core.best_first cimport Split
from boostcore.trees.cart.impurity cimport (
    COUNT,
    ERROR,
    SQUARED_ERROR,
    WEIGHT,
    WEIGHTED_TARGET,
    Cut,
    CutRules,
    Prefixes,
    best_cut,
)
from boostcore.trees.cart.ranks cimport RankColumn, rank_t
from boostcore.trees.histogram.gain cimport set_price, sort_places

ctypedef fused stored_t:
    bin_t
    rank_t

cdef enum:
    FEW_COARSE_BINS = 16


cdef class SweepRoom:
    def __init__(self, Py_ssize_t most_ranks, int n_channels):
        # The spare cache line keeps the runs of sums in different cache sets.
        cdef Py_ssize_t stride = most_ranks + 8, n_words = divide_up(most_ranks, 64)
        cdef int64_t[::1] cells = np.zeros(most_ranks * n_channels, np.int64)
        cdef uint64_t[::1] marks = np.zeros(n_words + divide_up(n_words, 64) + 16, np.uint64)
        cdef rank_t[::1] present = np.empty(stride, np.uint32)
        cdef double[::1] sums = np.empty((2 * n_channels + 4) * stride)
        self.arrays = [cells, marks, present, sums]
        self.sweep = Sweep(n_channels, stride, &cells[0], &marks[0], &marks[n_words], &present[0], &sums[0])


cdef void sweep_column(
    const Sweep* room, const RankColumn* column, const NodeRows* node, CutRules rules, bint finely, Split* split
) noexcept nogil:
    """A column that has coarse bins is searched in those, unless `finely`, or the node's rows crowd into a few."""
    cdef bint is_coarse = column.run_bits and not finely
    cdef Prefixes prefixes
    cdef double price
    if is_coarse or column.wide == NULL:
        prefixes = take_prefixes(room[0], tally(room[0], column.narrow, min(column.n_ranks, BIN_LIMIT), node[0]))
        is_coarse &= prefixes.length > FEW_COARSE_BINS or 2 * prefixes.length > node.count
    if column.wide != NULL and not is_coarse:
        prefixes = take_prefixes(room[0], tally(room[0], column.wide, column.n_ranks, node[0]))
    memset(split, 0, sizeof(Split))
    if prefixes.length < 2:
        split.gain = -1
    elif column.is_categorical:
        price = column.price_factor * price_of_set(rules, prefixes.length)
        cut_categories(prefixes, room.present, column.n_ranks, price, rules, split)
    else:
        cut_ordered(prefixes, room.present, rules, split)
    if is_coarse:
        split.rule.bin <<= column.run_bits
        split.rule.next_bin = ((split.rule.next_bin - 1) << column.run_bits) + 1 if split.rule.next_bin else 0


cdef inline double price_of_set(CutRules rules, int n_present) noexcept nogil:
    if rules.criterion == ERROR:
        # Each category's majority is right by half of its chance lead, and a normal value's mean size is 0.8.
        return 0.4 * rules.chance_gain * sqrt(max(n_present - 2, 0))
    return set_price(rules.chance_gain, n_present)


cdef inline Py_ssize_t tally(Sweep room, const stored_t* ranks, rank_t n_ranks, NodeRows node) noexcept nogil:
    """Add the rows to their cells, list the ranks that are present, and return how many those are."""
    # A large node touches so many cells that looking at all of them is cheaper than marking.
    cdef bint marking = 2 * node.count < n_ranks
    cdef Py_ssize_t i, rank, n_present = 0
    cdef int64_t* cell
    for i in range(node.count):
        rank = ranks[i] if node.rows == NULL else ranks[node.rows[i]]
        cell = room.cells + rank * room.n_channels
        cell[<int>COUNT] += 1
        if node.classes == NULL:
            cell[<int>WEIGHT] += node.weights[i]
            cell[<int>WEIGHTED_TARGET] += node.weighted_targets[i]
        else:
            cell[1 + node.classes[i]] += node.weights[i]
        if marking:
            room.marks[rank >> 6] |= 1ULL << (rank & 63)
            if stored_t is rank_t:
                room.marked_words[rank >> 12] |= 1ULL << (rank >> 6 & 63)
    if marking:
        if stored_t is bin_t:
            room.marked_words[0] = (1ULL << divide_up(n_ranks, 64)) - 1
        return list_marked(room, n_ranks)
    for rank in range(n_ranks):
        room.present[n_present] = rank
        n_present += room.cells[rank * room.n_channels + COUNT] != 0
    return n_present


cdef inline Py_ssize_t list_marked(Sweep room, rank_t n_ranks) noexcept nogil:
    cdef Py_ssize_t group, word, n_present = 0
    cdef uint64_t words, bits
    for group in range(divide_up(n_ranks, 64 * 64)):
        words, room.marked_words[group] = room.marked_words[group], 0
        while words:
            word = 64 * group + lowest_bit(words)
            words &= words - 1
            bits, room.marks[word] = room.marks[word], 0
            while bits:
                room.present[n_present] = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                n_present += 1
    return n_present


cdef inline Prefixes take_prefixes(Sweep room, Py_ssize_t n_present) noexcept nogil:
    """Empty the cells into running sums."""
    cdef Py_ssize_t channel, i
    cdef int64_t total
    cdef int64_t* cell
    for channel in range(room.n_channels):
        total = 0
        for i in range(n_present):
            cell = room.cells + <Py_ssize_t>room.present[i] * room.n_channels + channel
            total += cell[0]
            cell[0] = 0
            room.sums[channel * room.stride + i] = total
    return Prefixes(room.sums, room.stride, n_present, room.n_channels, room.sums + 2 * room.n_channels * room.stride)


cdef void cut_ordered(Prefixes prefixes, const rank_t* present, CutRules rules, Split* split) noexcept nogil:
    cdef const double* counts = prefixes.sums
    cdef double n_missing = counts[0] if present[0] == MISSING_BIN else 0.0
    cdef Cut other, cut = best_cut(prefixes, n_missing > 0, rules)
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


cdef inline bint beats(Cut cut, Cut rival, double tolerance, bint wins_tie) noexcept nogil:
    return cut.gain >= 0 and (rival.gain < 0 or cut.gain > rival.gain + (-tolerance if wins_tie else tolerance))


cdef void cut_categories(
    Prefixes prefixes, const rank_t* present, rank_t n_ranks, double price, CutRules rules, Split* split
) noexcept nogil:
    """Order the categories by their mean target or their share of a class, and cut. Many classes each take a turn.

    Such a cut pays the price. A cut of the categories as they come pays none, as in `splitting.pyx`.
    """
    cdef Prefixes ordered = prefixes
    cdef int order[BIN_LIMIT]
    cdef Cut cut, best = Cut(-1, 0)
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
    cut = best_cut(prefixes, False, rules) if price else Cut(-1, 0)
    if beats(cut, Cut(split.gain, 0), rules.tolerance, False):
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
    """Sort the groups by one channel's share of their weight, and lay their running sums out in that order."""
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
