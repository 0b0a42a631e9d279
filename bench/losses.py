"""Races LightGBM under the other losses, at the pinned settings, on the real tables under BOOSTCORE_DATA.

The two take turns on each of five splits. Losses are means over the splits, and times and their ratios medians.
"""

import os
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

import boostcore
from bench.contenders import PINNED
from bench.race import timed

N_SPLITS, N_THREADS = 5, 2


@dataclass(frozen=True)
class Job:
    table: str
    loss: str
    objective: str
    ours: dict[str, Any] = field(default_factory=dict)
    theirs: dict[str, Any] = field(default_factory=dict)


JOBS = [
    Job("bemtpl97", "poisson", "poisson"),
    Job("bemtpl97", "tweedie", "tweedie"),
    Job("diamonds", "gamma", "gamma"),
    Job("diamonds", "absolute_error", "l1"),
    Job("diamonds", "quantile", "quantile", {"quantile": 0.9}, {"alpha": 0.9}),
    Job("lgbm_rank", "lambdarank", "lambdarank"),
]


def held_out_score(loss: str, test: pd.DataFrame, predicted: np.ndarray) -> float:
    y = test["target"]
    if loss == "lambdarank":
        queries = test.assign(score=predicted, gain=2.0**y - 1).groupby("query")
        return statistics.mean(metrics.ndcg_score([q["gain"]], [q["score"]], k=10) for _, q in queries if len(q) > 1)
    if loss == "quantile":
        return metrics.mean_pinball_loss(y, predicted, alpha=0.9)
    if loss == "absolute_error":
        return metrics.mean_absolute_error(y, predicted)
    return metrics.mean_tweedie_deviance(y, predicted, power={"poisson": 1, "tweedie": 1.5, "gamma": 2}[loss])


def race_once(job: Job, table: pd.DataFrame, seed: int) -> tuple[float, float, float, float]:
    """Return our and their seconds, then our and their score. An exposure is an offset, and queries stay whole."""
    units = pd.factorize(table["query"])[0] if "query" in table else np.arange(len(table))
    trains = np.random.default_rng(seed).permutation(units.max() + 1)[units] < 0.75 * units.max()
    training, test = table[trains], table[~trains]
    features = table.columns.difference(["target", "query", "expo"], sort=False)
    offset, test_offset = (np.log(part["expo"]) if "expo" in part else None for part in (training, test))
    X, y = training[features], training["target"]

    shared: dict[str, Any] = {"objective": job.objective, "n_jobs": N_THREADS, "verbose": -1, **job.theirs}
    if "query" in table:
        ours = boostcore.GradientBoostingRanker(n_jobs=N_THREADS, **PINNED)
        theirs, our_extra = lightgbm.LGBMRanker(**shared), {"query_id": training["query"]}
        their_extra = {"group": training.groupby("query", sort=False).size()}
    else:
        ours = boostcore.GradientBoostingRegressor(loss=job.loss, n_jobs=N_THREADS, **PINNED, **job.ours)
        theirs, our_extra, their_extra = lightgbm.LGBMRegressor(**shared), {"offset": offset}, {}
    if offset is not None:
        # Given initial scores, LightGBM no longer starts from the mean, so they must include it.
        start = np.log(y.sum() / training["expo"].sum())
        their_extra = {"init_score": offset + start}
    seconds = timed(lambda: ours.fit(X, y, **our_extra)), timed(lambda: theirs.fit(X, y, **their_extra))
    their_predictions = theirs.predict(test[features]) * (1 if offset is None else np.exp(test_offset + start))
    our_score = held_out_score(job.loss, test, ours.predict(test, offset=test_offset))
    return *seconds, our_score, held_out_score(job.loss, test, their_predictions)


def main() -> None:
    print("| table | loss | ours, s | LightGBM, s | ratio | our held-out score | LightGBM's |\n" + "|---" * 7 + "|")
    for job in JOBS:
        table = pd.read_parquet(Path(os.environ["BOOSTCORE_DATA"], "data", f"{job.table}.parquet"))
        ours, theirs, our_scores, their_scores = np.array([race_once(job, table, seed) for seed in range(N_SPLITS)]).T
        times = f"{np.median(ours):.2f} | {np.median(theirs):.2f} | {np.median(theirs / ours):.1f}"
        print(f"| {job.table} | {job.loss} | {times} | {our_scores.mean():.5g} | {their_scores.mean():.5g} |")


if __name__ == "__main__":
    main()
