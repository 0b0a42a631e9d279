"""Fits one tree to gradients: choose its splits on a sample, and then set its leaves from every row."""

import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.model.predict.routing import BinColumns
from boostcore.model.trees import LEAF
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import TreeGrower, TreeSettings
from boostcore.trees.histogram.binned_matrix import BinnedMatrix
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.leaves.leaf_assignment import LeafAssignment, newton_steps, undersized_nodes


class TreeLearner:
    """Owns the buffers of a fit. After `fit_tree`, `assignment` knows every training row's leaf.

    The splits are chosen on `bins`, and the rows then follow them by `followed`, as they will in the model. The two
    differ only in the settings' `out_of_fold_columns`.
    """

    def __init__(
        self, bins: BinnedMatrix, followed: BinColumns, settings: TreeSettings, n_threads: int, comm: Communicator
    ) -> None:
        self._settings, self.n_threads = settings, n_threads
        self._is_out_of_fold = np.isin(np.arange(bins.n_columns), settings.out_of_fold_columns)
        self._penalties, self._grower = settings.penalties, TreeGrower(bins, settings, n_threads, comm)
        self.assignment = LeafAssignment(followed, n_threads)

    def fit_tree(self, gradients: Gradients, tree_number: int) -> BinnedTree:
        nodes, gains, partition = self._grower.grow(gradients, tree_number)
        sums = self.assignment.assign_and_sum(nodes, gradients, partition, self._is_out_of_fold)
        if undersized := undersized_nodes(sums, self._penalties):
            nodes, kept = _without_nodes(nodes, set(undersized), n_rows=sums[:, 2])
            gains, sums = gains[kept], self.assignment.assign_pruned_and_sum(nodes, kept, gradients)
        return BinnedTree(nodes, gains, self._steps(sums), n_rows=sums[:, 2], weights=sums[:, 1])

    def steps_for(self, gradients: Gradients) -> np.ndarray:
        """Return the values that the last tree's nodes take from other gradients."""
        return self._steps(self.assignment.leaf_sums(gradients))

    def _steps(self, sums: np.ndarray) -> np.ndarray:
        return newton_steps(sums, self._penalties, self._settings.learning_rate, self._settings.max_step)


def _without_nodes(nodes: np.ndarray, undersized: set[int], n_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each split that has an undersized child by its better child, which takes over all of the rows.

    Return the nodes that are left, and their old numbers.
    """
    is_split, left_of = (nodes["column"] != LEAF).tolist(), nodes["left"].tolist()

    def survivor(node: int) -> int:
        while is_split[node]:
            children = (left_of[node], left_of[node] + 1)
            if undersized.isdisjoint(children):
                break
            node = max(children, key=lambda child: (child not in undersized, n_rows[child]))
        return node

    kept, lefts = [survivor(0)], []
    for node in kept:  # grows as it is read
        lefts.append(len(kept) if is_split[node] else 0)
        if is_split[node]:
            kept += [survivor(left_of[node]), survivor(left_of[node] + 1)]
    pruned = nodes[kept]
    pruned["left"] = lefts
    return pruned, np.array(kept)
