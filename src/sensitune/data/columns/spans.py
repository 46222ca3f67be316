"""Parses gold spans and field values, in the shapes that annotation tools give them."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.data.columns.cells import cell_text, clean_texts
from sensitune.data.table import Table
from sensitune.data.wording import quoted

_START_KEYS = ("start", "start_offset", "begin")
_END_KEYS = ("end", "end_offset")
_LABEL_KEYS = ("label", "labels", "entity", "type", "tag", "field")
_SHAPES = 'Write spans as {"start": 0, "end": 5, "label": "name"}, or values as {"name": "Alice"}.'


def is_annotation(cell: Any) -> bool:
    """Return whether a label cell holds spans or field values, rather than labels."""
    if isinstance(cell, dict):
        return "choices" not in cell and not all(value in (0, 1) for value in cell.values())
    return isinstance(cell, list | tuple) and any(isinstance(item, dict | list | tuple) for item in cell)


def span_targets(table: Table, name: str, texts: list[str]) -> list[Any]:
    targets: list[Any] = []
    for row, (cell, text) in enumerate(zip(table.columns[name], texts, strict=True)):
        try:
            targets.append(None if cell is None or cell == "" else _in_order(_spans(cell, text)))
        except InputError as fault:
            raise InputError(f"{table.where(row)}: {fault}") from None
    return targets


def _in_order(spans: list[Span]) -> tuple[Span, ...]:
    placed = sorted(dict.fromkeys(s for s in spans if s.start is not None), key=lambda s: (*s[1:3], s.label))
    return (*placed, *sorted((span for span in spans if span.start is None), key=lambda span: span.label))


def _spans(cell: Any, text: str) -> list[Span]:
    if isinstance(cell, dict):
        # spaCy's training examples wrap their spans.
        if list(cell) == ["entities"] and isinstance(cell["entities"], list):
            return _spans(cell["entities"], text)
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
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _item_spans(item: Any, text: str) -> Iterator[Span]:
    if isinstance(item, Span):
        item = item._asdict() | {"normalised": True}
    elif isinstance(item, list | tuple) and len(item) == 3:
        item = dict(zip(("start", "end", "label"), item, strict=True))
    if not isinstance(item, dict):
        raise InputError(f"{quoted(item)} is not a span. {_SHAPES}")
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
    if isinstance(number, Integral) and not isinstance(number, bool):
        return int(number)
    if (written := cell_text(number).strip()).isdecimal() and len(written) < 19:
        return int(written)
    raise InputError(f"{quoted(number)} stands where a span needs a whole number. {_SHAPES}")


def _placed(start: int, end: int, text: str, quote: Any) -> tuple[int, int]:
    """Check the offsets against the text, and move them past spaces that were selected with the words."""
    if isinstance(quote, str) and quote and (end > len(text) or _bare(text[start:end]) != _bare(quote)):
        # Tools that run in a browser count UTF-16 units.
        units = text.encode("utf-16-le", "surrogatepass")
        first, last = (len(units[: 2 * max(n, 0)].decode("utf-16-le", "surrogatepass")) for n in (start, end))
        if start >= 0 and 2 * end <= len(units) and _bare(text[first:last]) == _bare(quote):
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
