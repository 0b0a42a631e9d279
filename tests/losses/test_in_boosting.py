"""What the losses must learn from targets that tie, come in any unit, or are mostly zero."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance

from boostcore import (
    AdaBoostClassifier,
    ComponentwiseClassifier,
    ComponentwiseRegressor,
    GradientBoostingRegressor,
    refit,
)
from boostcore.losses.deviance import Tweedie
from boostcore.losses.regression import Quantile
from boostcore.numerics.minimise import minimise_along
from boostcore.reference import losses as reference

rng = np.random.default_rng(0)
X, NEW_X = rng.uniform(size=(2, 3000, 3))
GROWTHS = ["symmetric", "best_first"]


@given(target=st.sampled_from([0.0, 1.0, 2.5]), score=st.sampled_from([-1.0, 0.0, 1.0]), power=st.floats(1, 1.9))
def test_the_derivatives_for_boosting_equal_their_twins(target, score, power):
    options = reference.Options((0.3,), tweedie_power=power, for_boosting=True)
    for name, loss in [("quantile", Quantile(0.3)), ("tweedie", Tweedie(power))]:
        found = np.empty((2, 1, 1))
        loss.for_boosting().derivatives(np.array([target]), np.array([[score]]), None, *found)
        assert_allclose(found.ravel(), reference.derivatives(name, target, [score], options)[0], atol=1e-14)


@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("level", [0.2, 0.5, 0.9])
def test_quantiles_of_counts_that_are_mostly_zero_are_nearly_the_true_ones(level, growth):
    means = [np.where(each[:, 0] > 0.6, 12 * each[:, 1], 0.05) for each in (X, NEW_X)]
    y, new_y = map(np.random.default_rng(1).poisson, means)
    found = GradientBoostingRegressor(loss="quantile", quantile=level, growth=growth).fit(X, y).predict(NEW_X)
    best = mean_pinball_loss(new_y, scipy.stats.poisson.ppf(level, means[1]), alpha=level)
    assert mean_pinball_loss(new_y, found, alpha=level) < 1.2 * best


def test_a_search_from_a_kink_ends_there():
    assert minimise_along(lambda step: 1.0 if step else -1.0, 1e150) == 0


def test_a_line_search_learns_the_median_of_tied_ratings():
    y = np.where(X[:, 0] > 0.7, 5.0, 3.0)
    fitted = GradientBoostingRegressor(loss="quantile", leaf_update="line_search", n_estimators=30, learning_rate=0.5)
    assert_allclose(fitted.fit(X, y).predict([[0.1, 0.5, 0.5], [0.9, 0.5, 0.5]]), [3, 5], atol=0.01)


@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_a_log_link_gives_the_same_fit_in_any_unit(loss, unit, growth):
    y = np.random.default_rng(1).poisson(np.exp(2 * X[:, 0])) * np.random.default_rng(2).uniform(1, 2, 3000)
    fitted = GradientBoostingRegressor(loss=loss, n_estimators=10, learning_rate=0.3, growth=growth)
    assert_allclose(fitted.fit(X, y * unit).predict(X) / unit, fitted.fit(X, y).predict(X), rtol=1e-6)


def claims(X, seed):
    rng = np.random.default_rng(seed)
    return rng.poisson(0.1 * np.exp(X[:, 0])) * rng.lognormal(6, 1, len(X))


@pytest.mark.parametrize("power", [1.2, 1.9])
@pytest.mark.parametrize(
    "params", [{}, {"growth": "best_first", "subsample": 0.6}, {"leaf_update": "line_search"}], ids=str
)
def test_tweedie_predictions_add_up_to_the_targets(power, params):
    y, weights = claims(X, 1), 1 + X[:, 2]
    fitted = GradientBoostingRegressor(loss="tweedie", tweedie_power=power, n_estimators=40, **params).fit(
        X, y, weights
    )
    assert weights @ fitted.predict(X) == pytest.approx(weights @ y)
    assert fitted.predict(NEW_X).mean() == pytest.approx(np.average(y, weights=weights), rel=0.1)
    if "leaf_update" not in params:
        assert refit(fitted.model_, NEW_X, 3 * y).predict(NEW_X).sum() == pytest.approx(3 * y.sum())


def test_leaves_of_zeros_do_not_run_away_under_a_high_power():
    fitted = GradientBoostingRegressor(
        loss="tweedie", tweedie_power=1.9, n_estimators=100, learning_rate=0.1, max_leaf_nodes=31, l2_regularization=0
    )
    y, new_y = claims(X, 1), claims(NEW_X, 2)
    constant = mean_tweedie_deviance(new_y, np.full(3000, y.mean()), power=1.9)
    assert mean_tweedie_deviance(new_y, fitted.fit(X, y).predict(NEW_X), power=1.9) < 1.5 * constant


def log_cosh(y, raw):
    return np.tanh(raw - y), 1 - np.tanh(raw - y) ** 2 + 1e-12


def poisson(y, raw):
    return np.exp(raw) - y, np.exp(raw)


@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize(("loss", "response"), [(log_cosh, np.array), (poisson, np.exp)])
def test_a_custom_loss_that_is_flat_at_the_start_does_not_overshoot(loss, response, growth):
    y = 100 + 30 * X[:, 0]
    params = {"n_estimators": 60, "learning_rate": 0.3, "l2_regularization": 0, "min_hessian_leaf": 0}
    found = response(GradientBoostingRegressor(loss=loss, growth=growth, **params).fit(X, y).predict(X))
    assert np.abs(found - y).max() < 5


def test_a_custom_loss_that_behaves_is_called_once_a_round():
    calls = []

    def squared(y, raw):
        calls.append(1)
        return raw - y, np.ones(len(y))

    GradientBoostingRegressor(loss=squared, n_estimators=20, learning_rate=1).fit(X, X[:, 0])
    assert len(calls) <= 22


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_componentwise_quantiles_reach_the_best_line_in_any_unit(level, unit):
    y = X[:1000] @ [3, -2, 0] + np.random.default_rng(1).lognormal(size=1000)
    best = mean_pinball_loss(
        y, QuantileRegressor(quantile=level, alpha=0).fit(X[:1000], y).predict(X[:1000]), alpha=level
    )
    found = ComponentwiseRegressor(loss="quantile", quantile=level).fit(X[:1000], y * unit).predict(X[:1000]) / unit
    assert mean_pinball_loss(y, found, alpha=level) < 1.01 * best


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_componentwise_poisson_reaches_the_best_line_on_skewed_counts(unit):
    y = np.random.default_rng(1).poisson(np.exp(X @ [7, -3, 1] - 2))
    best = PoissonRegressor(alpha=0, tol=1e-8).fit(X, y).coef_
    assert_allclose(ComponentwiseRegressor(loss="poisson").fit(X, y * unit).coef_, best, atol=0.05)


def test_the_componentwise_classifier_learns_a_rare_class_and_its_parameters_reproduce_it():
    y = np.random.default_rng(1).random(3000) < expit(X @ [8, 4, 0] - 11)
    fitted = ComponentwiseClassifier().fit(X, y)
    assert log_loss(y, fitted.predict_proba(X)) < 1.01 * log_loss(
        y, LogisticRegression(C=1e9).fit(X, y).predict_proba(X)
    )
    assert_allclose(ComponentwiseClassifier(**fitted.params_).fit(X, y).coef_, fitted.coef_, rtol=0)


@pytest.mark.parametrize(("edges", "depth"), [([0.99], 1), ([0.8, 0.99], 2), ([0.005, 0.8, 0.9, 0.95, 0.995], 3)])
def test_adaboost_has_a_leaf_for_every_class_however_uneven(edges, depth):
    fitted = AdaBoostClassifier().fit(X, np.digitize(X[:, 0], edges))
    assert fitted.params_["max_depth"] == depth
    assert fitted.score(NEW_X, np.digitize(NEW_X[:, 0], edges)) > 0.995
