# Random numbers are a hash of where they are used, so no thread, page or earlier draw can change them.
# A stream is keyed by (seed, purpose, round or tree); its draws are numbered by row or by node.

from libc.stdint cimport int32_t, int64_t, uint64_t

from boostcore.runtime.machine cimport double_of


cpdef enum Purpose:
    # The numbers shape every model: add new ones at the end.
    BINNING = 1
    VALIDATION = 2
    FOLDS = 3
    SUBSAMPLE = 4
    SPLIT_SAMPLE = 5
    FEATURES = 6
    BOOTSTRAP = 7
    RESAMPLE = 8
    MEMBER_SEED = 9
    ROW_ORDER = 10
    CROSS_VALIDATION = 11
    SPLIT_NOISE = 12
    CLASS_MIX = 13
    COPIES = 14
    DERIVED = 15


cdef inline uint64_t draw(uint64_t key, uint64_t number) noexcept nogil:
    """Output `number` of the SplitMix64 generator started at `key`. It also serves as the key of a substream."""
    cdef uint64_t state = key + (number + 1) * 0x9E3779B97F4A7C15ULL
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBULL
    return state ^ (state >> 31)


cdef inline double uniform(uint64_t key, uint64_t number) noexcept nogil:
    """The draw's top 52 bits as a number in [0, 1)."""
    return double_of(<int64_t>((draw(key, number) >> 12) | 0x3FF0000000000000ULL)) - 1.0


cdef inline void shuffle_next(uint64_t key, int32_t* items, Py_ssize_t place, Py_ssize_t n_items) noexcept nogil:
    """One step of a Fisher-Yates shuffle: bring a random one of the items from `place` on to `place`."""
    cdef Py_ssize_t other = place + draw(key, place) % <uint64_t>(n_items - place)
    items[place], items[other] = items[other], items[place]


cpdef uint64_t stream_key(uint64_t seed, Purpose purpose, uint64_t number) noexcept nogil
