"""The engine against the reference, tree for tree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boostcore
from boostcore.reference import boosting as reference
from boostcore.reference.trees import find_leaf
from boostcore.trees.leafwise import splitter as gradient_splitter


def make_table(n_rows, n_classes, seed):
    """Smooth, tied, missing and infinite values, then categories that are few, and many. Code 0 is missing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    X[:, 1] = X[:, 1].round(1)
    X[:, 4], X[:, 5] = rng.permutation(n_rows) % 7, rng.permutation(n_rows) % 41
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 4] % 3 + X[:, 5] % 2 + rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.2, 2] = np.nan
    X[rng.random(n_rows) < 0.1, 3] = np.inf
    return X, signal if n_classes == 0 else (signal.argsort().argsort() * n_classes // n_rows).astype(float)


def with_missing_codes(X):
    return np.where((X == 0) & (np.arange(6) >= 4), np.nan, X)


def assert_same_trees(X, y, weights, **params):
    settings = reference.Settings(**params)
    twin = reference.fit(X.tolist(), y.tolist(), settings, weights.tolist(), n_categories={4: 6, 5: 40})
    data = boostcore.Dataset(
        with_missing_codes(X), y, sample_weight=weights, categorical_features=[4, 5], max_bins=settings.max_bins
    )
    model = boostcore.train(data, derived_features=False, **vars(settings))

    # New rows show where unseen and missing values go too.
    rows = np.vstack([X[:300], make_table(300, 0, seed=99)[0]])
    rows[300::7, :4] = np.nan
    leaves = model.predict(with_missing_codes(rows), output="leaf")
    if settings.growth == "symmetric":  # the twin keeps a copy of a shared tree for each class
        leaves = leaves.repeat(len(twin.start), axis=1)
    assert leaves.shape[1] == len(twin.trees)
    for number, (tree, binning) in enumerate(zip(twin.trees, twin.binnings, strict=True)):
        twin_leaves = [id(find_leaf(tree, binning.bin_row(row))) for row in rows.tolist()]
        assert len(set(zip(leaves[:, number], twin_leaves, strict=True))) == len(set(twin_leaves))
        assert len(set(leaves[:, number])) == len(set(twin_leaves))
    raw = model.predict(with_missing_codes(rows), output="raw").reshape(len(rows), -1)
    np.testing.assert_allclose(raw, [twin.predict_raw(row) for row in rows.tolist()], rtol=1e-7, atol=1e-8)


SMALL_FITS = {"seed": st.integers(0, 10**6), "n_rows": st.integers(150, 500), "n_classes": st.sampled_from([0, 2, 3])}
PARAMETERS = {
    "learning_rate": st.sampled_from([0.1, 0.7]),
    "max_leaf_nodes": st.sampled_from([2, 9, None]),
    "max_depth": st.sampled_from([None, 3]),
    "min_samples_leaf": st.sampled_from([3, 10, 45]),
    "min_hessian_leaf": st.sampled_from([1e-3, 2.0]),
    "l1_regularization": st.sampled_from([0.0, 0.5]),
    "l2_regularization": st.sampled_from([0.0, 3.0]),
    "max_features": st.sampled_from([None, 2]),
    "subsample": st.sampled_from([1.0, 0.7]),
    "split_subsample": st.sampled_from([1.0, 0.5]),
    "max_bins": st.sampled_from([255, 16]),
}
SYMMETRIC = {
    "growth": st.just("symmetric"),
    "max_leaf_nodes": st.sampled_from([2, 9, 32]),
    "split_noise": st.sampled_from([0.0, 1.0, 20.0]),
}


def assert_same_small_fit(seed, n_rows, n_classes, params):
    X, y = make_table(n_rows, n_classes, seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, n_rows)
    loss = "log_loss" if n_classes else "squared_error"
    assert_same_trees(X, y, weights, loss=loss, n_estimators=3, random_state=seed, **params)


@given(**SMALL_FITS, params=st.fixed_dictionaries(PARAMETERS))
def test_small_fits_equal_the_reference_tree_for_tree(seed, n_rows, n_classes, params):
    assert_same_small_fit(seed, n_rows, n_classes, params)


@given(**SMALL_FITS, params=st.fixed_dictionaries(PARAMETERS | SYMMETRIC))
def test_small_symmetric_fits_equal_the_reference_tree_for_tree(seed, n_rows, n_classes, params):
    assert_same_small_fit(seed, n_rows, n_classes, params)


@pytest.mark.parametrize("growth", ["best_first", "symmetric"])
@pytest.mark.parametrize(("n_classes", "split_subsample"), [(0, 1.0), (2, 1.0), (2, 0.3)])
def test_fits_in_packed_words_equal_the_reference_tree_for_tree(n_classes, split_subsample, growth):
    X, y = make_table(12_000, n_classes, seed=1)
    loss = "log_loss" if n_classes else "squared_error"
    assert_same_trees(
        X,
        y,
        np.ones(len(y)),
        loss=loss,
        n_estimators=2,
        max_leaf_nodes=8,
        split_subsample=split_subsample,
        growth=growth,
    )


def test_symmetric_trees_of_ten_levels_equal_the_reference():
    X, y = make_table(3000, 0, seed=2)
    settings = {"max_leaf_nodes": 1024, "min_samples_leaf": 1, "max_bins": 16, "split_subsample": 1.0}
    assert_same_trees(X, y, np.ones(len(y)), growth="symmetric", n_estimators=1, **settings)


def test_trees_of_more_than_256_leaves_equal_the_reference():
    X, y = make_table(1500, 0, seed=2)
    assert_same_trees(X, y, np.ones(len(y)), n_estimators=2, max_leaf_nodes=300, min_samples_leaf=3, max_bins=32)


@pytest.mark.parametrize("limits", [{"max_leaf_nodes": 40}, {"max_leaf_nodes": None, "max_depth": 5}])
def test_leaves_read_from_the_partition_hold_the_mean_of_the_rows_that_reach_them(limits):
    X, y = make_table(140_000, 0, seed=4)
    model = boostcore.train(
        boostcore.Dataset(X, y), loss="squared_error", n_estimators=1, learning_rate=1, l2_regularization=0, n_jobs=2,
        growth="best_first", max_features=1.0, subsample=1.0, split_subsample=1.0, derived_features=False, **limits,
    )  # fmt: skip
    leaves = np.unique(model.predict(X, output="leaf")[:, 0], return_inverse=True)[1]
    assert leaves.max() > 16
    np.testing.assert_allclose(model.predict(X), (np.bincount(leaves, y) / np.bincount(leaves))[leaves], atol=1e-7)


@pytest.mark.parametrize(("n_bytes", "keeping_cost"), [(30_000, 0), (2**29, 0), (2**29, 0.1)])
def test_which_leaves_keep_their_histograms_changes_no_tree(monkeypatch, n_bytes, keeping_cost):
    monkeypatch.setattr(gradient_splitter, "HISTOGRAM_BYTES", n_bytes)
    monkeypatch.setattr(gradient_splitter, "KEEPING_NANOSECONDS", keeping_cost)
    X, y = make_table(600, 0, seed=3)
    assert_same_trees(X, y, np.ones(len(y)), n_estimators=2, min_samples_leaf=5)
