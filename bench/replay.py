"""Replays recorded jobs on ideal cores: all equally fast, and never short of memory bandwidth.

A task takes as long as it did alone. So where tasks help one another, as those of histograms do, the replay misses the
help. A job whose first task, run alone, drains a queue or a pipeline is replayed as that one long task.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from boostcore.runtime.recorder import RecordedJob

BARRIER_SECONDS = 3e-6


def hand_out(task_seconds: Sequence[float], n_threads: int, n_cores: int) -> float:
    """Return when the last task ends, if they are handed out as the pool does it.

    Each thread has a range of the tasks. It finishes that, and then helps with the following threads' in turn. With
    fewer cores than threads, only the first threads come.
    """
    n_tasks = len(task_seconds)
    if n_tasks <= min(n_threads, n_cores):
        return max(task_seconds, default=0.0)
    bounds = [n_tasks * thread // n_threads for thread in range(n_threads + 1)]
    next_tasks, stops = bounds[:-1], bounds[1:]
    # When each thread is next free, its number, and the range that it is on.
    threads = [(0.0, thread, thread) for thread in range(min(n_threads, n_cores))]
    for _ in range(n_tasks):
        free_at, thread, owner = threads[0]
        while next_tasks[owner] == stops[owner]:
            owner = (owner + 1) % n_threads
        heapq.heapreplace(threads, (free_at + task_seconds[next_tasks[owner]], thread, owner))
        next_tasks[owner] += 1
    return max(threads)[0]


def job_seconds(job: RecordedJob, n_cores: int) -> float:
    """Return how long a job takes, with its barrier. While one task holds the GIL, no other is taken to get on."""
    n_working = min(job.n_threads, n_cores)
    seconds = job.task_seconds.tolist()
    for place, nested in job.nested.items():
        seconds[place] += sum(each.seconds_before for each in nested)
    gil_seconds = min(job.gil_seconds, total := sum(seconds))
    if gil_seconds:
        seconds = [each * (1 - gil_seconds / total) for each in seconds]
    for place, nested in job.nested.items():
        seconds[place] += sum(job_seconds(each, n_cores // n_working) for each in nested)
    return gil_seconds + hand_out(seconds, job.n_threads, n_cores) + (BARRIER_SECONDS if n_working > 1 else 0.0)


def work_seconds(job: RecordedJob) -> float:
    """Return the time of all of a job's tasks together."""
    nested = (each.seconds_before + work_seconds(each) for jobs in job.nested.values() for each in jobs)
    return float(job.task_seconds.sum()) + sum(nested)


def replay(jobs: Iterable[RecordedJob], n_cores: int) -> float:
    """Return how long the jobs take, with the serial stretch before each."""
    return sum(job.seconds_before + job_seconds(job, n_cores) for job in jobs)


@dataclass
class Part:
    """All the calls of one kind of job, or all the serial stretches between two kinds."""

    n_calls: int = 0
    work_seconds: float = 0.0
    replayed_seconds: float = 0.0

    def add(self, work: float, replayed: float) -> None:
        self.n_calls += 1
        self.work_seconds += work
        self.replayed_seconds += replayed


def break_down(jobs: Iterable[RecordedJob], seconds_after: float, n_cores: int) -> dict[str, Part]:
    """Return the parts of a recording by name, the longest first."""
    parts: dict[str, Part] = defaultdict(Part)
    last = "the start"
    for job in jobs:
        parts[f"serial, from {last} to {job.name}"].add(job.seconds_before, job.seconds_before)
        name = job.name if job.n_threads > 1 else f"{job.name}, on one thread"
        parts[name].add(work_seconds(job), job_seconds(job, n_cores))
        last = job.name
    parts[f"serial, from {last} to the end"].add(seconds_after, seconds_after)
    return dict(sorted(parts.items(), key=lambda item: -item[1].replayed_seconds))
