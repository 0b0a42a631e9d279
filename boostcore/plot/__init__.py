"""Pictures of models and their fits. Each function draws on the matplotlib axes `ax`, or a new one, and returns it."""

from boostcore.plot.effects import importances, partial_effect
from boostcore.plot.paths import coefficient_paths, cost_paths, fitted_lines
from boostcore.plot.rounds import learning_curves, margins
from boostcore.plot.tree_diagram import tree

__all__ = [
    "coefficient_paths",
    "cost_paths",
    "fitted_lines",
    "importances",
    "learning_curves",
    "margins",
    "partial_effect",
    "tree",
]
