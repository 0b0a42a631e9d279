"""Chooses, for each call, the faster of the two ways through the trees. Both give the same bits."""

import functools

import numpy as np

from boostcore.data.cells import Cells
from boostcore.model.block_predictor import BlockPredictor
from boostcore.model.compilation import compile_block_predictor
from boostcore.model.routing import MAX_ROUTED_LEAVES
from boostcore.model.trees import Trees
from boostcore.model.walker import Walker
from boostcore.schema import Schema

# Below this, a block costs what a full one would, and compiling for it may never pay.
_FEWEST_BLOCK_ROWS = 64


class TreePredictor:
    def __init__(self, trees: Trees, schema: Schema) -> None:
        self._trees, self._schema = trees, schema
        self._trees_are_small = np.diff(trees.tree_starts).max(initial=0) < 2 * MAX_ROUTED_LEAVES

    @functools.cached_property
    def walker(self) -> Walker:
        return Walker(self._trees)

    @functools.cached_property
    def _blocks(self) -> BlockPredictor:
        return compile_block_predictor(self._trees, self._schema)

    def add_scores(self, cells: Cells, trees: range, scores: np.ndarray, n_threads: int) -> None:
        """Add the trees in a range to `scores`, which is shaped (outputs, rows)."""
        by_blocks = self._trees_are_small and cells.n_rows >= _FEWEST_BLOCK_ROWS and len(trees) > 2
        (self._blocks if by_blocks else self.walker).add_scores(cells, trees, scores, n_threads)
