"""Inner hold-outs keep the copies of a row together, and still divide rows that are equal by nature."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor

import boostcore
from boostcore.data.dataset import state_of
from boostcore.training.folds import copies_among

rng = np.random.default_rng(0)
X, NEW_X = rng.normal(size=(2, 700, 6))
COINS = rng.random(700) < 0.5
THRICE = rng.permutation(2100) % 700


def copies(X, y):
    return copies_among(state_of(boostcore.Dataset(X, y)).rows)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_copies_share_a_number_and_no_others_do(container):
    table = np.where(rng.random((700, 60)) < 0.2, rng.normal(size=(700, 60)), 0)
    found = copies(container(table[THRICE]), COINS[THRICE])
    assert len(set(zip(found, THRICE, strict=True))) == len(set(found)) == 700
    assert_array_equal(found, copies(table[THRICE], COINS[THRICE]))


def test_an_oversampled_class_is_found():
    rows = np.append(np.arange(700), np.tile(np.flatnonzero(COINS)[:30], 10))
    assert len(set(copies(X[rows], COINS[rows]))) == 700


def test_rows_that_are_equal_by_nature_are_no_copies():
    day, hour, store = rng.integers(0, 7, 3000), rng.integers(0, 24, 3000), rng.integers(0, 100, 3000)
    assert copies(X, COINS) is None
    assert copies(np.column_stack([day, hour]), day * hour) is None
    # A store fixes its size and its region, but not who buys there.
    assert copies(np.column_stack([store, store * 7 % 101, store // 5]), rng.random(3000) < 0.02) is None


@pytest.mark.parametrize("params", [{}, {"n_estimators": 200}, {"early_stopping": True}, {"cv": 3}], ids=str)
def test_copies_of_coin_tosses_are_not_memorised(params):
    fitted = boostcore.GradientBoostingClassifier(**params).fit(X[THRICE], COINS[THRICE])
    assert log_loss(COINS, fitted.predict_proba(NEW_X)) < 1.1 * np.log(2)


def test_copies_do_not_make_rare_categories_look_well_known():
    ids = rng.integers(0, 500, (2, 700)).astype(str)
    y, new_y = (table[:, 0] + rng.normal(size=700) for table in (X, NEW_X))
    once, thrice = (
        boostcore.GradientBoostingRegressor()
        .fit({"id": ids[0, rows], "x": X[rows, 0]}, y[rows])
        .score({"id": ids[1], "x": NEW_X[:, 0]}, new_y)
        for rows in (np.arange(700), THRICE)
    )
    assert thrice > once - 0.03


def test_cross_validation_is_not_flattered_by_copies():
    data = boostcore.Dataset(X[THRICE], COINS[THRICE])
    result = boostcore.cross_validate(data, loss="log_loss", n_estimators=30, learning_rate=0.3, metrics=["auc"])
    assert result.scores["auc"][:, -1].mean() == pytest.approx(0.5, abs=0.06)


def test_a_blend_does_not_trust_a_member_that_memorises():
    y = X[:, 0] + rng.normal(size=700)
    blend = boostcore.BlendingRegressor([LinearRegression(), KNeighborsRegressor(1)], method="linear")
    assert blend.fit(X[THRICE], y[THRICE]).weights_[1] < 0.2


def test_componentwise_boosting_stops_as_soon_on_copies():
    wide, rows = rng.normal(size=(100, 200)), np.tile(np.arange(100), 4)
    assert boostcore.ComponentwiseRegressor().fit(wide[rows], rng.normal(size=100)[rows]).n_estimators_ < 20
