"""Imported LightGBM models against LightGBM's own predictions."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import boostcore
from boostcore.interop import from_lightgbm, to_lightgbm

lightgbm = pytest.importorskip("lightgbm")

TINY = float(np.float32(1e-35))
ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0, -0.0, TINY, -TINY, 1e-40, -1e-40, 2 * TINY, -2 * TINY, 1e305, -1e305]
ODD_CODES = [np.nan, -1, -0.5, -7, 0.5, 1.7, 2.999999999, 31, 32, 99, 2**31, 2**32 + 1, 1e30, np.inf, -np.inf]
SETTINGS = {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "min_child_samples": 5}


def train(X, y, rounds=8, categorical="auto", **params):
    return lightgbm.train(SETTINGS | params, lightgbm.Dataset(X, y, categorical_feature=categorical), rounds)


def numbers(n_rows=500):
    """Column 0 has NaN, column 1 has many zeros, and column 2 has neither."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    X[::5, 0], X[::3, 1] = np.nan, 0
    return X, np.nan_to_num(X[:, 0], nan=3) + np.where(X[:, 1] == 0, 2, np.sign(X[:, 1])) + X[:, 2]


def frame(n_rows=500):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "mass (kg)": rng.normal(size=n_rows),
            "town": pd.Categorical(rng.choice(["Köln", "東京", "a b", "z", "y", "x", None], n_rows)),
            "flag": rng.integers(2, size=n_rows),
            "zone": pd.Categorical(rng.choice([70, 2, 1], n_rows), [70, 2, 1]),
        }
    )
    return X, X.iloc[:, 0] + 2 * X["town"].isin(["Köln", "x"]) - X["town"].isna() + (X["zone"] == 2) + X["flag"]


def as_codes(X):
    return X.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c).to_numpy(float)


def sprinkled(X, values):
    rng = np.random.default_rng(2)
    return np.where(rng.random(X.shape) < 0.4, rng.choice(values, X.shape), X)


def assert_agrees(booster, X, model=None):
    """In bulk, after a round trip, and row by row."""
    model, expected = model or from_lightgbm(booster), booster.predict(X)
    np.testing.assert_allclose(model.predict(X), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X[:40]), expected[:40], rtol=0, atol=1e-9)
    if not scipy.sparse.issparse(X):
        rows = X[:40] if isinstance(X, np.ndarray) else X[:40].to_dict("records")
        np.testing.assert_allclose([model.predict_row(row) for row in rows], expected[:40], rtol=0, atol=1e-9)


@pytest.mark.parametrize("params", [{}, {"use_missing": False}, {"zero_as_missing": True}], ids=str)
def test_missing_values_zeros_and_thresholds_go_lightgbms_way(params):
    X, y = numbers()
    booster = train(X, y, **params)
    cuts = booster.trees_to_dataframe()["threshold"].dropna().to_numpy(float)
    assert_agrees(booster, sprinkled(X, ODD_NUMBERS))
    assert_agrees(booster, sprinkled(X, [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)]))
    assert_agrees(booster, X.astype(np.float32))
    assert_agrees(booster, scipy.sparse.csr_matrix(sprinkled(X, [0, np.nan])))


def test_an_array_of_integers_is_rounded_to_float32():
    X = 2**30 + 128 * np.arange(400)[:, None]
    assert_agrees(train(X.astype(float) + 50, np.arange(400) % 7, max_bin=500, min_data_in_bin=1), X + 100)


@pytest.mark.parametrize(
    "params",
    [
        *({"objective": name} for name in ("l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie")),
        {"objective": "binary"},
        {"objective": "binary", "sigmoid": 2.5},
        {"objective": "cross_entropy"},
        {"objective": "multiclass", "num_class": 2},
        {"objective": "multiclass", "num_class": 4},
        {"objective": lambda raw, data: (raw - data.get_label(), np.ones_like(raw))},
        {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5, "objective": "binary"},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5, "objective": "multiclass", "num_class": 3},
        {"min_child_samples": 400},
        {"num_leaves": 300, "min_child_samples": 1, "min_data_in_bin": 1},
    ],
)
def test_objectives_and_kinds_of_boosting(params):
    X, y = numbers()
    of_classes = params.get("objective") in ("binary", "cross_entropy", "multiclass")
    y = np.digitize(y, [0, 1, 2][: params.get("num_class", 2) - 1]) if of_classes else np.exp(y / 3)
    assert_agrees(train(X, y, 3, **params), X)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_estimators_keep_their_classes_and_best_iteration():
    X, y = numbers()
    labels = np.array([70, -1, 5])[np.digitize(y, [0, 2])]
    validation = {"eval_set": [(X[300:], labels[300:])]}
    source = lightgbm.LGBMClassifier(learning_rate=0.9, **SETTINGS)
    source.fit(X[:300], labels[:300], **validation, callbacks=[lightgbm.early_stopping(3)])
    model = from_lightgbm(source)
    assert model.n_rounds == source.best_iteration_ < 100
    np.testing.assert_allclose(model.predict(X), source.predict_proba(X), atol=1e-9)
    assert (model.predict(X, output="label") == source.predict(X)).all()
    ranker = lightgbm.LGBMRanker(n_estimators=3, **SETTINGS).fit(X, y > 1, group=[50] * 10)
    assert_agrees(ranker, X)


def test_a_booster_that_kept_later_rounds_stops_at_its_best():
    X, y = numbers()
    booster = train(X, y)
    booster.best_iteration = 3
    assert from_lightgbm(booster).n_rounds == 3
    assert_agrees(booster, X)


def test_categories_given_as_numbers_are_cut_to_integers():
    codes = np.random.default_rng(0).choice([0, 1, 2, 3, 31, 32, 70_000, np.nan], (600, 2))
    booster = train(codes, np.isin(codes, [0, 2, 32, 70_000]).sum(axis=1), categorical=[0, 1])
    assert_agrees(booster, sprinkled(codes, ODD_CODES))
    assert_agrees(booster, scipy.sparse.csr_matrix(codes))


def test_pandas_categories_match_by_label_and_arrays_by_code(tmp_path):
    X, y = frame()
    booster = train(X, y)
    booster.save_model(tmp_path / "model.txt")
    from_lightgbm(tmp_path / "model.txt").save(tmp_path / "ours")
    model = boostcore.load(tmp_path / "ours")
    assert model.categories == {"town": tuple(X["town"].cat.categories), "zone": (70, 2, 1)}
    other = X.assign(
        town=X["town"]
        .cat.rename_categories({"z": "unseen"})
        .cat.reorder_categories(["y", "x", "unseen", "東京", "a b", "Köln"]),
        zone=X["zone"].cat.rename_categories({1: 0}),
    )
    assert_agrees(booster, other, model)
    assert_agrees(booster, sprinkled(as_codes(X), ODD_CODES), model)
    plain = other.astype({"town": object, "zone": int})
    for same in (other[other.columns[::-1]], plain, pl.from_pandas(plain)):
        np.testing.assert_allclose(model.predict(same), booster.predict(other), atol=1e-9)
    with pytest.raises(TypeError, match="Without names, column 'zone'"):
        model.predict_row([0.5, "x", 1, 70])
    with pytest.raises(TypeError, match="'zone' held categories such as 70"):
        model.predict(X.astype({"zone": str}))
    with pytest.raises(ValueError, match="missing the column 'flag'"):
        model.predict(X.drop(columns="flag"))


@pytest.mark.parametrize(("ordered", "categorical"), [(True, "auto"), (False, ["town", "flag", "zone"]), (False, [])])
def test_labels_find_their_columns_where_the_file_does_not_say(ordered, categorical):
    X, y = frame()
    X["zone"] = X["zone"].cat.set_categories([70, 2, 1], ordered=ordered)
    booster = train(X, y, categorical=categorical)
    assert_agrees(booster, sprinkled(as_codes(X), ODD_CODES))
    other = X.assign(zone=X["zone"].cat.set_categories([2, 5, 70]))
    model = pickle.loads(pickle.dumps(from_lightgbm(booster)))
    np.testing.assert_allclose(model.predict(other), booster.predict(other), atol=1e-9)
    with pytest.raises(ValueError, match="1 categorical columns, but the model had 2"):
        model.predict(X.astype({"zone": int}))


def test_text_labels_need_no_column_names():
    X, y = frame()
    X = X.drop(columns="zone")
    booster = train(X, y)
    model, rows = from_lightgbm(booster), X.to_numpy().tolist()
    np.testing.assert_allclose(model.predict(rows), booster.predict(X))
    np.testing.assert_allclose([model.predict_row(row) for row in rows[:40]], booster.predict(X[:40]))


def test_a_constant_categorical_column_keeps_its_place():
    X, y = frame()
    X.insert(0, "same", pd.Categorical(["k"] * len(X)))
    booster = train(X, y)
    assert list(from_lightgbm(booster).categories) == ["same", "town", "zone"]
    assert_agrees(booster, X)


def test_without_stored_labels_only_the_categories_numbers_will_do():
    X, y = frame()
    booster = train(as_codes(X), y, categorical=[1, 3])
    model, numbered = from_lightgbm(booster), pd.DataFrame(as_codes(X), columns=X.columns)
    for town in (X["town"], X["town"].astype(object), pd.Categorical(numbered["town"] + 1)):
        with pytest.raises(TypeError, match="no usable labels for column 'x1'"):
            model.predict(numbered.assign(town=town))
    place_of = {label: place for place, label in enumerate(X["town"].cat.categories)}
    for town in (X["town"].map(place_of).astype(float), X["town"].cat.rename_categories(range(6))):
        np.testing.assert_allclose(model.predict(numbered.assign(town=town)), booster.predict(as_codes(X)), atol=1e-9)


def test_a_list_of_labels_goes_to_the_ordered_column_and_not_to_the_integers_split_as_categories():
    X, y = frame()
    X = X.drop(columns="town").assign(zone=X["zone"].cat.set_categories([2, 1, 70], ordered=True))
    booster = train(X, y, categorical=["flag"])
    other = X.assign(zone=X["zone"].cat.reorder_categories([70, 2, 1]))
    np.testing.assert_allclose(from_lightgbm(booster).predict(other), booster.predict(other), atol=1e-9)


def test_two_columns_that_lightgbm_would_give_one_name_are_refused():
    X, y = frame()
    model = from_lightgbm(train(X, y))
    with pytest.raises(ValueError, match=r"several columns that LightGBM calls 'mass_\(kg\)'"):
        model.predict(X.assign(**{"mass_(kg)": 0}))
    np.testing.assert_array_equal(model.predict(X.assign(**{"a b": 0, "a_b": 0})), model.predict(X))


def test_an_offset_is_an_init_score_under_any_sigmoid():
    X, y = numbers()
    booster = train(X, y > 1, objective="binary", sigmoid=2.5)
    model = pickle.loads(pickle.dumps(from_lightgbm(booster)))
    expected = 1 / (1 + np.exp(-2.5 * (booster.predict(X, raw_score=True) + X[:, 2])))
    np.testing.assert_allclose(model.predict(X, offset=X[:, 2]), expected, atol=1e-9)


@pytest.mark.parametrize(
    "params", [{}, {"zero_as_missing": True}, {"boosting": "rf", "feature_fraction": 0.7}], ids=str
)
def test_shap_values_are_lightgbms(params):
    X, y = frame()
    booster = train(X, y > 1, objective="binary", **params)
    expected = booster.predict(X, pred_contrib=True)[:, :-1] / (8 if "boosting" in params else 1)
    np.testing.assert_allclose(from_lightgbm(booster).shap_values(X), expected, rtol=0, atol=1e-9)


def test_a_forest_of_several_classes_is_a_mean_over_its_rounds():
    X, y = numbers()
    params = {"boosting": "rf", "feature_fraction": 0.7, "objective": "multiclass", "num_class": 3}
    booster = train(X, np.digitize(y, [0, 1]), **params)
    model, sums = from_lightgbm(booster), booster.predict(X, raw_score=True)
    np.testing.assert_allclose(model.predict_row(X[1], output="raw"), sums[1] / 8, rtol=0, atol=1e-9)
    np.testing.assert_allclose(model.truncate(3).predict(X), booster.predict(X, num_iteration=3), rtol=0, atol=1e-9)
    shares = booster.predict(X, pred_contrib=True).reshape(len(X), 3, -1) / 8
    np.testing.assert_allclose(model.shap_values(X), shares[:, :, :-1].transpose(0, 2, 1), rtol=0, atol=1e-9)
    np.testing.assert_allclose(model.expected_value, shares[0, :, -1], rtol=0, atol=1e-9)


def test_a_forest_of_several_classes_can_be_exported_again(tmp_path):
    X, y = numbers()
    booster = train(X, np.digitize(y, [0, 1]), boosting="rf", feature_fraction=0.7, objective="multiclass", num_class=3)
    to_lightgbm(from_lightgbm(booster), tmp_path / "model.txt")
    exported = lightgbm.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(exported.predict(X), booster.predict(X), rtol=0, atol=1e-9)


def test_gains_and_counts_are_kept():
    X, y = numbers()
    booster = train(X, y)
    model = from_lightgbm(booster)
    np.testing.assert_allclose(model.importances("gain"), booster.feature_importance("gain"), rtol=1e-5)
    assert sorted(model.nodes()["n_rows"]) == sorted(booster.trees_to_dataframe()["count"])


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "multiclassova", "num_class": 2}, "multiclassova"),
        ({"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(params, cause):
    X, y = numbers()
    with pytest.raises(ValueError, match=cause):
        from_lightgbm(train(X, y > 0, 2, **params))


def test_zeros_that_are_missing_in_only_some_trees_are_refused():
    X, y = numbers()
    first = train(X, y, zero_as_missing=True)
    X[::4, 1] = np.nan
    booster = lightgbm.train(SETTINGS, lightgbm.Dataset(X, y + 9 * np.isnan(X[:, 1])), 5, init_model=first)
    with pytest.raises(ValueError, match="with and without zero_as_missing"):
        from_lightgbm(booster)


def test_other_things_are_not_sources():
    with pytest.raises(TypeError, match="must be a path"):
        from_lightgbm(3)
    with pytest.raises(ValueError, match="fit"):
        from_lightgbm(lightgbm.LGBMRegressor())
