/* What Cython cannot say: atomics, hints to the processor, CPUID and bit casts. For GCC and Clang. */
#ifndef BOOSTCORE_MACHINE_H
#define BOOSTCORE_MACHINE_H

#include <stdint.h>
#include <string.h>

#define bc_load(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define bc_store(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define bc_exchange(place, value) __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL)
#define bc_increment(place) __atomic_fetch_add(place, 1, __ATOMIC_RELAXED)

static inline int bc_replace(int64_t *place, int64_t expected, int64_t value) {
    return __atomic_compare_exchange_n(place, &expected, value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

#define bc_lowest_bit(word) __builtin_ctzll(word)
#define bc_is_rare(condition) __builtin_expect_with_probability(condition, 0, 0.999)
#define bc_prefetch(address) __builtin_prefetch(address)
/* Into the second-level cache, which can wait for many more lines at once than the first. */
#define bc_prefetch_far(address) __builtin_prefetch(address, 0, 2)
/* GCC takes a function that only prefetches for one that does nothing, and drops the calls to it. */
#define bc_keep_calls() __asm__ volatile("")

/* __builtin_cpu_supports also asks XGETBV whether the operating system saves the wide registers. */
#if defined(__x86_64__)
#define bc_pause() __builtin_ia32_pause()
#define bc_has_avx2() \
    (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt"))
#define bc_has_avx512()                                                                           \
    (bc_has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && \
     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#else
#if defined(__aarch64__)
#define bc_pause() __asm__ volatile("yield")
#else
#define bc_pause() ((void)0)
#endif
#define bc_has_avx2() 0
#define bc_has_avx512() 0
#endif

#if defined(__SANITIZE_THREAD__)
#define BC_FINDING_RACES 1
#else
#define BC_FINDING_RACES 0
#endif

static inline int64_t bc_bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double bc_double_of(int64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
