"""Grows a tree best first on rows that a team shares. The leader searches, and the other members only sum.

A round trip costs more than a histogram of a small leaf. So whenever the leader needs the children of one leaf, it also
orders those of every node that is likely to be split, and looks ahead in them for more such nodes. A tree then takes
about one trip a level. A wrong guess wastes a histogram, and changes no tree.
"""

import bisect

import numpy as np

from boostcore.runtime.memory import Reused

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport node_t, row_t
from boostcore.trees.core.best_first cimport Leaf, Splitter
from boostcore.trees.histogram.builder cimport HistogramBuilder
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport ROW_BITS, Sample
from boostcore.trees.leafwise.node_search cimport SplitSearch
from boostcore.trees.leafwise.node_histogram cimport Searched
from boostcore.trees.histogram.gain cimport Penalties

# A leaf is likely to be split if it gains this share of what the weakest split of the last tree did.
cdef double LIKELY_FRACTION = 0.8


cdef class Candidate:
    """A node that may be split. The members know its rows as a `part`, and those that go right as `right_part`."""

    cdef Leaf leaf
    cdef node_t part, right_part
    cdef object histogram, smaller_histogram
    cdef tuple children              # once they have been searched

    def __init__(self, node_t part, histogram):
        self.part, self.histogram = part, histogram


cdef class LeadingSplitter(Splitter):
    """The leader's side. Its own sample has no rows, and gives only the scales."""

    cdef Sample sample
    cdef SplitSearch search
    cdef Penalties penalties
    cdef node_t max_leaves, n_leaves, n_parts
    cdef int max_depth
    cdef double weakest_gain, likely_gain, gain_unit
    cdef dict waiting                # the candidates that are leaves of the tree so far, by their numbers
    cdef object comm, error

    def __init__(self, Sample sample, Penalties penalties, limits, settings, int n_threads, comm):
        self.comm = comm
        self.sample, self.penalties, (self.max_leaves, self.max_depth) = sample, penalties, limits
        partition = Partition(sample, self.max_leaves, 1)
        self.search = SplitSearch(partition, settings, n_threads)

    def grow(self, grower, uint64_t feature_key):
        """Return the nodes of a tree on the team's samples as they were last drawn, and their gains."""
        self.search.start_tree(self.sample, self.penalties, feature_key)
        self.gain_unit = self.sample.gradient_scale / self.sample.hessian_scale * self.sample.gradient_scale
        self.likely_gain, self.weakest_gain = LIKELY_FRACTION * self.weakest_gain * self.gain_unit, np.inf
        sizes, histograms = zip(*self.comm.gather(None)[1:])
        self.waiting, self.n_leaves, self.n_parts = {0: Candidate(0, add_up(histograms)[0])}, 1, 1
        grown = grower.grow(self, sum(sizes))
        if self.error is not None:
            raise self.error
        self.comm.broadcast(None)
        return grown

    cdef void open_root(self, Leaf* root) noexcept nogil:
        cdef Searched searched
        with gil:
            searched = Searched(root, first_of((<Candidate>self.waiting[0]).histogram), False, True, NULL)
            self.search.search(&searched, 1)
            (<Candidate>self.waiting[0]).leaf = root[0]

    cdef void divide(self, const BinnedNode* rule, Leaf* left, Leaf* right) noexcept nogil:
        with gil:
            try:
                if self.error is None:
                    self.take_split(left, right)
            except BaseException as error:  # the grower cannot raise it; with no new splits it soon returns
                self.error = error

    cdef int take_split(self, Leaf* left, Leaf* right) except -1:
        cdef Candidate parent = self.waiting.pop(left.number)
        self.n_leaves += 1
        self.weakest_gain = min(self.weakest_gain, parent.leaf.split.gain / self.gain_unit)
        if not (left.may_split or right.may_split):
            return 0
        if parent.smaller_histogram is None:
            self.order_children(parent)
        if parent.children is None:
            self.search.follow_split(parent.leaf.split.rule.column, left, right)
            self.search_children(parent, left[0], right[0])
        self.waiting[left.number], self.waiting[right.number] = parent.children
        left.split = (<Candidate>parent.children[0]).leaf.split
        right.split = (<Candidate>parent.children[1]).leaf.split
        return 0

    cdef int search_children(self, Candidate parent, Leaf left, Leaf right) except -1:
        cdef bint left_is_smaller = left.n_rows <= right.n_rows
        parts = (parent.part, parent.right_part) if left_is_smaller else (parent.right_part, parent.part)
        cdef Candidate smaller = Candidate(parts[0], parent.smaller_histogram)
        cdef Candidate larger = Candidate(parts[1], parent.histogram)
        cdef Searched searched[2]
        smaller.leaf, larger.leaf = left if left_is_smaller else right, right if left_is_smaller else left
        searched[0] = Searched(&smaller.leaf, first_of(smaller.histogram), False, True, NULL)
        searched[1] = Searched(&larger.leaf, first_of(larger.histogram), True, False, NULL)
        self.search.search(searched, 2)
        parent.children = (smaller, larger) if left_is_smaller else (larger, smaller)
        return 0

    cdef int order_children(self, Candidate needed) except -1:
        cdef Candidate each
        cdef row_t n_left
        parents, orders = [needed, *self.likely_candidates()], []
        for each in parents:
            each.right_part, self.n_parts = self.n_parts, self.n_parts + 1
            smaller_part = each.part if 2 * each.leaf.split.n_left <= each.leaf.n_rows else each.right_part
            rule_bytes = (<char*>&each.leaf.split.rule)[:sizeof(BinnedNode)]
            orders.append((rule_bytes, each.part, each.right_part, smaller_part))
        self.comm.broadcast(orders)
        for each, parts in zip(parents, zip(*self.comm.gather(None)[1:])):
            each.smaller_histogram, n_left = add_up(parts), each.leaf.split.n_left
            # Features are drawn by the node's number, which is not known ahead.
            if self.search.features.takes_all:
                self.search_children(each, self.child(each, n_left), self.child(each, each.leaf.n_rows - n_left))
        return 0

    cdef Leaf child(self, Candidate parent, row_t n_rows) noexcept:
        """As the grower would open it."""
        cdef Leaf leaf
        memset(&leaf, 0, sizeof(Leaf))
        leaf.depth, leaf.n_rows = parent.leaf.depth + 1, n_rows
        leaf.may_split = leaf.depth < self.max_depth and n_rows >= 2 * self.penalties.min_rows
        return leaf

    cdef list likely_candidates(self):
        """Go on growing on what is known, and return the nodes at which that stops for want of a histogram."""
        cdef Candidate each, child
        queue, likely = sorted([(each.leaf.split.gain, id(each), each) for each in self.waiting.values()]), []
        # The last split's children are never searched.
        for _ in range(self.max_leaves - self.n_leaves - 1):
            if not queue or queue[len(queue) - 1][0] <= self.likely_gain:
                break
            each = queue.pop()[2]
            if each.smaller_histogram is None:
                likely.append(each)
            for child in each.children or ():
                bisect.insort(queue, (child.leaf.split.gain, id(child), child))
        # The members have room for as many wrong guesses as there are leaves.
        return likely[:max(self.max_leaves + self.n_leaves - self.n_parts - 1, 0)]


cdef double* first_of(double[::1] histogram) noexcept:
    return &histogram[0]


cdef add_up(parts):
    total = np.add(parts[0], parts[1] if len(parts) > 1 else 0, dtype=np.float64)
    for part in parts[2:]:
        total += part
    return total


cdef class SummingMember:
    """The other members' side."""

    cdef Partition partition
    cdef HistogramBuilder builder
    cdef object comm, sums, wide, narrow

    def __init__(self, Sample sample, node_t max_leaves, int n_threads, comm):
        self.comm = comm
        self.partition = Partition(sample, 2 * max_leaves, n_threads)
        self.builder = HistogramBuilder(self.partition, n_threads)
        self.sums, self.wide, self.narrow = np.empty(self.builder.length), Reused(np.float64), Reused(np.int32)

    def serve(self):
        """Sum the sample as it was last drawn, and then what the leader orders, until its tree is grown."""
        cdef BinnedNode rule
        cdef node_t part, right_part
        cdef row_t n_rows
        self.partition.reset()
        self.comm.gather((self.size_of(0), self.histograms_of([0])))
        while (orders := self.comm.broadcast(None)) is not None:
            for rule_bytes, part, right_part, _ in orders:
                memcpy(&rule, <const char*>rule_bytes, sizeof(BinnedNode))
                n_rows = self.size_of(part)
                with nogil:
                    self.partition.split(&rule, part, right_part, n_rows)
            self.comm.gather(self.histograms_of([order[3] for order in orders]))

    cdef row_t size_of(self, node_t part) noexcept:
        cdef row_t page, n_rows = 0
        for page in range(self.partition.spans.shape[1]):
            n_rows += self.partition.spans[part, page].stop - self.partition.spans[part, page].start
        return n_rows

    cdef histograms_of(self, list parts):
        cdef row_t n_rows
        cdef node_t part
        cdef double* sums = first_of(self.sums)
        sizes = [self.size_of(part) for part in parts]
        # Below the top of a tree, the sums fit in half the bytes.
        is_narrow = self.partition.sample.packed and max(sizes) < 1 << (31 - ROW_BITS)
        histograms = (self.narrow if is_narrow else self.wide).array(len(parts), self.builder.length)
        for histogram, part, n_rows in zip(histograms, parts, sizes):
            with nogil:
                self.builder.build(part, n_rows, sums)
            np.copyto(histogram, self.sums, "unsafe")
        return histograms
