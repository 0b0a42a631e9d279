"""Shows that ten times the size costs at most twelve times the time and memory: `python -m bench.growth [NAME...]`.

Each measurement has a process of its own, and the two sizes take turns. It needs Linux, and exits with status 1 if a
result misses its target.
"""

import argparse
import functools
import gc
import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

import boostcore
from bench.child import Caps, Failure, peak_bytes, reset_peak, run_in_child

CAPS = Caps(seconds=300, gigabytes=4)
FACTOR, MAX_GROWTH, MAX_FLAT_GROWTH = 10, 12.0, 1.2
# The allocator takes memory in steps, so a smaller peak says nothing.
MIN_PEAK_BYTES = 4 * 2**20

# Takes a size and an empty folder, makes the input, and returns the work to measure.
Prepare = Callable[[int, Path], Callable[[], Any]]


@dataclass(frozen=True)
class Case:
    """`size` is the smaller of the two. A case that limits the file's growth saves a file named "model"."""

    grows: str
    size: int
    prepare: Prepare
    most_memory_growth: float = MAX_GROWTH
    most_file_growth: float | None = None


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float
    file_bytes: float


def _regressor(**params: Any) -> Any:
    return boostcore.GradientBoostingRegressor(n_jobs=1, **params)


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape)


def checkpointed_rounds(n_rounds: int, folder: Path) -> Callable[[], Any]:
    estimator = _regressor(
        n_estimators=n_rounds, learning_rate=0.01, derived_features=False, checkpoint_path=folder / "checkpoint"
    )
    return functools.partial(estimator.fit, _noise(2000, 10), _noise(2000))


def empty_columns(n_empty: int, folder: Path) -> Callable[[], Any]:
    cells = np.repeat(np.arange(1000), 20), np.random.default_rng(0).integers(0, 500, 20_000)
    X, y = scipy.sparse.csr_matrix((np.ones(20_000), cells), (1000, 500 + n_empty)), _noise(1000) > 0
    return lambda: boostcore.GradientBoostingClassifier(n_jobs=1).fit(X, y).predict(X)


def stored_values(n_stored: int, folder: Path) -> Callable[[], Any]:
    shape, rng = (100_000, 1000), np.random.default_rng(0)
    X = scipy.sparse.random_array(shape, density=n_stored / (shape[0] * shape[1]), format="csr", rng=rng)
    estimator = _regressor(growth="symmetric", n_estimators=20, learning_rate=0.1)
    return functools.partial(estimator.fit, X, X @ _noise(shape[1]))


def _with_one_long_text(n_rows: int, length: int) -> Callable[[], Any]:
    texts = ["a"] * (n_rows - 1) + ["b" * length]
    return functools.partial(_regressor(n_estimators=1).fit, {"text": texts}, _noise(n_rows))


def _csv_file(n_rows: int, n_columns: int, folder: Path) -> Callable[[], Any]:
    header = ",".join(f"c{column}" for column in range(n_columns))
    np.savetxt(path := folder / "table.csv", _noise(n_rows, n_columns), "%.5f", ",", header=header, comments="")
    return functools.partial(boostcore.Dataset.from_files, path, target="c0", n_jobs=1)


def fits_in_a_row(n_fits: int, folder: Path) -> Callable[[], Any]:
    X, y = _noise(50_000, 20), _noise(50_000)
    estimators = [
        _regressor(n_estimators=2),
        boostcore.RandomForestRegressor(n_estimators=2, max_depth=3, n_jobs=1),
        boostcore.AdaBoostRegressor(n_estimators=2, n_jobs=1),
        boostcore.ComponentwiseRegressor(n_estimators=2, n_jobs=1),
        boostcore.GradientDescentRegressor(max_iter=2, tol=None, n_jobs=1),
    ]

    def fit_all() -> None:
        gc.disable()
        for estimator in estimators * n_fits:
            estimator.fit(X, y)
        gc.enable()

    return fit_all


def unused_text(n_values: int, folder: Path) -> Callable[[], Any]:
    amounts = _noise(60_000)
    X = {"amount": amounts, "email": [f"person{row % n_values}@example.com" for row in range(len(amounts))]}
    return lambda: (
        _regressor(n_estimators=20, learning_rate=0.1, max_depth=3).fit(X, amounts).model_.save(folder / "model")
    )


def forest_classes(n_classes: int, folder: Path) -> Callable[[], Any]:
    labels = np.arange(20_000) % n_classes
    X = _noise(n_classes, 20)[labels] + _noise(len(labels), 20)
    forest = boostcore.RandomForestClassifier(n_estimators=4, n_jobs=1)
    return lambda: forest.fit(X, labels).predict(X[:2000])


def descent_columns(n_columns: int, classify: bool) -> Callable[[], Any]:
    """Each column is correlated with the one before. At 2,000 columns the classes can be parted without error."""
    X = _noise(5000, n_columns)
    X[:, 1:] += X[:, :-1] / 2
    signal = X @ _noise(n_columns)
    y = 2 * signal / signal.std() + _noise(len(X))
    estimator = boostcore.GradientDescentClassifier if classify else boostcore.GradientDescentRegressor
    return functools.partial(estimator(n_jobs=1).fit, X, y > 0 if classify else y)


CASES = {
    "checkpoints": Case("Rounds, with checkpoints", 400, checkpointed_rounds),
    "empty-columns": Case("Empty sparse columns", 6500, empty_columns),
    "stored-values": Case("Stored values of 100,000 × 1,000, in symmetric trees", 300_000, stored_values),
    "text-rows": Case("Rows of a list with one long text", 50_000, lambda n, _: _with_one_long_text(n, 5000)),
    "text-length": Case("Length of that text", 5000, lambda n, _: _with_one_long_text(50_000, n)),
    "csv-columns": Case("Columns of a CSV file of 200 rows", 300, lambda n, folder: _csv_file(200, n, folder)),
    "csv-rows": Case("Rows of a CSV file of 10 columns", 50_000, lambda n, folder: _csv_file(n, 10, folder)),
    "fits": Case("Fits of each learner, with the collector off", 3, fits_in_a_row, most_memory_growth=MAX_FLAT_GROWTH),
    "unused-text": Case("Distinct values of unused text", 6000, unused_text, most_file_growth=MAX_FLAT_GROWTH),
    "forest-classes": Case("Classes of a forest on 20,000 rows", 100, forest_classes),
    "descent-columns": Case("Columns of a regression by descent", 200, lambda n, _: descent_columns(n, False)),
    "logistic-columns": Case("Columns of a classification by descent", 200, lambda n, _: descent_columns(n, True)),
}


def measure(case: Case, size: int) -> Cost:
    """A smaller run comes first, so that what is loaded on first use is not counted."""
    with tempfile.TemporaryDirectory() as rehearsal, tempfile.TemporaryDirectory() as folder:
        case.prepare(max(case.size // FACTOR, 1), Path(rehearsal))()
        work = case.prepare(size, Path(folder))
        gc.collect()
        reset_peak()
        before, started = peak_bytes(), time.process_time()
        work()
        seconds, peak = time.process_time() - started, max(peak_bytes() - before, MIN_PEAK_BYTES)
        return Cost(seconds, peak, 0 if case.most_file_growth is None else Path(folder, "model").stat().st_size)


def least_costs(case: Case, n_turns: int) -> list[Cost] | Failure:
    """Return the least of each cost over the turns, at the smaller size and at the larger."""
    turns: dict[int, list[Cost]] = {case.size: [], FACTOR * case.size: []}
    for size in [*turns] * n_turns:
        if isinstance(cost := run_in_child(functools.partial(measure, case, size), CAPS), Failure):
            return Failure(f"{cost.reason}, at {size:,}")
        turns[size].append(cost)
    return [Cost(*np.min(costs, axis=0)) for costs in turns.values()]


def report(case: Case, costs: list[Cost] | Failure) -> bool:
    """Print the case's row, and return whether it met its targets."""
    row = f"| {case.grows} | {case.size:,} to {FACTOR * case.size:,} |"
    if isinstance(costs, Failure):
        print(f"{row} | | | no: {costs.reason} |", flush=True)
        return False
    is_met, limits = True, (MAX_GROWTH, case.most_memory_growth, case.most_file_growth)
    for small, large, limit, (unit, scale) in zip(*costs, limits, [("s", 1), ("MB", 1e6), ("kB", 1e3)], strict=True):
        if limit is not None:
            row += f" {small / scale:.3g} to {large / scale:.3g} {unit} (×{large / small:.1f})"
            is_met &= large <= limit * small
        row += " |"
    print(f"{row} {'yes' if is_met else 'no'} |", flush=True)
    return is_met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(CASES)):
        parser.error(f"There is no case {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    importlib.import_module("boostcore.estimators.gradient_boosting")  # once, and not in every child
    print("| What grows | Sizes | CPU time | Peak memory | Model file | Met |\n|---|---|---|---|---|---|")
    met = [report(CASES[name], least_costs(CASES[name], arguments.turns)) for name in arguments.names or CASES]
    targets = f"×{MAX_GROWTH:g}, or ×{MAX_FLAT_GROWTH:g} where they must be flat"
    print(f"\n{sum(met)} of {len(met)} grew by at most {targets}.")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
