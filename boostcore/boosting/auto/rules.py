"""What "auto" means. `docs/defaults.md` gives these rules in words, with the reasons."""

import copy
import math
from typing import Any

from boostcore.boosting.auto.effort import EFFORTS
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.limits import FEW_CATEGORIES, MAX_LISTED_ROWS
from boostcore.trees.symmetric.level_search import MAX_SYMMETRIC_DEPTH

PLAIN_ROUNDS, PLAIN_RATE = 100, 0.1
MAX_ROUNDS = 10_000
# Fewer rows than this cannot spare any to choose by.
MIN_TUNED_ROWS = 50
# From this many rows on, rounds are dear enough that the defaults take fewer and longer steps.
MANY_ROWS = 100_000
# Best-first trees of many leaves pay off sooner.
_MANY_ROWS_BEST_FIRST = 50_000
# Each seed has its own scores and buffers for every row, which beyond this cost more memory than they are worth.
_MAX_AVERAGED_ROWS = 1_000_000

_MIN_HESSIAN = 1e-3
_SAMPLED_ROWS_PER_LEAF = 5000
_SYMMETRIC_SAMPLE_SCALE, _LARGE_TREE_SAMPLE_SCALE = 25_000, 64_000
_LARGE_TREE_LEAVES, _LARGE_TREE_RIDGE_ROWS = 255, 50
_MIN_SPARSE_COLUMNS, _MAX_SPARSE_FRACTION = 200, 0.05


def resolve_auto(given: TrainingParameters, problem: BoostingProblem) -> TrainingParameters:
    """Replace each "auto" by a value that suits the data and whatever else is given. `early_stopping` must be settled.

    Where pilots are to choose the number of rounds or the learning rate, those stay "auto", and so may
    `category_penalty`.
    """
    params, n_rows = copy.copy(given), problem.n_rows
    if given.n_estimators == "auto" and not can_be_scored(given, problem):
        raise ValueError("A custom loss needs a whole number for n_estimators, or metrics to choose one by.")
    tuned = n_rows >= MIN_TUNED_ROWS or problem.loss.always_needs_pilots
    params.n_seeds = count_seeds(given, problem)
    if given.early_stopping and given.n_estimators == "auto":
        _choose(params, n_estimators=MAX_ROUNDS * params.n_seeds, learning_rate=stopping_rate(problem))
    if not (tuned and can_be_scored(given, problem) and problem.earlier is None):
        _choose(params, n_estimators=PLAIN_ROUNDS * params.n_seeds, learning_rate=PLAIN_RATE)
    _choose(params, n_iter_no_change=(50 if tuned else 20) * params.n_seeds, subsample=1.0)
    _choose(params, min_hessian_leaf=_MIN_HESSIAN * _hessian_unit(problem))
    wants_noise = given.split_noise not in ("auto", 0)
    if params.growth == "auto":
        symmetric = wants_noise or (tuned and _suits_symmetric_trees(params, problem))
        params.growth = "symmetric" if symmetric else "best_first"
    elif params.growth == "mixed" and problem.loss.link.couples_outputs:
        raise ValueError(
            'growth="mixed" needs two classes: with more, the two growths have different numbers of trees.'
        )
    elif wants_noise and params.growth == "best_first":
        raise ValueError(f'split_noise={given.split_noise} needs growth="symmetric". Set it to 0 for other trees.')

    if params.growth == "best_first":
        _choose_for_best_first_trees(params, problem)
    else:  # a mixture has the parameters of its symmetric member
        _choose_for_symmetric_trees(params, problem)
    if tuned or params.growth != "best_first":
        _choose(params, max_features=_column_fraction(problem, 0.7))
        if params.l2_regularization == "auto":
            params.l2_regularization = _ridge(problem) * _times_repeated(problem)
    _choose(params, min_samples_leaf=min(max(n_rows // 20, 1), 20), split_noise=0.0)
    _choose(params, l2_regularization=0.0, max_features=1.0)
    if params.category_penalty == "auto":
        has_pilots = "auto" in (params.n_estimators, params.learning_rate)
        if not has_pilots or has_large_trees(params, problem):  # on which a second pilot would cost too much
            params.category_penalty = full_category_penalty(problem)
    if params.split_subsample == "auto":
        params.split_subsample = _split_subsample(params, problem)
    return params


def count_seeds(given: TrainingParameters, problem: BoostingProblem) -> int:
    """Return what `n_seeds` comes to. Where the rounds or the time are limited, one fit gets further than several."""
    if given.n_seeds != "auto":
        return int(given.n_seeds)
    is_open = given.n_estimators == given.learning_rate == "auto" and not given.early_stopping
    suits = is_open and given.max_time is None and MIN_TUNED_ROWS <= problem.n_rows <= _MAX_AVERAGED_ROWS
    return EFFORTS[given.effort].n_seeds if suits else 1


def rounds_per_seed(params: TrainingParameters) -> int:
    """`n_estimators` and `n_seeds` must be settled."""
    return math.ceil(params.n_estimators / params.n_seeds)


def can_be_scored(params: TrainingParameters, problem: BoostingProblem) -> bool:
    return not problem.loss.is_custom or bool(params.metrics)


def has_large_trees(params: TrainingParameters, problem: BoostingProblem) -> bool:
    """Whether both the table and its trees are large. Such a fit takes fewer and longer steps."""
    return _most_leaves(params, problem) >= _LARGE_TREE_LEAVES and _is_large(problem, params.growth)


def _most_leaves(params: TrainingParameters, problem: BoostingProblem) -> int:
    return min(params.max_leaf_nodes or problem.n_rows, 2 ** min(params.max_depth or 62, 62))


def _is_large(problem: BoostingProblem, growth: str) -> bool:
    """Copies add nothing to a table's size, and neither do the rows that a rare class or some outliers outweigh."""
    many = _MANY_ROWS_BEST_FIRST if growth == "best_first" else MANY_ROWS
    return problem.n_rows >= many and problem.first_derivatives().effective_rows / _times_repeated(problem) >= many / 2


def guard_against_noise(
    params: TrainingParameters, given: TrainingParameters, problem: BoostingProblem
) -> TrainingParameters:
    """Adjust large best-first trees for a table on which noise, and not the number of rounds, limits the fit."""
    if params.growth != "best_first" or not has_large_trees(params, problem):
        return params
    params = copy.copy(params)
    if given.split_subsample == "auto":
        params.split_subsample = min(params.split_subsample, _thin_sample(params, problem, _LARGE_TREE_SAMPLE_SCALE))
    if given.category_penalty == "auto" and problem.most_categories > FEW_CATEGORIES:
        # The price is what a set gains by chance on average, but a large tree takes the luckiest of thousands.
        params.category_penalty = 2 * full_category_penalty(problem)
    return params


def full_category_penalty(problem: BoostingProblem) -> float:
    return _times_repeated(problem) if problem.most_categories > 2 else 1.0


def _times_repeated(problem: BoostingProblem) -> float:
    """The rows for each different row. Chance gains that many times more than it would without copies."""
    if (copies := problem.copies()) is None:
        return 1.0
    return problem.n_rows / (int(problem.training.comm.allreduce_max(copies.max(initial=0))) + 1)


def stopping_rate(problem: BoostingProblem) -> float:
    """The learning rate of a fit whose rounds are chosen as it goes."""
    return 0.05 if MIN_TUNED_ROWS <= problem.n_rows < MANY_ROWS else PLAIN_RATE


def longest_rate(n_rounds: int) -> float:
    """For a given number of rounds. Longer steps lose more accuracy than their greater reach gains."""
    return min(3 / math.sqrt(n_rounds), 0.5)


def suit_to_given_rounds(
    piloted: TrainingParameters, given: TrainingParameters, problem: BoostingProblem, warm_start: bool
) -> TrainingParameters:
    """Adjust what the pilots chose for a fit whose `n_estimators` is given."""
    params = copy.copy(piloted)
    if params.early_stopping:  # the rounds are then only the most, and need not all be used
        params.learning_rate = max(params.learning_rate, stopping_rate(problem))
    if warm_start:  # the rate must also suit the rounds that are to come
        params.learning_rate = min(params.learning_rate, PLAIN_RATE)
    # Where the rounds end before the table is learnt, each tree must count, and needs less guard against noise.
    if params.learning_rate == longest_rate(rounds_per_seed(params)) and params.growth == "symmetric":
        if given.split_noise == "auto":
            params.split_noise = 0.0
        if given.split_subsample == "auto":
            params.split_subsample = min(2 * params.split_subsample, 1.0)
    return params


def _choose(params: TrainingParameters, **values: Any) -> None:
    for name, value in values.items():
        if getattr(params, name) == "auto":
            setattr(params, name, value)


def _suits_symmetric_trees(params: TrainingParameters, problem: BoostingProblem) -> bool:
    if params.max_leaf_nodes != "auto" or (params.max_depth or 0) > MAX_SYMMETRIC_DEPTH:
        return False
    if problem.n_rows > MAX_LISTED_ROWS or _takes_few_long_steps(params):
        return False
    return params.leaf_update == "newton" and not is_sparse(problem)


def is_sparse(problem: BoostingProblem) -> bool:
    columns = problem.training.columns
    return columns.n_columns >= _MIN_SPARSE_COLUMNS and columns.density(problem.training.comm) < _MAX_SPARSE_FRACTION


def _takes_few_long_steps(params: TrainingParameters) -> bool:
    """Each tree must then be a model by itself. A fit of short steps may be continued, and so keeps the usual trees."""
    n_rounds, rate = params.n_estimators, params.learning_rate
    return "auto" not in (n_rounds, rate) and n_rounds < 10 and rate >= 0.5


def _choose_for_symmetric_trees(params: TrainingParameters, problem: BoostingProblem) -> None:
    n_rows, loss = int(problem.n_rows / _times_repeated(problem)), problem.loss
    depth = min(max((n_rows // 56).bit_length() - 1, 6 if loss.link.couples_outputs else 4), 8)
    depth = depth if _is_large(problem, params.growth) else min(depth, EFFORTS[params.effort].max_depth)
    # A leaf that no penalty shrinks, as none does an exact one, needs rows of its own.
    is_shrunk = params.l2_regularization != 0 and loss.exact_leaves() is None
    _choose(
        params,
        max_leaf_nodes=2 ** (params.max_depth or depth),
        min_samples_leaf=1 if is_shrunk else min(max(n_rows // 50, 1), 20),
        split_noise=_times_repeated(problem),
    )


def _choose_for_best_first_trees(params: TrainingParameters, problem: BoostingProblem) -> None:
    """A large table repays many leaves, if those with few rows are shrunk well."""
    takes_newton_steps = params.leaf_update == "newton"
    if params.max_depth is not None:
        _choose(params, max_leaf_nodes=None)
    if params.max_leaf_nodes == "auto":
        # Each leaf of a sparse table keeps a vast histogram.
        wants_many = takes_newton_steps and _is_large(problem, params.growth) and not is_sparse(problem)
        params.max_leaf_nodes = _LARGE_TREE_LEAVES if wants_many else 31
    if (
        takes_newton_steps
        and "auto" in (params.l2_regularization, params.max_features)
        and has_large_trees(params, problem)
    ):
        # A custom loss has no best constant, and its hessians at a score of 0 may be nothing like those of the fit.
        mean_hessian = 0 if problem.loss.is_custom else problem.first_derivatives().mean_hessian
        ridge = max(_LARGE_TREE_RIDGE_ROWS * mean_hessian, _ridge(problem))
        _choose(params, l2_regularization=ridge * _times_repeated(problem), max_features=_column_fraction(problem, 0.5))


def _column_fraction(problem: BoostingProblem, usual: float) -> float:
    return usual if problem.training.columns.n_columns > 3 else 1.0


def _ridge(problem: BoostingProblem) -> float:
    """With more classes, each has less of the hessian."""
    loss = problem.loss
    return 1.5 / max(loss.n_outputs - 1, 1) if loss.link.couples_outputs else 1.5 * _hessian_unit(problem)


def _hessian_unit(problem: BoostingProblem) -> float:
    """Under a log link a row's hessian follows the unit of the target, and so must whatever is set against it."""
    return problem.first_derivatives().mean_hessian if problem.loss.link.is_multiplicative else 1.0


def _split_subsample(params: TrainingParameters, problem: BoostingProblem) -> float:
    n_rows = problem.n_rows
    if params.growth != "best_first":
        if n_rows <= MANY_ROWS:
            return 0.5 if n_rows >= MIN_TUNED_ROWS else 1.0
        return _thin_sample(params, problem, _SYMMETRIC_SAMPLE_SCALE)
    # Small trees still need a good sample to tell the best features from the next best.
    needed = _SAMPLED_ROWS_PER_LEAF * max(_most_leaves(params, problem), 31) / params.subsample
    rate = needed / (problem.first_derivatives().effective_rows if 2 * needed <= n_rows else n_rows)
    return rate if rate <= 0.5 else 1.0


def _thin_sample(params: TrainingParameters, problem: BoostingProblem, scale: int) -> float:
    """A fraction whose rows grow as the root of the table's."""
    return min(math.sqrt(scale / (problem.first_derivatives().effective_rows * params.subsample)), 0.5)
