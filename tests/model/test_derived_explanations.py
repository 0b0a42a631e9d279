"""A model with derived features is explained by its input columns."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

import boostcore
from boostcore import plot
from boostcore.model.model import parts_of, with_parts
from boostcore.model.predict.predictor import TreePredictor
from tests.model.given_recipes import ALL_RECIPES, RECIPES, fit, orders, recipe, searching_finds

X, Y = orders()
GROWTHS = ["symmetric", "best_first", "mixed"]


@functools.cache
def with_everything(growth="symmetric"):
    return fit(X, Y, ALL_RECIPES, growth=growth, n_estimators=30)


def derived_share(model):
    return model.derived_features()["gain"].sum() / model.nodes()["gain"].sum()


def relative_error(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2)) / expected.std()


def assert_values_add_up(model, rows):
    total = model.expected_value + model.shap_values(rows).sum(axis=1)
    assert_allclose(total, model.predict(rows, output="raw"), rtol=0, atol=1e-11)


@pytest.mark.parametrize("growth", GROWTHS)
def test_values_add_up_on_new_rows_with_missing_infinite_and_unseen_cells(growth):
    rows = orders(300, seed=1)[0]
    rows.loc[:9, "shop"], rows.loc[5:14, "price"], rows.loc[10:19, "weight"] = "new", np.inf, 0.0
    assert with_everything(growth).shap_values(rows).shape == rows.shape
    assert_values_add_up(with_everything(growth), rows)


@pytest.mark.parametrize("growth", ["symmetric", "best_first"])
def test_values_add_up_for_each_class(growth):
    recipes = [*RECIPES["crosses"], *(recipe("linear", 0, 1, output=output) for output in range(3))]
    model = fit(X, pd.qcut(Y, 3, labels=False), recipes, loss="log_loss", growth=growth, n_estimators=10)
    assert model.shap_values(X[:80]).shape == (80, X.shape[1], 3)
    assert_values_add_up(model, X[:80])


@pytest.mark.parametrize("unseen", [0.0, np.nan])
def test_values_add_up_whatever_a_cross_gives_for_an_unseen_cell(unseen):
    model = fit(X, Y, RECIPES["crosses"], n_estimators=20)
    parts = parts_of(model)
    crosses = [dataclasses.replace(each, values=np.append(each.values[:-1], unseen)) for each in parts.derived]
    model = with_parts(model, body=TreePredictor(parts.trees, parts.schema, derived=crosses))
    assert_values_add_up(model, orders(300, seed=1)[0])


def test_a_rows_values_have_the_same_bits_alone_on_any_threads_and_from_a_file(tmp_path):
    model = with_everything()
    values = model.shap_values(X, n_jobs=1)
    model.save(tmp_path / "model")
    assert_array_equal(boostcore.load(tmp_path / "model").shap_values(X, n_jobs=3), values)
    assert_array_equal(np.vstack([model.shap_values(X[row : row + 1]) for row in range(5)]), values[:5])
    assert model.shap_values(X[:0]).shape == (0, X.shape[1])


DRAWS = {
    "normal": lambda rng: rng.normal(10, 1, 4000),
    "skewed": lambda rng: rng.exponential(size=4000),
    "rare flag": lambda rng: 3.0 * (rng.random(4000) < 0.1),
}


@pytest.mark.parametrize("growth", ["symmetric", "best_first"])
@pytest.mark.parametrize("draw", DRAWS)
def test_a_projection_gives_each_input_its_own_term(draw, growth):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=4000), DRAWS[draw](rng), rng.normal(size=(4000, 3))
    table = np.column_stack([a, b, noise])
    model = fit(table, 3 * a - 2 * b, [recipe("linear", *range(5))], growth=growth)
    assert derived_share(model) > 0.6
    values = model.shap_values(table)
    assert relative_error(values[:, 0], 3 * (a - a.mean())) < 0.15
    assert relative_error(values[:, 1], -2 * (b - b.mean())) < 0.15
    assert np.abs(values[:, 2:]).mean() < 0.03
    variances = np.array([np.var(3 * a), np.var(2 * b), 0, 0, 0])
    assert_allclose(model.importances() / model.importances().sum(), variances / variances.sum(), atol=0.06)


def test_a_ratio_with_outliers_gives_each_input_its_own_logarithm():
    logs = np.random.default_rng(0).normal(0, 2, (4000, 2))
    model = fit(np.exp(logs), logs[:, 0] - logs[:, 1], [recipe("ratio", 0, 1)])
    assert derived_share(model) > 0.9
    values = model.shap_values(np.exp(logs))
    assert relative_error(values, logs * [1, -1]) < 0.15


def test_a_divisor_near_zero_gives_no_large_cancelling_values():
    table = np.random.default_rng(0).normal(size=(4000, 2))
    y = np.tanh(table[:, 0] / table[:, 1])
    model = fit(table, y, [recipe("ratio", 0, 1)])
    assert derived_share(model) > 0.9
    # Either input alone says nothing of the target, so Shapley's rule gives each a half.
    assert_allclose(model.shap_values(table), np.column_stack([y, y]) / 2, atol=0.6)
    assert relative_error(model.shap_values(table)[:, 0], y / 2) < 0.3


def test_a_cross_gives_each_category_its_own_effect():
    rng = np.random.default_rng(0)
    codes, by_code = rng.integers(0, 12, (2, 4000)), rng.normal(size=(2, 12)) * [[3], [1]]
    effects, table = np.take_along_axis(by_code, codes, 1), {"u": codes[0].astype(str), "v": codes[1].astype(str)}
    model = fit(table, effects.sum(axis=0), [recipe("cross", 0, 1)], growth="best_first")
    assert derived_share(model) > 0.9
    for found, effect in zip(model.shap_values(table).T, effects, strict=True):
        assert relative_error(found, effect - effect.mean()) < 0.2


def test_a_feature_of_one_input_gives_it_all_of_its_value():
    dates = X["placed"].dropna()
    table, y = pd.DataFrame({"idle": 1.0, "placed": dates}), 5.0 * (dates.dt.day_of_week >= 5)
    model = fit(table, y, [recipe("date_part", (1, key.part)) for each in RECIPES["calendar"][:2] for key in each.keys])
    assert_allclose(model.shap_values(table), np.column_stack([0 * y, y - y.mean()]), atol=0.01)
    assert model.expected_value == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("growth", GROWTHS)
def test_importances_and_the_list_of_derived_features_agree_with_the_nodes(growth):
    model = with_everything(growth)
    nodes, derived = pd.DataFrame(model.nodes()).query("feature >= 0"), pd.DataFrame(model.derived_features())
    by_name = nodes.groupby("feature_name")["gain"].agg(["sum", "size"]).reindex(derived["name"], fill_value=0)
    assert_allclose(derived[["gain", "count"]], by_name)
    assert set(zip(nodes.feature, nodes.feature_name, strict=True)) <= {
        *enumerate(X.columns),
        *zip(derived["feature"], derived["name"], strict=True),
    }
    assert model.importances("gain").sum() == pytest.approx(nodes["gain"].sum())
    assert model.importances("count").sum() == pytest.approx(len(nodes))
    assert model.importances()[-1] == pytest.approx(by_name["sum"]["words(note)"])


def test_derived_features_are_listed_by_name_family_and_inputs():
    model = fit(X, Y, [RECIPES["calendar"][-1], *RECIPES["group_means"], RECIPES["crosses"][2]], n_estimators=2)
    assert pd.DataFrame(model.derived_features())[["name", "family", "inputs"]].to_numpy().tolist() == [
        ["days(sent) - days(placed)", "calendar", ("sent", "placed")],
        ["price - mean(price | shop)", "group_means", ("price", "shop")],
        ["mean(target | size, hour(placed), weekday(placed))", "crosses", ("size", "placed")],
    ]
    assert repr(model) == "<Model of 2 rounds on 7 features, with 3 more derived>"


@pytest.mark.parametrize("kind", [boostcore.DecisionTreeRegressor, boostcore.GradientDescentRegressor])
def test_a_model_without_any_lists_none(kind):
    derived = pd.DataFrame(kind().fit([[1], [2]], [3, 4]).model_.derived_features())
    assert derived.empty
    assert list(derived) == ["feature", "name", "family", "inputs", "gain", "count"]


def test_text_and_plots_name_a_derived_feature():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    model = fit(table, table.a * table.b > 0, [recipe("product", 0, 1)], growth="best_first", max_features=1.0)
    assert model.to_text().startswith("if a * b <= ")
    assert plot.tree(model, ax=Figure().subplots()).texts[0].get_text().startswith("a * b\n≤ ")
    assert {each.get_text() for each in plot.importances(model, ax=Figure().subplots()).get_yticklabels()} == {"a", "b"}


def test_partial_dependence_moves_the_derived_features_with_their_input():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
    estimator = boostcore.GradientBoostingRegressor(n_estimators=60, learning_rate=0.2, n_jobs=1)
    with searching_finds([recipe("linear", 0, 1)]):
        estimator.fit(table, 3 * table.a - 2 * table.b)
    assert derived_share(estimator.model_) > 0.6
    result = partial_dependence(estimator, table, ["a"], grid_resolution=5)
    assert_allclose(result["average"][0], 3 * result["grid_values"][0] - 2 * table.b.mean(), atol=0.15)
    assert_allclose(estimator.feature_importances_, [9 / 13, 4 / 13], atol=0.05)


@pytest.mark.parametrize("growth", GROWTHS)
def test_calibration_refuses_the_training_rows_and_covers_new_ones(growth):
    model = with_everything(growth)
    with pytest.raises(ValueError, match="trained on many of these rows"):
        model.conformalize(X, Y)
    rows, y = orders(seed=2)
    lower, upper = model.conformalize(*orders(seed=1)).predict_interval(rows, 0.8).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.04)


def test_a_model_that_went_on_with_other_rows_or_was_refitted_is_explained():
    rows, y = orders(seed=1)
    continued = fit(rows, y, [], init_model=with_everything(), n_estimators=40)
    assert len(continued.derived_features()["name"]) == 2 * len(ALL_RECIPES)
    assert_values_add_up(continued, X[:50])
    assert_values_add_up(boostcore.refit(with_everything("mixed"), rows[:100], y[:100]), X[:50])


def test_sparse_and_single_precision_rows_are_explained_as_dense_ones():
    table = np.random.default_rng(0).normal(size=(500, 3)).clip(0).astype(np.float32)
    model = fit(table, table.prod(axis=1), [recipe("linear", 0, 1, 2), recipe("ratio", 0, 1)], n_estimators=10)
    for rows in (table, scipy.sparse.csr_array(table)):
        assert_array_equal(model.shap_values(rows), model.shap_values(table.astype(float)))


@pytest.mark.parametrize("n_rounds", [0, 3])
def test_a_truncated_model_is_explained(n_rounds):
    model = with_everything("mixed").truncate(n_rounds)
    assert_values_add_up(model, X[:50])
    assert model.importances("count").sum() == pytest.approx(np.sum(model.nodes()["feature"] >= 0))
