"""Trains from Parquet under a cap on memory, beside XGBoost's external-memory mode and a smaller fit in memory.

Each fit runs once, in a new process, and includes reading and binning. The rows are written to FOLDER on the first run.
XGBoost has no cap. With the defaults this needs 15 GB of disk and about a quarter of an hour.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.contenders import PINNED, ROUNDS, XGBOOST_PINNED
from bench.workloads import SYNTHETIC_TEST_ROWS, synthetic

N_THREADS, N_COLUMNS, FILE_ROWS, CAP_BYTES = 2, 28, 1_000_000, 10**9
Predict = Callable[[np.ndarray], np.ndarray]


def write_rows(folder: Path, n_rows: int) -> None:
    X, y = synthetic(n_rows + SYNTHETIC_TEST_ROWS, N_COLUMNS)
    for start in range(0, n_rows, FILE_ROWS):
        rows = slice(start, min(start + FILE_ROWS, n_rows))
        columns = {f"x{i}": column for i, column in enumerate(X[rows].T)} | {"target": y[rows]}
        pq.write_table(pa.table(columns), folder / f"{start:012}.parquet", use_dictionary=False)
    np.savez(folder / "test.npz", X=X[n_rows:], y=y[n_rows:])


def read_file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    *columns, y = (column.to_numpy() for column in pq.read_table(path).columns)
    return np.column_stack(columns), y


def ours_on_disk(files: list[Path], cache_dir: str, split_subsample: Any = 1.0) -> tuple[float, Predict]:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    import boostcore

    started, params = time.perf_counter(), PINNED | {"split_subsample": split_subsample, "n_jobs": N_THREADS}
    data = boostcore.Dataset.from_files(files, target="target", cache_dir=cache_dir, n_jobs=N_THREADS)
    print(f"  reading and binning took {time.perf_counter() - started:.1f} s", flush=True)
    return started, boostcore.train(data, loss="log_loss", **params).predict


def ours_sampled(files: list[Path], cache_dir: str) -> tuple[float, Predict]:
    return ours_on_disk(files, cache_dir, "auto")


def ours_in_memory(files: list[Path], cache_dir: str) -> tuple[float, Predict]:
    import boostcore

    X, y = map(np.concatenate, zip(*map(read_file, files), strict=True))
    started = time.perf_counter()
    data = boostcore.Dataset(X, y, n_jobs=N_THREADS)
    return started, boostcore.train(data, loss="log_loss", n_jobs=N_THREADS, **PINNED).predict


def xgboost_on_disk(files: list[Path], cache_dir: str) -> tuple[float, Predict]:
    import xgboost

    class Files(xgboost.DataIter):
        def reset(self) -> None:
            self.unread = list(files)

        def next(self, input_data: Callable[..., None]) -> bool:
            if not self.unread:
                return False
            X, y = read_file(self.unread.pop(0))
            input_data(data=X, label=y)
            return True

    started, batches = time.perf_counter(), Files(cache_prefix=f"{cache_dir}/xgboost")
    batches.reset()
    data = xgboost.ExtMemQuantileDMatrix(batches, max_bin=XGBOOST_PINNED["max_bin"], nthread=N_THREADS)
    return started, xgboost.train(XGBOOST_PINNED | {"nthread": N_THREADS}, data, ROUNDS).inplace_predict


FITS = {"memory": ours_in_memory, "disk": ours_on_disk, "xgboost": xgboost_on_disk, "sampled": ours_sampled}


def measure(name: str, files: list[Path]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=files[0].parent) as cache_dir:
        started, predict = FITS[name](files, cache_dir)
        seconds = time.perf_counter() - started
    test = np.load(files[0].parent / "test.npz")
    chance = predict(test["X"]).astype(np.float64)
    return seconds, float(-np.log(np.where(test["y"], chance, 1 - chance)).mean())


def in_new_process(action: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(action, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--millions", type=int, default=40, help="rows on disk; a quarter as many are fitted in memory")
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    arguments = parser.parse_args()
    folder = arguments.folder / f"synthetic-{arguments.millions}M"
    if not (folder / "test.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        in_new_process(write_rows, folder, arguments.millions * FILE_ROWS)
    all_files = sorted(folder.glob("*.parquet"))
    print("| fit | rows | seconds | µs a row | test loss |\n" + "|---" * 5 + "|")
    for name in arguments.fits:
        files = all_files[: max(len(all_files) // 4, 1)] if name == "memory" else all_files
        seconds, loss = in_new_process(measure, name, files)
        print(f"| {name} | {len(files)}M | {seconds:.1f} | {seconds / len(files):.2f} | {loss:.5f} |", flush=True)


if __name__ == "__main__":
    main()
