"""From numbers to bins."""

import numpy as np

from boostcore.checks import validators as accept
from boostcore.data.binning.binner import MAX_BINS, Binner
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.kernels.arguments import FLOAT64, FLOATS, typed
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads

# Shorter columns are sorted before a second thread could start on one.
_MIN_SHARED_ROWS = 10_000


def bin_columns(
    X: np.ndarray, thresholds: np.ndarray | None = None, *, max_bins: int = 255, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Put each value in a bin: 0 for NaN, and otherwise 1 + the number of its column's thresholds below it.

    Parameters
    ----------
    X : float32 or float64 array of shape (rows, columns)
        NaN is missing, and the infinities are ordered values.
    thresholds : float64 array of shape (columns, 255), optional
        From an earlier call, to bin new rows alike. By default they share out the rows of X equally, but for a few
        that keep its tails, gaps and frequent values apart.
    max_bins : int
        The most bins for a column's real values, from 2 to 255, when thresholds are chosen.
    n_jobs : int, optional
        The number of threads, which never changes a result. By default, the usable cores.

    Returns
    -------
    bins : uint8 array of shape (rows, columns)
        In Fortran order, which the other kernels read without a copy.
    thresholds : float64 array of shape (columns, 255)
        The upper edge of bin `b` is `thresholds[column, b - 1]`. From the last bin on, it is infinity.

    Examples
    --------
    >>> import numpy as np
    >>> from boostcore import kernels
    >>> bins, thresholds = kernels.bin_columns(np.array([[3.0], [np.nan], [1.0]]))
    >>> bins[:, 0].tolist(), thresholds[0, :2].tolist()
    ([2, 0, 1], [2.0, inf])
    """
    X, n_threads = typed("X", X, FLOATS, ("rows", "columns")), count_threads(n_jobs)
    max_bins = accept.whole_number(2, MAX_BINS)("max_bins", max_bins)
    n_rows, n_columns = X.shape
    if thresholds is None:
        thresholds = _choose(X, max_bins, n_threads if n_rows > _MIN_SHARED_ROWS else 1)
    thresholds = np.array(typed("thresholds", thresholds, FLOAT64, (n_columns, MAX_BINS)), order="C")
    if not ((thresholds[:, :-1] <= thresholds[:, 1:]).all() and (thresholds[:, -1] == np.inf).all()):
        raise ValueError("Each column's thresholds must ascend, hold no NaN, and end with infinity.")
    columns = np.empty((n_columns, n_rows), np.uint8)
    binner = Binner(range(n_columns), [edges[edges < np.inf] for edges in thresholds])
    binner.bin_cells(NumericReader([X]), columns, n_threads)
    return columns.T, thresholds


def _choose(X: np.ndarray, max_bins: int, n_threads: int) -> np.ndarray:
    thresholds = np.full((X.shape[1], MAX_BINS), np.inf)
    for column, edges in enumerate(parallel_map(lambda values: choose_thresholds(values, max_bins), X.T, n_threads)):
        thresholds[column, : len(edges)] = edges
    return thresholds
