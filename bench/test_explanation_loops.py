"""TreeSHAP beside its reference twin on the same tree and rows."""

import boostcore
from bench.workloads import synthetic
from boostcore.reference.explanations import tree_shap
from tests.model.hand_made import nested_trees


def test_tree_shap(measure):
    X, y = synthetic(5000)
    model = boostcore.train(
        boostcore.Dataset(X, y), loss="log_loss", n_estimators=1, max_leaf_nodes=31, derived_features=False
    )
    ((_, tree),), rows = nested_trees(model, "n_rows"), X[:500].tolist()
    measure(lambda: model.shap_values(X[:500], n_jobs=1), lambda: [tree_shap(tree, row) for row in rows])
