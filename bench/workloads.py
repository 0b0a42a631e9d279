"""The tables that speeds are stated on, and a user's own."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SYNTHETIC_TEST_ROWS = 200_000


@dataclass(frozen=True)
class Workload:
    name: str
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray
    classify: bool

    def test_loss(self, predicted: np.ndarray) -> float:
        """Log loss for classes, and otherwise RMSE."""
        if self.classify:
            of_truth = predicted[np.arange(len(predicted)), self.y_test].astype(np.float64)
            return float(-np.log(np.maximum(of_truth, 1e-15)).mean())
        return float(np.sqrt(np.mean((predicted - self.y_test) ** 2)))


def synthetic(n_rows: int, n_columns: int = 28) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy two-class problem with interactions, a quarter of its columns skewed."""
    rows, terms = np.random.default_rng(0), np.random.default_rng(1)
    X = rows.standard_normal((n_rows, n_columns), dtype=np.float32)
    X[:, 1::4] = np.exp(X[:, 1::4] * 0.7)
    score = np.zeros(n_rows)
    for _ in range(30):
        a, b, c = terms.integers(0, n_columns, 3)
        size, slope, shift, frequency, step, threshold = terms.normal(size=6)
        score += size * np.tanh(X[:, a] * slope + shift) * np.sin(X[:, b] * frequency)
        score += 0.3 * step * (X[:, c] > threshold)
    score = (score - score.mean()) / score.std() * 2
    return X, (rows.random(n_rows) < 1 / (1 + np.exp(-score))).astype(int)


def synthetic_workload(n_rows: int, n_columns: int) -> Workload:
    X, y = synthetic(n_rows + SYNTHETIC_TEST_ROWS, n_columns)
    return Workload(f"synthetic {n_rows:,} × {n_columns}", X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], True)


def parquet_workload(path: Path, target: str, classify: bool | None = None, seed: int = 0) -> Workload:
    """Shuffle a table, train on three quarters and test on the rest. Every library gets the same plain frame."""
    import pandas as pd

    X = pd.read_parquet(path)
    if target not in X:
        raise ValueError(f"{path} has no column {target!r}. Name one of {list(X)} with --target.")
    y = X.pop(target)
    if y.isna().any():
        raise ValueError(f"The column {target!r} of {path} has missing values.")
    if classify is None:
        classify = not pd.api.types.is_numeric_dtype(y) or y.nunique() == 2
    y = pd.factorize(y, sort=True)[0] if classify else y.to_numpy(np.float64)
    # What some peers refuse: dates, text, nullable types, and punctuation in names.
    X = pd.DataFrame({f"x{position}": _plain_column(X[name]) for position, name in enumerate(X)})
    training, test = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) * 3 // 4])
    return Workload(path.stem, X.iloc[training], y[training], X.iloc[test], y[test], classify)


def _plain_column(column: Any) -> Any:
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds()
    if column.dtype.kind in "biuf":
        return column if isinstance(column.dtype, np.dtype) else column.astype(np.float64)
    return column.astype("category")


def named_workload(name: str) -> Workload:
    """One of the real tables in the folder `data` under BOOSTCORE_DATA."""
    if "BOOSTCORE_DATA" not in os.environ:
        raise ValueError(f"Set BOOSTCORE_DATA to the folder that holds data/{name}.parquet.")
    folder = Path(os.environ["BOOSTCORE_DATA"], "data")
    tasks = {table["name"]: table["task"] for table in json.loads((folder / "manifest.json").read_text())["datasets"]}
    if name not in tasks:
        raise ValueError(f"{name!r} is not ROWSxCOLUMNS, a Parquet file, or one of {', '.join(tasks)}.")
    return parquet_workload(folder / f"{name}.parquet", "target", tasks[name] in ("binary", "multiclass"))
