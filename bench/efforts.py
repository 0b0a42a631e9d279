"""Sets each `effort` against default LightGBM's time in the same run, and against recorded losses.

The splits are those of `peer_defaults.json`. boostcore gets each table as it is, with its dates and text.
"""

import argparse
import functools
import statistics

from bench import contenders
from bench.accuracy import recorded_scores
from bench.child import Caps
from bench.contenders import Builder, Contender, Setting
from bench.race import Entrants, add_cap_options, enter, markdown, number, positive, race
from bench.suites import standard_workloads
from bench.workloads import Workload

PLAIN = [
    *("flights", "adult", "california", "diamonds", "ames", "higgs_7k", "spam"),
    *("disability", "bank", "diabetes130", "king_county", "protein", "elevators"),
]
WITH_DATES_OR_TEXT = ["bike", "clothing_reviews", "employee_salaries"]
EFFORTS = ["quick", "standard", "thorough"]
BASES = {"CatBoost's": "catboost", "0.1.0's": "boostcore-0.1.0"}


def with_effort(effort: str, work: Workload, setting: Setting) -> Contender:
    return Contender(contenders.default_boostcore(work, setting).estimator.set_params(effort=effort))


def measure(table: str, efforts: list[str], n_turns: int, caps: Caps) -> Entrants:
    ours: dict[str, Builder] = {effort: functools.partial(with_effort, effort) for effort in efforts}
    entrants = enter({"lightgbm": contenders.lightgbm}, list(standard_workloads([table])), Setting())
    entrants |= enter(ours, splits := list(standard_workloads([table], as_it_is=True)), Setting())
    race(entrants, max(n_turns, len(splits)), caps)
    if failed := [name for name, entrant in entrants.items() if entrant.failure]:
        raise SystemExit(f"{failed[0]} failed on {table}: {entrants[failed[0]].failure}")
    return entrants


def summary(losses: dict[str, dict[str, float]], seconds: dict[str, dict[str, float]], efforts: list[str]) -> str:
    """Over the plain tables among those that were run."""
    tables, recorded, rows = [table for table in losses if table in PLAIN], recorded_scores(), []
    for label, base in BASES.items():
        ratios = [[losses[table][effort] / recorded[table][base]["loss"] for table in tables] for effort in efforts]
        rows.append([f"Loss ÷ {label}, geometric mean", *(number(statistics.geometric_mean(r), ".4f") for r in ratios)])
        rows.append(["The same on the worst table", *(number(max(each), ".4f") for each in ratios)])
    totals = {name: sum(seconds[table][name] for table in tables) for name in ["lightgbm", *efforts]}
    rows.append(["Total time ÷ LightGBM's", *(number(totals[each] / totals["lightgbm"], ".2f") for each in efforts)])
    return markdown([f"{len(tables)} plain tables", *efforts], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.efforts", description=__doc__)
    parser.add_argument("tables", nargs="*", default=PLAIN + WITH_DATES_OR_TEXT, metavar="TABLE")
    parser.add_argument("--efforts", nargs="+", choices=EFFORTS, default=EFFORTS)
    parser.add_argument("--turns", type=positive, default=3)
    add_cap_options(parser)
    options = parser.parse_args()
    caps, recorded, names = (
        Caps(options.max_seconds, options.max_gigabytes),
        recorded_scores(),
        ["lightgbm", *options.efforts],
    )
    losses, seconds = {}, {}
    print(markdown(["Table", "CatBoost, recorded", *names], []), flush=True)
    for table in options.tables:
        entrants = measure(table, options.efforts, options.turns, caps)
        losses[table] = {name: each.mean("loss", len(each.splits)) for name, each in entrants.items()}
        seconds[table] = {name: each.median("fit_seconds") for name, each in entrants.items()}
        cells = [f"{losses[table][name]:.5g} ({seconds[table][name]:.2f} s)" for name in names]
        print(f"| {table} | {recorded[table]['catboost']['loss']:.5g} | {' | '.join(cells)} |", flush=True)
    if set(options.tables) & set(PLAIN):
        print(f"\n{summary(losses, seconds, options.efforts)}")


if __name__ == "__main__":
    main()
