# The steps from a tree's root to its leaves. The rows of a group walk side by side, so that their loads overlap.
#
# A node is two words, as wide as a key, or of 64 bits for floats. The first is its threshold, or where its set of
# categories starts. The second has its slot above its left child's number. For floats the slot is a column.
# A leaf goes left to itself, so a walk may take more steps than it needs.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from boostcore.runtime.machine cimport CACHE_LINE, double_of, is_rare, prefetch_bytes
from boostcore.runtime.widths cimport divide_up, has_bit, row_t

ctypedef fused key:
    uint32_t
    uint64_t
    float
    double

cdef enum:
    GROUP = 8              # as many walks as the registers hold
    BATCH = 256            # walks whose stragglers are finished together
    STEPS_AT_ONCE = 4
    GROUPS_AHEAD = 4
    NARROW_CHILD_BITS = 20
    WIDE_CHILD_BITS = 32

cdef struct Categories:
    size_t first_slot      # times GROUP, or 0 if there is none
    const uint8_t* sets

ctypedef const Categories* Sets    # NULL for a model of numbers alone

cdef struct KeyLayout:
    # In keys, from one row of a group, one column of floats, or one group to the next.
    Py_ssize_t row_step, column_step, group_step
    size_t group_bytes     # if a group's keys are adjacent, and otherwise 0
    const uint8_t* missing_right    # for floats, by node


cdef inline size_t step(
    const uint64_t* nodes, size_t at, const key* keys, KeyLayout layout, Sets categories
) noexcept nogil:
    cdef size_t left, slot
    cdef double value
    if key is uint32_t:
        # A key above the threshold, when added to its complement, carries into the child's number.
        return (nodes[at] + keys[nodes[at] >> (32 + NARROW_CHILD_BITS)]) >> 32 & ((1 << NARROW_CHILD_BITS) - 1)
    else:
        left, slot = (<const uint32_t*>nodes)[4 * at + 2], (<const uint32_t*>nodes)[4 * at + 3]
        if key is uint64_t:
            if categories and slot >= categories.first_slot:
                return left + (not has_bit(categories.sets + nodes[2 * at], keys[slot]))
            return left + (nodes[2 * at] < keys[slot])
        else:
            value = keys[<Py_ssize_t>slot * layout.column_step]
            if is_rare(value != value):
                return left + layout.missing_right[at]
            return left + (value > double_of(nodes[2 * at]))


cdef inline bint is_split(const uint64_t* nodes, size_t at, const key* keys) noexcept nogil:
    """`keys` only names the type."""
    if key is uint32_t:
        return nodes[at] >> (32 + NARROW_CHILD_BITS) != 0
    else:
        return <uint32_t>nodes[2 * at + 1] != at


cdef inline void set_out(
    const uint64_t* nodes, const key* keys, KeyLayout layout, Sets categories, int n_steps, size_t* ends
) noexcept nogil:
    """Take one group of rows from the root, without asking whether any has arrived."""
    cdef size_t at[GROUP]
    cdef int i, _step
    for i in range(GROUP):
        at[i] = 0
    for _step in range(n_steps):
        for i in range(GROUP):
            at[i] = step(nodes, at[i], keys + i * layout.row_step, layout, categories)
    for i in range(GROUP):
        ends[i] = at[i]


cdef inline void finish(
    const uint64_t* nodes, const key** keys, KeyLayout layout, Sets categories, row_t n_walks, size_t* ends
) noexcept nogil:
    """Take walks from `ends` to their leaves, a few steps at a time, dropping those that have arrived."""
    cdef size_t at[GROUP]
    cdef const key* group_keys[GROUP]
    cdef int32_t going[BATCH + GROUP]
    cdef Py_ssize_t i, walk, group, _step, n_going = 0
    for i in range(n_walks):
        going[n_going] = i
        n_going += is_split(nodes, ends[i], keys[i])
    while n_going:
        n_walks, n_going = n_going, 0
        for i in range(GROUP):
            going[n_walks + i] = going[n_walks - 1]
        for group in range(divide_up(n_walks, GROUP)):
            for i in range(GROUP):
                walk = going[group * GROUP + i]
                at[i], group_keys[i] = ends[walk], keys[walk]
            for _step in range(STEPS_AT_ONCE):
                for i in range(GROUP):
                    at[i] = step(nodes, at[i], group_keys[i], layout, categories)
            for i in range(GROUP):
                ends[going[group * GROUP + i]] = at[i]
        for i in range(n_walks):
            walk = going[i]
            going[n_going] = walk
            n_going += is_split(nodes, ends[walk], keys[walk])


cdef inline void walk_batch(
    const uint64_t* nodes, const key* keys, KeyLayout layout, Sets categories, int depth, row_t n_rows, size_t* ends
) noexcept nogil:
    cdef const key* row_keys[BATCH]
    cdef row_t group, i, n_whole = n_rows // GROUP
    # Walks read their keys in no order that the processor can foresee, and of a wide row they read only a few.
    cdef bint fetch_keys = layout.group_bytes <= <size_t>depth * GROUP * CACHE_LINE // 4
    for group in range(n_whole):
        if fetch_keys:
            prefetch_bytes(<const char*>keys + GROUPS_AHEAD * layout.group_bytes, layout.group_bytes)
        set_out(nodes, keys, layout, categories, depth, ends + group * GROUP)
        for i in range(GROUP):
            row_keys[group * GROUP + i] = keys + i * layout.row_step
        keys += layout.group_step
    for i in range(n_rows % GROUP):
        row_keys[n_whole * GROUP + i], ends[n_whole * GROUP + i] = keys + i * layout.row_step, 0
    finish(nodes, &row_keys[0], layout, categories, n_rows, ends)


cdef inline void walk_row(
    const uint64_t* nodes, const Py_ssize_t* roots, const key* keys, Sets categories, row_t n_going, size_t* ends
) noexcept nogil:
    """Take one row down at most a batch of trees."""
    cdef int32_t going[BATCH]
    cdef KeyLayout unused = KeyLayout(1, 1, 0, 0, NULL)
    cdef Py_ssize_t i, walk, n_walks, _step, node_length = 1 if key is uint32_t else 2
    for i in range(n_going):
        going[i], ends[i] = i, 0
    while n_going:
        n_walks, n_going = n_going, 0
        for i in range(n_walks):
            walk = going[i]
            for _step in range(3):
                ends[walk] = step(nodes + node_length * roots[walk], ends[walk], keys, unused, categories)
        for i in range(n_walks):
            walk = going[i]
            going[n_going] = walk
            n_going += is_split(nodes + node_length * roots[walk], ends[walk], keys)
