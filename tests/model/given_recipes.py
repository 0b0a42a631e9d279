"""Models with the derived features that a test names, whatever a search would have chosen."""

from unittest import mock

import numpy as np
import pandas as pd

import boostcore
from boostcore.boosting.derive import planning
from boostcore.derived.formulas import Part
from boostcore.derived.recipes import FAMILIES, Key, Recipe

WORDS = [f"word{number}" for number in range(40)]


def recipe(method, *keys, output=0):
    """A key is a position, or the arguments of a `Key`."""
    return Recipe(method, tuple(Key(key) if isinstance(key, int) else Key(*key) for key in keys), output)


def searching_finds(recipes):
    return mock.patch.object(planning, "search_recipes", return_value=tuple(recipes))


def fit(X, y, recipes, **params):
    settings = {"loss": "squared_error", "n_estimators": 60, "learning_rate": 0.2, "growth": "symmetric", "n_jobs": 1}
    with searching_finds(recipes):
        return boostcore.train(boostcore.Dataset(X, y), derived_features=list(FAMILIES), **settings | params)


def orders(n_rows=1500, seed=0):
    """Return a table with every kind of input, some of it missing, and a target that depends on them all."""
    rng = np.random.default_rng(seed)
    placed = pd.Series(pd.Timestamp("1968-06-01") + pd.to_timedelta(rng.integers(0, 4 * 365 * 86400, n_rows), "s"))
    days, shop, words = rng.integers(0, 30, n_rows), rng.geometric(0.04, n_rows), rng.integers(0, 40, (n_rows, 5))
    price, weight = rng.normal(size=n_rows), rng.integers(-3, 9, n_rows) / 2
    X = pd.DataFrame(
        {
            "price": price,
            "weight": weight,
            "shop": [f"shop{number}" for number in shop],
            "size": pd.Categorical.from_codes(rng.integers(0, 3, n_rows), ["S", "M", "L"], ordered=True),
            "placed": placed,
            "sent": placed + pd.to_timedelta(days, "D"),
            "note": [" ".join(WORDS[word] for word in row) for row in words],
        }
    )
    y = price * weight + price + shop % 3 + days / 10 + 2 * (words == 0).any(axis=1) + X["size"].cat.codes
    y += placed.dt.hour / 8 + placed.dt.day_of_week / 2 + placed.dt.day / 10 + placed.dt.month / 4
    return X.mask(rng.random(X.shape) < 0.03), y.to_numpy()


PRICE, WEIGHT, SHOP, SIZE, PLACED, SENT, NOTE = range(7)
RECIPES = {
    "calendar": [
        *(recipe("date_part", (PLACED, part)) for part in (Part.HOUR, Part.WEEKDAY, Part.DAY, Part.MONTH)),
        recipe("days_between", (SENT, Part.DAYS), (PLACED, Part.DAYS)),
    ],
    "words": [recipe("free_text", NOTE)],
    "counts": [recipe("count", SHOP)],
    "projections": [recipe("linear", PRICE, WEIGHT), recipe("spline", PRICE, WEIGHT, SHOP, SIZE)],
    "arithmetic": [
        recipe(method, PRICE, WEIGHT)
        for method in ("sum", "difference", "product", "ratio", "scaled_sum", "scaled_difference")
    ],
    "group_means": [recipe("deviation", PRICE, SHOP)],
    "crosses": [
        recipe("cross", WEIGHT),
        recipe("cross", (PRICE, Part.PLACE, 16), SHOP),
        recipe("cross", SIZE, (PLACED, Part.HOUR), (PLACED, Part.WEEKDAY)),
        recipe("cross", (PLACED, Part.DAY), (PLACED, Part.MONTH)),
    ],
}
ALL_RECIPES = [each for family in RECIPES.values() for each in family]
