"""Races `boostcore.dask` against `xgboost.dask` on a local cluster of two workers, with one thread each.

The rows are on the workers before the clock starts, and binning is included. Ratios are taken turn by turn.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import dask.array
import distributed
import numpy as np
import xgboost.dask

import boostcore.dask
from bench.contenders import PINNED, XGBOOST_PINNED
from bench.workloads import generated_splits
from boostcore.dask.communicators import ClientCommunicator

N_WORKERS, N_PARTITIONS = 2, 4
# A fit returns a function that predicts probabilities, and what it sent.
Fit = Callable[..., tuple[Callable[[np.ndarray], np.ndarray], str]]


def ours(split_subsample: Any) -> Fit:
    def fit(client: distributed.Client, X: Any, y: Any, n_rounds: int) -> Any:
        params = PINNED | {"split_subsample": split_subsample, "n_estimators": n_rounds}
        with mock.patch.object(
            ClientCommunicator, "__enter__", autospec=True, side_effect=ClientCommunicator.__enter__
        ) as enter:
            model = boostcore.dask.train(client, X, y, loss="log_loss", **params)
        (comm,) = enter.call_args.args
        return model.predict, f"{comm.n_round_trips / n_rounds:.1f} | {comm.n_bytes / n_rounds / 1e6:.1f}"

    return fit


def theirs(client: distributed.Client, X: Any, y: Any, n_rounds: int) -> Any:
    with xgboost.config_context(verbosity=0):
        data = xgboost.dask.DaskQuantileDMatrix(client, X, y, max_bin=XGBOOST_PINNED["max_bin"])
        booster = xgboost.dask.train(client, XGBOOST_PINNED, data, num_boost_round=n_rounds)["booster"]
    return booster.inplace_predict, " | "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    (work,) = generated_splits(arguments.rows, 28)
    fits: dict[str, Fit] = {"xgboost.dask": theirs, "boostcore": ours(1.0), 'split_subsample="auto"': ours("auto")}
    seconds, notes = {name: list[float]() for name in fits}, {}
    options = {"n_workers": N_WORKERS, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        X, y = (deal_out(client, each) for each in (work.X_train, work.y_train))
        for fit in fits.values():  # so that the workers have imported everything
            fit(client, X, y, 1)
        for _ in range(arguments.turns):
            for name, fit in fits.items():
                started = time.perf_counter()
                predict, traffic = fit(client, X, y, PINNED["n_estimators"])
                seconds[name].append(time.perf_counter() - started)
                chance = predict(work.X_test)
                notes[name] = f"{work.test_loss(np.column_stack([1 - chance, chance])):.5f} | {traffic}"
    print("| | fit, s | times as fast | test loss | round trips a tree | MB a tree |\n" + "|---" * 6 + "|")
    for name, own in seconds.items():
        ratio = statistics.median(np.divide(seconds["xgboost.dask"], own))
        print(f"| {name} | {statistics.median(own):.2f} | {ratio:.2f} | {notes[name]} |")


def deal_out(client: distributed.Client, rows: np.ndarray) -> dask.array.Array:
    """Give every worker the same number of rows."""
    workers, parts = sorted(client.nthreads()), np.array_split(rows, N_PARTITIONS)
    sent = [client.scatter(part, workers=[workers[i % N_WORKERS]]) for i, part in enumerate(parts)]
    blocks = [dask.array.from_delayed(each, part.shape, part.dtype) for each, part in zip(sent, parts, strict=True)]
    distributed.wait(array := dask.array.concatenate(blocks).persist())
    return array


if __name__ == "__main__":
    main()
