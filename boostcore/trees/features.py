"""The link between a Dataset's features and the learner's columns of bins, in both directions."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.bin_table import BinTable
from boostcore.data.binned import Binning
from boostcore.data.binning import MAX_BINS
from boostcore.data.cells import Cells
from boostcore.data.digest import digest_rows
from boostcore.model.compilation import group_by_feature
from boostcore.model.routing import BINNED_NODE, BinColumns
from boostcore.model.trees import LEAF, Trees, set_bytes, store_once
from boostcore.runtime import team
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.share import Share
from boostcore.schema import MISSING_CODE
from boostcore.trees.bins import Bins
from boostcore.trees.categories import MAX_SET_CATEGORIES, Folds, RankedCategories, rank_categories
from boostcore.trees.tree import BinnedTree


class OutputColumns:
    """Columns of bins, of which those of ranked categories differ from one output to the next."""

    def __init__(self, bins: BinColumns, by_output: dict[int, list[np.ndarray]]) -> None:
        self._bins, self._by_output = bins, by_output

    def select(self, output: int) -> None:
        for position, columns in self._by_output.items():
            self._bins.replace(position, columns[output])


@dataclass(frozen=True, eq=False)
class Ranking:
    """How to order the categories of a column that has more than `max_set_categories`.

    The derivatives are those at the starting scores, shaped (outputs, rows).
    """

    gradients: np.ndarray
    hessians: np.ndarray
    share: Share
    seed: int
    max_set_categories: int = MAX_SET_CATEGORIES


class TreeFeatures:
    """The training rows' `columns` for the first output, with each one's `n_bins` and whether it `is_set` of codes."""

    def __init__(self, binning: Binning, columns: BinTable, ranking: Ranking, n_threads: int) -> None:
        self._binning, self._n_outputs = binning, len(ranking.gradients)
        n_codes = [len(feature.categories) + 1 for feature in binning.schema.features]
        many_valued = [position for position, count in enumerate(n_codes) if count - 1 > ranking.max_set_categories]
        max_bins = binning.max_bins or MAX_BINS
        folds = Folds(ranking.share if many_valued else Share(0), ranking.seed)

        def rank(position: int) -> list[RankedCategories]:
            return [
                rank_categories(columns.dense[position], n_codes[position], folds, *derivatives, max_bins)
                for derivatives in zip(ranking.gradients, ranking.hessians, strict=True)
            ]

        ranks = parallel_map(rank, many_valued, team.side_by_side(n_threads))
        self._ranked = dict(zip(many_valued, ranks, strict=True))
        self._by_output = {
            position: [each.training_bins for each in ranked] for position, ranked in self._ranked.items()
        }
        self.columns = _first_output(columns, self._by_output)
        n_bins = dict(enumerate(n_codes))
        n_bins |= {position: len(thresholds) + 2 for position, thresholds in binning.thresholds.items()}
        n_bins |= {position: max(each.n_bins for each in ranked) for position, ranked in self._ranked.items()}
        self.n_bins = list(n_bins.values())
        self.is_set = [position not in binning.thresholds and position not in self._ranked for position in n_bins]

    def training_rows(self, n_learners: int, n_threads: int) -> list[tuple[Bins, OutputColumns]]:
        """Return the bins for each learner, laid out for histograms. They are shared unless outputs differ in them."""
        # A team's histograms must have one layout, whichever columns look sparse to one member.
        kept_whole = self._ranked if team.is_alone() else range(self.columns.n_columns)
        tables = [
            Bins(self.columns, self.n_bins, self.is_set, n_threads, replaceable=kept_whole)
            for _ in range(n_learners if self._ranked else 1)
        ]
        return [(bins, OutputColumns(bins, self._by_output)) for bins in tables] * (n_learners // len(tables))

    def other_rows(self, columns: BinTable) -> tuple[BinColumns, OutputColumns]:
        """Return the bins of rows that were not trained on."""
        by_output = {
            position: [each.bin_of_code[columns.dense[position]] for each in ranked]
            for position, ranked in self._ranked.items()
        }
        bins = BinColumns(_first_output(columns, by_output))
        return bins, OutputColumns(bins, by_output)

    def assemble(
        self, start: np.ndarray, trees: Sequence[BinnedTree], width: int = 1, first: int = 0, **pooling: Any
    ) -> Trees:
        """Restate trees, whose nodes have `width` values, over the features' own values and categories.

        The trees are numbered from `first`, and take the outputs' orders of categories in turn.
        """

        def joined(name: str) -> np.ndarray:
            return np.concatenate([np.empty(0), *(getattr(tree, name).ravel() for tree in trees)])

        sizes = [len(tree.nodes) for tree in trees]
        nodes = np.frombuffer(b"".join(tree.nodes.data for tree in trees), BINNED_NODE)
        outputs = np.repeat((first + np.arange(len(trees))) % self._n_outputs, sizes)
        threshold, missing_left = np.zeros(len(nodes)), nodes["missing_left"].copy()
        sets: dict[int, bytes] = {}
        for position, users in group_by_feature(nodes["column"]):
            if position in self._binning.thresholds:
                edges = np.append(self._binning.thresholds[position], np.inf)
                threshold[users] = edges[nodes["bin"][users] - 1]
            else:
                found = self._category_sets(position, nodes[users], outputs[users])
                missing_left[users] = [each[0] >> MISSING_CODE & 1 for each in found]
                threshold[users] = nodes["bin"][users]
                sets.update(zip(users.tolist(), found, strict=True))
        if trees and trees[0].thresholds is not None:
            exact = joined("thresholds")
            threshold = np.where(np.isnan(exact) | (nodes["column"] == LEAF), threshold, exact)
        category_set, category_sets = store_once(sets, len(nodes))
        return Trees(
            start=start,
            tree_starts=np.cumsum([0, *sizes]),
            category_sets=category_sets,
            feature=nodes["column"],
            left=nodes["left"],
            threshold=threshold,
            missing_left=missing_left,
            category_set=category_set,
            value=joined("values").reshape(len(nodes), width),
            gain=joined("gains"),
            n_rows=joined("n_rows"),
            weight=joined("weights"),
            **pooling,
        )

    def fingerprint(self, per_row: Sequence[np.ndarray | None], share: Share, n_threads: int) -> str:
        """Return a digest of the rows' bins, of what else is known of each row, and of what `as_binned` relies on."""
        columns = self.columns
        whole = Cells([*columns.dense.values(), *(each.T for each in per_row if each is not None)])
        own_sum = digest_rows(whole, 0 if share.numbers is None else share.numbers, n_threads)
        described = (
            self._binning.schema.to_json(),
            [each is None for each in per_row],
            team.decide(sum, own_sum) % 2**64,
        )
        digest = hashlib.sha256(repr(described).encode())
        sparse = [columns.starts, columns.rows, columns.bins, columns.zero_bins]
        digest.update(repr([zlib.crc32(np.ascontiguousarray(each).data) for each in sparse]).encode())
        tables = [each.bin_of_code for ranked in self._ranked.values() for each in ranked]
        for array in [*self._binning.thresholds.values(), *tables]:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def as_binned(self, trees: Trees) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Undo `assemble` for trees of the same fingerprint, and yield each one's nodes and values."""
        nodes = np.zeros(len(trees.feature), BINNED_NODE)
        nodes["column"], nodes["left"], nodes["missing_left"] = trees.feature, trees.left, trees.missing_left
        for position, users in group_by_feature(trees.feature):
            if position in self._binning.thresholds:
                nodes["bin"][users] = np.searchsorted(self._binning.thresholds[position], trees.threshold[users]) + 1
            elif position in self._ranked:
                nodes["bin"][users] = trees.threshold[users]
            else:
                n_bytes = set_bytes(self.n_bins[position] - 1)
                nodes["is_set"][users] = True
                nodes["members"][users, :n_bytes] = trees.category_sets[
                    trees.category_set[users, None] + np.arange(n_bytes)
                ]
        for start, stop in zip(trees.tree_starts[:-1], trees.tree_starts[1:], strict=True):
            yield nodes[start:stop], trees.value[start:stop]

    def _category_sets(self, position: int, nodes: np.ndarray, outputs: np.ndarray) -> list[bytes]:
        if position not in self._ranked:
            n_bytes = set_bytes(len(self._binning.schema.features[position].categories))
            return [members.tobytes() for members in nodes["members"][:, :n_bytes]]
        cuts = list(zip(outputs.tolist(), nodes["bin"].tolist(), strict=True))
        set_of_cut = {
            (output, last_bin): np.packbits(self._ranked[position][output].bin_of_code <= last_bin, bitorder="little")
            for output, last_bin in set(cuts)
        }
        return [set_of_cut[cut].tobytes() for cut in cuts]


def _first_output(columns: BinTable, by_output: dict[int, list[np.ndarray]]) -> BinTable:
    """Codes, which take two bytes, become bins."""
    return columns.with_dense(
        {
            position: by_output[position][0] if position in by_output else column.astype(np.uint8)
            for position, column in columns.dense.items()
            if column.itemsize == 2
        }
    )
