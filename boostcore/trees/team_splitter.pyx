"""Grows a tree best first on rows that a team shares. The leader searches, and the other members only sum.

A round trip costs more than a histogram of a small leaf. So whenever the leader needs the children of one leaf, it also
orders those of the other leaves that are likely to be split. A wrong guess wastes a histogram, and changes no tree.
"""

import numpy as np

from boostcore.runtime import team

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from boostcore.model.routing cimport BinnedNode
from boostcore.runtime.widths cimport node_t, row_t
from boostcore.trees.growth cimport Leaf, Splitter
from boostcore.trees.histogram cimport HistogramBuilder
from boostcore.trees.partition cimport Partition
from boostcore.trees.sample cimport Sample
from boostcore.trees.search cimport SplitSearch
from boostcore.trees.searched cimport Searched
from boostcore.trees.splitting cimport Penalties, in_units

# A leaf is likely to be split if it gains this share of what the weakest split of the last tree did.
cdef double LIKELY_SHARE = 0.8


cdef class WaitingLeaf:
    """A leaf that has a split. The members know its rows as a `part`, and those that go right as `right_part`."""

    cdef Leaf leaf
    cdef object histogram, smaller_histogram
    cdef node_t part, right_part


cdef class LeadingSplitter(Splitter):
    """The leader's side. Its own sample has no rows, and gives only the scales."""

    cdef Sample sample
    cdef SplitSearch search
    cdef Penalties penalties
    cdef node_t max_leaves, n_leaves, n_parts
    cdef double weakest_gain, likely_gain, gain_unit
    cdef dict waiting                # by leaf number
    cdef object root_histogram, error

    def __init__(self, Sample sample, Penalties penalties, node_t max_leaves, settings, int n_threads):
        self.sample, self.penalties, self.max_leaves = sample, penalties, max_leaves
        partition = Partition(sample, max_leaves, 1)
        self.search = SplitSearch(partition, settings.n_features, settings.constraints, n_threads)

    def grow(self, grower, uint64_t feature_key):
        """Return the nodes of a tree on the team's samples as they were last drawn, and their gains."""
        self.search.query.penalties = in_units(self.penalties, self.sample.gradient_scale, self.sample.hessian_scale)
        self.search.feature_key = feature_key
        self.search.features.start_tree()
        self.gain_unit = self.sample.gradient_scale / self.sample.hessian_scale * self.sample.gradient_scale
        self.likely_gain, self.weakest_gain = LIKELY_SHARE * self.weakest_gain * self.gain_unit, np.inf
        self.waiting, self.n_leaves, self.n_parts = {}, 1, 1
        sizes, histograms = zip(*team.report(None)[1:])
        self.root_histogram = add_up(histograms)[0]
        grown = grower.grow(self, sum(sizes))
        if self.error is not None:
            raise self.error
        team.announce(None)
        return grown

    cdef void open_root(self, Leaf* root) noexcept nogil:
        cdef Searched searched
        with gil:
            searched = Searched(root, first_of(self.root_histogram), False, True, NULL)
            self.search.search(&searched, 1)
            self.keep(root, self.root_histogram, 0)

    cdef void divide(self, const BinnedNode* rule, Leaf* left, Leaf* right) noexcept nogil:
        with gil:
            try:
                if self.error is None:
                    self.search_children(rule, left, right)
            except BaseException as error:  # the grower cannot raise it; with no new splits it soon returns
                self.error = error

    cdef int search_children(self, const BinnedNode* rule, Leaf* left, Leaf* right) except -1:
        cdef WaitingLeaf parent = self.waiting.pop(left.number)
        self.n_leaves += 1
        self.weakest_gain = min(self.weakest_gain, parent.leaf.split.gain / self.gain_unit)
        if not (left.may_split or right.may_split):
            return 0
        if parent.smaller_histogram is None:
            self.order_children([parent, *self.likely_leaves()])
        cdef Leaf* smaller = left if left.n_rows <= right.n_rows else right
        cdef Leaf* larger = right if smaller == left else left
        cdef Searched searched[2]
        searched[0] = Searched(smaller, first_of(parent.smaller_histogram), False, True, NULL)
        searched[1] = Searched(larger, first_of(parent.histogram), True, False, NULL)
        self.search.follow_split(rule.column, left, right)
        self.search.search(searched, 2)
        self.keep(smaller, parent.smaller_histogram, parent.part if smaller == left else parent.right_part)
        self.keep(larger, parent.histogram, parent.part if larger == left else parent.right_part)
        return 0

    cdef void keep(self, const Leaf* leaf, histogram, node_t part) noexcept:
        cdef WaitingLeaf waiting = WaitingLeaf()
        if leaf.split.gain > 0:
            waiting.leaf, waiting.histogram, waiting.part = leaf[0], histogram, part
            self.waiting[leaf.number] = waiting

    cdef list likely_leaves(self):
        cdef WaitingLeaf each
        by_gain = sorted([(-each.leaf.split.gain, each.leaf.number, each) for each in self.waiting.values()])
        # The last split's children are never searched.
        return [
            each for _, _, each in by_gain[:max(self.max_leaves - self.n_leaves - 1, 0)]
            if each.smaller_histogram is None and each.leaf.split.gain >= self.likely_gain
        ]

    cdef int order_children(self, list parents) except -1:
        cdef WaitingLeaf each
        orders = []
        for each in parents:
            each.right_part, self.n_parts = self.n_parts, self.n_parts + 1
            smaller_part = each.part if 2 * each.leaf.split.n_left <= each.leaf.n_rows else each.right_part
            rule_bytes = (<char*>&each.leaf.split.rule)[:sizeof(BinnedNode)]
            orders.append((rule_bytes, each.part, each.right_part, smaller_part))
        team.announce(orders)
        for each, histogram in zip(parents, add_up(team.report(None)[1:])):
            each.smaller_histogram = histogram
        return 0


cdef double* first_of(double[::1] histogram) noexcept:
    return &histogram[0]


cdef add_up(parts):
    total = parts[0].astype(np.float64)
    for part in parts[1:]:
        total += part
    return total


cdef class SummingMember:
    """The other members' side."""

    cdef Partition partition
    cdef HistogramBuilder builder

    def __init__(self, Sample sample, node_t max_leaves, int n_threads):
        # Each node of the tree may have its children ordered, whether or not it is then split.
        self.partition = Partition(sample, 2 * max_leaves, n_threads)
        self.builder = HistogramBuilder(self.partition, n_threads)

    def serve(self):
        """Sum the sample as it was last drawn, and then what the leader orders, until its tree is grown."""
        cdef BinnedNode rule
        cdef node_t part, right_part
        cdef row_t n_rows
        self.partition.reset()
        team.report((self.size_of(0), self.histograms_of([0])))
        while (orders := team.announce(None)) is not None:
            for rule_bytes, part, right_part, _ in orders:
                memcpy(&rule, <const char*>rule_bytes, sizeof(BinnedNode))
                n_rows = self.size_of(part)
                with nogil:
                    self.partition.split(&rule, part, right_part, n_rows)
            team.report(self.histograms_of([order[3] for order in orders]))

    cdef row_t size_of(self, node_t part) noexcept:
        cdef row_t page, n_rows = 0
        for page in range(self.partition.spans.shape[1]):
            n_rows += self.partition.spans[part, page].stop - self.partition.spans[part, page].start
        return n_rows

    cdef histograms_of(self, list parts):
        cdef double[:, ::1] histograms = np.empty((len(parts), self.builder.length))
        cdef row_t i, n_rows
        cdef node_t part
        for i, part in enumerate(parts):
            n_rows = self.size_of(part)
            with nogil:
                self.builder.build(part, n_rows, &histograms[i, 0])
        # Below the top of a tree, the sums fit in half the bytes.
        sums = histograms.base
        return sums.astype(np.int32) if max(sums.max(), -sums.min()) < 2 ** 31 else sums
