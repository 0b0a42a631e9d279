"""AdaBoost for classes, which count from 0, and AdaBoost.R2 for numbers, both by reweighting.

The weights are plain floats, as in the textbook, so thousands of rounds or a large learning rate can overflow them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from boostcore.reference.weighted_trees import TIE, WeightedNode, find_leaf, fit_tree


def predict_class(tree: WeightedNode, row: Sequence[float]) -> int:
    """The heaviest class of the row's leaf, the first on a tie."""
    fractions = find_leaf(tree, row).value
    return next(label for label, fraction in enumerate(fractions) if fraction >= max(fractions) - TIE)


@dataclass
class Committee:
    """The kept rounds, each with its tree, ε, α and the weight sum U before it, and the rows' final weights."""

    weights: list[float]
    trees: list[WeightedNode] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    alphas: list[float] = field(default_factory=list)
    weight_sums: list[float] = field(default_factory=list)

    def keep(self, tree: WeightedNode, error: float, alpha: float) -> None:
        self.trees.append(tree)
        self.errors.append(error)
        self.alphas.append(alpha)
        self.weight_sums.append(math.fsum(self.weights))

    def votes(self, row: Sequence[float], n_classes: int) -> list[float]:
        votes = [0.0] * n_classes
        for tree, alpha in zip(self.trees, self.alphas, strict=True):
            votes[predict_class(tree, row)] += alpha
        return votes

    def median(self, row: Sequence[float]) -> float:
        """The least prediction that has half of the trees' weight at or below it."""
        predictions = [find_leaf(tree, row).value[0] for tree in self.trees]
        below, half = 0.0, math.fsum(self.alphas) / 2
        for prediction, alpha in sorted(zip(predictions, self.alphas, strict=True)):
            below += alpha
            if below >= half:
                return prediction
        raise ValueError("a committee of no trees has no median")


def reweight(weights: Sequence[float], wrong: Sequence[bool], alpha: float) -> list[float]:
    """Multiply the wrong rows by exp(α), and divide the right ones by it."""
    factor = math.exp(alpha)
    return [weight * factor if is_wrong else weight / factor for weight, is_wrong in zip(weights, wrong, strict=True)]


def reweight_logs(log_weights: list[float], losses: Sequence[float], step: float) -> tuple[list[float], float]:
    """The same in a form that cannot overflow: add step · loss to each logarithm, in place, less the largest.

    Return the weights, of which the heaviest is 1, and what was taken off.
    """
    for row, loss in enumerate(losses):
        log_weights[row] += step * loss
    heaviest, weights = max(log_weights), []
    for row in range(len(log_weights)):
        log_weights[row] -= heaviest
        weights.append(math.exp(max(log_weights[row], -600)))
    return weights, heaviest


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / math.fsum(weights)


def fit_adaboost(
    X: Sequence[Sequence[float]],
    y: Sequence[float],
    n_rounds: int,
    learning_rate: float = 1.0,
    max_depth: int | None = 1,
    criterion: str = "error",
) -> Committee:
    """Stop before a tree that is no better than chance, or after a perfect one, which outvotes all the others."""
    n_classes, committee = int(max(y)) + 1, Committee([1 / len(y)] * len(y))
    for _ in range(n_rounds):
        tree = fit_tree(X, y, committee.weights, criterion, max_depth)
        wrong = [predict_class(tree, row) != target for row, target in zip(X, y, strict=True)]
        error = weighted_mean(wrong, committee.weights)
        if error >= 1 - 1 / n_classes - TIE:
            break
        if error == 0:
            alpha = math.fsum(committee.alphas) + 1
        else:
            alpha = learning_rate * (math.log((1 - error) / error) + math.log(n_classes - 1)) / 2
        committee.keep(tree, error, alpha)
        committee.weights = reweight(committee.weights, wrong, alpha)
        if error == 0:
            break
    return committee


def relative_losses(residuals: Sequence[float], loss: str) -> list[float]:
    """Each row's loss between 0 and 1, from its residual's fraction of the largest."""
    largest = max(abs(residual) for residual in residuals) or 1.0
    fractions = [abs(residual) / largest for residual in residuals]
    if loss == "exponential":
        return [1 - math.exp(-fraction) for fraction in fractions]
    return [fraction**2 for fraction in fractions] if loss == "square" else fractions


def fit_adaboost_r2(
    X: Sequence[Sequence[float]],
    y: Sequence[float],
    n_rounds: int,
    learning_rate: float = 1.0,
    max_depth: int | None = 3,
    loss: str = "linear",
) -> Committee:
    """Stop before a tree whose mean loss is ½ or more, unless it is the first, or after a perfect one."""
    committee = Committee([1 / len(y)] * len(y))
    for _ in range(n_rounds):
        tree = fit_tree(X, y, committee.weights, "squared_error", max_depth)
        residuals = [target - find_leaf(tree, row).value[0] for row, target in zip(X, y, strict=True)]
        losses = relative_losses(residuals, loss)
        error = weighted_mean(losses, committee.weights)
        if not 0 < error < 0.5:
            if error == 0 or not committee.trees:
                committee.keep(tree, error, math.fsum(committee.alphas) + 1)
            break
        alpha = learning_rate * math.log((1 - error) / error)
        committee.keep(tree, error, alpha)
        weights = [u * math.exp(-alpha * (1 - each)) for u, each in zip(committee.weights, losses, strict=True)]
        total = math.fsum(weights)
        committee.weights = [weight / total for weight in weights]
    return committee
