"""Boosts stumps to tell a disc from the square around it, and shows U falling and the margins growing.

U, the sum of the rows' weights, is the mean exponential loss and so bounds the training error. A row's margin is its
label, ±1, times the vote: the margins keep growing after the training error has reached 0.
Usage: python docs/examples/adaboost.py
"""

import numpy as np
from numpy.typing import NDArray

import boostcore

ROUNDS = (1, 3, 10, 30, 100, 300, 1000)


def make_disc(n_rows: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2))
    return X, np.where((X**2).sum(axis=1) < 0.6, 1, -1)


def main() -> None:
    (X, y), (X_test, y_test) = make_disc(300, seed=0), make_disc(2000, seed=1)
    booster = boostcore.AdaBoostClassifier(n_estimators=max(ROUNDS)).fit(X, y)

    # `weight_sums_` holds U before each round, and the final weights give it after the last.
    weight_sums = [*booster.weight_sums_, booster.sample_weights_.sum()]

    print("round         U  training error  test error  least margin  median margin")
    stages = zip(booster.staged_decision_function(X), booster.staged_predict(X_test), strict=True)
    for n_rounds, (votes, predicted) in enumerate(stages, start=1):
        if n_rounds in ROUNDS:
            margins = y * votes
            print(
                f"{n_rounds:5}  {weight_sums[n_rounds]:8.2e}  {np.mean(margins <= 0):14.3f}"
                f"  {np.mean(predicted != y_test):10.3f}  {margins.min():12.2f}  {np.median(margins):13.2f}"
            )


if __name__ == "__main__":
    main()
