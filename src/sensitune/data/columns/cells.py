"""Converts raw cells, whichever type their format gave them, to texts or to lists."""

import ast
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from pydantic_core import from_json

from sensitune.core.types import Array
from sensitune.data.table import ArrowCells, Cells

SAMPLE_ROWS = 2000
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# A pair of surrogates, an escaped backslash, or half a pair, such as a text that was cut short ends with.
_ESCAPE = re.compile(r"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\)|\\ud[89a-f][0-9a-f]{2}")
_LIST_START = re.compile(r"\s*(\[\s*[-\]\[{('\"0-9]|\{\s*[}'\"])")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-\w.]++""")
_NUMPY_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})\s*+)*+\]")
WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0)?")
_SPACING = re.compile(r"(?<![0-9]) | (?![0-9])")
# Excel writes #N/A, #REF! and the like in the user's language. #NBA is a hashtag.
_SPREADSHEET_ERROR = re.compile(r"#(?:\w/\w\.?|NV|N\.A\.|[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я/.0]+[!?])|Err:5[0-9]{2}")
# What is left of a text that some program took for Western European: "Ã©" for "é", or runs like "Ïðèâåò".
_GARBLED = re.compile("Ã[\xa1-\xbf]|â€|[\xa1-\xff\u0152-\u0192]{5}")
GARBLED_REMEDY = 'Export the file again as UTF-8 (in Excel, "CSV UTF-8"), or give --encoding.'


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
    if isinstance(cells, ArrowCells):
        codes, distinct = cells.factorized
        return objects(distinct)[codes].tolist()
    return list(cells if set(map(type, cells)) <= {str} else map(cell_text, cells))


def factorize(cells: Cells) -> tuple[Array, list[str]]:
    """Return a code for each cell and the distinct cells as text, so that each is parsed once."""
    if isinstance(cells, ArrowCells):
        return cells.factorized
    # Cells of other types may be lists, or equal without being written alike, as 1 and True are.
    with suppress(TypeError):
        codes, distinct = first_seen_codes(cells)
        if set(map(type, distinct)) <= {str}:
            return codes, distinct
    return first_seen_codes(strings(cells))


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
    return not isinstance(cells, ArrowCells) and not {list, dict, tuple, bytes}.isdisjoint(map(type, cells))


def sample(cells: Cells) -> Cells:
    """Return evenly spaced cells from the whole length of a column."""
    return cells[:: len(cells) // SAMPLE_ROWS + 1]


def objects(values: Any) -> Array:
    """Return a one-dimensional array of objects, even if the values are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def first_seen_codes(values: Any) -> tuple[Array, list[Any]]:
    """Return codes by first appearance and the distinct values, as `pandas.factorize` does."""
    positions: dict[Any, int] = defaultdict(count().__next__)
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
    parsed = {text: parsed_cell(text) for text in dict.fromkeys(stripped(cells))}
    if sum(isinstance(value, str) for value in parsed.values()) > len(parsed) / 2:
        return cells
    return [parsed[text] for text in stripped(cells)]


def parsed_cell(text: str) -> Any:
    """Parse a list or an object as JSON, Python or NumPy writes it. Any other text is returned as it is."""
    if not _LIST_START.match(text):
        return text or None
    with suppress(ValueError):
        return parse_json(text)
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        if len(text) < 100_000:
            # NumPy prints lists without commas, and Python would join their strings into one.
            spaced = _NUMPY_LIST.fullmatch(text)
            return ast.literal_eval(f"[{','.join(_ITEM.findall(text))}]" if spaced else text)
    return text


def spelling_key(text: str) -> str:
    """Normalise what does not tell labels or categories apart: case, spacing, and 1 written as +1 or 1.0."""
    if whole := WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return _SPACING.sub("", " ".join(unicodedata.normalize("NFKC", text).casefold().split()))


def usual_spellings(counts: dict[str, int], key: Callable[[str], str] = spelling_key) -> dict[str, str]:
    """Map each text to the commonest of those with its key."""
    usual: dict[str, str] = {}
    by_count = sorted(counts, key=counts.__getitem__, reverse=True)
    return {text: usual.setdefault(key(text), text) for text in by_count}


def is_spreadsheet_error(text: str) -> bool:
    return _SPREADSHEET_ERROR.fullmatch(text) is not None


def garbled_rows(cells: Cells) -> list[int]:
    """Find texts that some program once decoded wrongly, if a sample shows that they are common."""
    rows = range(len(cells))[:: len(cells) // (10 * SAMPLE_ROWS) + 1]
    wide = [row for row in rows if isinstance(cells[row], str) and not cells[row].isascii()]
    judged = wide[:: len(wide) // 200 + 1]
    garbled = [row for row in judged if (run := _GARBLED.search(cells[row][:500])) and len(set(run[0])) > 1]
    return garbled if len(garbled) > len(judged) / 10 and len(garbled) >= min(3, len(cells) / 2) else []


def dictionaries(cell: Any) -> list[dict[str, Any]]:
    """Return the objects in a list, and nothing for any other cell."""
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []
