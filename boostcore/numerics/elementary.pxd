# exp, log and rounding from additions, multiplications and bit casts alone. libm's versions cannot be vectorised,
# and their last bit depends on the platform and the processor.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from boostcore.runtime.machine cimport bits_of, double_of


cdef extern from *:
    # Adding 1.5 * 2**52 to a number below 2**51 in size leaves its nearest integer in the low bits.
    const double ROUNDER "0x1.8p52"
    # ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
    const double LN2_HEAD "0x1.62e42fp-1"
    const double LN2_TAIL "0x1.df473de6af279p-26"


cdef inline int64_t nearest_integer(double value) noexcept nogil:
    """Round half to even, for sizes below 2**51."""
    return <int64_t>(<uint64_t>bits_of(value + ROUNDER) - <uint64_t>bits_of(ROUNDER))


cdef inline double exact_double(int64_t integer) noexcept nogil:
    """Convert an integer below 2**51 in size. Unlike a cast, this vectorises before AVX-512."""
    return double_of(<int64_t>(<uint64_t>integer + <uint64_t>bits_of(ROUNDER))) - ROUNDER


cdef inline double exp(double x) noexcept nogil:
    """e**x within two units in the last place. x is clipped to ±708, so the result is finite and positive."""
    cdef double clipped = 708.0 if x > 708.0 else x
    clipped = -708.0 if clipped < -708.0 else clipped
    cdef int64_t exponent = nearest_integer(clipped * 1.4426950408889634)
    cdef double k = exact_double(exponent)
    cdef double r = (clipped - k * LN2_HEAD) - k * LN2_TAIL
    # Taylor's series to r**13, in pairs of terms so that the products do not wait for one another.
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800.0))
    cdef double series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    return series * double_of(<int64_t>(<uint64_t>(exponent + 1023) << 52))


cdef inline double log(double x) noexcept nogil:
    """ln x within three units in the last place, for finite x of at least 2**-1022."""
    # x = m * 2**exponent with m between √½ and √2, and ln m = 2 atanh(s).
    cdef int64_t exponent = (bits_of(x) - bits_of(0.7071067811865476)) >> 52
    cdef double m = double_of(bits_of(x) - <int64_t>(<uint64_t>exponent << 52))
    cdef double s = (m - 1.0) / (m + 1.0)
    cdef double series = 0.0
    cdef int term
    for term in range(10):
        series = (series + 1.0 / (21 - 2 * term)) * (s * s)
    cdef double k = exact_double(exponent)
    return k * LN2_HEAD + (2.0 * s + (2.0 * s * series + k * LN2_TAIL))


cdef inline double log1p(double x) noexcept nogil:
    """ln(1 + x) for x >= 0, which keeps the digits of a tiny x."""
    cdef double rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


cdef inline int64_t size_bits(double value) noexcept nogil:
    """Bits that order numbers by their size, with NaN above infinity."""
    return bits_of(fabs(value))
