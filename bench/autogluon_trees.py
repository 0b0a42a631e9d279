"""Held-out loss of AutoGluon's bagged boosted trees, on the splits of `bench.efforts`.

AutoGluon pins versions of its own, so install `autogluon.tabular[lightgbm,catboost,xgboost]` in another environment.
It gets the LightGBM, XGBoost and CatBoost settings of its best portfolio, in eight folds, and blends those that end.
"""

import argparse
import tempfile
import time

from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

from bench.suites import standard_workloads
from bench.workloads import Workload

TABLES = ["adult", "california", "elevators", "protein", "king_county", "bank"]


def fit_and_score(work: Workload, seconds: float) -> tuple[float, int]:
    """Return the loss, and how many bagged models there were time for."""
    portfolio = get_hyperparameter_config("zeroshot")
    kind, metric = ("binary", "log_loss") if work.classify else ("regression", "root_mean_squared_error")
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("target", kind, metric, path=f"{folder}/models", verbosity=0).fit(
            work.X_train.assign(target=work.y_train),
            hyperparameters={name: portfolio[name] for name in ("GBM", "XGB", "CAT")},
            time_limit=seconds,
            num_bag_folds=8,
            num_cpus=2,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        predicted = (predictor.predict_proba if work.classify else predictor.predict)(work.X_test)
        return work.test_loss(predicted.to_numpy()), len(predictor.model_names(level=1))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.autogluon_trees", description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, metavar="TABLE")
    parser.add_argument("--seconds", type=float, default=300, help="for each table")
    options = parser.parse_args()
    print("| Table | Held-out loss | Bagged models | Seconds |\n|---|---|---|---|")
    for work in standard_workloads(options.tables, as_it_is=True):
        started = time.perf_counter()
        loss, n_models = fit_and_score(work, options.seconds)
        print(f"| {work.name} | {loss:.5g} | {n_models} | {time.perf_counter() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
