import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import boostcore
from boostcore import ComponentwiseClassifier as Classifier
from boostcore import ComponentwiseRegressor as Regressor

rng = np.random.default_rng(0)
N = 80
X = rng.normal(size=(N, 8)) + 1
y = 2 * X[:, 0] - X[:, 1] + 2 * rng.normal(size=N)
LABELS = np.digitize(y, [0, 2])
FRAME = pd.DataFrame({"a": X[:, 0], "kind": np.array(list("pqr"))[LABELS], "b": X[:, 1]})
learners = pytest.mark.parametrize("base_learner", ["linear", "spline"])
GOLDENS = {
    "iris_gaussian": "squared_error",
    "bodyfat_gaussian": "squared_error",
    "bodyfat_uncentered": "squared_error",
    "bodyfat_weighted_int": "squared_error",
    "bodyfat_weighted_real": "squared_error",
    "bodyfat_gamboost": "squared_error",
    "bodyfat_laplace": "absolute_error",
    "bodyfat_huber": "huber",
    "bodyfat_quantreg": "quantile",
    "quakes_poisson": "poisson",
    "pima_binomial": "log_loss",
    "pima_binomial_glm": "log_loss",
    "pima_adaexp": "exponential",
}


def boost(weights, n_steps):
    """Yield the fitted values and the hat matrix after each step, from the definitions."""
    design = np.column_stack([np.ones(N), X - X.mean(axis=0)])
    fitted, hat, squares = np.full(N, np.average(y, weights=weights)), np.zeros((N, N)), weights @ design**2
    for _ in range(n_steps):
        best = np.argmax(abs(weights * (y - fitted) @ design) / np.sqrt(squares))
        step = 0.1 * np.outer(design[:, best], weights * design[:, best]) / squares[best]
        fitted, hat = fitted + step @ (y - fitted), hat + step @ (np.eye(N) - hat)
        yield fitted, hat


def contradicted_checks(estimator):
    reason = "Weights follow mboost, which centres on unweighted means, so they are not repeated rows."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason)


@parametrize_with_checks([Regressor(), Classifier()], expected_failed_checks=contradicted_checks)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "loss"), GOLDENS.items())
def test_the_fit_agrees_with_mboost(outside_data, name, loss):
    folder = outside_data / "goldens" / "mboost"
    case = json.loads((folder / "mboost.json").read_text())["cases"][name]
    table, family, is_spline = pd.read_csv(folder / case["csv"]), case["family_args"] or {}, "gamboost" in name
    # Binomial() scores half the logit, and its gradient is of the loss in bits.
    halved = name == "pima_binomial"
    model = (Classifier if name.startswith("pima") else Regressor)(
        loss=loss,
        n_estimators=case["mstop"],
        learning_rate=case["nu"] * (4 / np.log(2) if halved else 1),
        center=case.get("center", True),
        base_learner="spline" if is_spline else "linear",
        **{ours: family[theirs] for ours, theirs in [("huber_delta", "d"), ("quantile", "tau")] if theirs in family},
    )
    if loss in ("absolute_error", "huber", "quantile") or name == "pima_binomial_glm":
        model.set_params(init=case["offset"])
    data = table[case["features"]], table[case["response"]], table.get(case["weights_column"] or None)
    model.fit(*data)
    tolerance = {"atol": 1e-5 if is_spline else 1e-8, "rtol": 0}
    assert_array_equal(model.selected_ + (1 if is_spline else 2), case["xselect"])
    assert_allclose(model.model_.predict(table, output="raw") / (1 + halved), case["fitted_link"], **tolerance)
    assert_allclose(model.risk_, case["risk"], rtol=1e-6)
    if is_spline:
        assert_allclose(model.predict(case["newdata"]), case["newdata_link"], **tolerance)
    if "aic_corrected" in case:
        assert_allclose(model.set_params(stopping="aic").fit(*data).aic_, case["aic_corrected"]["path"], atol=1e-6)


def test_a_hundred_steps_on_iris_reach_the_published_line():
    model = Regressor(n_estimators=100).fit(load_iris().data[:, [1]], load_iris().data[:, 2])
    assert_allclose([model.intercept_, *model.coef_], [9.063010, -1.735175], atol=1e-6, rtol=0)


def test_aic_keeps_the_steps_up_to_its_least_value():
    stages = list(boost(np.ones(N), 150))
    aic = [np.log(np.mean((y - f) ** 2)) + (1 + hat.trace() / N) / (1 - (hat.trace() + 2) / N) for f, hat in stages]
    model = Regressor(n_estimators=150, stopping="aic").fit(X, y)
    assert_allclose(model.aic_, aic)
    assert model.n_estimators_ == len(model.selected_) == np.argmin(aic) + 1 < 150
    assert_allclose(model.predict(X), stages[np.argmin(aic)][0])


@pytest.mark.parametrize("weights", [np.ones(N), np.arange(N) % 3.0], ids=["plain", "weighted"])
def test_cross_validation_keeps_the_steps_up_to_the_least_held_out_loss(weights):
    errors = np.zeros(150)
    for _, test in KFold(4).split(X):
        held_out = weights * np.isin(range(N), test)
        errors += [held_out @ (y - fitted) ** 2 for fitted, _ in boost(weights - held_out, 150)]
    model = Regressor(n_estimators=150, stopping="cv", cv=KFold(4)).fit(X, y, weights)
    assert_allclose(model.history_["cv_loss"], errors / weights.sum())
    assert model.n_estimators_ == errors.argmin() + 1 < 150
    assert_allclose(model.predict(X), list(boost(weights, model.n_estimators_))[-1][0])


def test_a_fold_may_hide_a_class_of_one_row():
    labels = np.append(3, LABELS[1:])
    model = Classifier(stopping="cv", n_estimators=20).fit(X, labels)
    assert np.isfinite(model.history_["cv_loss"]).all()
    assert model.n_estimators_ > 0


@pytest.mark.parametrize("cv", [[(range(40), range(40, 80))], [(range(40, 80), range(40))]])
def test_a_split_with_no_weight_on_one_side_is_refused(cv):
    with pytest.raises(ValueError, match="cv must"):
        Regressor(stopping="cv", cv=cv).fit(X, y, np.arange(N) < 40)


def test_counted_folds_share_out_the_rows_that_have_weight():
    weights = np.isin(range(N), [3, 20, 21, 50, 77])
    for seed in range(10):
        model = Regressor(stopping="cv", cv=5, n_estimators=3, random_state=seed).fit(X, y, weights)
        folds = [(np.setdiff1d(range(N), row), [row]) for row in np.flatnonzero(weights)]
        expected = Regressor(stopping="cv", cv=folds, n_estimators=3).fit(X, y, weights)
        assert_allclose(model.history_["cv_loss"], expected.history_["cv_loss"])


def test_a_noise_column_of_many_levels_wins_no_unfair_share():
    random, wins = np.random.default_rng(1), 0
    for _ in range(100):
        table = {"number": random.normal(size=200), "level": random.integers(40, size=200).astype(str)}
        wins += Regressor(n_estimators=1).fit(table, random.normal(size=200)).selected_[0] == 1
    # Two chi-squared gains of equal mean, of 1 and 39 degrees of freedom: the second is larger 2 times in 3.
    assert 50 < wins < 85


def test_a_useful_category_approaches_its_level_means():
    model = Regressor(n_estimators=500, learning_rate=1).fit(FRAME[["kind"]], y)
    assert_allclose(model.predict(FRAME), pd.Series(y).groupby(LABELS).transform("mean"), atol=1e-6)


def test_poisson_with_an_offset_approaches_the_rates():
    exposure = np.linspace(0.5, 2, N)
    counts = np.random.default_rng(2).poisson(exposure * np.exp(0.3 * X[:, 0]))
    frame = FRAME[["a", "b"]].assign(known=np.log(exposure))
    model = Regressor(loss="poisson", n_estimators=500).fit(frame, counts, offset="known")
    best = PoissonRegressor(alpha=0, tol=1e-10).fit(X[:, :2], counts / exposure, exposure)
    assert_allclose(model.predict(frame), exposure * best.predict(X[:, :2]), rtol=1e-5)


def test_an_offset_under_squared_error_comes_off_the_target():
    model = Regressor(n_estimators=100).fit(X, y + X[:, 5] ** 2, offset=X[:, 5] ** 2)
    assert_allclose(model.predict(X, offset=0), list(boost(np.ones(N), 100))[-1][0])


def test_many_classes_approach_multinomial_regression():
    model = Classifier(n_estimators=1000, learning_rate=1).fit(X[:, :2], LABELS)
    best = LogisticRegression(C=1e12, tol=1e-10).fit(X[:, :2], LABELS)
    assert_allclose(model.predict_proba(X[:, :2]), best.predict_proba(X[:, :2]), atol=1e-4)
    assert model.coef_path_.shape == (1001, 3, 2)


@learners
def test_partial_effects_add_up_to_the_prediction(base_learner):
    model = Regressor(base_learner=base_learner).fit(FRAME, y)
    rest = model.predict(FRAME) - sum(model.partial_effect(name, FRAME[name]) for name in FRAME)
    assert np.ptp(rest) < 1e-10
    assert_array_equal(model.partial_effect("kind", ["unseen", None]), [0, 0])


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_paths_stages_and_truncations_follow_the_steps(layout):
    model, expected = Regressor(n_estimators=30).fit(layout(X), y), [fitted for fitted, _ in boost(np.ones(N), 30)]
    assert_allclose(model.coef_path_ @ X.T + model.intercept_path_[:, None], [np.full(N, y.mean()), *expected])
    assert_allclose(list(model.staged_predict(layout(X))), expected)
    assert_allclose(model.model_.truncate(7).predict(X), expected[6])
    assert_allclose(model.risk_[1:], ((expected - y) ** 2).sum(axis=1))


@learners
@pytest.mark.parametrize("stopping", [None, "aic", "cv"])
def test_units_do_not_matter(base_learner, stopping):
    odd, model = X[:, :3] * [1e-50, 1e50, 1] + [0, 0, 1e6], Regressor(base_learner=base_learner, stopping=stopping)
    assert_allclose(model.fit(odd, y * 1e-6).predict(odd) * 1e6, model.fit(X[:, :3], y).predict(X[:, :3]), atol=1e-6)


@learners
def test_constant_features_give_a_constant_model(base_learner):
    model = Regressor(base_learner=base_learner).fit(np.full((N, 2), 0.1), y)
    assert_allclose(model.predict(X[:, :2]), y.mean())


@learners
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_any_number_of_threads_gives_the_same_bits(base_learner, loss):
    values = np.random.default_rng(3).normal(size=(40_000, 4))
    fits = [Regressor(base_learner=base_learner, loss=loss, n_estimators=5, n_jobs=n) for n in (1, 2, 3)]
    assert len({fit.fit(values, values[:, 0] + np.sin(values[:, 1])).coef_.tobytes() for fit in fits}) == 1


@learners
def test_a_saved_model_predicts_the_same_for_tables_and_rows(base_learner, tmp_path):
    model = Regressor(base_learner=base_learner, stopping="aic").fit(FRAME, y)
    model.model_.save(tmp_path / "model")
    loaded = boostcore.load(tmp_path / "model")
    assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    assert loaded.predict_row(FRAME.iloc[3].to_dict()) == pytest.approx(model.predict(FRAME)[3])
    assert loaded.predict(FRAME[:0]).shape == (0,)


def test_a_model_whose_aic_runs_out_of_rows_saves(tmp_path):
    model = Regressor(stopping="aic", learning_rate=1).fit(X[:6], y[:6])
    model.model_.save(tmp_path / "model")
    assert boostcore.load(tmp_path / "model").history["aic"][-1] == np.inf


@learners
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_blamed_on_its_column(base_learner, value):
    bad = X.copy()
    bad[4, 6] = value
    model = Regressor(base_learner=base_learner, n_estimators=1)
    with pytest.raises(ValueError, match="'x6'"):
        model.fit(bad, y)
    with pytest.raises(ValueError, match="'x6'"):
        model.fit(X, y).predict(bad)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"stopping": "aic", "loss": "huber"}, "squared error"),
        ({"stopping": "cv", "cv": 100}, "cv=100"),
        ({"base_learner": "spline", "df": 30}, "df=30"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": 1e6}, "learning_rate"),
    ],
)
def test_an_unusable_setting_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**params).fit(X, abs(y))
