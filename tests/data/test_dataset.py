import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore import Dataset

X = pd.DataFrame({"a": np.arange(120) % 5 * 1.0, "b": list("xyz") * 40})
y = X["a"].to_numpy() + np.random.default_rng(0).normal(size=120)
WEIGHTS = np.arange(120) % 7


def train(data, **params):
    return boostcore.train(data, loss="squared_error", n_estimators=5, early_stopping=False, **params)


def assert_same_fit(data, other):
    assert_array_equal(train(data).predict(X), train(other).predict(X))


@pytest.mark.parametrize("rows", [slice(20, 100), np.arange(120) % 4 > 0, [*range(60), *range(-30, 30)]])
def test_a_subset_is_the_dataset_of_those_rows(rows):
    subset = Dataset(X, y, sample_weight=WEIGHTS).subset(rows)
    assert len(subset) == len(y[rows])
    assert_same_fit(subset, Dataset(X.iloc[rows], y[rows], sample_weight=WEIGHTS[rows]))
    assert_same_fit(subset.with_target(-y[rows]), Dataset(X.iloc[rows], -y[rows], sample_weight=WEIGHTS[rows]))


@pytest.mark.parametrize("rows", [[120], [], [True], [0.5], [0, 7], [[1, 2]], 3, True])
def test_a_subset_must_pick_rows_that_have_a_weight(rows):
    with pytest.raises(ValueError, match="rows must pick"):
        Dataset(X, y, sample_weight=WEIGHTS).subset(rows)


def test_a_dataset_pickles_and_outlives_changes_to_its_input():
    table, target, weights = X.copy(), y.copy(), WEIGHTS * 1.0
    data = Dataset(table, target, sample_weight=weights)
    table.loc[:, "a"], target[:], weights[:] = 0.0, 0, 1
    assert_same_fit(pickle.loads(pickle.dumps(data)), Dataset(X, y, sample_weight=WEIGHTS))


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y, weights: (X, y, weights),
        lambda X, y, weights: Dataset(X[["b", "a"]], y, sample_weight=weights, max_bins=2),
        lambda X, y, weights: copy.copy(Dataset(X, y, sample_weight=weights)),
        lambda X, y, weights: Dataset(X[::-1], y[::-1], sample_weight=weights[::-1]).subset(slice(None, None, -1)),
    ],
)
def test_validation_rows_take_the_training_bins(make):
    other = X.assign(a=X["a"] * 0.7, b=list("wzy") * 40)
    model = train(Dataset(X, y), validation=make(other, y, WEIGHTS))
    expected = np.average((model.predict(other) - y) ** 2, weights=WEIGHTS)
    assert_allclose(model.history["validation_squared_error"][-1], expected)


def test_validation_that_has_lost_its_values_is_an_error():
    with pytest.raises(ValueError, match=r"Pass validation=\(X, y\)"):
        train(Dataset(X, y), validation=pickle.loads(pickle.dumps(Dataset(X[:3], y[:3]))))


@pytest.mark.parametrize("params", [{"max_bins": 9}, {"max_categories": 2}, {"categorical_features": ["a"]}])
def test_a_parameter_may_not_contradict_the_binning(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}=.* is not how the Dataset was binned"):
        train(Dataset(X, y), **params)
