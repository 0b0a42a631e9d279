"""Blocks of rows taken through trees in masks, against the reference's walk of one row."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import Binner
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.predict.block_predictor import BlockPredictor
from boostcore.model.predict.router import Router
from boostcore.model.predict.routing import BINNED_NODE, BinColumns
from boostcore.reference import trees
from boostcore.trees.leaves.leaf_assignment import LeafAssignment

N_COLUMNS = 5
# Few rules make exits of their bits, in one byte or in two. More are followed split by split.
LEAVES_AND_RULES = [(1, 1), (2, 1), (9, 3), (40, 7), (200, 8), (300, 8), (700, 10), (31, 31), (256, 40), (257, 999)]


def random_rules(rng, count):
    """Thresholds, scattered sets, and sets that are one range of bins, which may wrap round or be none or all."""
    rules = np.zeros(count, BINNED_NODE)
    rules["column"], rules["is_set"] = rng.integers(N_COLUMNS, size=count), rng.integers(3, size=count) > 0
    rules["bin"], rules["missing_left"] = rng.integers(1, 256, count), rng.integers(2, size=count)
    low, length = rng.choice([0, 7, 8, 130, 255], (count, 1)), rng.choice([0, 1, 100, 126, 160, 256], (count, 1))
    is_left = np.where(
        rng.random((count, 1)) < 0.5, (np.arange(256) - low) % 256 < length, rng.random((count, 256)) < 0.5
    )
    rules["left_categories"] = np.packbits(is_left, axis=1, bitorder="little")
    is_up_to_bin = (np.arange(256) <= rules["bin"][:, None]) & (np.arange(256) + rules["missing_left"][:, None] > 0)
    is_left = np.where(rules["is_set"][:, None], is_left, is_up_to_bin)
    left_bins = [np.flatnonzero(row).astype(np.uint8).tobytes() for row in is_left]  # quicker to make than sets
    return rules, [trees.Split(1.0, *rule) for rule in zip(rules["column"].tolist(), left_bins, strict=True)]


def random_tree(rng, n_leaves, rules, splits):
    """Return its nodes, and the reference's root, in which a leaf's value is the number of its node."""
    nodes, twins, open_nodes = np.zeros(2 * n_leaves - 1, BINNED_NODE), [trees.Node([])], [0]
    nodes["column"] = -1
    for left in range(1, len(nodes), 2):
        parent, rule = open_nodes.pop(rng.integers(len(open_nodes)) // 2), rng.integers(len(rules))
        nodes[parent], twins[parent].split = rules[rule], splits[rule]
        nodes["left"][parent] = left
        twins[parent].children = [trees.Node([], value=left), trees.Node([], value=left + 1)]
        open_nodes += [left, left + 1]
        twins += twins[parent].children
    return nodes, twins[0]


def nodes_reached(root, bins):
    return np.array([trees.find_leaf(root, row).value for row in bins.T.tolist()], int)


@pytest.mark.parametrize(("n_leaves", "n_rules"), [*LEAVES_AND_RULES, (1024, 300), (1025, 300)])
def test_the_router_finds_the_leaves_of_a_plain_walk(n_leaves, n_rules):
    rng = np.random.default_rng(n_leaves)
    bins = rng.integers(0, 256, (N_COLUMNS, 1100), np.uint8)
    assignment = LeafAssignment(BinColumns(BinTable.of(bins)), 2)
    for _ in range(3):
        nodes, root = random_tree(rng, n_leaves, *random_rules(rng, n_rules))
        scores = np.zeros((1, 1100))
        assignment.add_tree(nodes, np.arange(len(nodes), dtype=float), scores)
        assert_array_equal(scores[0], nodes_reached(root, bins))


def test_a_left_child_takes_over_its_parents_number_and_a_right_child_the_next():
    nodes = np.zeros(7, BINNED_NODE)
    nodes["column"], nodes["left"] = [0, 0, 0, -1, -1, -1, -1], [1, 5, 3, 0, 0, 0, 0]
    assert Router(nodes).leaf_nodes.tolist() == [5, 3, 4, 6]


def check_block_predictor(rng, made, width, n_outputs, chosen):
    bins = rng.integers(0, 256, (N_COLUMNS, 601), np.uint8)
    nodes = np.concatenate([own for own, _ in made], dtype=BINNED_NODE)
    starts = np.cumsum([0, *(len(own) for own, _ in made)])
    values, scores = rng.normal(size=(len(nodes), width)), rng.normal(size=(n_outputs, bins.shape[1]))
    expected = scores.copy()
    for tree in chosen:
        output = tree * width % n_outputs
        expected[output : output + width] += values[starts[tree] + nodes_reached(made[tree][1], bins)].T

    binner = Binner(range(N_COLUMNS), [np.arange(256, dtype=np.uint8)] * N_COLUMNS)
    BlockPredictor(binner, nodes, starts, values).add_scores(NumericReader([bins.T]), chosen, scores, 2)
    assert_array_equal(scores, expected)


@pytest.mark.parametrize(
    ("width", "n_outputs", "chosen"),
    [(1, 1, range(20)), (1, 1, range(15, 18)), (1, 2, range(2, 20)), (3, 3, range(11)), (9, 9, range(11))],
)
def test_blocks_add_the_values_of_a_plain_walk_in_the_order_of_the_trees(width, n_outputs, chosen):
    rng = np.random.default_rng(0)
    rules, splits = random_rules(rng, 999)
    made = [random_tree(rng, n_leaves, rules[:n], splits[:n]) for n_leaves, n in LEAVES_AND_RULES * 2]
    check_block_predictor(rng, made, width, n_outputs, chosen)


def test_the_largest_trees_may_repeat_more_rules_than_can_be_shared():
    """Each tree comes twice or more, so all of their rules repeat. Over 8,192 of them are distinct."""
    rng = np.random.default_rng(0)
    made = [random_tree(rng, 4096, *random_rules(rng, 8000)) for _ in range(8)]
    sets = {node["left_categories"].tobytes() for nodes, _ in made for node in nodes[nodes["is_set"] == 1]}
    assert len(sets) > 8192
    check_block_predictor(rng, made * 2 + made[:1], 1, 1, range(17))
