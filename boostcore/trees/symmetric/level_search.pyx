"""Finds the one split that gains most over all the leaves of a level. A leaf that may not take it gains nothing.

A column is summed into a *cell* for each leaf and run of bins. The more leaves there are, the longer the runs, so that
scanning the cells never costs much more than filling them. The runs start at a random offset, so over many trees every
threshold has its turn. Columns compete by their *noisy gain*: the gain, less any price, plus Gumbel noise.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from boostcore.numerics.elementary cimport log
from boostcore.numerics.random cimport draw, uniform
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport add_pair, running_pairs
from boostcore.runtime.widths cimport BIN_LIMIT, BLOCK_ROWS, MISSING_BIN, VECTOR_BINS, bin_t, divide_up, set_bit
from boostcore.trees.histogram.gain cimport (
    Penalties, Sums, category_key, cut_part, cut_score, rounding_of, score_of, set_price, sort_places
)

cdef enum:
    # Updates of one cell wait for each other, and those of other columns fill the gaps.
    COLUMNS_AT_ONCE = 4
    ROWS_PER_CELL = 4
    MIN_CELLS = 8
    # For one column over all the leaves. More would leave the cache, and are no more accurate.
    MAX_CELLS = 2048
    LOADING_TURNS = 2

MAX_SYMMETRIC_DEPTH = MAX_LEVELS


@cython.final
cdef class LevelSearch(Job):
    def __init__(self, BinnedMatrix bins, int depth, directions, int n_threads):
        self.bins, self.directions, self.n_threads = bins, directions, n_threads
        self.drawn, self.leaf_of_row = SampledBins(bins, n_threads * COLUMNS_AT_ONCE), np.empty(bins.n_rows, np.uint16)
        self.pairs = aligned_zeros((bins.n_rows, 2), np.uint64)
        self.cells = aligned_zeros((n_threads, COLUMNS_AT_ONCE * BIN_LIMIT << depth), np.uint64)
        self.storage = bytearray(n_threads * sizeof(LevelSplit))
        self.found = <LevelSplit*><char*>self.storage

    cdef LevelSplit* search(self, const int32_t* columns, Py_ssize_t n_columns, uint64_t key) noexcept nogil:
        """Return the best split of the columns, or NULL."""
        cdef int thread, n_threads = threads_worth_using(n_columns * (0.6 * self.n_rows + 200), self.n_threads)
        cdef LevelSplit* best = self.found
        self.columns, self.n_columns, self.key = columns, n_columns, key
        self.n_tasks = min(n_columns, n_threads * divide_up(n_columns, n_threads * COLUMNS_AT_ONCE))
        for thread in range(n_threads):
            self.found[thread].noisy_gain = -INFINITY
        parallel_for(self, self.n_tasks, n_threads)
        for thread in range(1, n_threads):
            if beats(self.found[thread].noisy_gain, self.found[thread].rule.column, best):
                best = &self.found[thread]
        return best if best.noisy_gain > -INFINITY else NULL

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t i, first = self.n_columns * task // self.n_tasks
        cdef Py_ssize_t width = self.n_columns * (task + 1) // self.n_tasks - first
        cdef CoarseColumn coarse[COLUMNS_AT_ONCE]
        cdef Py_ssize_t stride = 0
        memset(coarse, 0, sizeof(coarse))
        for i in range(width):
            coarse[i] = self.coarsen(self.columns[first + i])
            coarse[i].cells = &self.cells[thread, stride]
            stride += 2 * coarse[i].length
        for i in range(width):
            coarse[i].stride = stride
        self.accumulate(coarse, width, thread)
        for i in range(width):
            self.scan(&coarse[i], &self.found[thread])
        memset(coarse[0].cells, 0, self.n_leaves * stride * sizeof(packed_t))

    cdef CoarseColumn coarsen(self, int column) noexcept nogil:
        cdef int shift = 0, n_real = self.bins.n_bins[column] - 1
        cdef row_t max_cells = min(self.n_rows // ROWS_PER_CELL, <row_t>MAX_CELLS) // self.n_leaves
        while n_real >> shift > max(max_cells, <row_t>MIN_CELLS) and not self.bins.is_categorical[column]:
            shift += 1
        cdef int offset = draw(draw(self.key, column), 0) % (1 << shift), n_cells = cell_of(n_real, shift, offset) + 1
        return CoarseColumn(column, shift, offset, n_cells, VECTOR_BINS * divide_up(n_cells, VECTOR_BINS), NULL, 0)

    cdef void accumulate(self, const CoarseColumn* coarse, Py_ssize_t width, int thread) noexcept nogil:
        cdef uint32_t places[COLUMNS_AT_ONCE][BLOCK_ROWS]
        cdef const bin_t* bins[COLUMNS_AT_ONCE]
        cdef Py_ssize_t i
        cdef row_t block, start, n_rows
        for i in range(width):
            bins[i] = self.drawn.of(coarse[i].column, thread * COLUMNS_AT_ONCE + i)
        for block in range(divide_up(self.n_rows, BLOCK_ROWS)):
            start = block * BLOCK_ROWS
            n_rows = min(<row_t>BLOCK_ROWS, self.n_rows - start)
            for i in range(width):
                find_places(coarse[i], coarse[0].cells, bins[i] + start, &self.leaf_of_row[start], n_rows, places[i])
            add_rows(&self.pairs[start, 0], n_rows, places, width, coarse[0].cells)

    cdef double order_categories(self, const CoarseColumn* coarse, int* order) noexcept nogil:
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
        cdef KeyFit plain = self.fit_keys(coarse, NULL, plain_keys), loaded = plain
        memcpy(keys, plain_keys, coarse.length * sizeof(double))
        for _turn in range(LOADING_TURNS if self.n_leaves > 1 else 0):
            loaded = self.fit_keys(coarse, keys, keys)
        # The best such fit to a K × L table of noise explains (√K + √L)² times the chance gain, and the plain one K.
        cdef double n_loadings = self.n_leaves - 1
        cdef double by_chance = self.chance_gain * (2 * sqrt(plain.n_present * n_loadings) + n_loadings)
        cdef bint uses_loadings = loaded.explained - plain.explained > by_chance

        sort_places(&keys[0] if uses_loadings else &plain_keys[0], coarse.n_cells, order)
        for leaf in range(self.n_leaves):
            cells = coarse.cells + leaf * coarse.stride
            memcpy(pairs, cells, coarse.n_cells * sizeof(pairs[0]))
            for bin in range(coarse.n_cells):
                memcpy(cells + 2 * bin, pairs[order[bin]], sizeof(pairs[0]))
        return set_price(self.chance_gain, plain.n_present) + (cut_part(by_chance) if uses_loadings else 0.0)

    cdef KeyFit fit_keys(self, const CoarseColumn* coarse, const double* last_keys, double* keys) noexcept nogil:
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
        for leaf in range(self.n_leaves):
            cells = coarse.cells + leaf * coarse.stride
            step = self.totals[leaf].gradient / (self.totals[leaf].hessian + self.penalties.l2)
            loading = leaf_loading(cells, coarse.length, step, last_keys, self.hessian_unit) if last_keys else 1.0
            hessian += loading * loading * self.totals[leaf].hessian
            for bin in range(coarse.length):
                cell = sums_of(cells + 2 * bin, self.hessian_unit)
                gradients[bin] += loading * (cell.gradient - step * cell.hessian)
                hessians[bin] += loading * loading * cell.hessian
        for bin in range(coarse.length if hessian else 0):
            keys[bin] = category_key(gradients[bin], hessians[bin], hessian / self.n_rows)
            fit.explained += gradients[bin] * keys[bin]
            fit.n_present += hessians[bin] > 0
        return fit

    cdef void scan(self, const CoarseColumn* coarse, LevelSplit* best) noexcept nogil:
        cdef bint is_set = self.bins.is_categorical[coarse.column], has_missing = False
        cdef int order[BIN_LIMIT]
        cdef double gains[2][BIN_LIMIT]    # with the first cell on the right, and on the left
        cdef packed_t* cells
        cdef int leaf, cell, side, last_left = 0, first_left = 0
        cdef double price = self.order_categories(coarse, order) if is_set else 0.0
        for leaf in range(self.n_leaves):
            has_missing |= coarse.cells[leaf * coarse.stride + 1] != 0
        for side in range(2):
            memset(gains[side], 0, coarse.length * sizeof(double))
        cdef double gain = 0               # starts at the leaves' rounding, which a cut must beat
        for leaf in range(self.n_leaves):
            cells = coarse.cells + leaf * coarse.stride
            running_pairs(cells, coarse.length)
            for side in range(is_set, 2 if is_set or has_missing else 1):
                add_gains(
                    cells, coarse.length, not side, self.totals[leaf], self.directions[coarse.column], self.penalties,
                    self.hessian_unit, gains[side],
                )
            gain += rounding_of(score_of(self.totals[leaf].gradient, self.totals[leaf].hessian, &self.penalties))

        cdef bint gained = False
        for cell in range(not is_set, coarse.n_cells):
            for side in range(2):
                if gains[side][cell] > gain:
                    gain, last_left, first_left, gained = gains[side][cell], cell, side, True
        cdef double noisy_gain = gain - price + self.gumbel_noise(coarse.column)
        if not (gained and gain > price and beats(noisy_gain, coarse.column, best)):
            return

        best.noisy_gain = noisy_gain
        memset(&best.rule, 0, sizeof(best.rule))
        best.rule.column, best.rule.is_set, best.rule.missing_left = coarse.column, is_set, first_left and not is_set
        if is_set:
            for cell in range(last_left + 1):
                set_bit(best.rule.left_categories, order[cell])
                best.rule.missing_left |= order[cell] == MISSING_BIN
        else:
            best.rule.bin = min((last_left << coarse.shift) - coarse.offset, self.bins.n_bins[coarse.column] - 1)
        cdef double n_left = 0
        for leaf in range(self.n_leaves):
            cells = coarse.cells + leaf * coarse.stride
            best.left[leaf] = sums_between(cells, not first_left, last_left, self.hessian_unit)
            n_left += best.left[leaf].count
        if not (is_set or has_missing):
            best.rule.missing_left = 2 * n_left >= self.n_rows

    cdef double gumbel_noise(self, int column) noexcept nogil:
        """Under Gumbel noise a column wins with a chance that grows as exp(gain / noise)."""
        return self.noise * -log(-log(uniform(draw(self.key, column), 1) + 2.0 ** -53))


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


cdef inline bint beats(double noisy_gain, int column, const LevelSplit* best) noexcept nogil:
    return noisy_gain > best.noisy_gain or (noisy_gain == best.noisy_gain and column < best.rule.column)


cdef inline int cell_of(int bin, int shift, int offset) noexcept nogil:
    return 0 if bin == MISSING_BIN else 1 + ((bin - 1 + offset) >> shift)


cdef inline void find_places(
    CoarseColumn coarse, const packed_t* cells, const bin_t* bins, const uint16_t* leaves, row_t n_rows,
    uint32_t* places,
) noexcept nogil:
    """Where in `cells` each row's pair belongs, by its leaf and its bin."""
    cdef uint32_t first = coarse.cells - cells, stride = coarse.stride
    cdef row_t row
    for row in range(n_rows):
        places[row] = first + leaves[row] * stride + 2 * cell_of(bins[row], coarse.shift, coarse.offset)


cdef inline void add_rows(
    const packed_t* pairs, row_t n_rows, const uint32_t (*places)[BLOCK_ROWS], Py_ssize_t width, packed_t* cells
) noexcept nogil:
    cdef Py_ssize_t row, column
    cdef packed_t first, second
    for row in range(n_rows):
        first, second = pairs[2 * row], pairs[2 * row + 1]
        for column in range(COLUMNS_AT_ONCE):
            if column == width:
                break
            add_pair(cells + places[column][row], first, second)


cdef inline Sums sums_between(
    const packed_t* cumulative, bint skip_first, Py_ssize_t last, double hessian_unit
) noexcept nogil:
    cdef packed_t pair[2]
    pair[0] = cumulative[2 * last] - (cumulative[0] if skip_first else 0)
    pair[1] = cumulative[2 * last + 1] - (cumulative[1] if skip_first else 0)
    return sums_of(pair, hessian_unit)


cdef void add_gains(
    const packed_t* cumulative, Py_ssize_t length, bint skip_first, Sums whole, int direction, Penalties penalties,
    double hessian_unit, double* gains,
) noexcept nogil:
    """Add what one leaf gains from the cut after each cell."""
    cdef double score, own_score = score_of(whole.gradient, whole.hessian, &penalties)
    cdef packed_t skipped_high = cumulative[0] if skip_first else 0, skipped_low = cumulative[1] if skip_first else 0
    cdef packed_t pair[2]
    cdef Py_ssize_t cell
    for cell in range(length if whole.count >= 2 * penalties.min_rows else 0):
        pair[0], pair[1] = cumulative[2 * cell] - skipped_high, cumulative[2 * cell + 1] - skipped_low
        score = cut_score(sums_of(pair, hessian_unit), whole, penalties.min_rows, direction, &penalties)
        gains[cell] += score - own_score if score else 0.0
