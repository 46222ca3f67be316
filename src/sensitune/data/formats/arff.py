"""Reads Weka's and OpenML's ARFF files.

SciPy's reader takes neither texts nor sparse rows. liac-arff takes no dates, and never returns from a list
of 40 values that lacks its closing brace.
"""

import re
from collections.abc import Iterator

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.kinds import LABEL_NAMES
from sensitune.data.corpus import ColumnKind
from sensitune.data.source import numbered_lines
from sensitune.data.table import Request, Table, folded
from sensitune.data.wording import counted, quoted

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(?:\{{(.*)\}}|(\w++)).*")
# A value, or any character that can be no part of one.
_VALUE = re.compile(rf"""({_QUOTED}|[^\s,'"%{{}}][^\s,%{{}}]*+)|%.*|([^\s,])""")
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|(.))")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
# MEKA's relations say how many of the first attributes, or of the last, are labels.
_LABEL_COUNT = re.compile(r"-C (-?[1-9][0-9]{0,4})")


def is_arff(lines: list[str]) -> bool:
    first = next((line for line in map(str.lstrip, lines) if not line.startswith("%")), "")
    return first[:10].lower() in ("@relation ", "@relation\t")


def read_arff(blocks: Iterator[str], name: str, request: Request) -> Iterator[Table]:
    # Each attribute's value in a sparse row that leaves it out.
    defaults: dict[str, str] = {}
    kinds: dict[str, ColumnKind] = {}
    in_data, count = False, None
    for numbers, lines in numbered_lines(blocks):
        rows: list[list[str]] = []
        places = []
        for number, line in zip(numbers, map(str.strip, lines), strict=True):
            if not line or line.startswith("%"):
                continue
            where = f"{name}, line {number}"
            if in_data:
                limits.require_table_size(name, len(rows) + numbers.stop - number, len(defaults))
                rows.append(_row(line, defaults, where))
                places.append(number)
            elif line.lower().startswith("@relation"):
                count = _LABEL_COUNT.search(line)
            elif line.lower().startswith("@data") and defaults:
                in_data = True
            else:
                attribute, values = _attribute(line, defaults, where)
                defaults[attribute] = values[0] if values else "0"
                kinds |= {attribute: "category"} if values else {}
        if rows:
            columns = dict(zip(defaults, map(list, zip(*rows, strict=True)), strict=True))
            yield Table(name, columns, places, label=_label(list(defaults), count), kinds=kinds)


def _attribute(line: str, earlier: dict[str, str], where: str) -> tuple[str, list[str]]:
    """Return an attribute's name, and its values if it is nominal."""
    match = _ATTRIBUTE.fullmatch(line)
    if not match or (match[3] or "").lower() == "relational" or _unquoted(match[1]) in earlier:
        raise InputError(
            f"{where}: {quoted(line)} declares no new ARFF attribute of a number, a text, a date or "
            "{some,values}. Correct it, or save the data as CSV."
        )
    return _unquoted(match[1]), _values(match[2] or "", where)


def _row(line: str, defaults: dict[str, str], where: str) -> list[str]:
    if not (line.startswith("{") and line.endswith("}")):
        if len(values := _values(line, where)) != len(defaults):
            raise InputError(
                f"{where} has {counted(len(values), 'value')} for {counted(len(defaults), 'attribute')}. "
                "Put quotes around each text, and write ? for a missing value."
            )
        return values
    row, values = list(defaults.values()), _values(line[1:-1], where)
    positions = [int(at) if re.fullmatch("[0-9]{1,9}", at) else len(row) for at in values[::2]]
    if len(values) % 2 or max(positions, default=0) >= len(row):
        raise InputError(f"{where} is no sparse ARFF row. Write it as {{0 1.5, 3 yes}}, counting from 0.")
    for position, value in zip(positions, values[1::2], strict=True):
        row[position] = value
    return row


def _values(text: str, where: str) -> list[str]:
    values = []
    for match in _VALUE.finditer(text):
        if match[2]:
            raise InputError(
                f"{where} has a stray {match[2]}. Close each quote, and remove any weight in braces."
            )
        if match[1]:
            values.append("" if match[1] == "?" else _unquoted(match[1]))
    return values


def _unquoted(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return _ESCAPE.sub(
        lambda escape: chr(int(escape[1], 8)) if escape[1] else _ESCAPES.get(escape[2], escape[2]),
        value[1:-1],
    )


def _label(names: list[str], count: re.Match[str] | None) -> str:
    """Return MEKA's labels, or the attribute with a label's name, or else the last one, as Weka does."""
    if count:
        return ",".join(names[: int(count[1])] if int(count[1]) > 0 else names[int(count[1]) :])
    named = [name for name in names if folded(name) in {"class", "target", *LABEL_NAMES[0]}]
    return (named or names)[-1]
