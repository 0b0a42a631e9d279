"""Links, which turn raw scores into the response. A model file stores its link's name."""

from enum import StrEnum

import numpy as np

from boostcore.losses.probabilities import to_probabilities
from boostcore.numerics.elementary import portable_exp


class Link(StrEnum):
    """What a model's scores are. `Link(name)` finds one by name."""

    IDENTITY = "identity"  # the prediction itself
    LOG = "log"  # the log of the prediction
    SORTED = "sorted"  # quantiles, which are sorted so that they do not cross
    LOGISTIC = "logistic"  # the log odds of the second of two classes
    SOFTMAX = "softmax"  # the log of each class's probability, plus any constant
    VOTES = "votes"  # half the scores of LOGISTIC or SOFTMAX
    PROBABILITIES = "shares"  # probabilities already
    MARGINS = "margins"  # scores that give a class but no probability

    @property
    def classifies(self) -> bool:
        return self not in (Link.IDENTITY, Link.LOG, Link.SORTED)

    @property
    def gives_probabilities(self) -> bool:
        return self.classifies and self is not Link.MARGINS

    @property
    def is_multiplicative(self) -> bool:
        """Whether adding to a score multiplies the prediction, which is then never negative."""
        return self is Link.LOG

    @property
    def couples_outputs(self) -> bool:
        """Whether there is a score a class, and only the differences between them matter."""
        return self is Link.SOFTMAX

    @property
    def sorts_outputs(self) -> bool:
        return self is Link.SORTED

    @property
    def keeps_scores(self) -> bool:
        """Whether the response is the scores as they stand."""
        return self in (Link.IDENTITY, Link.PROBABILITIES, Link.MARGINS)

    @property
    def log_odds_factor(self) -> float | None:
        """What turns the scores into log odds, or None if nothing does."""
        return {Link.LOGISTIC: 1.0, Link.SOFTMAX: 1.0, Link.VOTES: 2.0}.get(self)

    @property
    def labels_from_scores(self) -> bool:
        """Whether a label is read off the scores. Votes can be too small to show in their probabilities."""
        return self in (Link.VOTES, Link.MARGINS)

    def takes(self, n_outputs: int) -> bool:
        return self is not (Link.LOGISTIC if n_outputs > 1 else Link.SOFTMAX)

    def apply(self, scores: np.ndarray, n_threads: int = 1) -> None:
        """Turn contiguous raw scores of shape (outputs, rows) into responses, in place."""
        match self:
            case "log":
                np.copyto(scores, portable_exp(scores))
            case "sorted":
                scores.sort(axis=0)
            case "logistic" | "softmax":
                to_probabilities(scores, n_threads)
            case "votes":
                scores *= 2
                to_probabilities(scores, n_threads)
