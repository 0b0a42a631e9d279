"""The engine's algorithms in plain Python loops, for reading and for testing.

Nothing here imports from the rest of boostcore or from NumPy, and the engine never falls back to it. A table is a
list of rows, a missing value is NaN, and a category is its code: a number from 1 up, or 0 when missing.

The names in `__all__` are public: the twins of `boostcore.kernels`.
"""

from boostcore.reference.kernels import (
    batch_step,
    best_split,
    best_stump,
    bin_columns,
    build_histogram,
    componentwise_step,
    fit_tree,
    prune_tree,
    refit_leaves,
    reweight,
    sgd_pass,
)

__all__ = [
    "batch_step",
    "best_split",
    "best_stump",
    "bin_columns",
    "build_histogram",
    "componentwise_step",
    "fit_tree",
    "prune_tree",
    "refit_leaves",
    "reweight",
    "sgd_pass",
]
