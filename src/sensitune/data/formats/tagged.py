"""Extracts the text of HTML or XML, and the spans that WorkFusion's label elements mark in it."""

import re
from dataclasses import dataclass
from html import unescape
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.spans import Span
from sensitune.core.types import Array
from sensitune.data.wording import quoted

LABEL_CLASS = "extraction-tag"
_ANSWER = "meta-manual-answer"
_MARKUP = re.compile(
    r"</[a-z][\w:.-]{0,60}\s*>|<[a-z][\w:.-]{0,60}\s+[\w:-]{1,60}=|<(?:br|hr|p|html|body)[\s/>]|<!",
    re.IGNORECASE,
)
_LEAKED_LABEL = re.compile(rf"""class=["']?{LABEL_CLASS}""")
_HIDDEN = {"script", "style", "title"}
_BLOCKS = {
    "address", "article", "aside", "block", "blockquote", "body", "br", "caption", "dd", "div", "dl", "dt",
    "fieldset", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "line",
    "main", "nav", "ol", "option", "p", "page", "par", "pre", "section", "ul",
}  # fmt: skip
_ROWS = {"table", "tr", "row"}
_CELLS = {"td", "th", "cell"}
# From the weakest to the strongest. A cell's edge outranks the paragraphs within the cell.
_SPACE, _LINE_IN_SOURCE, _LINE, _CELL, _ROW = range(1, 6)
# A carriage return stands in until it is known whether the source's own lines count.
_GAPS = {_SPACE: " ", _LINE_IN_SOURCE: "\r", _LINE: "\n", _CELL: "\t", _ROW: "\n"}
_PIECE = re.compile(r"(\s+)|(&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});?)|[^\s&]+|&")


class Document(NamedTuple):
    text: str
    spans: list[Span]
    # For each character of the text, where it starts and ends in the markup: shape (characters, 2).
    offsets: Array | None


def is_markup(text: str) -> bool:
    return "<" in text and _MARKUP.search(text) is not None


def is_tagged(text: str) -> bool:
    return (LABEL_CLASS in text or _ANSWER in text) and "<" in text


def parse_markup(markup: str, where: str, *, offsets: bool = False) -> Document:
    """Return the text and its spans. The text is the same with or without the label elements."""
    parser, read = _Parser(markup), 0
    if is_markup(markup):
        try:
            # On a single line, the parser's column is an offset. The last tag makes it give up trailing text.
            parser.feed(markup.replace("\n", " ") + "<wbr>")
        except (AssertionError, ValueError) as error:
            raise InputError(f"{where} has broken markup: {error}. Correct it, or export it again.") from None
        read = parser.getpos()[1]
        if ">" in markup[read:]:
            raise InputError(f"{where} has unclosed markup at {quoted(markup[read:])}. Export it again.")
    parser.add_text(read, len(markup))
    document = parser.document(offsets=offsets)
    if leaked := _LEAKED_LABEL.search(document.text):
        raise InputError(
            f"{where} has label markup that is no element, at {quoted(document.text[leaked.start() :])}. "
            "Export it again, with field names that start with a Latin letter."
        )
    return document


@dataclass
class _OpenLabel:
    field: str
    value: str | None
    item: int | None
    start: int


class _Parser(HTMLParser):
    """Reads the markup as a stream. It builds no tree, expands no declared entity and fetches nothing."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.markup = markup
        self.pieces: list[str] = []
        # For each piece: its start in the markup, and the length there of each of its characters.
        self.origins: list[tuple[int, int]] = []
        self.length = 0
        self.gap = 0
        self.hidden: str | None = None
        self.preformatted = False
        self.laid_out = False
        # By element name. None stands for an element of that name that is no label.
        self.open: dict[str, list[_OpenLabel | None]] = {}
        self.closed: list[tuple[_OpenLabel, int]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.hidden == _ANSWER:
            self.hidden = None
        given = {name: value or "" for name, value in attrs}
        if "@" in tag and not self.hidden:
            # An address, as in Ann <ann@example.com>.
            start = self.getpos()[1]
            self.add_text(start, start + len(self.get_starttag_text() or ""))
        elif tag == _ANSWER:
            self.hidden = tag
            if given.get("data-na", "").lower() != "true" and given.get("data-code"):
                self.closed.append((self._label(given["data-code"].lower(), given), self.length))
        elif LABEL_CLASS in given.get("class", "").split():
            self.open.setdefault(tag, []).append(self._label(tag, given))
        else:
            if self.open.get(tag):
                self.open[tag].append(None)
            self.hidden = tag if tag in _HIDDEN else self.hidden
            self.preformatted |= tag == "pre"
            self._break_at(tag)

    def _label(self, field: str, given: dict[str, str]) -> _OpenLabel:
        row = given.get("tabnumber", "")
        item = int(row) if row.isdecimal() and len(row) < 10 else None
        return _OpenLabel(field, given.get("data-value", "").strip() or None, item, self.length)

    def handle_endtag(self, tag: str) -> None:
        if self.hidden in (tag, _ANSWER):
            self.hidden = None
        if self.open.get(tag) and (label := self.open[tag].pop()):
            self.closed.append((label, self.length))
        else:
            self.preformatted &= tag != "pre"
            self._break_at(tag)

    def _break_at(self, tag: str) -> None:
        gap = _LINE if tag in _BLOCKS else _CELL if tag in _CELLS else _ROW if tag in _ROWS else 0
        self.gap = max(self.gap, gap)
        self.laid_out |= gap > 0

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            start = self.getpos()[1]
            alone = data == "<" == self.markup[start : start + 1]
            end = start + 1 if alone else self.markup.find("<", start + 1)
            self.add_text(start, len(self.markup) if end < 0 else end)

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA[") and not self.hidden:
            start = self.getpos()[1] + len("<![")
            self.add_text(start + len("CDATA["), start + len(data))

    def add_text(self, start: int, end: int) -> None:
        for match in _PIECE.finditer(self.markup, start, end):
            piece = unescape(match[0]) if match[2] else match[0]
            if not piece or piece.isspace():
                line = _LINE if self.preformatted else _LINE_IN_SOURCE
                self.gap = max(self.gap, line if "\n" in piece or "\r" in piece else _SPACE)
                continue
            if self.gap and self.pieces:
                self._append(_GAPS[self.gap], match.start(), 0)
            self.gap = 0
            if piece == match[0]:
                self._append(piece, match.start(), 1)
            else:
                for character in piece:
                    self._append(character, match.start(), len(match[0]))

    def _append(self, piece: str, origin: int, width: int) -> None:
        self.pieces.append(piece)
        self.origins.append((origin, width))
        self.length += len(piece)

    def document(self, *, offsets: bool) -> Document:
        text = "".join(self.pieces).replace("\r", " " if self.laid_out else "\n")
        spans = []
        unclosed = [(label, label.start) for labels in self.open.values() for label in labels if label]
        for label, end in self.closed + unclosed:
            start = label.start + (label.start < end and text[label.start].isspace())
            if start < end:
                spans.append(Span(label.field, start, end, label.value or text[start:end], label.item))
            elif label.value:
                spans.append(Span(label.field, value=label.value, item=label.item))
        return Document(text, spans, self._offsets() if offsets else None)

    def _offsets(self) -> Array:
        lengths = np.fromiter(map(len, self.pieces), np.int64, len(self.pieces))
        origins = np.array(self.origins, dtype=np.int64).reshape(-1, 2)
        starts = np.arange(self.length) + np.repeat(origins[:, 0] - (np.cumsum(lengths) - lengths), lengths)
        return np.column_stack([starts, starts + np.repeat(origins[:, 1], lengths)])
