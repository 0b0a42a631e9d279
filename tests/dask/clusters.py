"""Local clusters, and what it means for two fits to agree."""

import pickle

import distributed


def start_cluster(n_workers, processes, protocol="tcp://"):
    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50, "threads_per_worker": 1}
    options |= {"host": "127.0.0.1"} if protocol == "tcp://" else {}
    return distributed.LocalCluster(n_workers=n_workers, processes=processes, protocol=protocol, **options)


def assert_same(model, expected):
    assert model.history == expected.history
    assert pickle.dumps(model) == pickle.dumps(expected)
