"""Derived features under every kind of target, weight and constraint."""

import gc
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

import boostcore
from boostcore import Dataset
from tests.derived.orders import FEW_ROUNDS, families_of, fit, orders, recipes_of, searching_a_sample

X, Y = orders(2000)
TRAINING, TEST = slice(1200), slice(1200, None)
_rng = np.random.default_rng(1)
EXPOSURES = _rng.uniform(0.2, 5, len(Y))
COUNTS, GRADES, QUERIES = _rng.poisson(EXPOSURES * np.exp(Y / 3)), np.digitize(Y, [-1, 0.5, 2]), np.arange(len(Y)) // 20
# Two of the classes have a row each.
MANY_CLASSES = np.append([6, 7], np.digitize(Y, np.quantile(Y, np.arange(1, 6) / 6))[2:])


def log_loss(y, probabilities):
    if probabilities.ndim == 1:
        return metrics.log_loss(y, probabilities)
    return -np.log(probabilities[np.arange(len(y)), y]).mean()


def pinball(y, quantiles):
    return sum(
        metrics.mean_pinball_loss(y, each, alpha=level) for each, level in zip(quantiles.T, [0.1, 0.9], strict=True)
    )


# The target, the Dataset's other arguments, the parameters, and a loss to judge by.
TASKS = {
    "weights": (Y, {"sample_weight": EXPOSURES}, {}, metrics.mean_squared_error),
    "absolute error": (Y, {}, {"loss": "absolute_error"}, metrics.mean_absolute_error),
    "huber": (Y, {}, {"loss": "huber"}, metrics.mean_absolute_error),
    "quantiles": (Y, {}, {"loss": "quantile", "quantile": [0.1, 0.9]}, pinball),
    "poisson": (COUNTS, {"offset": np.log(EXPOSURES)}, {"loss": "poisson"}, metrics.mean_poisson_deviance),
    "gamma": (np.exp(Y / 3), {}, {"loss": "gamma"}, metrics.mean_gamma_deviance),
    "class_weight": (Y > 2, {}, {"loss": "log_loss", "class_weight": "balanced"}, log_loss),
    "hinge": (Y > 0, {}, {"loss": "hinge"}, lambda y, raw: 1 - metrics.roc_auc_score(y, raw)),
    "many classes": (MANY_CLASSES, {}, {"loss": "log_loss"}, log_loss),
    "a tree for each class": (GRADES, {}, {"loss": "log_loss", "growth": "best_first", "max_depth": 3}, log_loss),
    "ranking": (
        GRADES,
        {"query_id": QUERIES},
        {"loss": "lambdarank"},
        lambda y, scores: 1 - metrics.ndcg_score(y.reshape(-1, 20), scores.reshape(-1, 20)),
    ),
    "two bins": (Y, {"max_bins": 2}, {}, metrics.mean_squared_error),
    "early stopping": (Y, {}, {"n_iter_no_change": 2}, metrics.mean_squared_error),
    "thorough": (Y, {}, {"effort": "thorough", "derived_features": ["calendar", "words"]}, metrics.mean_squared_error),
}


@pytest.mark.parametrize("task", TASKS)
def test_dates_and_words_help_in_every_task(task):
    y, extras, params, loss_of = TASKS[task]
    data, offset = Dataset(X, y, **extras).subset(TRAINING), extras["offset"][TEST] if "offset" in extras else None
    derived, plain = fit(data, **params), fit(data, **params | {"derived_features": False})
    assert "words" in families_of(derived)
    losses = [loss_of(y[TEST], each.predict(X[TEST], offset=offset)) for each in (derived, plain)]
    assert losses[0] < 0.98 * losses[1]


@pytest.mark.parametrize("params", [{"loss": "lambdarank"}, {"cv": TimeSeriesSplit(2)}], ids=["queries", "in time"])
def test_a_sample_of_the_rows_is_enough_to_find_them(params):
    with searching_a_sample(1500):
        model = fit(Dataset(X, GRADES, query_id=None if "cv" in params else QUERIES), n_estimators=1, **params)
    assert families_of(model) >= {"calendar", "words"}


@pytest.mark.usefixtures("either_way")
def test_a_target_that_is_nearly_always_0_has_finite_predictions():
    for loss in ("log_loss", "poisson", "absolute_error"):
        model = fit(Dataset(X[:400], np.arange(400) == 7), loss=loss, n_estimators=3)
        assert np.isfinite(model.predict(X, output="raw")).all()


@pytest.mark.usefixtures("every_method")
def test_statistics_follow_the_weights_and_what_an_offset_leaves():
    """Half of the rows say the opposite but weigh nothing to speak of, and the offset takes back a word's effect."""
    is_light, offset = np.arange(len(Y)) % 2 == 1, 30.0 * X["note"].str.contains("filler1 ", na=False).to_numpy()
    y = np.where(is_light, -9 * Y, Y) + offset
    model = fit(Dataset(X, y, sample_weight=np.where(is_light, 1e-9, 1), offset=offset))
    new_X, new_y = orders(500, seed=1)
    moods = np.where(new_X["note"].str.contains("Lovely|great", na=False), 1, -1)
    assert 0.3 < np.polyfit(moods, model.predict(new_X, offset=0), 1)[0] < 1.5
    assert np.mean((model.predict(new_X, offset=0) - new_y) ** 2) < 0.8 * new_y.var()


@pytest.mark.usefixtures("either_way")
def test_the_unit_of_the_target_does_not_matter_within_the_range_that_is_allowed():
    data = Dataset(X[TRAINING], y := Y[TRAINING])
    expected = fit(data)
    for scale in (2.0**-460, 2.0**460):
        model = fit(data.with_target(y * scale))
        assert recipes_of(model) == recipes_of(expected) != ()
        assert_allclose(model.predict(X[TEST]) / scale, expected.predict(X[TEST]), atol=1e-6)
    for scale in (1e-200, 1e200):
        with pytest.raises(ValueError, match="Rescale it"):
            fit(data.with_target(y * scale))


@pytest.mark.parametrize("growth", ["symmetric", "best_first", "mixed"])
def test_a_monotone_input_is_monotone_through_every_derived_feature(growth):
    model = fit(Dataset(X[TRAINING], Y[TRAINING]), monotonic_cst={"price": 1, "placed": -1}, growth=growth)
    assert recipes_of(model)
    dates = pd.date_range("2021-01-01", "2023-01-01", 17, unit="s")
    for each in (model, boostcore.refit(model, X[TEST], -Y[TEST])):
        for name, values, sign in [("price", np.linspace(-3, 3, 17), 1), ("placed", dates, -1)]:
            curves = [each.predict(X[:100].assign(**{name: value})) for value in values]
            assert (sign * np.diff(curves, axis=0) >= 0).all()


@pytest.mark.parametrize("growth", ["symmetric", "mixed"])
@pytest.mark.parametrize("labels", [list("abcd"), [0, 1, 2, 3], [2, 0, 3, 1]], ids=["names", "positions", "shuffled"])
def test_inputs_of_different_groups_do_not_interact(labels, growth):
    numbers = np.random.default_rng(0).normal(size=(1500, 4))
    a, b, c, d = numbers.T
    frame, y = pd.DataFrame(numbers, columns=labels), np.sign(a - b) + np.sign(c + d) + np.sign(a - c)
    groups = [list(map(str, labels[:2])), list(map(str, labels[2:]))]
    model = fit(Dataset(frame, y), interaction_cst=groups, growth=growth)
    assert {frozenset(recipe.inputs) for recipe in recipes_of(model)} >= {frozenset({0, 1}), frozenset({2, 3})}
    halves = itertools.product([numbers[:99, :2], numbers[-99:, :2]], [numbers[:99, 2:], numbers[-99:, 2:]])
    both, first, second, neither = (model.predict(np.hstack(each)) for each in halves)
    assert_allclose(both - first, second - neither, atol=1e-12)


@pytest.mark.parametrize("params", [{}, {"growth": "mixed", "cv": 2}], ids=["plain", "mixed on folds"])
def test_a_fit_leaves_no_rows_behind_in_reference_cycles(params):
    def fit_and_predict():
        boostcore.GradientBoostingRegressor(**FEW_ROUNDS, **params).fit(X[:600], Y[:600]).predict(X[:9])

    fit_and_predict()  # for what is loaded on first use
    gc.freeze()  # so that only what follows is looked at
    gc.disable()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        fit_and_predict()
        gc.collect()
        ours = {type(each) for each in gc.garbage if str(type(each).__module__).startswith("boostcore")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.unfreeze()
        gc.enable()
    assert ours == set()
