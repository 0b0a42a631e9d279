"""What one tree is fitted to."""

from boostcore.collective.communicator import LOCAL
from boostcore.numerics.exact_sums import summarise_together


cdef class Gradients:
    """Every row's weighted gradient and hessian, with the summaries that scale them to integers.

    `earlier`, the same output's gradients in the round before, only saves time. `comm` reaches the other rows.
    """

    def __init__(
        self,
        gradients,
        hessians,
        int n_threads=1,
        double subsample=1.0,
        uint64_t bag_key=0,
        Gradients earlier=None,
        numbers=None,
        comm=LOCAL,
    ):
        if len(gradients) != len(hessians) or (numbers is not None and len(numbers) != len(gradients)):
            raise ValueError(f"There are {len(gradients)} gradients, but not as many hessians or numbers of rows.")
        self.gradients, self.hessians, self.subsample, self.bag_key = gradients, hessians, subsample, bag_key
        if numbers is not None and len(numbers):
            self.number_view = numbers
            self.numbers = &self.number_view[0]
        expected = [None, None] if earlier is None else [earlier.gradient_summary, earlier.hessian_summary]
        summaries = summarise_together([gradients, hessians], n_threads, expected, comm)
        self.gradient_summary, self.hessian_summary = summaries
        self.comm = comm
