"""What bins lose, and derived features need: each row's exact dates, and its text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from boostcore.collective.row_shard import RowShard
from boostcore.data.tables.columns import Column, as_levels, plain_value
from boostcore.data.tables.containers import Table
from boostcore.data.tables.encoding import encode_column, match_columns
from boostcore.data.tables.indexing import count, take
from boostcore.data.text.words import Corpus, Vocabulary, has_words
from boostcore.schema import Kind, Schema


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i has the text `corpus.cells[cell_of_row[i]]`. What is missing, or not text, is empty."""

    corpus: Corpus
    cell_of_row: np.ndarray

    @classmethod
    def of(cls, column: Column) -> Texts:
        levels = as_levels(column)
        cells = [*map(_as_text, levels.levels), ""]
        return cls(Corpus(cells), levels.spread(range(len(cells) - 1), len(cells) - 1, np.int32))

    def read_by(self, vocabulary: Vocabulary) -> Texts:
        return Texts(Corpus(self.corpus.cells, vocabulary), self.cell_of_row)

    def rows_of_cell(self) -> dict[str, int]:
        """Return how many rows have each text."""
        found: dict[str, int] = {}
        counts = count(self.cell_of_row, len(self.corpus.cells))
        for place in np.flatnonzero(counts).tolist():
            cell = self.corpus.cells[place]
            found[cell] = found.get(cell, 0) + int(counts[place])
        return found

    def compact(self) -> Texts:
        """Return the same rows with only their own cells, sorted and each once."""
        cells = sorted(self.rows_of_cell())
        place_of = {cell: place for place, cell in enumerate(cells)}
        new_places = np.array([place_of.get(cell, 0) for cell in self.corpus.cells], np.int32)
        return Texts(Corpus(cells, self.corpus.vocabulary), take(new_places, self.cell_of_row))

    def gathered(self, shard: RowShard) -> Texts:
        if not shard.comm.is_distributed:
            return self
        cells = shard.gather(np.array(self.corpus.cells, object)[self.cell_of_row])
        return Texts(Corpus(cells.tolist(), self.corpus.vocabulary), np.arange(len(cells), dtype=np.int32)).compact()


@dataclass(frozen=True, eq=False)
class Details:
    """By feature, the `seconds` of each row's date, and the `texts` of a feature whose labels have words."""

    seconds: Mapping[int, np.ndarray] = field(default_factory=dict)
    texts: Mapping[int, Texts] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, schema: Schema) -> Details:
        dates, texts = detailed_features(schema)
        if not (dates or texts):
            return NO_DETAILS
        positions = match_columns(table, schema)
        return cls(
            {at: np.array(encode_column(table.column(positions[at]), schema.non_numbers[at]), float) for at in dates},
            {at: Texts.of(table.column(positions[at])) for at in texts},
        )

    def take(self, rows: np.ndarray, n_threads: int = 1) -> Details:
        return Details(
            {at: take(seconds, rows, n_threads) for at, seconds in self.seconds.items()},
            {at: Texts(each.corpus, take(each.cell_of_row, rows, n_threads)) for at, each in self.texts.items()},
        )

    def compact(self) -> Details:
        """Return the details without the cells of other rows, whose words need then not be read."""
        return Details(self.seconds, {at: texts.compact() for at, texts in self.texts.items()})

    def gathered(self, shard: RowShard) -> Details:
        """As `RowShard.gather`."""
        return Details(
            {at: shard.gather(seconds) for at, seconds in self.seconds.items()},
            {at: texts.gathered(shard) for at, texts in self.texts.items()},
        )

    def read_by(self, vocabularies: Mapping[int, Vocabulary]) -> Details:
        """Return the details with only the texts of these features."""
        texts = {at: each.read_by(vocabularies[at]) for at, each in self.texts.items() if at in vocabularies}
        return Details(self.seconds, texts)


NO_DETAILS = Details()


class DetailsWriter:
    """Collects the details of `n_rows` that come a table at a time."""

    def __init__(self, schema: Schema, n_rows: int) -> None:
        dates, texts = detailed_features(schema)
        self._schema, self._seconds = schema, {at: np.empty(n_rows) for at in dates}
        self._cell_of_row = {at: np.empty(n_rows, np.int32) for at in texts}
        self._place_of = {at: {"": 0} for at in texts}

    def write(self, table: Table, rows: slice) -> None:
        details = Details.of(table, self._schema)
        for at, seconds in details.seconds.items():
            self._seconds[at][rows] = seconds
        for at, texts in details.texts.items():
            places = _number_in(self._place_of[at], texts.corpus.cells)
            self._cell_of_row[at][rows] = places[texts.cell_of_row]

    def finish(self) -> Details:
        texts = {at: Texts(Corpus(list(self._place_of[at])), rows) for at, rows in self._cell_of_row.items()}
        return Details(self._seconds, texts)


def _as_text(level: object) -> str:
    return str(plain_value(level)[1]) if isinstance(level, str | bytes) else ""


def _number_in(place_of: dict[str, int], cells: Iterable[str]) -> np.ndarray:
    return np.array([place_of.setdefault(cell, len(place_of)) for cell in cells], np.int32)


def detailed_features(schema: Schema) -> tuple[list[int], list[int]]:
    """Return the positions of the dates, and those of the texts."""
    features = sorted(schema.non_numbers.items())
    return [at for at, each in features if each.kind is Kind.DATETIME], [at for at, each in features if has_words(each)]
