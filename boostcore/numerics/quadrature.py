"""Gauss-Legendre quadrature. NumPy's own goes through LAPACK, whose last bits differ from machine to machine."""

import numpy as np

_NEWTON_STEPS = 6


def gauss_legendre(n_points: int) -> np.ndarray:
    """Return a row of points and one of weights, which integrate a degree below 2 · `n_points` exactly from 0 to 1."""
    # The first guess is rounded, since the last bits of a cosine differ too.
    roots = np.cos(np.pi * (np.arange(n_points) + 0.75) / (n_points + 0.5)).round(9)
    for _ in range(_NEWTON_STEPS):
        lower, legendre = np.ones(n_points), roots
        for degree in range(2, n_points + 1):
            lower, legendre = legendre, ((2 * degree - 1) * roots * legendre - (degree - 1) * lower) / degree
        slopes = n_points * (lower - roots * legendre) / ((1 - roots) * (1 + roots))
        roots = roots - legendre / slopes
    return np.array([(1 - roots) / 2, 1 / ((1 - roots) * (1 + roots) * slopes * slopes)])
