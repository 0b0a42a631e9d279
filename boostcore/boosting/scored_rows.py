"""Rows with their running scores, and the derivatives of the loss at those scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostcore.collective.whole_groups import WholeGroups
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.targets import relative_weights
from boostcore.losses.loss import Derivatives, Loss
from boostcore.numerics.elementary import portable_exp, portable_log
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.minimise import weighted_mean
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.memory import aligned_empty
from boostcore.runtime.spill import DiskWatch, discard, rows_are_on_disk
from boostcore.runtime.stages import Stage, run_stages
from boostcore.trees.leaves.row_leaves import RowLeaves, ScoreUpdate


class ScoredRows:
    """Encoded rows. Their scores, shaped (outputs, rows), start at their offsets plus `init` or the best constant."""

    def __init__(self, rows: Rows, loss: Loss, init: Any, n_threads: int) -> None:
        self.targets, self.weights = rows.target, relative_weights(rows.weights, rows.comm)
        self.queries = None if rows.queries is None else WholeGroups(rows.queries, rows.shard)
        self.shard, self.n_threads, self._rows = rows.shard, n_threads, rows
        loss.check_rows(self.targets, rows.offsets)
        self.loss = loss.for_rows(self.targets, self.weights, self.queries, rows.comm)
        self.start = loss.starting_scores(init, self.targets, self.weights, rows.offsets, rows.comm)
        self._scores = aligned_empty((loss.n_outputs, len(rows)), np.float64)
        self._set_scores(self.start[:, None])

    @property
    def scores(self) -> np.ndarray:
        return self._scores

    def target_of(self, output: int) -> np.ndarray:
        return self.targets[output] if self.loss.n_targets > 1 else self.targets

    def restart_from_earlier_scores(self) -> None:
        if self._rows.earlier_scores is None:
            raise ValueError("To train on with other data, make the Dataset afresh: its values are gone or changed.")
        self._set_scores(self._rows.earlier_scores)

    def _set_scores(self, scores: np.ndarray) -> None:
        self.scores[:] = self.loss.link.with_offsets(scores, self._rows.offsets)


class TrainingRows(ScoredRows):
    """Rows that trees are fitted to. `gradients` and `hessians` are shaped as the scores, and start at theirs.

    A round sees only its *bag*, a random fraction `subsample` of the rows.

    Adding a tree and renewing the derivatives are *put off*, so that they can share one pass over the rows with what
    follows. Reading the scores or the derivatives first does whatever was put off.
    """

    def __init__(
        self,
        rows: Rows,
        loss: Loss,
        init: Any,
        n_threads: int,
        subsample: float = 1,
        seed: int = 0,
        rounds_per_bag: int = 1,
    ) -> None:
        self._put_off: list[Stage] = []
        self._scores_of_other_members: list[np.ndarray] = []
        super().__init__(rows, loss, init, n_threads)
        self.is_shifted_to_total = loss.loses_the_total
        self.subsample, self._seed, self._rounds_per_bag = subsample, seed, rounds_per_bag
        self._target_and_weight: dict[int, tuple[float, float]] = {}  # by output: the mean of one, the other's total
        self._gradients, self._hessians = (aligned_empty(self._scores.shape, np.float64) for _ in range(2))
        self._disk = DiskWatch() if rows_are_on_disk(len(rows)) else None
        self.take_derivatives(self._scores)
        self.has_constant_hessians = loss.has_unit_hessian and loss.n_outputs == 1
        hessians = None if self.has_constant_hessians else self._hessians
        self._renewal = Derivatives(self.loss, self.targets, self._scores, self.weights, self._gradients, hessians)

    @property
    def scores(self) -> np.ndarray:
        self._catch_up()
        return self._scores

    @property
    def gradients(self) -> np.ndarray:
        self._catch_up()
        return self._gradients

    @property
    def hessians(self) -> np.ndarray:
        self._catch_up()
        return self._hessians

    def add_tree(self, leaves: RowLeaves, values: np.ndarray, output: int) -> None:
        """Add a tree to the scores. It has a value a node for this output, or one for every output."""
        is_the_rounds_only_tree = values.size == len(values) * self.loss.n_outputs
        # A round's next tree would overwrite the `leaves`, and other members read the scores without catching up.
        if is_the_rounds_only_tree and not self._scores_of_other_members:
            self._put_off.append(ScoreUpdate(leaves, values, self._scores))
        else:
            leaves.add_values(values, self._scores[output])

    def renew_derivatives(self) -> None:
        """Take the derivatives at the rows' own scores."""
        if self._scores_of_other_members or not self.loss.has_block_derivatives:
            self.take_derivatives(self.scores_to_fit())
            return
        if self._disk is not None and self._disk.has_read(self._gradients.nbytes):
            discard(self._gradients)
            if not self.has_constant_hessians:
                discard(self._hessians)
        self._put_off.append(self._renewal)

    def take_derivatives(self, scores: np.ndarray) -> None:
        self.loss.derivatives(self.targets, scores, self.weights, self.gradients, self.hessians, self.n_threads)

    def hand_over(self) -> list[Stage]:
        """Return what was put off, which the caller must now run."""
        stages, self._put_off = self._put_off, []
        return stages

    def _catch_up(self) -> None:
        if self._put_off:
            run_stages(self.hand_over(), self.n_threads)

    def bag_key(self, round_number: int) -> int:
        return stream_key(self._seed, Purpose.SUBSAMPLE, round_number // self._rounds_per_bag)

    def in_bag(self, round_number: int) -> np.ndarray | bool:
        return self.subsample == 1 or self.shard.uniforms(self.bag_key(round_number)) < self.subsample

    def share_the_total(self, members: Sequence["TrainingRows"]) -> None:
        """Make `shift_to_total` go by the mean of these members' scores, which is what the model predicts from.

        If each matched the total by itself, that mean would fall short, since a mean of logarithms does. So
        even Poisson fits, whose own steps keep near the total, need the shift once they are averaged.
        """
        if len(members) > 1 and (self.loss.loses_the_total or self.loss.averaging_loses_the_total):
            self.is_shifted_to_total = True
            self._scores_of_other_members = [each.scores for each in members if each is not self]

    def scores_to_fit(self) -> np.ndarray:
        """Return the scores that a round goes by: those that this member would have if it shared no total.

        Shared shifts raise one member and lower another, and trees that spent themselves on that would be worse.
        """
        if not self._scores_of_other_members:
            return self.scores
        return np.array([own + self._own_shift(own, output) for output, own in enumerate(self.scores)])

    def shift_to_total(self, scores: np.ndarray, output: int = 0) -> float:
        """Return what to add to these scores, under a log link, for the predictions to add up to the targets."""
        if not (others := [each[output] for each in self._scores_of_other_members]):
            return self._own_shift(scores, output)
        n_members = 1 + len(others)
        return n_members * self._own_shift(sum(others, scores) / n_members, output)

    def _own_shift(self, scores: np.ndarray, output: int) -> float:
        comm, predicted = self.shard.comm, portable_exp(scores)
        if output not in self._target_and_weight:
            total_weight = self.shard.n_rows if self.weights is None else summarise(self.weights, comm=comm).total
            self._target_and_weight[output] = weighted_mean(self.target_of(output), self.weights, comm), total_weight
        mean_target, total_weight = self._target_and_weight[output]
        if self.weights is not None:
            predicted *= self.weights
        mean_predicted = summarise(predicted, self.n_threads, comm).total / total_weight
        return float(portable_log(mean_target / mean_predicted)) if mean_target else 0.0
