from boostcore.model.predict.routing cimport BinColumns
from boostcore.runtime.widths cimport bin_t, page_row_t, row_t
from boostcore.trees.histogram.sparse_groups cimport Stripes


cdef struct Tile:
    # Row r's bins for `width` lanes from `first_lane` on are at `bins + r * stride`.
    bin_t* bins
    Py_ssize_t stride
    Py_ssize_t first_lane
    Py_ssize_t width


cdef class Bins(BinColumns):
    cdef readonly row_t page_rows
    cdef readonly Py_ssize_t n_pages, n_lanes
    cdef Py_ssize_t n_tiles
    cdef const int[::1] n_bins                  # by column, the missing bin included
    cdef const unsigned char[::1] is_categorical
    cdef const Py_ssize_t[::1] lane_columns     # of the first lanes; the rest are the bundles
    cdef const Py_ssize_t[::1] bin_starts       # where each lane's bins start in a histogram
    cdef readonly Stripes stripes
    cdef bin_t[::1] by_row
    cdef Tile tile(self, Py_ssize_t number, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil


cdef inline void gather(const bin_t* bins, const page_row_t* rows, row_t count, bin_t* gathered) noexcept nogil:
    cdef row_t i, group
    # Unrolled by hand, since the loop's own counting would take as long as the loads.
    for group in range(count // 4):
        for i in range(4):
            gathered[4 * group + i] = bins[rows[4 * group + i]]
    for i in range(count - count % 4, count):
        gathered[i] = bins[rows[i]]
