"""A fit's buffers go when it ends, without waiting for the collector of reference cycles."""

import contextlib
import gc
import tracemalloc

import numpy as np
import pytest

import boostcore as bc

N = 20_000
X = np.random.default_rng(0).normal(size=(N, 5))
Y = X[:, 0] + X[:, 1]


def boost(y=Y, callbacks=(), **params):
    return bc.GradientBoostingRegressor(**{"n_estimators": 3} | params).fit(X, y, callbacks=callbacks)


def fail(*_):
    raise ZeroDivisionError


def fail_later():
    calls = iter(range(3, -1, -1))
    return lambda y, raw: (raw - y, np.ones(len(y)) + 1 / next(calls))


FITS = {
    "pilots": lambda path: boost(),
    "huber": lambda path: boost(loss="huber"),
    "quantile": lambda path: boost(loss="quantile", leaf_update="line_search"),
    "callbacks": lambda path: boost(callbacks=[lambda progress: progress.model is None], max_time=99),
    "early stopping": lambda path: boost(early_stopping=True),
    "cv": lambda path: boost(cv=2),
    "checkpoint": lambda path: boost(checkpoint_path=path, checkpoint_every=1),
    "failing callback": lambda path: boost(callbacks=[fail], checkpoint_path=path, checkpoint_every=1),
    "failing metric": lambda path: boost(metrics=[fail], cv=2),
    "failing loss": lambda path: boost(loss=fail_later(), n_estimators=9),
    "cross_validate": lambda path: bc.cross_validate(
        bc.Dataset(X, Y), loss="huber", n_estimators=3, n_iter_no_change=1
    ),
    "classes": lambda path: bc.GradientBoostingClassifier(n_estimators=2).fit(X, np.digitize(Y, [-1, 1])),
    "forest": lambda path: bc.RandomForestRegressor(n_estimators=2, max_depth=3, oob_score=True).fit(X, Y),
    "AdaBoost": lambda path: bc.AdaBoostRegressor(n_estimators=2).fit(X, Y),
    "descent": lambda path: bc.GradientDescentRegressor(loss="huber", max_iter=2).fit(X, Y),
    "component-wise": lambda path: bc.ComponentwiseRegressor(loss="huber", n_estimators=3, stopping="cv").fit(X, Y),
    "blend": lambda path: bc.BlendingRegressor([bc.DecisionTreeRegressor(max_depth=2)], cv=2).fit(X, Y),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FITS)
def test_a_fit_leaves_less_than_a_number_a_row_behind(name, tmp_path):
    def fit():
        with contextlib.suppress(ZeroDivisionError):
            FITS[name](tmp_path / "fit")

    fit()  # for what is loaded on first use
    gc.disable()
    tracemalloc.start()
    try:
        fit()
        n_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert n_bytes < 8 * N
