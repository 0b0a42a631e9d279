"""Each hot loop of the learner against its twin."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostcore.data.binning.bin_table import BinTable
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.reference import sampling, trees
from boostcore.trees.histogram.binned_matrix import BinnedMatrix
from boostcore.trees.histogram.builder import HistogramBuilder
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.histogram.probes import best_split, histogram_of, rows_of, start_tree
from boostcore.trees.histogram.split_sample import Sample
from boostcore.trees.leaves.leaf_assignment import LeafAssignment

seeds = st.integers(0, 10**6)


def random_rule(rng, column, n_bins, left=0):
    """A node, and the same rule as the reference states it."""
    node = np.zeros(1, BINNED_NODE)
    node["column"], node["left"], node["is_set"] = column, left, rng.integers(2)
    node["bin"], node["missing_left"] = rng.integers(1, n_bins), rng.integers(2)
    node["left_categories"] = rng.integers(0, 256, 32)
    return node, trees.Split(1.0, column, left_bins(node[0], n_bins))


def left_bins(node, n_bins):
    if node["is_set"]:
        return frozenset(np.flatnonzero(np.unpackbits(node["left_categories"], bitorder="little")[:n_bins]).tolist())
    return frozenset(range(1 - int(node["missing_left"]), node["bin"] + 1))


@pytest.mark.parametrize("missing_left", [False, True])
def test_a_partition_keeps_the_bins_up_to_any_threshold(missing_left):
    sample = Sample(BinnedMatrix(BinTable.of([np.arange(256, dtype=np.uint8)]), [256], [False], 1))
    partition, node = Partition(sample, 2, 1), np.zeros(1, BINNED_NODE)
    for last_left in range(256):
        sample.draw(Gradients(np.ones(256), np.ones(256)), 1.0, 0, 1)
        node["bin"], node["missing_left"] = last_left, missing_left
        start_tree(partition, node)
        assert rows_of(partition, 0).tolist() == list(range(0 if missing_left else 1, last_left + 1))


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "rate", "n_threads"),
    [(1, 1, 1.0, 1), (700, 70, 1.0, 3), (9000, 17, 0.4, 2), (13_000, 9, 1.0, 3), (70_000, 2, 0.3, 1)],
)
def test_samples_partitions_and_histograms_equal_their_twins_exactly(n_rows, n_columns, rate, n_threads):
    rng = np.random.default_rng(n_rows)
    n_bins = [256, *rng.integers(2, 257, n_columns - 1).tolist()]
    columns = [rng.integers(0, count, n_rows, np.uint8) for count in n_bins]
    gradients, hessians = rng.normal(size=n_rows), rng.random(n_rows)
    sample = Sample(BinnedMatrix(BinTable.of(columns), n_bins, [False] * n_columns, n_threads))
    sample.draw(Gradients(gradients, hessians, n_threads), rate, 7, n_threads)
    partition = Partition(sample, 2, n_threads)
    node, split = random_rule(rng, 0, 256)
    start_tree(partition, node)

    bins = np.column_stack(columns).tolist()
    twin = sampling.draw_sample(gradients.tolist(), hessians.tolist(), list(range(n_rows)), rate, 7)
    assert sample.is_64_bit == (n_rows >= 10_000)
    for leaf, rows in enumerate(trees.partition(bins, list(twin.row_sums), split)):
        assert rows_of(partition, leaf).tolist() == rows
        histogram = histogram_of(HistogramBuilder(partition, n_threads), leaf)
        for ours, theirs in zip(histogram, trees.build_histogram(bins, rows, twin.row_sums, n_bins), strict=True):
            np.testing.assert_array_equal(ours.T[: len(theirs)], np.cumsum(theirs, axis=0))


@pytest.mark.parametrize("sign", [1, -1])
def test_packed_cells_do_not_overflow_when_every_row_is_the_largest_in_one_bin(sign):
    n_rows = 20_000
    sample = Sample(BinnedMatrix(BinTable.of([np.ones(n_rows, np.uint8)]), [2], [False], 1))
    sample.draw(Gradients(np.full(n_rows, sign * 3.0), np.ones(n_rows)), 1.0, 0, 1)
    partition = Partition(sample, 1, 1)
    start_tree(partition)
    (sums,) = histogram_of(HistogramBuilder(partition, 1), 0)
    assert sums[:, 1].tolist() == [sign * 8191 * n_rows, 16383 * n_rows, n_rows]


@pytest.mark.parametrize("n_rows", [9_000, 20_000])
def test_a_cell_that_was_not_yet_crowded_has_room_for_all_the_rows_that_follow(n_rows):
    """Each column starts with even bins and a different number of rows in bin 1, which then gets every row."""
    head_starts = range(496, 528)
    columns = [np.ones(n_rows, np.uint8) for _ in head_starts]
    for column, n_ahead in zip(columns, head_starts, strict=True):
        column[n_ahead:4095] = 2 + np.arange(4095 - n_ahead) % 254
    sample = Sample(BinnedMatrix(BinTable.of(columns), [256] * 32, [False] * 32, 1))
    sample.draw(Gradients(np.full(n_rows, -3.0), np.ones(n_rows)), 1.0, 0, 1)
    partition = Partition(sample, 1, 1)
    start_tree(partition)
    row = [-3 * sample.gradient_scale, sample.hessian_scale, 1]
    assert sample.is_64_bit == (n_rows == 20_000)
    for sums, column in zip(histogram_of(HistogramBuilder(partition, 1), 0), columns, strict=True):
        np.testing.assert_array_equal(sums, np.outer(np.round(row), np.bincount(column, minlength=256).cumsum()))


@given(seed=seeds, n_bins=st.integers(2, 256), categorical=st.booleans(), penalty=st.sampled_from([0, 40]))
def test_the_best_split_equals_its_twin(seed, n_bins, categorical, penalty):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, n_bins, size=(200, 3)).tolist()
    row_sums = {row: trees.Sums(int(rng.integers(-999, 999)), int(rng.integers(1, 99)), 1) for row in range(200)}
    histogram = trees.build_histogram(cells, range(200), row_sums, [n_bins] * 3)
    penalties = trees.Penalties(min_rows=1 + penalty, min_hessian=penalty, l1=penalty, l2=penalty)

    expected = trees.best_split(histogram, range(3), [categorical] * 3, penalties)
    by_sum = np.ascontiguousarray(np.array(histogram, float).transpose(0, 2, 1))
    gain, rule = best_split(by_sum, np.full(3, categorical, np.uint8), vars(penalties))
    assert gain == pytest.approx(expected.gain, rel=1e-9)
    assert (rule["column"], left_bins(rule, n_bins)) == (expected.column, expected.left_bins)


@pytest.mark.parametrize("min_rows", [1, 14, 15, 16, 17, 31, 32, 33, 127])
@pytest.mark.parametrize("outlier_first", [True, False])
def test_the_last_cut_that_min_rows_allows_is_still_found(min_rows, outlier_first):
    """With a row in each real bin and one outlier at an end, the best cut leaves it in the smallest leaf allowed."""
    histogram = np.zeros((1, 3, 256))
    histogram[0, 1:, 1:], histogram[0, 0, 1 if outlier_first else 255] = 1, 1000
    gain, rule = best_split(histogram, np.zeros(1, np.uint8), vars(trees.Penalties(min_rows, 0, 0, 0)))
    assert rule["bin"] == (min_rows if outlier_first else 255 - min_rows)
    assert gain == pytest.approx(1000**2 / min_rows - 1000**2 / 255)


@given(seed=seeds, n_rows=st.integers(1, 1200), n_leaves=st.sampled_from([1, 2, 31, 256, 257]))
def test_routing_sums_and_scores_equal_their_twins(seed, n_rows, n_leaves):
    rng = np.random.default_rng(seed)
    nodes, twins, open_nodes = np.zeros(2 * n_leaves - 1, BINNED_NODE), [trees.Node([])], [0]
    nodes["column"] = -1
    while len(twins) < len(nodes):
        parent = open_nodes.pop(rng.integers(min(len(open_nodes), 4)))
        nodes[parent : parent + 1], twins[parent].split = random_rule(rng, int(rng.integers(9)), 256, len(twins))
        twins[parent].children = [trees.Node([]), trees.Node([])]
        open_nodes += [len(twins), len(twins) + 1]
        twins += twins[parent].children
    bins = rng.integers(0, 256, (9, n_rows), np.uint8)
    gradients, hessians, scores = rng.normal(size=n_rows), rng.random(n_rows), np.ones(n_rows)

    assignment = LeafAssignment(BinnedMatrix(BinTable.of(bins), [256] * 9, [False] * 9, 2), 2)
    sums = assignment.assign_and_sum(nodes, Gradients(gradients, hessians))
    assignment.leaves.add_values(np.arange(len(nodes), dtype=float), scores)

    rows = bins.T.tolist()
    assert scores.tolist() == [1 + twins.index(trees.find_leaf(twins[0], row)) for row in rows]
    row_sums = {row: trees.Sums(gradients[row], hessians[row], 1) for row in range(n_rows)}
    for leaf, expected in trees.sum_leaves(twins[0], rows, row_sums).items():
        np.testing.assert_allclose(sums[twins.index(leaf)], expected, atol=1e-9)
    np.testing.assert_allclose(sums[0], trees.total(row_sums.values()), atol=1e-9)


def test_the_bins_are_copied_by_row_only_for_a_histogram_builder():
    columns = np.random.default_rng(0).integers(1, 8, (256, 20_000), np.uint8)
    tracemalloc.start()
    try:
        partition = Partition(Sample(BinnedMatrix(BinTable.of(columns), [8] * 256, [False] * 256, 1)), 1, 1)
        before = tracemalloc.get_traced_memory()[0]
        HistogramBuilder(partition, 1)
        after = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert before < columns.nbytes / 2 < columns.nbytes < after
