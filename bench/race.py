"""Races boostcore against other libraries, and prints time, test loss and peak memory.

The libraries take turns, each run in a process of its own after a tiny fit that is not timed. Times are medians, and
so are the ratios, which are taken turn by turn. A small table is split afresh each turn, and its loss is the mean.
"""

import argparse
import functools
import math
import pickle
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

# Most libraries import this, which takes seconds: once here, and not in every child.
import sklearn.ensemble  # noqa: F401

from bench.child import Caps, Failure, peak_bytes, reset_peak, run_in_child
from bench.contenders import BORROWS_FROM, RACES, Builder, Field, Setting, installed
from bench.workloads import Workload, load_splits, warm_up_workload

# A prediction is repeated until it has met either of these.
MAX_PREDICTIONS, ENOUGH_SECONDS = 5, 1.0


@dataclass(frozen=True)
class Result:
    fit_seconds: float
    predict_seconds: float
    loss: float
    accuracy: float
    megabytes: float
    pickled_model: bytes | None = field(default=None, repr=False)


@dataclass
class Entrant:
    """A contender with its work, and what it has done so far: a result a turn, until it fails or is retired."""

    build: Builder
    splits: Sequence[Workload]
    setting: Setting
    results: list[Result] = field(default_factory=list)
    failure: Failure | None = None

    def median(self, measure: str) -> float:
        return statistics.median(getattr(result, measure) for result in self.results)

    def mean(self, measure: str, n_turns: int | None = None) -> float:
        return statistics.fmean(getattr(result, measure) for result in self.results[:n_turns])

    def ratio(self, base: "Entrant", measure: str) -> float:
        """The median over the turns that both ran."""
        pairs = [(getattr(a, measure), getattr(b, measure)) for a, b in zip(self.results, base.results, strict=False)]
        return statistics.median(a / b if b else math.nan for a, b in pairs) if pairs else math.nan

    def loss_ratio(self, base: "Entrant") -> float:
        """The ratio of the mean losses on the splits that both ran."""
        n_turns = min(len(self.results), len(base.results))
        return self.mean("loss", n_turns) / base.mean("loss", n_turns) if n_turns else math.nan


Entrants = dict[str, Entrant]


def timed(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def run_once(build: Builder, work: Workload, setting: Setting, borrowed: bytes | None, lends: bool) -> Result:
    """Fit and predict in this process. With a borrowed model there is no fit to measure."""
    contender = build(work, setting)
    fit_seconds = megabytes = math.nan
    if borrowed is None:
        fitted, X_train = contender.estimator, contender.prepare(work.X_train)
        reset_peak()
        before = peak_bytes()
        fit_seconds = timed(lambda: fitted.fit(X_train, work.y_train, **work.fit_arguments))
        megabytes = (peak_bytes() - before) / 2**20
    else:
        fitted = pickle.loads(borrowed)
    model, X_test = contender.convert(fitted), contender.prepare(work.X_test)
    predict = model.predict_proba if work.classify else model.predict
    seconds: list[float] = []
    while len(seconds) < MAX_PREDICTIONS and sum(seconds) < ENOUGH_SECONDS:
        started = time.perf_counter()
        predicted = predict(X_test)
        seconds.append(time.perf_counter() - started)
    accuracy = (predicted.argmax(axis=1) == work.y_test).mean() if work.classify else math.nan
    lent = pickle.dumps(fitted) if lends else None
    return Result(fit_seconds, statistics.median(seconds), work.test_loss(predicted), accuracy, megabytes, lent)


def _run_warm(name: str, entrants: Entrants, turn: int) -> Result:
    entrant = entrants[name]
    split = turn % len(entrant.splits)
    work = entrant.splits[split]
    lender = entrants.get(BORROWS_FROM.get(name, ""))
    borrowed = lender.results[split].pickled_model if lender and split < len(lender.results) else None
    lends = any(BORROWS_FROM.get(other) == name for other in entrants)
    run_once(entrant.build, warm_up_workload(work), entrant.setting, None, False)
    return run_once(entrant.build, work, entrant.setting, borrowed, lends)


def enter(contenders: Field, splits: Sequence[Workload], setting: Setting) -> Entrants:
    return {name: Entrant(build, splits, setting) for name, build in installed(contenders).items()}


def race(
    entrants: Entrants, n_turns: int, caps: Caps, retire: Callable[[Entrants], Collection[str]] = lambda _: ()
) -> Entrants:
    """Fill in the entrants' results. `retire` names those that need not run after the first turn."""
    retired: Collection[str] = ()
    for turn in range(n_turns):
        for name, entrant in entrants.items():
            if entrant.failure or name in retired:
                continue
            outcome = run_in_child(functools.partial(_run_warm, name, entrants, turn), caps)
            if isinstance(outcome, Failure):
                entrant.failure, progress = outcome, outcome.reason
            else:
                entrant.results.append(outcome)
                progress = "predicted" if math.isnan(outcome.fit_seconds) else f"{outcome.fit_seconds:.2f} s"
            print(f"turn {turn + 1}: {name} {progress}", file=sys.stderr, flush=True)
        if turn == 0:
            retired = retire(entrants)
    return entrants


def number(value: float, spec: str) -> str:
    return "" if math.isnan(value) else format(value, spec)


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table, in which short rows end in empty cells."""
    lines = [headings, ["---"] * len(headings), *([*row, *[""] * (len(headings) - len(row))] for row in rows)]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |" for line in lines)


def report(entrants: Entrants) -> str:
    """A Markdown table, with each time also as a multiple of the first contender's."""
    first_name, first = next(iter(entrants.items()))

    def row(name: str, entrant: Entrant) -> list[str]:
        if not entrant.results:
            return [name, entrant.failure.reason if entrant.failure else "not run"]
        return [
            name,
            number(entrant.median("fit_seconds"), ".3g"),
            number(entrant.ratio(first, "fit_seconds"), ".2f"),
            number(entrant.mean("loss"), ".5g"),
            number(entrant.mean("accuracy"), ".4f"),
            number(entrant.median("predict_seconds") * 1000, ".1f"),
            number(entrant.ratio(first, "predict_seconds"), ".1f"),
            number(entrant.median("megabytes"), ".0f"),
            str(len(entrant.results)) + (f", then {entrant.failure.reason}" if entrant.failure else ""),
        ]

    ratio = f"÷ {first_name}"
    headings = ["", "fit, s", ratio, "test loss", "accuracy", "predict, ms", ratio, "peak MB", "turns"]
    return markdown(headings, (row(*each) for each in entrants.items()))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_cap_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--max-seconds", type=positive, default=Caps.seconds, help="the cap on each run's time")
    parser.add_argument("--max-gigabytes", type=positive, default=Caps.gigabytes, help="and on the memory it adds")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        default=["1000000x28"],
        help="ROWSxCOLUMNS or sparseROWSxCOLUMNS of synthetic data, a Parquet file, or the name of a table under "
        "BOOSTCORE_DATA, with NAME:6 for its class 6 against the rest",
    )
    parser.add_argument("--target", default="target", help="the label column of a Parquet file")
    parser.add_argument("--task", choices=["classification", "regression"], help="by default, from the label's type")
    parser.add_argument("--model", choices=RACES, default="boosting")
    parser.add_argument("--only", nargs="+", metavar="CONTENDER", help=f"some of: {', '.join(RACES['boosting'])}")
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--leaves", type=positive, default=31)
    parser.add_argument("--turns", type=positive, default=3)
    add_cap_options(parser)
    options = parser.parse_args()
    contenders = RACES[options.model]
    if unknown := set(options.only or ()) - contenders.keys():
        parser.error(f"{min(unknown)!r} is not among the contenders {', '.join(contenders)}.")
    contenders = installed({name: contenders[name] for name in options.only or contenders})
    if not contenders:
        parser.error("No contender is left.")
    classify = None if options.task is None else options.task == "classification"
    for source in options.workloads:
        try:
            splits = load_splits(source, options.turns, options.target, classify)
        except (ValueError, OSError) as error:
            parser.error(str(error))
        entrants = enter(contenders, splits, Setting(options.threads, options.leaves))
        race(entrants, options.turns, Caps(options.max_seconds, options.max_gigabytes))
        print(f"\n{splits[0].name}, {options.model}, {options.threads} threads\n\n{report(entrants)}", flush=True)
        if any(entrant.failure for name, entrant in entrants.items() if name.startswith("boostcore")):
            sys.exit("boostcore failed.")


if __name__ == "__main__":
    main()
