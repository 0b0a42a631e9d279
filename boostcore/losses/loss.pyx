"""What every loss has in common: its formulas for one block of rows are spread over threads and weighted."""

import numpy as np

from boostcore.collective.communicator import LOCAL
from boostcore.losses.event_times import N_EVENT_COLUMNS
from boostcore.losses.links import Link
from boostcore.numerics.exact_sums import summarise
from boostcore.runtime.stages import run_stages

from boostcore.runtime.stages cimport Stage
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t


cdef class Loss:
    """A loss that is a sum over rows. Weights, where given, have a mean of 1.

    Callers ask a loss for what follows, and never test its name or its class. Targets have an entry a row, or where y
    has several columns are shaped (columns, rows).
    """

    name = None
    # The names of its own parameters, which `registry.py` declares.
    parameters = ()
    # Those of them that may list a value for each of several targets.
    parameters_by_target = ()
    link = Link.IDENTITY
    # Whether the targets are classes.
    classifies = False
    # Whether the targets order the rows within each query.
    ranks = False
    # Whether the targets are times to an event, as `event_times.py` reads them.
    times_events = False
    # Whether its survival curves need a table that `fit_baseline` makes at the end of a fit.
    has_baseline = False
    # The one of its `parameters`, if any, that says how noisy the target is. `noise_given` then improves on "auto".
    noise_parameter = None
    # Whether it needs the rows in one process, since a row's loss depends on those of others.
    compares_rows = False
    # Whether only boosted trees minimise it, and neither descent nor component-wise boosting does.
    needs_trees = False
    # The columns of y that each have a score of their own.
    n_targets = 1
    # Whether a tree must move all of a row's scores alike. `steps_between_outputs` then sets how far apart they lie.
    moves_outputs_together = False
    # The unit of each output, if boosting's derivatives are by the scores in these units. None is the scores' own.
    units = None
    # How much each output counts in a tree that serves them all, or one figure if they count alike.
    say_in_splits = 1.0
    # Whether even the smallest table needs pilots, since trees that match its rows would claim certainty.
    always_needs_pilots = False
    # Whether one long step along the gradient of all the outputs makes sense.
    allows_line_search = True
    # Whether a fit that goes too far is sure of itself and wrong, which costs more than a noisy value does.
    punishes_confidence = False
    # Whether it is the user's function, which gives derivatives but no values, and which no model file can hold.
    is_custom = False
    # Whether `block_derivatives` gives its derivatives. A loss that needs more rows at once overrides `derivatives`.
    has_block_derivatives = True
    # Whether every row's hessian is 1 before it is weighted, whatever its score.
    has_unit_hessian = False
    # Whether it is half the squared residual, so that least squares minimises it.
    is_quadratic = False
    # Whether the gradient is of one size in any unit of y, so that the length of a step must supply the unit.
    has_unitless_gradient = False
    # The most that one tree, or one row of a descent, may move a score.
    max_step = float("inf")
    # Whether the gradient is continuous.
    smooth = True
    # Whether a model that minimises the loss predicts less in all than the targets add up to, once it fits any noise.
    loses_the_total = False
    # Whether one such model predicts about the total, but the mean of several models' scores less.
    averaging_loses_the_total = False
    # From the mean loss to the metric of the same name, as scikit-learn defines it.
    metric_factor = 1.0

    def __cinit__(self, *arguments):
        self.n_outputs, self.arguments = 1, arguments

    def __reduce__(self):
        return type(self), self.arguments

    @classmethod
    def create(cls, n_classes, *values):
        """Return the loss for this many classes, or for None, given the values of its `parameters`."""
        return cls(*values)

    @classmethod
    def automatic_value(cls, parameter, params, targets, weights, comm=LOCAL):
        """Return what "auto" comes to for one of its `parameters`. `params` has the others."""
        raise NotImplementedError

    @classmethod
    def default_metric(cls):
        """Return the name of the metric that measures a model of this loss, or None if there is none."""
        return cls.name

    @property
    def outputs_have_units(self):
        """Whether its gradients must each be measured before they are added. Those of probabilities need not."""
        return self.link.gives_distribution or (self.n_targets > 1 and not self.link.is_logistic_by_output)

    def count_target_columns(self):
        return N_EVENT_COLUMNS if self.times_events else self.n_targets

    cdef void block_values(self, Block block, double* values) noexcept nogil:
        pass

    cdef void block_derivatives(self, Block block, double* gradients, double* hessians) noexcept nogil:
        pass

    def best_constant(self, targets, weights, offsets=None, comm=LOCAL):
        """Return the scores, one an output, that minimise the loss when every row gets them on top of its offsets."""
        raise NotImplementedError

    def starting_scores(self, init, targets, weights, offsets=None, comm=LOCAL):
        """Return a score an output: the user's `init`, or for None the best constant."""
        if init is None:
            return self.best_constant(targets, weights, offsets, comm)
        if np.size(init) not in (1, self.n_outputs):
            raise ValueError(f"init has {np.size(init)} scores, but the model has {self.n_outputs}.")
        return np.full(self.n_outputs, init)

    def exact_leaves(self, output=0):
        """Return None if a leaf takes a Newton step, or else `(level, delta)`, by which it is minimised exactly.

        That is the `level` quantile of its residuals or, if `delta` is above 0, their centre under Huber's loss.
        """
        return None

    def exact_weights(self, targets, weights):
        """Return the weights that the residuals of one target have in `exact_leaves`."""
        return weights

    def steps_between_outputs(self, targets, scores, weights, double rate, int n_threads=1, comm=LOCAL):
        """Return what to add to each output's score in every row, if it `moves_outputs_together`."""
        raise NotImplementedError

    def telling_outputs(self, hessians):
        """Return the outputs whose residuals say what a feature is worth, the most telling first.

        Several quantiles move together, and the middle one speaks for them.
        """
        if self.link.couples_outputs or self.n_targets > 1:
            return np.argsort(-hessians.sum(axis=1), kind="stable").tolist()
        return [0 if self.link.gives_distribution else self.n_outputs // 2]

    def needed_spread_factor(self, targets, scores, weights=None, comm=LOCAL):
        """Return by what the spreads of a distribution should be multiplied to suit these rows, which is at least 1."""
        raise NotImplementedError

    def with_spread_factor(self, double factor):
        """Return the same loss, with derivatives that lead to so many times the spread that fits the rows."""
        raise NotImplementedError

    def noise_given(self, targets, scores, weights=None, comm=LOCAL):
        """Return the value of its `noise_parameter` that suits these scores best."""
        raise NotImplementedError

    def fit_baseline(self, targets, scores, weights, comm=LOCAL):
        """Return the table that `survival` needs, from the scores of the training rows."""
        raise NotImplementedError

    def survival(self, baseline, scores, strata, times):
        """Return the chance that each row has had no event by each time, shaped (rows, times)."""
        raise NotImplementedError

    def risks_of_event(self, scores):
        """Return numbers that are higher for the rows whose event is expected sooner."""
        raise NotImplementedError

    def curvature(self, targets, weights, comm=LOCAL):
        """Return a typical second derivative, or what stands in for one, from which descent chooses its step."""
        return 1.0

    def for_boosting(self):
        """Return the same loss, with the derivatives that serve best where they are summed over a leaf."""
        return self

    def for_rows(self, targets, weights, queries=None, comm=LOCAL):
        """Return the same loss, with whatever it can work out once for these rows, and is then used only on them."""
        return self

    def risks(self, total_losses, targets, weights):
        """Return mboost's risk for each of these sums of the loss."""
        return total_losses

    def check_targets(self, targets):
        """Raise ValueError for targets outside the loss's range."""

    def check_rows(self, targets, offsets):
        """Raise ValueError for targets outside the loss's range, or offsets that do not fit its outputs."""
        self.check_targets(targets)
        if offsets is not None and len(offsets) not in (1, self.n_outputs):
            raise ValueError(f"offset has {len(offsets)} columns, but the model has {self.n_outputs} scores a row.")

    def values(self, targets, scores):
        """Return each row's loss."""
        values = np.empty(scores.shape[1])
        run_stages([Values(self, targets, scores, None, values)], 1)
        return values

    def mean(self, targets, scores, weights=None, int n_threads=1, comm=LOCAL):
        """Return the weighted mean loss."""
        values = np.empty(scores.shape[1])
        summary = summarise(values, n_threads, comm, after=[Values(self, targets, scores, weights, values)])
        return summary.total / summary.count

    def metric(self, targets, scores, weights=None, int n_threads=1, comm=LOCAL):
        """Return the metric of the loss's name, as scikit-learn defines it."""
        return self.mean(targets, scores, weights, n_threads, comm) * self.metric_factor

    def criterion(self, targets, scores, weights=None, int n_threads=1, comm=LOCAL):
        """Return the figure by which fits are compared. It is above 0, and its ratios do not depend on y's unit."""
        return self.metric(targets, scores, weights, n_threads, comm)

    def derivatives(self, targets, scores, weights, gradients, hessians, int n_threads=1):
        """Fill `gradients` and `hessians`, both shaped as `scores`, with the weighted derivatives."""
        run_stages([Derivatives(self, targets, scores, weights, gradients, hessians)], n_threads)


cdef class LossStage(Stage):
    cdef Loss loss
    cdef const double[::1] targets, weights
    cdef const double[:, ::1] scores
    cdef bint weighted

    def __init__(self, Loss loss, targets, scores, weights):
        n_rows = targets.shape[targets.ndim - 1]
        if scores.shape != (loss.n_outputs, n_rows) or (weights is not None and len(weights) != n_rows):
            raise ValueError("Targets, scores and weights must cover the same rows.")
        if targets.size != n_rows * loss.count_target_columns():
            raise ValueError(f"The {loss.name} loss reads {loss.count_target_columns()} columns of targets.")
        self.loss, self.targets, self.scores, self.weights = loss, targets.reshape(-1), scores, weights
        self.weighted, self.n_rows, self.nanoseconds_per_row = weights is not None, n_rows, 2.0 * loss.n_outputs

    cdef Block block(self, row_t start, row_t n_rows) noexcept nogil:
        return Block(&self.targets[start], &self.scores[0, start], n_rows, self.n_rows)

    cdef void weigh(self, row_t start, row_t n_rows, double* values) noexcept nogil:
        cdef const double* weights
        cdef row_t row
        if self.weighted:
            weights = &self.weights[start]
            for row in range(n_rows):
                values[row] *= weights[row]


cdef class Values(LossStage):
    """Fills `values` with each row's weighted loss."""

    cdef double[::1] values

    def __init__(self, Loss loss, targets, scores, weights, values):
        super().__init__(loss, targets, scores, weights)
        self.values = values

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        self.loss.block_values(self.block(start, n_rows), &self.values[start])
        self.weigh(start, n_rows, &self.values[start])


cdef class Derivatives(LossStage):
    """Fills `gradients` and `hessians` from the loss's `block_derivatives`. For one output, `hessians` may be None."""

    cdef double[:, ::1] gradients, hessians
    cdef bint keeps_hessians

    def __init__(self, Loss loss, targets, scores, weights, gradients, hessians):
        super().__init__(loss, targets, scores, weights)
        self.keeps_hessians = hessians is not None or loss.n_outputs > 1
        if gradients.shape != scores.shape or (self.keeps_hessians and hessians.shape != scores.shape):
            raise ValueError("Gradients and hessians must have the shape of the scores.")
        self.gradients, self.hessians = gradients, hessians

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef double unwanted[BLOCK_ROWS]
        cdef double* hessians = &self.hessians[0, start] if self.keeps_hessians else &unwanted[0]
        cdef int output
        self.loss.block_derivatives(self.block(start, n_rows), &self.gradients[0, start], hessians)
        for output in range(self.loss.n_outputs):
            self.weigh(start, n_rows, &self.gradients[output, start])
            self.weigh(start, n_rows, hessians + output * self.n_rows)
