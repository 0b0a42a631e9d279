"""Races boostcore against other libraries, and prints time, test loss and peak memory.

The libraries take turns, each run in a process of its own. Times are medians, and so are the ratios, which are
taken turn by turn.
"""

import argparse
import math
import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.contenders import RACES, Field, Setting
from bench.workloads import Workload, named_workload, parquet_workload, synthetic_workload

PREDICTIONS_PER_RUN = 3

# A forked child reads the table here, so that it is neither copied nor counted in the child's memory.
_inherited: dict[str, Any] = {}


@dataclass(frozen=True)
class Result:
    fit_seconds: float
    predict_seconds: float
    loss: float
    accuracy: float
    megabytes: float


def timed(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run_once(name: str, setting: Setting) -> Result:
    work: Workload = _inherited["workload"]
    contender = _inherited["field"][name](work, setting)
    X_train, X_test = contender.prepare(work.X_train), contender.prepare(work.X_test)
    before = peak_megabytes()
    fit_seconds = timed(lambda: contender.estimator.fit(X_train, work.y_train))
    megabytes = peak_megabytes() - before
    predict = contender.estimator.predict_proba if work.classify else contender.estimator.predict
    predict_seconds = statistics.median(timed(lambda: predict(X_test)) for _ in range(PREDICTIONS_PER_RUN))
    predicted = predict(X_test)
    accuracy = (predicted.argmax(axis=1) == work.y_test).mean() if work.classify else math.nan
    return Result(fit_seconds, predict_seconds, work.test_loss(predicted), accuracy, megabytes)


def race(work: Workload, field: Field, setting: Setting, n_turns: int) -> dict[str, list[Result]]:
    _inherited.update(workload=work, field=field)
    results: dict[str, list[Result]] = {name: [] for name in field}
    for turn in range(n_turns):
        for name in field:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                results[name].append(child.submit(run_once, name, setting).result())
            print(f"turn {turn + 1}: {name} {results[name][-1].fit_seconds:.2f} s", file=sys.stderr)
    return results


def report(results: dict[str, list[Result]]) -> str:
    """A Markdown table, with each time also as a multiple of the first contender's."""
    first_name, first = next(iter(results.items()))

    def median(runs: list[Result], field: str) -> float:
        return statistics.median(getattr(run, field) for run in runs)

    def ratio(runs: list[Result], field: str) -> float:
        return statistics.median(
            getattr(run, field) / getattr(base, field) for run, base in zip(runs, first, strict=True)
        )

    headings = ["", "fit, s", f"÷ {first_name}", "test loss", "accuracy", "predict, ms", f"÷ {first_name}", "peak MB"]
    lines = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
    lines += [
        f"| {name} | {median(runs, 'fit_seconds'):.3g} | {ratio(runs, 'fit_seconds'):.2f} | {median(runs, 'loss'):.5g} "
        f"| {median(runs, 'accuracy'):.4f} | {median(runs, 'predict_seconds') * 1000:.1f} "
        f"| {ratio(runs, 'predict_seconds'):.1f} | {median(runs, 'megabytes'):.0f} |"
        for name, runs in results.items()
    ]
    return "\n".join(lines).replace("| nan |", "| |")


def load_workload(source: str, target: str, task: str | None) -> Workload:
    if shape := re.fullmatch(r"(\d+)x(\d+)", source):
        return synthetic_workload(int(shape[1]), int(shape[2]))
    if Path(source).suffix or Path(source).is_file():
        return parquet_workload(Path(source), target, None if task is None else task == "classification")
    return named_workload(source)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        default=["1000000x28"],
        help="ROWSxCOLUMNS of synthetic data, a Parquet file, or the name of a table under BOOSTCORE_DATA",
    )
    parser.add_argument("--target", default="target", help="the label column of a Parquet file")
    parser.add_argument("--task", choices=["classification", "regression"], help="by default, from the label's type")
    parser.add_argument("--model", choices=RACES, default="boosting")
    parser.add_argument("--only", nargs="+", metavar="CONTENDER", help=f"some of: {', '.join(RACES['boosting'])}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--leaves", type=int, default=31)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    field = RACES[options.model]
    if unknown := set(options.only or ()) - field.keys():
        parser.error(f"{min(unknown)!r} is not among the contenders {', '.join(field)}.")
    field = {name: field[name] for name in options.only or field}
    for source in options.workloads:
        try:
            work = load_workload(source, options.target, options.task)
        except (ValueError, OSError) as error:
            parser.error(str(error))
        results = race(work, field, Setting(options.threads, options.leaves), options.turns)
        print(f"\n{work.name}, {options.model}, {options.threads} threads\n\n{report(results)}")


if __name__ == "__main__":
    main()
