"""No row is trained or scored on a statistic of its own target."""

import dataclasses

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

import boostcore
from boostcore import Dataset
from boostcore.boosting.derive.learner import LEARNERS
from boostcore.boosting.derive.source import Source
from boostcore.boosting.parameters import FitInputs
from boostcore.boosting.train import set_up
from boostcore.derived.recipes import METHODS
from tests.derived.orders import FEW_ROUNDS, RECIPES, fit, orders

pytestmark = pytest.mark.usefixtures("every_method")
X, Y = orders(1000)
ROWS = np.arange(len(Y))


def prepare(X, y, groups=None, **params):
    return set_up(Dataset(X, y), {"loss": "squared_error"} | FEW_ROUNDS | params, FitInputs(groups=groups)).problem


def moved_by(problem, changed):
    """Return the rows in which some derived feature moves when the targets of some rows do. The start stays."""
    rows, has_moved = problem.training, np.zeros(problem.n_rows, bool)
    other = dataclasses.replace(rows, target=rows.target + 50 * np.isin(np.arange(len(rows)), changed))
    sources = [Source(each, problem.learner.setting, 1) for each in (rows, other)]
    for recipe in RECIPES:
        before, after = (LEARNERS[recipe.family](recipe, source).values for source in sources)
        differs = ~np.isclose(before, after, rtol=1e-6, atol=1e-6, equal_nan=True)
        assert METHODS[recipe.method].reads_target or not differs.any()
        has_moved |= differs
    return np.flatnonzero(has_moved)


@pytest.mark.parametrize("row", [0, 333, 999])
def test_a_target_moves_the_features_of_other_rows_and_not_its_own(row):
    moved = moved_by(prepare(X, Y), [row])
    assert row not in moved
    assert len(moved) > 500


@pytest.mark.parametrize("unit", ["groups", "copies"])
@pytest.mark.parametrize("cv", [None, 3, [(ROWS[:800], ROWS[800:])]], ids=["no cv", "folds", "the last rows"])
def test_nor_those_of_its_group_or_copies(unit, cv):
    units = np.where(ROWS < 800, ROWS % 200, 200 + ROWS % 50)
    problem = prepare(X, Y, units, cv=cv) if unit == "groups" else prepare(X.iloc[units], Y[units], cv=cv)
    moved = moved_by(problem, [3])
    assert len(moved) > 500
    assert 3 not in units[moved]


@pytest.mark.parametrize("row", [0, 450, 700])
def test_under_a_forward_cv_it_moves_only_those_of_later_rows(row):
    moved = moved_by(prepare(X, Y, cv=TimeSeriesSplit(3)), [row])
    assert row < moved.min() < row + 300


def test_rows_in_any_order_are_later_by_their_dates_even_if_some_have_none():
    placed = X["placed"].to_numpy()
    by_date = np.argsort(placed)[: X["placed"].count()]
    cv = [(by_date[rest], by_date[test]) for rest, test in TimeSeriesSplit(3).split(by_date)]
    moved = moved_by(prepare(X, Y, cv=cv), [row := by_date[400]])
    assert len(moved) > 300
    assert not (placed[moved] <= placed[row]).any()


def test_cross_validate_trains_each_forward_fold_as_a_fit_under_that_cv_would():
    result = boostcore.cross_validate(data := Dataset(X, Y), loss="squared_error", cv=TimeSeriesSplit(3), **FEW_ROUNDS)
    expected = fit(data.subset(ROWS[:250]), cv=TimeSeriesSplit(2))
    np.testing.assert_array_equal(result.models[0].predict(X), expected.predict(X))


@pytest.mark.parametrize("way", ["cv", "cross_validate", "validation", "hold-out"])
def test_held_out_scores_on_noise_never_beat_its_variance(way):
    data, params = Dataset(X, noise := np.random.default_rng(1).choice([-1.0, 1.0], len(Y))), {"early_stopping": False}
    if way == "cross_validate":
        scores = (
            boostcore.cross_validate(data, loss="squared_error", cv=3, **FEW_ROUNDS).scores["squared_error"].mean(0)
        )
    else:
        if way == "validation":
            data, params["validation"] = data.subset(ROWS[:600]), (X[600:], noise[600:])
        params |= {"cv": {"cv": 3}, "hold-out": {"early_stopping": True, "validation_fraction": 0.4}}.get(way, {})
        scores = fit(data, **params).history["validation_squared_error"]
    assert min(scores) > 0.97


@pytest.mark.parametrize("growth", ["symmetric", "best_first", "mixed"])
def test_validation_scores_are_those_of_the_models_own_predictions(growth):
    new_X, new_y = orders(300, seed=1, first_shop=20)
    for validation in [(new_X, new_y), Dataset(new_X, new_y), Dataset.from_batches(lambda: [(new_X, new_y)])]:
        model = fit(Dataset(X, Y), validation=validation, early_stopping=False, growth=growth)
        errors = [np.mean((model.predict(new_X, n_rounds=1 + each) - new_y) ** 2) for each in range(model.n_rounds)]
        np.testing.assert_allclose(model.history["validation_squared_error"], errors, rtol=1e-9)


@pytest.mark.parametrize("growth", ["symmetric", "mixed"])
def test_conformalize_refuses_the_training_rows_and_takes_new_ones(growth):
    model = fit(Dataset(X, Y), growth=growth)
    for each, rows in [(model, ROWS), (model, ROWS[::-3]), (model.truncate(5), ROWS)]:
        with pytest.raises(ValueError, match="was trained on many of these rows"):
            each.conformalize(X.iloc[rows], Y[rows])
    (test_X, test_y), calibrated = orders(1000, seed=2), model.conformalize(*orders(1000, seed=1))
    low, high = calibrated.predict_interval(test_X, 0.8).T
    assert 0.73 < np.mean((low <= test_y) & (test_y <= high)) < 0.87
