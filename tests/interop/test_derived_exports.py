"""Models with derived features in other libraries' hands."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from onnxruntime import InferenceSession

import boostcore
from boostcore.derived.derivation import Derivation
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Part
from boostcore.interop import to_lightgbm, to_onnx, to_shap
from boostcore.interop.exporters.onnx_derived import extended_matrix
from boostcore.interop.exporters.onnx_graph import Graph
from boostcore.model.model import parts_of, with_parts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.schema import Feature, Kind, Schema
from tests.interop.test_serializers import COPIERS
from tests.interop.test_to_onnx_and_lightgbm import feed, onnx_session, run_lightgbm, run_onnx
from tests.model.given_recipes import ALL_RECIPES, RECIPES, fit, orders, recipe, searching_finds

X, Y = orders()
EXPRESSIBLE = {family: recipes for family, recipes in RECIPES.items() if family != "words"}


def awkward_rows():
    rows = pd.concat([X[:300], orders(300, seed=1)[0]], ignore_index=True)
    rows.loc[:19, "shop"], rows.loc[10:29, "weight"] = "new", 0.0
    rows.loc[20:39, "price"] = [np.inf, -np.inf, 1e300, 0.0] * 5
    return rows


def in_seconds(rows):
    dates = rows.select_dtypes("datetime")
    return rows.assign(**{name: (dates[name] - pd.Timestamp(0)).dt.total_seconds() for name in dates})


def assert_onnx_agrees(model, folder):
    rows = awkward_rows()
    assert_allclose(run_onnx(model, in_seconds(rows), folder), model.predict(rows), rtol=0, atol=1e-11)


@pytest.mark.parametrize("family", EXPRESSIBLE)
def test_onnx_works_out_each_family(family, tmp_path):
    model = fit(X, Y, EXPRESSIBLE[family], growth="best_first", n_estimators=30)
    assert model.derived_features()["count"].all()
    assert_onnx_agrees(model, tmp_path)


@pytest.mark.parametrize("growth", ["symmetric", "best_first"])
def test_onnx_works_them_all_out_for_several_classes(growth, tmp_path):
    recipes = [each for family in EXPRESSIBLE.values() for each in family] + [recipe("linear", 0, 1, output=2)]
    model = fit(X, pd.qcut(Y, 3, labels=False), recipes, loss="log_loss", growth=growth, n_estimators=10)
    assert_onnx_agrees(model, tmp_path)
    session, rows = onnx_session(model, tmp_path), awkward_rows()[:1]
    assert [each.name for each in session.get_inputs()] == list(X)
    assert session.run(None, feed(session, in_seconds(rows[:0])))[0].shape == (0, 3)


def test_mixed_growth_is_exported(tmp_path):
    assert_onnx_agrees(fit(X, Y, RECIPES["crosses"], growth="mixed", n_estimators=11), tmp_path)
    table = X[["price", "weight"]].to_numpy()
    plain = fit(table, Y, [], growth="mixed", n_estimators=11)
    assert_allclose(run_lightgbm(plain, table, tmp_path), plain.predict(table), rtol=0, atol=1e-11)


def test_onnx_has_the_features_of_each_table_that_a_model_was_trained_on(tmp_path):
    first = fit(X[:700], Y[:700], [*RECIPES["crosses"], *RECIPES["projections"]], n_estimators=10)
    assert_onnx_agrees(fit(X[700:], Y[700:], [], init_model=first, n_estimators=20), tmp_path)


@pytest.mark.parametrize("n_cells", [0, 20])
def test_onnx_takes_a_cross_that_is_missing_in_other_cells(n_cells, tmp_path):
    model = fit(X, Y, RECIPES["crosses"], n_estimators=20)
    parts = parts_of(model)
    crosses = [
        dataclasses.replace(each, cells=each.cells[:n_cells], values=np.append(each.values[:-1][:n_cells], np.nan))
        for each in parts.derived
    ]
    assert_onnx_agrees(with_parts(model, body=TreePredictor(parts.trees, parts.schema, derived=crosses)), tmp_path)


def test_onnx_bins_a_matrix_of_numbers_at_its_very_thresholds(tmp_path):
    table = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 1, 0]
    model = fit(table, table[:, 0] * table[:, 1], [recipe("product", 0, 1), recipe("linear", 0, 1, 2)])
    cuts = parts_of(model).derived[0].thresholds[0]
    table[: 2 * len(cuts), 0] = [*cuts, *np.nextafter(cuts, np.inf)]
    assert_allclose(run_onnx(model, table, tmp_path), model.predict(table), rtol=0, atol=1e-11)


@pytest.mark.parametrize("runtime", [InferenceSession, ReferenceEvaluator])
def test_the_calendar_in_onnx_is_that_of_pandas(runtime):
    ends_of_february = np.array(["1900-02-28", "1900-03-01", "2000-02-29", "2100-03-01", "NaT"], "datetime64[s]")
    drawn = np.random.default_rng(0).integers(-(2**34), 2**34, 3000).astype("datetime64[s]")
    dates = pd.DatetimeIndex(np.concatenate([ends_of_february, drawn]))
    parts, nothing = (Part.HOUR, Part.WEEKDAY, Part.DAY, Part.MONTH), (np.empty(0),)
    features = tuple(DerivedFeature(recipe("date_part", (0, part)), nothing, nothing) for part in parts)
    graph, derivation = Graph([]), Derivation(Schema.of([Feature("date", Kind.DATETIME)], named=True), features)
    graph.add_output("parts", extended_matrix(graph, graph.add_input("X", np.float64, ["rows", 1]), derivation), 5)
    seconds = np.where(dates.isna(), np.nan, dates.asi8)
    (found,) = runtime(graph.serialize({})).run(None, {"X": seconds[:, None]})
    hours = dates.hour + dates.minute / 60 + dates.second / 3600
    assert_allclose(found, np.column_stack([seconds, hours, dates.day_of_week, dates.day, dates.month]), rtol=1e-12)


@pytest.mark.parametrize(
    ("export", "families", "message"),
    [
        (to_onnx, ["words"], r"words of 'note'.*Refit with derived_features=False\.$"),
        (to_onnx, ["counts", "words", "calendar"], r"Refit with derived_features=\['calendar', 'counts'\]\.$"),
        (to_lightgbm, ["counts"], r"'count\(shop\)'. Refit with derived_features=False, or use to_onnx\.$"),
        (to_lightgbm, ["words"], r"Refit with derived_features=False\.$"),
    ],
)
def test_a_refusal_names_the_setting_to_refit_with(export, families, message, tmp_path):
    model = fit(X, Y, [each for family in families for each in RECIPES[family]], n_estimators=5)
    with pytest.raises(ValueError, match=message):
        export(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_shaps_explanation_is_by_input():
    model = fit(X, Y, ALL_RECIPES, n_estimators=10)
    explanation = to_shap(model, X[:50])
    assert explanation.feature_names == list(X)
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), model.predict(X[:50]), atol=1e-11)
    assert explanation.display_data[0, -1] == X["note"][0]


@pytest.mark.parametrize("copier", COPIERS)
def test_a_stored_estimator_predicts_and_explains_as_before(copier):
    with searching_finds(ALL_RECIPES):
        estimator = boostcore.GradientBoostingRegressor(n_estimators=10, growth="mixed", n_jobs=1).fit(X, Y)
    rows = awkward_rows()[:100]
    values, copy = estimator.model_.shap_values(rows), COPIERS[copier](estimator)
    assert len(copy.model_.derived_features()["name"]) == len(ALL_RECIPES)
    assert_array_equal(copy.predict(rows), estimator.predict(rows))
    assert_array_equal(copy.model_.shap_values(rows), values)
