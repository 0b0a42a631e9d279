"""The tables behind the saved files. Add to this, but change nothing: old files need it."""

import numpy as np
import scipy.sparse


def table(first, stop):
    """Rows by arithmetic alone, since a random generator's stream may change."""
    n = np.arange(first, stop)
    return {
        "size": n * 37 % 23 / 4,
        "town": np.array(["Ely", "東京", "Rye", None], object)[n * 7 % 11 % 4],
        "day": np.datetime64("2020-01-01") + n * 13 % 17 * np.timedelta64(9, "D"),
        "depth": np.where(n % 7 == 0, np.nan, n * 5 % 13 - 6.0),
    }


def wide_table():
    """More values than bins, and many categories, both of which versions may bin in their own ways."""
    n = np.arange(900)
    X = {"size": n * 37 % 701 / 4, "shop": (n * 7 % 60).astype(str)}
    return X, X["size"] / 50 + n * 7 % 60 % 4


def without(columns, name):
    return {key: column for key, column in columns.items() if key != name}


def amounts(X):
    return 1 + X["size"] + 4 * (X["town"] == "東京") + 3 * (X["day"] > np.datetime64("2020-03-01")) + (X["depth"] > 0)


def sparse_table(first, stop):
    cells = np.arange(first, stop)[:, None] * [3, 5, 7, 11] % [7, 29, 31, 37]
    return scipy.sparse.csr_array(np.where(cells < 6, cells, 0.0))


X, NEW = table(0, 80), table(80, 92)
Y, FINITE = amounts(X), without(X, "depth")
GRADES = np.array(["low", "mid", "high"])[np.digitize(Y, [6, 9])]
SMALL = {"n_estimators": 3, "max_leaf_nodes": 4, "min_samples_leaf": 2, "learning_rate": 0.5}
