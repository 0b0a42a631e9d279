"""Compares the libraries at their default settings on two threads: held-out loss, and time to fit.

The loss is log loss for classes and otherwise RMSE. Where a table has several splits, both figures are means.
"""

import argparse
import itertools
import json
import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.child import Caps
from bench.contenders import RACES, Setting
from bench.race import add_cap_options, enter, markdown, number, race
from bench.suites import FURTHER, STANDARD, further_workloads, standard_workloads
from bench.workloads import Workload, data_file

FIELD, OURS = RACES["defaults"], "boostcore"
# Losses near zero make shuttle's ratios meaningless, and letter's would flatter the mean.
LEFT_OUT_OF_MEANS = [(), ("shuttle",), ("shuttle", "letter")]

# For each contender its "loss" and "seconds", as in `peer_defaults.json`.
Scores = dict[str, dict[str, float]]


def recorded_scores() -> dict[str, Scores]:
    return json.loads(data_file("peer_defaults.json").read_text().replace('"sklearn"', '"scikit-learn"'))


def measure(splits: Sequence[Workload], names: Iterable[str], caps: Caps) -> tuple[Scores, dict[str, str]]:
    """Return the scores of those that finish, and why the others did not."""
    entrants = race(enter({name: FIELD[name] for name in names}, splits, Setting()), len(splits), caps)
    failures = {name: entrant.failure.reason for name, entrant in entrants.items() if entrant.failure}
    finished = {name: entrant for name, entrant in entrants.items() if name not in failures}
    scores = {name: {"loss": each.mean("loss"), "seconds": each.mean("fit_seconds")} for name, each in finished.items()}
    return scores, failures


def loss_ratio(scores: Scores, name: str, bases: Iterable[str]) -> float:
    """Against the best of the bases."""
    best = min((scores[base]["loss"] for base in bases if base in scores), default=math.nan)
    return scores[name]["loss"] / best if name in scores else math.nan


def table_row(table: str, scores: Scores, failures: dict[str, str], names: Sequence[str]) -> list[str]:
    peers = scores.keys() - {OURS}
    return [
        table,
        *(failures.get(name) or "{loss:.5g} ({seconds:.2f} s)".format(**scores[name]) for name in names),
        number(loss_ratio(scores, OURS, ["catboost"]), ".4f"),
        number(loss_ratio(scores, OURS, peers), ".4f"),
        min(peers, key=lambda name: scores[name]["loss"], default=""),
    ]


def summary(tables: dict[str, Scores], names: Sequence[str]) -> str:
    """Geometric means and total times. A cell is empty if a contender that it needs failed on any of its tables."""
    peers, rows = [name for name in names if name != OURS], []
    for left_out in LEFT_OUT_OF_MEANS:
        kept = [scores for table, scores in tables.items() if table not in left_out]
        if not kept or not tables.keys() >= set(left_out):
            continue
        which = f"{len(kept)} tables" + (f" without {' and '.join(left_out)}" if left_out else "")
        for base, bases in (("CatBoost's", ["catboost"]), ("the best peer's", peers)):
            means = (statistics.fmean(math.log(loss_ratio(scores, name, bases)) for scores in kept) for name in names)
            rows.append([f"loss ÷ {base}, {which}", *(number(math.exp(mean), ".4f") for mean in means)])
    seconds = {name: sum(each.get(name, {}).get("seconds", math.nan) for each in tables.values()) for name in FIELD}
    rows.append(["total fit, s", *(number(seconds[name], ".1f") for name in names)])
    rows.append(["total fit ÷ CatBoost's", *(number(seconds[name] / seconds["catboost"], ".3f") for name in names)])
    return markdown(["", *names], rows)


def compare(
    workloads: Iterable[Workload], names: Sequence[str], known: dict[str, Scores], cache: Path | None, caps: Caps
) -> None:
    """Print each table's row when it is done. Peers' scores that are `known` are shown, and not measured again."""
    shown = [name for name in FIELD if name in names]
    tables: dict[str, Scores] = {}
    print(markdown(["table", *shown, "ours ÷ CatBoost", "ours ÷ best peer", "best peer"], []), flush=True)
    for table, splits in itertools.groupby(workloads, lambda work: work.name):
        peers = known.setdefault(table, {})
        scores, failures = measure(list(splits), [name for name in shown if name not in peers], caps)
        peers.update({name: score for name, score in scores.items() if name != OURS})
        if cache:
            cache.write_text(json.dumps(known, indent=1))
        tables[table] = scores | {name: peers[name] for name in shown if name in peers}
        print(f"| {' | '.join(table_row(table, tables[table], failures, shown))} |", flush=True)
    print(f"\n{summary(tables, shown)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"some of: {', '.join([*STANDARD, *FURTHER])}")
    parser.add_argument("--only", nargs="+", choices=FIELD, default=list(FIELD), help="the contenders to run")
    parser.add_argument("--further", action="store_true", help="subsamples, bundled and generated tables instead")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--recorded", action="store_true", help="take the peers' results from peer_defaults.json")
    source.add_argument(
        "--cache", type=Path, metavar="FILE", help="keep the peers' results here, so that they run once"
    )
    add_cap_options(parser)
    options = parser.parse_args()
    suite, workloads = (FURTHER, further_workloads) if options.further else (STANDARD, standard_workloads)
    if unknown := set(options.tables) - set(suite):
        parser.error(f"{min(unknown)!r} is not among the tables {', '.join(suite)}. --further chooses the other suite.")
    if options.recorded and options.further:
        parser.error("Nothing is recorded for the further tables. Use --cache.")
    tables = list(dict.fromkeys(options.tables or suite))
    try:
        known = recorded_scores() if options.recorded else {}
        if options.cache and options.cache.exists():
            known = json.loads(options.cache.read_text())
        if known:
            print("Peers' results that were stored come from another run: their times are only a guide.\n")
        stored = [name for name in FIELD if all(name in known.get(table, {}) for table in tables)]
        caps = Caps(options.max_seconds, options.max_gigabytes)
        compare(workloads(tables), options.only + stored, known, options.cache, caps)
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
