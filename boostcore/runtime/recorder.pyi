from typing import Any, NamedTuple, Self

import numpy as np

class RecordedJob(NamedTuple):
    name: str
    seconds_before: float
    n_threads: int
    task_seconds: np.ndarray
    nested: dict[int, list[RecordedJob]]
    gil_seconds: float

class Recorder:
    @property
    def jobs(self) -> list[RecordedJob]: ...
    @property
    def seconds_after(self) -> float: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    def run_job(self, job: Any, first: int, stop: int, n_threads: int) -> None: ...
