"""Finds where a gold value that has no offsets stands in its text."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import accumulate, product
from typing import Any

import regex

from sensitune.core.spans import collapsed
from sensitune.models.extraction.amounts import CURRENCY, DECIMAL_MARKS, amount_parts, read_amount
from sensitune.models.extraction.dates import ORDERS, looks_like_date, read_date

# First and last token, counted within the document.
type Place = tuple[int, int]
_NUMBER = r"\d{1,3}(?:[ '\u00a0\u202f]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*"
_AMOUNTS = regex.compile(
    rf"(?P<before>{CURRENCY} ?)?(?P<sign>[-−])?(?P<number>{_NUMBER})(?P<after> ?{CURRENCY})?"
)
_NUMBER_JOINT = regex.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
# The most tokens from a date's day to its year, and before those for a month that comes first.
_DATE_REACH, _MONTH_REACH = 6, 3


class ValueLocator:
    """Finds values in one document, given the characters at which its tokens start and end."""

    def __init__(self, text: str, starts: list[int], ends: list[int]) -> None:
        self.text, self.starts, self.ends = text, starts, ends

    def places(self, value: str) -> list[Place]:
        """Find every occurrence, ignoring spacing and case, or else the same date or amount."""
        value = collapsed(value)
        literal = self.occurrences(value)
        whole = [place for place in literal if not self._cuts_a_number(place)]
        found = whole or list(self._dates(value)) or list(self._amounts(value)) or literal
        # Account and telephone numbers are often stored without their punctuation.
        return found or (self._unpunctuated.find(value) if value.isalnum() else [])

    def occurrences(self, value: str) -> list[Place]:
        return self._unspaced.find(value)

    def covering(self, start: int, end: int) -> Place:
        """Return the first and last token that these characters touch. With none, last < first."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end) - 1

    @cached_property
    def _words(self) -> list[str]:
        return [self.text[start:end].casefold() for start, end in zip(self.starts, self.ends, strict=True)]

    @cached_property
    def _unspaced(self) -> _JoinedWords:
        return _JoinedWords(self._words)

    @cached_property
    def _unpunctuated(self) -> _JoinedWords:
        return _JoinedWords([word if word[0].isalnum() else "" for word in self._words])

    @cached_property
    def _amounts_by_digits(self) -> dict[str, list[Any]]:
        matches = defaultdict(list)
        for match in _AMOUNTS.finditer(self.text):
            matches[_significant_digits(match["number"])].append(match)
        return matches

    @cached_property
    def _numbers(self) -> dict[int, int]:
        """Map tokens to their numbers, for those short enough to be part of a date."""
        return {at: int(word) for at, word in enumerate(self._words) if word.isdecimal() and len(word) <= 8}

    def _cuts_a_number(self, place: Place) -> bool:
        return any(_NUMBER_JOINT.match(self.text, at) for at in (self.starts[place[0]], self.ends[place[1]]))

    def _amounts(self, value: str) -> Iterator[Place]:
        parts = amount_parts(value)
        wanted = None if parts is None else read_amount(parts[1], None)[0]
        if parts is None or wanted is None:
            return
        groups = ["sign", "number"] if wanted < 0 else ["number"]
        # A currency belongs to the span where the value names one, since the value's may follow from it.
        groups += ["before", "after"] if parts[0] or parts[2] else []
        for match in self._amounts_by_digits[_significant_digits(parts[1])]:
            if any(read_amount(match["number"], reading)[0] == abs(wanted) for reading in DECIMAL_MARKS):
                covered = [match.span(group) for group in groups if match[group]]
                yield self.covering(min(covered)[0], max(covered)[1])

    def _dates(self, value: str) -> Iterator[Place]:
        days = {day for order in ORDERS if looks_like_date(value) and (day := read_date(value, order))}
        windows, end = {window for day in days for window in self._windows(day)}, -1
        # Of the windows that end on one token, the shortest is tried first.
        for first, last in sorted(windows, key=lambda window: (window[1], -window[0])):
            text = self.text[self.starts[first] : self.ends[last]]
            if first > end and any(read_date(text, order) in days for order in ORDERS):
                end = last
                yield first, last

    def _windows(self, day: date) -> Iterator[Place]:
        """Yield the runs of tokens that hold this day and year. Parsing is slow, so only these are parsed."""
        words, numbers, years = self._words, self._numbers, (day.year, day.year % 100)
        for at, number in numbers.items():
            if len(words[at]) in (6, 8) and f"{day.day:02}" in words[at] and f"{day.month:02}" in words[at]:
                yield at, at
            if number in years:
                near = range(at - _DATE_REACH, at + _DATE_REACH + 1)
                with_day = [other for other in near if other != at and numbers.get(other) == day.day]
                for other, lead in product(with_day, range(_MONTH_REACH + 1)):
                    first = min(at, other) - lead
                    if first >= 0 and _may_name_month(words[first : max(at, other) + 1], day):
                        yield first, max(at, other)


class _JoinedWords:
    """Searches words joined without spaces. A match must begin and end at the edge of a word."""

    def __init__(self, words: list[str]) -> None:
        self.text, self.edges = "".join(words), [0, *accumulate(map(len, words))]

    def find(self, value: str) -> list[Place]:
        wanted, places = "".join(value.split()).casefold(), []
        at = self.text.find(wanted) if wanted else -1
        while at >= 0:
            first, after = bisect_right(self.edges, at) - 1, bisect_left(self.edges, at + len(wanted))
            if self.edges[first] == at and self.edges[after] == at + len(wanted):
                places.append((first, after - 1))
            at = self.text.find(wanted, at + 1)
        return places


def _significant_digits(number: str) -> str:
    return "".join(str(int(digit)) for digit in number if digit.isdecimal()).strip("0")


def _may_name_month(words: list[str], day: date) -> bool:
    """Return whether words that hold a day and a year also hold the month's number, or a word."""
    numbers = [int(word) for word in words if word.isdecimal() and len(word) <= 4]
    named = len(numbers) == 2 and any(word.isalpha() for word in words)
    return words[0].isalnum() and (named or (len(numbers) == 3 and day.month in numbers))
