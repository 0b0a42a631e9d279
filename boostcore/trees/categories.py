"""Turns category codes into bins.

A column with few categories is split into sets, and its codes are its bins. One with many would overfit that way,
so its categories are ordered once by a target statistic: the smoothed Newton step of each from the starting score.
A training row's statistic comes from the other folds only, or its own target would leak into its feature.
"""

from dataclasses import dataclass

import numpy as np

from boostcore.data.binned import threshold_sample
from boostcore.data.binning import MAX_BINS, Binner, empty_bins
from boostcore.data.cells import Cells
from boostcore.data.thresholds import choose_thresholds
from boostcore.runtime import team
from boostcore.runtime.hashing import Purpose, stream_key
from boostcore.runtime.share import Share
from boostcore.runtime.sums import sum_by_group, summarise
from boostcore.schema import MISSING_CODE

MAX_SET_CATEGORIES = 32
N_FOLDS = 5
PRIOR_ROWS = 20


@dataclass(frozen=True, eq=False)
class RankedCategories:
    """The bin of each training row, and for every other row the bin of each code."""

    training_bins: np.ndarray
    bin_of_code: np.ndarray
    n_bins: int


def max_set_categories(n_rows: int, symmetric: bool) -> int:
    """A symmetric tree chooses each set on all of the rows, so it can afford a category for every hundred."""
    return min(max(n_rows // 100, MAX_SET_CATEGORIES), MAX_BINS) if symmetric else MAX_SET_CATEGORIES


class Folds:
    """The fold of each row, and the rows from which the thresholds between ranks are chosen."""

    def __init__(self, share: Share, seed: int) -> None:
        self.of_row = (share.uniforms(stream_key(seed, Purpose.FOLDS, 0)) * N_FOLDS).astype(np.intp)
        self.sample = threshold_sample(share)


def rank_categories(
    codes: np.ndarray, n_codes: int, folds: Folds, gradients: np.ndarray, hessians: np.ndarray, max_bins: int
) -> RankedCategories:
    groups = folds.of_row * n_codes + codes
    by_fold = np.stack([
        sum_by_group(gradients, groups, N_FOLDS * n_codes),
        sum_by_group(hessians, groups, N_FOLDS * n_codes),
        team.total(np.bincount(groups, minlength=N_FOLDS * n_codes)),
    ]).reshape(3, N_FOLDS, n_codes)  # fmt: skip
    total = by_fold.sum(axis=1, keepdims=True)
    # One table for each fold, without that fold, and last the table of all the rows.
    gradient, hessian, count = np.concatenate([total - by_fold, total], axis=1)
    steps = -gradient / (hessian + PRIOR_ROWS * summarise(hessians).size / total[2].sum())
    # A category that a table has not seen goes the way of a missing one.
    steps = np.where(count > 0, steps, steps[:, [MISSING_CODE]]).ravel()

    sampled = steps[groups if folds.sample is None else groups[folds.sample]]
    thresholds = team.decide(lambda parts: choose_thresholds(np.concatenate(parts), max_bins), sampled)
    bins = empty_bins(1, len(steps))
    Binner([0], [thresholds]).bin_cells(Cells([steps]), bins, 1)
    return RankedCategories(bins[0][groups], bins[0][-n_codes:], len(thresholds) + 2)
