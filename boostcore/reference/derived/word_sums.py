"""The two products with a matrix of bags of words. A bag lists its words' numbers, and has 1 / √n for each of its n."""

import math


def score_cells(bags: list[list[int]], weights: list[float]) -> list[float]:
    """Given a weight for each word, return a score for each bag."""
    scores = []
    for bag in bags:
        total = 0.0
        for word in bag:
            total += weights[word]
        scores.append(total / math.sqrt(len(bag) or 1))
    return scores


def credit_words(bags: list[list[int]], amounts: list[float], n_words: int) -> list[float]:
    """Given an amount for each bag, return a total for each word."""
    totals = [0.0] * n_words
    for bag, amount in zip(bags, amounts, strict=True):
        for word in bag:
            totals[word] += amount / math.sqrt(len(bag))
    return totals
