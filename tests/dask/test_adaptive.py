import dask.array
import distributed
import numpy as np
import pytest

import boostcore
import boostcore.dask
from tests.dask.clusters import assert_same, start_cluster

X = np.random.default_rng(0).normal(size=(400, 2))
PARAMS = {"loss": "squared_error", "n_estimators": 4}
EXPECTED = boostcore.train(boostcore.Dataset(X, X[:, 0]), **PARAMS)


def test_an_adaptive_cluster_retires_only_the_workers_that_a_fit_does_not_need():
    with start_cluster(3, processes=False) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        holders, plugins = sorted(client.nthreads())[:2], set(cluster.scheduler.plugins)
        halves = [client.scatter(half, workers=[each]) for half, each in zip(np.split(X, 2), holders, strict=True)]
        rows = dask.array.concatenate([dask.array.from_delayed(half, (200, 2), float) for half in halves])
        adaptive = cluster.adapt(minimum=1, interval="1h", wait_count=1)

        def shrink(progress):
            cluster.sync(adaptive.adapt)

        assert_same(boostcore.dask.train(client, rows, rows[:, 0], callbacks=[shrink], **PARAMS), EXPECTED)
        assert sorted(client.nthreads()) == holders
        assert set(cluster.scheduler.plugins) == plugins


def test_a_cluster_that_has_shrunk_to_nothing_trains_and_predicts():
    rows = dask.array.from_array(X, chunks=100)
    with start_cluster(0, processes=False) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        predicted = boostcore.dask.predict(client, EXPECTED, rows)
        assert client.compute(predicted).result() == pytest.approx(EXPECTED.predict(X))
    with start_cluster(0, processes=False) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        model = boostcore.dask.train(client, rows, rows[:, 0], validation=(X, X[:, 0]), **PARAMS)
        assert model.n_rounds == 4
