from libc.stdint cimport int64_t, uintptr_t

cdef enum:
    CACHE_LINE = 64


cdef extern from "machine.h" nogil:
    # `exchange` and `increment` return the old value. `replace` stores only over `expected`, and says if it did.
    int64_t atomic_load "bc_load"(int64_t* place)
    void atomic_store "bc_store"(int64_t* place, int64_t value)
    int64_t atomic_exchange "bc_exchange"(int64_t* place, int64_t value)
    int64_t atomic_increment "bc_increment"(int64_t* place)
    bint atomic_replace "bc_replace"(int64_t* place, int64_t expected, int64_t value)

    void prefetch "bc_prefetch"(const void* address)
    void prefetch_far "bc_prefetch_far"(const void* address)
    void keep_calls "bc_keep_calls"()
    int lowest_bit "bc_lowest_bit"(unsigned long long word)
    bint is_rare "bc_is_rare"(bint condition)
    void pause "bc_pause"()
    bint has_avx2 "bc_has_avx2"()
    bint has_avx512 "bc_has_avx512"()

    # True in the build for ThreadSanitizer, which sees a race only between tasks that different threads ran.
    const bint FINDING_RACES "BC_FINDING_RACES"

    # Doubles that are not negative are ordered as their bits are, and an integer maximum vectorises.
    int64_t bits_of "bc_bits_of"(double value)
    double double_of "bc_double_of"(int64_t bits)


cdef inline void prefetch_bytes(const void* first, size_t length) noexcept nogil:
    cdef uintptr_t line, start = <uintptr_t>first
    keep_calls()
    for line in range(start // CACHE_LINE, (start + length + CACHE_LINE - 1) // CACHE_LINE if length else 0):
        prefetch_far(<const void*>(line * CACHE_LINE))
