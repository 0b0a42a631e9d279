# Every function takes a whole block of `BLOCK_ROWS` rows. The header describes them.

from libc.stdint cimport int64_t, uint8_t, uint16_t


cdef extern from "row_masks.h" nogil:
    ctypedef struct Mask "bc_mask":
        pass
    ctypedef Mask AlignedMask "bc_aligned_mask"

    enum:
        TABLES_AT_ONCE "BC_TABLES_AT_ONCE"

    void mask_outside_range "bc_mask_outside_range"(const uint8_t* bins, uint8_t low, uint8_t span, Mask* mask)
    void shuffle_set "bc_shuffle_set"(const uint8_t* set, uint8_t* shuffled)
    void mask_outside_set "bc_mask_outside_set"(const uint8_t* bins, const uint8_t* set, Mask* mask)
    void choose_bits "bc_choose_bits"(const Mask* choice, const Mask* marked, const Mask* unmarked, Mask* mask)
    void flip_by_each "bc_flip_by_each"(const Mask* masks, int64_t start, int64_t stop, int64_t step, Mask* mask)
    void spell_bytes "bc_spell_bytes"(const Mask* masks, const uint16_t* chosen, int n_bits, uint8_t* bytes)
    void look_up_bytes "bc_look_up_bytes"(const uint8_t* table, int length, uint8_t* bytes)
    void add_entries "bc_add_entries"(
        const double** tables, int n_tables, const uint16_t* places, int64_t n_rows, int64_t width, double* sums
    )
