"""Sums and searches a stripe of sparse columns. It finds the very splits that their lanes would give.

Most columns keep a cell for each of their bins. A thin one keeps only their total and a bound on its gain, and is
read again when the bound says that it might win. A split of sparse data takes few rows from the larger child, so
there the parent's bounds need only be loosened by what those rows held.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from boostcore.model.predict.routing cimport BinColumn
from boostcore.runtime.machine cimport bits_of, double_of, prefetch
from boostcore.runtime.widths cimport BIN_LIMIT, MISSING_BIN, VECTOR_BINS, divide_up, node_t, row_t
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.builder cimport ColumnSums, in_bin, lane_sums, make_cumulative
from boostcore.trees.histogram.partition cimport Partition, Span
from boostcore.trees.histogram.split_sample cimport LOOK_AHEAD, Sample, gradient_at, hessian_at
from boostcore.trees.leafwise.node_histogram cimport Query, Searched
from boostcore.trees.histogram.gain cimport score_of, split_ordered
from boostcore.trees.histogram.sparse_groups cimport Member

cdef enum:
    NOT_DRAWN = -1

# Far more than the rounding of a bound.
cdef double BOUND_SLACK = 2.0 ** -30


cdef struct Bound:
    # Lies in a thin column's second cell. Every side that a cut could part from the zero bin has a hessian H of at
    # least `hessian`, and |G| / √H of at most `gradient` / √`hessian`. Nothing is known unless `hessian` is positive.
    double gradient
    double hessian


@cython.final
cdef class SparseSearch:
    def __init__(self, Partition partition, Py_ssize_t lanes_length):
        self.partition, self.lanes_length = partition, lanes_length
        self.bins, self.stripes = partition.sample.bins, partition.sample.bins.stripes
        self.mark_of_leaf = np.zeros(partition.spans.shape[0], np.int32)
        self.row_storage = np.empty((self.bins.n_rows if self.stripes.n_thin else 1) * sizeof(MarkedRow), np.uint8)
        cdef unsigned char[::1] storage = self.row_storage
        self.rows = <MarkedRow*>&storage[0]

    cdef void mark_rows(self, const Leaf* leaf) noexcept nogil:
        """Mark the rows of a root or of a smaller child. Its sibling keeps their parent's mark."""
        cdef row_t page, page_start, place, row
        cdef Cell cell
        cdef Span span
        if not self.stripes.n_thin:
            return
        for row in range(self.bins.n_rows if leaf.node == 0 and leaf.n_rows < self.bins.n_rows else 0):
            self.rows[row].mark = NOT_DRAWN
        self.mark_of_leaf[leaf.number] = leaf.node
        for page in range(self.bins.n_pages):
            span, page_start = self.partition.spans[leaf.number, page], page * self.bins.page_rows
            for place in range(page_start + span.start, page_start + span.stop):
                cell, row = cell_at(self.partition.sample, place), page_start + self.partition.sample.rows[place]
                self.rows[row] = MarkedRow(cell.gradient, cell.hessian, leaf.node)

    cdef void search(self, Py_ssize_t stripe, const Query* query, Split* best) noexcept nogil:
        """Improve on the `best` of each side. A bundle's lane must be built."""
        cdef Py_ssize_t place, first = self.stripes.cell_starts[stripe], stop = self.stripes.cell_starts[stripe + 1]
        cdef double* sums
        cdef const double* sibling = query.sides[0].histogram + self.lanes_length
        cdef int side
        for side in range(query.n_sides):
            sums = query.sides[side].histogram + self.lanes_length
            if query.sides[side].is_parents:
                for place in range(4 * first, 4 * stop):
                    sums[place] -= sibling[place]
            elif stripe < self.stripes.n_bundles:
                self.copy_lane(stripe, query.sides[side].histogram, <Cell*>sums + first)
            else:
                memset(<Cell*>sums + first, 0, (stop - first) * sizeof(Cell))
                self.add_listed(stripe, query.sides[side].leaf.number, <Cell*>sums)
        for side in range(query.n_sides):
            if query.sides[side].leaf.may_split:
                self.search_members(stripe, query, side, &best[side])

    cdef void copy_lane(self, Py_ssize_t stripe, double* histogram, Cell* cells) noexcept nogil:
        cdef ColumnSums sums = lane_sums(self.bins, histogram, self.bins.lane_columns.shape[0] + stripe)
        cdef Py_ssize_t bin, last = sums.length - 1
        cells[0] = Cell(sums.gradients[last], sums.hessians[last], sums.counts[last], 0)
        for bin in range(1, self.stripes.cell_starts[stripe + 1] - self.stripes.cell_starts[stripe]):
            cells[bin] = Cell(in_bin(sums.gradients, bin), in_bin(sums.hessians, bin), in_bin(sums.counts, bin), 0)

    cdef void add_listed(self, Py_ssize_t stripe, node_t leaf, Cell* cells) noexcept nogil:
        cdef const int32_t* listed = &self.stripes.listed[0]
        cdef const Py_ssize_t* starts
        cdef Cell cell, total = Cell(0, 0, 0, 0)
        cdef row_t page, page_start, place, row, entry
        cdef Span span
        for page in range(self.bins.n_pages):
            span, page_start = self.partition.spans[leaf, page], page * self.bins.page_rows
            starts = &self.stripes.row_starts[stripe - self.stripes.n_bundles, page_start]
            for place in range(page_start + span.start, page_start + span.stop):
                prefetch(starts + self.partition.sample.rows[place + LOOK_AHEAD])
                prefetch(listed + starts[self.partition.sample.rows[min(place + 8, page_start + span.stop - 1)]])
                cell, row = cell_at(self.partition.sample, place), self.partition.sample.rows[place]
                add_cell(&total, cell)
                for entry in range(starts[row], starts[row + 1]):
                    add_cell(cells + listed[entry], cell)
        cells[self.stripes.cell_starts[stripe]] = total

    cdef void search_members(self, Py_ssize_t stripe, const Query* query, int side, Split* best) noexcept nogil:
        cdef Searched searched = query.sides[side]
        cdef Cell* cells = <Cell*>(searched.histogram + self.lanes_length)
        cdef const Cell* sibling = <Cell*>(query.sides[0].histogram + self.lanes_length)
        cdef Cell stored, total = cells[self.stripes.cell_starts[stripe]]
        cdef double mean = total.gradient / total.hessian, plain_score = total.gradient * mean, most
        # Penalties only lower the children's scores, so a gain is at most the plain one and this.
        cdef double spare = plain_score * (1 + BOUND_SLACK) - score_of(total.gradient, total.hessian, &query.penalties)
        cdef double storage[3][BIN_LIMIT]
        cdef ColumnSums sums = ColumnSums(&storage[0][0], &storage[1][0], &storage[2][0], 0)
        cdef Py_ssize_t number, bin, n_cells
        cdef Member member
        cdef Bound* bound
        for number in range(self.stripes.member_starts[stripe], self.stripes.member_starts[stripe + 1]):
            member = self.stripes.members[number]
            stored, n_cells = cells[member.first_cell], member.high_bin - member.low_bin + 1
            bound = <Bound*>(cells + member.first_cell + 1)
            if not member.is_thin:
                for bin in range(1, n_cells):
                    add_cell(&stored, cells[member.first_cell + bin])
            elif searched.is_parents:
                bound.gradient += sibling[member.first_cell].size
                bound.hessian -= sibling[member.first_cell].hessian
            if stored.count < query.penalties.min_rows or not searched.allowed[member.column]:
                continue
            if member.is_thin:
                most = thin_gain_bound(bound[0], stored.hessian, total.hessian, mean)
            else:
                most = gain_bound(cells + member.first_cell, n_cells, stored, total, mean)
            if most * (1 + BOUND_SLACK) + spare < best.gain:
                continue
            sums.length = VECTOR_BINS * divide_up(self.bins.n_bins[member.column], VECTOR_BINS)
            if member.is_thin:
                self.read_thin(member.column, searched.leaf.number, total, stored, sums)
                bound[0] = measure_bound(sums, self.stripes.entries.columns[member.column].zero_bin, query)
            else:
                spread(cells + member.first_cell, member.low_bin, n_cells, sums)
                complete(sums, self.stripes.entries.columns[member.column].zero_bin, stored, total)
            split_ordered(
                sums, member.column, self.bins.n_bins[member.column], query.directions[member.column],
                &query.penalties, best,
            )

    cdef void read_thin(self, int column, node_t leaf, Cell total, Cell stored, ColumnSums sums) noexcept nogil:
        """Set the cumulative sums of a leaf from a column's entries."""
        cdef BinColumn entries = self.stripes.entries.columns[column]
        cdef node_t mark = self.mark_of_leaf[leaf]
        cdef const MarkedRow* row
        cdef Py_ssize_t place, bin
        spread(NULL, 0, 0, sums)
        for place in range(entries.n_stored):
            prefetch(&self.rows[entries.rows[min(place + LOOK_AHEAD, entries.n_stored - 1)]])
            row, bin = &self.rows[entries.rows[place]], entries.bins[place]
            if row.mark == mark:
                sums.gradients[bin] += row.gradient
                sums.hessians[bin] += row.hessian
                sums.counts[bin] += 1
        complete(sums, entries.zero_bin, stored, total)


cdef inline Cell cell_at(Sample sample, row_t place) noexcept nogil:
    cdef double gradient = gradient_at(sample, place)
    return Cell(gradient, hessian_at(sample, place), 1, fabs(gradient))


cdef inline void add_cell(Cell* cell, Cell other) noexcept nogil:
    cell.gradient += other.gradient
    cell.hessian += other.hessian
    cell.count += other.count
    cell.size += other.size


cdef inline void spread(const Cell* cells, Py_ssize_t low_bin, Py_ssize_t n_cells, ColumnSums sums) noexcept nogil:
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        sums.gradients[bin] = sums.hessians[bin] = sums.counts[bin] = 0
    for bin in range(n_cells):
        sums.gradients[low_bin + bin] = cells[bin].gradient
        sums.hessians[low_bin + bin] = cells[bin].hessian
        sums.counts[low_bin + bin] = cells[bin].count


cdef inline void complete(ColumnSums sums, Py_ssize_t zero_bin, Cell stored, Cell total) noexcept nogil:
    """Give the zero bin what the others leave, and make the sums cumulative."""
    sums.gradients[zero_bin] = total.gradient - stored.gradient
    sums.hessians[zero_bin] = total.hessian - stored.hessian
    sums.counts[zero_bin] = total.count - stored.count
    make_cumulative(sums)


cdef inline double gain_bound(
    const Cell* cells, Py_ssize_t n_cells, Cell stored, Cell total, double mean
) noexcept nogil:
    """What giving every bin a leaf of its own would gain, which no cut exceeds."""
    cdef double excess = stored.gradient - mean * stored.hessian
    cdef double gain = excess * excess / max(total.hessian - stored.hessian, 1.0)
    cdef Py_ssize_t bin
    for bin in range(n_cells):
        excess = cells[bin].gradient - mean * cells[bin].hessian
        gain += excess * excess / max(cells[bin].hessian, 1.0)
    return gain


cdef inline double thin_gain_bound(Bound bound, double stored, double total, double mean) noexcept nogil:
    """Parting a side of sums G and H from a leaf gains (G − mean · H)² / H · total / (total − H)."""
    if bound.hessian <= 0 or stored == total:
        return INFINITY
    cdef double root = bound.gradient / sqrt(bound.hessian) + fabs(mean) * sqrt(stored)
    return root * root * total / (total - stored)


cdef Bound measure_bound(ColumnSums sums, Py_ssize_t zero_bin, const Query* query) noexcept nogil:
    """The sides away from the zero bin are those below a cut under it, and those above any other."""
    if sums.counts[<int>MISSING_BIN]:
        return Bound(0, 0)
    cdef Py_ssize_t bin, last = sums.length - 1
    cdef double gradient, hessian, count, min_rows = query.penalties.min_rows
    cdef double all_gradient = sums.gradients[last], all_hessian = sums.hessians[last], all_count = sums.counts[last]
    cdef int64_t top = 0, least = bits_of(all_hessian)
    for bin in range(sums.length):
        gradient = sums.gradients[bin] - (0.0 if bin < zero_bin else all_gradient)
        hessian = fabs(sums.hessians[bin] - (0.0 if bin < zero_bin else all_hessian))
        count = fabs(sums.counts[bin] - (0.0 if bin < zero_bin else all_count))
        hessian = hessian if count >= min_rows else INFINITY
        top, least = max(top, bits_of(gradient * gradient / hessian)), min(least, bits_of(hessian))
    return Bound(sqrt(double_of(top) * double_of(least)), double_of(least))
