"""Compresses an array of numbers, and bounds what a compressed one may unpack to.

The numbers' first bytes come first, then their second bytes, and so on. Most of these *planes* are either noise or
nearly constant, so runs and a Huffman code take what there is to take, far faster than a search for repeats would.
"""

import zlib

import numpy as np

from boostcore.checks.validators import require
from boostcore.limits import MAX_COMPRESSION

# A bare deflate stream, since the archive has a checksum of its own.
_NO_WRAPPER = -zlib.MAX_WBITS
_SAMPLED_BYTES, _COMMON_FRACTION = 4096, 0.01


def compress(values: np.ndarray) -> bytes:
    """Take a contiguous array. If it shrinks further than a reader allows, the result is padded with zeros."""
    coder, copier = zlib.compressobj(wbits=_NO_WRAPPER, strategy=zlib.Z_RLE), zlib.compressobj(0, wbits=_NO_WRAPPER)
    parts = []
    for plane in values.reshape(-1, 1).view(np.uint8).T:
        deflater = copier if _is_noise(plane) else coder
        # After a full flush a stream refers to nothing before, so the parts of the two join into one.
        parts += [deflater.compress(plane.copy().data), deflater.flush(zlib.Z_FULL_FLUSH)]
    return b"".join([*parts, coder.flush()]).ljust(-(-values.nbytes // MAX_COMPRESSION), b"\0")


def _is_noise(plane: np.ndarray) -> bool:
    """Whether no byte is common in it. To code it would then take long, and save next to nothing."""
    sample = plane[:: len(plane) // _SAMPLED_BYTES | 1]
    return bool(np.bincount(sample, minlength=1).max() < _COMMON_FRACTION * len(sample))


def decompress(content: bytes, count: int, dtype: np.dtype, name: str) -> np.ndarray:
    """Return `count` numbers. `name` is the array's, for the error."""
    n_bytes, inflater = count * dtype.itemsize, zlib.decompressobj(_NO_WRAPPER)
    require(0 <= n_bytes <= MAX_COMPRESSION * len(content), f"the size of {name}")
    try:
        unpacked = inflater.decompress(content, n_bytes + 1)
    except zlib.error as error:
        raise ValueError(f"its {name} cannot be decompressed") from error
    require(len(unpacked) == n_bytes and inflater.eof, f"the size of {name}")
    by_number = np.empty((count, dtype.itemsize), np.uint8)
    for place, plane in enumerate(np.frombuffer(unpacked, np.uint8).reshape(dtype.itemsize, count)):
        by_number[:, place] = plane
    return by_number.view(dtype)[:, 0]
