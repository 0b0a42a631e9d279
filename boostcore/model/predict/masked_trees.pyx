"""Takes a whole block of rows through a tree at once, without a branch, in masks that have a bit for each row.

A rule's mask marks the rows that it sends right. Masks then spell out each row's *exit*, a number that stands for its
leaf, in one of two ways.

- A tree of few rules, as a symmetric one is, needs no more than their masks: each is a bit of the exit. Several exits
  may then stand for one leaf, so it does not matter which leaves took which level's split.
- In any other tree, the exits number the leaves from left to right, and mask j comes to mark the rows whose exit is
  j or more. Each split gives one of these masks, in one instruction, from its rule's and from two that are known.

A rule that is used again and again is *shared*: it is applied once for the block, and keeps a mask of its own.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from boostcore.model.predict.routing cimport LEAF
from boostcore.model.predict.rules cimport apply_rules, distinct_rules
from boostcore.runtime.row_masks cimport choose_bits, flip_by_each, spell_bytes
from boostcore.runtime.widths cimport BLOCK_ROWS, node_t

cdef enum:
    MAX_EXITS_PER_LEAF = 4      # beyond this, the exits' values would cost more to fetch than their splits to follow
    UNSHARED = 0                # the first mask is never a shared one

MAX_MASKED_LEAVES = MAX_EXITS


cdef MaskedTrees mask_trees(
    const BinnedNode* nodes, const Py_ssize_t* tree_starts, Py_ssize_t n_trees, Py_ssize_t max_shared
):
    """Take well-formed trees of up to `MAX_MASKED_LEAVES`, and share at most `max_shared` of their rules."""
    cdef Planner planner = Planner()
    planner.nodes, planner.tree_starts, planner.n_trees = nodes, tree_starts, n_trees
    planner.allocate()
    planner.plan(max_shared)
    return planner.trees


@cython.final
cdef class MaskedTrees:
    """`exit_nodes` gives the node of each exit, tree after tree.

    A caller brings room for `n_masks`: one more than the largest tree has leaves, and one for each shared rule.
    """

    cdef Rules shared_by(self, Py_ssize_t first_tree, Py_ssize_t stop_tree):
        """Return the shared rules that these trees need. The caller applies them first to each block."""
        cdef bytearray flags = bytearray(self.n_masks)
        cdef uint8_t* is_needed = flags
        cdef Rules needed = Rules(self.shared.count)
        cdef Py_ssize_t tree, i
        for tree in range(first_tree, stop_tree):
            for i in range(self.plans[tree].n_bits):
                is_needed[self.plans[tree].bit_masks[i]] = True
        for i in range(self.plans[first_tree].first_cut, self.plans[stop_tree].first_cut):
            is_needed[self.cuts[i].rule_mask] = True
        for i in range(self.shared.count):
            if is_needed[self.shared.rules[i].mask]:
                needed.append(self.shared.rules[i])
        return needed

    cdef void find_bits(
        self, Py_ssize_t tree, const BinColumn* columns, row_t start, row_t n_rows, Mask* masks
    ) noexcept nogil:
        """Leave the bits of the rows' exits in the tree's `bit_masks`. The rest of the block gets arbitrary exits."""
        cdef const TreePlan* plan = &self.plans[tree]
        cdef Py_ssize_t n_rules = plan[1].first_rule - plan.first_rule, n_cuts = plan[1].first_cut - plan.first_cut
        apply_rules(self.unshared.rules + plan.first_rule, n_rules, columns, start, n_rows, masks)
        if n_cuts:
            follow_cuts(self.cuts + plan.first_cut, n_cuts, masks)
            fold_into_bits(masks, n_cuts + 1, plan.n_bits)

    cdef void spell_exits(self, Py_ssize_t tree, const Mask* masks, uint16_t* exits) noexcept nogil:
        """Turn those bits into a whole block of numbers."""
        cdef const TreePlan* plan = &self.plans[tree]
        cdef uint8_t spelt[BLOCK_ROWS]
        cdef row_t row
        spell_bytes(masks, plan.bit_masks, plan.n_bits, spelt)
        for row in range(BLOCK_ROWS):
            exits[row] = spelt[row]
        if plan.n_bits > 8:
            spell_bytes(masks, &plan.bit_masks[8], plan.n_bits - 8, spelt)
            for row in range(BLOCK_ROWS):
                exits[row] |= spelt[row] << 8


cdef inline void follow_cuts(const Cut* cuts, Py_ssize_t n_cuts, Mask* masks) noexcept nogil:
    """Make mask j mark the rows whose exit is j or more."""
    cdef Cut cut
    cdef Py_ssize_t i
    memset(&masks[0], 0xFF, sizeof(Mask))
    memset(&masks[n_cuts + 1], 0, sizeof(Mask))
    for i in range(n_cuts):
        # A row that reaches the split is in the first of these masks alone. Any other is in both or in neither.
        cut = cuts[i]
        choose_bits(&masks[cut.rule_mask], &masks[cut.first], &masks[cut.stop], &masks[cut.middle])


cdef inline void fold_into_bits(Mask* masks, Py_ssize_t n_exits, int n_bits) noexcept nogil:
    """Make mask 2**b hold bit b of the exit, which tells whether it has reached an odd number of multiples of 2**b."""
    cdef Py_ssize_t power
    cdef int bit
    for bit in reversed(range(n_bits - 1)):
        power = 1 << bit
        # The even multiples are those of the next bit.
        flip_by_each(masks, 2 * power, 2 * power + 1, 1, &masks[power])
        flip_by_each(masks, 3 * power, n_exits, 2 * power, &masks[power])


cdef struct RuleUse:
    Py_ssize_t count            # how often a block would apply the rule, if it were not shared
    uint16_t shared_mask


cdef struct Bits:
    # The rules of a tree that has few, each of which is a bit of its exits. Any other tree has a count of 0.
    int count
    int32_t rules[EXIT_BITS]


@cython.final
cdef class Planner:
    """Holds what `mask_trees` needs on its way."""

    cdef MaskedTrees trees
    cdef const BinnedNode* nodes
    cdef const Py_ssize_t* tree_starts
    cdef Rules distinct
    cdef bytearray number_storage, use_storage, bit_storage
    cdef int32_t* rule_of_node
    cdef RuleUse* uses          # by rule
    cdef Bits* bits             # by tree
    cdef Py_ssize_t[::1] exit_nodes
    cdef Py_ssize_t n_trees

    cdef allocate(self):
        cdef Py_ssize_t n_nodes = self.tree_starts[self.n_trees]
        self.number_storage = bytearray(n_nodes * sizeof(int32_t))
        self.rule_of_node = <int32_t*><char*>self.number_storage
        self.distinct = distinct_rules(self.nodes, n_nodes, self.rule_of_node)
        self.use_storage = bytearray(self.distinct.count * sizeof(RuleUse))
        self.uses = <RuleUse*><char*>self.use_storage
        self.bit_storage = bytearray(self.n_trees * sizeof(Bits))
        self.bits = <Bits*><char*>self.bit_storage
        self.trees = MaskedTrees()
        self.trees.plan_storage = bytearray((self.n_trees + 1) * sizeof(TreePlan))
        self.trees.plans = <TreePlan*><char*>self.trees.plan_storage

    cdef plan(self, Py_ssize_t max_shared):
        cdef TreePlan* plans = self.trees.plans
        cdef Py_ssize_t tree
        for tree in range(self.n_trees):
            self.measure(tree)
        self.exit_nodes = self.trees.exit_nodes = np.empty(plans[self.n_trees].first_exit, np.intp)
        self.trees.cut_storage = bytearray(plans[self.n_trees].first_cut * sizeof(Cut))
        self.trees.cuts = <Cut*><char*>self.trees.cut_storage
        self.share_rules(max_shared)
        for tree in range(self.n_trees):
            plans[tree].first_rule = self.trees.unshared.count
            if self.bits[tree].count:
                self.plan_bits(tree)
            else:
                self.plan_cuts(tree)
        plans[self.n_trees].first_rule = self.trees.unshared.count

    cdef measure(self, Py_ssize_t tree):
        """Choose the tree's way, and count its exits, its cuts and its uses of rules."""
        cdef Py_ssize_t i, root = self.tree_starts[tree], stop = self.tree_starts[tree + 1]
        cdef Py_ssize_t n_leaves = (stop - root + 1) // 2
        cdef TreePlan* plan = &self.trees.plans[tree]
        cdef Bits* bits = &self.bits[tree]
        if n_leaves > MAX_EXITS:
            raise ValueError(f"Masks serve trees of up to {MAX_EXITS} leaves, and this one has {n_leaves}.")
        self.list_few_rules(root, stop, min(MAX_EXITS_PER_LEAF * n_leaves, <Py_ssize_t>MAX_EXITS), bits)
        if bits.count:
            for i in range(bits.count):
                self.uses[bits.rules[i]].count += 1
        else:
            for i in range(root, stop):
                if self.nodes[i].column != LEAF:
                    self.uses[self.rule_of_node[i]].count += 1
        plan[1].first_exit = plan.first_exit + (1 << bits.count if bits.count else n_leaves)
        plan[1].first_cut = plan.first_cut + (0 if bits.count else n_leaves - 1)
        self.trees.n_masks = max(self.trees.n_masks, n_leaves + 1)

    cdef void list_few_rules(self, Py_ssize_t root, Py_ssize_t stop, Py_ssize_t max_exits, Bits* bits) noexcept:
        cdef Py_ssize_t node
        for node in range(root, stop):
            if self.nodes[node].column == LEAF or bit_of(bits, self.rule_of_node[node]) < bits.count:
                continue
            if 2 << bits.count > max_exits:
                bits.count = 0
                return
            bits.rules[bits.count] = self.rule_of_node[node]
            bits.count += 1

    cdef share_rules(self, Py_ssize_t max_shared):
        """Give masks to the rules that are used most, and make room for every use of the others."""
        cdef Py_ssize_t rule, n_other_uses = 0, least = 2
        while self.count_rules_used(least) > max_shared:
            least += 1 + least // 4
        self.trees.shared = Rules(self.count_rules_used(least))
        for rule in range(self.distinct.count):
            if self.uses[rule].count < least:
                n_other_uses += self.uses[rule].count
                continue
            self.uses[rule].shared_mask = self.trees.n_masks
            self.trees.shared.append(self.distinct.rules[rule]).mask = self.trees.n_masks
            self.trees.n_masks += 1
        self.trees.unshared = Rules(n_other_uses)

    cdef Py_ssize_t count_rules_used(self, Py_ssize_t least) noexcept:
        cdef Py_ssize_t rule, count = 0
        for rule in range(self.distinct.count):
            count += self.uses[rule].count >= least
        return count

    cdef uint16_t mask_for(self, Py_ssize_t rule, uint16_t free_mask) noexcept:
        """Return the rule's shared mask if it has one. Otherwise have it applied into the free one."""
        if self.uses[rule].shared_mask != UNSHARED:
            return self.uses[rule].shared_mask
        self.trees.unshared.append(self.distinct.rules[rule]).mask = free_mask
        return free_mask

    cdef void plan_bits(self, Py_ssize_t tree) noexcept:
        cdef TreePlan* plan = &self.trees.plans[tree]
        cdef const Bits* bits = &self.bits[tree]
        cdef Py_ssize_t root = self.tree_starts[tree]
        cdef const BinnedNode* nodes = &self.nodes[root]
        cdef Py_ssize_t* exit_nodes = &self.exit_nodes[plan.first_exit]
        cdef node_t node, left, bit, free, chosen
        # The bits of an exit that must be 0, and those that must be 1, for it to reach each node.
        cdef uint16_t zeros[2 * MAX_EXITS]
        cdef uint16_t ones[2 * MAX_EXITS]
        plan.n_bits = bits.count
        for bit in range(bits.count):
            plan.bit_masks[bit] = self.mask_for(bits.rules[bit], bit)
        zeros[0] = ones[0] = 0
        for node in range(self.tree_starts[tree + 1] - root):
            if nodes[node].column != LEAF:
                left, bit = nodes[node].left, bit_of(bits, self.rule_of_node[root + node])
                zeros[left], ones[left] = zeros[node] | 1 << bit, ones[node]
                zeros[left + 1], ones[left + 1] = zeros[node], ones[node] | 1 << bit
            elif not zeros[node] & ones[node]:
                # The leaf has an exit for each subset of the other bits.
                chosen = free = (1 << bits.count) - 1 - zeros[node] - ones[node]
                while chosen:
                    exit_nodes[ones[node] | chosen] = root + node
                    chosen = (chosen - 1) & free
                exit_nodes[ones[node]] = root + node

    cdef void plan_cuts(self, Py_ssize_t tree) noexcept:
        cdef TreePlan* plan = &self.trees.plans[tree]
        cdef Py_ssize_t root = self.tree_starts[tree]
        cdef const BinnedNode* nodes = &self.nodes[root]
        cdef node_t node, left, n_nodes = self.tree_starts[tree + 1] - root
        cdef Cut* cut = self.trees.cuts + plan.first_cut
        cdef uint16_t n_leaves[2 * MAX_EXITS]
        cdef uint16_t first_exit[2 * MAX_EXITS]
        for node in reversed(range(n_nodes)):
            left = nodes[node].left
            n_leaves[node] = 1 if nodes[node].column == LEAF else n_leaves[left] + n_leaves[left + 1]
        first_exit[0] = 0
        for node in range(n_nodes):
            if nodes[node].column == LEAF:
                self.exit_nodes[plan.first_exit + first_exit[node]] = root + node
                continue
            left = nodes[node].left
            cut.first = first_exit[left] = first_exit[node]
            cut.middle = first_exit[left + 1] = cut.first + n_leaves[left]
            cut.stop = cut.first + n_leaves[node]
            # The mask that the cut will give is free until then.
            cut.rule_mask = self.mask_for(self.rule_of_node[root + node], cut.middle)
            cut += 1
        while 1 << plan.n_bits < n_leaves[0]:
            plan.bit_masks[plan.n_bits] = 1 << plan.n_bits
            plan.n_bits += 1


cdef inline int bit_of(const Bits* bits, int32_t rule) noexcept:
    """The place of a rule among a tree's few, or their count if it is not one of them."""
    cdef int bit = 0
    while bit < bits.count and bits.rules[bit] != rule:
        bit += 1
    return bit
