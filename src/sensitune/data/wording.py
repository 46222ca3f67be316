"""Builds findings, and formats values for messages."""

from collections.abc import Callable, Iterable
from typing import Any

from sensitune.core.summary import Finding
from sensitune.core.types import Array


def note(code: str, message: str, remedy: str) -> Finding:
    return {"code": code, "severity": "info", "message": message, "remedy": remedy}


def warning(code: str, message: str, remedy: str) -> Finding:
    return {"code": code, "severity": "warning", "message": message, "remedy": remedy}


def quoted(value: object) -> str:
    """Quote a user's value, cut short and with control characters escaped."""
    text = str(value)
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:60])
    return f'"{shown}{"..." if len(text) > 60 else ""}"'


def listed(values: Iterable[Any], most: int = 8, shown: Callable[[Any], str] = quoted) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + more


def renamings(names: dict[Any, Any]) -> str:
    return listed(names, shown=lambda old: f"{quoted(old)} as {quoted(names[old])}")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def documents(ids: Array, rows: Any) -> str:
    """Name some documents by id, file or row, without quoting their content."""
    names = ids[rows].tolist()
    plural = "s" * (len(names) > 1)
    if ids.dtype != object:
        return f"data row{plural} {listed(names, 5, str)}"
    files = str(names[0]).lower().endswith((".txt", ".html", ".htm", ".xml"))
    return f"{'file' if files else 'id'}{plural} {listed(names, 5)}"
