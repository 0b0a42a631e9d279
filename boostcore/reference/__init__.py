"""The engine's algorithms in plain Python loops, for reading and for testing.

Nothing here imports from the rest of boostcore or from NumPy, and the engine never falls back to it. A table is a
list of rows, a missing value is NaN, and a category is its code: a number from 1 up, or 0 when missing.
"""
