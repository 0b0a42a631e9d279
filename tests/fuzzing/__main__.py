"""Fuzzes one parser: `python -m tests.fuzzing model --seconds 600`.

The cases run in a child process under a cap on memory, each with a deadline. Every kind of fault is printed once with
its case's number, and `--first NUMBER --seconds 0` runs that case alone.
"""

import argparse
import collections
import faulthandler
import functools
import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench.child import Caps, Failure, run_in_child
from tests.fuzzing.cases import PARSERS, run_case

SECONDS_A_CHILD = 5


def run_cases(arguments, number, path, stop_time):
    """Count the outcomes. `number` is shared with the parent, which so knows the case that a child died in."""
    outcomes, reports = collections.Counter(), {}
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    while not outcomes or time.monotonic() < stop_time:
        signal.alarm(arguments.deadline)  # With no handler in Python, this ends compiled loops too.
        try:
            outcome = "loaded" if run_case(arguments.parser, number.value, path) else "refused"
        except Exception as error:
            origin = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"{type(error).__name__} at {Path(origin.filename).name}:{origin.lineno}"
            reports.setdefault(outcome, f"Case {number.value}: {traceback.format_exc(limit=-4)[-2500:]}")
        outcomes[outcome] += 1
        number.value += 1
    signal.alarm(0)
    return outcomes, reports


def fuzz(arguments, path):
    # Once, for all of the children.
    PARSERS[arguments.parser].originals()
    for name in ("onnx", "boostcore.boosting.refit"):
        importlib.import_module(name)
    number, outcomes = multiprocessing.RawValue("q", arguments.first), collections.Counter()
    caps, stop_time = Caps(SECONDS_A_CHILD + 2 * arguments.deadline, arguments.gigabytes), time.monotonic()
    stop_time += arguments.seconds
    while not outcomes or time.monotonic() < stop_time:
        until = min(stop_time, time.monotonic() + SECONDS_A_CHILD)
        answer = run_in_child(functools.partial(run_cases, arguments, number, path, until), caps)
        if isinstance(answer, Failure):
            answer = {answer.reason: 1}, {answer.reason: f"Case {number.value}: {answer.reason}"}
            number.value += 1
        for outcome in answer[1].keys() - outcomes.keys():
            print(answer[1][outcome], flush=True)
        outcomes.update(answer[0])
    return outcomes


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing", description=__doc__)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case, which is its seed")
    parser.add_argument("--deadline", type=int, default=10, help="seconds for one case")
    parser.add_argument("--gigabytes", type=float, default=1, help="the cap on memory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcomes = fuzz(arguments, Path(folder, "spoilt"))
    print(f"{arguments.parser}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"{outcomes.total():,} cases in {sum(os.times()[:4]):.0f} seconds of CPU")
    return bool(outcomes.keys() - {"loaded", "refused"})


if __name__ == "__main__":
    sys.exit(main())
