"""Random numbers as a hash of where they are used, and the checksum of a table by the same hash."""

import struct

BINNING, VALIDATION, FOLDS, SUBSAMPLE, SPLIT_SAMPLE, FEATURES, BOOTSTRAP, RESAMPLE = range(1, 9)
ROW_ORDER, CROSS_VALIDATION, SPLIT_NOISE, CLASS_MIX = range(10, 14)


def draw(key: int, number: int) -> int:
    """Output `number` of the SplitMix64 generator started at `key`."""
    state = (key + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def uniform(key: int, number: int) -> float:
    return (draw(key, number) >> 12) / 2**52


def stream_key(seed: int, purpose: int, number: int) -> int:
    return draw(draw(draw(seed, 0), purpose), number)


def draw_features(key: int, n_wanted: int, n_features: int) -> list[int]:
    """Shuffle the first `n_wanted` places, and return them in order."""
    features = list(range(n_features))
    for place in range(n_wanted):
        other = place + draw(key, place) % (n_features - place)
        features[place], features[other] = features[other], features[place]
    return sorted(features[:n_wanted])


def digest_rows(rows: list[list[float]], numbers: list[int]) -> int:
    total = 0
    for row, number in zip(rows, numbers, strict=True):
        for column, value in enumerate(row):
            (bits,) = struct.unpack("<Q", struct.pack("<d", value))
            total += (draw(0, number) | 1) * (draw(1, column) | 1) * (bits ^ (bits >> 32))
    return total % 2**64
