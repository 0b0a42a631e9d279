"""The engine's hot loops as functions on NumPy arrays, for writing an ensemble of your own.

Each kernel checks its arguments, leaves them unchanged, and releases the GIL while it loops. `boostcore.reference` has
a twin of each in plain Python, and Cython code can `cimport` the same names from here.
"""

from boostcore.kernels.binning import bin_columns
from boostcore.kernels.histograms import Split, best_split, build_histogram
from boostcore.kernels.leaves import refit_leaves
from boostcore.kernels.linear import batch_step, componentwise_step, sgd_pass
from boostcore.kernels.reweighting import reweight
from boostcore.kernels.trees import Stump, Tree, best_stump, fit_tree, prune_tree

__all__ = [
    "Split",
    "Stump",
    "Tree",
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
