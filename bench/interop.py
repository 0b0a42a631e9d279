"""Races imported models against their sources at predicting, on the real tables under BOOSTCORE_DATA.

Both sides get the same input and the same threads, and take turns. Times and their ratios are medians. The inputs are
the whole table as a frame and as an array of codes, and the disagreement is the largest over all of their rows: as it
is, but for XGBoost as a share of the largest prediction.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from bench.race import timed
from boostcore import Model
from boostcore.interop import from_lightgbm, from_sklearn, from_xgboost

# Whether each table's target is a class.
TABLES = {"adult": True, "flights": False, "letter": True}
# Prediction is what is timed, and exact splits of more rows would take minutes.
EXACT_TRAINING_ROWS = 20_000


def sources(classify: bool, n_threads: int) -> dict[str, tuple[Any, Callable[[Any], Model]]]:
    """Each library at its defaults."""

    def make(module: Any, family: str, **params: Any) -> Any:
        return getattr(module, family + ("Classifier" if classify else "Regressor"))(random_state=0, **params)

    return {
        "lightgbm": (make(lightgbm, "LGBM", n_jobs=n_threads, verbose=-1), from_lightgbm),
        "xgboost": (make(xgboost, "XGB", n_jobs=n_threads, enable_categorical=True), from_xgboost),
        "histogram": (make(ensemble, "HistGradientBoosting", early_stopping=False), from_sklearn),
        "boosting": (make(ensemble, "GradientBoosting"), from_sklearn),
        "forest": (make(ensemble, "RandomForest", n_jobs=n_threads), from_sklearn),
        "tree": (make(tree, "DecisionTree"), from_sklearn),
    }


def as_codes(X: pd.DataFrame, most_categories: int = 0) -> pd.DataFrame:
    """Replace each column of more categories than that by its codes."""
    names = [name for name in X.select_dtypes("category") if len(X[name].cat.categories) > most_categories]
    return X.assign(**{name: X[name].cat.codes.replace(-1, np.nan) for name in names})


def inputs_for(name: str, X: pd.DataFrame) -> dict[str, Any]:
    """The forms of the table that a source takes. It is trained on the first."""
    if name == "histogram":
        return {"frame": as_codes(X, 255)}
    codes = as_codes(X).fillna(-1) if name == "boosting" else as_codes(X)
    return {"frame": X if name in ("lightgbm", "xgboost") else codes, "array": np.ascontiguousarray(codes, float)}


def race(source: Any, model: Model, X: Any, n_threads: int, n_turns: int) -> tuple[float, float, float, float]:
    """Return our seconds, theirs, the ratio, and the disagreement."""
    predict = source.predict_proba if is_classifier(source) else source.predict
    ours, theirs = model.predict(X, n_jobs=n_threads), predict(X)
    gap = np.abs(ours - (theirs[:, 1] if theirs.ndim > ours.ndim else theirs)).max()
    turns = [(timed(lambda: model.predict(X, n_jobs=n_threads)), timed(lambda: predict(X))) for _ in range(n_turns)]
    our_seconds, their_seconds = np.array(turns).T
    scale = np.abs(theirs).max() if isinstance(source, xgboost.XGBModel) else 1
    return np.median(our_seconds), np.median(their_seconds), np.median(their_seconds / our_seconds), gap / scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--sources", nargs="+", choices=sources(True, 1), default=sources(True, 1))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    print("| table | source | input | ours, ms | theirs, ms | ratio | disagreement |\n" + "|---" * 7 + "|")
    for table in options.tables:
        X = pd.read_parquet(Path(os.environ["BOOSTCORE_DATA"], "data", f"{table}.parquet"))
        y, shuffled = X.pop("target"), np.random.default_rng(0).permutation(len(X))[: len(X) * 3 // 4]
        for name in options.sources:
            (source, convert), inputs = sources(TABLES[table], options.threads)[name], inputs_for(name, X)
            rows = shuffled[:EXACT_TRAINING_ROWS] if name in ("boosting", "forest", "tree") else shuffled
            with threadpool_limits(options.threads):
                model = convert(source.fit(inputs["frame"].iloc[rows], y.iloc[rows]))
                for form, given in inputs.items():
                    ours, theirs, ratio, gap = race(source, model, given, options.threads, options.turns)
                    figures = f"{1000 * ours:.1f} | {1000 * theirs:.1f} | {ratio:.1f} | {gap:.0e}"
                    print(f"| {table} | {type(source).__name__} | {form} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
