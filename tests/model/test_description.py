"""A model's trees as a table of nodes and as text."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore import (
    AdaBoostClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
)

COLUMNS = {"tree", "node", "feature", "feature_name", "threshold", "categories", "missing_left", "left", "right"}
COLUMNS |= {"value", "gain", "n_rows", "weight"}


def make_frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mass [kg]": rng.normal(size=300), "town": rng.choice(["Ely", "Rye", "Wem", "東京"], 300)})
    y = X["mass [kg]"] + 2 * X["town"].isin(["Ely", "Wem"]) + rng.normal(size=300) / 4
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy()


def follow(tree, row):
    """The nodes that a row passes, by the table alone."""
    path = [0]
    while (node := tree[path[-1]])["feature"] >= 0:
        value = row[node["feature_name"]]
        if pd.isna(value):
            goes_left = node["missing_left"]
        else:
            goes_left = value <= node["threshold"] if node["categories"] is None else value in node["categories"]
        path.append(node["left" if goes_left else "right"])
    return path


def test_the_table_of_a_stump_holds_its_split_and_its_sums():
    stump = DecisionTreeRegressor(max_depth=1).fit([[7, 0], [7, 0], [7, 0], [7, 1]], [1, 2, 3, 10], [1, 1, 1, 1])
    nodes = stump.model_.nodes()
    assert set(nodes) == COLUMNS
    order = [0, nodes["left"][0], nodes["right"][0]]
    assert nodes["feature"][order].tolist() == [1, -1, -1]
    assert nodes["feature_name"][0] == "x1"
    assert_array_equal(nodes["threshold"][order], [0.5, np.nan, np.nan])
    assert nodes["categories"].tolist() == [None] * 3
    assert nodes["missing_left"][0]
    assert nodes["left"][1:].tolist() == nodes["right"][1:].tolist() == [-1, -1]
    assert_allclose(nodes["value"][order], [4, 2, 10])
    assert nodes["n_rows"][order].tolist() == [4, 3, 1]
    assert_allclose(nodes["weight"][order], [4, 3, 1])
    assert_allclose(nodes["gain"][order], [50 - 2, 0, 0])


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeRegressor(max_depth=4),
        DecisionTreeRegressor(ccp_alpha=0.01, max_bins=16),
        RandomForestRegressor(n_estimators=3, max_depth=3),
        AdaBoostClassifier(n_estimators=3, max_depth=2),
        GradientBoostingRegressor(n_estimators=3, max_leaf_nodes=6),
    ],
    ids=repr,
)
def test_following_the_table_leads_to_the_leaves_that_the_model_reports(estimator):
    X, y = make_frame()
    model = estimator.fit(X, y > 1 if isinstance(estimator, AdaBoostClassifier) else y).model_
    table, leaves = pd.DataFrame(model.nodes()), model.predict(X, output="leaf")
    assert table["categories"].notna().any()
    assert table["threshold"][table["categories"].notna()].isna().all()
    assert table["tree"].nunique() == leaves.shape[1]
    for number, nodes in table.groupby("tree"):
        tree = nodes.set_index("node").to_dict("index")
        paths = [follow(tree, row) for row in X.to_dict("records")]
        assert_array_equal([path[-1] for path in paths], leaves[:, number])
        if not isinstance(estimator, RandomForestRegressor):
            assert_array_equal(nodes["n_rows"], np.bincount(np.concatenate(paths)))


def test_nodes_of_many_classes_hold_each_classs_share():
    nodes = DecisionTreeClassifier(max_depth=1).fit([[0], [0], [1], [1]], ["a", "a", "b", "c"]).model_.nodes()
    order = [0, nodes["left"][0], nodes["right"][0]]
    assert_allclose(nodes["value"][order], [[0.5, 0.25, 0.25], [1, 0, 0], [0, 0.5, 0.5]])


def test_the_text_indents_a_child_under_its_parent():
    text = DecisionTreeRegressor().fit([[0, 0], [0, 5], [1, 0], [1, 5]], [11, 13, 97, 97]).model_.to_text()
    root, child = (next(line for line in text.splitlines() if test in line) for test in ("x0 <= 0.5", "x1 <= 2.5"))
    assert child.index("x1") > root.index("x0")
    assert text.index(root) < text.index(child) < text.index("11") < text.index("13") < text.index("97")


def test_the_text_is_of_the_tree_asked_for_and_survives_saving(tmp_path):
    X = pd.DataFrame({"town": ["Ely", "Rye", "Ely", "Rye"] * 10, "age": [0, 0, 1, 1] * 10})
    booster = GradientBoostingRegressor(n_estimators=2, learning_rate=1.0, max_depth=1, min_samples_leaf=1)
    booster.fit(X, [0, 10, 1, 11] * 10).model_.save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    assert "town" in model.to_text()
    assert "age" not in model.to_text()
    assert "age <= 0.5" in model.to_text(tree=1)
    with pytest.raises(ValueError, match="tree"):
        model.to_text(tree=2)
