"""Turns `n_jobs` into a number of threads."""

import functools
import numbers
import os

from boostcore.runtime.pool import MAX_THREADS


def count_threads(n_jobs: int | None) -> int:
    """Return the threads to use: `None` or -1 for every usable core, -2 for all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    wanted = n_jobs if n_jobs > 0 else _allotted_cores() + 1 + n_jobs
    return int(min(max(wanted, 1), MAX_THREADS))


def _allotted_cores() -> int:
    # joblib and Dask limit a worker's threads through this variable. OpenMP allows a list, outermost level first.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(_usable_cores(), int(limit)) if limit.isdecimal() and int(limit) else _usable_cores()


@functools.cache
def _usable_cores() -> int:
    import joblib

    return int(joblib.cpu_count())
