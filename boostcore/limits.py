"""How large an input may be. Each limit lies above what users bring, and is checked before memory is set aside."""

MAX_ROWS = 2**36
# Sparse matrices, weighted trees and symmetric trees number their rows in 32 bits.
MAX_LISTED_ROWS = 2**31 - 1
MAX_COLUMNS = 2**26
MAX_DENSE_CELLS = 2**40

MAX_TARGETS = 10_000
MAX_CLASSES = 2**16
# Gradient boosting keeps three numbers for each class and row. With so many classes, y is likely an amount or an id.
MANY_CLASSES = 1000
MAX_SCORES_OF_MANY_CLASSES = 2**32

# A category's code takes 16 bits, and one code means a missing value.
MAX_CATEGORIES = 2**16 - 1
# Up to this many need no grouping and no target statistic in a tree: their codes are their bins.
FEW_CATEGORIES = 32
# In batches, every distinct value is counted in memory until the most frequent are known.
MAX_COUNTED_CATEGORIES = 2**21
# In the vocabulary of a column of text.
MAX_WORDS = 2**15

# Of rounds, leaves, levels and every other parameter that counts. Compiled loops hold them in 32 bits.
MAX_COUNT = 2**31 - 1
# Nothing stops a forest early.
MAX_FOREST_TREES = 2**20
# Each seed of gradient boosting has its own scores for every row, and its own search for derived features.
MAX_SEEDS = 64
MAX_KNOTS = 1000
MAX_DEGREE = 10

MAX_FILE_BYTES = 2**43
# How many times its size in a file an array may unpack to. Deflate alone would allow a thousand.
MAX_COMPRESSION = 64
# NumPy pads labels of text to the longest, so a small file could ask for far more than it holds.
MAX_LABEL_PADDING = 2**26

# Another library's file is read whole, and a small one can declare either of the other sizes.
MAX_IMPORTED_BYTES = 2**34
MAX_DECLARED_FEATURES = 2**22
MAX_IMPORTED_SET_BYTES = 2**27


def require_at_most(count: int, limit: int, things: str, holder: str = "it", advice: str = "") -> None:
    if count > limit:
        raise ValueError(f"{holder} has {count:,} {things}, and the limit is {limit:,}. {advice}".rstrip())


def check_shape(n_rows: int, n_columns: int) -> None:
    require_at_most(n_rows, MAX_ROWS, "rows", "X")
    require_at_most(n_columns, MAX_COLUMNS, "columns", "X")


def check_dense_cells(n_rows: int, n_columns: int) -> None:
    advice = "Use fewer rows or columns, or a sparse matrix."
    require_at_most(n_rows * n_columns, MAX_DENSE_CELLS, "cells to hold densely", "X", advice)


def check_classes(n_classes: int, n_rows: int = 1) -> None:
    """`n_rows` counts the rows that each keep a score for every class."""
    advice = "If it is an amount, use a regressor. Otherwise merge the rare classes."
    require_at_most(n_classes, MAX_CLASSES, "classes", "The target y", advice)
    if n_classes > MANY_CLASSES:
        scores = f"scores to fit ({n_classes:,} classes in {n_rows:,} rows)"
        require_at_most(n_classes * n_rows, MAX_SCORES_OF_MANY_CLASSES, scores, "The target y", advice)
