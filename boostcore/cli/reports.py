"""What the commands print. Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterable, Mapping

import numpy as np

from boostcore.model.model import Model
from boostcore.model.predictor import TreePredictor


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(title: str, rows: Iterable[Iterable[str]]) -> None:
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"{title}:")
    for row in cells:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_metrics(title: str, metrics: Mapping[str, float]) -> None:
    print_table(title, ((name, f"{value:.6g}") for name, value in metrics.items()))


def gain_shares(model: Model) -> dict[str, str]:
    """Return each feature's share of the gain, largest first. Only trees have one."""
    if not isinstance(model._body, TreePredictor):
        return dict.fromkeys(model.feature_names, "")
    gains = model.importances()
    shares = gains / (gains.sum() or 1)
    return {model.feature_names[place]: f"{shares[place]:6.1%}" for place in np.argsort(-gains, kind="stable")}
