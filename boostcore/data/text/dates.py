"""Reads one date or time from text. Dates count seconds since 1970, and one that names no zone is in UTC."""

import datetime
import functools
import math
import re
from typing import NamedTuple

# Two digits do not tell the century. Years below the first of these are taken for 20xx and those above the last for
# 19xx, which leaves these: a birth in 1955 is as likely as a loan that ends in 2055.
DOUBTFUL_YEARS = range(50, 69)


class Date(NamedTuple):
    """A cell's value under each order of day, month and year, or NaN where it has none."""

    day_first: float
    month_first: float
    year_first: float
    has_short_year: bool = False


NO_DATE = Date(math.nan, math.nan, math.nan)

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# English, German, French, Spanish, Italian, Portuguese and Dutch. A name may be cut short, down to three letters.
_MONTH_NAMES = """
    january januar janvier enero gennaio janeiro januari
    february februar février febrero febbraio fevereiro februari
    march märz mrz mars marzo março maart mrt
    april avril abril aprile
    may mai mayo maggio maio mei
    june juni juin junio giugno junho
    july juli juillet julio luglio julho
    august août agosto augustus
    september septembre septiembre settembre setembro
    october oktober octobre octubre ottobre outubro
    november novembre noviembre novembro
    december dezember décembre diciembre dicembre dezembro"""
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES.strip().splitlines(), start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July
}
_ZONE_HOURS = {
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "ist": 5.5, "jst": 9, "aest": 10, "aedt": 11},
}

_CLOCK = r"(\d{1,4}):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?\s?(?:([ap])\.?m\.?)?"
_ZONE = r"\s?(?:z|utc|gmt|uhr|([a-z]{1,3}t|msk|[a-z]+/[\w/]+))?\s?(?:([+-])(\d\d?):?(\d\d)?)?(?:\s?[(\[].*[)\]])?"
_TIME_OF_DAY = re.compile(rf"(?:(-?\d+) days?,? \+?)?{_CLOCK}")
_MINUTES_AND_SECONDS = re.compile(r"(\d+):([0-5]\d\.\d+)")
_NAMED_PARTS = re.compile(r"(pt)?(?:(\d+)\s?h\s?)?(?:(\d+)\s?m(?:in)?\s?)?(?:(\d+)\s?s)?")
# After a date, databases and French write the time with other marks than colons.
_OTHER_CLOCK = re.compile(r"(?<=\d)[- ](\d\d)(?:\.(\d\d)\.(\d\d)|h(\d\d))")
# C's ctime puts the year after the time.
_DATE_AND_TIME = re.compile(rf"(.+?)(?:t|:|,?\s+(?:at\s)?){_CLOCK}{_ZONE}(\s\d{{4}})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d[\d:.+z-]*)?|\d{8}t\d{6}[\d.+z-]*")
_WEEKDAY = re.compile(r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?|[^\W\d_]+\.?,(?=\s\d\d?\D))\s+")
_WORD, _YEAR, _RECENT_YEAR = r"([^\W\d_]{3,10})\.?", r"(\d{4}|\d\d)", r"((?:1[89]|2[01])\d\d)"
_DAY, _GAP = r"(\d\d?)(?:st|nd|rd|th|er)?", r"(?:[-/.,]?\s*|\s(?:of|de)\s)"
_NUMBERED = re.compile(r"(\d\d?)([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d)\.?")
# Spellings that have one meaning, and the order of their fields: year, month or quarter, and day.
_UNAMBIGUOUS = [
    (re.compile(pattern), fields)
    for pattern, fields in [
        (r"(\d{4})[-/.:年년]\s?(\d\d?|[^\W\d_]{3,10})[-/.:月월]\s?(\d\d?)[.日일]?", "ymd"),
        (rf"{_DAY}{_GAP}{_WORD}{_GAP}{_YEAR}", "dmy"),
        (rf"{_WORD}{_GAP}{_DAY}(?:[-/,]\s*|\s+){_YEAR}", "mdy"),
        (rf"{_RECENT_YEAR}(\d\d)(\d\d)", "ymd"),
        (rf"{_RECENT_YEAR}(?:[-/m]|[年년]\s?)(\d\d?)[月월]?", "ym"),
        (rf"{_RECENT_YEAR}[-/ ]{_WORD}", "ym"),
        (rf"(\d\d?)[-/]{_RECENT_YEAR}", "my"),
        (rf"(\d\d)\.{_RECENT_YEAR}", "my"),
        (rf"{_WORD}{_GAP}{_RECENT_YEAR}", "my"),
        (rf"{_WORD}(?:-|\s?')(\d\d)", "my"),
        (rf"{_RECENT_YEAR}[-/ ]?q([1-4])", "yq"),
        (rf"q([1-4])[-/ ]?{_RECENT_YEAR}", "qy"),
    ]
]
_WEEK = re.compile(rf"{_RECENT_YEAR}-?w(\d\d)")


def read_date(text: str) -> Date:
    """Read a trimmed cell in lower case. A month, a quarter or a week stands for its first day."""
    try:
        if _ISO.fullmatch(text):
            seconds = _since_epoch(datetime.datetime.fromisoformat(text.upper()))
            return Date(seconds, seconds, seconds)
    except ValueError:
        return NO_DATE
    text = _OTHER_CLOCK.sub(lambda clock: " " + ":".join(filter(None, clock.groups())), text)
    if ":" not in text or (parts := _DATE_AND_TIME.fullmatch(text)) is None:
        return _read_day(text)
    day, hour, minute, second, fraction, half, zone, sign, zone_hours, zone_minutes, year = parts.groups("")
    if int(hour) > 24:
        return NO_DATE
    ahead = (
        _ZONE_HOURS.get(zone, 0) * 3600 + int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * 60
    )
    whole, part = _whole_seconds(hour, minute, second, half) - ahead, _part_of_a_second(fraction)
    *midnights, has_short_year = _read_day(day + year)
    day_first, month_first, year_first = (midnight + whole + part for midnight in midnights)
    return Date(day_first, month_first, year_first, bool(has_short_year))


def read_time(text: str) -> float:
    """Return the seconds in a time of day or a duration, such as 9:30, 2 days 01:00:00 or 1h 10m, or NaN."""
    if parts := _TIME_OF_DAY.fullmatch(text):
        days, hour, minute, second, fraction, half = parts.groups("")
        return int(days or 0) * 86_400 + _whole_seconds(hour, minute, second, half) + _part_of_a_second(fraction)
    if parts := _MINUTES_AND_SECONDS.fullmatch(text):
        return int(parts[1]) * 60 + float(parts[2])
    if (parts := _NAMED_PARTS.fullmatch(text)) and len([*filter(None, parts.groups())]) > 1:  # 10m may be metres
        return _whole_seconds(parts[2] or "0", parts[3] or "0", parts[4], "")
    return math.nan


@functools.lru_cache(maxsize=4096)  # a column of moments has few days
def _read_day(text: str) -> Date:
    text = _WEEKDAY.sub("", text)
    if parts := _NUMBERED.fullmatch(text):
        return _read_numbered(*parts.groups())
    if parts := _WEEK.fullmatch(text):
        fourth = datetime.date(int(parts[1]), 1, 4)  # which ISO 8601 puts in the first week
        seconds = _midnight(parts[1], "1", "4") + ((int(parts[2]) - 1) * 7 - fourth.weekday()) * 86_400
        return Date(seconds, seconds, seconds) if 1 <= int(parts[2]) <= 53 else NO_DATE
    for pattern, names in _UNAMBIGUOUS:
        if parts := pattern.fullmatch(text):
            fields = dict(zip(names, parts.groups(), strict=True))
            month = str(3 * int(fields["q"]) - 2) if "q" in fields else fields["m"]
            seconds = _midnight(fields["y"], month, fields.get("d", "1"))
            return Date(seconds, seconds, seconds, len(fields["y"]) == 2)
    return NO_DATE


def _read_numbered(first: str, mark: str, middle: str, last: str) -> Date:
    is_padded = len(first) == len(middle) == 2
    if mark == "." and len(last) == 2 and not is_padded:
        return NO_DATE  # 1.2.10 is a version, where 01.02.10 is a date
    return Date(
        day_first=_midnight(last, middle, first),
        # Those who put the month first write no dots.
        month_first=math.nan if mark == "." else _midnight(last, first, middle),
        year_first=_midnight(first, middle, last) if is_padded and len(last) == 2 else math.nan,
        has_short_year=len(last) == 2,
    )


def _midnight(year: str, month: str, day: str) -> float:
    century = 0 if len(year) == 4 else 2000 if int(year) < DOUBTFUL_YEARS.stop else 1900
    try:
        return _since_epoch(datetime.datetime(century + int(year), _MONTHS.get(month) or int(month), int(day)))
    except ValueError:
        return math.nan


def _since_epoch(moment: datetime.datetime) -> float:
    elapsed = (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)) - _EPOCH
    return elapsed.days * 86_400 + elapsed.seconds + elapsed.microseconds / 10**6


def _whole_seconds(hour: str, minute: str, second: str, half: str) -> int:
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    return (hours * 60 + int(minute)) * 60 + int(second or 0)


def _part_of_a_second(digits: str) -> float:
    return float(f"0.{digits[:6]}")
