"""The two products with a matrix of bags of words, in which a cell of n words has 1 / √n for each of them.

Both take several vectors at once, side by side, so that the fits of all the folds share a pass.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t

from boostcore.runtime.widths cimport row_t


def score_cells(bags, const double[:, ::1] weights):
    """Given weights by word, return scores by cell. A cell without words has 0."""
    cdef const Py_ssize_t[::1] starts = bags.starts
    cdef const int32_t[::1] words = bags.words
    cdef Py_ssize_t entry, side, width = weights.shape[1]
    cdef double[:, ::1] scores = np.zeros((starts.shape[0] - 1, width))
    cdef const double* of_word
    cdef double* of_cell
    cdef double length
    cdef row_t cell
    with nogil:
        for cell in range(scores.shape[0]):
            of_cell, length = &scores[cell, 0], sqrt(max(starts[cell + 1] - starts[cell], 1))
            for entry in range(starts[cell], starts[cell + 1]):
                of_word = &weights[words[entry], 0]
                for side in range(width):
                    of_cell[side] += of_word[side]
            for side in range(width):
                of_cell[side] /= length
    return scores.base


def credit_words(bags, const double[:, ::1] amounts, Py_ssize_t n_words):
    """Given amounts by cell, return their totals by word."""
    cdef const Py_ssize_t[::1] starts = bags.starts
    cdef const int32_t[::1] words = bags.words
    cdef Py_ssize_t entry, side, width = amounts.shape[1]
    cdef double[:, ::1] totals = np.zeros((n_words, width))
    cdef double[::1] shares = np.empty(width)
    cdef double* of_word
    cdef double length
    cdef row_t cell
    if amounts.shape[0] != starts.shape[0] - 1:
        raise ValueError("There must be amounts for each cell.")
    with nogil:
        for cell in range(amounts.shape[0]):
            length = sqrt(max(starts[cell + 1] - starts[cell], 1))
            for side in range(width):
                shares[side] = amounts[cell, side] / length
            for entry in range(starts[cell], starts[cell + 1]):
                of_word = &totals[words[entry], 0]
                for side in range(width):
                    of_word[side] += shares[side]
    return totals.base
