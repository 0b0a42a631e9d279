"""Losses for counts and amounts, whose score is the log of the mean."""

import math

import numpy as np

from boostcore.collective.communicator import LOCAL
from boostcore.losses.links import Link
from boostcore.numerics.minimise import weighted_mean
from boostcore.numerics.elementary import portable_exp, portable_log

from boostcore.losses.loss cimport Block, Loss
from boostcore.numerics.elementary cimport exp, log
from boostcore.runtime.widths cimport row_t


cdef class Tweedie(Loss):
    """Half the Tweedie deviance, of a `power` from 1 (Poisson) to 2 (gamma).

    Under `expected_hessian` the hessian is its mean over the targets that the score predicts, as in Fisher scoring.
    """

    cdef readonly double power
    cdef bint expected_hessian

    name = "tweedie"
    parameters = ("tweedie_power",)
    link = Link.LOG
    metric_factor = 2.0
    # A leaf of zeros, or one far below its targets, has a Newton step without limit.
    max_step = 1.0

    def __init__(self, double power, expected_hessian=False):
        self.power, self.expected_hessian = power, expected_hessian

    @property
    def loses_the_total(self):
        # Above a power of 1, a row's error counts for less the higher its prediction is.
        return self.power > 1

    @property
    def averaging_loses_the_total(self):
        return self.power == 1

    def for_boosting(self):
        # By the true hessian, a leaf of zeros would step down by 1 / (2 − power), and one with a claim hardly up.
        return type(self)(self.power, True)

    cdef void block_values(self, Block block, double* values) noexcept nogil:
        cdef double y, log_y, score, one = 1 - self.power, two = 2 - self.power
        cdef row_t row
        for row in range(block.n_rows):
            y, score = block.targets[row], block.scores[row]
            log_y = log(max(y, 1e-300))
            if one == 0:
                values[row] = y * (log_y - score) + (exp(score) - y)
            elif two == 0:
                values[row] = (score - log_y) + (y * exp(-score) - 1)
            else:
                values[row] = y * (exp(one * log_y) / two - exp(one * score)) / one + exp(two * score) / two

    cdef void block_derivatives(self, Block block, double* gradients, double* hessians) noexcept nogil:
        cdef double observed, expected, one = 1 - self.power, two = 2 - self.power
        cdef row_t row
        for row in range(block.n_rows):
            observed = block.targets[row] * (1.0 if one == 0 else exp(one * block.scores[row]))
            expected = 1.0 if two == 0 else exp(two * block.scores[row])
            gradients[row] = expected - observed
            hessians[row] = expected if self.expected_hessian else two * expected - one * observed

    def check_targets(self, targets):
        wrong = targets <= 0 if self.power == 2 else targets < 0
        if wrong.any():
            wanted = "above 0" if self.power == 2 else "0 or more"
            raise ValueError(f"The {self.name} loss needs the target y to be {wanted}, not {targets[wrong][0]}.")

    def best_constant(self, targets, weights, offsets=None, comm=LOCAL):
        offsets = np.zeros(len(targets)) if offsets is None else offsets[0]
        observed = weighted_mean(targets * portable_exp((1 - self.power) * offsets), weights, comm)
        # Targets that are all zero have no finite minimum.
        observed = observed or 1e-30
        expected = weighted_mean(portable_exp((2 - self.power) * offsets), weights, comm)
        return np.array([portable_log(observed / expected)])

    def curvature(self, targets, weights, comm=LOCAL):
        return float(portable_exp((2 - self.power) * portable_log(weighted_mean(targets, weights, comm) or 1.0)))


class Poisson(Tweedie):
    name = "poisson"
    parameters = ()

    @classmethod
    def create(cls, n_classes, *values):
        return cls(1.0)

    def risks(self, total_losses, targets, weights):
        """The negative log likelihood: half the deviance, plus that of a model that predicts every count exactly."""
        counts, positions = np.unique(targets, return_inverse=True)
        saturated = np.array([math.lgamma(y + 1) + y - (y and y * math.log(y)) for y in counts.tolist()])
        return total_losses + (saturated[positions] * weights).sum()


class Gamma(Tweedie):
    name = "gamma"
    parameters = ()

    @classmethod
    def create(cls, n_classes, *values):
        return cls(2.0)
