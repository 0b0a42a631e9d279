"""Refuses pandas objects whose rows are paired one way by position, and another way by label.

Neither pairing is safe to assume. A shuffled y beside an X numbered from 0 may need sorting, or X may have been
shuffled with it and then had its index reset. Indexes of different labels say nothing of each other, as when y is the
next day's, and so leave the rows paired by position.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import Any


def require_same_order(dataset_index: Any = None, /, **arguments: Any) -> None:
    """Take the arguments that have an entry a row, by name, and the index that their Dataset was made with, if any."""
    distinct = {} if dataset_index is None else {"the Dataset's rows": dataset_index}
    for name, index in _indexes(arguments):
        if any(index.equals(other) for other in distinct.values()):
            continue
        for other_name, other in distinct.items():
            if _is_reordering(index, other):
                raise ValueError(
                    f"The indexes of {other_name} and {name} hold the same labels in another order, so it is not clear "
                    "which rows belong together. To pair them by label, reorder one with .loc[other.index]. To pair "
                    "them by position, call .reset_index(drop=True) on both."
                )
        distinct[name] = index


def first_index(**arguments: Any) -> Any:
    """Return the first pandas index among the arguments, or None."""
    return next((index for _, index in _indexes(arguments)), None)


def _indexes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    # Nobody can hold a pandas object without having imported pandas.
    if (pandas := sys.modules.get("pandas")) is None:
        return
    for name, value in arguments.items():
        if isinstance(value, pandas.Series | pandas.DataFrame):
            yield name, value.index
        elif isinstance(value, Mapping) and not hasattr(value, "tocsr"):
            columns = ((label, column) for label, column in value.items() if isinstance(column, pandas.Series))
            yield from ((f"{name}[{label!r}]", column.index) for label, column in columns)


def _is_reordering(index: Any, other: Any) -> bool:
    if (len(index), index.nlevels) != (len(other), other.nlevels):
        return False
    if not (index.isin(other).all() and other.isin(index).all()):
        return False
    # As objects, since `equals` tells some types apart that hold the same labels.
    return not index.astype(object).equals(other.astype(object))
