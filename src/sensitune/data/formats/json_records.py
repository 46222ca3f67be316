"""Reads JSON Lines, and JSON files that hold all their records in one value."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import parse_json
from sensitune.data.columns.kinds import TEXT_NAMES
from sensitune.data.source import numbered_lines
from sensitune.data.table import Request, Table, folded
from sensitune.data.wording import quoted

_LINE_END = re.compile("[\r\n]")


def read_json(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    start = list(islice(blocks, 2))
    if _is_json_lines(start):
        for numbers, lines in numbered_lines(chain(start, blocks)):
            yield _lines_table(numbers, lines, name)
        return
    pieces, size = [], 0
    for block in chain(start, blocks):
        limits.require_unpacked_size(name, size := size + len(block))
        pieces.append(block)
    records = _records(value := _parsed("".join(pieces), name), request)
    alone = len(records) == 1 and records[0] is value
    yield records_table(records, range(1, len(records) + 1), name, "line" if alone else "record")


def _is_json_lines(start: list[str]) -> bool:
    """Return whether the first line is a whole value, and more follows."""
    first, *others = _LINE_END.split("".join(start).strip(), maxsplit=1)
    with suppress(ValueError):
        return bool(others) and parse_json(first) is not None
    return False


def _parsed(text: str, where: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        if "recursion" in str(error):
            raise InputError(
                f"{where} is nested deeper than the limit of {limits.NESTING} levels. Flatten its records."
            ) from None
        cause = str(error) if "\n" in text else str(error).replace("line 1 ", "")
        raise InputError(f"{where} is not valid JSON: {cause}. Correct it, or export it again.") from None


def _lines_table(numbers: Sequence[int], lines: list[str], name: str) -> Table:
    if not all(map(str.strip, lines)):
        numbers = [number for number, line in zip(numbers, lines, strict=True) if line.strip()]
        lines = [line for line in lines if line.strip()]
    try:
        records = list(map(parse_json, lines))
    except ValueError:
        # Files that were joined have a byte-order mark at each seam.
        pairs = zip(numbers, lines, strict=True)
        records = [_parsed(line.lstrip("\ufeff"), f"{name}, line {number}") for number, line in pairs]
    return records_table(records, numbers, name, "line")


def _records(value: Any, request: Request) -> list[Any]:
    """Return the records of a list, of an object around a list, or of the shapes that pandas writes."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(rasa := value.get("rasa_nlu_data"), dict):
        return _records(rasa.get("common_examples") or [], request)
    names = TEXT_NAMES | request.expected_names()
    if any(folded(key) in names and not isinstance(member, list | dict) for key, member in value.items()):
        return [value]
    header, rows = value.get("columns"), value.get("data")
    if isinstance(header, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, header), row, strict=False)) for row in rows]
    members = list(value.values())
    lists = [member for member in members if isinstance(member, list)]
    if len(lists) == len(members) > 1 and len(set(map(len, lists))) == 1 and "tokens" not in value:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    if members and all(isinstance(member, dict) for member in members):
        if members[0] and all(member.keys() == members[0].keys() for member in members) and _by_row(members):
            return [{key: column[row] for key, column in value.items()} for row in members[0]]
        if len(members) > 1:
            return [{"id": key, **record} for key, record in value.items()]
    inner = [items for items in lists if items and isinstance(items[0], dict | list)]
    return inner[0] if len(inner) == 1 and not isinstance(rows, dict | str) else [value]


def _by_row(members: list[dict[str, Any]]) -> bool:
    """Return whether these are columns keyed by a data frame's index, rather than records."""
    return all(key.isdigit() for key in members[0]) or len(members[0]) > max(len(members), 20)


def records_table(records: list[Any], places: Sequence[int], name: str, place_kind: str) -> Table:
    table = Table(name, {}, places, place_kind)
    if set(map(type, records)) - {dict}:
        records = [_as_object(record, table, row) for row, record in enumerate(records)]
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.require_table_size(name, len(records), len(keys))
    table.columns = {key: [record.get(key) for record in records] for key in keys}
    return table


def _as_object(record: Any, table: Table, row: int) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    if isinstance(record, str):
        return {"text": record}
    if isinstance(record, list) and len(record) == 2 and isinstance(record[0], str):
        # spaCy's training examples.
        keys = record[1].keys() & {"cats", "entities", "spans"} if isinstance(record[1], dict) else set()
        if keys:
            return {"text": record[0]} | {key: record[1][key] for key in sorted(keys)}
        return {"text": record[0], "label": record[1]}
    raise InputError(
        f"{table.where(row)} holds {quoted(record)}, not an object. "
        'Write records as {"text": ..., "label": ...}.'
    )
