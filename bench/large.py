"""Races the fit with no parameters on large tables, against the other libraries' own defaults and a long LightGBM fit.

Real tables train on three quarters of their rows. CatBoost takes minutes, and so runs for one turn.
"""

import argparse
import dataclasses
import functools

from bench import contenders
from bench.child import Caps
from bench.contenders import RACES, Builder, Contender, Setting
from bench.race import add_cap_options, enter, markdown, number, positive, race
from bench.workloads import Rates, Workload, load_splits

TABLES = ["flights", "disability", "fremtpl2", "grocery", "1000000x28"]
LONG_FIT = "lightgbm-500x255"
# How each library names the Poisson loss.
_POISSON = {
    "boostcore": {"loss": "poisson"},
    "lightgbm": {"objective": "poisson"},
    LONG_FIT: {"objective": "poisson"},
    "xgboost": {"objective": "count:poisson"},
    "catboost": {"loss_function": "Poisson"},
}


def long_lightgbm(work: Workload, setting: Setting) -> Contender:
    return contenders.lightgbm(work, dataclasses.replace(setting, n_rounds=500, n_leaves=255))


def under_its_loss(name: str, work: Workload, setting: Setting) -> Contender:
    contender = (long_lightgbm if name == LONG_FIT else RACES["defaults"][name])(work, setting)
    if isinstance(work, Rates):
        contender.estimator.set_params(**_POISSON[name])
    return contender


def workload(source: str, as_it_is: bool = False) -> Workload:
    work = load_splits(source, as_it_is=as_it_is)[0]
    return Rates.of(work, exposure=work.X_train.columns[0]) if source == "fremtpl2" else work


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large", description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help="as for bench.race")
    parser.add_argument("--peers", nargs="*", choices=list(_POISSON)[1:], default=list(_POISSON)[1:])
    parser.add_argument("--turns", type=positive, default=3)
    add_cap_options(parser)
    options = parser.parse_args()
    field: dict[str, Builder] = {
        name: functools.partial(under_its_loss, name) for name in ["boostcore", *options.peers]
    }
    caps, rows = Caps(options.max_seconds, options.max_gigabytes), []
    for source in options.tables:
        entrants = enter(field, [workload(source)], Setting())
        if not source[0].isdecimal():  # a real table, whose dates and text only boostcore reads
            entrants["boostcore"].splits = [workload(source, as_it_is=True)]
        race(entrants, options.turns, caps, lambda _: ["catboost"])
        for name, entrant in entrants.items():
            if entrant.failure and not entrant.results:
                rows.append([source, name, entrant.failure.reason])
                continue
            seconds, ratio = entrant.median("fit_seconds"), entrant.ratio(entrants["boostcore"], "fit_seconds")
            figures = [(entrant.mean("loss"), ".5g"), (seconds, ".3g"), (ratio, ".2f")]
            figures.append((entrant.median("predict_seconds") * 1000, ".0f"))
            rows.append([source, name, *(number(*each) for each in figures)])
    print(markdown(["Table", "Library", "Held-out loss", "Fit, s", "÷ ours", "Predict, ms"], rows))


if __name__ == "__main__":
    main()
