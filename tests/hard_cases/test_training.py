"""Bounded steps, sound probabilities, constraints, stopping, continuing and parameters."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit

import boostcore
from tests.hard_cases.learners import N_ROWS, REFUSAL, X, Y, assert_same, each_of, numbers_from, queries, trained

CLASSES = np.digitize(Y, [4, 11])
GROWTHS = {
    "best first": {},
    "symmetric": {"growth": "symmetric"},
    "line search": {"leaf_update": "line_search"},
}


def test_the_loss_on_shuttle_does_not_blow_up(real_table):
    table = real_table("shuttle")
    features, y = table.drop(columns="target"), table["target"]
    classifier = boostcore.GradientBoostingClassifier(n_estimators=40, learning_rate=0.2).fit(features, y)
    assert log_loss(y, classifier.predict_proba(features)) < 0.002


@each_of("growth", GROWTHS)
@pytest.mark.parametrize("loss", ["log_loss", "exponential", "poisson", "gamma", "tweedie"])
def test_rare_rows_of_little_curvature_do_not_blow_the_loss_up(growth, loss):
    table = np.random.default_rng(0).normal(size=(2000, 2))
    y = np.where(np.arange(2000) % 500 == 0, 1e6, 1e-6)
    params = {"n_estimators": 30, "learning_rate": 0.3, "min_samples_leaf": 1, "metrics": [loss]} | growth
    losses = boostcore.train(boostcore.Dataset(table, y), loss=loss, **params).history[f"training_{loss}"]
    assert losses[-1] < losses[0]
    assert max(losses) <= 2 * losses[0]


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize(("scale", "rate"), [(30, 0.1), (1e4, 0.1), (1e30, 0.1), (1, 1e6)])
def test_componentwise_steps_stay_bounded_on_large_counts_and_at_any_rate(loss, scale, rate):
    slopes, booster = (
        [0.1, -0.2, 0.3],
        boostcore.ComponentwiseRegressor(loss=loss, n_estimators=300, learning_rate=rate),
    )
    assert_same(booster.fit(X, scale * np.exp(X @ slopes)).coef_, slopes, 0.01)


@pytest.mark.parametrize(
    ("params", "y"), [({"learning_rate": 3}, Y), ({"loss": "absolute_error", "n_estimators": 100}, Y * 1e-6)]
)
def test_componentwise_steps_that_overshoot_are_an_error(params, y):
    with pytest.raises(ValueError, match=r"at learning_rate=.* Lower it"):
        boostcore.ComponentwiseRegressor(**params).fit(X, y)


@pytest.mark.parametrize("method", ["batch", "stochastic"])
@pytest.mark.parametrize("entry", ["fit", "partial_fit"])
def test_descent_that_diverges_names_a_step_that_works_and_auto_needs_none(method, entry):
    table = X * 100 + 500

    def cost(learning_rate):
        descent = boostcore.GradientDescentRegressor(
            method=method, learning_rate=learning_rate, standardize=False, max_iter=20, tol=None
        )
        return np.mean((getattr(descent, entry)(table, Y).predict(table) - Y) ** 2)

    with pytest.raises(ValueError, match=r"diverged at learning_rate=0\.1") as error:
        cost(0.1)
    assert cost(float(re.search(r"Use learning_rate=(\S+),", str(error.value))[1])) < np.mean(Y**2)
    assert cost("auto") < np.var(Y)


CLASSIFIERS = {
    "boosting": boostcore.GradientBoostingClassifier(n_estimators=10, learning_rate=300),
    "tree": boostcore.DecisionTreeClassifier(max_depth=2),
    "forest": boostcore.RandomForestClassifier(n_estimators=4),
    "adaboost": boostcore.AdaBoostClassifier(n_estimators=10, learning_rate=30),
    "blend": boostcore.BlendingClassifier([boostcore.ComponentwiseClassifier(n_estimators=5)], method="stacking", cv=2),
    "descent": boostcore.GradientDescentClassifier(max_iter=5, tol=None),
    "componentwise": boostcore.ComponentwiseClassifier(n_estimators=10),
    "splines": boostcore.ComponentwiseClassifier(n_estimators=10, base_learner="spline"),
}


@each_of("classifier", CLASSIFIERS)
@each_of("y", {"two": Y > 7, "three": CLASSES})
def test_probabilities_sum_to_one_and_agree_with_predict_however_far_out_the_row(classifier, y):
    far = np.vstack([(X - 2.5) * scale for scale in (1, 1e3, 1e30, 1e300)])
    probabilities = classifier.fit(X, y).predict_proba(far)
    assert probabilities.min() >= 0
    assert_same(probabilities.sum(axis=1), np.ones(len(far)))
    assert_array_equal(classifier.classes_[probabilities.argmax(axis=1)], classifier.predict(far))


ADABOOSTS = {
    "reweight": {},
    "resample": {"weighting": "resample"},
    "black box": {"weighting": "resample", "estimator": boostcore.DecisionTreeClassifier(max_depth=1)},
}


@each_of("params", ADABOOSTS)
@pytest.mark.parametrize("learning_rate", [1e-300, 1, 30, 1e100])
def test_adaboost_takes_perfect_and_useless_rounds_at_any_learning_rate(params, learning_rate):
    booster = boostcore.AdaBoostClassifier(n_estimators=6, learning_rate=learning_rate, **params)
    assert booster.fit(X, X[:, 0] > 2).estimator_errors_.tolist() == [0]
    assert_array_equal(booster.predict(X), X[:, 0] > 2)
    assert np.isfinite(booster.fit(X, Y > 7).decision_function(X)).all()
    assert booster.estimator_errors_.max() < 0.5
    booster.fit(np.zeros((4, 1)), [0, 1, 0, 1])
    assert_same(booster.predict_proba([[0]]), [[0.5, 0.5]])


@each_of("growth", GROWTHS)
@pytest.mark.parametrize(
    "loss",
    "squared_error absolute_error huber quantile poisson gamma tweedie log_loss exponential hinge lambdarank".split(),  # noqa: SIM905
)
def test_monotone_constraints_hold_under_every_loss_sampling_and_refit(growth, loss):
    wavy = np.exp(np.sin(2 * X[:, 0]) + np.cos(2 * X[:, 1]) + Y / 10)
    y = (wavy > 2).astype(int) if loss in ("log_loss", "exponential", "hinge", "lambdarank") else wavy
    table, query_id = np.where(X == 5, np.nan, X), queries(y) if loss == "lambdarank" else None
    params = {"n_estimators": 8, "learning_rate": 0.5, "subsample": 0.8, "split_subsample": 0.7, "min_samples_leaf": 1}
    data = boostcore.Dataset(table, y, query_id=query_id)
    params |= {"quantile": 0.8} if loss == "quantile" else {}
    models = [boostcore.train(data, loss=loss, monotonic_cst=[1, -1, 0], **params, **growth)]
    if "leaf_update" not in growth:
        models.append(boostcore.refit(models[0], table, y[::-1], query_id=query_id))
    grid = np.stack(np.meshgrid(range(5), range(5), [0, 2, 4, np.nan], indexing="ij"), axis=-1)
    for model in models:
        scores = model.predict(grid.reshape(-1, 3), output="raw").reshape(grid.shape[:3])
        assert np.diff(scores, axis=0).min() >= 0 >= np.diff(scores, axis=1).max()
        assert np.ptp(scores) > 0


NOISY = Y + np.random.default_rng(3).normal(0, 8, N_ROWS)
EAGER = {"n_estimators": 60, "learning_rate": 0.3, "n_iter_no_change": 4, "min_samples_leaf": 1}
FIRST, LAST = slice(80), slice(80, None)
LAST_HELD = PredefinedSplit([-1] * 80 + [0] * 40)


def stopped_by_fit(kind, y, **ranking):
    return kind(**EAGER).fit(X[FIRST], y[FIRST], X_val=X[LAST], y_val=y[LAST], **ranking).model_


@each_of(
    "stop",
    {
        "X_val": lambda: stopped_by_fit(boostcore.GradientBoostingRegressor, NOISY),
        "classifier": lambda: stopped_by_fit(boostcore.GradientBoostingClassifier, NOISY > 7),
        "ranker": lambda: stopped_by_fit(
            boostcore.GradientBoostingRanker, NOISY > 7, query_id=queries(Y[FIRST]), query_id_val=queries(Y[LAST])
        ),
        "fraction": lambda: boostcore.GradientBoostingRegressor(early_stopping=True, **EAGER).fit(X, NOISY).model_,
        "cv": lambda: boostcore.train(
            boostcore.Dataset(X, NOISY), loss="huber", early_stopping=True, cv=LAST_HELD, **EAGER
        ),
        "from_batches": lambda: boostcore.train(
            boostcore.Dataset.from_batches(lambda: [(X[FIRST], NOISY[FIRST])]),
            loss="squared_error",
            validation=(X[LAST], NOISY[LAST]),
            **EAGER,
        ),
    },
)
def test_early_stopping_keeps_the_best_round(stop):
    model = stop()
    ((name, values),) = [each for each in model.history.items() if each[0].startswith("validation")]
    assert model.n_rounds == (np.argmax if "ndcg" in name else np.argmin)(values) + 1 == len(values) - 4


SAMPLED = {"learning_rate": 0.1, "subsample": 0.7, "split_subsample": 0.7, "max_features": 2, "min_samples_leaf": 2}


@each_of("growth", GROWTHS)
@pytest.mark.parametrize(("loss", "y"), [("quantile", Y), ("log_loss", CLASSES)], ids=["quantile", "classes"])
def test_ten_rounds_and_ten_more_equal_twenty(growth, loss, y, tmp_path):
    params = SAMPLED | growth | {"loss": loss}
    kind = boostcore.GradientBoostingClassifier if loss == "log_loss" else boostcore.GradientBoostingRegressor
    expected = kind(n_estimators=20, **params).fit(X, y).model_.predict(X)
    warm = kind(n_estimators=10, warm_start=True, checkpoint_path=tmp_path / "ten", **params).fit(X, y)
    for model in [
        boostcore.train(boostcore.Dataset(X, y), loss=loss, n_estimators=10, init_model=warm.model_),
        warm.set_params(n_estimators=20, checkpoint_path=None).fit(X, y).model_,
        kind(n_estimators=20, checkpoint_path=tmp_path / "ten", **params).fit(X, y).model_,
    ]:
        assert_array_equal(model.predict(X), expected)


@each_of("make", {"table": boostcore.Dataset, "batches": lambda *rows: boostcore.Dataset.from_batches(lambda: [rows])})
def test_more_rounds_on_new_data_score_the_old_trees_on_the_raw_values(make):
    old, new = trained(X, Y), np.random.default_rng(4).uniform(-1, 7, (2000, 3))
    # The old trees leave nothing to learn, unless they are scored on the new bins.
    model = boostcore.train(make(new, old.predict(new)), loss="squared_error", n_estimators=2, init_model=old)
    assert_same(model.predict(new), old.predict(new))


MEMBERS = {"BlendingClassifier": CLASSIFIERS["tree"], "BlendingRegressor": boostcore.DecisionTreeRegressor()}
ESTIMATORS = {
    name: getattr(boostcore, name)(**({"estimators": [MEMBERS[name]]} if name in MEMBERS else {}))
    for name in boostcore.__all__
    if name.endswith(("Regressor", "Classifier", "Ranker"))
}


@each_of("estimator", ESTIMATORS)
def test_a_misspelt_parameter_is_an_error(estimator):
    for misspell in (type(estimator), estimator.set_params, lambda **params: estimator.fit(X, CLASSES, **params)):
        with pytest.raises(REFUSAL, match="max_dept"):
            misspell(max_dept=3)


@each_of("estimator", ESTIMATORS)
@pytest.mark.parametrize("value", [np.nan, "nonsense", -np.inf])
def test_every_parameter_out_of_range_is_an_error_that_names_it(estimator, value):
    ranking = {"query_id": queries(Y)} if isinstance(estimator, boostcore.GradientBoostingRanker) else {}
    for name in estimator.get_params(deep=False).keys() - {"checkpoint_path"}:
        with pytest.raises(REFUSAL, match=name.removesuffix("s")):
            numbers_from(clone(estimator).set_params(**{name: value}).fit(X, CLASSES, **ranking), X)


@pytest.mark.parametrize("entry", [boostcore.train, boostcore.cross_validate])
@pytest.mark.parametrize(
    "params",
    [{"max_dept": 3}, {"max_depth": 0}, {"subsample": 1.5}, {"quantile": [0.1, [0.5]]}, {"init": [0, [1]]}],
    ids=str,
)
def test_the_backend_checks_its_parameters_too(entry, params):
    with pytest.raises(REFUSAL, match=next(iter(params))):
        entry(boostcore.Dataset(X, Y), loss="squared_error", **params)
