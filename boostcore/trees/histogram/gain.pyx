"""Finds the best split of one column from its histogram.

A set of rows with sums G and H scores max(|G| − l1, 0)² / (H + l2), and a split gains its children's scores less
its parent's. On a tie the lowest threshold wins, and then sending missing values right.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from boostcore.runtime.machine cimport bits_of, double_of
from boostcore.runtime.widths cimport BIN_LIMIT, MISSING_BIN, row_t, set_bit
from boostcore.trees.histogram.column_sums cimport in_bin

# Far more than the rounding of any formula that screens or bounds a score.
cdef double SCREEN_SLACK = 2.0 ** -36
# Rounding to integers must not fail a leaf whose hessian is exactly at the limit.
cdef double HESSIAN_SLACK = 1 - 1e-6

cdef enum:
    PROBED_EVERY = 16    # bins
    UNPRICED_BINS = 8

cdef struct Stretch:
    Py_ssize_t first, stop

cdef struct BinCut:
    double gain
    int last_left


cdef Penalties in_units(Penalties penalties, double gradient_scale, double hessian_scale) noexcept nogil:
    penalties.min_hessian *= hessian_scale * HESSIAN_SLACK
    penalties.l1 *= gradient_scale
    # Any sum is far below this cap, which keeps the products of the scan finite.
    penalties.l2 = min(penalties.l2 * hessian_scale, 1e100)
    return penalties


cdef inline Stretch bins_between(ColumnSums sums, double least, double most) noexcept nogil:
    """Cover the bins whose running count is within the bounds. In a small leaf, cuts at the others are not allowed."""
    cdef Py_ssize_t probe, n_below = 0, n_not_above = 0
    for probe in range(1, sums.length // PROBED_EVERY + 1):
        n_below += sums.counts[probe * PROBED_EVERY - 1] < least
        n_not_above += sums.counts[probe * PROBED_EVERY - 1] <= most
    return Stretch(n_below * PROBED_EVERY, min((n_not_above + 1) * PROBED_EVERY, sums.length))


cdef inline bint may_reach(
    ColumnSums sums, Stretch bins, Sums skipped, Penalties penalties, double score
) noexcept nogil:
    """Whether some cut might score as much. This is twice as fast as `best_cut`, and most columns fail it."""
    cdef Py_ssize_t bin, last = sums.length - 1
    cdef double gradient = sums.gradients[last], hessian = sums.hessians[last]
    cdef double middle = sums.counts[last] / 2 + skipped.count, reach = sums.counts[last] / 2 - penalties.min_rows
    cdef double left, right, left_weight, right_weight, excess
    cdef int64_t signs = -1
    score *= 1 - SCREEN_SLACK
    for bin in range(bins.first, bins.stop):
        left = sums.gradients[bin] - skipped.gradient
        right = gradient - left
        left_weight = sums.hessians[bin] - skipped.hessian
        left_weight, right_weight = left_weight + penalties.l2, (hessian - left_weight) + penalties.l2
        # The cut's score less `score`, times both weights. A sign bit survives only if every cut fails or is too small.
        excess = left * left * right_weight + (right * right - score * right_weight) * left_weight
        signs &= bits_of(excess) | bits_of(reach - fabs(sums.counts[bin] - middle))
    return signs >= 0


cdef inline int64_t score_cuts(
    ColumnSums sums, Stretch bins, Sums skipped, Sums whole, double min_left, int direction, Penalties penalties,
    double* scores,
) noexcept nogil:
    """Return the bits of the best score."""
    cdef Sums left
    cdef Py_ssize_t bin
    cdef int64_t top = 0
    for bin in range(bins.first, bins.stop):
        left.gradient = sums.gradients[bin] - skipped.gradient
        left.hessian = sums.hessians[bin] - skipped.hessian
        left.count = sums.counts[bin] - skipped.count
        scores[bin] = cut_score(left, whole, min_left, direction, &penalties)
        top = max(top, bits_of(scores[bin]))
    return top


cdef BinCut best_cut(
    ColumnSums sums, bint skip_first, double min_left, int direction, Penalties penalties, double to_beat
) noexcept nogil:
    """Try every prefix of the bins as the left side, less the first bin if `skip_first`.

    Return the first of the best, or a gain of 0 if that is below `to_beat`.
    """
    cdef Py_ssize_t last = sums.length - 1
    cdef Sums whole = Sums(sums.gradients[last], sums.hessians[last], sums.counts[last])
    cdef Sums skipped = Sums(sums.gradients[0], sums.hessians[0], sums.counts[0]) if skip_first else Sums(0, 0, 0)
    cdef double parent_score = score_of(whole.gradient, whole.hessian, &penalties)
    cdef double scores[BIN_LIMIT]
    cdef int64_t top
    cdef Stretch bins = bins_between(sums, skipped.count + min_left, skipped.count + whole.count - penalties.min_rows)
    if to_beat and not may_reach(sums, bins, skipped, penalties, parent_score + to_beat):
        return BinCut(0, 0)
    # Two copies of the loop, so that the usual one spends nothing on directions.
    if direction:
        top = score_cuts(sums, bins, skipped, whole, min_left, direction, penalties, scores)
    else:
        top = score_cuts(sums, bins, skipped, whole, min_left, 0, penalties, scores)

    cdef BinCut cut = BinCut(double_of(top) - parent_score, bins.first)
    if top == 0 or cut.gain <= rounding_of(parent_score) or cut.gain < to_beat:
        return BinCut(0, 0)
    while bits_of(scores[cut.last_left]) != top:
        cut.last_left += 1
    return cut


cdef void split_ordered(
    ColumnSums sums, int column, int n_bins, int direction, const Penalties* penalties, Split* best
) noexcept nogil:
    cdef double n_missing = sums.counts[<int>MISSING_BIN], count = sums.counts[sums.length - 1]
    cdef BinCut other, cut = best_cut(sums, True, penalties.min_rows, direction, penalties[0], best.gain)
    cdef bint missing_left = False
    if n_missing:
        # Missing values alone on the left is the same split as real ones alone on the left, tried above.
        other = best_cut(
            sums, False, max(penalties.min_rows, n_missing + 1), direction, penalties[0], max(best.gain, cut.gain)
        )
        if other.gain > cut.gain or (other.gain == cut.gain and other.last_left < cut.last_left):
            cut, missing_left = other, True
    if not beats(cut.gain, column, best):
        return
    start_split(best, column, cut.gain, sums.counts[cut.last_left] - (0 if missing_left else n_missing))
    best.rule.missing_left = missing_left if n_missing else 2 * best.n_left >= count
    # Where only missing values go right, so must no real value that this leaf has not seen.
    best.rule.bin = n_bins - 1 if sums.counts[cut.last_left] == count else cut.last_left


cdef void sort_places(const double* keys, int n_keys, int* order) noexcept nogil:
    # Dealing the keys into even buckets first leaves the insertion sort almost nothing to move.
    cdef int bucket_of[BIN_LIMIT]
    cdef int starts[BIN_LIMIT + 1]
    cdef double lowest = INFINITY, highest = -INFINITY
    cdef int i, place, moved
    for i in range(n_keys):
        lowest, highest = min(lowest, keys[i]), max(highest, keys[i])
    cdef double buckets_per_key = (n_keys - 1) / max(highest - lowest, 1e-300)
    memset(starts, 0, (n_keys + 1) * sizeof(int))
    for i in range(n_keys):
        bucket_of[i] = <int>((keys[i] - lowest) * buckets_per_key)
        starts[bucket_of[i] + 1] += 1
    for i in range(n_keys):
        starts[i + 1] += starts[i]
    for i in range(n_keys):
        order[starts[bucket_of[i]]] = i
        starts[bucket_of[i]] += 1
    for i in range(1, n_keys):
        moved, place = order[i], i
        while place and keys[order[place - 1]] > keys[moved]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = moved


cdef void split_categories(
    ColumnSums sums, int column, int n_bins, double chance_gain, const Penalties* penalties, Split* best
) noexcept nogil:
    """Order the leaf's categories, the missing one among them, by their mean gradient, and cut that order.

    That order is fitted to the rows, so its cut pays a price. A cut of the bins as they come pays none. It lets a tree
    go on to categories that matter only together with another column, such as shops that each have their own slope.
    """
    cdef int bins[BIN_LIMIT]
    cdef int bin, n_present = 0
    cdef double finest_score = score_apart(sums, &n_present), price = set_price(chance_gain, n_present)
    # A column of very few categories is split as in plain boosting. The price comes in gradually beyond that.
    price *= min(max(n_bins / <double>UNPRICED_BINS - 1, 0.0), 1.0)
    cdef double parent_score = score_of(sums.gradients[sums.length - 1], sums.hessians[sums.length - 1], penalties)
    # No cut scores more than all the categories would apart, and most columns need not be sorted.
    if finest_score * (1 + SCREEN_SLACK) - parent_score - price >= best.gain:
        cut_fitted_order(sums, column, n_bins, price, penalties, best)
    cdef BinCut cut = best_cut(sums, False, penalties.min_rows, 0, penalties[0], best.gain) if price else BinCut(0, 0)
    if beats(cut.gain, column, best):
        start_split(best, column, cut.gain, sums.counts[cut.last_left])
        n_present = 0
        for bin in range(cut.last_left + 1):
            bins[n_present] = bin
            n_present += in_bin(sums.counts, bin) != 0
        send_left(bins, n_present, sums, n_bins, best)


cdef inline double score_apart(ColumnSums sums, int* n_present) noexcept nogil:
    """Return the score, without penalties, of a leaf for every bin, and count the bins that have rows."""
    cdef double scores[BIN_LIMIT]
    cdef double gradient, hessian, total = 0
    cdef Py_ssize_t bin, count = sums.counts[0] != 0
    # A bin that has rows has a hessian of at least one unit.
    scores[0] = sums.gradients[0] * sums.gradients[0] / max(sums.hessians[0], 1.0)
    for bin in range(1, sums.length):
        gradient, hessian = sums.gradients[bin] - sums.gradients[bin - 1], sums.hessians[bin] - sums.hessians[bin - 1]
        scores[bin] = gradient * gradient / max(hessian, 1.0)
        count += hessian != 0
    for bin in range(sums.length // 4):
        total += (scores[4 * bin] + scores[4 * bin + 1]) + (scores[4 * bin + 2] + scores[4 * bin + 3])
    for bin in range(sums.length - sums.length % 4, sums.length):
        total += scores[bin]
    n_present[0] = count
    return total


cdef void cut_fitted_order(
    ColumnSums sums, int column, int n_bins, double price, const Penalties* penalties, Split* best
) noexcept nogil:
    cdef double mean_hessian = sums.hessians[sums.length - 1] / sums.counts[sums.length - 1]
    cdef double gradients[BIN_LIMIT]
    cdef double hessians[BIN_LIMIT]
    cdef double keys[BIN_LIMIT]
    cdef int64_t count_below = 0
    cdef int present[BIN_LIMIT]
    cdef int order[BIN_LIMIT]
    cdef int bin, place, n_present = 0
    for bin in range(n_bins):
        present[n_present] = bin
        n_present += bits_of(sums.counts[bin]) != count_below
        count_below = bits_of(sums.counts[bin])
    if n_present < 2:
        return
    for place in range(n_present):
        gradients[place] = in_bin(sums.gradients, present[place])
        hessians[place] = in_bin(sums.hessians, present[place])
    for place in range(n_present):
        keys[place] = category_key(gradients[place], hessians[place], mean_hessian)
    sort_places(keys, n_present, order)

    cdef double storage[3][BIN_LIMIT]
    cdef ColumnSums ordered = ColumnSums(&storage[0][0], &storage[1][0], &storage[2][0], n_present)
    cdef Sums left = Sums(0, 0, 0)
    for place in range(n_present):
        left.gradient += gradients[order[place]]
        left.hessian += hessians[order[place]]
        order[place] = present[order[place]]
        left.count += in_bin(sums.counts, order[place])
        ordered.gradients[place], ordered.hessians[place] = left.gradient, left.hessian
        ordered.counts[place] = left.count
    cdef BinCut cut = best_cut(ordered, False, penalties.min_rows, 0, penalties[0], best.gain)
    if beats(cut.gain - price, column, best):
        start_split(best, column, cut.gain - price, ordered.counts[cut.last_left])
        best.price = price
        send_left(order, cut.last_left + 1, sums, n_bins, best)


cdef inline void send_left(const int* bins, int n_sent, ColumnSums sums, int n_bins, Split* split) noexcept nogil:
    cdef int bin, place
    split.rule.is_set = True
    split.rule.missing_left = not sums.counts[<int>MISSING_BIN] and 2 * split.n_left >= sums.counts[sums.length - 1]
    for place in range(n_sent):
        set_bit(split.rule.left_categories, bins[place])
        split.rule.missing_left |= bins[place] == MISSING_BIN
    # A category that this leaf has not seen goes the way of a missing one.
    for bin in range(n_bins):
        if split.rule.missing_left and not in_bin(sums.counts, bin):
            set_bit(split.rule.left_categories, bin)


cdef inline void start_split(Split* split, int column, double gain, double n_left) noexcept nogil:
    memset(split, 0, sizeof(Split))
    split.gain, split.rule.column, split.n_left = gain, column, <row_t>n_left
