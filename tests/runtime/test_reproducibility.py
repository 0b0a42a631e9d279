"""The same bits on any threads, instruction set or process."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boostcore
from boostcore.runtime.cpu import supported_instruction_sets
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads
from tests.runtime.fingerprint import fingerprint, make_table


@pytest.fixture(scope="module")
def on_one_thread():
    return fingerprint(1)


def run_under(instruction_set):
    return subprocess.run(
        [sys.executable, "-m", "tests.runtime.fingerprint"],
        env=os.environ | {"BOOSTCORE_ISA": instruction_set},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("n_jobs", [2, 3, 7])
def test_threads_change_no_bit(on_one_thread, n_jobs):
    assert fingerprint(n_jobs) == on_one_thread


@pytest.mark.ordinary_build
@pytest.mark.parametrize("instruction_set", supported_instruction_sets())
def test_instruction_sets_change_no_bit(on_one_thread, instruction_set):
    build, digest = run_under(instruction_set).stdout.splitlines()
    assert Path(build).parent.name == ("histogram" if instruction_set == "baseline" else f"_{instruction_set}")
    assert digest == on_one_thread


def test_an_instruction_set_that_the_processor_lacks_is_an_error():
    assert "BOOSTCORE_ISA is 'mmx', but this processor offers only baseline" in run_under("mmx").stderr


def test_concurrent_fits_change_no_bit(on_one_thread):
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(fingerprint, [2] * 4)) == {on_one_thread}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_a_fit_gets_the_same_bits(on_one_thread):
    fingerprint(2)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(fingerprint, [2]).get(timeout=120) == on_one_thread


def test_ctrl_c_interrupts_a_fit_and_leaves_the_pool_working(on_one_thread):
    X, y, _ = make_table(20_000)

    def press_ctrl_c(progress):
        if progress.round == 1:
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            boostcore.train(boostcore.Dataset(X, y), loss="squared_error", n_estimators=10**5, callbacks=[press_ctrl_c])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert fingerprint(2) == on_one_thread


def test_parallel_map_keeps_the_order_and_passes_exceptions_on():
    assert parallel_map(lambda number: number**2, range(50), 3) == [number**2 for number in range(50)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / (number - 40), range(50), 3)


def test_omp_num_threads_caps_the_default_but_not_an_explicit_count(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [count_threads(n_jobs) for n_jobs in (None, -1, -9, 5)] == [1, 1, 1, 5]
