"""Bundled, CSR, bounded and listed columns give the trees that dense columns give."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import boostcore
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.dataset import state_of
from boostcore.reference import binning, boosting
from boostcore.trees.histogram import column_layout as layout
from boostcore.trees.histogram.sparse_groups import SparseEntries
from boostcore.trees.leafwise import splitter as gradient_splitter
from boostcore.trees.symmetric import drawn_rows

seeds = st.integers(0, 10**6)


def mixed_table(n_rows, seed):
    """Two one-hot groups, then sparse counts, sparse real values of either sign, an empty column and full ones."""
    rng = np.random.default_rng(seed)
    one_hot = [np.eye(n_levels)[rng.integers(n_levels, size=n_rows)] for n_levels in (6, 12)]
    counts = rng.integers(1, 4, (n_rows, 25)) * (rng.random((n_rows, 25)) < 0.04)
    reals = rng.normal(size=(n_rows, 50)) * (rng.random((n_rows, 50)) < 0.045)
    X = np.column_stack([*one_hot, counts, reals, np.zeros(n_rows), rng.normal(size=(n_rows, 2))])
    y = X @ (rng.normal(size=X.shape[1]) * np.repeat([1, 2, 5, 0.3], [18, 25, 51, 2])) + rng.normal(size=n_rows)
    X[:, 80:90][rng.random((n_rows, 10)) < 0.005] = np.nan
    return X, y


def nodes_of(X, y, **params):
    nodes = boostcore.train(boostcore.Dataset(X, y), derived_features=False, **params).nodes()
    return {name: nodes[name] for name in ("feature", "threshold", "missing_left", "left", "value", "gain", "n_rows")}


def nodes_from_dense_columns(X, y, **params):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "_MIN_SPARSE_COLUMNS", np.inf)
        patch.setattr(drawn_rows, "commonest_bin", lambda column: (0, 0.0))
        return nodes_of(X, y, **params)


def test_the_mixed_table_has_columns_of_every_layout():
    X, y = mixed_table(3000, 0)
    data = boostcore.Dataset(scipy.sparse.csr_array(X), y)
    n_bins = np.array([len(thresholds) + 2 for thresholds in state_of(data).binning.thresholds.values()])
    found = layout.lay_out(state_of(data).rows.columns, n_bins, [], 2)
    assert list(found.dense) == [94, 95]
    assert len(found.bundles) >= 2
    assert found.sparse_groups.n_groups == len(found.bundles) + 2
    assert found.sparse_groups.n_bounded >= 40


@given(
    seed=seeds,
    n_rows=st.sampled_from([400, 3000, 12_000]),
    n_classes=st.sampled_from([0, 2, 3]),
    container=st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_matrix, np.asarray]),
    params=st.fixed_dictionaries(
        {
            "growth": st.sampled_from(["best_first", "symmetric"]),
            "max_leaf_nodes": st.sampled_from([4, 40]),
            "min_samples_leaf": st.sampled_from([1, 8]),
            "l1_regularization": st.sampled_from([0.0, 0.5]),
            "l2_regularization": st.sampled_from([0.0, 3.0]),
            "max_features": st.sampled_from([None, 0.5]),
            "subsample": st.sampled_from([1.0, 0.7]),
            "split_subsample": st.sampled_from([1.0, 0.5]),
            "n_jobs": st.sampled_from([1, 2, 3]),
        }
    ),
)
def test_no_layout_changes_a_bit_of_the_trees(seed, n_rows, n_classes, container, params):
    X, y = mixed_table(n_rows, seed)
    y = y.argsort().argsort() * n_classes // n_rows if n_classes else y
    params = params | {"loss": "log_loss" if n_classes else "squared_error", "n_estimators": 4, "learning_rate": 0.5}
    np.testing.assert_equal(nodes_of(container(X), y, **params), nodes_from_dense_columns(X, y, **params))


@pytest.mark.parametrize(
    "params", [{"monotonic_cst": {1: 1, 20: -1, 50: 1, 51: -1}}, {"interaction_cst": [range(30), range(25, 70)]}]
)
def test_constraints_act_alike_on_sparse_columns(params):
    X, y = mixed_table(3000, 1)
    params = params | {"loss": "squared_error", "n_estimators": 10, "min_samples_leaf": 3}
    np.testing.assert_equal(nodes_of(scipy.sparse.csr_array(X), y, **params), nodes_from_dense_columns(X, y, **params))


def skewed_table(n_rows, seed):
    """Columns of which one value fills from half of the rows to nearly all. It is missing in the last."""
    rng = np.random.default_rng(seed)
    is_uncommon = rng.random((n_rows, 8)) < [0.5, 0.26, 0.24, 0.2, 0.1, 0.01, 0.1, 0.1]
    X = np.where(is_uncommon, rng.integers(250, size=(n_rows, 8)), rng.integers(250, size=8)).astype(float)
    y = np.sin(X).sum(axis=1) + rng.normal(size=n_rows)
    X[~is_uncommon[:, -1], -1] = np.nan
    return X, y


@given(
    seed=seeds,
    n_rows=st.sampled_from([300, 12_000]),
    max_leaf_nodes=st.sampled_from([8, 1024]),
    split_subsample=st.sampled_from([1.0, 0.5]),
    n_jobs=st.sampled_from([1, 2, 16]),
)
def test_listing_the_uncommon_bins_of_dense_columns_changes_no_symmetric_tree(seed, n_rows, **params):
    X, y = skewed_table(n_rows, seed)
    data = boostcore.Dataset(X, y, categorical_features=[3, 6])
    params |= {
        "loss": "squared_error",
        "growth": "symmetric",
        "n_estimators": 3,
        "learning_rate": 0.5,
        "min_samples_leaf": 1,
        "derived_features": False,
    }
    listed = boostcore.train(data, **params).predict(X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawn_rows, "commonest_bin", lambda column: (0, 0.0))
        np.testing.assert_array_equal(listed, boostcore.train(data, **params).predict(X))


def test_a_column_that_only_looks_skewed_is_read_whole(monkeypatch):
    X, y = skewed_table(5000, 0)
    params = {"loss": "squared_error", "growth": "symmetric", "n_estimators": 3, "learning_rate": 0.5}
    expected = nodes_from_dense_columns(X, y, **params)
    monkeypatch.setattr(drawn_rows, "commonest_bin", lambda column: (1, 1.0))
    np.testing.assert_equal(nodes_of(X, y, **params), expected)


def test_csr_columns_alone_and_without_spare_histograms(monkeypatch):
    X, y = mixed_table(3000, 2)
    X, params = X[:, 43:93], {"loss": "squared_error", "n_estimators": 10, "min_samples_leaf": 3}
    expected = nodes_from_dense_columns(X, y, **params)
    monkeypatch.setattr(gradient_splitter, "HISTOGRAM_BYTES", 10_000)
    np.testing.assert_equal(nodes_of(scipy.sparse.csr_array(X), y, **params), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_fit_equals_the_reference(seed):
    X, y = mixed_table(700, seed)
    settings = boosting.Settings(n_estimators=3, max_leaf_nodes=12, min_samples_leaf=4)
    twin = boosting.fit(X.tolist(), y.tolist(), settings)
    model = boostcore.train(boostcore.Dataset(scipy.sparse.csr_array(X), y), derived_features=False, **vars(settings))
    expected = [twin.predict_raw(row)[0] for row in X.tolist()]
    np.testing.assert_allclose(model.predict(scipy.sparse.csc_array(X)), expected, rtol=1e-7)


@given(seed=seeds, n_bins=st.sampled_from([2, 5, 60]), density=st.sampled_from([0.02, 0.1]))
def test_bundles_equal_their_twins(seed, n_bins, density):
    rng = np.random.default_rng(seed)
    bins = rng.integers(1, n_bins, (40, 100), np.uint8) * (rng.random((40, 100)) < density)
    bins = bins[bins.any(axis=1)]
    columns = [{row: int(column[row]) for row in np.flatnonzero(column).tolist()} for column in bins]
    entries = SparseEntries(BinTable.of(bins).with_sparse(dict.fromkeys(range(len(bins)), 0)))
    bundles = entries.find_bundles(np.arange(len(bins)), 0)
    assert [bundle.tolist() for bundle in bundles] == binning.bundle_once(columns)
    for bundle in bundles:
        assert entries.merge(bundle).tolist() == binning.merge([columns[number] for number in bundle], 100)


def test_stored_zeros_and_held_out_rows_change_nothing():
    X, y = mixed_table(2000, 3)
    stored = scipy.sparse.csr_array(np.where(np.random.default_rng(0).random(X.shape) < 0.02, 7.5, X))
    stored.data[stored.data == 7.5] = 0
    params = {"loss": "squared_error", "n_estimators": 20, "early_stopping": True}
    np.testing.assert_equal(nodes_of(stored, y, **params), nodes_from_dense_columns(stored.toarray(), y, **params))


@pytest.mark.parametrize("layout_name", ["csr", "csc"])
def test_memory_follows_the_stored_cells(layout_name):
    X = scipy.sparse.random_array((100_000, 5000), density=2e-4, format=layout_name, rng=np.random.default_rng(0))
    y = X @ np.arange(5000.0)
    tracemalloc.start()
    try:
        model = boostcore.train(boostcore.Dataset(X, y), loss="squared_error", n_estimators=3, min_samples_leaf=2)
        predicted = model.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.var(y - predicted) < np.var(y)
    assert peak < 100_000 * 5000 / 10


def test_the_row_indices_of_csr_columns_do_not_grow_with_the_threads():
    X = scipy.sparse.random_array((50_000, 500), density=0.004, format="csr", rng=np.random.default_rng(0))
    data = state_of(boostcore.Dataset(X, X @ np.arange(500.0)))
    n_bins = np.array([len(thresholds) + 2 for thresholds in data.binning.thresholds.values()])

    def bytes_kept(n_threads):
        tracemalloc.start()
        try:
            found = layout.lay_out(data.rows.columns, n_bins, [], n_threads)
            assert found.sparse_groups.n_groups == n_threads
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    assert bytes_kept(64) < 1.5 * bytes_kept(2)


def test_a_dense_column_leaves_no_cells_of_the_sparse_one_that_it_replaces():
    columns = np.array([[1, 2, 1, 1], [1, 1, 3, 4], [5, 1, 1, 1]], np.uint8)
    table = BinTable.of(columns).with_sparse({0: 1, 1: 1, 2: 1}).with_dense({1: columns[0], 3: columns[2]})
    assert [table.column(at).tolist() for at in range(4)] == columns[[0, 0, 2, 2]].tolist()
    assert (table.starts.tolist(), table.rows.tolist(), table.bins.tolist()) == ([0, 1, 1, 2, 2], [1, 0], [2, 5])
