"""The training rows as the learner reads them.

Bins are kept twice: by column, for partitions and routing, and by row, for histograms. By row, a lane is one byte for
every row, and holds a column or a bundle of sparse ones; `trees/histogram/column_layout.py` chooses. The rows are cut into pages, each
of which one thread works on alone. No result depends on the layout, or on where the cuts fall.
"""

import numpy as np

from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import empty_bins
from boostcore.runtime.memory import aligned_zeros
from boostcore.trees.histogram.column_layout import lay_out

from libc.string cimport memcpy

from boostcore.model.predict.routing cimport BinColumn, BinColumns
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, PAGE_LIMIT, TILE_LANES, VECTOR_BINS, bin_t, divide_up, row_t

cdef enum:
    MIN_PAGE_ROWS = 4096
    LANES_AT_ONCE = 4


cdef class Bins(BinColumns):
    """Column i holds bins below `n_bins[i]`, which are ordered unless `is_categorical[i]`."""

    def __init__(self, table, n_bins, is_categorical, int n_threads, replaceable=()):
        self.n_bins = n_bins = np.array(n_bins, np.intc)
        self.is_categorical = is_categorical = np.array(is_categorical, np.uint8)
        layout = lay_out(table, n_bins, [*np.flatnonzero(is_categorical), *replaceable], n_threads)
        super().__init__(table.with_dense(layout.whole))
        self.stripes, self.lane_columns = layout.stripes, np.array(list(layout.whole), np.intp)
        lanes = [*layout.whole.values(), *layout.bundles]
        lane_bins = [*n_bins[list(layout.whole)], *(int(bundle.max()) + 1 for bundle in layout.bundles)]
        self.n_lanes = len(lanes)
        self.bin_starts = np.cumsum([0] + [divide_up(count, VECTOR_BINS) * VECTOR_BINS for count in lane_bins])

        cdef Py_ssize_t n_sharing = max(1, min(n_threads, self.n_rows // MIN_PAGE_ROWS))
        # A member of a team may have no rows, and then has one empty page.
        cdef row_t n_places = max(self.n_rows, 1)
        self.n_pages = n_sharing * divide_up(n_places, n_sharing * PAGE_LIMIT)
        self.page_rows = BLOCK_ROWS * divide_up(n_places, self.n_pages * BLOCK_ROWS)
        self.n_pages = divide_up(n_places, self.page_rows)

        self.n_tiles = divide_up(self.n_lanes, TILE_LANES)
        if self.n_tiles > n_threads:
            self.n_tiles = n_threads * divide_up(self.n_tiles, n_threads)
        self.by_row = aligned_zeros((self.n_tiles * n_places * row_stride(self.n_lanes, self.n_tiles),), np.uint8)
        if lanes:
            Transposer(self, lanes, 0).run_over(self.n_rows, 0.5 * self.n_lanes, n_threads)

    cdef Tile tile(self, Py_ssize_t number, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
        """One of `n_parts` slices of a tile's lanes."""
        cdef Py_ssize_t first = self.n_lanes * number // self.n_tiles
        cdef Py_ssize_t width = self.n_lanes * (number + 1) // self.n_tiles - first, skipped = width * part // n_parts
        cdef Py_ssize_t stride = row_stride(self.n_lanes, self.n_tiles)
        return Tile(
            &self.by_row[number * self.n_rows * stride] + skipped, stride, first + skipped,
            width * (part + 1) // n_parts - skipped,
        )

    @property
    def has_sets(self):
        return bool(np.any(self.is_categorical))

    def whole_columns(self):
        return [self.whole[column] for column in range(self.n_columns)]

    def empty_like(self, row_t n_rows, int n_threads):
        """Return room for other rows of these columns, which must all be whole. `refill` takes what is put there."""
        table = BinTable.of(empty_bins(self.n_columns, n_rows))
        return Bins(table, self.n_bins, self.is_categorical, n_threads, replaceable=range(self.n_columns))

    def refill(self, row_t n_rows, int n_threads):
        Transposer(self, self.whole_columns(), 0).run_over(n_rows, 0.5 * self.n_lanes, n_threads)

    def replace(self, Py_ssize_t column, array):
        """Give a replaceable column other bins, in both layouts."""
        if array is not self.whole[column]:
            super().replace(column, array)
            Transposer(self, [array], np.searchsorted(self.lane_columns, column)).run_over(self.n_rows, 0.5, 1)


cdef inline Py_ssize_t row_stride(Py_ssize_t n_lanes, Py_ssize_t n_tiles) noexcept nogil:
    """Rows a power of two apart never straddle two cache lines, which is worth up to a quarter more memory."""
    cdef Py_ssize_t width = divide_up(n_lanes, max(n_tiles, 1)), padded = 1
    while padded < width:
        padded *= 2
    return padded if 4 * padded <= 5 * width else width


cdef class Transposer(RowJob):
    """Copies arrays into the lanes from `first_lane` on."""

    cdef Bins bins
    cdef BinColumns sources
    cdef Py_ssize_t first_lane

    def __init__(self, Bins bins, arrays, Py_ssize_t first_lane):
        self.bins, self.sources, self.first_lane = bins, BinColumns(BinTable.of(arrays)), first_lane

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Tile tile
        cdef const BinColumn* sources
        cdef bin_t* target
        cdef Py_ssize_t number, lane, row, stop
        for number in range(self.bins.n_tiles):
            tile = self.bins.tile(number, 0, 1)
            lane = max(self.first_lane, tile.first_lane)
            stop = min(self.first_lane + self.sources.n_columns, tile.first_lane + tile.width)
            while lane < stop:
                sources = &self.sources.columns[lane - self.first_lane]
                target = tile.bins + start * tile.stride + (lane - tile.first_lane)
                if stop - lane >= LANES_AT_ONCE:
                    copy_side_by_side(sources, start, n_rows, target, tile.stride)
                    lane += LANES_AT_ONCE
                else:
                    for row in range(n_rows):
                        target[row * tile.stride] = sources.bins[start + row]
                    lane += 1


cdef inline void copy_side_by_side(
    const BinColumn* sources, row_t start, row_t n_rows, bin_t* target, Py_ssize_t stride
) noexcept nogil:
    # Interleaving at a fixed stride is vectorised, and a row then takes one store for all of these lanes.
    cdef bin_t interleaved[BLOCK_ROWS][LANES_AT_ONCE]
    cdef Py_ssize_t row, lane
    for row in range(n_rows):
        for lane in range(LANES_AT_ONCE):
            interleaved[row][lane] = sources[lane].bins[start + row]
    for row in range(n_rows):
        memcpy(target + row * stride, interleaved[row], LANES_AT_ONCE)
