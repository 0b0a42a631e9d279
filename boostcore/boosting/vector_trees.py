"""Boosting of many classes with one tree a round, whose leaves hold a step for each class.

The tree is fitted to a random mix of the classes' gradients. A class then never chooses its own splits, so it cannot
fit its own noise with them, and a round searches once however many classes there are.
"""

import dataclasses
import functools
import math

import numpy as np

from boostcore.boosting.booster import GradientBoosting
from boostcore.numerics.random import Purpose, stream_key, uniforms
from boostcore.trees.core.tree import BinnedTree


class VectorLeafBoosting(GradientBoosting):
    @property
    def _trees_per_round(self) -> int:
        return 1

    def _fit_trees(self, round_number: int, sums: np.ndarray) -> list[BinnedTree]:
        (learner, columns), n_outputs = self._learners[0], len(sums)
        columns.select(round_number % n_outputs)
        mix = 2 * uniforms(stream_key(self._params.random_state, Purpose.CLASS_MIX, round_number), n_outputs) - 1
        # Splits on the round's target statistics must rise, so the class that they are of must count for the mix and
        # not against it. The classes' gradients add up to 0, so only its distance from the mean weight matters.
        mix *= 1 if mix[round_number % n_outputs] >= math.fsum(mix) / n_outputs else -1
        # Class by class, since NumPy's own order of adding depends on the number of rows.
        gradients = functools.reduce(np.add, map(np.multiply, mix, self._gradients))
        mixed = self._in_round(None, gradients, functools.reduce(np.add, self._hessians), round_number, self._n_threads)
        tree, values = learner.fit_tree(mixed, round_number), []
        for output in range(n_outputs):
            values.append(learner.steps_for(self._gradients_of(output, round_number, self._n_threads)))
            learner.assignment.add_values(values[-1], sums[output])
        return [dataclasses.replace(tree, values=np.column_stack(values))]
