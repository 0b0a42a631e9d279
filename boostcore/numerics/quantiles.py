"""Order statistics of distributed rows, found from sums alone: a byte of the answer at a time, from the highest."""

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator

_SIGN = np.uint64(1 << 63)


def select(
    values: np.ndarray, weights: np.ndarray | None, groups: np.ndarray, wanted: np.ndarray, comm: Communicator = LOCAL
) -> np.ndarray:
    """Return each group's least value up to which its weights, which are whole numbers, reach its `wanted` total.

    That total must be above 0 and at most the group's own. Otherwise the group's result means nothing.
    """
    bits = (values + 0.0).view(np.uint64)
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN)
    n_groups, wanted, found = len(wanted), np.ceil(wanted), np.zeros(len(wanted), np.uint64)
    for shift in range(56, -1, -8):
        digits = (keys >> np.uint64(shift)).astype(np.uint8)
        totals = comm.allreduce_sum(np.bincount(groups * 256 + digits, weights, n_groups * 256)).reshape(n_groups, 256)
        passed = totals.cumsum(axis=1) < wanted[:, None]
        chosen, wanted = passed.sum(axis=1).clip(max=255), wanted - (totals * passed).sum(axis=1)
        found |= chosen.astype(np.uint64) << np.uint64(shift)
        left = np.flatnonzero(digits == chosen[groups])
        keys, groups, weights = keys[left], groups[left], None if weights is None else weights[left]
    return np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64)
