"""Derived features are the same on any threads, from any container, and when a fit is repeated."""

import functools
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import boostcore
from boostcore import Dataset
from tests.derived.orders import FEW_ROUNDS, assert_same_bytes, fit, fit_every_method, orders, recipes_of

X, Y = orders(1000)


def batches(size, **options):
    starts = range(0, len(Y), size)
    return Dataset.from_batches(lambda: ((X[at : at + size], Y[at : at + size]) for at in starts), **options)


def reloaded(data, path, **options):
    data.save(path / "saved")
    return Dataset.load(path / "saved", **options)


def with_weightless_rows(**options):
    more_X, more_y = orders(1300, seed=1, first_shop=30)
    has_weight = np.random.default_rng(0).permutation(1300) < 1000
    more_X[has_weight], more_y[has_weight] = X.set_index(more_X.index[has_weight]), Y
    return Dataset(more_X, more_y, sample_weight=has_weight, **options)


SOURCES = {
    "polars": lambda path: Dataset(pl.from_pandas(X), Y),
    "arrow": lambda path: Dataset(pa.table(X), Y),
    "dict": lambda path: Dataset({name: X[name].tolist() for name in X}, Y),
    "categorical": lambda path: Dataset(X.astype({"note": "category", "shop": "category"}), Y),
    "one batch": lambda path: batches(1000),
    "small batches": lambda path: batches(37),
    "a last batch of one row": lambda path: batches(333),
    "on disk": lambda path: batches(400, cache_dir=path),
    "saved": lambda path: reloaded(Dataset(X, Y), path),
    "saved on disk": lambda path: reloaded(batches(400, cache_dir=path), path),
    "pickled": lambda path: pickle.loads(pickle.dumps(Dataset(X, Y))),
    "subset": lambda path: Dataset(X[::-1], Y[::-1]).subset(slice(None, None, -1)),
    "another target": lambda path: Dataset(X, -Y).with_target(Y),
}


@functools.cache
def expected_model():
    return fit_every_method(X, Y)


@pytest.mark.usefixtures("every_method")
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_of_the_rows_gives_the_same_model(source, tmp_path):
    assert_same_bytes(fit(SOURCES[source](tmp_path)), expected_model())


def test_the_search_does_not_depend_on_the_source_either(tmp_path):
    expected = fit(Dataset(X, Y))
    for source in ("polars", "saved on disk", "subset"):
        assert_same_bytes(fit(SOURCES[source](tmp_path)), expected)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_files_give_the_predictions_of_the_frame(form, tmp_path):
    for number, part in enumerate([X.assign(y=Y)[:300], X.assign(y=Y)[300:]]):
        getattr(part, f"to_{form}")(tmp_path / f"{number}.{form}", index=False)
    model, expected = fit(Dataset.from_files(tmp_path, target="y")), fit(Dataset(X, Y))
    assert recipes_of(model) == recipes_of(expected) != ()
    assert_array_equal(model.predict(X), expected.predict(X))


@pytest.mark.usefixtures("either_way")
def test_rows_of_weight_0_are_as_if_absent():
    assert_array_equal(fit(with_weightless_rows()).predict(X), fit(Dataset(X, Y)).predict(X))


@pytest.mark.usefixtures("every_method")
def test_a_subset_learns_nothing_from_the_targets_dates_and_words_of_the_other_rows():
    part = Dataset(X, np.append(Y[:600], -Y[600:])).subset(slice(600))
    assert_same_bytes(fit(part), fit(pickle.loads(pickle.dumps(Dataset(X, Y).subset(slice(600))))))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("y", "params"),
    [(Y, {"growth": "mixed"}), (np.digitize(Y, [0, 2]), {"loss": "log_loss"})],
    ids=["mixed", "classes"],
)
def test_any_number_of_threads_gives_the_same_model(y, params):
    one, *others = (fit(Dataset(X, y, n_jobs=n), n_jobs=n, **params) for n in (1, 2, 5))
    for model in others:
        assert_same_bytes(model, one)


@pytest.mark.parametrize(
    ("params", "has_validation"),
    [
        ({"n_estimators": 10}, False),
        ({"effort": "quick", "growth": "mixed", **FEW_ROUNDS}, False),
        ({"cv": 2, **FEW_ROUNDS}, False),
        ({"cv": TimeSeriesSplit(2), **FEW_ROUNDS}, False),
        ({"early_stopping": True, **FEW_ROUNDS}, False),
        (FEW_ROUNDS, True),
    ],
    ids=["pilots", "quick", "folds", "forward folds", "hold-out", "validation"],
)
def test_params_fit_the_same_model_again(params, has_validation):
    validation = dict(zip(["X_val", "y_val"], orders(200, seed=1), strict=True)) if has_validation else {}
    first = boostcore.GradientBoostingRegressor(**params).fit(X, Y, **validation)
    again = boostcore.GradientBoostingRegressor(**first.params_).fit(X, Y)
    assert recipes_of(again.model_) == recipes_of(first.model_) != ()
    assert_array_equal(again.predict(X), first.predict(X))
