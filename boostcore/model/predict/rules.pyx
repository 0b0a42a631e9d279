"""A *rule* is what a split asks of a row's bin. Many splits have the same one, which then need be applied only once."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from boostcore.model.predict.routing cimport LEAF, bins_from
from boostcore.runtime.machine cimport is_rare, lowest_bit
from boostcore.runtime.row_masks cimport mask_outside_range, mask_outside_set, shuffle_set
from boostcore.runtime.widths cimport BLOCK_ROWS

# 2**64 over the golden ratio, by which a product's high bits depend on all the bits of a key.
cdef uint64_t SCATTER = 0x9E3779B97F4A7C15


cdef void apply_rules(
    const Rule* rules, Py_ssize_t n_rules, const BinColumn* columns, row_t start, row_t n_rows, Mask* masks
) noexcept nogil:
    """Mark in each rule's mask the rows that it sends right. The bits beyond `n_rows` are arbitrary."""
    cdef bin_t room[BLOCK_ROWS]
    cdef const bin_t* bins
    cdef const Rule* rule
    cdef Py_ssize_t i
    for i in range(n_rules):
        rule = &rules[i]
        if is_rare(columns[rule.column].is_sparse):
            bins = bins_from(&columns[rule.column], start, n_rows, room)
        elif is_rare(n_rows < BLOCK_ROWS):
            bins = <const bin_t*>memcpy(room, columns[rule.column].bins + start, n_rows)
        else:
            bins = columns[rule.column].bins + start
        if rule.is_set:
            mask_outside_set(bins, rule.left_bins, &masks[rule.mask])
        else:
            mask_outside_range(bins, rule.low, rule.span, &masks[rule.mask])


cdef class Rules:
    """A list of rules, with room for `capacity`."""

    def __init__(self, Py_ssize_t capacity):
        self.storage = bytearray(capacity * sizeof(Rule))
        self.rules = <Rule*><char*>self.storage

    cdef Rule* append(self, Rule rule) noexcept:
        self.rules[self.count] = rule
        self.count += 1
        return &self.rules[self.count - 1]


cdef Rules distinct_rules(const BinnedNode* nodes, Py_ssize_t n_nodes, int32_t* rule_of_node):
    """Return each rule once, and give each split the number of its own."""
    # A hash table of the first node to have each rule. Under half of the nodes are splits, so it never fills.
    cdef bytearray table = bytearray(n_nodes * sizeof(BinnedNode*))
    cdef const BinnedNode** users = <const BinnedNode**><char*>table
    cdef Py_ssize_t node, place, count = 0
    for node in range(n_nodes):
        if nodes[node].column == LEAF:
            continue
        place = hash_of_rule(&nodes[node]) * <uint64_t>n_nodes >> 32
        while users[place] != NULL and not have_one_rule(&nodes[node], users[place]):
            place = (place + 1) % n_nodes
        if users[place] == NULL:
            users[place], rule_of_node[node] = &nodes[node], count
            count += 1
        else:
            rule_of_node[node] = rule_of_node[users[place] - nodes]
    cdef Rules distinct = Rules(count)
    for node in range(n_nodes):
        if nodes[node].column != LEAF and rule_of_node[node] == distinct.count:
            distinct.append(rule_of(&nodes[node]))
    return distinct


cdef inline uint32_t hash_of_rule(const BinnedNode* node) noexcept:
    cdef uint64_t word, mixed = node.column * SCATTER
    cdef Py_ssize_t i
    if not node.is_set:
        return (mixed + 2 * node.bin + node.missing_left) * SCATTER >> 32
    for i in range(SET_BYTES // 8):
        memcpy(&word, &node.left_categories[8 * i], 8)
        mixed = (mixed ^ (mixed >> 32) ^ word) * SCATTER
    return mixed >> 32


cdef inline bint have_one_rule(const BinnedNode* one, const BinnedNode* other) noexcept:
    if one.column != other.column or one.is_set != other.is_set:
        return False
    if one.is_set:
        return memcmp(one.left_categories, other.left_categories, SET_BYTES) == 0
    return one.bin == other.bin and one.missing_left == other.missing_left


cdef Rule rule_of(const BinnedNode* node) noexcept:
    cdef Rule rule
    memset(&rule, 0, sizeof(Rule))
    rule.column = node.column
    if not node.is_set:
        # The missing bin is 0, so leaving it out of the range sends it right.
        rule.low = not node.missing_left
        rule.span = node.bin - rule.low
    elif not read_as_range(node.left_categories, &rule):
        rule.is_set = True
        shuffle_set(node.left_categories, rule.left_bins)
    return rule


cdef bint read_as_range(const uint8_t* left_bins, Rule* rule) noexcept:
    """Return whether a set is one range of bins, as that of a target statistic is. A range is quicker to apply."""
    cdef int i, n_edges = 0
    cdef bin_t edges[2]
    cdef uint8_t changes
    for i in range(SET_BYTES):
        # The bins that go another way than the bin before, which for the first is the last.
        changes = left_bins[i] ^ (left_bins[i] << 1 | left_bins[(i + SET_BYTES - 1) % SET_BYTES] >> 7)
        while changes:
            if n_edges == 2:
                return False
            edges[n_edges] = 8 * i + lowest_bit(changes)
            n_edges, changes = n_edges + 1, changes & (changes - 1)
    if n_edges == 0:
        return False
    cdef bint wraps_round = left_bins[SET_BYTES - 1] >> 7
    rule.low = edges[wraps_round]
    rule.span = edges[not wraps_round] - 1 - rule.low
    return True
