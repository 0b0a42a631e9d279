"""The checksum of a table's rows."""

import struct

from boostcore.reference.randomness import draw


def digest_rows(rows: list[list[float]], numbers: list[int]) -> int:
    total = 0
    for row, number in zip(rows, numbers, strict=True):
        for column, value in enumerate(row):
            (bits,) = struct.unpack("<Q", struct.pack("<d", value))
            total += (draw(0, number) | 1) * (draw(1, column) | 1) * (bits ^ (bits >> 32))
    return total % 2**64
