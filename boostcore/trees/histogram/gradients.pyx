"""What one tree is fitted to."""

from boostcore.collective.communicator import LOCAL
from boostcore.numerics.exact_sums import Summariser


cdef class Gradients:
    """Every row's weighted gradient and hessian, with the summaries that scale them to integers.

    The `summaries` are taken here unless the caller has them. `comm` reaches the other rows.
    """

    def __init__(
        self,
        gradients,
        hessians,
        int n_threads=1,
        double subsample=1.0,
        uint64_t bag_key=0,
        summaries=None,
        numbers=None,
        comm=LOCAL,
        bint has_equal_hessians=False,
    ):
        if len(gradients) != len(hessians) or (numbers is not None and len(numbers) != len(gradients)):
            raise ValueError(f"There are {len(gradients)} gradients, but not as many hessians or numbers of rows.")
        self.gradients, self.hessians, self.subsample, self.bag_key = gradients, hessians, subsample, bag_key
        if numbers is not None and len(numbers):
            self.number_view = numbers
            self.numbers = &self.number_view[0]
        if summaries is None:
            summariser = Summariser([gradients, hessians], n_threads, comm, totals=False)
            summariser.update()
            summaries = summariser.summary(0), summariser.summary(1)
        self.gradient_summary, self.hessian_summary = summaries
        self.comm, self.has_equal_hessians = comm, has_equal_hessians
