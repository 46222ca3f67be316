"""Parses amounts with either decimal mark, and formats them the way that a field's gold values are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import product

import regex

# None lets the parser judge which mark is the decimal one.
DECIMAL_MARKS = (None, ".", ",")
CURRENCY = r"(?:\p{Lu}{0,3}\p{Sc}|\p{Lu}{3}|[円元원])"
_PARTS = regex.compile(rf"((?:{CURRENCY} ?)?)(-?\d(?:[\d.,' ]{{0,30}}\d)?)((?: ?{CURRENCY}| ?%)?)")
_NEGATIVE = regex.compile(r"^\D*[-−]\s?\p{Sc}?\d|\d\s?-$|^\(.*\)$")
_SEPARATORS = [(mark, gap) for mark in ".," for gap in ("", ",", ".", " ", "'") if gap != mark]
# Besides a fixed number of decimals: as in the text, without final zeros, and the same but at least one.
_DECIMALS: tuple[int | str, ...] = (2, "written", "shortest", "float", 0, 1, 3, 4)


@dataclass(frozen=True)
class AmountForm:
    """Rewrites an amount in one format. `reading` is the text's decimal mark, or None to guess it."""

    reading: str | None
    decimal_mark: str
    thousands: str
    decimals: int | str
    # (currency in the text, prefix, suffix). The first entry serves the currencies that have none.
    affixes: tuple[tuple[str | None, str, str], ...] = ((None, "", ""),)

    def __call__(self, text: str) -> str | None:
        amount, currency = read_amount(text, self.reading)
        if amount is None:
            return None
        _, prefix, suffix = next((entry for entry in self.affixes if entry[0] == currency), self.affixes[0])
        digits = f"{amount:,.{self._places(amount)}f}"
        return prefix + digits.translate({ord(","): self.thousands, ord("."): self.decimal_mark}) + suffix

    def _places(self, amount: Decimal) -> int:
        """Return how many decimals to write."""
        if isinstance(self.decimals, int):
            return self.decimals
        written = f"{amount:f}".partition(".")[2]
        if self.decimals == "written":
            return len(written)
        return max(len(written.rstrip("0")), int(self.decimals == "float"))


def amount_parts(value: str) -> tuple[str, str, str] | None:
    """Split a value into its prefix, number and suffix. Return None if it is not an amount."""
    match = _PARTS.fullmatch(value)
    return None if match is None else (match[1], match[2], match[3])


@lru_cache(maxsize=1024)
def amount_forms(text: str, value: str) -> tuple[AmountForm, ...]:
    """Return the forms, without affixes, that turn this text into this value's number."""
    parts = amount_parts(value)
    if parts is None:
        return ()
    choices = product(DECIMAL_MARKS, _SEPARATORS, _DECIMALS)
    forms = (AmountForm(reading, *separators, decimals) for reading, separators, decimals in choices)
    return tuple(form for form in forms if form(text) == parts[1])


def usual_affixes(pairs: Sequence[tuple[str, str]]) -> tuple[tuple[str | None, str, str], ...]:
    """Return the commonest prefix and suffix of the gold values, for each currency in the texts."""
    amounts = ((text, parts) for text, value in pairs if (parts := amount_parts(value)))
    votes = Counter((read_amount(text, None)[1], parts[0], parts[2]) for text, parts in amounts)
    usual: dict[str | None, tuple[str | None, str, str]] = {}
    for entry, _ in votes.most_common():
        usual.setdefault(entry[0], entry)
    return tuple(usual.values())


@lru_cache(maxsize=1 << 16)
def read_amount(text: str, reading: str | None) -> tuple[Decimal | None, str | None]:
    """Parse the amount in a text, and return it with the currency as the text writes it."""
    from price_parser import Price

    price = Price.fromstring(text, decimal_separator=reading)
    if price.amount is not None and _NEGATIVE.search(text):
        return -price.amount, price.currency
    return price.amount, price.currency
