"""Local clusters, and what it means for two fits to agree."""

import itertools
import pickle

import dask
import dask.dataframe
import distributed


def start_cluster(n_workers, processes, protocol="tcp://"):
    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50, "threads_per_worker": 1}
    options |= {"host": "127.0.0.1"} if protocol == "tcp://" else {}
    return distributed.LocalCluster(n_workers=n_workers, processes=processes, protocol=protocol, **options)


def deal_out(client, frame, edges, n_workers=3):
    """Deal uneven and empty partitions out to the workers in turn."""
    workers = itertools.cycle(sorted(client.nthreads())[:n_workers])
    parts = [
        client.scatter(frame[start:stop], workers=[next(workers)], hash=False)
        for start, stop in itertools.pairwise(edges)
    ]
    with dask.config.set({"dataframe.convert-string": False}):
        return dask.dataframe.from_delayed(parts, meta=frame[:0], verify_meta=False)


def assert_same(model, expected):
    assert model.history == expected.history
    assert pickle.dumps(model) == pickle.dumps(expected)
