"""The pool's hand-out, on enough threads for a tree of several levels."""

import threading

from boostcore.runtime.pool import parallel_map

N_THREADS = 23


def test_parallel_map_reaches_every_thread():
    meeting = threading.Barrier(N_THREADS)
    assert sorted(parallel_map(lambda _: meeting.wait(60), range(N_THREADS), N_THREADS)) == list(range(N_THREADS))


def test_every_task_of_a_nested_parallel_map_runs_once():
    done = []
    parallel_map(lambda first: parallel_map(done.append, range(first, first + 50), N_THREADS), range(0, 500, 50), 6)
    assert sorted(done) == list(range(500))
