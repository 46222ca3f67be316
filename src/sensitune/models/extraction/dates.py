"""Parses dates in any language, and formats them the way that a field's gold values are."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, lru_cache
from itertools import permutations, product
from typing import Any, Self

ORDERS = ("DMY", "MDY", "YMD")
_LONGEST = 48
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
# Ways to write each part. Where the examples cannot tell two apart, the earlier is taken.
_STYLES = (
    ("{year:04}", "{short_year:02}"),
    ("{month:02}", "{month}", "{name}", "{name:.3}", "{upper_name}", "{upper_name:.3}"),
    ("{day:02}", "{day}"),
)
# Eight digits, three numbers, or two and a word; then perhaps a time of day.
_DATE_LIKE = re.compile(
    r"(\d{8}|\d{1,4}\D{1,3}\d\d?\D{1,3}\d{1,4}|\d\d?\W*[^\W\d]{2}\D{1,20}\d{2,4}|[^\W\d]{3,}\W+\d\d?\D{1,4}\d{2,4})"
    r"(\D{0,3}|\D\d\d:.*)"
)
# dateparser keeps state between calls.
_PARSING = threading.Lock()


@dataclass(frozen=True)
class DateForm:
    """Rewrites a date in one format.

    `order` settles how 04/03/07 is read. `pieces` alternate literal text and the names in `_STYLES`.
    """

    order: str
    pieces: tuple[str, ...]
    # (outline, order) of the ways of writing that are read otherwise, as 04.03.2007 is among American dates.
    other_orders: tuple[tuple[str, str], ...] = ()

    def __call__(self, text: str) -> str | None:
        day = read_date(text, dict(self.other_orders).get(_outline(text), self.order))
        if day is None:
            return None
        written = _parts(day)
        return "".join(written[piece] if place % 2 else piece for place, piece in enumerate(self.pieces))

    def with_other_orders(self, pairs: Iterable[tuple[str, str]]) -> Self:
        """Learn from (text, gold value) pairs which ways of writing need another day-month-year order."""
        forms = {order: replace(self, order=order) for order in (self.order, *ORDERS)}
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for text, value in pairs:
            votes[_outline(text)].update({order: int(form(text) == value) for order, form in forms.items()})
        # A tie goes to the usual order, which was counted first.
        chosen = ((outline, orders.most_common(1)[0][0]) for outline, orders in votes.items())
        return replace(self, other_orders=tuple(entry for entry in chosen if entry[1] != self.order))


def _outline(text: str) -> str:
    """Reduce a date to its way of writing: "3 May 07" becomes "0 a 0"."""
    return re.sub(r"\d\d?", "0", re.sub(r"[^\W\d]+", "a", text))


def looks_like_date(value: str) -> bool:
    return len(value) <= _LONGEST and _DATE_LIKE.fullmatch(value) is not None


@lru_cache(maxsize=1024)
def date_forms(text: str, value: str) -> tuple[DateForm, ...]:
    """Return the forms that turn this text into this value."""
    days = {order: read_date(text, order) for order in ORDERS if looks_like_date(value)}
    return tuple(
        DateForm(order, pieces) for order, day in days.items() if day for pieces in _layouts(day, value)
    )


@lru_cache(maxsize=1 << 16)
def read_date(text: str, order: str) -> date | None:
    if len(text) > _LONGEST or not re.search(r"\d\d", text):
        return None
    if text.isdecimal() and len(text) in (6, 8):
        year = len(text) - 4
        cuts = (year, year + 2) if order == "YMD" else (2, 4)
        text = f"{text[: cuts[0]]}/{text[cuts[0] : cuts[1]]}/{text[cuts[1] :]}"
    with _PARSING:
        moment = _parser(order, any(map(str.isalpha, text))).get_date_data(text).date_obj
    return None if moment is None else moment.date()


@cache
def _parser(order: str, has_words: bool) -> Any:
    from dateparser.date import DateDataParser

    # Neither today's date nor the texts read before may change what a text means.
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "RELATIVE_BASE": datetime(2020, 1, 1)}
    # Digits read alike in every language, and loading all the languages takes a second.
    languages = None if has_words else ["en"]
    return DateDataParser(languages, try_previous_locales=False, settings={"DATE_ORDER": order, **settings})


@lru_cache(maxsize=1 << 14)
def _parts(day: date) -> dict[str, str]:
    """Write the day's year, month and day in each of `_STYLES`."""
    name = _MONTHS[day.month - 1]
    numbers = {"year": day.year, "short_year": day.year % 100, "month": day.month, "day": day.day}
    return {
        style: style.format(name=name, upper_name=name.upper(), **numbers)
        for part in _STYLES
        for style in part
    }


def _layouts(day: date, value: str) -> Iterator[tuple[str, ...]]:
    """Yield each `DateForm.pieces` that writes this day as this value."""
    written = _parts(day)
    for styles in product(*([style for style in part if written[style] in value] for part in _STYLES)):
        for arranged in permutations(styles):
            # Only a time of day may add digits, and only at the end.
            pattern = r"(\D*)" + r"(\D*)".join(written[style] for style in arranged) + r"(\D*|\D\d\d:.*)"
            if match := re.fullmatch(pattern, value):
                yield (match[1], arranged[0], match[2], arranged[1], match[3], arranged[2], match[4])
