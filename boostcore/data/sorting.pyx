"""Sorts floats a byte at a time.

NumPy's sort can be somewhat faster, but on Zen 4 it picks slow instructions, and takes three or four times as long.
"""

import numpy as np

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from boostcore.runtime.widths cimport row_t

ctypedef fused bits_t:
    uint32_t
    uint64_t


def sorted_numbers(values):
    """Return the values that are not NaN, ascending, as a new array of float64."""
    numbers = values[values == values].astype(np.float32 if np.can_cast(values.dtype, "f4") else np.float64, copy=False)
    bits = numbers.view(f"u{numbers.itemsize}")
    if len(bits) and bits.itemsize == 4:
        sort_bits[uint32_t](bits, np.empty_like(bits))
    elif len(bits):
        sort_bits[uint64_t](bits, np.empty_like(bits))
    return numbers.astype(np.float64, copy=False)


cdef int sort_bits(bits_t[::1] bits, bits_t[::1] spare) except -1:
    cdef bits_t* source = &bits[0]
    cdef bits_t* target = &spare[0]
    cdef bits_t key, sign = (<bits_t>1) << (8 * sizeof(bits_t) - 1)
    cdef row_t places[8][256]
    cdef row_t i, byte, digit, below
    with nogil:
        memset(places, 0, sizeof(places))
        for i in range(bits.shape[0]):
            # With these bits flipped, integers are in the order of their floats.
            key = source[i] = ~source[i] if source[i] & sign else source[i] | sign
            for byte in range(<row_t>sizeof(bits_t)):
                places[byte][(key >> 8 * byte) & 255] += 1
        for byte in range(<row_t>sizeof(bits_t)):
            if places[byte][(source[0] >> 8 * byte) & 255] == bits.shape[0]:
                continue
            below = 0
            for digit in range(256):
                places[byte][digit], below = below, below + places[byte][digit]
            for i in range(bits.shape[0]):
                key = source[i]
                digit = (key >> 8 * byte) & 255
                target[places[byte][digit]] = key
                places[byte][digit] += 1
            source, target = target, source
        for i in range(bits.shape[0]):
            bits[i] = source[i] ^ sign if source[i] & sign else ~source[i]
    return 0
