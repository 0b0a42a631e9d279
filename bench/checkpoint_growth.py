"""Prints what checkpoints add to a fit's processor time, as its rounds grow tenfold.

Run it as `python bench/checkpoint_growth.py`.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import boostcore


def seconds_to_fit(data: boostcore.Dataset, n_rounds: int, checkpoint_path: Path | None) -> float:
    params = {"n_estimators": n_rounds, "learning_rate": 0.01, "checkpoint_path": checkpoint_path, "n_jobs": 1}
    started = time.process_time()
    boostcore.train(data, loss="squared_error", **params)
    return time.process_time() - started


def main() -> None:
    rng = np.random.default_rng(0)
    data = boostcore.Dataset(rng.normal(size=(2000, 10)), rng.normal(size=2000))
    print("rounds  plain  with checkpoints")
    for n_rounds in (400, 4000, 40_000):
        with tempfile.TemporaryDirectory() as folder:
            plain, saved = (seconds_to_fit(data, n_rounds, path) for path in (None, Path(folder, "checkpoint")))
        print(f"{n_rounds:6}  {plain:5.2f}  {saved:5.2f}")


if __name__ == "__main__":
    main()
