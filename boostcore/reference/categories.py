"""Target statistics, which order the categories of a column that has many."""

import math

from boostcore.reference.binning import bin_value, choose_thresholds
from boostcore.reference.randomness import FOLDS, stream_key, uniform
from boostcore.reference.trees import MISSING, Sums

N_FOLDS = 5


def rank_categories(
    codes: list[int], gradients: list[float], hessians: list[float], max_bins: int, seed: int
) -> tuple[list[int], dict[int, int]]:
    """Return each training row's bin, from the other folds, and each code's bin, from all the rows."""
    key, prior = stream_key(seed, FOLDS, 0), 20 * math.fsum(hessians) / len(hessians)
    folds = [int(uniform(key, row) * N_FOLDS) for row in range(len(codes))]

    def steps_without(fold: int | None) -> dict[int, float]:
        sums = {MISSING: Sums()}
        for row, code in enumerate(codes):
            if folds[row] != fold:
                sums[code] = sums.get(code, Sums()).plus(Sums(gradients[row], hessians[row], 1))
        return {code: -each.gradient / (each.hessian + prior) for code, each in sums.items()}

    tables = [steps_without(fold) for fold in range(N_FOLDS)]
    steps = [tables[fold].get(code, tables[fold][MISSING]) for code, fold in zip(codes, folds, strict=True)]
    thresholds = choose_thresholds(steps, max_bins)
    bin_of_code = {code: bin_value(step, thresholds) for code, step in steps_without(None).items()}
    return [bin_value(step, thresholds) for step in steps], bin_of_code
