"""Times the linear half of the engine: stochastic descent against scikit-learn's, and boosting against NumPy.

The contenders take turns in one process. Times are medians. Ratios are taken turn by turn, and the median and the
least are shown.
"""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.linear_model import SGDRegressor
from threadpoolctl import threadpool_limits

from bench.race import timed
from boostcore import ComponentwiseRegressor, GradientDescentRegressor

N_THREADS, N_TURNS, N_PASSES = 2, 3, 5
N_TRAINING, N_TEST = 1_000_000, 100_000


def take_turns(ours: Callable[[], Any], theirs: Callable[[], Any]) -> str:
    turns = [(timed(ours), timed(theirs)) for _ in range(N_TURNS)]
    our_seconds, their_seconds = map(statistics.median, zip(*turns, strict=True))
    ratios = [second / first for first, second in turns]
    return f"{our_seconds:.2f} | {their_seconds:.2f} | {statistics.median(ratios):.1f}, at least {min(ratios):.1f}"


def race_descent(name: str, X: Any, rng: np.random.Generator) -> None:
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=X.shape[0])
    training, test = (X[:N_TRAINING], y[:N_TRAINING]), (X[N_TRAINING:], y[N_TRAINING:])
    ours = GradientDescentRegressor(max_iter=N_PASSES, tol=None, n_jobs=N_THREADS)
    theirs = SGDRegressor(max_iter=N_PASSES, tol=None, penalty=None, random_state=0)
    times = take_turns(lambda: ours.fit(*training), lambda: theirs.fit(*training))
    errors = " | ".join(f"{np.mean((each.predict(test[0]) - test[1]) ** 2):.4f}" for each in (ours, theirs))
    print(f"| {N_PASSES} passes, {name} | SGDRegressor | {times} | {errors} |")


def race_componentwise(rng: np.random.Generator) -> None:
    X = rng.normal(size=(100_000, 200))
    y = X[:, :20] @ rng.normal(size=20) + rng.normal(size=len(X))
    ours = ComponentwiseRegressor(n_estimators=1000, n_jobs=N_THREADS)
    times = take_turns(lambda: ours.fit(X, y), lambda: [X.T @ y for _ in range(100)])
    print(f"| 1,000 component-wise steps, 100,000 × 200 | 100 products `X.T @ r` | {times} | | |")


def main() -> None:
    rng, n_rows = np.random.default_rng(0), N_TRAINING + N_TEST
    print("| work | against | ours, s | theirs, s | ratio | our test MSE | their test MSE |\n" + "|---" * 7 + "|")
    with threadpool_limits(N_THREADS):
        race_descent("1,000,000 × 50", rng.normal(size=(n_rows, 50)), rng)
        cells = rng.random(n_rows * 30), rng.integers(0, 100_000, n_rows * 30), np.arange(n_rows + 1) * 30
        sparse = scipy.sparse.csr_matrix(cells)
        sparse.sum_duplicates()
        race_descent("1,000,000 × 100,000 with 30 cells a row", sparse, rng)
        race_componentwise(rng)


if __name__ == "__main__":
    main()
