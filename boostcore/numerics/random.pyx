"""The hashed random numbers of `random.pxd`, for Python."""

import numpy as np

from libc.stdint cimport uint8_t, uint64_t


cpdef uint64_t stream_key(uint64_t seed, Purpose purpose, uint64_t number) noexcept nogil:
    return draw(draw(draw(seed, 0), <uint64_t>purpose), number)


def uniforms(uint64_t key, Py_ssize_t count):
    """Return the first `count` draws of a stream, in [0, 1)."""
    result = np.empty(count)
    cdef double[::1] draws = result
    cdef Py_ssize_t number
    with nogil:
        for number in range(count):
            draws[number] = uniform(key, number)
    return result


def are_drawn(uint64_t key, numbers, double chance):
    """Return whether each draw is below `chance`. `numbers` has the draws' numbers, or is a count of the first."""
    cdef const Py_ssize_t[::1] listed = numbers if isinstance(numbers, np.ndarray) else None
    cdef Py_ssize_t i, count = numbers if listed is None else listed.shape[0]
    cdef const Py_ssize_t* number_of = &listed[0] if listed is not None and count else NULL
    cdef uint8_t[::1] flags = np.empty(count, np.uint8)
    cdef uint8_t* is_drawn = &flags[0] if count else NULL
    with nogil:
        for i in range(count):
            is_drawn[i] = uniform(key, i if number_of == NULL else number_of[i]) < chance
    return flags.base.view(bool)


def uniforms_at(uint64_t key, const Py_ssize_t[::1] numbers):
    """Return the draws with these numbers."""
    result = np.empty(numbers.shape[0])
    cdef double[::1] draws = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(numbers.shape[0]):
            draws[i] = uniform(key, numbers[i])
    return result
