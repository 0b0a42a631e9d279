"""The lines of a booster's trees. They are fitted after each leaf model's own step, and kept beside the trees."""

import bisect
import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boostcore.boosting.derive.learner import ExtendedTable
from boostcore.boosting.leaf_models import GrownTree, SetLeaves, TreeSource
from boostcore.boosting.lines.steps import LineSteps
from boostcore.boosting.lines.trends import Trends
from boostcore.boosting.mixture import member_of_round, member_parameters
from boostcore.boosting.parameters import BoostingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.rows.rows import Rows
from boostcore.model.model import parts_of
from boostcore.model.predict.lines import NO_LINES, changed, merged
from boostcore.model.trees import LEAF, Trees
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.histogram.training_columns import TrainingColumns
from boostcore.trees.leaf_regressions import BinCentres, LineRows
from boostcore.trees.leaves.line_sums import N_LANES, lanes_above


def require_lines_can_be_fitted(params: BoostingParameters, has_custom_loss: bool) -> None:
    reasons = {
        "monotonic_cst, since the lines of neighbouring leaves may cross": any(params.monotonic_cst or ()),
        'leaf_update="line_search", which takes one step for a whole tree': params.leaf_update != "newton",
        "a custom loss, under which nothing bounds a slope": has_custom_loss,
    }
    for reason, applies in reasons.items():
        if applies and params.leaves == "linear":
            raise ValueError(f'leaves="linear" cannot go with {reason}. Use leaves="constant".')


class _Fitted(NamedTuple):
    """A tree as its member added it, with the features that were tried in it."""

    tree: BinnedTree
    lines: np.ndarray
    features: list[int]


class LinearLeaves:
    """Under constant leaves it fits nothing, but still serves to replay an earlier model's lines.

    A tree's lines number its nodes from 0. `training` reads the training rows.
    """

    def __init__(
        self,
        problem: BoostingProblem,
        params: BoostingParameters,
        table: ExtendedTable,
        columns: TrainingColumns,
        members: Sequence[TrainingRows],
    ) -> None:
        self._centres, self._plan, self._comm = BinCentres(table.binning), columns.plan, problem.training.comm
        self.training = LineRows(table.columns, self._centres, {})
        has_earlier_lines = problem.earlier is not None and len(parts_of(problem.earlier).trees.lines) > 0
        self.are_in_use = params.leaves == "linear" or has_earlier_lines
        self._steps: list[LineSteps] = []
        if params.leaves == "linear":
            by_member = zip(members, member_parameters(params), strict=True)
            self._steps = [LineSteps(rows, self.training, own) for rows, own in by_member]
            self._trends = Trends(problem.training, columns, self.training, table.n_inputs, members[0].n_threads)
        self._members, self._unfinished, self._finished = members, dict[int, _Fitted](), list[np.ndarray]()

    def reading(self, rows: Rows, columns: BinTable) -> LineRows:
        """For rows that are only scored. Their dates may lie beyond the last bin, and so are read exactly."""
        return LineRows(columns, self._centres, rows.details.seconds)

    def around(self, grow: TreeSource) -> TreeSource:
        """Return a source whose trees get lines once their values are set. `finish` must follow for each tree."""
        if not self._steps:
            return grow
        return lambda number, set_leaves: grow(number, functools.partial(self._set_with_lines, set_leaves))

    def finish(self, tree_number: int) -> np.ndarray:
        """Return the lines of one of the last round's trees, as the model will have them."""
        if not self._steps:
            return NO_LINES
        output = tree_number % self._members[0].loss.n_outputs
        lines = self._trends.carry_on(*self._unfinished.pop(output), output)
        self._finished.append(scaled(lines, 1 / len(self._members)))
        return self._finished[-1]

    def added_to(self, trees: Trees) -> Trees:
        """Take the first of the new trees, as `assemble` gives them."""
        by_tree = zip(self._finished, trees.tree_starts[:-1], strict=False)
        lines = [changed(each, node=root + each["node"]) for each, root in by_tree]
        return dataclasses.replace(trees, lines=merged(*lines)) if lines else trees

    def of_tree(self, trees: Trees, number: int) -> np.ndarray:
        """Return the lines of one of a model's trees, which was fitted on these very columns."""
        if not len(trees.lines):
            return NO_LINES
        root, stop = trees.tree_starts[number : number + 2]
        lines = trees.lines[slice(*(bisect.bisect_left(trees.lines["node"], node) for node in (root, stop)))]
        if not self._centres.can_have_lines[lines["feature"]].all():
            raise ValueError("The model has lines in features that these rows could not have given them.")
        return changed(lines, node=lines["node"] - root)

    def _set_with_lines(self, set_leaves: SetLeaves, grown: GrownTree) -> BinnedTree:
        tree = set_leaves(grown)
        member = member_of_round(grown.round_number, len(self._members), self._members[0].loss.n_outputs)
        columns, lines = self._comm.broadcast(self._columns_to_try(tree)), NO_LINES
        if features := self._plan.feature_of[columns].tolist():
            lines = self._steps[member].fit(grown, tree, features, lanes_above(tree.nodes, columns))
            self.training.add(grown.leaves, lines, scores_of(tree.values, self._members[member].scores, grown.output))
        self._unfinished[grown.output] = _Fitted(tree, lines, features)
        return tree

    def _columns_to_try(self, tree: BinnedTree) -> np.ndarray:
        """Return the columns of numbers whose splits gained most."""
        splits = np.flatnonzero(tree.nodes["column"] != LEAF)
        columns, column_of_split = np.unique(tree.nodes["column"][splits].astype(np.intp), return_inverse=True)
        by_gain = columns[np.argsort(-np.bincount(column_of_split, tree.gains[splits]), kind="stable")]
        return by_gain[self._centres.can_have_lines[self._plan.feature_of[by_gain]]][:N_LANES]


def scaled(lines: np.ndarray, factor: float) -> np.ndarray:
    return lines if factor == 1 else changed(lines, slope=lines["slope"] * factor)


def scores_of(values: np.ndarray, scores: np.ndarray, output: int) -> np.ndarray:
    """Return the rows of `scores` that a tree's values are for: that of its own output, or all."""
    return scores if values.size > len(values) else scores[output : output + 1]
