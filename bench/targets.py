"""Measures boostcore against its speed targets: a table of detail for each row, then one summary.

The fastest peer is the fastest whose loss is within 1% of default LightGBM's. A peer that takes over twice as long as
that one in the first turn runs no more. Ratios are medians over the turns that both ran.
"""

import argparse
import functools
import math
import statistics
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bench import contenders
from bench.child import Caps, Failure, run_in_child
from bench.contenders import RACES, Setting
from bench.race import Entrant, Entrants, add_cap_options, enter, markdown, number, positive, race, report
from bench.workloads import FEW_ROWS, Workload, load_splits

# This process must not import boostcore, so that each child can choose its own instruction set.

TALL, HUGE, SPARSE = "1000000x28", "10000000x28", "sparse200000x20000"
NARROW, BROAD, FOR_ONE_ROW = "200000x28", "200000x280", "20000x28"
PEERS = ("lightgbm", "lightgbm-row-wise", "lightgbm-quantized", "xgboost", "catboost", "scikit-learn", "bonsai")
SAMPLED_PEERS = ("lightgbm-goss", "lightgbm-subsample")
PEER_LOSS, OUR_LOSS, OUR_LOSS_ON_FEW_ROWS = 1.01, 1.003, 1.01
HOPELESS = 2


@dataclass(frozen=True)
class Line:
    """A line of the summary. The ratio is theirs over ours, unless the target is an upper limit."""

    work: str
    against: str
    ours: float = math.nan
    theirs: float = math.nan
    ratio: float = math.nan
    at_least: float | None = None
    at_most: float | None = None
    loss_ratio: float = math.nan
    loss_limit: float | None = None
    unit: str = ""

    def verdict(self) -> str:
        if math.isnan(self.ratio):
            return "not measured"
        if self.at_least is None and self.at_most is None:
            return ""
        misses = [] if (self.at_least or 0) <= self.ratio <= (self.at_most or math.inf) else ["ratio"]
        if self.loss_limit and not self.loss_ratio <= self.loss_limit:
            misses.append("loss")
        return f"**no** ({', '.join(misses)})" if misses else "yes"

    def cells(self) -> list[str]:
        amounts = [number(amount, ".0f" if amount >= 100 else ".3g") for amount in (self.ours, self.theirs)]
        target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}" if self.at_most else ""
        return [
            self.work,
            self.against,
            *(amount and f"{amount} {self.unit}".strip() for amount in amounts),
            number(self.ratio, ".2f"),
            target,
            number(self.loss_ratio, ".4f"),
            self.verdict(),
        ]


def summary(lines: Sequence[Line]) -> str:
    headings = ["work", "against", "ours, s", "theirs, s", "ratio", "target", "our loss ÷ LightGBM's", "met"]
    return markdown(headings, (line.cells() for line in lines))


@dataclass(frozen=True)
class Plan:
    n_turns: int
    caps: Caps

    @functools.cache  # noqa: B019, as there is one plan a process
    def splits(self, source: str) -> list[Workload]:
        return load_splits(source, self.n_turns)

    def ours(self, source: str, n_threads: int = 2) -> Entrant:
        return Entrant(contenders.boostcore, self.splits(source), Setting(n_threads))

    def run(self, title: str, entrants: Entrants) -> Entrants:
        race(entrants, self.n_turns, self.caps, hopeless_peers)
        print(f"\n### {title}\n\n{report(entrants)}", flush=True)
        return entrants

    def race(self, source: str, names: Sequence[str], n_leaves: int = 31) -> Entrants:
        """The first name is ours."""
        splits, field = self.splits(source), {name: RACES["boosting"][name] for name in names}
        return self.run(f"{splits[0].name}, {n_leaves} leaves", enter(field, splits, Setting(n_leaves=n_leaves)))


def fastest_peer(entrants: Entrants, among: Sequence[str] = PEERS) -> str:
    default = entrants["lightgbm"]
    qualified = [name for name in among if name in entrants and entrants[name].loss_ratio(default) <= PEER_LOSS]
    ours = next(iter(entrants.values()))
    base = ours if ours.results else default
    return min(qualified, key=lambda name: entrants[name].ratio(base, "fit_seconds"), default="lightgbm")


def hopeless_peers(entrants: Entrants) -> set[str]:
    if "lightgbm" not in entrants:
        return set()
    fastest = entrants[fastest_peer(entrants, PEERS + SAMPLED_PEERS)]
    peers = entrants.keys() & {*PEERS, *SAMPLED_PEERS, "onedal"}
    slow = {name for name in peers if entrants[name].ratio(fastest, "fit_seconds") > HOPELESS}
    # Our loss is judged against default LightGBM's on every split.
    return slow - {"lightgbm"} if len(fastest.splits) > 1 else slow


def versus(work: str, entrants: Entrants, name: str, target: float | None, measure: str = "fit_seconds") -> Line:
    """Compare the first entrant with the named one."""
    ours, theirs = next(iter(entrants.values())), entrants.get(name)
    if theirs is None:
        return Line(work, f"{name}: not installed", at_least=target)
    for who, entrant in (("boostcore", ours), (name, theirs)):
        if entrant.failure and not entrant.results:
            return Line(work, f"{who}: {entrant.failure.reason}", at_least=target)
    loss_ratio, loss_limit = math.nan, None
    if "lightgbm" in entrants:
        loss_ratio = ours.loss_ratio(entrants["lightgbm"])
        loss_limit = OUR_LOSS_ON_FEW_ROWS if len(ours.splits[0].y_train) < FEW_ROWS else OUR_LOSS
    figures = ours.median(measure), theirs.median(measure), theirs.ratio(ours, measure)
    return Line(work, name, *figures, at_least=target, loss_ratio=loss_ratio, loss_limit=loss_limit)


def title(entrants: Entrants) -> str:
    return next(iter(entrants.values())).splits[0].name


def fit_and_predict(plan: Plan, n_leaves: int, predictors: dict[str, float]) -> Iterator[Line]:
    entrants = plan.race(TALL, list(dict.fromkeys(["boostcore", *PEERS, "onedal", *predictors])), n_leaves)
    fit = f"Fit {title(entrants)}, {n_leaves} leaves"
    yield versus(fit, entrants, fastest_peer(entrants), 3 if n_leaves == 31 else 2)
    yield versus(fit, entrants, "onedal", 1)
    predict = f"Predict {len(plan.splits(TALL)[0].y_test):,} rows, {n_leaves} leaves"
    for name, target in predictors.items():
        yield versus(predict, entrants, name, target, "predict_seconds")


def fit(plan: Plan, source: str) -> Iterator[Line]:
    entrants = plan.race(source, ["boostcore", *PEERS])
    yield versus(f"Fit {title(entrants)}", entrants, fastest_peer(entrants), 2)


def sparse(plan: Plan) -> Iterator[Line]:
    entrants = plan.race(SPARSE, ["boostcore", "lightgbm"])
    yield versus(f"Fit {title(entrants)}", entrants, "lightgbm", 4)


def categories(plan: Plan) -> Iterator[Line]:
    splits, field = plan.splits("grocery"), {name: RACES["boosting"][name] for name in ("boostcore", "lightgbm")}
    entrants = plan.run("Many categories", enter(field, splits, Setting(n_leaves=255, n_rounds=500)))
    yield versus(f"Fit {title(entrants)}, 500 rounds of 255 leaves", entrants, "lightgbm", 5)


def sampled(plan: Plan) -> Iterator[Line]:
    entrants = plan.race(TALL, ["boostcore-auto", "lightgbm", *SAMPLED_PEERS])
    for name in ("lightgbm", *SAMPLED_PEERS):
        yield versus(f'`split_subsample="auto"`, {title(entrants)}', entrants, name, 6 if name == "lightgbm" else 3)


def defaults(plan: Plan) -> Iterator[Line]:
    """Prediction by the default model. `bench.large` races its fit."""
    splits, field = plan.splits(TALL), {"boostcore": contenders.default_boostcore}

    def choose() -> dict[str, Any]:
        work = splits[0]
        estimator = contenders.default_boostcore(work, Setting()).estimator
        return estimator.fit(work.X_train, work.y_train, callbacks=[lambda _: True]).model_.params

    chosen = run_in_child(choose, plan.caps)
    if isinstance(chosen, Failure):
        raise ValueError(chosen.reason)
    n_trees, depth = chosen["n_estimators"], Setting(n_leaves=chosen["max_leaf_nodes"]).depth
    catboost = f"catboost, {n_trees} trees of depth {depth}"
    field[catboost] = functools.partial(contenders.default_catboost, iterations=n_trees, depth=depth)
    entrants = plan.run("Default settings", enter(field, splits, Setting()))
    work = f"Predict {len(splits[0].y_test):,} rows by the default model"
    yield versus(work, entrants, catboost, 2, "predict_seconds")


def peak_memory(work: str, ours: Entrant) -> Line:
    n_rows, n_columns = ours.splits[0].X_train.shape
    allowed = n_rows * (2.5 * n_columns + 48) / 2**20
    peak = max((result.megabytes for result in ours.results), default=math.nan)
    against = "2.5 bytes a cell and 48 a row"
    return Line(f"Peak memory, {work}", against, peak, allowed, peak / allowed, at_most=1, unit="MB")


def huge(plan: Plan) -> Iterator[Line]:
    entrants = plan.race(HUGE, ["boostcore-auto", "lightgbm"])
    work = f'`split_subsample="auto"`, {title(entrants)}'
    yield versus(work, entrants, "lightgbm", 10)
    yield peak_memory(work, entrants["boostcore-auto"])


def threads(plan: Plan) -> Iterator[Line]:
    entrants = plan.run("Threads", {"two threads": plan.ours(TALL), "one thread": plan.ours(TALL, 1)})
    yield versus(f"Fit {title(entrants)} on two threads", entrants, "one thread", 1.7)


def growth(plan: Plan) -> Iterator[Line]:
    for sources in ((TALL, HUGE), (NARROW, BROAD)):
        entrants = plan.run("Growth", {plan.splits(source)[0].name: plan.ours(source) for source in sources})
        (small_name, small), (large_name, large) = entrants.items()
        for what, measure, unit in (("Time", "fit_seconds", ""), ("Memory", "megabytes", "MB")):
            amounts = [each.median(measure) if each.results else math.nan for each in (large, small)]
            yield Line(
                f"{what}, {large_name}", small_name, *amounts, large.ratio(small, measure), at_most=12, unit=unit
            )
        if HUGE in sources:
            yield peak_memory(large_name, large)


def isa(plan: Plan) -> Iterator[Line]:
    field = {
        f"BOOSTCORE_ISA={name}": functools.partial(contenders.boostcore_under, name) for name in ("avx2", "baseline")
    }
    entrants = plan.run("Instruction sets", {"default": plan.ours(TALL)} | enter(field, plan.splits(TALL), Setting()))
    for name in field:
        yield versus(f"Fit {title(entrants)}", entrants, name, None)


def _seconds_per_row(work: Workload, n_turns: int) -> dict[str, list[float]]:
    ours, theirs = (
        build(work, Setting()).estimator.fit(work.X_train, work.y_train)
        for build in (contenders.boostcore, contenders.lightgbm)
    )
    model, booster, rows = ours.model_, theirs.booster_, work.X_test[:1000]
    loops = {
        "predict_row": lambda: [model.predict_row(row) for row in rows],
        "Booster.predict": lambda: [booster.predict(row) for row in rows[:, None]],
        "Booster.predict, one thread": lambda: [booster.predict(row, num_threads=1) for row in rows[:, None]],
    }
    turns = [
        [min(timeit.repeat(loop, number=1, repeat=3)) / len(rows) for loop in loops.values()] for _ in range(n_turns)
    ]
    return dict(zip(loops, map(list, zip(*turns, strict=True)), strict=True))


def row(plan: Plan) -> Iterator[Line]:
    work, source = "`predict_row` on an array", plan.splits(FOR_ONE_ROW)[0]
    seconds = run_in_child(lambda: _seconds_per_row(source, plan.n_turns), plan.caps)
    if isinstance(seconds, Failure):
        yield Line(work, seconds.reason, at_least=5)
        return
    micros = {name: statistics.median(times) * 1e6 for name, times in seconds.items()}
    print("\n### One row\n\n" + markdown(["", "µs a row"], ([name, f"{each:.2f}"] for name, each in micros.items())))
    ours = seconds.pop("predict_row")
    name = min(seconds, key=micros.__getitem__)
    ratio = statistics.median(theirs / mine for mine, theirs in zip(ours, seconds[name], strict=True))
    yield Line(work, f"lightgbm {name}", micros["predict_row"], micros[name], ratio, at_least=5, unit="µs")


def floor(plan: Plan) -> Iterator[Line]:
    def measure() -> dict[str, float]:
        from bench.floor import nanoseconds_per_update

        return nanoseconds_per_update(int(TALL.partition("x")[0]), plan.n_turns)

    nanos = run_in_child(measure, plan.caps)
    if isinstance(nanos, Failure):
        yield Line("Histogram update", nanos.reason)
        return
    table = markdown(["rows", "ns an update"], ([name, f"{each:.3f}"] for name, each in nanos.items()))
    print(f"\n### Histogram loop, one thread\n\n{table}")
    for name, rows in (("root", "the root"), ("eighth", "a random eighth of the rows")):
        figures = nanos[name], nanos["cached"], nanos["cached"] / nanos[name]
        yield Line(f"Histogram update, {rows}", "rows in the cache", *figures, unit="ns")


ROWS: dict[str, Callable[[Plan], Iterator[Line]]] = {
    "tall": functools.partial(fit_and_predict, n_leaves=31, predictors={"xgboost": 8, "onedal-predictor": 3}),
    "deep": functools.partial(fit_and_predict, n_leaves=255, predictors={"xgboost": 4}),
    "flights": functools.partial(fit, source="flights"),
    "letter": functools.partial(fit, source="letter"),
    "wide": functools.partial(fit, source="fashion_mnist_40k:6"),
    "small": functools.partial(fit, source="2000x20"),
    **{each.__name__: each for each in (sparse, categories, sampled, huge, row, threads, growth, isa, floor, defaults)},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.targets", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default all of: {', '.join(ROWS)}")
    parser.add_argument("--turns", type=positive, default=3)
    add_cap_options(parser)
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"{min(unknown)!r} is not among the rows {', '.join(ROWS)}.")
    plan, lines = Plan(options.turns, Caps(options.max_seconds, options.max_gigabytes)), []
    for name in options.rows or ROWS:
        try:
            measured = list(ROWS[name](plan))
        except (ValueError, OSError) as error:
            measured = [Line(name, str(error))]
        print(flush=True)
        for line in measured:
            print(f"{name}: {'; '.join(filter(None, line.cells()))}", flush=True)
        lines += measured
    print(f"\n### Summary\n\n{summary(lines)}")


if __name__ == "__main__":
    main()
