"""`effort` trades time for accuracy, and a fit is the same every time under each."""

import functools
import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostcore import GradientBoostingRegressor
from boostcore.boosting.booster import TreeBooster

EFFORTS = ["quick", "standard", "thorough"]


def table(n_rows=600, seed=0):
    """A product, which every effort can derive, and a wave, which the trees must follow by themselves."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, 2 * X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(0, 0.3, n_rows)


@functools.cache
def fitted(effort):
    return GradientBoostingRegressor(effort=effort, n_jobs=1).fit(*table())


def assert_same_fit(estimator, expected):
    X, _ = table(seed=1)
    assert_array_equal(estimator.predict(X), expected.predict(X))
    assert_array_equal(estimator.model_.derived_features()["name"], expected.model_.derived_features()["name"])


def test_the_default_is_standard():
    assert_same_fit(GradientBoostingRegressor().fit(*table()), fitted("standard"))


def test_another_effort_is_an_error_that_lists_the_three():
    with pytest.raises(ValueError, match=r"effort.*quick.*standard.*thorough"):
        GradientBoostingRegressor(effort="best").fit(*table())


@pytest.mark.parametrize("effort", EFFORTS)
def test_an_effort_finds_the_product_and_most_of_the_signal(effort):
    X, y = table(3000, seed=1)
    assert "x0 * x1" in {
        " * ".join(sorted(name.split(" * "))) for name in fitted(effort).model_.derived_features()["name"]
    }
    assert np.mean((fitted(effort).predict(X) - y) ** 2) < y.var() / 5


@pytest.mark.parametrize("effort", EFFORTS)
def test_an_effort_gives_the_same_bits_on_other_threads_and_a_slower_machine(effort, monkeypatch):
    expected = fitted(effort)
    monkeypatch.setattr(time, "monotonic", itertools.count(time.monotonic()).__next__)
    assert_same_fit(GradientBoostingRegressor(effort=effort, n_jobs=3).fit(*table()), expected)


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_chosen_parameters_reproduce_an_effort(effort):
    assert_same_fit(GradientBoostingRegressor(**fitted(effort).params_).fit(*table()), fitted(effort))


def test_more_effort_takes_more_and_shorter_steps():
    quick, standard, thorough = (fitted(effort).params_ for effort in EFFORTS)
    assert quick["n_estimators"] < standard["n_estimators"] < thorough["n_estimators"]
    assert quick["learning_rate"] > standard["learning_rate"] > thorough["learning_rate"]


@pytest.mark.parametrize("effort", ["quick", "thorough"])
def test_an_effort_changes_nothing_that_is_given(effort):
    given = fitted("standard").params_ | {"n_estimators": 20, "derived_features": False}
    standard, other = (
        GradientBoostingRegressor(**given | {"effort": each}).fit(*table()) for each in ("standard", effort)
    )
    assert_same_fit(other, standard)


@pytest.mark.parametrize("max_time", [100, 1000])
def test_max_time_bounds_a_thorough_fit(max_time, monkeypatch):
    """By a clock on which a round takes a second, whether it is a scout's, a pilot's or the model's."""
    rounds, add_round, started = [], TreeBooster.add_round, time.monotonic()

    def add_timed_round(booster, number):
        rounds.append(number)
        return add_round(booster, number)

    monkeypatch.setattr(TreeBooster, "add_round", add_timed_round)
    monkeypatch.setattr(time, "monotonic", lambda: started + len(rounds))
    X, y = table()
    hurried = GradientBoostingRegressor(effort="thorough", max_time=max_time, n_jobs=1).fit(X, y)
    assert max_time / 2 < len(rounds) <= max_time + 1
    assert np.mean((hurried.predict(X) - y) ** 2) < y.var() / 2
