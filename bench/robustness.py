"""Measures memory over 1,000 fits, the delay of Ctrl-C, and a fit on more than 2**31 cells.

It needs Linux, about 7 GB of memory and a few minutes. It exits with status 1 if a result misses its target.
"""

import argparse
import contextlib
import gc
import itertools
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import boostcore
from bench.child import peak_bytes, reset_peak
from bench.workloads import synthetic

MAX_GROWTH_BYTES, MAX_DELAY_SECONDS = 2 * 2**20, 1.0
N_FITS, FITS_PER_READING = 1000, 200


def estimators(n_rounds: int) -> dict[str, Any]:
    tree = boostcore.DecisionTreeClassifier
    return {
        "gradient boosting": boostcore.GradientBoostingClassifier(n_estimators=n_rounds),
        "symmetric trees": boostcore.GradientBoostingClassifier(n_estimators=n_rounds, growth="symmetric"),
        "exact leaves": boostcore.GradientBoostingRegressor(n_estimators=n_rounds, loss="quantile"),
        "decision tree": tree(),
        "exact decision tree": tree(max_bins=None),
        "forest": boostcore.RandomForestClassifier(n_estimators=n_rounds),
        "AdaBoost": boostcore.AdaBoostClassifier(n_estimators=n_rounds),
        "blend": boostcore.BlendingClassifier([tree(max_depth=2), tree(max_depth=6)], cv=2),
        "stochastic descent": boostcore.GradientDescentClassifier(max_iter=n_rounds, tol=None),
        "batch descent": boostcore.GradientDescentClassifier(method="batch", max_iter=n_rounds, tol=None),
        "component-wise": boostcore.ComponentwiseClassifier(n_estimators=n_rounds),
        "splines": boostcore.ComponentwiseClassifier(n_estimators=n_rounds, base_learner="spline"),
    }


@contextlib.contextmanager
def ctrl_c_after(seconds: float) -> Iterator[None]:
    """An alarm under Ctrl-C's handler, which unlike a thread fires on time even while the GIL is held."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def resident_bytes() -> int:
    gc.collect()
    reset_peak()
    return peak_bytes()


def memory_stays_flat() -> bool:
    X, y = synthetic(4000, 10)
    holed = np.vstack([X[1:], X[:1] * np.nan])

    def fail(*arguments: Any) -> None:
        raise ValueError

    def interrupted(estimator: Any, seconds: float) -> None:
        with ctrl_c_after(seconds):
            while True:
                estimator.fit(X, y)

    def whole(estimator: Any) -> None:
        estimator.fit(X, y).predict(X)

    families = list(estimators(3).values())
    fits: list[Callable[[], Any]] = [partial(whole, each) for each in families]
    fits += [partial(interrupted, each, seconds) for each, seconds in zip(families, itertools.cycle([0.002, 0.01]))]
    fits += [
        partial(families[0].fit, X, y, callbacks=[fail]),
        partial(boostcore.GradientBoostingRegressor(n_estimators=3, loss=fail).fit, X, y),
        partial(boostcore.GradientDescentRegressor(learning_rate=100).fit, X, y),
        partial(boostcore.ComponentwiseRegressor().fit, holed, y),
    ]
    outcomes, readings = Counter[str](), []
    # The first stretch fills caches, and is not counted.
    for number, fit in enumerate(itertools.islice(itertools.cycle(fits), FITS_PER_READING + N_FITS), start=1):
        try:
            fit()
            outcome = "finished"
        except (KeyboardInterrupt, ValueError) as error:
            outcome = "failed" if isinstance(error, ValueError) else "interrupted"
        outcomes[outcome] += number > FITS_PER_READING
        if number % FITS_PER_READING == 0:
            readings.append(resident_bytes())
    print(f"{N_FITS:,} fits: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    print(f"Resident MB, every {FITS_PER_READING} fits: " + ", ".join(f"{each / 2**20:.1f}" for each in readings))
    return readings[-1] - readings[0] <= MAX_GROWTH_BYTES


def ctrl_c_is_prompt() -> bool:
    X, y = synthetic(1_000_000, 28)
    model = boostcore.train(boostcore.Dataset(X[:20_000], y[:20_000]), loss="log_loss", n_estimators=300)
    actions = {name: partial(each.fit, X, y) for name, each in estimators(10**4).items()}
    actions["no parameters"] = partial(boostcore.GradientBoostingClassifier().fit, X, y)
    actions |= {"predict": partial(model.predict, X), "SHAP values": partial(model.shap_values, X)}

    def delay(action: Callable[[], Any], seconds: float) -> float:
        pressed = time.monotonic() + seconds
        with contextlib.suppress(KeyboardInterrupt), ctrl_c_after(seconds):
            while True:
                action()
        return time.monotonic() - pressed

    print(f"| Ctrl-C on {len(X):,} × {X.shape[1]} | Longest delay, s |\n|---|---|")
    longest = {}
    for name, action in actions.items():
        longest[name] = max(delay(action, seconds) for seconds in (0.2, 1.0, 3.0))
        print(f"| {name} | {longest[name]:.2f} |", flush=True)
    return max(longest.values()) <= MAX_DELAY_SECONDS


def many_cells_fit() -> bool:
    """The target is a step in the last column, whose cells and bins both reach past the 2**31st."""
    n_rows, n_columns = 2**22, 520
    X = np.frombuffer(bytearray(n_rows * n_columns), np.uint8).reshape(n_rows, n_columns)
    rng = np.random.default_rng(0)
    for part in np.array_split(X, 64):
        part[:] = rng.integers(0, 200, part.shape, np.uint8)
    y, errors = np.where(X[:, -1] >= 70, 5.0, -1.0), []
    for name, regressor in {
        "best first": boostcore.GradientBoostingRegressor(n_estimators=3, learning_rate=1, max_leaf_nodes=2),
        "decision tree": boostcore.DecisionTreeRegressor(max_depth=1),
    }.items():
        started = time.monotonic()
        errors.append(np.abs(regressor.fit(X, y).predict(X) - y).max())
        print(f"{X.size:,} cells, {name}: largest error {errors[-1]:.1e}, in {time.monotonic() - started:.0f} s")
    return max(errors) < 1e-9


def main() -> None:
    checks = {"memory": memory_stays_flat, "ctrl-c": ctrl_c_is_prompt, "cells": many_cells_fit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    only = parser.parse_args().only
    missed = [name for name, check in checks.items() if only in (None, name) and not check()]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
