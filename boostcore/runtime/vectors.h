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

/* Replace each of `count` words or pairs, a multiple of four, by the sum of those up to it. */
static inline void bc_running_words(uint64_t *words, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i += 4)
        for (int j = 0; j < 4; j++) words[i + j] = sum += words[i + j];
}

static inline void bc_running_pairs(uint64_t *words, int64_t count) {
    bc_pair sum = {0, 0}, *pairs = (bc_pair *)words;
    for (int64_t i = 0; i < count; i += 4)
        for (int j = 0; j < 4; j++) pairs[i + j] = sum += pairs[i + j];
}

#if defined(__AVX2__)
/* Four integers below 2**51 in size, as doubles: AVX2 has no instruction for it. */
static inline __m256d bc_exact_doubles(__m256i integers) {
    const __m256d rounder = _mm256_set1_pd(0x1.8p52);
    return _mm256_sub_pd(_mm256_castsi256_pd(_mm256_add_epi64(integers, _mm256_castpd_si256(rounder))), rounder);
}
#endif

/* Clear `count` pairs, a multiple of four, and write their running sums as three runs of doubles: the first words, and
   the second words above and below `low_bits`. */
static inline void bc_drain_pairs(uint64_t *words, int64_t count, int low_bits, double *firsts, double *highs,
                                  double *lows) {
    const uint64_t low_mask = (1ULL << low_bits) - 1;
    bc_pair sum = {0, 0}, *pairs = (bc_pair *)words;
#if defined(__AVX2__)
    for (int64_t i = 0; i < count; i += 4) {
        __m128i sums[4];
        for (int j = 0; j < 4; j++) sums[j] = (__m128i)(sum += pairs[i + j]);
        for (int j = 0; j < 4; j += 2) _mm256_storeu_si256((__m256i *)(pairs + i + j), _mm256_setzero_si256());
        const __m256i even = _mm256_set_m128i(sums[2], sums[0]), odd = _mm256_set_m128i(sums[3], sums[1]);
        const __m256i second = _mm256_unpackhi_epi64(even, odd);
        _mm256_storeu_pd(firsts + i, bc_exact_doubles(_mm256_unpacklo_epi64(even, odd)));
        _mm256_storeu_pd(highs + i, bc_exact_doubles(_mm256_srli_epi64(second, low_bits)));
        _mm256_storeu_pd(lows + i, bc_exact_doubles(_mm256_and_si256(second, _mm256_set1_epi64x(low_mask))));
    }
#else
    for (int64_t i = 0; i < count; i++) {
        sum += pairs[i];
        pairs[i] = (bc_pair){0, 0};
        firsts[i] = (int64_t)sum[0], highs[i] = (int64_t)(sum[1] >> low_bits), lows[i] = (int64_t)(sum[1] & low_mask);
    }
#endif
}

/* How many of sixteen ascending numbers are below `value`. */
static inline int64_t bc_count_below(const double *sixteen, double value) {
#if defined(__AVX512F__)
    const __m512d all = _mm512_set1_pd(value);
    return __builtin_popcount(_mm512_kunpackb(_mm512_cmp_pd_mask(all, _mm512_loadu_pd(sixteen), _CMP_GT_OQ),
                                              _mm512_cmp_pd_mask(all, _mm512_loadu_pd(sixteen + 8), _CMP_GT_OQ)));
#elif defined(__AVX2__)
    const __m256d all = _mm256_set1_pd(value);
    __m256i below[4];
    for (int part = 0; part < 4; part++)
        below[part] = _mm256_castpd_si256(_mm256_cmp_pd(all, _mm256_loadu_pd(sixteen + 4 * part), _CMP_GT_OQ));
    __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(below[0], below[1]), _mm256_packs_epi32(below[2], below[3]));
    return __builtin_popcount((unsigned)_mm256_movemask_epi8(packed)) >> 1;
#else
    const int64_t quarter = 4 * ((sixteen[3] < value) + (sixteen[7] < value) + (sixteen[11] < value));
    const double *four = sixteen + quarter;
    return quarter + (four[0] < value) + (four[1] < value) + (four[2] < value) + (four[3] < value);
#endif
}

static inline int64_t bc_count_below_single(const float *sixteen, float value) {
#if defined(__AVX512F__)
    return __builtin_popcount(_mm512_cmp_ps_mask(_mm512_set1_ps(value), _mm512_loadu_ps(sixteen), _CMP_GT_OQ));
#elif defined(__AVX2__)
    const __m256 all = _mm256_set1_ps(value);
    const __m256i first = _mm256_castps_si256(_mm256_cmp_ps(all, _mm256_loadu_ps(sixteen), _CMP_GT_OQ));
    const __m256i second = _mm256_castps_si256(_mm256_cmp_ps(all, _mm256_loadu_ps(sixteen + 8), _CMP_GT_OQ));
    return __builtin_popcount((unsigned)_mm256_movemask_epi8(_mm256_packs_epi32(first, second))) >> 1;
#else
    const int64_t quarter = 4 * ((sixteen[3] < value) + (sixteen[7] < value) + (sixteen[11] < value));
    const float *four = sixteen + quarter;
    return quarter + (four[0] < value) + (four[1] < value) + (four[2] < value) + (four[3] < value);
#endif
}

typedef double bc_four_doubles __attribute__((vector_size(32), aligned(8), may_alias));

/* sums[i] += table[places[i]], from a table of `length` entries. A short one is held in registers. */
static inline void bc_add_looked_up(const double *table, int64_t length, const int32_t *places, int64_t count,
                                    double *sums) {
    int64_t i = 0;
#if defined(__AVX512F__)
    if (length <= 32) {
        const uint64_t present = (1ULL << length) - 1;
        __m512d parts[4];
        for (int part = 0; part < 4; part++)
            parts[part] = _mm512_maskz_loadu_pd((__mmask8)(present >> 8 * part), table + 8 * part);
        for (; i + 8 <= count; i += 8) {
            __m512i place = _mm512_cvtepi32_epi64(_mm256_loadu_si256((const __m256i *)(places + i)));
            __m512d found = _mm512_mask_blend_pd(_mm512_test_epi64_mask(place, _mm512_set1_epi64(16)),
                                                 _mm512_permutex2var_pd(parts[0], place, parts[1]),
                                                 _mm512_permutex2var_pd(parts[2], place, parts[3]));
            _mm512_storeu_pd(sums + i, _mm512_add_pd(_mm512_loadu_pd(sums + i), found));
        }
    }
#endif
    for (; i + 4 <= count; i += 4)
        *(bc_four_doubles *)(sums + i) +=
            (bc_four_doubles){table[places[i]], table[places[i + 1]], table[places[i + 2]], table[places[i + 3]]};
    for (; i < count; i++) sums[i] += table[places[i]];
}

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

#if defined(__AVX2__)
/* Which of four flags are not set, as bits. */
static inline int bc_unset_of_four(const uint8_t *flags) {
    /* Not _mm_loadu_si32: GCC 10 lacks it, and GCC 11.2 loads into the wrong end of the vector (GCC bug 99754). */
    int32_t four;
    memcpy(&four, flags, sizeof four);
    return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_cvtsi32_si128(four), _mm_setzero_si128())) & 15;
}

/* The shuffle that brings to the front those of four items whose bit is set: a byte for each half of an item. */
static inline __m128i bc_to_front(int bits) {
    static const uint64_t halves[16] = {
        0x0, 0x0100, 0x0302, 0x03020100,
        0x0504, 0x05040100, 0x05040302, 0x050403020100,
        0x0706, 0x07060100, 0x07060302, 0x070603020100,
        0x07060504, 0x070605040100, 0x070605040302, 0x0706050403020100,
    };
    return _mm_loadl_epi64((const __m128i *)&halves[bits]);
}
#endif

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
#elif defined(__AVX2__)
    for (; i + 4 <= count; i += 4) {
        const int unset = bc_unset_of_four(flags + i);
        __m256i item = _mm256_loadu_si256((const __m256i *)(items + i));
        __m256i first = _mm256_permutevar8x32_epi32(item, _mm256_cvtepu8_epi32(bc_to_front(unset ^ 15)));
        __m256i second = _mm256_permutevar8x32_epi32(item, _mm256_cvtepu8_epi32(bc_to_front(unset)));
        _mm256_storeu_si256((__m256i *)(chosen + n_chosen), first);
        _mm256_storeu_si256((__m256i *)(rest + i - n_chosen), second);
        n_chosen += __builtin_popcount(unset ^ 15);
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
#elif defined(__AVX2__)
    for (; i + 4 <= count; i += 4) {
        const int unset = bc_unset_of_four(flags + i);
        __m128i item = _mm_loadl_epi64((const __m128i *)(items + i));
        _mm_storel_epi64((__m128i *)(chosen + n_chosen), _mm_shuffle_epi8(item, bc_to_front(unset ^ 15)));
        _mm_storel_epi64((__m128i *)(rest + i - n_chosen), _mm_shuffle_epi8(item, bc_to_front(unset)));
        n_chosen += __builtin_popcount(unset ^ 15);
    }
#endif
    BC_SEPARATE_TAIL(uint16_t)
}

/* Both at once, which under AVX2 finds each shuffle only once. */
static inline int64_t bc_separate_both(const uint16_t *rows, const uint64_t *words, const uint8_t *flags, int64_t count,
                                       uint16_t *chosen_rows, uint64_t *chosen_words, uint16_t *rest_rows,
                                       uint64_t *rest_words) {
    int64_t i = 0, n_chosen = 0;
#if defined(__AVX2__) && !defined(__AVX512F__)
    while (i + 32 <= count) {
        const __m256i flag = _mm256_loadu_si256((const __m256i *)(flags + i));
        uint32_t unset = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(flag, _mm256_setzero_si256()));
        for (int quarter = 0; quarter < 8; quarter++, unset >>= 4, i += 4) {
            const __m128i first = bc_to_front(~unset & 15), second = bc_to_front(unset & 15);
            const __m128i row = _mm_loadl_epi64((const __m128i *)(rows + i));
            const __m256i word = _mm256_loadu_si256((const __m256i *)(words + i));
            _mm_storel_epi64((__m128i *)(chosen_rows + n_chosen), _mm_shuffle_epi8(row, first));
            _mm_storel_epi64((__m128i *)(rest_rows + i - n_chosen), _mm_shuffle_epi8(row, second));
            _mm256_storeu_si256((__m256i *)(chosen_words + n_chosen),
                                _mm256_permutevar8x32_epi32(word, _mm256_cvtepu8_epi32(first)));
            _mm256_storeu_si256((__m256i *)(rest_words + i - n_chosen),
                                _mm256_permutevar8x32_epi32(word, _mm256_cvtepu8_epi32(second)));
            n_chosen += __builtin_popcount(~unset & 15);
        }
    }
#endif
    bc_separate_words(words + i, flags + i, count - i, chosen_words + n_chosen, rest_words + i - n_chosen);
    return n_chosen + bc_separate_rows(rows + i, flags + i, count - i, chosen_rows + n_chosen, rest_rows + i - n_chosen);
}

#endif
