"""Reads from an XGBoost document how its model takes a table: the categories' labels, and what counts as missing."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from boostcore.checks.validators import require
from boostcore.interop.importers.float32 import last_rounding_to, to_float32
from boostcore.interop.importers.xgboost_document import Document, Release, read_numbers
from boostcore.schema import Category, Dialect, Library

# Earlier releases may have damaged a list that has a label outside ASCII, as `data/tables/damaged_labels.py` describes.
_KEEPS_ALL_TEXT = (3, 4)
# XGBoost's numbers for the types of integer labels. UBJSON has no wide unsigned types, and holds them as signed.
_LABEL_TYPES = dict(enumerate(["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"], start=9))


def read_dialect(
    model: Document, release: Release, n_features: int, marker: float | None, start: np.ndarray
) -> Dialect:
    """`marker` is the number that means a missing value, and `start` the base score before the link."""
    lists = model["cats"]["enc"] if "cats" in model else []
    require(len(lists) in (0, n_features), "its lists of categories")
    labels: dict[int, tuple[Category, ...]] = {}
    spellings, lengths = {}, {}
    for position, stored in enumerate(lists):
        values = read_numbers(stored, "values", None, int)
        if "offsets" not in stored:
            labels[position] = tuple(values.astype(_LABEL_TYPES[stored["type"]]).tolist())
        elif len(offsets := read_numbers(stored, "offsets", None, int)):
            text = values.astype(np.uint8).tobytes()
            in_order = offsets[0] == 0 and offsets[-1] == len(text) and (offsets[1:] >= offsets[:-1]).all()
            require(in_order, "its lists of categories")
            words = _split(text, offsets.tolist()) if text.isascii() or release >= _KEEPS_ALL_TEXT else None
            if words is None:
                spellings[position], lengths[position] = text.decode(errors="ignore"), tuple(np.diff(offsets).tolist())
            else:
                labels[position] = words
    missing = {} if marker is None or math.isnan(marker) else dict.fromkeys(range(n_features), _rounding_to(marker))
    return Dialect(
        Library.XGBOOST,
        labels=labels,
        spellings=spellings,
        label_lengths=lengths,
        missing=missing,
        base_score=tuple(start.tolist()),
    )


def _split(text: bytes, offsets: Sequence[int]) -> tuple[str, ...] | None:
    """Return None if a label ends within a character, as when an old model was only saved again by a later release."""
    try:
        return tuple(text[start:stop].decode() for start, stop in itertools.pairwise(offsets))
    except UnicodeDecodeError:
        return None


def _rounding_to(marker: float) -> tuple[float, float]:
    """Return the least and the greatest float64 that XGBoost takes for the marker of a missing value."""
    single = to_float32(np.array([marker], float))
    return -float(last_rounding_to(-single)[0]), float(last_rounding_to(single)[0])
