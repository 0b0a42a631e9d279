"""Each hot loop of gradient boosting, and a whole fit, beside its reference twin on the same input."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import boostcore
from bench.workloads import synthetic
from boostcore.collective.communicator import LOCAL
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import Binner, empty_bins
from boostcore.data.binning.digest import digest_rows
from boostcore.data.binning.extremes import extreme_values
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.tables.indexing import count, sum_taken, take_each
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.losses.links import Link
from boostcore.losses.registry import make_loss
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.numerics.exact_sums import Summariser
from boostcore.reference import binning, boosting, losses, randomness, sampling, trees
from boostcore.runtime.stages import run_stages
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.binned_matrix import BinnedMatrix
from boostcore.trees.histogram.builder import HistogramBuilder
from boostcore.trees.histogram.class_mix import ClassMix
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.histogram.probes import best_split, histogram_of, start_tree
from boostcore.trees.histogram.sparse_groups import SparseEntries
from boostcore.trees.histogram.split_sample import Sample
from boostcore.trees.learner import TreeLearner

N_ROWS, N_COLUMNS = 30_000, 28
PENALTIES = trees.Penalties(min_rows=20, min_hessian=1e-3)


@pytest.fixture(scope="module")
def engine():
    """The first round of a two-class fit, as arrays."""
    X, y = synthetic(N_ROWS, N_COLUMNS)
    thresholds = [choose_thresholds(column, 255) for column in X.T]
    columns = empty_bins(N_COLUMNS, N_ROWS)
    Binner(range(N_COLUMNS), thresholds).bin_cells(NumericReader([X]), columns, 1)
    bins = BinnedMatrix(BinTable.of(columns), [256] * N_COLUMNS, [False] * N_COLUMNS, 1)
    gradients, hessians = 0.5 - y, np.full(N_ROWS, 0.25)
    source = Gradients(gradients, hessians)
    sample = Sample(bins)
    sample.draw(source, 1.0, 0, 1)
    learner = TreeLearner(bins, bins, TreeSettings(31, None, 20, 1e-3, 0, 0, N_COLUMNS, 1.0, 0.1, 2.0, 0), 1, LOCAL)
    tree, scores = learner.fit_tree(source, 0), np.random.default_rng(0).normal(size=(1, N_ROWS))
    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def twin(engine):
    """The same round, as lists."""
    X, y, scores = engine.X.tolist(), engine.y.tolist(), engine.scores.T.tolist()
    bins, rows = engine.columns.T.tolist(), list(range(N_ROWS))
    gradients, hessians = engine.gradients.tolist(), engine.hessians.tolist()
    row_sums = sampling.draw_sample(gradients, hessians, rows, 1.0, 0).row_sums
    tree = boosting.fit(X, y, boosting.Settings("log_loss", n_estimators=1)).trees[0]
    return SimpleNamespace(**locals())


def root_partition(sample):
    partition = Partition(sample, 2, 1)
    start_tree(partition)
    return partition


def test_choose_thresholds(measure, engine):
    column = engine.X[:, 0].copy()
    values = column.tolist()
    measure(lambda: choose_thresholds(column, 255), lambda: binning.choose_thresholds(values, 255))


def test_bin_columns(measure, engine, twin):
    binner, cells, room = Binner(range(N_COLUMNS), engine.thresholds), NumericReader([engine.X]), engine.columns.copy()
    thresholds = [each.tolist() for each in engine.thresholds]
    measure(lambda: binner.bin_cells(cells, room, 1), lambda: binning.bin_rows(twin.X, thresholds))


def test_loss_derivatives(measure, engine, twin):
    loss, targets, room = make_loss("log_loss", 2), engine.y * 1.0, np.empty((2, 1, N_ROWS))
    measure(
        lambda: loss.derivatives(targets, engine.scores, None, *room),
        lambda: [losses.derivatives("log_loss", *row) for row in zip(twin.y, twin.scores, strict=True)],
    )


def test_loss_values(measure, engine, twin):
    loss, targets = make_loss("log_loss", 2), engine.y * 1.0
    measure(
        lambda: loss.mean(targets, engine.scores),
        lambda: sum(losses.value("log_loss", *row) for row in zip(twin.y, twin.scores, strict=True)) / N_ROWS,
    )


def test_probabilities(measure):
    scores = np.random.default_rng(0).normal(size=(3, N_ROWS))
    rows = scores.T.tolist()
    measure(lambda: Link.SOFTMAX.apply(scores), lambda: [losses.probabilities(row) for row in rows])


def test_exact_sums(measure, engine, twin):
    measure(Summariser([engine.gradients]).update, lambda: sampling.summarise(twin.gradients))


def test_draw_a_sample(measure, engine, twin):
    sample = Sample(engine.bins)
    measure(
        lambda: sample.draw(engine.source, 0.15, 0, 1),
        lambda: sampling.draw_sample(twin.gradients, twin.hessians, twin.rows, 0.15, 0),
    )


def test_build_a_histogram(measure, engine, twin):
    builder = HistogramBuilder(root_partition(engine.sample), 1)
    measure(
        lambda: histogram_of(builder, 0),
        lambda: trees.build_histogram(twin.bins, twin.rows, twin.row_sums, [256] * N_COLUMNS),
    )


def test_find_a_split(measure, engine):
    histogram = np.diff(histogram_of(HistogramBuilder(root_partition(engine.sample), 1), 0), prepend=0)
    cells = [[trees.Sums(*cell) for cell in column.T.tolist()] for column in histogram]
    measure(
        lambda: best_split(histogram, np.zeros(N_COLUMNS, np.uint8), vars(PENALTIES)),
        lambda: trees.best_split(cells, range(N_COLUMNS), [False] * N_COLUMNS, PENALTIES),
    )


def test_partition_rows(measure, engine, twin):
    sample = Sample(engine.bins)
    sample.draw(engine.source, 1.0, 0, 1)
    partition, rule = root_partition(sample), np.zeros(1, BINNED_NODE)
    rule["bin"] = 128

    measure(
        lambda: start_tree(partition, rule),
        lambda: trees.partition(twin.bins, twin.rows, trees.Split(1.0, 0, frozenset(range(1, 129)))),
    )


def test_mix_classes(measure):
    gradients, hessians = np.random.default_rng(0).random((2, 10, N_ROWS))
    mix, lists = ClassMix(gradients, hessians), list(zip(gradients.tolist(), hessians.tolist(), strict=True))
    mix.draw_weights(0, 0)
    measure(lambda: run_stages([mix], 1), lambda: boosting.mix_classes(lists, 0, 0))


def test_refit_leaves(measure, engine, twin):
    measure(
        lambda: engine.learner.assignment.assign_and_sum(engine.tree.nodes, engine.source),
        lambda: trees.sum_leaves(twin.tree, twin.bins, twin.row_sums),
    )


@pytest.fixture(scope="module")
def fitted(engine, twin):
    settings = boosting.Settings("log_loss", n_estimators=30, max_bins=32)
    model = boostcore.train(
        boostcore.Dataset(engine.X[:1000], engine.y[:1000], max_bins=32), **vars(settings), derived_features=False
    )
    return model, boosting.fit(twin.X[:1000], twin.y[:1000], settings)


def test_predict_by_blocks(measure, engine, twin, fitted):
    model, booster = fitted
    measure(
        lambda: model.predict(engine.X, output="raw", n_jobs=1), lambda: [booster.predict_raw(row) for row in twin.X]
    )


def test_whole_boosting_fit(measure, engine, twin):
    settings = boosting.Settings("log_loss", n_estimators=2)
    measure(
        lambda: boostcore.train(
            boostcore.Dataset(engine.X, engine.y, n_jobs=1), n_jobs=1, **vars(settings), derived_features=False
        ),
        lambda: boosting.fit(twin.X, twin.y, settings),
    )


def test_bundle_columns(measure):
    codes = np.random.default_rng(0).integers(20, size=(10, N_ROWS))
    bins = (codes[:, None] == np.arange(20)[:, None]).reshape(200, N_ROWS).astype(np.uint8)
    entries = SparseEntries(BinTable.of(bins).with_sparse(dict.fromkeys(range(200), 0)))
    columns = [dict.fromkeys(np.flatnonzero(column).tolist(), 1) for column in bins]
    measure(
        lambda: [entries.merge(bundle) for bundle in entries.find_bundles(np.arange(200), 0)],
        lambda: [binning.merge([columns[i] for i in bundle], N_ROWS) for bundle in binning.bundle_once(columns)],
    )


def test_whole_sparse_fit(measure):
    X = scipy.sparse.random_array((5000, 100), density=0.03, format="csr", rng=np.random.default_rng(0))
    y, settings = X @ np.arange(100.0), boosting.Settings(n_estimators=2)
    rows, targets = X.toarray().tolist(), y.tolist()
    measure(
        lambda: boostcore.train(boostcore.Dataset(X, y, n_jobs=1), n_jobs=1, **vars(settings), derived_features=False),
        lambda: boosting.fit(rows, targets, settings),
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_whole_symmetric_fit(measure, engine, n_classes):
    X, y = engine.X[:10_000], engine.X[:10_000, :n_classes].argmax(axis=1)
    rows, targets = X.tolist(), y.tolist()
    settings = boosting.Settings("log_loss", n_estimators=3, growth="symmetric", split_noise=1.0, max_leaf_nodes=64)
    measure(
        lambda: boostcore.train(boostcore.Dataset(X, y, n_jobs=1), n_jobs=1, **vars(settings), derived_features=False),
        lambda: boosting.fit(rows, targets, settings),
        f"{n_classes} classes",
    )


def test_digest_rows(measure, engine, twin):
    cells, numbers = NumericReader([engine.X]), list(range(N_ROWS))
    measure(lambda: digest_rows(cells, 0, 1), lambda: randomness.digest_rows(twin.X, numbers))


def test_take(measure, engine):
    rows, columns = np.arange(0, N_ROWS, 2), engine.X.T.tolist()
    listed = rows.tolist()
    measure(lambda: take_each(list(engine.X.T), rows), lambda: [binning.take(each, listed) for each in columns])


def test_sum_taken(measure):
    tables, places = (
        np.arange(8 * 256).reshape(8, 256),
        np.random.default_rng(0).integers(256, size=(8, N_ROWS), dtype="u1"),
    )
    lists = tables.tolist(), places.tolist()
    measure(lambda: sum_taken(list(tables), list(places)), lambda: binning.sum_taken(*lists))


def test_count(measure):
    places = np.random.default_rng(0).integers(256, size=N_ROWS, dtype="u1")
    listed = places.tolist()
    measure(lambda: count(places, 256), lambda: binning.count(listed, 256))


def test_extreme_values(measure, engine):
    columns = engine.X.T.tolist()
    measure(
        lambda: extreme_values(NumericReader([engine.X]), 1), lambda: [binning.extreme_values(each) for each in columns]
    )


@pytest.mark.parametrize("growth", ["best_first", "symmetric"])
def test_whole_fit_with_many_categories(measure, growth):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(1, 601, 10_000), rng.normal(size=10_000)
    X, y = np.column_stack([shop, x]), rng.normal(size=601)[shop] * (1 + x)
    settings, lists = boosting.Settings(n_estimators=3, growth=growth), (X.tolist(), y.tolist())
    data = boostcore.Dataset(X, y, categorical_features=[0])
    measure(
        lambda: boostcore.train(data, n_jobs=1, **vars(settings), derived_features=False),
        lambda: boosting.fit(*lists, settings, n_categories={0: 600}),
        growth,
    )
