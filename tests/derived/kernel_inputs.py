"""Random arguments for the loops of derived features, in the engine's form and in that of their twins."""

import itertools

import numpy as np

from boostcore.data.text.words import Bags


def random_bags(rng, n_cells, n_words, longest):
    return [rng.choice(n_words, size, replace=False).tolist() for size in rng.integers(0, longest + 1, n_cells)]


def as_bags(bags):
    return Bags(np.cumsum([0, *map(len, bags)]), np.fromiter(itertools.chain(*bags), np.int32))


def random_design(rng, n_rows, n_terms, n_places=6, width=4):
    """Return the places, columns and loadings of terms that have `width` columns each. Some loadings are 0."""
    places = rng.integers(0, n_places, (n_rows, n_terms)) + n_places * np.arange(n_terms)
    columns = rng.integers(0, width - 1, (n_terms, n_places)) + width * np.arange(n_terms)[:, None]
    loadings = rng.random((columns.size, 2)) * (rng.random((columns.size, 2)) < 0.8)
    return places.astype(np.int32), columns.ravel().astype(np.int32), loadings


def sparse_rows(places, columns, loadings):
    columns, loadings = columns.tolist(), loadings.tolist()
    return [{columns[at] + end: loadings[at][end] for at in row for end in (0, 1)} for row in places.tolist()]
