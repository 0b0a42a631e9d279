"""Growing a symmetric tree, in which the leaves of a level all take the same split."""

import math
import operator
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from boostcore.reference.randomness import draw, uniform
from boostcore.reference.sampling import Sample
from boostcore.reference.trees import MISSING, Node, Penalties, Split, Sums, partition, total


@dataclass(frozen=True)
class Level:
    """The sums of each leaf's rows by column and bin, and what is needed to judge a split of them."""

    histograms: list[list[list[Sums]]]
    is_categorical: list[bool]
    penalties: Penalties
    noise: float
    key: int
    rising: Collection[int] = ()

    def gain(self, column: int, left: Sums, whole: Sums) -> float | None:
        """None where the limits keep the leaf whole."""
        gain, score = self.penalties.gain(left, whole, column in self.rising), self.penalties.score
        return gain if gain is not None and score(left) + score(whole.minus(left)) else None

    def runs_of_bins(self, column: int, n_rows: int) -> list[list[int]]:
        """Neighbouring bins, merged so that all the leaves have at most 2,048 runs, of four rows or more."""
        n_real, length = len(self.histograms[0][column]) - 1, 1
        while n_real // length > max(8, min(n_rows // 4, 2048) // len(self.histograms)):
            length *= 2
        offset = draw(draw(self.key, column), 0) % length
        starts = range(1 - offset, n_real + 1, length)
        return [list(range(max(start, 1), min(start + length, n_real + 1))) for start in starts]

    def category_keys(self, column: int, last_keys: list[float] | None) -> tuple[list[float], float]:
        """Fit the gradient that the leaves' own steps leave over as a key times a leaf's loading.

        Return the keys, and the sum of squares that they explain. The loadings best fit `last_keys`, or are all 1.
        """
        sums, hessian = [Sums()] * len(self.histograms[0][column]), 0.0
        for histogram in self.histograms:
            cells, leaf = histogram[column], total(histogram[column])
            left_over = [
                cell.gradient - leaf.gradient / (leaf.hessian + self.penalties.l2) * cell.hessian for cell in cells
            ]
            loading = 1.0
            if last_keys is not None:
                square = sum(key * key * cell.hessian for key, cell in zip(last_keys, cells, strict=True))
                loading = square and sum(map(operator.mul, last_keys, left_over)) / square
            hessian += loading * loading * leaf.hessian
            for bin, cell in enumerate(cells):
                sums[bin] = sums[bin].plus(Sums(loading * left_over[bin], loading * loading * cell.hessian))
        if last_keys is not None and not hessian:
            return last_keys, 0.0
        prior = 10 * (hessian / sum(total(histogram[column]).n_rows for histogram in self.histograms))
        keys = [each.gradient / (each.hessian + prior) for each in sums]
        return keys, sum(each.gradient * key for each, key in zip(sums, keys, strict=True))

    def ordered_categories(self, column: int) -> tuple[list[int], float]:
        """The order, and the price of a cut in it. Loadings are used where they explain more than chance would."""
        keys, plainly_explained = self.category_keys(column, None)
        n_present = sum(any(histogram[column][bin].n_rows for histogram in self.histograms) for bin in range(len(keys)))
        price, n_loadings = self.penalties.set_price(n_present), len(self.histograms) - 1
        if n_loadings:
            loaded_keys, explained = self.category_keys(column, self.category_keys(column, keys)[0])
            by_chance = self.penalties.chance_gain * (2 * math.sqrt(n_present * n_loadings) + n_loadings)
            if explained - plainly_explained > by_chance:
                keys, price = loaded_keys, price + 0.6 * by_chance
        return sorted(range(len(keys)), key=keys.__getitem__), price

    def candidates(self, column: int) -> Iterator[tuple[list[Sums], list[int]]]:
        """Each cut, as every leaf's sums on the left and the bins there, in the order that breaks ties."""
        leaves = [histogram[column] for histogram in self.histograms]
        whole, is_set = total(map(total, leaves)), self.is_categorical[column]
        runs = [[bin] for bin in self.ordered_categories(column)[0]] if is_set else None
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
        return self.noise * -math.log(-math.log(uniform(draw(self.key, column), 1) + 2**-53))

    def best_splits(self, columns: list[int]) -> list[Split | None]:
        """The cut that gains most over all the leaves, as each leaf takes it."""
        wholes = [total(histogram[0]) for histogram in self.histograms]
        best_merit, best = -math.inf, list[Split | None]([None] * len(wholes))
        for column in columns:
            most, chosen = sum(map(self.penalties.score, wholes)) * 2**-48, None
            for lefts, left_bins in self.candidates(column):
                gain = sum(self.gain(column, *each) or 0.0 for each in zip(lefts, wholes, strict=True))
                if gain > most:
                    most, chosen = gain, (lefts, left_bins)
            price = self.ordered_categories(column)[1] if self.is_categorical[column] else 0.0
            if chosen and most > price and most - price + self.luck(column) > best_merit:
                best_merit = most - price + self.luck(column)
                best = self.splits(column, *chosen, wholes)
        return best

    def splits(self, column: int, lefts: list[Sums], left_bins: list[int], wholes: list[Sums]) -> list[Split | None]:
        """Where no row is missing, a missing value will go with the greater part of the level's rows."""
        if not (self.is_categorical[column] or self.has_missing(column)):
            left_bins = left_bins + [MISSING] * (2 * total(lefts).n_rows >= total(wholes).n_rows)
        gains = [self.gain(column, *each) for each in zip(lefts, wholes, strict=True)]
        return [None if gain is None else Split(gain, column, frozenset(left_bins)) for gain in gains]


def with_short_hessians(sample: Sample) -> dict[int, Sums]:
    """Round each hessian up to a unit in which their sum fits in 32 bits."""
    unit = 1 if sample.packed else 2**19
    while sample.packed and len(sample.row_sums) * 2**14 // unit > 2**31:
        unit *= 2
    return {row: sums._replace(hessian=-(-sums.hessian // unit) * unit) for row, sums in sample.row_sums.items()}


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
