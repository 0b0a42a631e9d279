"""Races `Model.shap_values` against LightGBM's `pred_contrib`, on the same trees, rows and threads.

LightGBM fits the trees and boostcore imports them. The two take turns, and times and their ratios are medians. Each
of our turns has a fresh model, and so includes preparing its trees. Real tables need BOOSTCORE_DATA.
"""

import argparse
import time
from collections.abc import Iterator

import lightgbm
import numpy as np

from bench.race import markdown, positive
from bench.workloads import Workload, load_splits
from boostcore.interop import from_lightgbm

N_ROWS = 10_000
TABLES = ["100000x28", "adult", "flights", "letter"]
HEADINGS = ["table", "trees", "leaves a tree", "threads", "ours, s", "LightGBM, s", "ratio", "largest difference"]


def fit_lightgbm(work: Workload, n_trees: int, n_leaves: int) -> lightgbm.Booster:
    """With many classes there are fewer rounds, since each has a tree for every class."""
    n_classes = work.y_train.max() + 1 if work.classify else 0
    n_rounds = max(n_trees // n_classes, 1) if n_classes > 2 else n_trees
    family = lightgbm.LGBMClassifier if work.classify else lightgbm.LGBMRegressor
    return family(n_estimators=n_rounds, num_leaves=n_leaves, verbose=-1).fit(work.X_train, work.y_train).booster_


def race_once(booster: lightgbm.Booster, X: object, n_threads: int) -> tuple[float, float, float]:
    """Return our seconds, theirs, and the largest difference in any value or expected value."""
    model, started = from_lightgbm(booster), time.perf_counter()
    ours, halfway = model.shap_values(X, n_jobs=n_threads), time.perf_counter()
    theirs, finished = booster.predict(X, pred_contrib=True, num_threads=n_threads), time.perf_counter()
    # LightGBM gives each class's values and then its expected value, class after class.
    theirs = theirs.reshape(len(ours), -1, ours.shape[1] + 1).transpose(0, 2, 1)
    gaps = theirs[:, :-1] - np.atleast_3d(ours), theirs[:, -1] - model.expected_value
    return halfway - started, finished - halfway, max(np.abs(gap).max() for gap in gaps)


def race(source: str, options: argparse.Namespace) -> Iterator[list[str]]:
    work = load_splits(source)[0]
    rows = np.arange(N_ROWS) % len(work.y_test)
    X = work.X_test.iloc[rows] if hasattr(work.X_test, "iloc") else work.X_test[rows]
    for n_leaves in options.leaves:
        booster = fit_lightgbm(work, options.trees, n_leaves)
        n_trees = booster.num_trees()
        setting = [work.name, str(n_trees), f"{booster.feature_importance().sum() / n_trees + 1:.0f}"]
        for n_threads in options.threads:
            ours, theirs, gaps = np.array([race_once(booster, X, n_threads) for _ in range(options.turns)]).T
            times = f"{np.median(ours):.3f}", f"{np.median(theirs):.2f}", f"{np.median(theirs / ours):.0f}"
            yield [*setting, str(n_threads), *times, f"{gaps.max():.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help="ROWSxCOLUMNS, or the name of a real table")
    parser.add_argument("--leaves", type=positive, nargs="+", default=[31, 255])
    parser.add_argument("--threads", type=positive, nargs="+", default=[2])
    parser.add_argument("--trees", type=positive, default=100)
    parser.add_argument("--turns", type=positive, default=3)
    options = parser.parse_args()
    print(markdown(HEADINGS, [line for source in options.tables for line in race(source, options)]))


if __name__ == "__main__":
    main()
