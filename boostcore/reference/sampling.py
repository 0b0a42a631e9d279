"""The rows that choose a tree's splits, with their gradients as integers."""

import math
from collections.abc import Collection
from typing import NamedTuple

from boostcore.reference.randomness import uniform
from boostcore.reference.trees import Sums


class Summary(NamedTuple):
    largest: float
    size: float
    total: float


class Sample(NamedTuple):
    row_sums: dict[int, Sums]
    gradient_scale: float
    hessian_scale: float
    packed: bool


def summarise(values: list[float]) -> Summary:
    """The largest size, the sum of sizes and the sum, from values rounded to whole numbers of one unit."""
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    bits = 50 - len(values).bit_length()
    scale = 2.0 ** (bits - max(math.frexp(largest)[1] if largest else -900, -900))
    sizes = heads = tails = 0
    for value in values:
        head = round(value * scale)
        sizes += abs(head)
        heads += head
        tails += round((value * scale - head) * 2**bits)
    return Summary(largest, (sizes + len(values) / 2) / scale, (heads + tails / 2**bits) / scale)


def draw_sample(gradients: list[float], hessians: list[float], bag: list[int], rate: float, key: int) -> Sample:
    """Draw about `rate` of the rows in `bag`: half evenly, and half in proportion to the gradient's size."""
    n_rows, of_gradients, of_hessians = len(gradients), summarise(gradients), summarise(hessians)
    least = 1.0 if rate == 1 else rate / 2

    def chance(gradient: float) -> float:
        return min(least + rate / 2 * n_rows / of_gradients.size * abs(gradient), 1.0)

    no_outliers = all(0 < each.largest <= 128 * each.size / n_rows for each in (of_gradients, of_hessians))
    if packed := n_rows >= 10_000 and no_outliers:
        gradient_scale = (2**13 - 1) * chance(of_gradients.largest) / of_gradients.largest
        hessian_scale = (2**14 - 1) * least / of_hessians.largest
    else:
        gradient_scale, hessian_scale = 2**50 / of_gradients.size * least, 2**50 / of_hessians.size * least

    row_sums = {}
    for row in bag:
        if rate == 1 or uniform(key, row) < chance(gradients[row]):
            weight = 1 / chance(gradients[row])
            gradient, hessian = gradients[row] * weight * gradient_scale, hessians[row] * weight * hessian_scale
            row_sums[row] = Sums(round(gradient), max(round(hessian), 1), 1)
    return Sample(row_sums, gradient_scale, hessian_scale, packed)


def chance_gain(rows: Collection[Sums]) -> float:
    """What a split gains, on average, from rows that it tells nothing about."""
    squares = sum(float(sums.gradient) ** 2 for sums in rows)
    return squares / max(sum(sums.hessian for sums in rows), 1)
