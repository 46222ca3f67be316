"""Converts raw cells, whichever type their format gave them, to texts or to lists."""

import ast
import re
import unicodedata
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import from_json

from sensitune.core.types import Array
from sensitune.data.table import Cells

SAMPLE_ROWS = 2000
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# A pair of surrogates, an escaped backslash, or half a pair, such as a text that was cut short ends with.
_ESCAPE = re.compile(r"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\)|\\ud[89a-f][0-9a-f]{2}")
_LIST_START = re.compile(r"\s*(\[\s*[]\[{('\"0-9]|\{\s*[}'\"])")


def cell_text(cell: Any) -> str:
    """Return the cell as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        whole = cell.is_integer() and -1e16 < cell < 1e16
        return "" if cell != cell else str(int(cell)) if whole else str(cell)
    return str(cell)


def strings(cells: Cells) -> list[str]:
    return list(cells if set(map(type, cells)) <= {str} else map(cell_text, cells))


def stripped(cells: Cells) -> list[str]:
    try:
        return list(map(str.strip, cells))
    except TypeError:
        return [cell_text(cell).strip() for cell in cells]


def clean_texts(cells: Cells) -> list[str]:
    """Strip the texts, and normalise their line ends and accents, which saving a file may change."""
    texts = stripped(cells)
    joined = "".join(texts)
    if "\r" in joined:
        texts = [text.replace("\r\n", "\n").replace("\r", "\n") for text in texts]
    return texts if joined.isascii() else list(map(partial(unicodedata.normalize, "NFC"), texts))


def encodable(text: str) -> str:
    """Replace lone surrogates, which Python uses for the bytes of a file name that are not UTF-8."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def is_empty(cells: Cells) -> bool:
    return not any(cell_text(cell).strip() for cell in cells)


def is_nested(cells: Cells) -> bool:
    return not {list, dict, tuple, bytes}.isdisjoint(map(type, cells))


def sample(cells: Cells) -> Cells:
    """Return evenly spaced cells from the whole length of a column."""
    return cells[:: len(cells) // SAMPLE_ROWS + 1]


def objects(values: Any) -> Array:
    """Return a one-dimensional array of objects, even if the values are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def first_seen_codes(values: Any) -> tuple[Array, list[Any]]:
    """Return codes by first appearance and the distinct values, as `pandas.factorize` does."""
    positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(positions.__getitem__, values), np.int64, len(values)), list(positions)


def parse_json(text: str) -> Any:
    """Parse JSON, or raise `ValueError`, also for values nested deeper than `limits.NESTING`."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        return from_json(_ESCAPE.sub(lambda match: match[1] or "\ufffd", text), cache_strings="keys")


def with_lists_parsed(cells: Cells) -> Cells:
    """Parse a column whose cells are lists or objects, written as JSON or as Python prints them."""
    if isinstance(cells, np.ndarray):
        return cells
    first = [cell for cell in sample(cells)[:50] if cell is not None and cell != ""]
    if not first or not all(isinstance(cell, str) and _LIST_START.match(cell) for cell in first):
        return cells
    parsed = {text: _literal(text) for text in dict.fromkeys(stripped(cells))}
    if sum(isinstance(value, str) for value in parsed.values()) > len(parsed) / 2:
        return cells
    return [parsed[text] for text in stripped(cells)]


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text) if text else None
    # NumPy prints lists without commas, and Python would join their strings into one.
    source = re.sub(r"'\s+'", "', '", text)
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(source) if len(text) < 100_000 else text
    return text
