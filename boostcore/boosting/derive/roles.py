"""Finds the inputs that call for care, which a sample of the rows would not show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostcore.boosting.derive.source import Source
from boostcore.data.rows.details import Details
from boostcore.data.rows.rows import Rows
from boostcore.derived.recipes import Key

_SURVEYED_ROWS = 2**13
# In the rows' order, a clock moves this many times as often one way as the other. In a panel it also starts again.
_MIN_STEADINESS = 4


@dataclass(frozen=True)
class InputRoles:
    """Positions of inputs.

    Attributes
    ----------
    free_text : those in which most of the filled cells are too rare to be categories. Only their words are read.
    clocks : those that the rows come in the order of, and under a forward `cv` all dates. Such rows are a history to
        forecast from, and a statistic of one of its periods would mislead about the next.
    """

    free_text: frozenset[int]
    clocks: frozenset[int]

    @classmethod
    def of(cls, source: Source, details: Details) -> Self:
        """`details` has all of the texts, also those that have no vocabulary."""
        dates = details.seconds if source.setting.in_time_order else ()
        free_text = [at for at in details.texts if _is_free_text(at, source, details)]
        return cls(
            frozenset(free_text), frozenset([*dates, *in_order(source.rows, list(source.setting.binning.thresholds))])
        )


def _is_free_text(feature: int, source: Source, details: Details) -> bool:
    texts = details.texts[feature]
    is_filled = np.array([bool(cell.strip()) for cell in texts.corpus.cells], bool)
    n_filled = source.comm.allreduce_sum(np.count_nonzero(is_filled[source.rows.of_originals(texts.cell_of_row)]))
    return bool(2 * source.category_rows(Key(feature)).sum() < n_filled)


def in_order(rows: Rows, ordered: list[int]) -> list[int]:
    """Return those of some inputs whose bins keep rising, or keep falling, through the first rows."""
    if not ordered:
        return []
    own, shard = rows.shard.take(np.arange(min(rows.shard.n_rows, _SURVEYED_ROWS)))
    first_rows, found = rows.columns.take(own), []
    by_input = shard.allgather(np.array([first_rows.column(at) for at in ordered], np.int16))
    for at, bins in zip(ordered, by_input, strict=True):
        moves = np.diff(bins[bins > 0])
        fewer, more = sorted([np.count_nonzero(moves > 0), np.count_nonzero(moves < 0)])
        found += [at] * bool(more >= _MIN_STEADINESS * fewer)
    return found
