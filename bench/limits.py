"""Shows that input past each limit is refused within a second, under a cap of 1 GB: `python -m bench.limits`.

A time includes making the input's file, where there is one.
"""

import functools
import re
import sys
import tempfile
import time
from pathlib import Path

import boostcore
from bench.child import Caps, Failure, run_in_child
from tests.oversized import OVERSIZED

CAPS = Caps(seconds=10, gigabytes=1)
TARGET_SECONDS = 1


def seconds_to_refuse(name: str, path: Path) -> float | Failure:
    (attempt, message), started = OVERSIZED[name], time.perf_counter()
    try:
        attempt(path)
    except ValueError as error:
        return time.perf_counter() - started if re.search(message, str(error)) else Failure(f"another error: {error}")
    return Failure("accepted")


def main() -> bool:
    for name in boostcore.__all__:  # Importing is not what is timed.
        getattr(boostcore, name)
    print("| Limit | Refused in |\n|---|---|")
    n_met = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in OVERSIZED:
            result = run_in_child(functools.partial(seconds_to_refuse, name, Path(folder, "file")), CAPS)
            print(f"| {name} | {result.reason if isinstance(result, Failure) else f'{1000 * result:.1f} ms'} |")
            n_met += not isinstance(result, Failure) and result < TARGET_SECONDS
    print(f"\n{n_met} of {len(OVERSIZED)} were refused within {TARGET_SECONDS} s and {CAPS.gigabytes:g} GB.")
    return n_met < len(OVERSIZED)


if __name__ == "__main__":
    sys.exit(main())
