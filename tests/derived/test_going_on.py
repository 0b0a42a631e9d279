"""Checkpoints, warm starts and refits of a model with derived features."""

import contextlib
import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import boostcore
from boostcore import Dataset
from boostcore.model.model import parts_of
from tests.derived.orders import (
    FEW_ROUNDS,
    RECIPES,
    assert_same_bytes,
    deriving,
    fit,
    fit_every_method,
    orders,
    recipes_of,
    squared_error,
)
from tests.fuzzing.mutations import close_archive, open_archive

X, Y = orders(800)
DATA = Dataset(X, Y)
# Each has shops that the one before lacks, and lacks some that it has.
SECOND, THIRD = orders(800, seed=1, first_shop=30), orders(800, seed=2, first_shop=60)
EVERY_SHOP = pd.concat([X, SECOND[0], THIRD[0]])[::8]


def break_off(n_rounds, data, **params):
    def interrupt(progress):
        if progress.round == n_rounds:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        fit(data, callbacks=[interrupt], checkpoint_every=1, **params)
    assert boostcore.load(params["checkpoint_path"]).n_rounds == n_rounds


@pytest.mark.usefixtures("every_method")
@pytest.mark.parametrize(
    ("data", "params"),
    [
        (DATA, {"growth": "mixed", "early_stopping": True}),
        (DATA, {"cv": TimeSeriesSplit(2)}),
        (DATA, {"groups": np.arange(800) % 90, "validation": SECOND}),
        (DATA.with_target(np.digitize(Y, [0, 2])), {"loss": "log_loss"}),
    ],
    ids=["mixed", "forward folds", "groups", "classes"],
)
def test_a_checkpoint_resumes_to_the_bytes_of_the_unbroken_fit(data, params, tmp_path):
    break_off(3, data, checkpoint_path=tmp_path / "fit", **params)
    assert_same_bytes(fit(data, checkpoint_path=tmp_path / "fit", **params), fit(data, **params))


def test_so_does_one_that_chose_everything_for_itself(tmp_path):
    params = {"n_estimators": "auto", "learning_rate": "auto", "effort": "quick"}
    break_off(3, DATA, checkpoint_path=tmp_path / "fit", **params)
    assert_same_bytes(fit(DATA, checkpoint_path=tmp_path / "fit", **params), fit(DATA, **params))


@pytest.mark.usefixtures("every_method")
@pytest.mark.parametrize("growth", ["symmetric", "mixed"])
def test_so_does_one_of_a_fit_that_goes_on_with_new_rows(growth, tmp_path):
    data, first = Dataset(*SECOND), fit(DATA, growth=growth, n_estimators=5)
    break_off(8, data, init_model=first, checkpoint_path=tmp_path / "fit")
    assert_same_bytes(fit(data, init_model=first, checkpoint_path=tmp_path / "fit"), fit(data, init_model=first))


@pytest.mark.usefixtures("every_method")
@pytest.mark.parametrize("column", ["note", "placed"])
def test_a_checkpoint_of_other_words_or_hours_is_refused(column, tmp_path):
    break_off(3, DATA, checkpoint_path=tmp_path / "fit")
    changed = X["note"].str.replace("great", "poor") if column == "note" else X["placed"] + pd.Timedelta("1h")
    with pytest.raises(ValueError, match="other data"):
        fit(Dataset(X.assign(**{column: changed}), Y), checkpoint_path=tmp_path / "fit")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("growth", ["symmetric", "mixed"])
def test_going_on_with_the_same_rows_equals_one_fit(growth):
    expected, model = fit(DATA, growth=growth), fit(DATA, growth=growth, n_estimators=3)
    warm = boostcore.GradientBoostingRegressor(warm_start=True, growth=growth, **FEW_ROUNDS)
    for n_rounds in (3, 4, 8):
        warm.set_params(n_estimators=n_rounds).fit(X, Y)
    saved_rows = pickle.loads(pickle.dumps(DATA))
    for each in (warm.model_, fit(saved_rows, init_model=pickle.loads(pickle.dumps(model)), n_estimators=5)):
        assert recipes_of(each) == recipes_of(expected) != ()
        assert_array_equal(each.predict(EVERY_SHOP), expected.predict(EVERY_SHOP))


@pytest.mark.usefixtures("every_method")
@pytest.mark.parametrize("growth", ["symmetric", "mixed"])
def test_going_on_with_new_labels_keeps_the_earlier_rounds_and_learns_the_new_rows(growth):
    models = [fit(DATA, growth=growth, n_estimators=5)]
    for table in (SECOND, THIRD, THIRD):
        model = fit(Dataset(*table), init_model=models[-1], n_estimators=5, validation=table, early_stopping=False)
        model = pickle.loads(pickle.dumps(model))
        for earlier in models:
            assert_array_equal(model.predict(EVERY_SHOP, n_rounds=earlier.n_rounds), earlier.predict(EVERY_SHOP))
        assert_allclose(model.history["validation_squared_error"][-1], squared_error(model, *table))
        models.append(model)
    new = orders(800, seed=3, first_shop=60)
    assert squared_error(models[-1], *new) < 0.9 * squared_error(models[0], *new)


@pytest.mark.usefixtures("every_method")
def test_a_model_keeps_one_set_of_features_for_each_table_however_often_it_goes_on():
    data, model = Dataset(*SECOND), fit(DATA)
    for _ in range(3):
        model = fit(data, init_model=model, n_estimators=1)
    assert len(parts_of(model).derived) == 2 * len(RECIPES)


def test_a_model_without_derived_features_goes_on_without_them():
    plain = fit(DATA, derived_features=False, n_estimators=3)
    assert_array_equal(
        fit(DATA, init_model=plain, n_estimators=5).predict(X), fit(DATA, derived_features=False).predict(X)
    )
    assert recipes_of(fit(Dataset(*SECOND), init_model=plain)) == ()
    with pytest.raises(ValueError, match="can derive only what that does"):
        fit(DATA, init_model=plain, derived_features=["words"])


@functools.cache
def four_rounds():
    return fit_every_method(X, Y, n_estimators=4)


def squared(y, raw):
    return raw - y, np.ones(len(y))


@pytest.mark.parametrize(
    ("table", "params"),
    [
        ((X, Y), {"derived_features": False}),
        ((X, Y), {"derived_features": ["calendar", "crosses"]}),
        ((X, Y), {"loss": squared}),
        ((X[1:], Y[1:]), {"growth": "mixed"}),
        ((SECOND[0][:1], SECOND[1][:1]), {}),
        ((SECOND[0][:40], SECOND[1][:40]), {}),
        *(((SECOND[0].assign(**{name: np.nan}), SECOND[1]), {}) for name in ("placed", "note", "shop", "price")),
        ((SECOND[0].assign(price=pd.Categorical([None] * 800, ["a"])), SECOND[1]), {}),
    ],
)
def test_the_earlier_rounds_keep_their_features_whatever_the_later_ones_have(table, params):
    first = four_rounds()
    model = pickle.loads(pickle.dumps(fit(Dataset(*table), init_model=first, n_estimators=2, **params)))
    assert_array_equal(model.predict(EVERY_SHOP, n_rounds=4), first.predict(EVERY_SHOP))
    assert squared_error(model, *table) < squared_error(first, *table)


def test_a_column_that_was_empty_may_later_hold_labels():
    numbers = np.random.default_rng(0).normal(size=(1500, 6))
    frame, y = pd.DataFrame(numbers, columns=list("abcdef")).assign(new=np.nan), np.tanh(numbers.sum(axis=1))
    first = fit(Dataset(frame, y), derived_features=["projections"])
    assert recipes_of(first)
    filled = frame.assign(new=np.where(numbers[:, 0] > 0, "x", "y"))
    model = pickle.loads(pickle.dumps(fit(Dataset(filled, y), init_model=first)))
    assert_array_equal(model.predict(filled, n_rounds=first.n_rounds), first.predict(frame))


@pytest.mark.usefixtures("every_method")
def test_refitted_leaves_are_the_mean_residuals_of_the_new_rows():
    model, (new_X, new_y) = fit(DATA, l2_regularization=0, min_samples_leaf=20), SECOND
    refitted, leaves = boostcore.refit(model, new_X, -new_y), model.predict(new_X, output="leaf")
    expected = pd.Series(np.full(len(new_y), -new_y.mean()))
    for tree in leaves.T:
        expected += FEW_ROUNDS["learning_rate"] * (-new_y - expected).groupby(tree).transform("mean")
    assert_allclose(pickle.loads(pickle.dumps(refitted)).predict(new_X), expected, atol=1e-9)


def without_details(data, path):
    """Return it as a file of version 1 has it."""
    data.save(path)
    header, arrays = open_archive(path.read_bytes())
    del header["cells"]
    arrays = {name: each for name, each in arrays.items() if not name.startswith(("seconds", "cell_of_row"))}
    path.write_bytes(close_archive(header | {"version": 1}, arrays))
    return Dataset.load(path)


def test_a_dataset_of_version_1_trains_without_its_dates_and_words(tmp_path):
    old = without_details(DATA, tmp_path / "data")
    assert {recipe.family for recipe in recipes_of(fit(old))}.isdisjoint({"calendar", "words"})
    assert_array_equal(fit(old, derived_features=False).predict(X), fit(DATA, derived_features=False).predict(X))
    with deriving(), pytest.raises(ValueError, match="saved without its dates and text"):
        fit(DATA, validation=old)
