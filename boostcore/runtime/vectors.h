/* The few vector instructions that no compiler finds by itself, each with a plain loop that gives the same result. */
#ifndef BOOSTCORE_VECTORS_H
#define BOOSTCORE_VECTORS_H

#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* Two words that one instruction adds. */
typedef uint64_t bc_pair __attribute__((vector_size(16), aligned(8), may_alias));

static inline void bc_add_pair(uint64_t *cell, uint64_t first, uint64_t second) {
    *(bc_pair *)cell += (bc_pair){first, second};
}

/* Four integers that one or two instructions add. */
typedef int64_t bc_quad __attribute__((vector_size(32), aligned(8), may_alias));

static inline void bc_add_quad(int64_t *cell, const int64_t *addend) { *(bc_quad *)cell += *(const bc_quad *)addend; }

/* found[i] is not zero where bit bytes[i] of the 256-bit set is 1. */
static inline void bc_test_bits(const uint8_t *set, const uint8_t *bytes, int64_t count, uint8_t *found) {
    int64_t i = 0;
#if defined(__AVX2__)
    const __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set));
    const __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(set + 16)));
    const __m256i powers = _mm256_set1_epi64x((long long)0x8040201008040201ULL);
    for (; i + 32 <= count; i += 32) {
        __m256i byte = _mm256_loadu_si256((const __m256i *)(bytes + i));
        __m256i place = _mm256_and_si256(_mm256_srli_epi16(byte, 3), _mm256_set1_epi8(15));
        __m256i eight = _mm256_blendv_epi8(_mm256_shuffle_epi8(low, place), _mm256_shuffle_epi8(high, place), byte);
        __m256i bit = _mm256_shuffle_epi8(powers, _mm256_and_si256(byte, _mm256_set1_epi8(7)));
        _mm256_storeu_si256((__m256i *)(found + i), _mm256_and_si256(eight, bit));
    }
#endif
    for (; i < count; i++) found[i] = set[bytes[i] >> 3] & (1 << (bytes[i] & 7));
}

/* Of `count` items, append those whose flag is set to `chosen` and the others to `rest`; return how many were chosen.
   Both outputs need room for `count` items. `chosen` may lie at or before `items` in the same array. */
#define BC_SEPARATE_TAIL(type)                 \
    for (; i < count; i++) {                   \
        type item = items[i];                  \
        chosen[n_chosen] = item;               \
        rest[i - n_chosen] = item;             \
        n_chosen += flags[i] != 0;             \
    }                                          \
    return n_chosen;

static inline int64_t bc_separate_words(const uint64_t *items, const uint8_t *flags, int64_t count, uint64_t *chosen,
                                        uint64_t *rest) {
    int64_t i = 0, n_chosen = 0;
#if defined(__AVX512F__)
    for (; i + 8 <= count; i += 8) {
        __m128i flag = _mm_loadl_epi64((const __m128i *)(flags + i));
        __mmask8 mask = (__mmask8)_mm_test_epi8_mask(flag, flag);
        __m512i item = _mm512_loadu_si512(items + i);
        _mm512_storeu_si512(chosen + n_chosen, _mm512_mask_compress_epi64(item, mask, item));
        _mm512_storeu_si512(rest + i - n_chosen, _mm512_mask_compress_epi64(item, (__mmask8)~mask, item));
        n_chosen += __builtin_popcount(mask);
    }
#endif
    BC_SEPARATE_TAIL(uint64_t)
}

static inline int64_t bc_separate_rows(const uint16_t *items, const uint8_t *flags, int64_t count, uint16_t *chosen,
                                       uint16_t *rest) {
    int64_t i = 0, n_chosen = 0;
#if defined(__AVX512F__)
    for (; i + 16 <= count; i += 16) {
        __m128i flag = _mm_loadu_si128((const __m128i *)(flags + i));
        __mmask16 mask = _mm_test_epi8_mask(flag, flag);
        __m512i item = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(items + i)));
        __m256i first = _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32(item, mask, item));
        __m256i second = _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32(item, (__mmask16)~mask, item));
        _mm256_storeu_si256((__m256i *)(chosen + n_chosen), first);
        _mm256_storeu_si256((__m256i *)(rest + i - n_chosen), second);
        n_chosen += __builtin_popcount(mask);
    }
#endif
    BC_SEPARATE_TAIL(uint16_t)
}

#endif
