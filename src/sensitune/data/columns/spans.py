"""Parses gold spans and field values, in the shapes that annotation tools give them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import repeat, zip_longest
from numbers import Integral
from typing import Any
from unicodedata import combining, is_normalized, normalize

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.columns.cells import cell_text, clean_texts
from sensitune.data.table import Table
from sensitune.data.wording import quoted

_START_KEYS = ("start", "start_offset", "begin")
_END_KEYS = ("end", "end_offset")
_LABEL_KEYS = ("label", "labels", "entity", "type", "tag", "field")
_SHAPES = 'Write spans as {"start": 0, "end": 5, "label": "name"}, or values as {"name": "Alice"}.'
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def is_annotation(cell: Any) -> bool:
    """Return whether a label cell holds spans or field values, rather than labels."""
    if isinstance(cell, dict):
        return "choices" not in cell and not all(value in (0, 1) for value in cell.values())
    return isinstance(cell, (list, tuple)) and any(map(isinstance, cell, repeat((dict, list, tuple))))


def span_targets(table: Table, name: str, texts: list[str]) -> list[Any]:
    targets: list[Any] = []
    cells = [_listed_spans(cell) if isinstance(cell, dict) else cell for cell in table.columns[name]]
    cells = _in_characters(cells, texts, expect_utf16=table.utf16)
    for row, (cell, text) in enumerate(zip(cells, texts, strict=True)):
        try:
            targets.append(None if cell is None or cell == "" else _in_order(_spans(cell, text)))
        except InputError as fault:
            raise InputError(f"{table.where(row)}: {fault}") from None
    return targets


def _listed_spans(cell: dict[Any, Any]) -> Any:
    """Return the spans of an object that holds spans and not field values. Any other is returned as it is."""
    if not cell or not all(isinstance(member, list) for member in cell.values()):
        return cell
    # Hugging Face stores a sequence of objects as an object of lists.
    across = [dict(zip(cell, values, strict=True)) for values in zip_longest(*cell.values())]
    # spaCy keeps spans in named groups, and trains on "sc".
    grouped = cell.get("sc") or [item for group in cell.values() for item in group]
    if list(cell) == ["entities"]:
        return grouped
    return next((spans for spans in (across, grouped) if spans and all(map(_has_offsets, spans))), cell)


def _has_offsets(written: Any) -> bool:
    item = _as_object(written)
    offsets = (cell_text(_first(item, keys)) for keys in (_START_KEYS, _END_KEYS))
    return all(map(str.isdecimal, offsets)) and _first(item, _LABEL_KEYS) is not None


def _in_characters(cells: list[Any], texts: list[str], *, expect_utf16: bool) -> list[Any]:
    """Convert offsets that count UTF-16 units, in which an emoji is two, or accented letters as one.

    The expected way of counting holds for the whole file, unless another cuts far fewer words in two.
    """
    rows = [row for row, text in enumerate(texts) if not text.isascii() and isinstance(cells[row], list)]
    rows = [row for row in rows if _ASTRAL.search(texts[row]) or not is_normalized("NFC", texts[row])]
    ways = [_from_utf16, _as_given] if expect_utf16 else [_as_given, _from_utf16]
    (expected, usual), *others = (_converted(cells, texts, rows, way) for way in (*ways, _from_composed))
    fewest, other = min(others, key=lambda reading: reading[0])
    return other if expected > max(4 * fewest, 1) else usual


def _converted(
    cells: list[Any], texts: list[str], rows: list[int], way: Callable[[str, int], int]
) -> tuple[int, list[Any]]:
    """Return how many ends of spans in these rows fit badly once converted, and the converted cells."""
    misfits, converted = 0, list(cells)
    for row in rows:
        converted[row] = list(cells[row])
        for position, item in enumerate(map(_as_object, cells[row])):
            start, end = _first(item, _START_KEYS), _first(item, _END_KEYS)
            # A span that quotes its text is placed by that.
            if type(start) is type(end) is int and not item.get("text"):
                start, end = way(texts[row], start), way(texts[row], end)
                converted[row][position] = item | {"start": start, "end": end}
                misfits += _misfits(texts[row], start, end)
    return misfits, converted


def _as_given(text: str, offset: int) -> int:
    return offset


def _from_composed(text: str, offset: int) -> int:
    """Convert an offset that was counted before the text's accents were split from their letters."""
    starts = _letter_starts(text)
    return starts[offset] if 0 <= offset < len(starts) else offset


@lru_cache(1)
def _letter_starts(text: str) -> list[int]:
    starts = [at for at, char in enumerate(text) if not combining(char)]
    return [*starts, len(text)] if len(starts) == len(normalize("NFC", text)) else []


def _from_utf16(text: str, offset: int) -> int:
    return offset - bisect_right(_pair_ends(text), offset)


@lru_cache(1)
def _pair_ends(text: str) -> list[int]:
    """Return where each character of two UTF-16 units ends, in such units."""
    return [match.end() + count for count, match in enumerate(_ASTRAL.finditer(text), 1)]


def _misfits(text: str, start: int, end: int) -> int:
    """Count the ends of a span that lie outside the text, inside a word, or on a space."""
    if not 0 <= start < end <= len(text):
        return 2
    inner = [at for at in (start, end) if 0 < at < len(text)]
    cuts = sum(text[at - 1 : at + 1].isalnum() or combining(text[at]) > 0 for at in inner)
    return cuts + text[start].isspace() + text[end - 1].isspace()


def _as_object(item: Any) -> dict[Any, Any]:
    """Return a span in any of its shapes as a dictionary, which is empty for what is no span."""
    if isinstance(item, Span):
        return item._asdict() | {"normalised": True}
    if isinstance(item, list | tuple) and len(item) == 3:
        return dict(zip(("start", "end", "label"), item, strict=True))
    return item if isinstance(item, dict) else {}


def _in_order(spans: list[Span]) -> tuple[Span, ...]:
    placed = sorted(dict.fromkeys(s for s in spans if s.start is not None), key=lambda s: (*s[1:3], s.label))
    return (*placed, *sorted((span for span in spans if span.start is None), key=lambda span: span.label))


def _spans(cell: Any, text: str) -> list[Span]:
    if isinstance(cell, dict):
        return list(_values(cell, None))
    if not isinstance(cell, list | tuple):
        raise InputError(f"{quoted(cell)} is neither a list of spans nor an object of values. {_SHAPES}")
    return [span for item in cell for span in _item_spans(item, text)]


def _values(fields: dict[Any, Any], item: int | None) -> Iterator[Span]:
    """Yield a span without offsets for each value. A list of objects holds line items."""
    for field, given in fields.items():
        for position, value in enumerate(given if isinstance(given, list | tuple) else [given]):
            if isinstance(value, dict):
                yield from _values(value, position if value is not given else item)
            elif isinstance(value, list | tuple):
                raise InputError(f"the field {quoted(field)} holds a list of lists. {_SHAPES}")
            elif written := cell_text(value).strip():
                yield Span(cell_text(field), value=written, item=item)


def _first(item: dict[Any, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def _item_spans(written: Any, text: str) -> Iterator[Span]:
    if not (item := _as_object(written)):
        raise InputError(f"{quoted(written)} is not a span. {_SHAPES}")
    given = _first(item, _LABEL_KEYS)
    labels = clean_texts(given if isinstance(given, list) else [given])
    start, end = _first(item, _START_KEYS), _first(item, _END_KEYS)
    value = None if item.get("value") is None else cell_text(item["value"])
    if not labels or not all(labels):
        raise InputError(f"the span {quoted(item)} has no label. {_SHAPES}")
    if start is None and end is None:
        value = value or cell_text(item.get("text"))
        if not value.strip():
            raise InputError(f"the span {quoted(item)} has neither offsets nor a value. {_SHAPES}")
    else:
        start, end = _placed(_whole(start), _whole(end), text, item.get("text"))
        if start == end:
            return
        if value == text[start:end] and not item.get("normalised"):
            value = None
    line_item = None if item.get("item") is None else _whole(item["item"])
    yield from (Span(label, start, end, value, line_item) for label in labels)


def _whole(number: Any) -> int:
    if type(number) is int or (isinstance(number, Integral) and not isinstance(number, bool)):
        return int(number)
    if (written := cell_text(number).strip()).isdecimal() and len(written) < 19:
        return int(written)
    raise InputError(f"{quoted(number)} stands where a span needs a whole number. {_SHAPES}")


def _placed(start: int, end: int, text: str, quote: Any) -> tuple[int, int]:
    """Check the offsets against the text, and move them past spaces that were selected with the words."""
    if isinstance(quote, str) and quote and (end > len(text) or _bare(text[start:end]) != _bare(quote)):
        first, last = _from_utf16(text, start), _from_utf16(text, end)
        if first >= 0 and last <= len(text) and _bare(text[first:last]) == _bare(quote):
            start, end = first, last
        elif 0 <= start <= end <= len(text):
            raise InputError(
                f"the span {start}-{end} should be {quoted(quote)}, but the text has "
                f"{quoted(text[start:end])} there. Export the text and its spans again, together."
            )
    if not 0 <= start <= end <= len(text):
        raise InputError(
            f"the span {start}-{end} lies outside the text of {len(text):,} characters. "
            "Offsets count characters from 0, and the end is not included."
        )
    chosen = text[start:end]
    start += len(chosen) - len(chosen.lstrip())
    return start, start + len(chosen.strip())


def _bare(text: str) -> str:
    # Label Studio writes the line breaks of a quote as a backslash and an n.
    return "".join(text.replace("\\n", "").split())
