"""The ways from a drawn sample to a tree's splits: best first or symmetric, alone or in a team."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.memory import Reused, with_slack
from boostcore.trees.core.best_first import Grower
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.tree import size_limits
from boostcore.trees.histogram.binned_matrix import Bins
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.histogram.split_sample import Sample
from boostcore.trees.leafwise.distributed_splitter import LeadingSplitter, SummingMember
from boostcore.trees.leafwise.splitter import GradientSplitter
from boostcore.trees.symmetric.grower import SymmetricGrower

# A larger sample would cost a team more to send to its leader than the histograms of a tree.
MAX_GATHERED_ROWS = 2**21


class Grown(NamedTuple):
    """A tree's splits. It has a `partition` if that holds every row in its leaf."""

    nodes: np.ndarray
    gains: np.ndarray
    partition: Partition | None = None


# From a tree's number to its splits, on the sample as it was last drawn.
Grow = Callable[[int], Grown]


@dataclass(frozen=True)
class TreeSettings:
    max_leaves: int | None
    max_depth: int | None
    min_rows: int
    min_hessian: float
    l1: float
    l2: float
    n_features: int
    split_subsample: float
    learning_rate: float
    max_step: float
    seed: int
    constraints: Constraints = Constraints()
    symmetric: bool = False
    split_noise: float = 0.0
    category_penalty: float = 1.0
    out_of_fold_columns: tuple[int, ...] = ()


def make_grower(
    bins: Bins,
    sample: Sample,
    penalties: dict[str, Any],
    settings: TreeSettings,
    n_threads: int,
    comm: Communicator = LOCAL,
) -> Grow:
    if not comm.is_distributed:
        return (_symmetric_grower if settings.symmetric else _best_first_grower)(
            bins, sample, penalties, settings, n_threads
        )
    n_rows = int(comm.allreduce_sum(bins.n_rows))
    if settings.symmetric or (settings.split_subsample < 1 and n_rows * settings.split_subsample <= MAX_GATHERED_ROWS):
        return _GatheringGrower(bins, sample, penalties, settings, n_threads, comm)
    return _summing_grower(n_rows, sample, penalties, settings, n_threads, comm)


def _best_first_grower(
    bins: Bins, sample: Sample, penalties: dict[str, Any], settings: TreeSettings, n_threads: int
) -> Grow:
    min_rows = penalties["min_rows"]
    max_leaves, max_depth = size_limits(bins.n_rows // min_rows, settings.max_leaves, settings.max_depth)
    splitter = GradientSplitter(sample, penalties, max_leaves, settings, n_threads)
    grower = Grower(max_leaves, max_depth, min_rows, bins.n_columns)

    def grow(tree_number: int) -> Grown:
        splitter.start_tree(stream_key(settings.seed, Purpose.FEATURES, tree_number))
        return Grown(*grower.grow(splitter, sample.n_rows), splitter.partition if splitter.places_every_row else None)

    return grow


def _symmetric_grower(
    bins: Bins, sample: Sample, penalties: dict[str, Any], settings: TreeSettings, n_threads: int
) -> Grow:
    max_leaves = min(settings.max_leaves or 2**30, 2 ** min(settings.max_depth or 30, 30))
    grower = SymmetricGrower(sample, penalties, max_leaves.bit_length() - 1, settings, n_threads)

    def grow(tree_number: int) -> Grown:
        feature_key = stream_key(settings.seed, Purpose.FEATURES, tree_number)
        return Grown(*grower.grow(feature_key, stream_key(settings.seed, Purpose.SPLIT_NOISE, tree_number)))

    return grow


def _summing_grower(
    n_rows: int, sample: Sample, penalties: dict[str, Any], settings: TreeSettings, n_threads: int, comm: Communicator
) -> Grow:
    """The members send histograms, and the leader chooses the splits."""
    min_rows = penalties["min_rows"]
    max_leaves, max_depth = size_limits(n_rows // min_rows, settings.max_leaves, settings.max_depth)
    if not comm.is_root:
        member = SummingMember(sample, max_leaves, n_threads, comm)
        return lambda tree_number: comm.broadcast(member.serve())  # type: ignore[func-returns-value, return-value]
    splitter = LeadingSplitter(sample, penalties, (max_leaves, max_depth), settings, n_threads, comm)
    grower = Grower(max_leaves, max_depth, min_rows, settings.n_features)

    def grow(tree_number: int) -> Grown:
        return comm.broadcast(Grown(*splitter.grow(grower, stream_key(settings.seed, Purpose.FEATURES, tree_number))))

    return grow


class _GatheringGrower:
    """The members send their drawn rows, and the leader grows the tree on them by itself."""

    def __init__(
        self,
        bins: Bins,
        sample: Sample,
        penalties: dict[str, Any],
        settings: TreeSettings,
        n_threads: int,
        comm: Communicator,
    ) -> None:
        self._own_bins, self._own_sample, self._n_threads = bins, sample, n_threads
        self._penalties, self._settings, self._comm = penalties, settings, comm
        self._drawn_bins, self._drawn_words = Reused(np.uint8), Reused(np.uint64)
        self._make_room(0)

    def __call__(self, tree_number: int) -> Grown:
        n_columns, n_rows = self._own_bins.n_columns, self._own_sample.n_rows
        bins = self._drawn_bins.array(n_columns, n_rows)
        words = self._drawn_words.array(1 if self._own_sample.packed else 2, n_rows)
        self._own_sample.copy_drawn(bins, words)
        return self._comm.allreduce(lambda parts: self._grow_on(parts, tree_number), (bins, words))

    def _grow_on(self, parts: list[tuple[np.ndarray, np.ndarray]], tree_number: int) -> Grown:
        words = np.hstack([words for _, words in parts])
        n_rows = words.shape[1]
        if n_rows > self._bins.n_rows:
            self._make_room(with_slack(n_rows))
        for position, column in enumerate(self._bins.whole_columns()):
            np.concatenate([bins[position] for bins, _ in parts], out=column[:n_rows])
        self._bins.refill(n_rows, self._n_threads)
        self._sample.take_first(words, self._own_sample)
        return self._grow(tree_number)._replace(partition=None)  # its rows are not those of any member

    def _make_room(self, n_rows: int) -> None:
        self._bins = self._own_bins.empty_like(n_rows, self._n_threads)
        self._sample = Sample(self._bins)
        self._grow = make_grower(self._bins, self._sample, self._penalties, self._settings, self._n_threads)
