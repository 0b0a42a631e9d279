"""Lets AdaBoost fit any scikit-learn estimator on resampled rows, in the caller's own container."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from boostcore.data.tables.targets import class_positions
from boostcore.ensembles.adaboost import WeakLearner
from boostcore.ensembles.cart_setup import WeightedRows
from boostcore.ensembles.containers import take_rows
from boostcore.numerics.random import Purpose, stream_key


def black_box_learner(estimator: Any, X: Any, rows: WeightedRows, seed: int) -> WeakLearner:
    X = X if rows.given.kept is None else take_rows(X, rows.given.kept)
    y = rows.targets if rows.task.classes is None else rows.labels

    def fit(times_drawn: np.ndarray, number: int) -> tuple[Any, np.ndarray]:
        key = stream_key(seed, Purpose.MEMBER_SEED, number)
        # Shuffled, since some estimators take the rows in order.
        drawn = np.random.default_rng(key).permutation(np.repeat(np.arange(len(y)), times_drawn.astype(np.intp)))
        # Many classifiers refuse a single class, which a draw can hold.
        one_class = rows.task.classes is not None and np.ptp(rows.targets[drawn]) == 0
        member = DummyClassifier() if one_class else clone(estimator)
        member.set_params(**{name: key % 2**31 for name in member.get_params() if name.endswith("random_state")})
        member.fit(take_rows(X, drawn), y[drawn])
        return member, predict_encoded(member, X, rows.task.classes)

    return fit


def predict_encoded(member: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    """Return a member's numbers, or the positions of its labels."""
    predicted = np.ravel(member.predict(X))
    if classes is not None:
        return class_positions(predicted, classes)
    if not np.isfinite(predicted).all():
        raise ValueError(f"The estimator {member!r} predicted NaN or infinity.")
    return predicted.astype(np.float64)
