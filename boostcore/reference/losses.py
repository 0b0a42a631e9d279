"""Losses of one row. `scores` has one entry, or one for each of three or more classes, or of several quantiles."""

import math
from typing import NamedTuple

from boostcore.reference.leaves import huber_minimiser, quantile

LOG_LINK = ("poisson", "gamma", "tweedie")
LOSSES = ("squared_error", "absolute_error", "huber", "quantile", *LOG_LINK, "log_loss", "exponential", "hinge")


class Options(NamedTuple):
    quantile: tuple[float, ...] = (0.5,)
    huber_delta: float = 1.0
    tweedie_power: float = 1.5
    # As trees take the derivatives: a quantile's gradient is 0 at a tie, and a deviance's hessian is the expected one.
    for_boosting: bool = False


DEFAULTS = Options()


def probabilities(scores: list[float]) -> list[float]:
    """Of every class. One score is the log odds of the second of two."""
    scores = [0.0, *scores] if len(scores) == 1 else scores
    highest = max(scores)
    odds = [math.exp(score - highest) for score in scores]
    total = sum(odds)
    return [each / total for each in odds]


def signs(target: float, n_scores: int) -> list[float]:
    """+1 for the score of the row's own class, and −1 for the others."""
    return [2 * target - 1] if n_scores == 1 else [1.0 if k == target else -1.0 for k in range(n_scores)]


def power_of(loss: str, options: Options) -> float:
    return {"poisson": 1.0, "gamma": 2.0}.get(loss, options.tweedie_power)


def half_deviance(target: float, mean: float, power: float) -> float:
    if power == 1:
        return (target * math.log(target / mean) if target else 0.0) - target + mean
    if power == 2:
        return math.log(mean / target) + target / mean - 1
    one, two = 1 - power, 2 - power
    return target**two / (one * two) - target * mean**one / one + mean**two / two


def value(loss: str, target: float, scores: list[float], options: Options = DEFAULTS) -> float:
    if loss == "squared_error":
        return (scores[0] - target) ** 2 / 2
    if loss == "log_loss":
        return -math.log(probabilities(scores)[int(target)])
    if loss == "absolute_error":
        return abs(scores[0] - target)
    if loss == "huber":
        size, delta = abs(scores[0] - target), options.huber_delta
        return size**2 / 2 if size <= delta else delta * (size - delta / 2)
    if loss == "quantile":
        pairs = zip(options.quantile, scores, strict=True)
        return sum((target - score) * (level if target >= score else level - 1) for level, score in pairs)
    if loss in LOG_LINK:
        return half_deviance(target, math.exp(scores[0]), power_of(loss, options))
    margins = [sign * score for sign, score in zip(signs(target, len(scores)), scores, strict=True)]
    return math.exp(-margins[0]) if loss == "exponential" else sum(max(1 - margin, 0.0) for margin in margins)


def derivatives(
    loss: str, target: float, scores: list[float], options: Options = DEFAULTS
) -> list[tuple[float, float]]:
    """The gradient and the hessian for each score. A loss with straight pieces has 1 in place of a hessian."""
    if loss == "squared_error":
        return [(scores[0] - target, 1.0)]
    if loss == "absolute_error":
        return [(float((scores[0] > target) - (scores[0] < target)), 1.0)]
    if loss == "huber":
        return [(min(max(scores[0] - target, -options.huber_delta), options.huber_delta), 1.0)]
    if loss == "quantile":
        pairs = zip(options.quantile, scores, strict=True)
        return [
            (0.0 if options.for_boosting and score == target else (score > target) - level, 1.0)
            for level, score in pairs
        ]
    if loss in LOG_LINK:
        mean, power = math.exp(scores[0]), power_of(loss, options)
        observed, expected = target * mean ** (1 - power), mean ** (2 - power)
        hessian = expected if options.for_boosting else (2 - power) * expected - (1 - power) * observed
        return [(expected - observed, hessian)]
    if loss == "exponential":
        size = value(loss, target, scores)
        return [(-signs(target, 1)[0] * size, size)]
    if loss == "hinge":
        pairs = zip(signs(target, len(scores)), scores, strict=True)
        return [(-sign if sign * score < 1 else 0.0, 1.0) for sign, score in pairs]
    chances = probabilities(scores)
    if len(scores) == 1:
        return [(-chances[0] if target else chances[1], chances[0] * chances[1])]
    damping = len(scores) / (len(scores) - 1)
    return [(chance - (k == target), damping * chance * (1 - chance)) for k, chance in enumerate(chances)]


def best_constant(loss: str, targets: list[float], weights: list[float], options: Options = DEFAULTS) -> list[float]:
    rows, total_weight = list(zip(targets, weights, strict=True)), math.fsum(weights)
    if loss == "squared_error" or loss in LOG_LINK:
        mean = math.fsum(y * w for y, w in rows) / total_weight
        return [math.log(mean) if loss in LOG_LINK else mean]
    if loss == "huber":
        return [huber_minimiser(rows, options.huber_delta)]
    if loss in ("absolute_error", "quantile"):
        return [quantile(rows, level) for level in (options.quantile if loss == "quantile" else (0.5,))]
    totals = [0.0] * (int(max(targets)) + 1)
    for target, weight in rows:
        totals[int(target)] += weight
    if loss == "hinge":
        # Not the minimiser, which is a kink where the larger class gives no gradient.
        return [0.0] * (1 if len(totals) == 2 else len(totals))
    if len(totals) == 2:
        return [math.log(totals[1] / totals[0]) / (2 if loss == "exponential" else 1)]
    return [math.log(total / sum(totals)) for total in totals]


def max_step(loss: str) -> float:
    if loss == "log_loss":
        return 2.0
    return 1.0 if loss in (*LOG_LINK, "exponential", "hinge") else math.inf
