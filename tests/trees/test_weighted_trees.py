"""Weighted trees against the reference, brute force, scikit-learn and a published exercise."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as sklearn_tree

import boostcore
from boostcore import DecisionTreeClassifier, DecisionTreeRegressor
from boostcore.reference import weighted_trees as reference

SEEDS = st.integers(0, 10**6)
TASKS = [("squared_error", 0), *itertools.product(["gini", "entropy", "error"], [2, 3])]


def make_tree(criterion, **params):
    return (DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier)(
        criterion=criterion, **params
    )


def values(tree, X):
    return tree.predict(X)[:, None] if isinstance(tree, DecisionTreeRegressor) else tree.predict_proba(X)


def make_table(n_rows, n_classes, seed):
    """Smooth, tied, missing and infinite values, then categories. Code 0 is missing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 1], X[:, 2], X[:, 4] = X[:, 1].round(), X[:, 2].round(1), rng.permutation(n_rows) % 7
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 4] % 3 + rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.2, 2] = np.nan
    X[rng.random(n_rows) < 0.1, 3] = np.inf
    return X, signal if n_classes == 0 else signal.argsort().argsort() * n_classes // n_rows


def with_missing_codes(X):
    return np.where((X == 0) & (np.arange(X.shape[1]) == 4), np.nan, X)


def assert_same_partition(first, second):
    assert len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def assert_same_tree(tree, twin, rows):
    leaves = [reference.find_leaf(twin, row) for row in rows.tolist()]
    assert_same_partition(tree.apply(with_missing_codes(rows)), leaves)
    assert_allclose(values(tree, with_missing_codes(rows)), [leaf.value for leaf in leaves], rtol=1e-9, atol=1e-11)
    assert tree.get_n_leaves() == len(reference.leaf_costs(twin))
    assert tree.get_depth() == max(node.depth for node in reference.walk(twin))


@given(
    seed=SEEDS,
    n_rows=st.integers(20, 150),
    task=st.sampled_from(TASKS),
    max_bins=st.sampled_from([None, 255]),
    max_depth=st.sampled_from([None, 1, 4]),
    max_leaves=st.sampled_from([None, 6]),
    min_rows=st.sampled_from([1, 4]),
)
@pytest.mark.parametrize("categorical", [[], [4]], ids=["numbers", "categories"])
def test_trees_equal_the_reference(categorical, seed, n_rows, task, max_bins, max_depth, max_leaves, min_rows):
    criterion, n_classes = task
    X, y = make_table(n_rows, n_classes, seed)
    X = X if categorical else X[:, :4]
    weights = np.random.default_rng(seed).lognormal(size=n_rows)
    twin = reference.fit_tree(
        X.tolist(), y.tolist(), weights.tolist(), criterion, max_depth, max_leaves, min_rows, categorical
    )
    limits = {"max_depth": max_depth, "max_leaf_nodes": max_leaves, "min_samples_leaf": min_rows}
    tree = make_tree(criterion, max_bins=max_bins, categorical_features=categorical or None, **limits)
    tree.fit(with_missing_codes(X), y, weights)

    # New rows show where thresholds lie, and where missing values and absent categories go.
    new = make_table(200, 0, seed=99)[0][:, : X.shape[1]]
    new[::7, :4] = np.nan
    assert_same_tree(tree, twin, X if max_bins else np.vstack([X, new]))


@given(seed=SEEDS, task=st.sampled_from(TASKS), max_bins=st.sampled_from([None, 255]))
def test_equal_weights_break_ties_as_the_reference_does(seed, task, max_bins):
    criterion, n_classes = task
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (60, 4)).astype(float), rng.permutation(60) % (n_classes or 5)
    X[rng.random(X.shape) < 0.1] = np.nan
    twin = reference.fit_tree(X.tolist(), y.tolist(), [1.0] * 60, criterion)
    assert_same_tree(make_tree(criterion, max_bins=max_bins).fit(X, y), twin, X)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "error"])
@pytest.mark.parametrize(("max_bins", "min_rows"), [(None, 1), (255, 4)])
@pytest.mark.parametrize("spread", [0, 1], ids=["tied", "weighted"])
@pytest.mark.parametrize("n_classes", [12, 70])
def test_trees_of_many_classes_equal_the_reference(criterion, max_bins, min_rows, spread, n_classes):
    """Their searches estimate the gains first, and the reference scores every cut in full."""
    X, y = make_table(140, n_classes, seed=n_classes)
    weights = np.random.default_rng(0).lognormal(sigma=spread, size=len(y))
    twin = reference.fit_tree(X.tolist(), y.tolist(), weights.tolist(), criterion, 4, None, min_rows, [4])
    tree = make_tree(criterion, max_bins=max_bins, categorical_features=[4], max_depth=4, min_samples_leaf=min_rows)
    assert_same_tree(tree.fit(with_missing_codes(X), y, weights), twin, X)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("min_rows", [1, 30])
def test_many_classes_part_many_categories_as_the_reference_does(seed, min_rows):
    rng = np.random.default_rng(seed)
    X, y = np.zeros((200, 5)), rng.permutation(200) % 20
    X[:, 4], weights = (y + rng.geometric(0.3, 200)) % 12, rng.lognormal(size=200)
    twin = reference.fit_tree(X.tolist(), y.tolist(), weights.tolist(), "gini", 2, None, min_rows, [4])
    tree = make_tree("gini", categorical_features=[4], max_depth=2, min_samples_leaf=min_rows)
    assert_same_tree(tree.fit(with_missing_codes(X), y, weights), twin, X)


@given(seed=SEEDS, task=st.sampled_from([task for task in TASKS if task[1]]), max_bins=st.sampled_from([None, 255]))
def test_rows_far_lighter_than_the_rest_are_split_as_the_reference_splits_them(seed, task, max_bins):
    criterion, n_classes = task
    X, y = make_table(60, n_classes, seed)
    X, rng = X[:, :4], np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, 60) * rng.choice([1e-80, 1.0, 1e80], 60)
    twin = reference.fit_tree(X.tolist(), y.tolist(), weights.tolist(), criterion)
    assert_same_tree(make_tree(criterion, max_bins=max_bins).fit(X, y, weights), twin, X)


@given(seed=SEEDS, heaviest=st.sampled_from([1e9, 1e20, 1e80]))
def test_one_dominant_row_leaves_the_others_their_weights(seed, heaviest):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(40, 3)), rng.normal(size=40), np.append(heaviest, 10 ** rng.uniform(-1, 1, 39))
    parts = boostcore.DecisionTreeRegressor(max_depth=1).fit(X, y, weights).apply(X)
    cuts = [column <= value for column in X.T for value in np.sort(column)[:-1]]
    least = min(cost_of_partition(left, y, weights, "squared_error") for left in cuts)
    assert cost_of_partition(parts, y, weights, "squared_error") == pytest.approx(least, rel=1e-6)
    assert (boostcore.DecisionTreeRegressor().fit(X, y, weights).predict(X) == y).all()


def cost_by_definition(y, weights, criterion):
    if criterion == "squared_error":
        centred = y - y[weights.argmax()]
        return weights @ (centred - np.average(centred, weights=weights)) ** 2
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    impurity = {"error": 1 - shares.max(), "gini": 1 - shares @ shares, "entropy": -shares @ np.log2(shares)}
    return weights.sum() * impurity[criterion]


def cost_of_partition(parts, y, weights, criterion):
    return sum(cost_by_definition(y[parts == part], weights[parts == part], criterion) for part in np.unique(parts))


def assert_least_cost(parts, candidates, y, weights, criterion):
    least = min(cost_of_partition(left, y, weights, criterion) for left in candidates)
    scale = cost_by_definition(y, weights, criterion) if criterion == "squared_error" else weights.sum()
    assert cost_of_partition(parts, y, weights, criterion) == pytest.approx(least, rel=0, abs=1e-11 * scale)


@given(seed=SEEDS, task=st.sampled_from(TASKS), decades=st.sampled_from([0, 1, 6, 20, 100]))
def test_exact_splits_equal_brute_force_under_any_weights(seed, task, decades):
    criterion, n_classes = task
    X, y = make_table(30, n_classes, seed)
    X, weights = X[:, :4], 10 ** np.random.default_rng(seed).uniform(-decades, decades, 30)
    candidates = [(x <= cut) | (np.isnan(x) & side) for x in X.T for cut in np.unique(x) for side in (False, True)]
    stump = make_tree(criterion, max_depth=1, max_bins=None).fit(X, y, weights)
    assert_least_cost(stump.apply(X), candidates, y, weights, criterion)

    arguments = X.tolist(), y.tolist(), weights.tolist()
    if criterion == "error":
        split = reference.best_stump(*arguments)
    else:
        split = reference.best_weighted_split(*arguments, range(30), criterion)
    assert_least_cost(np.array([bool(split and split.goes_left(row)) for row in X]), candidates, y, weights, criterion)


@given(seed=SEEDS, task=st.sampled_from([task for task in TASKS if task[1] < 3]))
def test_a_category_split_is_the_best_of_all_subsets(seed, task):
    criterion, n_classes = task
    X, y = make_table(50, n_classes, seed)
    codes, weights = X[:, 4:], np.random.default_rng(seed).lognormal(size=50)
    candidates = [np.array(sides)[codes[:, 0].astype(int)] for sides in itertools.product([0, 1], repeat=7)]
    stump = make_tree(criterion, max_depth=1, categorical_features=[0]).fit(codes, y, weights)
    assert_least_cost(stump.apply(codes), candidates, y, weights, criterion)


@given(seed=SEEDS, task=st.sampled_from(TASKS[:5]), step=st.floats(0, 0.99))
def test_pruning_equals_the_reference(seed, task, step):
    criterion, n_classes = task
    X, y = make_table(80, n_classes, seed)
    X, weights = X[:, :4], np.random.default_rng(seed).lognormal(size=80)
    twin = reference.fit_tree(X.tolist(), y.tolist(), weights.tolist(), criterion)
    alphas, impurities = reference.pruning_path(twin)
    path = make_tree(criterion).cost_complexity_pruning_path(X, y, weights)
    assert_allclose(path.ccp_alphas, alphas, rtol=1e-7, atol=1e-12)
    assert_allclose(path.impurities, impurities, rtol=1e-7, atol=1e-12)

    alpha = alphas[int(step * len(alphas))] * 1.001
    assert_same_tree(make_tree(criterion, ccp_alpha=alpha).fit(X, y, weights), reference.prune_tree(twin, alpha), X)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS[:5])
@pytest.mark.parametrize("limit", [{"max_depth": 4}, {"max_leaf_nodes": 12}, {"max_depth": 5, "ccp_alpha": 0.006}])
def test_partitions_and_pruning_paths_equal_scikit_learns(criterion, n_classes, limit):
    rng = np.random.default_rng(n_classes)
    # These weights add exactly. With others, rounding can make scikit-learn split a pure node.
    X, weights = rng.normal(size=(1000, 4)).astype(np.float32), rng.integers(512, 2048, 1000) / 1024
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=1000)
    y = y.argsort().argsort() * n_classes // 1000 if n_classes else y
    ours = make_tree(criterion, min_samples_leaf=10, **limit)
    theirs = getattr(sklearn_tree, type(ours).__name__)(
        criterion=criterion, min_samples_leaf=10, random_state=0, **limit
    )
    assert_same_partition(ours.fit(X, y, weights).apply(X), theirs.fit(X, y, weights).apply(X))
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    path, expected = (each.cost_complexity_pruning_path(X, y, weights) for each in (ours, theirs))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-10)
    assert_allclose(path.impurities, expected.impurities, atol=1e-10)


def test_the_full_gini_tree_is_the_one_in_lins_exercise(outside_data):
    folder = outside_data / "goldens" / "lin"
    train, test = (np.loadtxt(folder / f"hw2_adaboost_{part}.dat") for part in ("train", "test"))
    tree = DecisionTreeClassifier().fit(train[:, :2], train[:, 2])
    nodes = tree.model_.nodes()
    pairs = [(0, json.loads((folder / "answers.json").read_text())["recomputed"]["cart"]["tree"])]
    for node, expected in pairs:
        assert nodes["feature"][node] == expected.get("feature", -1)
        if "feature" in expected:
            assert nodes["threshold"][node] == pytest.approx(expected["threshold"], abs=1e-12)
            pairs += [(nodes[side][node], expected[side]) for side in ("left", "right")]
    assert tree.get_n_leaves() == 11
    assert tree.score(train[:, :2], train[:, 2]) == 1
    assert 1 - tree.score(test[:, :2], test[:, 2]) == pytest.approx(0.126)


@pytest.mark.parametrize(("criterion", "n_leaves"), [("gini", 4), ("entropy", 4), ("squared_error", 4), ("error", 1)])
def test_only_the_error_criterion_refuses_a_split_of_no_gain(criterion, n_leaves):
    assert make_tree(criterion).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).get_n_leaves() == n_leaves


@pytest.mark.parametrize(("max_bins", "threshold"), [(None, 25.0), ("auto", 25.0), (255, 1.5)])
def test_a_cut_across_a_gap_is_its_midpoint_or_its_middle_bin_edge(max_bins, threshold):
    # The root parts the rows by x0. Its left child holds x1 = 0 and 50, and its right child the values between.
    X, y = [[0, 0], [0, 50], [1, 1], [1, 2], [1, 3]], [0, 1, 100, 100, 100]
    nodes = DecisionTreeRegressor(max_bins=max_bins).fit(X, y).model_.nodes()
    assert nodes["threshold"][nodes["feature"] == 1].tolist() == [threshold]


@pytest.mark.parametrize(("n_rows", "max_bins"), [(20_000, None), (20_001, 32_640)])
def test_auto_is_exact_up_to_twenty_thousand_rows_and_as_fine_above(n_rows, max_bins):
    X = np.arange(n_rows, dtype=float)[:, None]
    tree = DecisionTreeClassifier(max_depth=1).fit(X, X[:, 0] > 7000)
    assert tree.params_["max_bins"] == max_bins
    assert tree.model_.nodes()["threshold"][0] == 7000.5


@given(seed=SEEDS, task=st.sampled_from(TASKS[:5]), max_depth=st.sampled_from([1, 3]))
def test_coarse_bins_and_then_fine_ones_find_the_exact_splits_of_one_column(seed, task, max_depth):
    criterion, n_classes = task
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((600, 1)) < 0.1, np.nan, rng.normal(size=(600, 1)))
    y = rng.normal(size=600) if n_classes == 0 else rng.integers(0, n_classes, 600)
    weights = rng.lognormal(size=600)
    # Leaves of this size leave every node that is split enough rows to be searched again.
    twin = reference.fit_tree(X.tolist(), y.tolist(), weights.tolist(), criterion, max_depth, None, 128)
    tree = make_tree(criterion, max_bins=1000, max_depth=max_depth, min_samples_leaf=128).fit(X, y, weights)
    assert_same_tree(tree, twin, X)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, boostcore.RandomForestRegressor])
def test_one_more_row_than_exact_search_takes_is_no_cliff(kind):
    X = np.random.default_rng(0).lognormal(size=(30_000, 2))
    y = np.sin(5 * X[:, 0]) + (X[:, 1] > 2.345)
    params = {"n_estimators": 3} if kind is boostcore.RandomForestRegressor else {}
    exact, binned = (
        np.mean((kind(**params).fit(X[:n_rows], y[:n_rows]).predict(X[21_000:]) - y[21_000:]) ** 2)
        for n_rows in (20_000, 20_001)
    )
    assert binned < 1.5 * exact


@pytest.mark.parametrize("max_bins", [None, 255])
def test_infinities_are_values_and_never_follow_missing_ones(max_bins):
    X = np.array([[-np.inf], [0], [1], [np.inf], [np.nan]])
    assert DecisionTreeRegressor(max_bins=max_bins).fit(X, np.arange(5)).predict(X).tolist() == [0, 1, 2, 3, 4]
    stump = DecisionTreeRegressor(max_bins=max_bins).fit(X[[1, 2, 4]], [0, 0, 1])
    assert stump.predict(X).tolist() == [0, 0, 0, 0, 1]


def test_255_categories_are_parted_by_one_split():
    labels = np.tile(np.random.default_rng(0).integers(0, 2, 255), 2)
    X = {"town": [f"town {code}" for code in range(255)] * 2}
    assert_array_equal(DecisionTreeClassifier(max_depth=1).fit(X, labels).predict(X), labels)


def test_a_tree_may_be_deeper_than_pythons_recursion_limit():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 1499
    assert_array_equal(tree.predict(X), y)
    assert tree.model_.to_text().count("x0 <=") == 1499
