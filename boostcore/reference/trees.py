"""Growing one tree on binned rows.

Gradients and hessians may be floats or integers. With integers every sum is exact, so equal splits tie exactly.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from boostcore.reference.randomness import draw

MISSING = 0


class Sums(NamedTuple):
    gradient: float = 0
    hessian: float = 0
    n_rows: int = 0

    def plus(self, other: Sums) -> Sums:
        return Sums(self.gradient + other.gradient, self.hessian + other.hessian, self.n_rows + other.n_rows)

    def minus(self, other: Sums) -> Sums:
        return Sums(self.gradient - other.gradient, self.hessian - other.hessian, self.n_rows - other.n_rows)


@dataclass(frozen=True)
class Penalties:
    min_rows: float = 1
    min_hessian: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    chance_gain: float = 0.0

    def set_price(self, n_categories: int) -> float:
        return 0.6 * (self.chance_gain * max(n_categories - 2, 0))

    def gain(self, left: Sums, whole: Sums, rises: bool = False) -> float | None:
        """None where a side is too small, or the split must be one that `rises` and is not."""
        right = whole.minus(left)
        if not (self.allow(left) and self.allow(right)) or (rises and self.best_step(right) < self.best_step(left)):
            return None
        return self.score(left) + self.score(right) - self.score(whole)

    def allow(self, sums: Sums) -> bool:
        return sums.n_rows >= self.min_rows and sums.hessian >= self.min_hessian * (1 - 1e-6)

    def score(self, sums: Sums) -> float:
        """Twice the fall in the penalised quadratic loss at the best step."""
        return max(abs(sums.gradient) - self.l1, 0) ** 2 / (sums.hessian + self.l2)

    def best_step(self, sums: Sums) -> float:
        size = max(abs(sums.gradient) - self.l1, 0)
        return size and -math.copysign(size, sums.gradient) / (sums.hessian + self.l2)


@dataclass(frozen=True)
class Split:
    gain: float
    column: int
    left_bins: frozenset[int]


@dataclass(eq=False)
class Node:
    rows: list[int]
    depth: int = 0
    split: Split | None = None
    children: list[Node] = field(default_factory=list)
    value: float = 0.0


def total(sums: Iterable[Sums]) -> Sums:
    return functools.reduce(Sums.plus, sums, Sums())


def build_histogram(
    bins: list[list[int]], rows: Iterable[int], row_sums: dict[int, Sums], n_bins: list[int]
) -> list[list[Sums]]:
    """The sums of `rows` by column and bin."""
    histogram = [[Sums()] * count for count in n_bins]
    for row in rows:
        for column, bin in enumerate(bins[row]):
            histogram[column][bin] = histogram[column][bin].plus(row_sums[row])
    return histogram


def ordered_candidates(cells: list[Sums]) -> Iterator[tuple[Sums, list[int]]]:
    """Each way to cut ordered bins, as the sums and bins on the left, in the order that breaks ties."""
    missing, n_real, left = cells[MISSING], total(cells[1:]).n_rows, Sums()
    for last in range(1, len(cells)):
        left = left.plus(cells[last])
        if not cells[last].n_rows:
            continue
        if not missing.n_rows:
            yield left, list(range(0 if 2 * left.n_rows >= n_real else 1, last + 1))
        elif left.n_rows == n_real:
            yield left, list(range(1, len(cells)))
        else:
            yield left, list(range(1, last + 1))
            yield left.plus(missing), list(range(last + 1))


def category_candidates(cells: list[Sums], in_fitted_order: bool) -> Iterator[tuple[Sums, list[int]]]:
    """Each cut of the categories as they come, or in order of their smoothed mean gradient.

    Absent ones follow the missing one.
    """
    whole = total(cells)
    prior = 10 * (whole.hessian / whole.n_rows)
    absent = [bin for bin, cell in enumerate(cells) if not cell.n_rows]
    present = [bin for bin, cell in enumerate(cells) if cell.n_rows]
    if in_fitted_order:
        present.sort(key=lambda bin: cells[bin].gradient / (cells[bin].hessian + prior))
    for n_left in range(1, len(present)):
        chosen = present[:n_left]
        left = total(cells[bin] for bin in chosen)
        missing_left = MISSING in chosen if MISSING in present else 2 * left.n_rows >= whole.n_rows
        yield left, chosen + absent * missing_left


def best_split(
    histogram: list[list[Sums]],
    columns: Iterable[int],
    is_categorical: list[bool],
    penalties: Penalties,
    rising: Collection[int] = (),
) -> Split | None:
    """The gain of a cut in a fitted order of categories is less its price."""
    best = None
    for column in columns:
        cells, whole = histogram[column], total(histogram[column])
        priced = [(ordered_candidates(cells), 0.0)]
        if is_categorical[column]:
            price = penalties.set_price(sum(cell.n_rows > 0 for cell in cells)) * min(max(len(cells) / 8 - 1, 0), 1)
            priced = [(category_candidates(cells, True), price)]
            priced += [(category_candidates(cells, False), 0.0)] if price else []
        for candidates, price in priced:
            for left, left_bins in candidates:
                gain = (penalties.gain(left, whole, column in rising) or 0.0) - price
                if gain > (best.gain if best else penalties.score(whole) * 2**-48):
                    best = Split(gain, column, frozenset(left_bins))
    return best


def partition(bins: list[list[int]], rows: list[int], split: Split) -> tuple[list[int], list[int]]:
    left, right = [], []
    for row in rows:
        if bins[row][split.column] in split.left_bins:
            left.append(row)
        else:
            right.append(row)
    return left, right


def grow_tree(
    bins: list[list[int]],
    rows: list[int],
    find_split: Callable[[list[int], int], Split | None],
    key: int,
    max_leaves: float,
    max_depth: float,
) -> Node:
    """Split the leaf that gains most, the oldest on a tie. `find_split` takes a node's rows and a key for its columns.

    The root has `key`. Draw 0 from a node's key is for its columns, and draws 1 and 2 are its children's keys.
    """
    root = Node(rows)
    waiting, keys = {root: find_split(rows, draw(key, 0))}, {root: key}
    while len(waiting) < max_leaves:
        splits = {node: split for node, split in waiting.items() if split is not None}
        if not splits:
            break
        parent, split = max(splits.items(), key=lambda pair: pair[1].gain)
        del waiting[parent]
        parent.split = split
        for number, side in enumerate(partition(bins, parent.rows, split), 1):
            child = Node(side, parent.depth + 1)
            parent.children.append(child)
            keys[child] = draw(keys[parent], number)
            waiting[child] = find_split(side, draw(keys[child], 0)) if child.depth < max_depth else None
    return root


def find_leaf(tree: Node, row: list[int]) -> Node:
    node = tree
    while node.split is not None:
        node = node.children[0 if row[node.split.column] in node.split.left_bins else 1]
    return node


def sum_leaves(tree: Node, bins: list[list[int]], row_sums: dict[int, Sums]) -> dict[Node, Sums]:
    """The sums of the rows that reach each leaf."""
    sums: dict[Node, Sums] = {}
    for row, addend in row_sums.items():
        leaf = find_leaf(tree, bins[row])
        sums[leaf] = sums.get(leaf, Sums()).plus(addend)
    return sums


def without_small_leaves(node: Node, leaf_sums: dict[Node, Sums], penalties: Penalties) -> Node:
    """Where a child is below the limits, put the better child in its parent's place."""

    def sums_under(top: Node) -> Sums:
        return total(map(sums_under, top.children)) if top.children else leaf_sums.get(top, Sums())

    if all(penalties.allow(sums_under(child)) for child in node.children):
        node.children = [without_small_leaves(child, leaf_sums, penalties) for child in node.children]
        return node
    better = max(node.children, key=lambda child: (penalties.allow(sums_under(child)), sums_under(child).n_rows))
    return without_small_leaves(better, leaf_sums, penalties)
