"""What the derivatives at the best constant tell of a table, before any tree is grown."""

from typing import NamedTuple

from boostcore.boosting.scored_rows import TrainingRows
from boostcore.data.rows.rows import Rows
from boostcore.losses.loss import Loss
from boostcore.numerics.exact_sums import summarise


class FirstGradients(NamedTuple):
    mean_hessian: float
    # The rows, or fewer where rare classes, outliers or weights put most of the gradient in a few of them.
    effective_rows: float


def measure_first_gradients(rows: Rows, loss: Loss, n_threads: int) -> FirstGradients:
    at_start, n_rows, comm = TrainingRows(rows, loss, None, n_threads), rows.shard.n_rows, rows.comm
    gradients = at_start.gradients.ravel()
    sizes, hessians = (
        summarise(gradients, n_threads, comm=comm),
        summarise(at_start.hessians.ravel(), n_threads, comm=comm),
    )
    mean_hessian = hessians.total / hessians.count
    if not sizes.largest:
        return FirstGradients(mean_hessian, n_rows)
    gradients /= sizes.largest
    gradients *= gradients
    # Kish's effective fraction of the rows: 0.64 under normal noise, and four times the frequency of a rare class.
    fraction = (sizes.size / sizes.largest) ** 2 / (summarise(gradients, n_threads, comm=comm).total * sizes.count)
    return FirstGradients(mean_hessian, n_rows * min(4 * fraction * loss.n_outputs, 1.0))
