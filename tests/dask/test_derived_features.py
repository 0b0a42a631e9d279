"""On a cluster, derived features and mixed growth give the model of one process."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import boostcore.dask
from boostcore import Dataset
from tests.dask.clusters import deal_out
from tests.derived.orders import assert_same_bytes, deriving, fit, orders, searching_a_sample

X, Y = orders(1100)
Y = pd.Series(Y)
# Of three workers, the second has only empty partitions.
EDGES = [0, 1, 1, 300, 990, 990, 1100]
SHORT = {"loss": "squared_error", "n_estimators": 2, "learning_rate": 0.5, "max_leaf_nodes": 8}
REPEATED = np.arange(1100) % 400
BY_DATE = X.sort_values("placed").index


def on_cluster(client, X, y, **params):
    return boostcore.dask.train(client, *(deal_out(client, each, EDGES) for each in (X, y)), **SHORT | params)


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        (X.iloc[BY_DATE].reset_index(drop=True), Y[BY_DATE].reset_index(drop=True), {}),
        (X, Y, {"growth": "mixed", "validation": orders(100, seed=1)}),
        (X, (Y // 2).clip(-1, 1), {"loss": "log_loss", "groups": np.arange(1100) % 70}),
        (X, Y, {"cv": TimeSeriesSplit(2)}),
        (X.iloc[REPEATED].reset_index(drop=True), Y[REPEATED].reset_index(drop=True), {"early_stopping": True}),
    ],
    ids=["history", "mixed", "groups", "forward folds", "copies"],
)
def test_every_method_is_learnt_as_in_one_process(client, X, y, params):
    with deriving():
        assert_same_bytes(on_cluster(client, X, y, **params), fit(Dataset(X, y), **SHORT | params))


def test_so_is_every_method_from_samples_of_the_rows_and_on_disk(client, monkeypatch, tmp_path):
    for name in ["projections._SAMPLED_ROWS", "word_scores._SAMPLED_ROWS", "planning._VOCABULARY_ROWS"]:
        monkeypatch.setattr(f"boostcore.boosting.derive.{name}", 600)
    with deriving():
        assert_same_bytes(on_cluster(client, X, Y, cache_dir=tmp_path), fit(Dataset(X, Y), **SHORT))


@pytest.mark.parametrize(("searched_rows", "n_seeds"), [(700, 1), (1100, 1), (700, 2)])
def test_the_search_finds_what_it_does_in_one_process(client, searched_rows, n_seeds):
    with searching_a_sample(searched_rows):
        assert_same_bytes(on_cluster(client, X, Y, n_seeds=n_seeds), fit(Dataset(X, Y), n_seeds=n_seeds, **SHORT))


def test_a_model_goes_on_with_new_rows_and_predicts_as_in_one_process(client):
    with deriving():
        first = fit(Dataset(*orders(500, seed=1, first_shop=30)), **SHORT)
    model = on_cluster(client, X, Y, init_model=first)
    assert_same_bytes(model, fit(Dataset(X, Y), init_model=first, **SHORT))
    predictions = boostcore.dask.predict(client, model, deal_out(client, X, EDGES))
    np.testing.assert_array_equal(client.compute(predictions).result(), model.predict(X))


def test_pilots_and_challengers_keep_in_step_under_a_deadline_that_only_the_client_knows(client):
    params = {"n_estimators": 3, "learning_rate": "auto", "derived_features": False, "max_time": 1000}
    model, expected = on_cluster(client, X, Y, **params), boostcore.train(Dataset(X, Y), **SHORT | params)
    assert model.predict(X).tobytes() == expected.predict(X).tobytes()
