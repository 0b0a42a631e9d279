"""A table's features as bins, kept by column."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from boostcore.data.binning import MAX_BINS, Binner, empty_bins
from boostcore.data.cells import Cells
from boostcore.data.encoding import encode_batches, encode_column
from boostcore.data.tables import Table
from boostcore.data.thresholds import choose_thresholds
from boostcore.runtime.hashing import Purpose, stream_key, uniforms
from boostcore.runtime.pool import parallel_map
from boostcore.schema import Kind, Schema

THRESHOLD_SAMPLE_ROWS = 2**17


@dataclass(frozen=True, eq=False)
class Binning:
    """How to bin a table: the schema, and the thresholds of each feature that is not categorical.

    Where `max_bins` is None every distinct value has a bin, and `exact_values` lists them.
    """

    schema: Schema
    max_bins: int | None
    thresholds: dict[int, np.ndarray]
    exact_values: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def learn(cls, table: Table, schema: Schema, max_bins: int | None, n_threads: int) -> Binning:
        """Choose thresholds for the table that `schema` was inferred from. Unless exact, they come from a sample."""
        ordered = [position for position, feature in enumerate(schema.features) if feature.kind is not Kind.CATEGORY]
        if max_bins is None:
            values = {position: _distinct(_values(table, schema, position)) for position in ordered}
            thresholds = {position: choose_thresholds(each, len(each) + 1) for position, each in values.items()}
            return cls(schema, None, thresholds, {position: each for position, each in values.items() if len(each)})
        rows = threshold_sample(table.n_rows)
        # Rows of a matrix are fetched once for all columns, instead of once for each.
        sampled_whole = rows is not None and table.numeric_matrix is not None
        table = table.take(rows) if rows is not None and sampled_whole else table

        def thresholds_of(position: int) -> np.ndarray:
            values = _values(table, schema, position)
            return choose_thresholds(values if rows is None or sampled_whole else values[rows], max_bins)

        n_threads = n_threads if table.n_rows > 10_000 else 1
        return cls(schema, max_bins, dict(zip(ordered, parallel_map(thresholds_of, ordered, n_threads), strict=True)))

    def same_as(self, other: Binning) -> bool:
        pairs = zip(self.thresholds.values(), other.thresholds.values(), strict=True)
        return self.schema == other.schema and all(np.array_equal(*pair) for pair in pairs)

    def apply(self, table: Table, n_threads: int) -> list[np.ndarray]:
        """Return a column for each feature: uint8 bins, uint32 exact ranks, or a categorical feature's uint16 codes."""
        if self.max_bins is None:
            return parallel_map(lambda position: self._rank(table, position), range(len(self.schema.names)), n_threads)
        binner = Binner(list(self.thresholds), self.thresholds.values())
        bins = empty_bins(len(self.thresholds), table.n_rows)
        features = range(len(self.schema.features))
        codes = {
            position: np.empty(table.n_rows, np.uint16) for position in features if position not in self.thresholds
        }
        for rows, arrays in encode_batches(table, self.schema):
            binner.bin_cells(Cells(arrays), bins[:, rows], n_threads)
            for position, column in codes.items():
                column[rows] = arrays[position]
        columns = dict(zip(self.thresholds, bins, strict=True)) | codes
        return [columns[position] for position in features]

    def _rank(self, table: Table, position: int) -> np.ndarray:
        values = _values(table, self.schema, position)
        if position not in self.thresholds:
            return values
        values = values.astype(np.float64)
        # Searching in order is several times faster than at random, which repays the sort.
        order = np.argsort(values)
        ranks = np.empty(len(values), np.uint8 if len(self.thresholds[position]) < MAX_BINS else np.uint32)
        ranks[order] = np.searchsorted(self.thresholds[position], values[order]) + 1
        ranks[np.isnan(values)] = 0
        return ranks


def _values(table: Table, schema: Schema, position: int) -> np.ndarray:
    return encode_column(table.column(position), schema.features[position])


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[values == values].astype(np.float64))


def threshold_sample(n_rows: int) -> np.ndarray | None:
    """Return the rows that thresholds are chosen from, or None for all of them."""
    if n_rows <= THRESHOLD_SAMPLE_ROWS:
        return None
    return np.flatnonzero(uniforms(stream_key(0, Purpose.BINNING, 0), n_rows) < THRESHOLD_SAMPLE_ROWS / n_rows)
