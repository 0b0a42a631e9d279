"""The recorder, and the replay that `bench.cores` makes of it, against schedules that are worked out by hand."""

import time

import numpy as np
import pytest

import boostcore
from bench.replay import BARRIER_SECONDS, break_down, hand_out, job_seconds, replay, work_seconds
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.recorder import RecordedJob, Recorder


def job(task_seconds, n_threads, name="Job", before=0.0, nested=None, gil=0.0):
    return RecordedJob(name, before, n_threads, np.array(task_seconds, float), nested or {}, gil)


def seconds_and_barriers(seconds, n_barriers):
    return pytest.approx(seconds + n_barriers * BARRIER_SECONDS, abs=1e-12)


@pytest.mark.parametrize(
    ("task_seconds", "n_threads", "n_cores", "end"),
    [
        ([3, 1, 2], 3, 3, 3),
        ([3, 1, 2], 1, 8, 6),
        # The second thread ends its own at 2, and takes the first's other task.
        ([5, 4, 1, 1], 2, 2, 6),
        # The long task is the last of its range. One queue, longest first, would end at 5.
        ([2, 2, 1, 5], 2, 2, 6),
        # At 2 the second thread helps the third, whose range follows its own, and the 7 waits until 3.
        ([9, 7, 1, 1, 9, 1], 3, 3, 10),
        # The third thread never comes. The second takes its task at 1.
        ([2, 1, 4], 3, 2, 5),
    ],
)
def test_tasks_are_handed_out_as_the_pool_does(task_seconds, n_threads, n_cores, end):
    assert hand_out(task_seconds, n_threads, n_cores) == end


def test_serial_stretches_add_and_only_a_shared_job_has_a_barrier():
    jobs = [job([2, 2], 2, before=1), job([5], 1, before=0.5), job([1, 3], 2)]
    assert replay(jobs, 2) == seconds_and_barriers(1 + 2 + 0.5 + 5 + 3, 2)


def test_time_under_the_gil_is_serial():
    assert job_seconds(job([2, 2, 2, 2], 4, gil=4), 4) == seconds_and_barriers(4 + 1, 1)


def test_nested_jobs_share_the_cores():
    inner = job([1, 1, 1, 1], 4, before=0.5)
    outer = job([0.25, 0.25], 2, nested={0: [inner], 1: [inner, inner]})
    assert job_seconds(outer, 8) == seconds_and_barriers(2 * (0.5 + 1) + 0.25, 3)
    assert job_seconds(outer, 4) == seconds_and_barriers(2 * (0.5 + 2) + 0.25, 3)
    assert work_seconds(outer) == 3 * 4.5 + 0.5


def test_the_breakdown_names_jobs_and_the_stretches_between_them():
    parts = break_down([job([4, 4], 2, "A", before=1), job([2], 1, "B", before=0.5), job([3, 1], 2, "A")], 0.25, 2)
    assert [(name, part.n_calls, part.work_seconds) for name, part in parts.items()] == [
        ("A", 2, 12),
        ("B, on one thread", 1, 2),
        ("serial, from the start to A", 1, 1),
        ("serial, from A to B", 1, 0.5),
        ("serial, from A to the end", 1, 0.25),
        ("serial, from B to A", 1, 0),
    ]


def work_for(seconds):
    """Spend the thread's own time, which is what the recorder reads, under the GIL."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_each_stretch_is_recorded_in_its_place():
    def outer(n_inner):
        work_for(0.002)
        parallel_map(work_for, [0.001] * n_inner, 2)
        work_for(0.003)

    started = time.thread_time()
    with Recorder() as recorder:
        work_for(0.004)
        parallel_map(outer, [2, 3], 8)
        work_for(0.005)
    elapsed = time.thread_time() - started
    (recorded,) = recorder.jobs
    (first,), (second,) = recorded.nested[0], recorded.nested[1]
    assert (recorded.name, recorded.n_threads, first.name, len(second.task_seconds)) == ("outer", 2, "work_for", 3)
    found = [recorded.seconds_before, first.seconds_before, *first.task_seconds, *recorded.task_seconds]
    assert all(np.array([*found, recorder.seconds_after]) >= [0.004, 0.002, 0.001, 0.001, 0.003, 0.003, 0.005])
    assert recorded.seconds_before + work_seconds(recorded) + recorder.seconds_after <= elapsed


def test_a_task_that_lets_go_of_the_gil_is_told_from_one_that_keeps_it():
    with Recorder() as recorder:
        parallel_map(work_for, [0.02] * 2, 2)
        parallel_map(time.sleep, [0.02] * 2, 2)
    keeping, sleeping = recorder.jobs
    assert keeping.gil_seconds > 2 * sleeping.gil_seconds


def test_a_recorded_fit_is_the_real_one():
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    estimator = boostcore.GradientBoostingRegressor(n_estimators=3, learning_rate=0.5, n_jobs=8)
    with Recorder() as recorder:
        recorded = estimator.fit(X, X[:, 0]).predict(X)
    n_jobs = len(recorder.jobs)
    assert max(each.n_threads for each in recorder.jobs) == 8
    assert np.array_equal(recorded, estimator.fit(X, X[:, 0]).predict(X))
    assert len(recorder.jobs) == n_jobs
