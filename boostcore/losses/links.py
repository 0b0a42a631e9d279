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

    def __init__(self, name: str) -> None:
        self.classifies = name not in ("identity", "log", "sorted")
        self.gives_probabilities = self.classifies and name != "margins"
        # The response is the scores as they stand.
        self.keeps_scores = name in ("identity", "shares", "margins")
        # Adding to a score multiplies the prediction, which is then never negative.
        self.is_multiplicative = name == "log"
        self.sorts_outputs = name == "sorted"
        # There is a score a class, and only the differences between them matter.
        self.couples_outputs = name == "softmax"
        # What turns the scores into log odds, if anything does.
        self.log_odds_factor = {"logistic": 1.0, "softmax": 1.0, "votes": 2.0}.get(name)
        # A label is read off the scores. Votes can be too small to show in their probabilities.
        self.labels_from_scores = name in ("votes", "margins")

    def takes(self, n_outputs: int) -> bool:
        return self is not (Link.LOGISTIC if n_outputs > 1 else Link.SOFTMAX)

    def apply(self, scores: np.ndarray, n_threads: int = 1) -> None:
        """Turn contiguous raw scores of shape (outputs, rows) into responses, in place."""
        if self.is_multiplicative:
            np.copyto(scores, portable_exp(scores))
        elif self.sorts_outputs:
            scores.sort(axis=0)
        elif self.log_odds_factor is not None:
            if self.log_odds_factor != 1:
                scores *= self.log_odds_factor
            to_probabilities(scores, n_threads)
