"""Losses of one row. `scores` has one entry, or one for each of three or more classes."""

import math


def probabilities(scores: list[float]) -> list[float]:
    """Of every class. One score is the log odds of the second of two."""
    scores = [0.0, *scores] if len(scores) == 1 else scores
    highest = max(scores)
    shares = [math.exp(score - highest) for score in scores]
    total = sum(shares)
    return [share / total for share in shares]


def value(loss: str, target: float, scores: list[float]) -> float:
    if loss == "squared_error":
        return (scores[0] - target) ** 2 / 2
    return -math.log(probabilities(scores)[int(target)])


def derivatives(loss: str, target: float, scores: list[float]) -> list[tuple[float, float]]:
    """The gradient and the hessian for each score."""
    if loss == "squared_error":
        return [(scores[0] - target, 1.0)]
    chances = probabilities(scores)
    if len(scores) == 1:
        return [(-chances[0] if target else chances[1], chances[0] * chances[1])]
    damping = len(scores) / (len(scores) - 1)
    return [(chance - (k == target), damping * chance * (1 - chance)) for k, chance in enumerate(chances)]


def best_constant(loss: str, targets: list[float], weights: list[float]) -> list[float]:
    if loss == "squared_error":
        return [math.fsum(y * w for y, w in zip(targets, weights, strict=True)) / math.fsum(weights)]
    totals = [0.0] * (int(max(targets)) + 1)
    for target, weight in zip(targets, weights, strict=True):
        totals[int(target)] += weight
    if len(totals) == 2:
        return [math.log(totals[1] / totals[0])]
    return [math.log(total / sum(totals)) for total in totals]


def max_step(loss: str) -> float:
    return math.inf if loss == "squared_error" else 2.0
