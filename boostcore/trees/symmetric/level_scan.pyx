"""Finds the cut of one column that gains most over all the leaves of a level.

A leaf that may not take the cut gains nothing. Columns compete by their *noisy gain*: the gain, less any price, plus
Gumbel noise.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from boostcore.numerics.elementary cimport log
from boostcore.numerics.random cimport draw, uniform
from boostcore.runtime.machine cimport bits_of, double_of
from boostcore.runtime.vectors cimport running_pairs
from boostcore.runtime.widths cimport BIN_LIMIT, MISSING_BIN, VECTOR_BINS, divide_up, set_bit
from boostcore.trees.histogram.gain cimport category_key, cut_part, cut_score, set_price, sort_places
from boostcore.trees.symmetric.drawn_rows cimport sums_of

cdef enum:
    LOADING_TURNS = 2

cdef struct KeyFit:
    double explained               # the sum of squares that the categories' keys take from the gradient
    int n_present                  # the categories that have rows

cdef struct Cut:
    double gain                    # 0 where there is none
    int last_left
    bint first_left


cdef void scan(const Level* level, const CoarseColumn* coarse, LevelSplit* best) noexcept nogil:
    cdef int order[BIN_LIMIT]
    cdef double price = order_categories(level, coarse, order) if coarse.is_set else 0.0
    cdef bint has_missing = False
    cdef int leaf, cell
    for leaf in range(level.n_leaves):
        has_missing |= cells_of(coarse, leaf)[1] != 0
    cdef Cut cut = best_cut(level, coarse, has_missing)
    cdef double luck = uniform(draw(level.key, coarse.column), 1) + 2.0 ** -53
    if cut.gain <= price or cut.gain - price + level.noise * above_gumbel(luck) < best.noisy_gain:
        return
    # Under Gumbel noise a column wins with a chance that grows as exp(gain / noise).
    cdef double noisy_gain = cut.gain - price + level.noise * -log(-log(luck))
    if not beats(noisy_gain, coarse.column, best):
        return

    best.noisy_gain = noisy_gain
    memset(&best.rule, 0, sizeof(best.rule))
    best.rule.column, best.rule.is_set = coarse.column, coarse.is_set
    if coarse.is_set:
        for cell in range(cut.last_left + 1):
            set_bit(best.rule.left_categories, order[cell])
            best.rule.missing_left |= order[cell] == MISSING_BIN
    else:
        best.rule.missing_left = cut.first_left
        best.rule.bin = min((cut.last_left << coarse.shift) - coarse.offset, coarse.n_bins - 1)
    cdef double n_left = 0
    for leaf in range(level.n_leaves):
        if not may_gain(level, coarse, leaf):
            running_pairs(cells_of(coarse, leaf), coarse.length)
        best.left[leaf] = sums_between(cells_of(coarse, leaf), not cut.first_left, cut.last_left, level.hessian_unit)
        n_left += best.left[leaf].count
    if not (coarse.is_set or has_missing):
        best.rule.missing_left = 2 * n_left >= level.n_rows


cdef inline bint may_gain(const Level* level, const CoarseColumn* coarse, int leaf) noexcept nogil:
    return level.totals[leaf].count >= 2 * level.penalties.min_rows and (coarse.varies == NULL or coarse.varies[leaf])


cdef inline Cut best_cut(const Level* level, const CoarseColumn* coarse, bint has_missing) noexcept nogil:
    """This leaves the cells cumulative in each leaf that may gain."""
    cdef double gains[2][BIN_LIMIT]    # with the first cell on the right, and on the left
    cdef int leaf, side, first_side = coarse.is_set, stop_side = 2 if coarse.is_set or has_missing else 1
    # The cuts worth trying. One after the last cell can only part missing values from real ones.
    cdef Py_ssize_t cell, start = not coarse.is_set, stop = coarse.n_cells - (coarse.is_set or not has_missing)
    # Whole vectors that cover those, within the column's own cells.
    cdef Py_ssize_t n_scored = VECTOR_BINS * divide_up(stop - start, VECTOR_BINS)
    cdef Py_ssize_t first_scored = min(start, coarse.length - n_scored)
    for side in range(first_side, stop_side):
        memset(gains[side], 0, coarse.length * sizeof(double))
    for leaf in range(level.n_leaves):
        if may_gain(level, coarse, leaf):
            running_pairs(cells_of(coarse, leaf), coarse.length)
    # Only now, since a vector that is loaded straight after its parts were stored must wait for them.
    for leaf in range(level.n_leaves):
        if may_gain(level, coarse, leaf):
            for side in range(first_side, stop_side):
                add_gains(level, coarse, leaf, not side, first_scored, n_scored, gains[side])

    # Positive floats are in the order of their bits, whose maximum can be vectorised.
    cdef int64_t highest = 0
    for side in range(first_side, stop_side):
        for cell in range(start, stop):
            highest = max(highest, bits_of(gains[side][cell]))
    for cell in range(start, stop if double_of(highest) > level.least_gain else 0):
        for side in range(first_side, stop_side):
            if bits_of(gains[side][cell]) == highest:
                return Cut(gains[side][cell], cell, side)
    return Cut(0, 0, False)


cdef inline void add_gains(
    const Level* level, const CoarseColumn* coarse, int leaf, bint skip_first, Py_ssize_t start, Py_ssize_t n_cuts,
    double* gains,
) noexcept nogil:
    """Add what one leaf gains from the cut after each of `n_cuts` cells, from `start` on."""
    cdef const packed_t* cumulative = cells_of(coarse, leaf)
    cdef packed_t skipped_high = cumulative[0] if skip_first else 0, skipped_low = cumulative[1] if skip_first else 0
    cdef Sums whole = level.totals[leaf]
    cdef Penalties penalties = level.penalties
    cdef double score, own_score = level.scores[leaf], hessian_unit = level.hessian_unit, direction = coarse.direction
    cdef packed_t pair[2]
    cdef Py_ssize_t cell
    cumulative, gains = cumulative + 2 * start, gains + start
    for cell in range(n_cuts):
        pair[0], pair[1] = cumulative[2 * cell] - skipped_high, cumulative[2 * cell + 1] - skipped_low
        score = cut_score(sums_of(pair, hessian_unit), whole, penalties.min_rows, direction, &penalties)
        gains[cell] += score - own_score if score else 0.0


cdef inline Sums sums_between(
    const packed_t* cumulative, bint skip_first, Py_ssize_t last, double hessian_unit
) noexcept nogil:
    cdef packed_t pair[2]
    pair[0] = cumulative[2 * last] - (cumulative[0] if skip_first else 0)
    pair[1] = cumulative[2 * last + 1] - (cumulative[1] if skip_first else 0)
    return sums_of(pair, hessian_unit)


cdef inline double above_gumbel(double luck) noexcept nogil:
    """More than −ln(−ln luck), from a float's exponent alone. On few rows, logarithms cost as much as the scan."""
    return 0.7 * (1023 - (bits_of(1 - luck) >> 52))


cdef double order_categories(const Level* level, const CoarseColumn* coarse, int* order) noexcept nogil:
    """Put every leaf's cells in one order, and return the price of a cut in that order.

    The order is by the residual gradient, which the leaves' own steps leave. A category that raises the target in
    one leaf may lower it in another, as where each shop has its own slope, and a plain sum would cancel that. So
    a second order is tried, with a loading for each leaf. It has more freedom to fit noise, and must pay for that.
    """
    cdef double plain_keys[BIN_LIMIT]
    cdef double keys[BIN_LIMIT]
    cdef packed_t pairs[BIN_LIMIT][2]
    cdef packed_t* cells
    cdef int leaf, bin, _turn
    cdef KeyFit plain = fit_keys(level, coarse, NULL, plain_keys), loaded = plain
    memcpy(keys, plain_keys, coarse.length * sizeof(double))
    for _turn in range(LOADING_TURNS if level.n_leaves > 1 else 0):
        loaded = fit_keys(level, coarse, keys, keys)
    # The best such fit to a K × L table of noise explains (√K + √L)² times the chance gain, and the plain one K.
    cdef double n_loadings = level.n_leaves - 1
    cdef double by_chance = level.chance_gain * (2 * sqrt(plain.n_present * n_loadings) + n_loadings)
    cdef bint uses_loadings = loaded.explained - plain.explained > by_chance

    sort_places(&keys[0] if uses_loadings else &plain_keys[0], coarse.n_cells, order)
    for leaf in range(level.n_leaves):
        cells = cells_of(coarse, leaf)
        memcpy(pairs, cells, coarse.n_cells * sizeof(pairs[0]))
        for bin in range(coarse.n_cells):
            memcpy(cells + 2 * bin, pairs[order[bin]], sizeof(pairs[0]))
    return set_price(level.chance_gain, plain.n_present) + (cut_part(by_chance) if uses_loadings else 0.0)


cdef KeyFit fit_keys(
    const Level* level, const CoarseColumn* coarse, const double* last_keys, double* keys
) noexcept nogil:
    """Fit the residual gradient, by least squares, as a category's key times a leaf's loading.

    The loadings are those that best fit the `last_keys`, or without any are all 1.
    """
    cdef double gradients[BIN_LIMIT]
    cdef double hessians[BIN_LIMIT]
    cdef const packed_t* cells
    cdef Sums cell
    cdef KeyFit fit = KeyFit(0, 0)
    cdef double step, loading, hessian = 0
    cdef int leaf, bin
    memset(gradients, 0, coarse.length * sizeof(double))
    memset(hessians, 0, coarse.length * sizeof(double))
    for leaf in range(level.n_leaves):
        cells = cells_of(coarse, leaf)
        step = level.totals[leaf].gradient / (level.totals[leaf].hessian + level.penalties.l2)
        loading = leaf_loading(cells, coarse.length, step, last_keys, level.hessian_unit) if last_keys else 1.0
        hessian += loading * loading * level.totals[leaf].hessian
        for bin in range(coarse.length):
            cell = sums_of(cells + 2 * bin, level.hessian_unit)
            gradients[bin] += loading * (cell.gradient - step * cell.hessian)
            hessians[bin] += loading * loading * cell.hessian
    for bin in range(coarse.length if hessian else 0):
        keys[bin] = category_key(gradients[bin], hessians[bin], hessian / level.n_rows)
        fit.explained += gradients[bin] * keys[bin]
        fit.n_present += hessians[bin] > 0
    return fit


cdef inline double leaf_loading(
    const packed_t* cells, int length, double step, const double* keys, double hessian_unit
) noexcept nogil:
    """The factor on the categories' keys that best fits a leaf's residual gradient."""
    # A sum for each place in a vector, since one running sum of floats may not be vectorised.
    cdef double products[VECTOR_BINS]
    cdef double squares[VECTOR_BINS]
    cdef double product = 0, square = 0
    cdef Sums cell
    cdef int _vector, i
    for i in range(VECTOR_BINS):
        products[i] = squares[i] = 0
    for _vector in range(length // VECTOR_BINS):
        for i in range(VECTOR_BINS):
            cell = sums_of(cells + 2 * i, hessian_unit)
            products[i] += keys[i] * (cell.gradient - step * cell.hessian)
            squares[i] += keys[i] * keys[i] * cell.hessian
        cells, keys = cells + 2 * VECTOR_BINS, keys + VECTOR_BINS
    for i in range(VECTOR_BINS):
        product, square = product + products[i], square + squares[i]
    return product / square if square else 0.0
