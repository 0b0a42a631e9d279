"""The tables that accuracy at default settings is stated on, and further ones that guard against fitting to those."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets

from bench.workloads import Table, Workload, named_table

STANDARD = ["flights", "adult", "california", "diamonds", "ames", "letter", "higgs_7k", "spam", "shuttle", "disability"]
TEST_ROWS = 20_000


def standard_workloads(names: Iterable[str] = STANDARD, as_it_is: bool = False) -> Iterator[Workload]:
    """Split as for `peer_defaults.json`. A table under 10,000 rows yields three splits, under one name."""
    for name in names:
        table = named_table(name, as_it_is)
        for seed in range(3 if len(table.y) < 10_000 else 1):
            yield table.split(seed, max_rows=100_000)


def _table(X: np.ndarray, y: np.ndarray, classify: bool) -> Table:
    return Table("", pd.DataFrame(X).add_prefix("x"), y.astype(int if classify else float), classify)


def _subsample(source: str, n_train: int) -> Workload:
    return named_table(source).split(1, n_train + TEST_ROWS, n_train)


def _coarse_fashion(n_train: int) -> Workload:
    """Shirts against the rest, from every fourth pixel each way: all 784 take CatBoost minutes."""
    table = named_table("fashion_mnist_40k:6")
    pixels = np.arange(28 * 28).reshape(28, 28)[2::4, 2::4].ravel()
    return dataclasses.replace(table, X=table.X.iloc[:, pixels]).split(1, n_train + TEST_ROWS, n_train)


def _bundled(name: str) -> Workload:
    return _table(*getattr(datasets, f"load_{name}")(return_X_y=True), classify=name != "diabetes").split()


def _friedman(n_train: int) -> Workload:
    X, y = datasets.make_friedman1(n_train + TEST_ROWS, noise=1.0, random_state=0)
    return _table(X, y, False).split(n_train=n_train)


def _imbalanced(n_train: int) -> Workload:
    X, y = datasets.make_classification(
        n_train + TEST_ROWS, 20, n_informative=6, weights=[0.95], flip_y=0.05, class_sep=0.7, random_state=0
    )
    return _table(X, y, True).split(n_train=n_train)


def _categories(n_train: int) -> Workload:
    """Skewed categories of 1,000, 40 and 25 levels, the last two of which interact, and three numbers."""
    rng, n_rows = np.random.default_rng(0), n_train + TEST_ROWS
    many, first, second = ((rng.random(n_rows) ** 2 * n_levels).astype(int) for n_levels in (1000, 40, 25))
    numbers = rng.normal(size=(n_rows, 3))
    score = 0.7 * rng.normal(size=1000)[many] + 0.5 * rng.normal(size=40)[first] + 0.7 * numbers[:, 0]
    score += rng.normal(size=(40, 25))[first, second]
    table = _table(numbers, rng.random(n_rows) < expit(score), True)
    for name, codes in {"many": many, "first": first, "second": second}.items():
        # Renumbered, so that a level's number does not tell how common it is.
        table.X[name] = pd.Categorical(rng.permutation(codes.max() + 1)[codes])
    return table.split(n_train=n_train)


def _mostly_linear(n_train: int) -> Workload:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_train + TEST_ROWS, 20))
    y = X @ 0.8 ** np.arange(20) + 0.5 * np.tanh(X[:, 0] * X[:, 1]) + rng.normal(size=len(X))
    return _table(X, y, False).split(n_train=n_train)


SUBSAMPLES = {
    500: ["adult", "california", "spam", "letter"],
    2000: ["flights", "higgs_7k", "diamonds", "disability"],
    5000: ["adult", "california", "bemtpl97:0"],
}
GENERATED = {
    "friedman": (_friedman, [1000]),
    "imbalanced": (_imbalanced, [1500, 30_000]),
    "categories": (_categories, [10_000]),
    "linear": (_mostly_linear, [3000]),
    "fashion": (_coarse_fashion, [2000]),
}
FURTHER: dict[str, Callable[[], Workload]] = {
    **{
        f"{source.partition(':')[0]}-{n_train}": functools.partial(_subsample, source, n_train)
        for n_train, sources in SUBSAMPLES.items()
        for source in sources
    },
    **{name: functools.partial(_bundled, name) for name in ("breast_cancer", "diabetes", "digits", "wine")},
    **{f"{name}-{size}": functools.partial(make, size) for name, (make, sizes) in GENERATED.items() for size in sizes},
}


def further_workloads(names: Iterable[str] = FURTHER) -> Iterator[Workload]:
    """One split of each. The number in a name counts its training rows."""
    for name in names:
        yield dataclasses.replace(FURTHER[name](), name=name)
