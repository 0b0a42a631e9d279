"""Reads one number from text, with whatever sign, separators and unit people write around it."""

import math
import re
from enum import IntEnum
from typing import NamedTuple


class Form(IntEnum):
    """What a cell looks like, which tells codes from amounts and integers from other numbers."""

    MISSING = 0
    NO_NUMBER = 1
    BOOLEAN = 2
    INTEGER = 3
    CODE = 4  # digits that an integer would not keep: 007, or too many for 64 bits
    POINT_ZERO = 5  # 7.0, as pandas writes the integers of a column that has missing values
    FORMATTED = 6  # with a fraction or separators
    OTHER_NUMBER = 7  # inf, 1e5 or 12 kg, any of which could also be a label
    NEGATED = 8  # (12) or 12-


class Number(NamedTuple):
    """A cell's value under each decimal mark, or NaN where it has none."""

    with_point: float
    with_comma: float
    form: Form
    unit: str = ""


NO_NUMBER = Number(math.nan, math.nan, Form.NO_NUMBER)

_SIGNS = "$¢£¤¥֏؋৳฿៛\u20a0-\u20c0"
_CURRENCY_CODES = """aed ars aud bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr jpy kes krw mxn myr
    ngn nok nzd php pkr pln rmb ron rub sar sek sgd thb try twd uah usd vnd zar kr kč zł rs rp fr"""
_SYNONYMS = {"eur": "€", "gbp": "£", "usd": "$", "us$": "$", "jpy": "¥", "inr": "₹"}
_MEASURES = """mg g kg t oz lb lbs mm cm m km in ft mi ml cl l m2 m² sqm sqft ha ms s sec min h hr hrs hour day week
    month year km/h mph w kw kwh mwh hp cc kb mb gb tb °c °f ° cr dr"""
# These change what the digits mean, so a number that lacks one cannot be taken to have it.
_SCALES = "% ‰ k m mn b bn"
_CURRENCY = rf"[a-z]{{0,3}}[{_SIGNS}]|(?:{'|'.join(_CURRENCY_CODES.split())})\.?"
_KNOWN_UNIT = re.compile(rf"(?:{_CURRENCY})?(?:{'|'.join([*_MEASURES.split(), *_SCALES.split()])})?(?:/\w+)?")
_SCALE = re.compile(rf"(?:{_CURRENCY})?(?:{'|'.join(_SCALES.split())})")

_GROUP_MARKS = " '\u00a0\u202f\u2019"
_AMOUNT = re.compile(
    rf"""(?P<before>[-+(\s]*) (?P<currency>{_CURRENCY})? (?P<between>[-+(\s]*)
    (?P<digits>[.,]?\d+(?:[.,{_GROUP_MARKS}]\d+)*[.,]?) (?P<exponent>e[+-]?\d+)?
    (?P<after>[-)\s]*) (?P<unit>(?:[%‰°/{_SIGNS}]|[^\W\d_])[^\s\d()+-]{{0,11}}[23]?(?:\ [^\W\d_]{{1,5}}\.?)?)?
    (?P<end>[-)\s]*)
    """,
    re.VERBOSE,
)
_NO_CENTS = re.compile(r"(?<=\d[.,])[-–]{1,2}")  # 350,- is a whole amount, and not a negative one
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s+({_CURRENCY})")
_SIGN_OF = {"": 1, "+": 1, "-": -1, "()": -1}
_WORDS = {"true": Number(1, 1, Form.BOOLEAN), "false": Number(0, 0, Form.BOOLEAN)} | {
    word: Number(float(word), float(word), Form.OTHER_NUMBER)
    for word in ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity")
}


def _digits_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    mark = f"[{group_mark}{_GROUP_MARKS}]"
    # In India only the last group has three digits.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    return re.compile(rf"({whole})(?:[{decimal_mark}](\d*))?")


_WITH_POINT, _WITH_COMMA = _digits_pattern(".", ","), _digits_pattern(",", ".")
_WITHOUT_MARKS = str.maketrans("", "", ".," + _GROUP_MARKS)


def read_number(text: str) -> Number:
    """Read a trimmed cell in lower case. A percentage is read as a fraction, which is how a spreadsheet holds it."""
    if text.isdecimal():
        return Number(float(text), float(text), _form_of_digits(text))
    if text in _WORDS:
        return _WORDS[text]
    if (parts := _AMOUNT.fullmatch(_NO_CENTS.sub("00", text.replace("\u2212", "-")))) is None:
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return NO_NUMBER if zero is None else Number(0, 0, Form.FORMATTED, _unit(zero[1] or zero[2]))
    before, currency, between, digits, exponent, after, suffix, end = parts.groups("")
    sign = _SIGN_OF.get("".join((before + between + after + end).split()))
    if sign is None or ("-" in after and suffix.isalpha()):  # 12-a is a label
        return NO_NUMBER
    unit = _unit(currency) + _unit(suffix)
    power = exponent or ("e-2" if unit == "%" else "")
    with_point, with_comma = _value(_WITH_POINT, digits, power), _value(_WITH_COMMA, digits, power)
    if (math.isnan(with_point) and math.isnan(with_comma)) or (exponent and unit == "%"):
        return NO_NUMBER
    is_bare = not (unit or exponent or (after + end).strip())
    if is_bare and digits.isdecimal():
        form = _form_of_digits(digits)
    elif is_bare and digits[:-2].isdecimal() and digits[-2:] in (".0", ",0") and len(digits) <= 20:
        form = Form.POINT_ZERO
    elif digits.isdecimal():
        form = Form.OTHER_NUMBER if unit or exponent else Form.NEGATED
    else:
        form = Form.FORMATTED
    return Number(sign * with_point, sign * with_comma, form, unit)


def is_known(unit: str) -> bool:
    """Whether this is a currency or a measure, and not just any word."""
    return _KNOWN_UNIT.fullmatch(unit) is not None


def may_be_left_out(unit: str) -> bool:
    """Whether a number means the same with this unit as with none."""
    return is_known(unit) and _SCALE.fullmatch(unit) is None


def _unit(written: str) -> str:
    unit = written.rstrip(".")
    return _SYNONYMS.get(unit, unit.removesuffix("s") if len(unit) > 3 else unit)


def _form_of_digits(digits: str) -> Form:
    is_padded, is_huge = len(digits) > 1 and digits[0] == "0", len(digits) > 19 or int(digits) >= 2**63
    return Form.CODE if is_padded or is_huge else Form.INTEGER


def _value(pattern: re.Pattern[str], digits: str, power: str) -> float:
    parts = pattern.fullmatch(digits)
    return math.nan if parts is None else float(f"{parts[1].translate(_WITHOUT_MARKS)}.{parts[2] or 0}{power}")
