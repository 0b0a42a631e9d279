"""Fits one tree to gradients: sample, grow, refit."""

import math

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.model.predict.routing import BinColumns
from boostcore.model.trees import LEAF
from boostcore.numerics.random import Purpose, stream_key
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import Grown, TreeSettings, make_grower
from boostcore.trees.histogram.binned_matrix import Bins
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.split_sample import Sample
from boostcore.trees.leaves.leaf_assignment import Routes, newton_steps, undersized_nodes

# However thin the sample, a split that rests on fewer of its rows than this is mostly noise.
_MIN_SAMPLED_ROWS = 20


class TreeLearner:
    """Owns the buffers of a fit. After `fit_tree`, `routes` knows every training row's leaf.

    The splits are chosen on `bins`, and the rows then follow them by `followed`, as they will in the model. The two
    differ only in the settings' `out_of_fold_columns`.
    """

    def __init__(
        self, bins: Bins, followed: BinColumns, settings: TreeSettings, n_threads: int, comm: Communicator = LOCAL
    ) -> None:
        self._settings, self.n_threads = settings, n_threads
        # By column, and last for the leaves.
        self._is_out_of_fold = np.isin(np.arange(bins.n_columns + 1), settings.out_of_fold_columns)
        self._penalties = {name: getattr(settings, name) for name in ("min_rows", "min_hessian", "l1", "l2")}
        min_sampled = max(
            math.ceil(settings.min_rows * settings.split_subsample), min(settings.min_rows, _MIN_SAMPLED_ROWS)
        )
        self._sample = Sample(bins, measures_chance=bins.has_sets or settings.split_noise > 0)
        penalties = self._penalties | {"min_rows": min_sampled}
        self._grow_sample = make_grower(bins, self._sample, penalties, settings, n_threads, comm)
        self.routes = Routes(followed, n_threads)

    def fit_tree(self, gradients: Gradients, tree_number: int) -> BinnedTree:
        nodes, gains, partition = self._grow(gradients, tree_number)
        differs = self._is_out_of_fold[nodes["column"]]
        sums = self.routes.follow_and_sum(nodes, gradients, partition, differs)
        if undersized := undersized_nodes(sums, self._penalties):
            nodes, kept = _without_nodes(nodes, set(undersized), n_rows=sums[:, 2])
            gains, sums = gains[kept], self.routes.follow_pruned_and_sum(nodes, kept, gradients)
        return BinnedTree(nodes, gains, self._steps(sums), n_rows=sums[:, 2], weights=sums[:, 1])

    def steps_for(self, gradients: Gradients) -> np.ndarray:
        """Return the values that the last tree's nodes take from other gradients."""
        return self._steps(self.routes.sum_again(gradients))

    def _steps(self, sums: np.ndarray) -> np.ndarray:
        return newton_steps(sums, self._penalties, self._settings.learning_rate, self._settings.max_step)

    def _grow(self, gradients: Gradients, tree_number: int) -> Grown:
        sample, seed = self._sample, self._settings.seed
        sample_key = stream_key(seed, Purpose.SPLIT_SAMPLE, tree_number)
        sample.draw(gradients, self._settings.split_subsample, sample_key, self.n_threads)
        grown = self._grow_sample(tree_number)
        return Grown(grown.nodes, sample.unscaled(grown.gains), grown.partition)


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
