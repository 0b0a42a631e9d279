"""Fits iris petal length to sepal width by batch descent, stochastic descent and boosting, beside least squares.

The cost is half the mean squared error. A small constant step on the raw column takes many passes to reach the least
cost; the defaults standardise the column and choose their own step.
Usage: python docs/examples/iris.py
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression

import boostcore


def textbook_descent(n_steps: int) -> boostcore.GradientDescentRegressor:
    """θ ← θ − 0.01 ∇J, from θ = 0."""
    return boostcore.GradientDescentRegressor(
        method="batch", learning_rate=0.01, schedule="constant", standardize=False, max_iter=n_steps, tol=None
    )


def main() -> None:
    flowers: NDArray[np.float64] = load_iris().data
    X, y = flowers[:, [1]], flowers[:, 2]
    estimators = {
        "least squares": LinearRegression(),
        "batch, 1,000 steps of 0.01": textbook_descent(1000),
        "batch, 10,000 steps of 0.01": textbook_descent(10_000),
        "batch, automatic": boostcore.GradientDescentRegressor(method="batch"),
        "stochastic, automatic": boostcore.GradientDescentRegressor(random_state=0),
        "boosting, 100 steps of 0.1": boostcore.ComponentwiseRegressor(n_estimators=100, learning_rate=0.1),
    }
    print(f"{'method':28}  {'intercept':>10}  {'slope':>10}  {'cost':>10}")
    for name, estimator in estimators.items():
        cost = np.mean((estimator.fit(X, y).predict(X) - y) ** 2) / 2
        print(f"{name:28}  {estimator.intercept_:10.7f}  {estimator.coef_[0]:10.7f}  {cost:10.7f}")


if __name__ == "__main__":
    main()
