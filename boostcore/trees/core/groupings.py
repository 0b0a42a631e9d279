"""Keeps the identity of a column's categories, however many they are, in bins of one byte.

A *grouping* gives each category a group, and a split sends a set of groups left. Where the categories are too many for
a group each, there are two or three groupings, and any two categories differ in at least one. So one split can part
them, at any node. None of this looks at the target.
"""

import numpy as np

from boostcore.data.binning.binner import MAX_BINS
from boostcore.schema import MISSING_CODE

# Among more than a few, a category with fewer rows than this has no identity of its own.
MIN_CATEGORY_ROWS = 3


def identity_groupings(counts: np.ndarray) -> list[np.ndarray]:
    """Return from one grouping to three, given the number of rows that have each code.

    The rare categories share group 0 with the missing one. A category that first comes after training takes the missing
    code, and it is the rare ones that show the trees what such a row is like.
    """
    frequent = np.flatnonzero((counts >= MIN_CATEGORY_ROWS) & (np.arange(len(counts)) != MISSING_CODE))
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    ranks = np.arange(len(frequent))
    if len(frequent) <= MAX_BINS:
        groups_by_rank = [ranks]
    else:
        high_digit, low_digit = np.divmod(ranks, MAX_BINS)
        runs = _runs(counts[frequent])
        groups_by_rank = [runs, low_digit]
        if np.bincount(runs).max() > MAX_BINS:
            # A low digit then comes twice in a run. Ranks that also agree in this lie 255² apart, so in other runs.
            groups_by_rank.append((low_digit + high_digit) % MAX_BINS)
    groupings = np.zeros((len(groups_by_rank), len(counts)), np.uint8)
    groupings[:, frequent] = np.array(groups_by_rank) + 1
    return list(groupings)


def _runs(falling_counts: np.ndarray) -> np.ndarray:
    """Cut a ranking into runs, halfway between equal in rows and equal in categories. The largest stand alone."""
    rows_before = (np.cumsum(falling_counts) - falling_counts) / falling_counts.sum()
    categories_before = np.arange(len(falling_counts)) / len(falling_counts)
    return np.unique(((rows_before + categories_before) / 2 * MAX_BINS).astype(np.intp), return_inverse=True)[1]
