"""What one tree is fitted to."""

from boostcore.runtime.sums import summarise

from libc.stdint cimport uint64_t


cdef class Gradients:
    """Every row's weighted gradient and hessian, with the summaries that scale them to integers.

    `earlier`, the same output's gradients in the round before, only saves time.
    """

    def __init__(
        self, gradients, hessians, int n_threads=1, double subsample=1.0, uint64_t bag_key=0, Gradients earlier=None
    ):
        if len(gradients) != len(hessians):
            raise ValueError(f"There are {len(gradients)} gradients but {len(hessians)} hessians.")
        self.gradients, self.hessians, self.subsample, self.bag_key = gradients, hessians, subsample, bag_key
        self.gradient_summary = summarise(gradients, n_threads, earlier.gradient_summary.largest if earlier else 1.0)
        self.hessian_summary = summarise(hessians, n_threads, earlier.hessian_summary.largest if earlier else 1.0)
