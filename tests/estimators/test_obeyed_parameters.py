"""A parameter is obeyed or refused, and `params_` fits the same model again."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import boostcore as bc

Regressor = bc.GradientBoostingRegressor
rng, N = np.random.default_rng(0), 400
X = np.column_stack([rng.normal(size=(N, 2)), rng.integers(0, 6, N)])
Y = X[:, 0] + X[:, 2] % 2 + rng.normal(size=N) / 2
HELD = {"X_val": X[:99] + 0.3, "y_val": Y[:99]}


def squares(y, raw):
    return raw - y, np.ones(len(y))


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (Regressor(loss="poisson", tweedie_power=1.2), "tweedie_power"),
        (Regressor(cv=3, validation_fraction=0.3), "validation_fraction"),
        (Regressor(loss=squares, n_estimators=3, cv=3), "cv"),
        (bc.GradientDescentRegressor(method="batch", batch_size=8), "batch_size"),
        (bc.GradientDescentRegressor(method="batch", replace=True), "replace"),
        (bc.GradientDescentRegressor(l1_ratio=1), "l1_ratio"),
        *((bc.ComponentwiseRegressor(**{name: 1}), name) for name in ("n_knots", "degree", "differences", "df")),
        (bc.ComponentwiseRegressor(base_learner="spline", center=False), "center"),
        (bc.ComponentwiseRegressor(n_estimators=9, cv=3), "cv"),
        (bc.ComponentwiseRegressor(stopping="aic", cv=3), "cv"),
        (bc.AdaBoostRegressor(estimator=LinearRegression(), weighting="resample", max_depth=5), "max_depth"),
    ],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_a_parameter_without_effect_is_refused_by_name(estimator, name):
    with pytest.raises(ValueError, match=f"leave {name} out"):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    "setting",
    [{"n_iter_no_change": 3}, {"validation_fraction": 0.3}],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
@pytest.mark.parametrize("n_estimators", ["auto", 500])
def test_a_setting_of_early_stopping_turns_it_on(setting, n_estimators):
    implied = Regressor(n_estimators=n_estimators, **setting).fit(X, Y)
    expected = Regressor(n_estimators=n_estimators, early_stopping=True, **setting).fit(X, Y)
    assert_array_equal(implied.predict(X), expected.predict(X))
    assert implied.n_estimators_ < 500


def test_a_search_may_turn_early_stopping_off_beside_its_settings():
    grid = {"early_stopping": [True, False], "n_iter_no_change": [2, 5]}
    search = GridSearchCV(Regressor(n_estimators=9, learning_rate=0.2), grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_score_ > 0.5


def test_a_stream_refuses_another_quantile():
    stream = bc.GradientDescentRegressor(loss="quantile").partial_fit(X, Y)
    with pytest.raises(ValueError, match="quantile cannot change"):
        stream.set_params(quantile=0.9).partial_fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (Regressor(), Y, HELD),
        (Regressor(n_estimators=300, n_iter_no_change=4), Y, HELD),
        (Regressor(cv=TimeSeriesSplit(3)), Y, {}),
        (Regressor(early_stopping=True, metrics=["mae"]), Y, {}),
        (Regressor(), Y, {"callbacks": [lambda progress: progress.round == 9]}),
        (Regressor(loss=squares, n_estimators=9, categorical_features=[2]), Y, {}),
        (Regressor(loss="huber", random_state=None, interaction_cst="pairwise"), Y, {}),
        (bc.GradientBoostingClassifier(class_weight={True: 3}), Y > 0, HELD | {"y_val": Y[:99] > 0}),
        (bc.ComponentwiseRegressor(stopping="cv", cv=TimeSeriesSplit(3), categorical_features=[2]), Y, {}),
        (bc.ComponentwiseRegressor(cv=3), Y, {}),
        (bc.GradientDescentRegressor(categorical_features=[2]), Y, {}),
        (bc.RandomForestRegressor(n_estimators=3, categorical_features=[2]), Y, {}),
        (bc.AdaBoostRegressor(estimator=LinearRegression(), weighting="resample"), Y, {}),
    ],
)
def test_params_fit_the_same_model_from_the_rows_alone(estimator, y, arguments):
    again = type(estimator)(**estimator.fit(X, y, **arguments).params_).fit(X, y)
    method = "decision_function" if y.dtype == bool else "predict"
    assert_array_equal(getattr(again, method)(X), getattr(estimator, method)(X))


@pytest.mark.parametrize("n_rows", [30, 200])
@pytest.mark.parametrize(
    "params",
    [{}, {"cv": 3}, {"early_stopping": True}],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_a_warm_start_with_automatic_rounds_learns_from_new_rows(params, n_rows):
    warm = Regressor(warm_start=True, **params).fit(X[:n_rows], Y[:n_rows])
    n_rounds, before = warm.n_estimators_, warm.predict(X)
    warm.fit(X[-n_rows:], Y[-n_rows:] + 10)
    assert np.mean(warm.predict(X) - Y) == pytest.approx(10, abs=1)
    assert_array_equal(warm.model_.predict(X, n_rounds=n_rounds), before)


@pytest.mark.parametrize(
    "params",
    [{}, {"n_estimators": 9}, {"early_stopping": True}],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_a_finished_warm_start_repeats_itself_and_refuses_to_ignore_a_change(params):
    warm = Regressor(warm_start=True, **params).fit(X, Y)
    before = warm.predict(X)
    assert_array_equal(warm.fit(X, Y).predict(X), before)
    with pytest.raises(ValueError, match="would ignore max_depth=2"):
        warm.set_params(max_depth=2).fit(X, Y)


def test_a_warm_start_with_no_rounds_left_refuses_new_rows():
    with pytest.raises(ValueError, match=r"would ignore the new rows\. Raise n_estimators"):
        Regressor(warm_start=True, n_estimators=9).fit(X, Y).fit(X, Y + 1)


@pytest.mark.parametrize("change", [{"init": 5}, {"monotonic_cst": {0: -1}}, {"interaction_cst": "no_interactions"}])
def test_later_rounds_cannot_promise_what_the_earlier_ones_did_not(change):
    warm = Regressor(warm_start=True, n_estimators=3).fit(X, Y)
    with pytest.raises(ValueError, match=f"not fitted under this {min(change)}"):
        warm.set_params(n_estimators=6, **change).fit(X, Y)


def test_a_warm_start_grows_to_a_new_depth():
    warm = Regressor(warm_start=True, n_estimators=2, max_depth=1).fit(X, Y)
    nodes = warm.set_params(n_estimators=3, max_depth=2).fit(X, Y).model_.nodes()
    first, second, third = np.bincount(nodes["tree"])
    assert first == second == 3 < third <= 7
