"""AdaBoost for two classes, written on `boostcore.kernels`, beside the estimator that does the same.

Usage: python docs/examples/adaboost_on_kernels.py
"""

import numpy as np

import boostcore
from boostcore import kernels


def fit(bins: np.ndarray, labels: np.ndarray, n_rounds: int) -> list[tuple[float, kernels.Stump]]:
    log_weights, weights, committee = np.zeros(len(labels)), np.ones(len(labels)), []
    for _ in range(n_rounds):
        stump = kernels.best_stump(bins, labels, weights)
        if stump.error == 0:
            return [(1.0, stump)]
        if stump.error >= 0.5:
            break
        alpha = np.log((1 - stump.error) / stump.error) / 2
        committee.append((alpha, stump))
        log_weights, weights = kernels.reweight(log_weights, stump.predict(bins) != labels, 2 * alpha)
    return committee


def vote(committee: list[tuple[float, kernels.Stump]], bins: np.ndarray) -> np.ndarray:
    return sum((alpha * (2 * stump.predict(bins) - 1) for alpha, stump in committee), np.zeros(len(bins)))


def main() -> None:
    X, X_test = np.random.default_rng(0).normal(size=(2, 2000, 4))
    y, y_test = ((each**2).sum(axis=1) > 3.4 for each in (X, X_test))

    bins, thresholds = kernels.bin_columns(X)
    test_bins, _ = kernels.bin_columns(X_test, thresholds)
    votes = vote(fit(bins, y, n_rounds=200), test_bins)

    estimator = boostcore.AdaBoostClassifier(n_estimators=200, max_bins=255).fit(X, y)
    print(f"Test accuracy on the kernels:   {np.mean((votes > 0) == y_test):.4f}")
    print(f"Test accuracy of the estimator: {estimator.score(X_test, y_test):.4f}")
    print(f"Largest difference of votes:    {np.abs(votes - estimator.decision_function(X_test)).max():.12f}")


if __name__ == "__main__":
    main()
