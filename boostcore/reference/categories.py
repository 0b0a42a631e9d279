"""The columns that stand for a feature of many categories: groupings of their identity, and a target statistic."""

import math
from collections import Counter

from boostcore.reference.binning import bin_value, choose_thresholds
from boostcore.reference.randomness import FOLDS, stream_key, uniform
from boostcore.reference.trees import MISSING, Sums

N_FOLDS = 5

Derivatives = tuple[list[float], list[float]]
# The bin of each code. One that it lacks takes the missing code's.
Grouping = dict[int, int]


def identity_groupings(codes: list[int]) -> list[Grouping]:
    """Rank the categories of three rows or more by their rows, and group them by run and by digit if need be."""
    counts = Counter(codes)
    ranked = sorted((code for code in counts if code != MISSING and counts[code] >= 3), key=lambda c: (-counts[c], c))
    by_rank = [list(range(len(ranked)))]
    if len(ranked) > 255:
        n_rows, rows_before, places = sum(counts[code] for code in ranked), 0, []
        for rank, code in enumerate(ranked):
            places.append(int((rows_before / n_rows + rank / len(ranked)) / 2 * 255))
            rows_before += counts[code]
        run_of_place = {place: run for run, place in enumerate(sorted(set(places)))}
        by_rank = [[run_of_place[place] for place in places], [rank % 255 for rank in range(len(ranked))]]
        if max(Counter(places).values()) > 255:
            by_rank.append([(rank + rank // 255) % 255 for rank in range(len(ranked))])
    return [{MISSING: 0} | {code: group + 1 for code, group in zip(ranked, groups, strict=True)} for groups in by_rank]


def without_singletons(codes: list[int]) -> list[int]:
    counts = Counter(codes)
    return [code if counts[code] > 1 else MISSING for code in codes]


def sums_by_code(codes: list[int], derivatives: Derivatives, rows: list[int]) -> dict[int, Sums]:
    sums: dict[int, Sums] = {}
    for row in rows:
        sums[codes[row]] = sums.get(codes[row], Sums()).plus(Sums(derivatives[0][row], derivatives[1][row], 1))
    return sums


def prior_rows(codes: list[int], by_output: list[Derivatives]) -> float | None:
    """The variance within categories over that between them, or None if the latter may well be 0."""
    counts, n_rows = Counter(codes), len(codes)
    between_freedom, within_freedom = len(counts) - 1, n_rows - len(counts)
    if not between_freedom or not within_freedom:
        return None
    ratios = []
    for gradients, hessians in by_output:
        sums = sums_by_code(codes, (gradients, hessians), list(range(n_rows)))
        total = n_rows * sum(gradient**2 for gradient in gradients) / sum(hessians)
        between = sum(each.gradient**2 / each.hessian for each in sums.values())
        ratios += [between / between_freedom / max(total - between, 1e-9 * total) * within_freedom] if total else []
    excess = sum(ratios) / max(len(ratios), 1) - 1
    if excess < 2 * math.sqrt(2 / between_freedom + 2 / within_freedom):
        return None
    return (n_rows - sum(count**2 for count in counts.values()) / n_rows) / between_freedom / excess


def order_categories(
    codes: list[int], derivatives: Derivatives, prior: float, max_bins: int, seed: int
) -> tuple[Grouping, list[int]]:
    """Return each code's bin, from all the rows, and each training row's bin, from the other folds."""
    key, prior_hessian = stream_key(seed, FOLDS, 0), prior * math.fsum(derivatives[1]) / len(codes)
    folds = [int(uniform(key, row) * N_FOLDS) for row in range(len(codes))]

    def steps_without(fold: int | None) -> dict[int, float]:
        sums = sums_by_code(codes, derivatives, [row for row in range(len(codes)) if folds[row] != fold])
        return {MISSING: 0.0} | {code: -each.gradient / (each.hessian + prior_hessian) for code, each in sums.items()}

    steps, tables = steps_without(None), [steps_without(fold) for fold in range(N_FOLDS)]
    thresholds = choose_thresholds([steps[code] for code in codes], max_bins)
    row_steps = [tables[fold].get(code, tables[fold][MISSING]) for code, fold in zip(codes, folds, strict=True)]
    grouping = {code: bin_value(step, thresholds) for code, step in steps.items()}
    return grouping, [bin_value(step, thresholds) for step in row_steps]
