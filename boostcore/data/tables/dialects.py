"""Reads a table as LightGBM or XGBoost would, for a model that was imported from one. `Dialect` defines the words."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from boostcore.data.tables.columns import Column, Levels, Numbers, as_levels, plain_value
from boostcore.data.tables.containers import MatrixTable, PandasTable, SparseTable, Table
from boostcore.data.tables.damaged_labels import fit_remains, reveal_damage
from boostcore.schema import MISSING_CODE, NUMBER_LIMIT, Category, Feature, Kind, Library, Schema


def respell(by_label: Mapping[Any, Any], schema: Schema) -> dict[str, Any]:
    """Key what belongs to each column by its name, and also by the name that the model's library would have stored."""
    by_name = {str(label): value for label, value in by_label.items()}
    if schema.dialect is None:
        return by_name
    library = schema.dialect.library
    by_stored_name = {_stored_name(label, library): value for label, value in by_label.items()}
    if len(by_stored_name) < len(by_label):
        counts = Counter(_stored_name(label, library) for label in by_label)
        for name in (name for name in schema.names if counts[name] > 1):
            raise ValueError(f"X has several columns that {library} calls {name!r}. Keep only the one of training.")
    return by_name | by_stored_name


def _stored_name(label: Any, library: Library) -> str:
    if library is Library.LIGHTGBM:
        return str(label).replace(" ", "_")
    # XGBoost joins the levels of a pandas MultiIndex.
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def needs_translating(table: Table, schema: Schema) -> bool:
    """Whether the model's library may see anything but the table's own numbers."""
    dialect = schema.dialect
    assert dialect is not None
    if dialect.missing or not schema.all_numbers:
        return True
    if isinstance(table, SparseTable):
        return dialect.library is Library.XGBOOST
    return table.numeric_matrix is None or _is_narrowed(table, dialect.library)


def translate_ordinary_row(values: list[Any], named: bool, schema: Schema) -> np.ndarray | None:
    """A short cut for one row of plain numbers and known categories. Return None for any other."""
    dialect, row = schema.dialect, np.zeros(len(values))
    assert dialect is not None
    if dialect.unplaced_labels or dialect.missing:
        return None
    if not named and any(isinstance(value, str) for value in values):
        return None
    for position in dialect.used:
        value, feature = values[position], schema.features[position]
        if not (isinstance(value, float | str) or (type(value) is int and abs(value) <= NUMBER_LIMIT)):
            return None
        is_category, numbers = feature.kind is Kind.CATEGORY, dialect.label_numbers.get(position)
        encoded: Any
        if value != value:
            encoded = MISSING_CODE if is_category else value
        elif numbers is None:
            encoded = None if isinstance(value, str) else feature.codes.get(value) if is_category else value
        else:
            number = numbers.get(value) if named else _as_place(value, len(numbers))
            encoded = None if number is None else number + is_category
        if encoded is None:
            return None
        row[position] = encoded
    return row


class DialectReader:
    """One table, whose columns at `positions` are the schema's features. `encode` reads a column as plain numbers."""

    def __init__(
        self, table: Table, positions: Sequence[int], schema: Schema, encode: Callable[[Column, Feature], np.ndarray]
    ) -> None:
        assert schema.dialect is not None
        if table.numeric_matrix is not None and _is_narrowed(table, schema.dialect.library):
            table = MatrixTable(table.numeric_matrix.astype(np.float32))
        self._table, self._positions, self._encode = table, positions, encode
        self._features, self._dialect = schema.features, schema.dialect
        self._categoricals: dict[int, Levels | None] = {}
        self._labels = self._place_labels() if self._dialect.unplaced_labels else self._placed_labels()
        # A table without names holds the labels' numbers, even where the labels are numbers too.
        self._by_value = table.names is not None
        if not self._by_value and any(map(self._holds_labels, self._labels)):
            self._require_plain_labels()

    def parts(self) -> list[np.ndarray]:
        """Return arrays whose columns, side by side, are the features. Those that no tree uses take no memory."""
        parts, n_done = [], 0
        for feature in (*self._dialect.used, len(self._features)):
            if feature > n_done:
                parts.append(np.broadcast_to(0.0, (self._table.n_rows, feature - n_done)))
            if feature < len(self._features):
                parts.append(self._read(feature))
            n_done = feature + 1
        return parts

    def _require_plain_labels(self) -> None:
        """Text suggests that every column holds labels, but a row whose text is missing would suggest otherwise."""
        for feature, labels in self._labels.items():
            if not _are_text(labels) and labels != tuple(range(len(labels))):
                raise TypeError(
                    f"Without names, column {self._features[feature].name!r} holds its categories' numbers, not labels "
                    f"such as {labels[0]!r}. Pass labels in a frame or a mapping, or numbers for every category."
                )

    def _read(self, feature: int) -> np.ndarray:
        column, labels = self._column(feature), self._labels.get(feature)
        is_labelled = self._holds_labels(feature)
        if labels is not None and (is_labelled or (self._by_value and not _are_text(labels))):
            levels = as_levels(column)
            numbers = self._look_up(levels.levels, labels, feature)
        elif is_labelled and (self._features[feature].kind is Kind.CATEGORY or self._pandas_categories(feature)):
            levels, numbers = self._own_numbers(feature)
        else:
            return self._translate(self._encode(column, Feature(self._features[feature].name)), feature)
        return self._translate(np.append(numbers, np.nan), feature).take(levels.positions, mode="wrap")

    def _column(self, feature: int) -> Column:
        if isinstance(self._table, SparseTable) and self._dialect.library is Library.XGBOOST:
            # To XGBoost a cell that is not stored is missing, though a stored zero is a zero.
            matrix, values = self._table.by_column, np.full(self._table.n_rows, np.nan, np.float32)
            stored = slice(*matrix.indptr[feature : feature + 2])
            with np.errstate(over="ignore"):
                values[matrix.indices[stored]] = matrix.data[stored]
            return Numbers(values)
        return self._pandas_categories(feature) or self._table.column(self._positions[feature])

    def _pandas_categories(self, feature: int) -> Levels | None:
        if isinstance(self._table, PandasTable) and feature not in self._categoricals:
            self._categoricals[feature] = self._table.categorical(self._positions[feature])
        return self._categoricals.get(feature)

    def _holds_labels(self, feature: int) -> bool:
        if isinstance(self._table, SparseTable):
            return False
        column = self._column(feature)
        return isinstance(column, Levels) and (column.categorical or any(isinstance(x, str) for x in column.levels))

    def _place_labels(self) -> dict[int, tuple[Category, ...]]:
        lists, owners = self._dialect.unplaced_labels, list(filter(self._holds_labels, range(len(self._features))))
        if len(owners) != len(lists) and (owners or self._table.names is not None):
            raise ValueError(
                f"X has {len(owners)} categorical columns, but the model had {len(lists)} in training, and LightGBM "
                "did not record which. Give the columns the types that they had."
            )
        return dict(zip(owners, lists, strict=False))

    def _placed_labels(self) -> dict[int, tuple[Category, ...]]:
        """LightGBM's lists were placed by a guess. A frame with a categorical column for each shows whose they are."""
        labels = self._dialect.labels
        if labels and self._dialect.library is Library.LIGHTGBM:
            owners = list(filter(self._pandas_categories, range(len(self._features))))
            if len(owners) == len(labels):
                return dict(zip(owners, labels.values(), strict=True))
        return labels

    def _look_up(self, levels: Sequence[Any], labels: tuple[Category, ...], feature: int) -> np.ndarray:
        """Return each level's number, or NaN for a missing or unseen one."""
        plain = [level if level is None or type(level) is str else plain_value(level)[1] for level in levels]
        found, held = ({isinstance(x, str) for x in each if x is not None} for each in (plain, labels))
        if found and held and not found & held:
            raise TypeError(
                f"Column {self._features[feature].name!r} held categories such as {labels[0]!r} in training, but now "
                f"holds {'text' if True in found else 'numbers'}. Convert it to match."
            )
        number_of: dict[Any, float] = dict(zip(labels, range(len(labels)), strict=True))
        unseen = [level for level in plain if isinstance(level, str) and level not in number_of]
        if unseen and self._dialect.library is Library.XGBOOST and reveal_damage(unseen, list(map(str, labels))):
            raise self._without_labels(feature)
        return np.array([number_of.get(level, np.nan) for level in plain], np.float64)

    def _own_numbers(self, feature: int) -> tuple[Levels, np.ndarray]:
        """With no list to look in, a pandas column gives its own codes, if they are shown to be those of training."""
        levels = self._pandas_categories(feature)
        if levels is None or not self._are_in_training_order(levels.levels, feature):
            raise self._without_labels(feature)
        return levels, np.arange(len(levels.levels))

    def _without_labels(self, feature: int) -> TypeError:
        name = self._table.name(self._positions[feature])
        return TypeError(
            f"{self._dialect.library} kept no usable labels for column {self._features[feature].name!r}, so boostcore "
            "cannot tell which category is which. Pass each one's place in the list of training, and NaN for a missing "
            f"one: X[{name!r}].map({{label: place for place, label in enumerate(categories)}}).astype(float)."
        )

    def _are_in_training_order(self, levels: Sequence[Any], feature: int) -> bool:
        if feature not in self._dialect.spellings:
            return list(levels) == list(range(len(levels)))
        return fit_remains(
            list(map(str, levels)), self._dialect.spellings[feature], self._dialect.label_lengths.get(feature)
        )

    def _translate(self, numbers: np.ndarray, feature: int) -> np.ndarray:
        """From the numbers that the library would see to those that our trees split on."""
        if feature in self._dialect.missing:
            low, high = np.array(self._dialect.missing[feature])
            numbers = np.where((numbers >= low) & (numbers <= high), np.nan, numbers)
        if self._features[feature].kind is not Kind.CATEGORY:
            return numbers
        known, other = np.array(self._dialect.numbers(feature, self._features[feature]), np.intp), MISSING_CODE
        if self._dialect.library is Library.XGBOOST:
            with np.errstate(over="ignore"):
                numbers, other = np.floor(numbers.astype(np.float32)), len(known) + 1
        # The last three entries are for a number past the known ones, for NaN, and, at −1, for a negative one.
        past = known.max(initial=-1) + 1
        codes = np.full(past + 3, other, np.uint16)
        codes[known], codes[past + 1] = np.arange(1, len(known) + 1), MISSING_CODE
        places = np.clip(numbers, -1.0, float(past), dtype=np.float64)
        return codes.take(np.fmin(places, past + 1, out=places).astype(np.intp), mode="wrap")


def _is_narrowed(table: Table, library: Library) -> bool:
    """LightGBM rounds an array of integers to float32."""
    matrix = table.numeric_matrix
    return library is Library.LIGHTGBM and matrix is not None and matrix.dtype.kind in "iu" and matrix.itemsize > 2


def _as_place(number: Any, n_places: int) -> int | None:
    return int(number) if 0 <= number < n_places and number % 1 == 0 else None


def _are_text(labels: tuple[Category, ...]) -> bool:
    return all(isinstance(label, str) for label in labels)
