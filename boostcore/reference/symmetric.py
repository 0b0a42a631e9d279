"""Growing a symmetric tree, in which the leaves of a level all take the same split."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from boostcore.reference.randomness import draw, uniform
from boostcore.reference.sampling import Sample
from boostcore.reference.trees import MISSING, Node, Penalties, Split, Sums, partition, total

CATEGORY_PRICE = 0.25


@dataclass(frozen=True)
class Level:
    """The sums of each leaf's rows by column and bin, and what is needed to judge a split of them."""

    histograms: list[list[list[Sums]]]
    is_categorical: list[bool]
    penalties: Penalties
    noise: float
    key: int

    def gain(self, left: Sums, whole: Sums) -> float | None:
        """None where the limits keep the leaf whole."""
        right, score = whole.minus(left), self.penalties.score
        if not (self.penalties.allow(left) and self.penalties.allow(right)) or not score(left) + score(right):
            return None
        return score(left) + score(right) - score(whole)

    def runs_of_bins(self, column: int, n_rows: int) -> list[list[int]]:
        """Neighbouring bins, merged so that all the leaves have at most 2,048 runs, of four rows or more."""
        n_real, length = len(self.histograms[0][column]) - 1, 1
        while n_real // length > max(8, min(n_rows // 4, 2048) // len(self.histograms)):
            length *= 2
        offset = draw(draw(self.key, column), 0) % length
        starts = range(1 - offset, n_real + 1, length)
        return [list(range(max(start, 1), min(start + length, n_real + 1))) for start in starts]

    def ordered_categories(self, column: int, whole: Sums) -> list[int]:
        """By the gradient that is left over once each leaf has taken its own step."""
        left_over = [Sums()] * len(self.histograms[0][column])
        for histogram in self.histograms:
            leaf = total(histogram[column])
            step = leaf.gradient / (leaf.hessian + self.penalties.l2)
            for bin, cell in enumerate(histogram[column]):
                left_over[bin] = left_over[bin].plus(Sums(cell.gradient - step * cell.hessian, cell.hessian))
        prior = 10 * (whole.hessian / whole.n_rows)
        return sorted(range(len(left_over)), key=lambda bin: left_over[bin].gradient / (left_over[bin].hessian + prior))

    def candidates(self, column: int) -> Iterator[tuple[list[Sums], list[int]]]:
        """Each cut, as every leaf's sums on the left and the bins there, in the order that breaks ties."""
        leaves = [histogram[column] for histogram in self.histograms]
        whole, is_set = total(map(total, leaves)), self.is_categorical[column]
        runs = [[bin] for bin in self.ordered_categories(column, whole)] if is_set else None
        lefts, left_bins = [Sums()] * len(leaves), list[int]()
        for run in runs or self.runs_of_bins(column, whole.n_rows):
            lefts = [left.plus(total(cells[bin] for bin in run)) for left, cells in zip(lefts, leaves, strict=True)]
            left_bins = left_bins + run
            yield lefts, left_bins
            if not is_set and self.has_missing(column):
                yield [left.plus(cells[MISSING]) for left, cells in zip(lefts, leaves, strict=True)], [*left_bins, 0]

    def has_missing(self, column: int) -> bool:
        return any(histogram[column][MISSING].n_rows for histogram in self.histograms)

    def luck(self, column: int) -> float:
        gumbel = -math.log(-math.log(uniform(draw(self.key, column), 1) + 2**-53))
        n_categories = len(self.histograms[0][column]) - 1 if self.is_categorical[column] else 0
        return self.noise * (gumbel - CATEGORY_PRICE * max(n_categories - 2, 0))

    def best_splits(self, columns: list[int]) -> list[Split | None]:
        """The cut that gains most over all the leaves, as each leaf takes it."""
        wholes = [total(histogram[0]) for histogram in self.histograms]
        best_merit, best = -math.inf, list[Split | None]([None] * len(wholes))
        for column in columns:
            most, chosen = sum(map(self.penalties.score, wholes)) * 2**-48, None
            for lefts, left_bins in self.candidates(column):
                gain = sum(self.gain(*each) or 0.0 for each in zip(lefts, wholes, strict=True))
                if gain > most:
                    most, chosen = gain, (lefts, left_bins)
            if chosen and most + self.luck(column) > best_merit:
                best_merit = most + self.luck(column)
                best = self.splits(column, *chosen, wholes)
        return best

    def splits(self, column: int, lefts: list[Sums], left_bins: list[int], wholes: list[Sums]) -> list[Split | None]:
        """Where no row is missing, a missing value will go with the greater part of the level's rows."""
        if not (self.is_categorical[column] or self.has_missing(column)):
            left_bins = left_bins + [MISSING] * (2 * total(lefts).n_rows >= total(wholes).n_rows)
        gains = map(self.gain, lefts, wholes)
        return [None if gain is None else Split(gain, column, frozenset(left_bins)) for gain in gains]


def with_short_hessians(sample: Sample) -> dict[int, Sums]:
    """Round each hessian up to a unit in which their sum fits in 32 bits."""
    unit = 1 if sample.packed else 2**19
    while sample.packed and len(sample.row_sums) * 2**14 // unit > 2**31:
        unit *= 2
    return {row: sums._replace(hessian=-(-sums.hessian // unit) * unit) for row, sums in sample.row_sums.items()}


def chance_gain(row_sums: dict[int, Sums]) -> float:
    """What a split gains, on average, from rows that it tells nothing about."""
    return sum(float(sums.gradient) ** 2 for sums in row_sums.values()) / total(row_sums.values()).hessian


def grow_symmetric_tree(
    bins: list[list[int]], rows: list[int], find_splits: Callable[[list[Node], int], list[Split | None]], depth: int
) -> Node:
    """`find_splits` takes the leaves and the number of the level."""
    root = Node(rows)
    leaves = [root]
    for level in range(depth if rows else 0):
        for place, split in enumerate(find_splits(leaves, level)):
            if split is not None:
                parent, parent_rows = leaves[place], leaves[place].rows
                parent.split, parent.children = split, [Node(side) for side in partition(bins, parent_rows, split)]
                leaves[place] = parent.children[0]
                leaves.append(parent.children[1])
    return root
