"""Parses dates and times to seconds since 1970. Times without a zone count as UTC."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.data.columns.cells import factorize, stripped
from sensitune.data.columns.numbers import is_missing
from sensitune.data.table import Table, folded
from sensitune.data.wording import quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY_OR_MONTH_FIRST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})\b")
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:[0-9]{{4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}|{_DAY_OR_MONTH_FIRST.pattern}"
    rf"|[0-9]{{1,2}}[ -]{_MONTH}[ -][0-9]{{2,4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
    r"(?:,?[ T][0-9]{1,2}:[0-9:.,+\- a-z]{2,30})?",
    re.IGNORECASE,
)
# A year, a month, a day with no separators, or seconds or finer units from 2001 to 2039.
_STAMP = re.compile(
    r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[-/]?(?:0[1-9]|1[0-2])(?:[0-3][0-9])?)?"
    r"|(?:1[0-9]|2[01])[0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?"
)
_STAMP_NAME = re.compile(r"date|time|created|month|period|epoch|utc|(?:^|_)(?:ts|dt|at|day)$")


def are_dates(texts: Iterable[str]) -> bool:
    present = [text for text in dict.fromkeys(texts) if not is_missing(text)][:100]
    return bool(present) and all(
        _DATE.fullmatch(text)
        and any(_seconds(_year_first(text, order)) is not None for order in (True, False))
        for text in present
    )


def are_stamps(name: str, texts: Iterable[str]) -> bool:
    """Return whether a column holds times that could as well be amounts or codes, but for its name."""
    present = [text for text in dict.fromkeys(texts) if not is_missing(text)][:100]
    matches = list(filter(None, map(_STAMP.fullmatch, present)))
    if not present or len(matches) < len(present):
        return False
    # Any other year is more often a property, such as when a house was built.
    are_years = all(match["year"] and not match["month"] for match in matches)
    return folded(name) == "year" if are_years else _STAMP_NAME.search(folded(name)) is not None


def shows_day_first(texts: Iterable[str]) -> bool | None:
    """Return whether dates such as 31/01/2024 show that the day is first, or None if none shows it."""
    dotted = None
    for match in filter(None, map(_DAY_OR_MONTH_FIRST.match, texts)):
        if int(match[1]) > 12 or int(match[3]) > 12:
            return int(match[1]) > 12
        dotted = match[2] == "." or dotted
    return dotted


def read_dates(table: Table, name: str, day_first: bool | None) -> Array:
    """Parse a column, with NaN for missing cells. `day_first` serves if the column shows no order."""
    codes, distinct = factorize(table.columns[name])
    distinct = stripped(distinct)
    shown = shows_day_first(distinct)
    day_first = day_first if shown is None else shown
    seconds = []
    for position, text in enumerate(distinct):
        either = _DAY_OR_MONTH_FIRST.match(text)
        value = np.nan if is_missing(text) else _seconds(_year_first(text, bool(day_first)))
        if value is None or (either and day_first is None and int(either[1]) != int(either[3])):
            fault = "is not a date" if value is None else "may have the day or the month first"
            raise InputError(
                f"{table.where(int(np.argmax(codes == position)))}: {quoted(text)} in column {quoted(name)} "
                f"{fault}. Write dates as 2024-01-31."
            )
        seconds.append(value)
    return np.array(seconds, dtype=np.float64)[codes]


def _year_first(text: str, day_first: bool) -> str:
    """Rewrite a date with the year first, so that a whole column is parsed in one order."""
    if not (match := _DAY_OR_MONTH_FIRST.match(text)):
        return text
    day, month = (match[1], match[3]) if day_first else (match[3], match[1])
    century = "" if len(match[4]) == 4 else "20" if match[4] < "69" else "19"
    return f"{century}{match[4]}-{month:0>2}-{day:0>2}{text[match.end() :]}" if int(month) <= 12 else ""


def _seconds(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return _timestamp(datetime.fromisoformat(text))
    from dateutil import parser

    with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
        return _timestamp(parser.parse(text[:100], default=datetime(1970, 1, 1)))
    return None


def _timestamp(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
