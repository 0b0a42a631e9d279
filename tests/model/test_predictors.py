import dataclasses

import numpy as np
import pytest

import boostcore
from boostcore.model.model import parts_of, with_parts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.schema import Kind


def walk(model, row):
    """The raw scores of one encoded row, straight from the definition of `Trees`."""
    trees, scores = parts_of(model).trees, parts_of(model).trees.start.tolist()
    for number, first in enumerate(trees.tree_starts[:-1].tolist()):
        node = first
        while trees.feature[node] >= 0:
            value = row[trees.feature[node]]
            if parts_of(model).schema.features[trees.feature[node]].kind is Kind.CATEGORY:
                grouping = trees.grouping[node]
                bit = int(value if grouping < 0 else trees.groupings[grouping + int(value)])
                left = trees.category_sets[trees.category_set[node] + bit // 8] >> bit % 8 & 1
            else:
                left = trees.missing_left[node] if np.isnan(value) else value <= trees.threshold[node]
            node = first + trees.left[node] + (0 if left else 1)
        scores[number % len(scores)] += trees.value[node, 0]
    return scores


@pytest.mark.parametrize(("n_leaves", "n_classes"), [(31, 2), (31, 3), (400, 2)])
def test_blocks_walks_and_single_rows_give_the_bits_of_a_plain_walk(n_leaves, n_classes):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=6000), *(rng.permutation(6000) % count + 1 for count in (5, 100, 700))])
    y = (X[:, 0] * 2 + X[:, 1] + X[:, 2] % 2 + X[:, 3] % 3 + rng.random(6000)).astype(int) % n_classes
    X[::9, 0] = np.nan
    data = boostcore.Dataset(X, y, categorical_features=[1, 2, 3])
    model = boostcore.train(
        data, loss="log_loss", n_estimators=50, learning_rate=0.1, max_leaf_nodes=n_leaves, min_samples_leaf=2
    )
    assert (parts_of(model).trees.grouping >= 0).any()
    # More thresholds than one byte can tell apart, as an exact tree has.
    threshold = parts_of(model).trees.threshold + rng.normal(scale=0.01, size=len(parts_of(model).trees.threshold))
    body = TreePredictor(dataclasses.replace(parts_of(model).trees, threshold=threshold), parts_of(model).schema)
    model = with_parts(model, body=body)
    assert len(np.unique(threshold[parts_of(model).trees.feature == 0])) > 255

    rows = X[:600]
    expected = np.array([walk(model, row) for row in rows]).squeeze()
    assert (model.predict(rows, output="raw") == expected).all()
    assert (model.predict(rows[:20], output="raw") == expected[:20]).all()
    assert (model.predict_row(rows[9], output="raw") == expected[9]).all()
