"""How much faster a fit is on many cores than on one: measured where the machine has them, and otherwise simulated.

A simulation runs the real fit as it is divided for that many threads, but one task at a time. It times every task and
every serial stretch, binning and Python included, and replays them on ideal cores at 3 µs a barrier. The speed-up is
over a real fit on one thread, so any work that the dividing adds counts against it. Memory bandwidth is left out.
"""

import argparse
import contextlib
import functools
import gc
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import boostcore
from bench.child import Caps, Failure, peak_bytes, reset_peak, run_in_child
from bench.contenders import PINNED
from bench.race import markdown, number, positive
from bench.replay import break_down, replay
from bench.workloads import load_splits, synthetic
from boostcore.runtime.recorder import Recorder
from boostcore.runtime.threads import count_threads

KEYS = ("default", "leaves-31", "leaves-255", "quantile", "letter")
N_ROWS = 1_000_000
# Memory is measured on so many rounds, the last of which is the one whose bytes are counted.
MEMORY_ROUNDS = 6
PARTS_SHOWN = 20


@dataclass(frozen=True)
class Fit:
    """An estimator and its table. With `n_rounds`, the fit is planned as a whole and then stopped early."""

    estimator: Callable[..., Any]
    X: Any
    y: np.ndarray
    n_rounds: int | None = None

    def run(self, n_threads: int, after_round: Callable[[], object] = lambda: None) -> None:
        def callback(progress: Any) -> bool:
            after_round()
            return progress.round == self.n_rounds

        self.estimator(n_jobs=n_threads).fit(self.X, self.y, callbacks=[callback])


tall_table = functools.cache(synthetic)


def fit_of(key: str, n_rows: int, n_rounds: int | None) -> Fit:
    classifier, regressor = boostcore.GradientBoostingClassifier, boostcore.GradientBoostingRegressor
    if key == "default":
        return Fit(classifier, *tall_table(n_rows), n_rounds)
    if leaves := re.fullmatch(r"leaves-(\d+)", key):
        pinned = PINNED | {"max_leaf_nodes": int(leaves[1])}
        return Fit(functools.partial(classifier, **pinned), *tall_table(n_rows), n_rounds)
    if key == "quantile":
        X, classes = tall_table(n_rows)
        y = 2 * classes + np.random.default_rng(2).standard_normal(n_rows)
        return Fit(functools.partial(regressor, **PINNED, loss="quantile", quantile=0.9), X, y, n_rounds)
    work = load_splits(key)[0]
    return Fit(classifier if work.classify else regressor, work.X_train, work.y_train, n_rounds)


@dataclass(frozen=True)
class Timing:
    """`later_seconds` is the part of `seconds` from the end of the first round to the end of the last."""

    seconds: float
    later_seconds: float
    breakdown: Callable[[], str] | None = field(default=None, repr=False)


def measure(fit: Fit, n_threads: int, clock: Callable[[], float] = time.perf_counter) -> Timing:
    round_ends, started = [], clock()
    fit.run(n_threads, lambda: round_ends.append(clock()))
    return Timing(clock() - started, round_ends[-1] - round_ends[0])


def simulate(fit: Fit, n_cores: int) -> Timing:
    round_ends = []
    with _no_collection(), Recorder() as recorder:
        fit.run(n_cores, lambda: round_ends.append(len(recorder.jobs)))
    jobs, first, last = recorder.jobs, round_ends[0], round_ends[-1]
    later = replay(jobs[first:last], n_cores)
    seconds = replay(jobs[:first] + jobs[last:], n_cores) + later + recorder.seconds_after
    return Timing(seconds, later, functools.partial(_breakdown, recorder, n_cores))


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """The recorder's many objects would set off collections that a real fit never has."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _breakdown(recorder: Recorder, n_cores: int) -> str:
    parts = break_down(recorder.jobs, recorder.seconds_after, n_cores)
    total = sum(part.replayed_seconds for part in parts.values())
    rows = [
        [
            name,
            str(part.n_calls),
            f"{part.work_seconds * 1e3:.1f}",
            f"{part.replayed_seconds * 1e3:.1f}",
            f"{part.replayed_seconds / total:.1%}",
        ]
        for name, part in list(parts.items())[:PARTS_SHOWN]
    ]
    return markdown(["part", "calls", "work, ms", "replayed, ms", "of the fit"], rows)


@dataclass(frozen=True)
class SpeedUp:
    n_cores: int
    is_simulated: bool
    one_thread_seconds: float
    whole: float
    later_rounds: float
    breakdown: Callable[[], str] | None


def speed_ups(fit: Fit, runs: Sequence[tuple[int, bool]], n_turns: int) -> list[SpeedUp]:
    """Return medians over the turns, for each pair of a number of cores and whether to simulate them."""
    # A simulation is in the processor's time, and so must be what it is compared with.
    clock = time.thread_time if all(is_simulated for _, is_simulated in runs) else time.perf_counter
    alone, timings = [], {run: [] for run in runs}
    for _ in range(n_turns):
        alone.append(measure(fit, 1, clock))
        for n_cores, is_simulated in runs:
            timings[n_cores, is_simulated].append((simulate if is_simulated else measure)(fit, n_cores))
    return [
        SpeedUp(
            *run,
            statistics.median(one.seconds for one in alone),
            statistics.median(one.seconds / many.seconds for one, many in zip(alone, turns, strict=True)),
            statistics.median(
                one.later_seconds / (many.later_seconds or math.nan) for one, many in zip(alone, turns, strict=True)
            ),
            turns[-1].breakdown,
        )
        for run, turns in timings.items()
    ]


def peak_megabytes(fit: Fit, n_threads: int) -> float:
    """Return the most that a short fit adds, on real threads or recorded.

    On few cores, real threads leave some of their buffers untouched. Recorded, no two tasks hold memory at once.
    """

    def added_bytes(context: Callable[[], Any]) -> int:
        reset_peak()
        before = peak_bytes()
        with context():
            fit.run(n_threads)
        return peak_bytes() - before

    return max(_in_child(functools.partial(added_bytes, each)) for each in (contextlib.nullcontext, Recorder)) / 1e6


def megabytes_a_round(fit: Fit, n_threads: int) -> float:
    """Return the size of the pages that Linux marks as used during a short fit's last round. Each counts once."""

    def referenced_bytes() -> int:
        by_round = []

        def count_and_clear() -> None:
            marked = re.search(r"Referenced: *(\d+) kB", Path("/proc/self/smaps_rollup").read_text())
            by_round.append(int(marked[1]) * 2**10)
            Path("/proc/self/clear_refs").write_text("1")
            # This one empties the processor's cache of page addresses, through which a use leaves no mark.
            Path("/proc/self/clear_refs").write_text("4")

        with Recorder():
            fit.run(n_threads, count_and_clear)
        return by_round[-1]

    return _in_child(referenced_bytes) / 1e6 if sys.platform == "linux" else math.nan


def _in_child(action: Callable[[], int]) -> int:
    result = run_in_child(action, Caps())
    if isinstance(result, Failure):
        raise RuntimeError(f"A fit failed: {result.reason}")
    return result


def speed_table(results: dict[str, list[SpeedUp]]) -> str:
    headings = ["fit", "cores", "how", "one thread, s", "these cores, s", "speed-up", "of the later rounds alone"]
    rows = [
        [
            key,
            str(each.n_cores),
            "simulated" if each.is_simulated else "measured",
            f"{each.one_thread_seconds:.2f}",
            f"{each.one_thread_seconds / each.whole:.3f}",
            f"{each.whole:.2f}",
            number(each.later_rounds, ".2f"),
        ]
        for key, found in results.items()
        for each in found
    ]
    return markdown(headings, rows)


def memory_table(fits: dict[str, Fit], n_threads: int) -> str:
    rows = []
    for key, fit in fits.items():
        few, many = peak_megabytes(fit, 2), peak_megabytes(fit, n_threads)
        touched = megabytes_a_round(fit, n_threads)
        rows.append([key, f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}", number(touched, ".0f")])
    return markdown(["fit", "peak at 2 threads, MB", f"at {n_threads}", "ratio", "read or written a round, MB"], rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.cores", description=__doc__)
    parser.add_argument("keys", nargs="*", default=KEYS, help=f"{', '.join(KEYS)}, or any workload of bench.race")
    parser.add_argument("--cores", type=positive, nargs="+", default=[16, 64])
    parser.add_argument("--rows", type=positive, default=N_ROWS, help="of the synthetic table")
    parser.add_argument("--rounds", type=positive, help="stop each fit after so many rounds; any pilots run in full")
    parser.add_argument("--turns", type=positive, default=1, help="take medians over so many runs")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--json", action="store_true", help="print only the speed-ups, by key and cores")
    only.add_argument("--breakdown", action="store_true", help="print only the speed-ups, and where the time goes")
    only.add_argument("--memory", action="store_true", help="print only the memory")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    fits = {key: fit_of(key, arguments.rows, arguments.rounds) for key in arguments.keys}
    for fit in fits.values():
        replace(fit, n_rounds=1).run(1)  # or the first fit to be timed would also load code and touch fresh memory
    is_full = not (arguments.json or arguments.breakdown or arguments.memory)
    n_usable = count_threads(None)
    runs = [(n_cores, n_cores > n_usable or arguments.breakdown) for n_cores in arguments.cores]
    if is_full and n_usable >= 2:
        runs = list(dict.fromkeys([(2, False), (2, True), *runs]))  # checks the simulation

    results = {} if arguments.memory else {key: speed_ups(fit, runs, arguments.turns) for key, fit in fits.items()}
    if arguments.json:
        print(json.dumps({key: {each.n_cores: round(each.whole, 2) for each in results[key]} for key in results}))
    elif results:
        print(speed_table(results), flush=True)
    if arguments.breakdown:
        for key, found in results.items():
            for each in found:
                print(f"\n### {key} on {each.n_cores} cores\n\n{each.breakdown()}")
    if is_full or arguments.memory:
        short_fits = {key: replace(fit, n_rounds=MEMORY_ROUNDS) for key, fit in fits.items()}
        print(f"\n{memory_table(short_fits, max(arguments.cores))}")


if __name__ == "__main__":
    main()
