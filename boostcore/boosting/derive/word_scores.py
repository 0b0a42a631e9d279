"""Learns a linear score of a text's words: a ridge regression on a sample of the rows, by conjugate gradients."""

from collections.abc import Callable

import numpy as np

from boostcore.boosting.derive.source import Learnt, Source
from boostcore.data.rows.details import Texts
from boostcore.data.text.words import Bags
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.recipes import Recipe
from boostcore.derived.word_sums import credit_words, score_cells

_SAMPLED_ROWS = 2**17
_RIDGE, _N_STEPS = 1.0, 20


def learn_words(recipe: Recipe, source: Source) -> Learnt:
    texts, folds = source.rows.details.texts[recipe.inputs[0]], source.folds
    own, shard = source.sample(_SAMPLED_ROWS)
    sampled = Texts(texts.corpus, texts.cell_of_row[own]).gathered(shard)
    per_row = [source.residuals[recipe.output], source.weights[recipe.output], folds.of_row]
    residuals, weights, fold_of_row = (shard.gather(each[own]) for each in per_row)

    def solve() -> np.ndarray:
        is_seen = np.ascontiguousarray(folds.sees.T[fold_of_row])
        n_words = len(texts.corpus.vocabulary)
        return _ridge(_bags_by_row(sampled), n_words, is_seen * residuals[:, None], is_seen * weights[:, None])

    by_word = source.comm.broadcast(solve() if source.comm.is_root else np.empty(0)) * source.step_units[recipe.output]
    feature = DerivedFeature(recipe, vocabulary=texts.corpus.vocabulary, values=by_word[:, -1].copy())
    return Learnt(feature, score_cells(texts.corpus.bags, by_word)[texts.cell_of_row, folds.of_row])


def _bags_by_row(texts: Texts) -> Bags:
    """The order of the cells depends on the container, and so would sums that were taken in it."""
    starts, words = texts.corpus.bags
    firsts, lengths = starts[texts.cell_of_row], np.diff(starts)[texts.cell_of_row]
    new_starts = np.append(0, np.cumsum(lengths))
    return Bags(new_starts, words[np.repeat(firsts - new_starts[:-1], lengths) + np.arange(new_starts[-1])])


def _ridge(bags: Bags, n_words: int, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return coefficients by word. Each column of the arguments, and of the result, is a regression of its own."""

    def multiply(coefficients: np.ndarray) -> np.ndarray:
        return credit_words(bags, weights * score_cells(bags, coefficients), n_words) + _RIDGE * coefficients

    lengths = np.sqrt(np.maximum(np.diff(bags.starts), 1))[:, None]
    diagonal = credit_words(bags, weights / lengths, n_words) + _RIDGE
    return _conjugate_gradients(multiply, credit_words(bags, residuals, n_words), diagonal)


def _conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], sides: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    tiny = np.finfo(float).tiny
    solution, remainder, direction = np.zeros_like(sides), sides.copy(), sides / diagonal
    size = (remainder * direction).sum(axis=0)
    for _ in range(_N_STEPS):
        moved = multiply(direction)
        step = size / np.maximum((direction * moved).sum(axis=0), tiny)
        solution += step * direction
        remainder -= step * moved
        scaled = remainder / diagonal
        size, last_size = (remainder * scaled).sum(axis=0), size
        direction = scaled + size / np.maximum(last_size, tiny) * direction
    return solution
