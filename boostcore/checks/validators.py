"""Checks for parameters. Each takes a name and a value, and returns the value as a built-in type."""

import contextlib
import math
import numbers
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boostcore.limits import MAX_COUNT

Check = Callable[[str, Any], Any]


def _check(accepts: Callable[[Any], bool], convert: Callable[[Any], Any], wanted: str, also: tuple[Any, ...]) -> Check:
    described = " or ".join([wanted] * bool(wanted) + [repr(word) for word in also])

    def check(name: str, value: Any) -> Any:
        if isinstance(value, str | None) and value in also:
            return value
        if not accepts(value):
            raise ValueError(f"{name} must be {described}, not {value!r}.")
        return convert(value)

    return check


def _is_number(value: Any, kind: type = numbers.Real) -> bool:
    is_too_large = isinstance(value, int) and abs(value) > sys.float_info.max
    return isinstance(value, kind) and not isinstance(value, bool) and not is_too_large


def whole_number(least: int, most: int = MAX_COUNT, *, also: tuple[Any, ...] = ()) -> Check:
    wanted = f"a whole number from {least} to {most}"
    return _check(lambda value: _is_number(value, numbers.Integral) and least <= value <= most, int, wanted, also)


def finite_number(*, also: tuple[Any, ...] = ()) -> Check:
    return _check(lambda value: _is_number(value) and math.isfinite(value), float, "a finite number", also)


def number_between(least: float, most: float) -> Check:
    return _check(lambda value: _is_number(value) and least <= value <= most, float, f"from {least} to {most}", ())


def positive_number(*, also: tuple[Any, ...] = ()) -> Check:
    return _check(lambda value: _is_number(value) and 0 < value < math.inf, float, "a finite number above 0", also)


def non_negative_number(*, also: tuple[Any, ...] = ()) -> Check:
    return _check(lambda value: _is_number(value) and 0 <= value < math.inf, float, "a finite number, 0 or more", also)


def fraction(*, whole_allowed: bool = True, also: tuple[Any, ...] = ()) -> Check:
    def accepts(value: Any) -> bool:
        return _is_number(value) and (0 < value < 1 or (whole_allowed and value == 1))

    return _check(accepts, float, f"a fraction above 0 and {'at most' if whole_allowed else 'below'} 1", also)


def count_or_fraction(*, also: tuple[Any, ...] = ()) -> Check:
    def accepts(value: Any) -> bool:
        return _is_number(value) and 0 < value <= (MAX_COUNT if _is_number(value, numbers.Integral) else 1)

    def convert(value: Any) -> float:
        return int(value) if isinstance(value, numbers.Integral) else float(value)

    return _check(accepts, convert, f"a whole number from 1 to {MAX_COUNT}, a fraction above 0 and at most 1.0", also)


def flag(*, also: tuple[Any, ...] = ()) -> Check:
    return _check(
        lambda value: isinstance(value, numbers.Integral | np.bool_) and int(value) >= 0, bool, "True or False", also
    )


def one_of(*words: str | None) -> Check:
    return _check(lambda value: False, str, "", words)


def seed(name: str, value: Any) -> int:
    """Accept what scikit-learn does, and NumPy's newer generators. `None` draws from NumPy's global generator."""
    if value is None or isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes((value or np.random).bytes(4), "little")
    return int(whole_number(0, 2**64 - 1, also=(None,))(name, value))


def require(condition: bool | np.bool_, part: str) -> None:
    """For the contents of a file."""
    if not condition:
        raise ValueError(f"it is inconsistent in {part}")


@contextlib.contextmanager
def prefixing_errors(place: str) -> Iterator[None]:
    """Say where in the user's input a ValueError or a TypeError arose."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}") from error
