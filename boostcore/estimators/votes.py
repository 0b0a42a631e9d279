"""The margins of a weighted vote."""

import numpy as np


def vote_margins(votes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the vote for each row's class, given by position, less the highest vote for another."""
    if votes.ndim == 1:
        return votes * (2 * truth - 1)
    is_true = truth[:, None] == np.arange(votes.shape[1])
    return votes[is_true] - np.where(is_true, -np.inf, votes).max(axis=1)
