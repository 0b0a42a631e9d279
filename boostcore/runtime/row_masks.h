/* Masks, which hold a bit for each of a block's 512 rows, and the look-ups of the numbers that several masks spell.

   Row 64 * j + i is bit j of byte i. In that order a vector of bins becomes a vector of bits with no byte leaving its
   lane, so every instruction set does it at its full width. */
#ifndef BOOSTCORE_ROW_MASKS_H
#define BOOSTCORE_ROW_MASKS_H

#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define BC_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define BC_VECTOR_BYTES 32
#else
#define BC_VECTOR_BYTES 16
#endif

enum { BC_MASK_BYTES = 64, BC_MASK_ROWS = 512, BC_MASK_PARTS = BC_MASK_BYTES / BC_VECTOR_BYTES, BC_TABLES_AT_ONCE = 8 };

typedef uint8_t bc_bytes __attribute__((vector_size(BC_VECTOR_BYTES), aligned(1), may_alias));
typedef int8_t bc_signed_bytes __attribute__((vector_size(BC_VECTOR_BYTES)));
typedef uint64_t bc_words __attribute__((vector_size(BC_VECTOR_BYTES)));

typedef struct {
    bc_bytes parts[BC_MASK_PARTS];
} bc_mask;
/* A mask may lie anywhere, but is quickest to reach within one cache line. */
typedef bc_mask bc_aligned_mask __attribute__((aligned(BC_MASK_BYTES)));

/* Set a bit of `marks` where `bytes` are above `limit`. It must be called for each bit in turn, from 0 to 7. */
static inline bc_bytes bc_mark_above(bc_bytes marks, bc_bytes bytes, uint8_t limit, int bit) {
#if defined(__AVX512F__)
    const __mmask64 is_above = _mm512_cmpgt_epu8_mask((__m512i)bytes, _mm512_set1_epi8(limit));
    return (bc_bytes)_mm512_mask_add_epi8((__m512i)marks, is_above, (__m512i)marks, _mm512_set1_epi8(1 << bit));
#else
    /* Before AVX-512 only signed bytes compare in one instruction. */
    const bc_bytes is_above = (bc_bytes)((bc_signed_bytes)(bytes + 128) > (int8_t)(limit + 128));
#if defined(__AVX2__)
    /* The mean with 0 or 255 shifts that bit in from the top. */
    return (bc_bytes)_mm256_avg_epu8((__m256i)marks, (__m256i)is_above);
#else
    return marks | (is_above & (uint8_t)(1 << bit));
#endif
#endif
}

/* Mark the rows whose bins are not from `low` to `low + span`. That range may wrap round from 255 to 0. */
static inline void bc_mask_outside_range(const uint8_t *bins, uint8_t low, uint8_t span, bc_mask *mask) {
    for (int part = 0; part < BC_MASK_PARTS; part++) {
        bc_bytes marks = {0};
        for (int bit = 0; bit < 8; bit++)
            marks = bc_mark_above(marks, ((const bc_bytes *)bins)[bit * BC_MASK_PARTS + part] - low, span, bit);
        mask->parts[part] = marks;
    }
}

#if defined(__AVX2__)
/* The entries of a table of sixteen at the low four bits of each place, or 0 where its top bit is set. */
static inline bc_bytes bc_shuffle(const uint8_t *sixteen, bc_bytes places) {
    const __m128i table = _mm_loadu_si128((const __m128i *)sixteen);
#if defined(__AVX512F__)
    return (bc_bytes)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), (__m512i)places);
#else
    return (bc_bytes)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), (__m256i)places);
#endif
}
#endif

static const uint8_t bc_powers[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};

/* Rearrange a set of 256 bins so that a shuffle finds a bin's byte from the bin as it is. Its low four bits choose a
   byte, its top bit one half of the set, and the other three a bit. */
static inline void bc_shuffle_set(const uint8_t *set, uint8_t *shuffled) {
    typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
    typedef uint64_t two_words __attribute__((vector_size(16)));
    sixteen_bytes powers, halves[2] = {{0}};
    memcpy(&powers, bc_powers, 16);
    for (int high = 0; high < 16; high++) {
        const two_words eight_copies = (two_words){set[2 * high], set[2 * high + 1]} * 0x0101010101010101;
        halves[high / 8] |= (sixteen_bytes)(((sixteen_bytes)eight_copies & powers) != 0) & bc_powers[high];
    }
    memcpy(shuffled, halves, sizeof halves);
}

/* Mark the rows whose bins are not in a shuffled set. */
static inline void bc_mask_outside_set(const uint8_t *bins, const uint8_t *set, bc_mask *mask) {
#if defined(__AVX2__)
    for (int part = 0; part < BC_MASK_PARTS; part++) {
        bc_bytes marks = {0};
        for (int bit = 0; bit < 8; bit++) {
            const bc_bytes bin = ((const bc_bytes *)bins)[bit * BC_MASK_PARTS + part];
            const bc_bytes eight = bc_shuffle(set, bin) | bc_shuffle(set + 16, bin ^ 128);
            const bc_bytes own = bc_shuffle(bc_powers, (bc_bytes)((bc_words)bin >> 4) & 15);
            marks = bc_mark_above(marks, own & ~eight, 0, bit);
        }
        mask->parts[part] = marks;
    }
#else
    uint8_t is_outside[BC_MASK_ROWS];
    for (int row = 0; row < BC_MASK_ROWS; row++)
        is_outside[row] = ~set[bins[row] / 128 * 16 + bins[row] % 16] >> (bins[row] / 16 % 8) & 1;
    bc_mask_outside_range(is_outside, 0, 0, mask);
#endif
}

/* Each row takes its bit from `marked` if `choice` marks it, and otherwise from `unmarked`. */
static inline void bc_choose_bits(const bc_mask *choice, const bc_mask *marked, const bc_mask *unmarked,
                                  bc_mask *mask) {
    for (int i = 0; i < BC_MASK_PARTS; i++)
        mask->parts[i] = (choice->parts[i] & marked->parts[i]) | (~choice->parts[i] & unmarked->parts[i]);
}

/* Flip in `mask` the rows that are marked by an odd number of masks[start], masks[start + step] and so on. */
static inline void bc_flip_by_each(const bc_mask *masks, int64_t start, int64_t stop, int64_t step, bc_mask *mask) {
    bc_mask flipped = *mask;
    for (int64_t i = start; i < stop; i += step)
        for (int part = 0; part < BC_MASK_PARTS; part++) flipped.parts[part] ^= masks[i].parts[part];
    *mask = flipped;
}

/* Give each row the byte whose bit b is its own in masks[chosen[b]]. Bits from `n_bits` up are 0. */
static inline void bc_spell_bytes(const bc_mask *masks, const uint16_t *chosen, int n_bits, uint8_t *bytes) {
    static const uint64_t low_halves[3] = {0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F};
    for (int part = 0; part < BC_MASK_PARTS; part++) {
        bc_words eight[8];
        for (int bit = 0; bit < 8; bit++)
            eight[bit] = bit < n_bits ? (bc_words)masks[chosen[bit]].parts[part] : (bc_words){0};
        /* Each lane holds a square of 8 by 8 bits. To transpose it, swap the corners of its squares of 2, 4 and 8. */
        for (int size = 0; size < 3; size++)
            for (int upper = 0, half = 1 << size; upper < 8; upper++) {
                if (upper & half) continue;
                const bc_words differences = ((eight[upper] >> half) ^ eight[upper + half]) & low_halves[size];
                eight[upper] ^= differences << half;
                eight[upper + half] ^= differences;
            }
        for (int bit = 0; bit < 8; bit++) ((bc_bytes *)bytes)[bit * BC_MASK_PARTS + part] = (bc_bytes)eight[bit];
    }
}

/* Replace each row's byte, which is below `length`, by that entry of a table of 256. */
static inline void bc_look_up_bytes(const uint8_t *table, int length, uint8_t *bytes) {
#if defined(__AVX2__)
    /* In each half of the table, sixteen entries at a time are stated by how they differ from the sixteen before.
       A place takes up those differences until it has been counted down below 0, where shuffles give it nothing. */
    uint8_t changes[256];
    for (int half = 0; half < 256; half += 128) {
        memcpy(changes + half, table + half, 16);
        for (int i = half + 16; i < half + 128; i++) changes[i] = table[i] ^ table[i - 16];
    }
    for (bc_bytes *vector = (bc_bytes *)bytes; vector < (bc_bytes *)(bytes + BC_MASK_ROWS); vector++) {
        bc_bytes places = *vector & 127, lower = {0}, upper = {0};
        if (length <= 128) {
            for (int start = 0; start < length; start += 16, places -= 16) lower ^= bc_shuffle(changes + start, places);
            *vector = lower;
            continue;
        }
        for (int start = 0; start < 128; start += 16, places -= 16) {
            lower ^= bc_shuffle(changes + start, places);
            upper ^= bc_shuffle(changes + 128 + start, places);
        }
        const bc_bytes is_upper = (bc_bytes)((bc_signed_bytes)*vector < 0);
        *vector = (is_upper & upper) | (~is_upper & lower);
    }
#else
    for (int row = 0; row < BC_MASK_ROWS; row++) bytes[row] = table[bytes[row]];
#endif
}

typedef double bc_two_sums __attribute__((vector_size(16), aligned(8), may_alias));
typedef double bc_four_sums __attribute__((vector_size(32), aligned(8), may_alias));

/* Loads are what limits this. So the sums stay in registers from table to table, and one load brings two places. */
static inline void bc_add_numbers(const double *const *tables, int n_tables, const uint16_t *places, int64_t n_rows,
                                  double *sums) {
    for (int64_t row = 0; row < n_rows; row += 4) {
        bc_two_sums *pairs = (bc_two_sums *)(sums + row), four[2] = {pairs[0], pairs[1]};
        for (int table = 0; table < n_tables; table++)
            for (int half = 0; half < 2; half++) {
                uint32_t both;
                memcpy(&both, places + table * BC_MASK_ROWS + row + 2 * half, sizeof both);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
                both = both << 16 | both >> 16;
#endif
                four[half] += (bc_two_sums){tables[table][both & 0xFFFF], tables[table][both >> 16]};
            }
        pairs[0] = four[0], pairs[1] = four[1];
    }
}

static inline void bc_add_vectors(const double *const *tables, int n_tables, const uint16_t *places, int64_t n_rows,
                                  int64_t width, double *sums) {
    for (int64_t row = 0; row < n_rows; row++, sums += width) {
        const double *entries[BC_TABLES_AT_ONCE];
        for (int table = 0; table < n_tables; table++)
            entries[table] = tables[table] + width * places[table * BC_MASK_ROWS + row];
        for (int64_t i = 0; i < width; i += 4) {
            bc_four_sums four = *(bc_four_sums *)(sums + i);
            for (int table = 0; table < n_tables; table++) four += *(const bc_four_sums *)(entries[table] + i);
            *(bc_four_sums *)(sums + i) = four;
        }
    }
}

/* Add to each row's `width` sums an entry of each table in turn. `places` has a whole block's for each table, and
   `sums` has room for a whole block. The width is 1 or a multiple of four. It needs every register, so it is not inlined. */
__attribute__((noinline))
static void bc_add_entries(const double *const *tables, int n_tables, const uint16_t *places, int64_t n_rows,
                           int64_t width, double *sums) {
    /* A copy, which no sum can overwrite, may stay in registers. The loops unroll only over a constant count. */
    const double *own[BC_TABLES_AT_ONCE];
    if (n_tables == BC_TABLES_AT_ONCE) {
        for (int table = 0; table < BC_TABLES_AT_ONCE; table++) own[table] = tables[table];
        if (width == 1) bc_add_numbers(own, BC_TABLES_AT_ONCE, places, n_rows, sums);
        else bc_add_vectors(own, BC_TABLES_AT_ONCE, places, n_rows, width, sums);
        return;
    }
    for (int table = 0; table < n_tables; table++, places += BC_MASK_ROWS) {
        own[0] = tables[table];
        if (width == 1) bc_add_numbers(own, 1, places, n_rows, sums);
        else bc_add_vectors(own, 1, places, n_rows, width, sums);
    }
}

#endif
