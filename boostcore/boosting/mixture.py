"""A model may be the mean of several fits, its *members*, which err in different ways.

There is one for each of `n_seeds`. Under mixed growth each seed has two, one of symmetric trees and one of best-first
trees. A member boosts on scores of its own. They take the rounds in turn, and the model holds their trees with the
values divided by their number. Random draws are keyed by the round, so no two members share any.
"""

import dataclasses
import math
from typing import TypeVar

from boostcore.boosting.parameters import BoostingParameters

_Parameters = TypeVar("_Parameters", bound=BoostingParameters)

# A best-first tree of as many leaves fits far more closely, so it takes shorter steps and is held back more.
BEST_FIRST_RATE = 0.45
_PENALTY_FACTOR, _FEATURE_FACTOR, _MIN_LEAF_ROWS = 7, 0.6, 3


def member_parameters(params: _Parameters) -> list[_Parameters]:
    """Return the resolved parameters of each member, seed by seed."""
    return parameters_of_a_seed(params) * params.n_seeds


def parameters_of_a_seed(params: _Parameters) -> list[_Parameters]:
    """Return the resolved parameters of the members that each seed has."""
    if params.growth != "mixed":
        return [params]
    symmetric = dataclasses.replace(params, growth="symmetric")
    best_first = as_best_first(symmetric)
    return [symmetric, dataclasses.replace(best_first, learning_rate=BEST_FIRST_RATE * params.learning_rate)]


def member_of_round(number: int, n_members: int, n_outputs: int) -> int:
    """Every member has one of each `n_members` rounds.

    Trees with vector leaves take the outputs' target statistics in turn too. Where the two cycles share a factor, the
    members' order rotates, or each would only ever see some of the outputs' statistics.
    """
    rotation = number // math.lcm(n_members, n_outputs) % math.gcd(n_members, n_outputs)
    return (number + rotation) % n_members


def as_best_first(symmetric: _Parameters) -> _Parameters:
    """Return the parameters of best-first trees that overfit about as little."""
    max_features = symmetric.max_features
    return dataclasses.replace(
        symmetric,
        growth="best_first",
        split_noise=0.0,
        min_samples_leaf=max(symmetric.min_samples_leaf, _MIN_LEAF_ROWS),
        l2_regularization=_PENALTY_FACTOR * symmetric.l2_regularization,
        max_features=_FEATURE_FACTOR * max_features if isinstance(max_features, float) else max_features,
    )
