"""Finds the leaf of every row from the partition that grew a tree, where some splits were judged by other bins.

Above such a split the partition is right. Only the rows that reach it are divided again, by the bins that the model
has. On a tree of hundreds of leaves that is several times faster than to replay every split on every row.
"""

import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from boostcore.model.predict.routing cimport LEAF, BinColumns, BinnedNode, bins_from
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport separate_rows, test_bits
from boostcore.runtime.widths cimport BLOCK_ROWS, SET_BYTES, bin_t, node_t, page_row_t, row_t
from boostcore.trees.histogram.binned_matrix cimport gather
from boostcore.trees.histogram.partition cimport Partition, Span, list_left_bins


def reroute(
    Partition partition, BinColumns bins, const BinnedNode[::1] nodes, leaf_nodes, differs, node_t[::1] leaves
):
    """Fill `leaves` with the place in `leaf_nodes` of the node that each row ends in. This spoils the partition.

    `differs` says for each node whether it splits on a column in which `bins` differ from the partition's own.
    """
    if not leaves.shape[0] == bins.n_rows == partition.sample.n_rows:
        raise ValueError(f"The partition, the bins and the leaves must all be of {bins.n_rows} rows.")
    cdef Rerouter job = Rerouter()
    cdef Py_ssize_t node
    job.partition, job.bins, job.nodes, job.leaves = partition, bins, nodes, leaves
    job.leaf_of_node = leaf_of_node = np.zeros(nodes.shape[0], np.int32)
    leaf_of_node[leaf_nodes] = np.arange(len(leaf_nodes))
    job.divides, job.left_bins = np.array(differs, np.uint8), np.empty((nodes.shape[0], SET_BYTES), np.uint8)
    for node in range(nodes.shape[0]):
        if nodes[node].column != LEAF and job.divides[node]:
            job.divides[nodes[node].left] = job.divides[nodes[node].left + 1] = True
            list_left_bins(&nodes[node], &job.left_bins[node, 0])
    job.spans = np.empty((partition.n_threads, nodes.shape[0]), [("start", np.int32), ("stop", np.int32)])
    with nogil:
        parallel_for(job, partition.spans.shape[1], threads_worth_using(4.0 * bins.n_rows, partition.n_threads))


cdef class Rerouter(Job):
    """A task is a page, in which the rows under any node lie side by side."""

    cdef Partition partition
    cdef BinColumns bins
    cdef const BinnedNode[::1] nodes
    cdef const node_t[::1] leaf_of_node
    cdef uint8_t[::1] divides           # by node
    cdef uint8_t[:, ::1] left_bins      # by node
    cdef Span[:, ::1] spans             # by thread and node
    cdef node_t[::1] leaves

    cdef void run(self, Py_ssize_t page, int thread) noexcept nogil:
        cdef row_t place, middle, page_rows = self.partition.sample.bins.page_rows, page_start = page * page_rows
        cdef page_row_t* rows = &self.partition.sample.rows[page_start]
        cdef page_row_t* spare_rows = &self.partition.spare_rows[thread, 0]
        cdef node_t* leaves = &self.leaves[page_start]
        cdef Span* spans = &self.spans[thread, 0]
        cdef const bin_t* bins
        cdef node_t node, left, leaf
        for node in reversed(range(self.nodes.shape[0])):
            left = self.nodes[node].left
            if self.nodes[node].column == LEAF:
                spans[node] = self.partition.spans[self.leaf_of_node[node], page]
            else:
                spans[node] = Span(spans[left].start, spans[left + 1].stop)
        for node in range(self.nodes.shape[0]):
            left, leaf = self.nodes[node].left, self.leaf_of_node[node]
            if self.nodes[node].column == LEAF:
                for place in range(spans[node].start, spans[node].stop):
                    leaves[rows[place]] = leaf
            elif self.divides[node]:
                bins = bins_from(
                    &self.bins.columns[self.nodes[node].column], page_start, page_rows,
                    &self.partition.spare_bins[thread, 0],
                )
                middle = divide(bins, &self.left_bins[node, 0], rows, spans[node], spare_rows)
                spans[left], spans[left + 1] = Span(spans[node].start, middle), Span(middle, spans[node].stop)


cdef row_t divide(
    const bin_t* bins, const uint8_t* left_bins, page_row_t* rows, Span span, page_row_t* spare_rows
) noexcept nogil:
    """Bring the span's rows that go left to its front, and return where the others start."""
    cdef bin_t own_bins[BLOCK_ROWS]
    cdef uint8_t stays[BLOCK_ROWS]
    cdef row_t count, start = span.start, middle = span.start
    while start < span.stop:
        count = min(<row_t>BLOCK_ROWS, span.stop - start)
        gather(bins, rows + start, count, own_bins)
        test_bits(left_bins, own_bins, count, stays)
        middle += separate_rows(rows + start, stays, count, rows + middle, spare_rows + (start - middle))
        start += count
    memcpy(rows + middle, spare_rows, (span.stop - middle) * sizeof(page_row_t))
    return middle
