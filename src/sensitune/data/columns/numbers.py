"""Parses numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.data.columns.cells import factorize, is_spreadsheet_error, sample, stripped
from sensitune.data.table import ArrowCells, Cells, Table
from sensitune.data.wording import quoted

_MISSING = re.compile(r"(?i)|n/?a|n\.a\.?|nan|none|null|nil|missing|<na>|\\n|[-–—?.]+|#[a-z/0]+[!?]?")
_NUMBER = re.compile(
    r"(?P<sign>[-+−(]?)[$€£¥₹]? ?(?P<inner_sign>-?)"
    r"(?P<digits>[0-9]+(?:[.,][0-9]+|[ '’][0-9]{3})*\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<last_sign>-?) ?[$€£¥₹%]?\)?(?: (?P<unit>[^\W\d]{1,3}[23]?|°[CF]))?"
)
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_EITHER_MARK = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[.,][0-9]{2,3})*[.,][0-9]{3}")
_CODE = re.compile(r"0[0-9]+")
_LONGEST = 64


class Numbers(NamedTuple):
    # NaN where a cell is empty, says that it is missing, or is no number.
    values: Array
    # The rows that are no number.
    strays: list[int]


def is_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None or (text[0] in "#E" and is_spreadsheet_error(text))


def is_code(text: str) -> bool:
    """Return whether the text has leading zeros, as in 007, which a number would lose."""
    return _CODE.fullmatch(text) is not None


def is_number(text: str) -> bool:
    if _PLAIN.fullmatch(text):
        return True
    match = _match(text)
    return bool(_INFINITY.fullmatch(text) or (match and {_value(match, mark) for mark in ".,"} != {None}))


def mostly_numbers(texts: Iterable[str]) -> bool:
    """Return whether at least 90% of the distinct values are numbers."""
    present = list(islice(filterfalse(is_missing, dict.fromkeys(texts)), 200))
    return bool(present) and sum(map(is_number, present)) >= 0.9 * len(present)


def read_numbers(table: Table, name: str) -> Numbers:
    cells = table.columns[name]
    if isinstance(cells, np.ndarray):
        return Numbers(cells.astype(np.float64), [])
    texts = stripped(sample(cells))
    # Python reads 1_0 as ten, and 1.234 may be over a thousand.
    dotted = [text for text in texts if "." in text] if table.separator else []
    doubtful = dotted and all(map(_EITHER_MARK.fullmatch, dotted))
    if "_" not in "".join(texts) and not (doubtful and _decimal_mark(table, name, dotted[:1]) == ","):
        with suppress(ValueError, TypeError, OverflowError):
            return Numbers(_plain_floats(cells, {"", "NA", *filter(is_missing, set(texts))}), [])
    codes, distinct = factorize(cells)
    distinct = stripped(distinct)
    matches = [_match(text) for text in distinct]
    mark = _decimal_mark(table, name, [match["digits"] for match in matches if match])
    # Numbers in several units cannot be compared.
    one_unit = len({match["unit"] for match in matches if match} - {None}) <= 1
    found = [
        _value(match, mark) if match and (one_unit or not match["unit"]) else _wordy_value(text)
        for text, match in zip(distinct, matches, strict=True)
    ]
    strays = np.array([value is None for value in found], dtype=bool)[codes]
    # A spreadsheet saves the cell 0.12 as it shows it: 12%.
    percents = all("%" in match[0] for match in matches if match)
    values = np.array(found, dtype=np.float64) / (100 if percents else 1)
    return Numbers(values[codes], np.flatnonzero(strays).tolist())


def _plain_floats(cells: Cells, gaps: set[str]) -> Array:
    """Convert numbers that need no parsing of ours, with NaN for the texts in `gaps`, or raise an error."""
    if isinstance(cells, ArrowCells):
        return cells.floats(gaps)
    with suppress(ValueError, TypeError):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    return np.array(list(map(dict.fromkeys(gaps).get, cells, cells, strict=True)), dtype=np.float64)


def _match(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", text)) if len(text) <= _LONGEST else None


def _wordy_value(text: str) -> float | None:
    return np.nan if is_missing(text) else float(text) if _INFINITY.fullmatch(text) else None


def _own_mark(digits: str) -> str | None:
    """Return the decimal mark that a number shows by itself. 1,234 and 12 show none."""
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or _EITHER_MARK.fullmatch(digits):
        return None
    mark = digits[last]
    return mark if digits.count(mark) == 1 else ".,".replace(mark, "")


def _value(match: re.Match[str], usual_mark: str) -> float | None:
    digits = match["digits"]
    whole, _, fraction = digits.partition(_own_mark(digits) or usual_mark)
    if ("." in whole or "," in whole) and not _GROUPED.fullmatch(whole):
        return None
    try:
        value = float(f"{re.sub(r'[^0-9]', '', whole)}.{fraction}{match['exponent'] or ''}")
    except ValueError:
        return None
    return -value if match["sign"] in ("-", "−", "(") or match["inner_sign"] or match["last_sign"] else value


def _marks_shown(numbers: Iterable[str]) -> set[str]:
    return {mark for digits in numbers if (mark := _own_mark(digits))}


@lru_cache(1)
def _marks_of_columns(columns: tuple[tuple[str, ...], ...]) -> set[str]:
    numbers = (match for texts in columns if mostly_numbers(texts) for match in map(_match, texts))
    return _marks_shown(match["digits"] for match in numbers if match)


def _decimal_mark(table: Table, name: str, numbers: list[str]) -> str:
    """Decide how to read 1,234: by the rest of the column, the other columns, or the file's separator."""
    unsettled = [digits for digits in numbers if _EITHER_MARK.fullmatch(digits)]
    if not unsettled:
        return "."
    others = tuple(tuple(stripped(cells[:30])) for cells in islice(table.columns.values(), 50))
    marks = _marks_shown(numbers) or _marks_of_columns(others)
    if len(marks) == 1:
        return min(marks)
    with_comma = [digits for digits in unsettled if "," in digits]
    if not with_comma:
        return "."
    if not marks and table.separator in (",", ";"):
        return "." if table.separator == "," else ","
    raise InputError(
        f"{table.source}, column {quoted(name)}: the comma in {quoted(with_comma[0])} may mark decimals or "
        "thousands. Save the numbers with a decimal point and no thousands separator."
    )
