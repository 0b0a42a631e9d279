"""A model keeps only the labels that it treats otherwise than unseen ones."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import boostcore as bc
from boostcore.interop import to_lightgbm, to_onnx, to_shap
from boostcore.model.parts import ModelParts

RNG = np.random.default_rng(0)
# 300 regular customers of 12 rows each, and 900 who came once.
CUSTOMER = RNG.permutation(np.append(np.repeat(np.arange(300), 12), np.arange(300, 1200)))
AMOUNT = RNG.normal(size=len(CUSTOMER))
Y = AMOUNT + np.append(RNG.normal(0, 2, 300), np.zeros(900))[CUSTOMER] + RNG.normal(0, 0.3, len(CUSTOMER))
NAMES = [f"regular{number}" if number < 300 else f"secret{number}" for number in CUSTOMER]
X = pd.DataFrame({"amount": AMOUNT, "customer": NAMES, "email": [f"secret{row}@x.org" for row in range(len(Y))]})

ROUNDS = {"n_estimators": 12, "learning_rate": 0.3}
DERIVING = {growth: bc.GradientBoostingRegressor(**ROUNDS, growth=growth) for growth in ("auto", "best_first")}
TREES = {
    "symmetric": bc.GradientBoostingRegressor(**ROUNDS, derived_features=False),
    "best first": bc.GradientBoostingRegressor(**ROUNDS, derived_features=False, growth="best_first"),
    "tree": bc.DecisionTreeRegressor(max_depth=4),
    "forest": bc.RandomForestRegressor(n_estimators=4, max_depth=4),
    "adaboost": bc.AdaBoostRegressor(n_estimators=4),
}
each_tree_learner = pytest.mark.parametrize("estimator", TREES.values(), ids=TREES)


def saved(model, folder, write=bc.Model.save):
    write(model, folder / "file")
    return (folder / "file").read_bytes()


@each_tree_learner
def test_no_file_or_pickle_holds_the_labels_of_single_rows(estimator, tmp_path):
    fitted = clone(estimator).fit(X, Y)
    writers = [bc.Model.save] + [to_onnx, to_lightgbm] * (not isinstance(fitted, bc.AdaBoostRegressor))
    for content in [pickle.dumps(fitted), *(saved(fitted.model_, tmp_path, write) for write in writers)]:
        assert b"secret" not in content
        assert b"regular" in content
    assert fitted.model_.categories["email"] == ()


@each_tree_learner
def test_dropping_labels_changes_no_prediction_or_explanation(estimator, monkeypatch):
    lean = clone(estimator).fit(X, Y).model_
    monkeypatch.setattr(ModelParts, "without_idle_labels", lambda model: model)
    whole = clone(estimator).fit(X, Y).model_
    assert len(whole.categories["customer"]) == 1200
    assert_array_equal(lean.predict(X), whole.predict(X))
    assert_array_equal(lean.predict(X, output="leaf"), whole.predict(X, output="leaf"))
    if not isinstance(estimator, bc.AdaBoostRegressor):
        assert_array_equal(lean.shap_values(X), whole.shap_values(X))
    if isinstance(estimator, bc.GradientBoostingRegressor):
        assert_array_equal(bc.refit(lean, X, -Y).predict(X), bc.refit(whole, X, -Y).predict(X))


@pytest.mark.parametrize("estimator", DERIVING.values(), ids=DERIVING)
def test_features_derived_from_labels_neither_hold_nor_need_the_idle_ones(estimator, monkeypatch, tmp_path):
    fitted = clone(estimator).fit(X, Y)
    lean = fitted.model_
    assert any("customer" in inputs for inputs in lean.derived_features()["inputs"])
    for content in [pickle.dumps(fitted), saved(lean, tmp_path), saved(lean, tmp_path, to_onnx)]:
        assert b"secret" not in content
        assert b"regular" in content

    monkeypatch.setattr(ModelParts, "without_idle_labels", lambda model: model)
    whole = clone(estimator).fit(X, Y).model_
    assert len(whole.categories["customer"]) == 1200
    assert_array_equal(lean.predict(X), whole.predict(X))
    assert_array_equal(lean.predict(X, output="leaf"), whole.predict(X, output="leaf"))
    assert_array_equal(bc.refit(lean, X, -Y).predict(X), bc.refit(whole, X, -Y).predict(X))
    # How a derived feature's value is shared among its inputs is estimated from the labels that are kept.
    assert_allclose(lean.shap_values(X).sum(axis=1), whole.shap_values(X).sum(axis=1), rtol=0, atol=1e-12)


def test_a_stump_keeps_just_the_labels_that_it_parts_from_unseen_ones():
    stump = bc.DecisionTreeRegressor(max_depth=1).fit(X[["customer"]], Y)
    labels = np.unique(NAMES)
    differs = stump.predict({"customer": labels}) != stump.predict({"customer": ["new"]})
    assert 0 < differs.sum() < 300
    assert stump.model_.categories["customer"] == tuple(labels[differs])


def test_a_few_labels_all_stay_if_they_are_split_and_all_go_if_not():
    table = {"town": ["Ely", "Ely", "Rye", "Wem"] * 5, "owner": list("aaaabbbbccccddddeeee")}
    model = bc.DecisionTreeRegressor().fit(table, [0, 0, 1, 0] * 5).model_
    assert model.categories == {"town": ("Ely", "Rye", "Wem"), "owner": ()}


def test_a_truncated_model_drops_the_labels_of_its_later_rounds():
    assert clone(DERIVING["auto"]).fit(X, Y).model_.truncate(0).categories == {"customer": (), "email": ()}


@pytest.mark.parametrize(("needed", "idle"), [("Rye", "Rye "), ("RYE", "Rye"), ("00501", "501")])
def test_an_idle_label_stays_beside_a_needed_one_that_looks_like_it(needed, idle):
    labels = [needed] * 50 + [idle, "Ely", "Ely "] + [f"hamlet{number}" for number in range(60)]
    tree = bc.DecisionTreeRegressor().fit({"town": labels}, np.equal(labels, needed) * 1.0)
    assert tree.model_.categories == {"town": (needed, idle)}
    assert tree.predict({"town": [needed, idle]}).tolist() == [1, 0]


@pytest.mark.parametrize("growth", ["symmetric", "best_first"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_resumed_fit_writes_the_checkpoint_of_an_unbroken_one(growth, n_classes, tmp_path):
    data = bc.Dataset(X, np.digitize(Y, [-1, 1]) if n_classes else Y)
    loss = "log_loss" if n_classes else "squared_error"
    params = {"loss": loss, "n_estimators": 8, "learning_rate": 0.3, "growth": growth, "max_depth": 1}
    unbroken = saved(bc.train(data, **params), tmp_path)
    for stop in (1, 3, 9):
        stopping = [lambda progress, stop=stop: progress.round == stop]
        bc.train(data, **params, checkpoint_path=tmp_path / "checkpoint", callbacks=stopping)
        assert b"secret" not in (tmp_path / "checkpoint").read_bytes()
    assert (tmp_path / "checkpoint").read_bytes() == unbroken


def test_training_on_takes_up_labels_that_the_earlier_model_dropped():
    table = X.assign(customer=[f"regular{number % 40}" for number in CUSTOMER])
    earlier = bc.train(bc.Dataset(table, AMOUNT), loss="squared_error", n_estimators=1, max_depth=1, learning_rate=1)
    assert earlier.categories["customer"] == ()
    target = earlier.predict(table) + 5 * (CUSTOMER % 40 == 7)
    later = bc.train(bc.Dataset(table, target), loss="squared_error", n_estimators=6, init_model=earlier)
    assert_allclose(later.predict(table), target, atol=0.01)


def test_a_pickled_blend_holds_no_idle_label():
    assert b"secret" not in pickle.dumps(bc.BlendingRegressor([DERIVING["auto"], TREES["tree"]], cv=2).fit(X, Y))


def test_componentwise_boosting_drops_a_column_that_it_never_chose():
    fitted = bc.ComponentwiseRegressor(n_estimators=5).fit(X[["email", "amount"]], 2 * AMOUNT)
    assert b"secret" not in pickle.dumps(fitted)
    assert_allclose(fitted.coef_, [2 * (1 - 0.9**5)])
    assert_allclose(fitted.predict(X), fitted.intercept_ + fitted.coef_[0] * AMOUNT)


def test_a_saved_lasso_holds_only_the_labels_that_have_a_coefficient(tmp_path):
    lasso = bc.GradientDescentRegressor(method="batch", alpha=0.08, l1_ratio=1).fit(X[["customer", "amount"]], Y)
    lasso.model_.save(tmp_path / "file")
    loaded, has_coefficient = bc.load(tmp_path / "file"), lasso.coef_[:-1] != 0
    assert 0 < has_coefficient.sum() < 300
    assert loaded.categories["customer"] == tuple(np.unique(NAMES)[has_coefficient])
    assert_array_equal(loaded.predict(X), lasso.predict(X))


@pytest.mark.parametrize(("first", "dtype"), [(0, np.float64), (0.5, np.float64), (2**60, np.int64)])
def test_an_onnx_input_keeps_its_type_when_no_label_is_left(first, dtype, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    table = {"amount": AMOUNT, "id": first + np.arange(len(Y))}
    model = bc.DecisionTreeRegressor(max_depth=2, categorical_features=["id"]).fit(table, AMOUNT).model_
    assert model.categories == {"id": ()}
    to_onnx(pickle.loads(pickle.dumps(model)), tmp_path / "file")
    inputs = {"amount": AMOUNT[:, None], "id": table["id"].astype(dtype)[:, None]}
    assert_allclose(onnxruntime.InferenceSession(tmp_path / "file").run(None, inputs)[0], model.predict(table))


def test_lightgbm_reads_an_export_with_dropped_labels(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    model = clone(TREES["best first"]).fit(X, Y).model_
    to_lightgbm(model, tmp_path / "file")
    frame = X.astype({"customer": "category", "email": "category"})
    assert_allclose(lightgbm.Booster(model_file=tmp_path / "file").predict(frame, num_threads=1), model.predict(X))


def test_a_mixed_column_still_takes_the_type_whose_labels_were_all_dropped():
    table = {"code": np.array(["Rye"] * 50 + list(range(60)), object)}
    tree = bc.DecisionTreeRegressor(categorical_features=["code"]).fit(table, [1] * 50 + [0] * 60)
    assert tree.model_.categories == {"code": ("Rye",)}
    assert pickle.loads(pickle.dumps(tree)).predict(table).tolist() == [1] * 50 + [0] * 60


def test_a_split_names_the_side_whose_labels_are_kept():
    labels = ["Rye"] * 20 + [f"hamlet{number}" for number in range(60)]
    for sign in (1, -1):
        model = bc.DecisionTreeRegressor().fit({"town": labels}, sign * np.equal(labels, "Rye")).model_
        condition, left_leaf, *_ = model.to_text().splitlines()
        assert condition == ("if town in ['Rye']:" if "20 rows" in left_leaf else "if town not in ['Rye'] or missing:")


def test_an_explanation_shows_a_rows_own_label_though_the_model_dropped_it():
    pytest.importorskip("shap")
    shown = to_shap(clone(TREES["tree"]).fit(X, Y).model_, X[:20]).display_data
    assert shown[:, 2].tolist() == X["email"][:20].tolist()


def test_the_table_of_nodes_does_not_copy_many_categories_for_each_split():
    shop = np.repeat(np.arange(3000), 3)
    table, y = {"shop": shop.astype(str)}, RNG.normal(size=3000)[shop]
    model = bc.RandomForestRegressor(n_estimators=3).fit(table, y).model_
    tracemalloc.start()
    nodes, peak = model.nodes(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * len(nodes["node"])

    stump = bc.DecisionTreeRegressor(max_depth=1).fit(table, y).model_
    kept, left = stump.categories["shop"], pd.DataFrame(stump.nodes())["categories"][0]
    goes_left = stump.predict({"shop": kept}, output="leaf")[:, 0] == 1
    expected = tuple(np.array(kept)[goes_left])
    assert (left, len(left), left[:2], list(left)) == (expected, len(expected), expected[:2], list(expected))
