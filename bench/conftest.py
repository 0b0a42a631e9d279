"""Prints each loop's speed-up over its reference twin, after pytest-benchmark's own tables."""

import contextlib
import signal

import pytest

TARGET = 100
TRIAL_SECONDS = 0.5
_fastest_seconds = {}


def try_briefly(reference):
    """Start a twin, which shows that it takes its arguments. Some are slow, and tests/ checks their results."""

    def stop(signal_number, frame):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    with contextlib.suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_VIRTUAL, TRIAL_SECONDS)
        try:
            reference()
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@pytest.fixture(params=["engine", "reference"])
def measure(request, benchmark):
    """Time whichever of two functions, which do the same work, this run of the test is for."""

    def measure(engine, reference, variant=None):
        name = request.function.__name__.removeprefix("test_").replace("_", " ")
        loop = benchmark.group = f"{name}, {variant}" if variant else name
        if request.param == "engine":
            benchmark(engine)
        elif benchmark.disabled:
            benchmark(try_briefly, reference)
        else:
            benchmark.pedantic(reference, rounds=2)
        if benchmark.stats:
            _fastest_seconds.setdefault(loop, {})[request.param] = benchmark.stats.stats.min

    return measure


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("speed-ups over boostcore.reference, on one thread")
    terminalreporter.line(f"| {'loop':30} | engine, ms | reference, ms | speed-up |\n|---|---|---|---|")
    for loop, seconds in _fastest_seconds.items():
        if len(seconds) == 2:
            engine, reference = seconds["engine"], seconds["reference"]
            terminalreporter.line(
                f"| {loop:30} | {engine * 1000:10.3f} | {reference * 1000:13.1f} | {reference / engine:7.0f}× |"
                + (f" below {TARGET}×" if reference < TARGET * engine else "")
            )
