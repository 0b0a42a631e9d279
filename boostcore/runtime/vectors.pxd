from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t


cdef extern from "vectors.h" nogil:
    void add_pair "bc_add_pair"(uint64_t* cell, uint64_t first, uint64_t second)
    void running_words "bc_running_words"(uint64_t* words, int64_t count)
    void running_pairs "bc_running_pairs"(uint64_t* words, int64_t count)
    void drain_pairs "bc_drain_pairs"(
        uint64_t* words, int64_t count, int low_bits, double* firsts, double* highs, double* lows
    )
    void add_looked_up "bc_add_looked_up"(
        const double* table, int64_t length, const int32_t* places, int64_t count, double* sums
    )
    int64_t count_below "bc_count_below"(const double* sixteen, double value)
    int64_t count_below_single "bc_count_below_single"(const float* sixteen, float value)
    void test_bits "bc_test_bits"(const uint8_t* set, const uint8_t* bytes, int64_t count, uint8_t* found)
    int64_t separate_words "bc_separate_words"(
        const uint64_t* items, const uint8_t* flags, int64_t count, uint64_t* chosen, uint64_t* rest
    )
    int64_t separate_rows "bc_separate_rows"(
        const uint16_t* items, const uint8_t* flags, int64_t count, uint16_t* chosen, uint16_t* rest
    )
    int64_t separate_both "bc_separate_both"(
        const uint16_t* rows, const uint64_t* words, const uint8_t* flags, int64_t count,
        uint16_t* chosen_rows, uint64_t* chosen_words, uint16_t* rest_rows, uint64_t* rest_words,
    )
