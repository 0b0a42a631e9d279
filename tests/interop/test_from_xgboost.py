"""Imported XGBoost models against XGBoost's own predictions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from boostcore.interop import from_xgboost

xgboost = pytest.importorskip("xgboost")

ODD_CODES = [np.nan, -1, -0.5, -1e-60, 0.5, 1.7, 2.9999999999, 31, 32, 99, 2**24, 2**32 + 1, 1e30, 1e300, -np.inf]


def regressor(**params):
    return xgboost.XGBRegressor(**{"n_estimators": 6, "n_jobs": 1, "enable_categorical": True} | params)


def numbers(n_rows=500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4)).round(1)
    X[::5, 0], X[::3, 1], X[:, 2] = np.nan, 0, 1
    return X, np.nan_to_num(X[:, 0], nan=3) + np.where(X[:, 1] == 0, 2, np.sign(X[:, 1])) + X[:, 3]


def frame(towns=("a b", "bb", "", "(other)", "y", "x")):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "mass (kg)": rng.normal(size=500),
            "town": pd.Categorical(rng.choice([*towns, None], 500), towns),
            "zone": pd.Categorical(rng.choice([70, -1, 1], 500), [70, -1, 1]),
        }
    )
    return X, X.iloc[:, 0] + 2 * X["town"].isin(towns[::2]) + 3 * X["town"].isna() + (X["zone"] == 1)


def as_codes(X):
    return X.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c).to_numpy(float)


def sprinkled(X, values):
    rng = np.random.default_rng(2)
    return np.where(rng.random(X.shape) < 0.4, rng.choice(values, X.shape), X)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


def assert_agrees(source, X, model=None):
    """In bulk, after a round trip, and row by row."""
    model, expected = model or from_xgboost(source), source.predict(X)
    assert_close(model.predict(X), expected)
    assert_close(pickle.loads(pickle.dumps(model)).predict(X[:40]), expected[:40])
    if not scipy.sparse.issparse(X):
        rows = X[:40] if isinstance(X, np.ndarray) else X[:40].to_dict("records")
        assert_close([model.predict_row(row) for row in rows], expected[:40])


def edited(source, path, edit):
    """Return a file and an estimator for the source's model, with its trees changed."""
    document = json.loads(source.get_booster().save_raw("json"))
    edit(document["learner"]["gradient_booster"]["model"]["trees"])
    path.write_text(json.dumps(document))
    changed = regressor()
    changed.load_model(path)
    return changed


def test_values_are_rounded_to_float32_and_compared_strictly():
    X, y = numbers()
    source = regressor().fit(X, y)
    cuts = source.get_booster().trees_to_dataframe()["Split"].dropna().to_numpy(np.float32)
    ties = (cuts.astype(float) + np.nextafter(cuts, np.float32(-np.inf))) / 2
    assert_agrees(source, sprinkled(X, [*cuts, *ties, *np.nextafter(ties, np.inf), *np.nextafter(ties, -np.inf)]))
    assert_agrees(source, sprinkled(X, [np.nan, np.inf, -np.inf, 1e300, -1e300, 1e-60, -1e-60, -0.0]))


@pytest.mark.parametrize("condition", [-np.inf, np.inf, 3.4028234663852886e38, -3.4028234663852886e38, 0.0])
def test_thresholds_at_the_ends_of_float32(condition, tmp_path):
    X, y = numbers()
    source = edited(
        regressor().fit(X, y), tmp_path / "m.json", lambda trees: trees[0]["split_conditions"].__setitem__(0, condition)
    )
    ends = np.array([np.inf, 3.4028235e38, 3.4028235677973362e38, 3.4028235677973366e38, 7e-46, 7.1e-46, np.nan])
    assert_agrees(source, sprinkled(X, [*ends, *-ends]), from_xgboost(tmp_path / "m.json"))


def test_an_empty_sparse_cell_is_missing_but_a_stored_zero_is_not():
    X, y = numbers()
    source, matrix = regressor().fit(X, y), scipy.sparse.csr_matrix(X)
    matrix.data[::7] = 0
    assert np.abs(source.predict(matrix) - source.predict(matrix.toarray())).max() > 1
    assert_agrees(source, matrix)


@pytest.mark.parametrize("marker", [0, -999, 0.1, np.inf])
def test_an_estimators_own_marker_of_missing_values(marker):
    X, y = numbers()
    source = regressor(missing=marker).fit(np.where(np.isnan(X), marker, X), y)
    X = sprinkled(X, [marker, marker * (1 + 1e-9), marker * (1 - 1e-9), marker * (1 + 1e-6), np.nan, 1e-60])
    assert_agrees(source, X)
    assert_agrees(source, scipy.sparse.csr_matrix(X))


@pytest.mark.parametrize(
    "params",
    [
        *({"objective": f"reg:{name}"} for name in ("squaredlogerror", "pseudohubererror", "absoluteerror")),
        *({"objective": name} for name in ("reg:gamma", "reg:tweedie", "count:poisson", "survival:cox")),
        *({"objective": name} for name in ("reg:logistic", "binary:logistic", "binary:logitraw")),
        {"objective": "binary:logistic", "base_score": 0.99999},
        {"objective": "binary:logitraw", "base_score": 0.3},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.5},
        {"tree_method": "exact", "gamma": 0.02, "enable_categorical": False},
        {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0},
        {"min_child_weight": 1000},
        {"n_estimators": 0},
    ],
    ids=str,
)
def test_objectives_and_kinds_of_boosting(params):
    X, y = numbers()
    assert_agrees(regressor(**params).fit(X, 1 / (1 + np.exp(-y))), X)


@pytest.mark.parametrize("label", [0, 1])
def test_a_start_from_one_class_alone(label):
    X, _ = numbers()
    source = regressor(objective="binary:logistic").fit(X, np.full(len(X), label))
    assert_close(from_xgboost(source).predict(X, output="raw"), source.predict(X, output_margin=True))


def test_ranking_and_survival_boosters():
    X, y = numbers()
    assert_agrees(xgboost.XGBRanker(n_estimators=3, n_jobs=1).fit(X, y > 1, qid=np.arange(500) // 50), X)
    data = xgboost.DMatrix(X, label_lower_bound=np.exp(y), label_upper_bound=np.exp(y + 1))
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, data, 3)
    assert_close(from_xgboost(booster).predict(X), booster.predict(data))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(strategy):
    X, y = numbers()
    assert_agrees(regressor(multi_strategy=strategy).fit(X, np.column_stack([y, 9 - y, y**2])), X)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "multi:softmax"},
        {"num_parallel_tree": 2, "subsample": 0.5},
        {"multi_strategy": "multi_output_tree"},
        {"booster": "dart", "rate_drop": 0.3},
    ],
    ids=str,
)
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_classes_and_the_best_iteration_from_objects_and_files(params, suffix, tmp_path):
    X, y = numbers()
    labels = np.digitize(y + np.random.default_rng(0).normal(size=len(y)), [0, 3])
    source = xgboost.XGBClassifier(early_stopping_rounds=2, learning_rate=0.8, n_jobs=1, **params)
    booster = source.fit(X[:300], labels[:300], eval_set=[(X[300:], labels[300:])], verbose=False).get_booster()
    assert source.best_iteration + 1 < booster.num_boosted_rounds()
    source.save_model(tmp_path / f"estimator.{suffix}")
    booster.save_model(tmp_path / f"booster.{suffix}")
    for model in (from_xgboost(source), from_xgboost(tmp_path / f"estimator.{suffix}")):
        assert_close(model.predict(X), source.predict_proba(X))
        assert (model.predict(X, output="label") == source.predict(X)).all()
    for model in (from_xgboost(booster), from_xgboost(str(tmp_path / f"booster.{suffix}"))):
        assert_close(model.predict(X, output="raw"), booster.predict(xgboost.DMatrix(X), output_margin=True))
        assert_close(model.truncate(model.params["best_n_rounds"]).predict(X), source.predict_proba(X))


def test_hinge_gives_labels():
    X, y = numbers()
    source = regressor(objective="binary:hinge").fit(X, y > 1)
    assert (from_xgboost(source).predict(X, output="label") == source.predict(X)).all()


@pytest.mark.parametrize("params", [{}, {"max_cat_to_onehot": 10}, {"max_cat_to_onehot": 1, "missing": 1}], ids=str)
def test_pandas_categories_match_by_label_and_arrays_by_code(params):
    X, y = frame()
    source = regressor(**params).fit(X, y)
    assert_agrees(source, X)
    assert_agrees(source, sprinkled(as_codes(X), ODD_CODES))
    if "missing" not in params:
        assert_agrees(source, X.assign(town=X["town"].cat.set_categories(["x", "y", "bb"])))
    model, unseen = from_xgboost(source), X.assign(town=X["town"].cat.rename_categories({"x": "new"}))
    assert_close(model.predict(unseen), source.predict(X.assign(town=X["town"].mask(X["town"] == "x"))))


def test_categories_given_as_numbers():
    codes = np.random.default_rng(0).choice([0, 1, 2, 3, 31, 32, 700, np.nan], (600, 2))
    source = regressor(feature_types=["c", "c"]).fit(codes, np.isin(np.nan_to_num(codes), [0, 2, 700]).sum(axis=1))
    assert_agrees(source, sprinkled(codes, ODD_CODES))
    assert_agrees(source, scipy.sparse.csr_matrix(codes))


def test_a_frame_with_several_levels_of_column_labels_is_matched_by_name():
    X, y = numbers()
    days = pd.date_range("2020-01-01", periods=2)
    X = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["sold", "in stock"], days]))
    source = regressor().fit(X, y)
    assert_agrees(source, X)
    assert_close(from_xgboost(source).predict(X.iloc[:, ::-1]), source.predict(X))
    assert_close(from_xgboost(source).predict_row(X.iloc[1, ::-1]), source.predict(X)[1])


def test_an_offset_replaces_the_base_score_as_a_base_margin_does():
    X, y = numbers()
    margin = X[:, 3] / 2
    source = regressor(objective="count:poisson").fit(X, np.exp(y), base_margin=margin)
    model, expected = pickle.loads(pickle.dumps(from_xgboost(source))), source.predict(X, base_margin=margin)
    assert_close(model.predict(X, offset=margin), expected)
    assert_close(model.predict_row(X[1], offset=margin[1]), expected[1])
    assert_close(model.predict(X), source.predict(X))


def test_each_class_has_its_own_base_score_replaced():
    X, y = numbers()
    source, margins = xgboost.XGBClassifier(n_estimators=2, n_jobs=1), np.nan_to_num(X[:, :3])
    source.fit(X, np.digitize(y, [0, 4]))
    assert_close(from_xgboost(source).predict(X, offset=margins), source.predict_proba(X, base_margin=margins))


def test_gains_and_covers_are_kept():
    X, y = numbers()
    booster = regressor(objective="binary:logistic").fit(X, y > 1).get_booster()
    model, gains = from_xgboost(booster), booster.get_score(importance_type="total_gain")
    np.testing.assert_allclose(model.importances("gain"), [gains.get(f"f{i}", 0) for i in range(4)], rtol=1e-5)
    np.testing.assert_allclose(np.sort(model.nodes()["weight"]), np.sort(booster.trees_to_dataframe()["Cover"]), 1e-6)


def test_shap_values_are_xgboosts():
    X, y = frame()
    source = regressor(objective="binary:logistic").fit(X, y > 1)
    expected = source.get_booster().predict(xgboost.DMatrix(X, enable_categorical=True), pred_contribs=True)
    assert_close(from_xgboost(source).shap_values(X), expected[:, :-1])


def test_what_cannot_be_represented_is_refused_by_name():
    X, y = numbers()
    with pytest.raises(ValueError, match="gblinear"):
        from_xgboost(xgboost.XGBRegressor(booster="gblinear", n_estimators=1).fit(X, y))
    with pytest.raises(ValueError, match="multi-label"):
        from_xgboost(xgboost.XGBClassifier(n_estimators=1).fit(X, np.column_stack([y > 0, y > 1])))
    with pytest.raises(TypeError, match="must be a path"):
        from_xgboost(3)
    with pytest.raises(ValueError, match="fit"):
        from_xgboost(xgboost.XGBRegressor())
