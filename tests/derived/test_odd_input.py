"""A model with derived features predicts the same by every route, whatever its rows hold."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore import Dataset
from boostcore.data.tables.containers import read_table
from boostcore.derived.recipes import METHODS, Key, Recipe
from boostcore.model.model import parts_of, staged_predictions
from tests.derived.orders import RECIPES, deriving, fit, fit_every_method, orders, recipes_of

X, Y = orders(800)
ODD_DATES = np.array(["NaT", "0001-01-01", "1969-12-31T23:59:59", "2000-02-29", "9999-12-31T23:59:59"], "M8[s]")
ODD_NOTES = [None, "", " ", "?!", "GREAT", "never seen before", "great " * 500, "Straße 東京 🙂", "a\0b"]
ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0.0, 1.7e308, -1.7e308, 5e-324]


def with_odd_cells(X, fraction):
    rng, X = np.random.default_rng(0), X.copy()
    pools = [ODD_DATES, ODD_DATES, ODD_NOTES, [None, "unseen"], [None, "unseen"], ODD_NUMBERS, ODD_NUMBERS]
    for name, pool in zip(X, pools, strict=True):
        is_odd = rng.random(len(X)) < fraction
        X.loc[is_odd, name] = np.array(pool)[rng.integers(0, len(pool), is_odd.sum())]
    return X


ODD_X = with_odd_cells(orders(200, seed=1, first_shop=20)[0], 0.4)


@functools.cache
def model_of(name):
    if name == "classes":
        with deriving([*RECIPES, *(each._replace(output=2) for each in RECIPES if METHODS[each.method].reads_target)]):
            return fit(Dataset(X, np.digitize(Y, [0, 2])), loss="log_loss")
    return fit_every_method(with_odd_cells(X, 0.1) if name == "odd" else X, Y, growth="mixed")


def derived_values(model, X):
    derivation = parts_of(model).predictor.derivation
    values = derivation.encode(read_table(X), 1)[-1].T
    return dict(zip(derivation.extended_schema(1).names[len(model.feature_names) :], values, strict=True))


def test_the_tests_have_a_recipe_of_every_method():
    assert {recipe.method for recipe in RECIPES} | {"words"} == set(METHODS)


def test_derived_features_are_what_their_names_say():
    found, (price, weight) = derived_values(model_of("plain"), X), X[["price", "weight"]].T.to_numpy()
    placed, shop = X["placed"].dt, X.groupby("shop")
    assert_allclose(found["hour(placed)"], placed.hour + placed.minute / 60 + placed.second / 3600)
    for part, expected in [("weekday", placed.day_of_week), ("day", placed.day), ("month", placed.month)]:
        assert_array_equal(found[f"{part}(placed)"], expected)
    assert_allclose(found["days(placed) - days(joined)"], (X["placed"] - X["joined"]).dt.total_seconds() / 86_400)
    assert_array_equal(found["count(shop)"], shop["shop"].transform("size").fillna(0))
    # Numbers stand for their bins, and a group's mean is shrunk.
    for name, expected in {
        "price + weight": price + weight,
        "price - weight": price - weight,
        "price * weight": price * weight,
        "price / weight": price / weight,
        "price - mean(price | shop)": price - shop["price"].transform("mean").fillna(0).to_numpy(),
    }.items():
        assert_array_equal(np.isnan(found[name]), np.isnan(expected))
        assert np.nanmedian(np.abs(found[name] - expected)) < 0.08


@pytest.mark.parametrize("name", ["plain", "odd", "classes"])
def test_every_way_to_predict_agrees(name, tmp_path):
    model = model_of(name)
    model.save(tmp_path / "model")
    expected = model.predict(ODD_X, output="raw")
    assert np.isfinite(expected).all()
    for other in (boostcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict(ODD_X, output="raw"), expected)
    for table in (ODD_X.iloc[:, ::-1].assign(more=1), pl.from_pandas(ODD_X), ODD_X.astype(object).to_numpy()):
        assert_array_equal(model.predict(table, output="raw", n_jobs=3), expected)
    for row, cells in enumerate(ODD_X[:30].to_dict("records")):
        assert_array_equal(model.predict_row(cells, output="raw"), expected[row])
        assert_array_equal(model.predict_row(list(cells.values()), output="raw"), expected[row])
    for n_rows in (0, 1, 9):
        assert_array_equal(model.predict(ODD_X[:n_rows], output="raw"), expected[:n_rows])
    stages = list(staged_predictions(model, ODD_X, "raw", None, None))
    assert_array_equal(stages[-1], expected)
    for n_rounds in (1, 5):
        shorter = pickle.loads(pickle.dumps(model.truncate(n_rounds)))
        assert_array_equal(shorter.predict(ODD_X, output="raw"), stages[n_rounds - 1])
    trees = parts_of(model).trees
    leaf_values = trees.value[model.predict(ODD_X, output="leaf") + trees.tree_starts[:-1]]
    assert_allclose(trees.start + leaf_values.sum(axis=1), expected.reshape(len(ODD_X), -1), atol=1e-12)


@pytest.mark.parametrize("column", ["note", "shop", "item"])
def test_what_training_never_saw_counts_as_missing(column):
    model = model_of("plain")
    assert_array_equal(model.predict(X.assign(**{column: "never seen"})), model.predict(X.assign(**{column: None})))


def test_a_text_is_read_without_its_case_and_punctuation_and_may_be_bytes():
    model = model_of("plain")
    expected = model.predict(X)
    assert_array_equal(model.predict(X.assign(note=X["note"].str.upper().str.replace(" ", " - "))), expected)
    assert_array_equal(model.predict(X.assign(note=X["note"].str.encode("utf8"))), expected)
    assert not np.array_equal(model.predict(X.assign(note=None)), expected)


@pytest.mark.parametrize("cell", [7, 2.5, True, pd.NA, pd.Timestamp("2020-01-01")])
def test_a_cell_that_is_no_text_has_no_words(cell):
    model, first = model_of("plain"), X[:1].to_dict("records")[0]
    expected = model.predict_row(first | {"note": None})
    assert model.predict_row(first | {"note": cell}) == expected
    assert model.predict(X[:2].assign(note=[cell, "great"]))[0] == model.predict(X[:1].assign(note=cell))[0] == expected


def test_the_search_takes_odd_cells():
    mixed = X["note"].astype(object).where(np.arange(len(X)) % 50 > 0, 7)
    model = fit(Dataset(with_odd_cells(X.assign(note=mixed), 0.1), Y, categorical_features=["note"]))
    assert recipes_of(model)
    assert np.isfinite(model.predict(ODD_X)).all()


@pytest.mark.parametrize("n_filled", [0, 1])
def test_the_search_takes_columns_that_are_empty_or_nearly(n_filled):
    emptied = {name: X[name].where(np.arange(len(X)) < n_filled) for name in ("joined", "shop", "weight")}
    model = fit(Dataset(X.assign(**emptied), Y))
    assert recipes_of(model)
    assert np.isfinite(pickle.loads(pickle.dumps(model)).predict(ODD_X)).all()


@pytest.mark.parametrize("container", [np.float32, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_numbers_may_be_single_or_sparse(container):
    rng = np.random.default_rng(0)
    numbers = rng.integers(-99, 99, (600, 3)) / 8 * (rng.random((600, 3)) < [0.9, 0.2, 0.1])
    y, keys = numbers @ [1, 2, 3] + numbers[:, 0] * numbers[:, 1], (Key(0), Key(1))
    with deriving([Recipe(method, keys) for method in ("linear", "product", "ratio", "cross")]):
        model, expected = fit(Dataset(container(numbers), y)), fit(Dataset(numbers, y))
    assert_array_equal(model.predict(container(numbers)), expected.predict(numbers))
    assert model.predict_row(numbers[7]) == expected.predict(numbers)[7]
