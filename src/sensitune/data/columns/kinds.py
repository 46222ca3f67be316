"""Infers what a column holds from its cells and its name. Names are compared in their `folded` form."""

import re
from typing import Literal

import numpy as np

from sensitune.core.scripts import JOINED_WITHOUT_SPACES
from sensitune.data.columns.cells import is_empty, is_nested, sample, stripped
from sensitune.data.columns.numbers import is_code, mostly_numbers
from sensitune.data.columns.times import are_dates
from sensitune.data.table import Cells, folded

Content = Literal["number", "date", "category", "text", "identifier", "nested", "empty"]
# Fewer rows than this can all differ, or count upwards, by chance.
_ROWS_TO_JUDGE = 20
# The first of these sets that a file has a column of names its label.
LABEL_NAMES = (
    {"label", "labels"},
    {"spans", "entities", "fields", "ner_tags"},
    {"target", "cats"},
    {"class"},
    {"y"},
)
# These are as often inputs, so they only show which row is the header.
OTHER_LABEL_NAMES = {"category", "categories", "intent", "sentiment", "tag", "tags", "topic"}
TEXT_NAMES = {
    "text", "tagged_text", "sentence", "document", "content", "body", "message", "review", "tweet",
    "utterance", "comment_text",
}  # fmt: skip
# Beside a text, these describe its labelling or its storage, and are not known of a new document.
METADATA_NAMES = {
    "annotator", "annotators", "annotation_id", "annotation_approver", "labeller", "labeler", "reviewer",
    "labelled_by", "labeled_by", "lead_time", "agreement", "confidence", "comments", "remark", "remarks",
    "note", "notes", "meta", "metadata", "source", "url", "link", "split", "fold", "created", "created_at",
    "updated", "updated_at", "timestamp", "user", "completed_by",
}  # fmt: skip
HEADER_NAMES = {"id", *TEXT_NAMES, *OTHER_LABEL_NAMES}.union(*LABEL_NAMES)

_ROW_NAME = re.compile(r"id|uuid|guid|idx|index|row|row_?(id|no|num|number)|file_?name|#|unnamed:?_\d+")
_ID_ENDING = re.compile(r"(?i:[\s_.-](id|uuid|guid))$|[a-z](Id|ID)$|^(?i:id[\s_.-])")
_SERIAL_ENDING = re.compile(r"(?i:(^|[\s_.-])(no|nr|num|number|key|code)\.?)$|[a-z](No|Nr|Number|Key|Code)$")
_INDEX = re.compile(r"unnamed:?_[01](\.\d)?|\.\.\.1")


def word_count(text: str) -> float:
    start = text[:200]
    return len(start.split()) + (0 if start.isascii() else len(JOINED_WITHOUT_SPACES.findall(start)) / 2)


def content_of(name: str, cells: Cells) -> Content:
    if is_empty(cells):
        return "empty"
    part = sample(cells)
    if is_nested(part):
        return "nested"
    texts = [text for text in stripped(part) if text] or [text for text in stripped(cells) if text]
    if is_unnamed(name) and len(texts) <= len(part) / 20:
        # Jottings beside the table.
        return "empty"
    distinct = list(dict.fromkeys(texts))
    varied = len(distinct) > len(texts) / 2
    if is_id_name(name) and not is_unnamed(name) and (varied or is_row_id_name(name)):
        return "identifier" if varied or folded(name) == "id" or len(distinct) > 100 else "category"
    if mostly_numbers(distinct):
        return _numeric_content(name, cells, distinct, all_differ=len(distinct) == len(texts))
    if are_dates(distinct):
        return "date"
    words = np.mean([word_count(text) for text in distinct[:200]])
    named_text = folded(name) in TEXT_NAMES
    if named_text or words >= 8 or (words >= 2.5 and (len(distinct) > 200 or len(distinct) > len(texts) / 4)):
        return "text" if named_text or len(distinct) >= min(len(texts), 10) or words >= 8 else "category"
    if len(distinct) >= 0.98 * len(texts) and len(texts) >= _ROWS_TO_JUDGE:
        return "identifier" if words < 1.5 else "text"
    return "category"


def _numeric_content(name: str, cells: Cells, distinct: list[str], *, all_differ: bool) -> Content:
    if all(text.isascii() and text.isdigit() for text in distinct):
        # pandas and R give their row numbers no name. Joined frames repeat them.
        if _is_index_name(name) or (all_differ and (any(map(is_code, distinct)) or _is_serial_name(name))):
            return "identifier"
        if all_differ and len(cells) >= _ROWS_TO_JUDGE and _count_rows(cells):
            return "identifier"
    return "category" if is_id_name(name) or any(map(is_code, distinct)) else "number"


def _count_rows(cells: Cells) -> bool:
    """Return whether the numbers are consecutive, in any order, and are not years."""
    numbers = {int(text) for text in stripped(cells) if text.isdecimal() and len(text) < 19}
    low, high = min(numbers, default=0), max(numbers, default=0)
    return len(numbers) == len(cells) == high - low + 1 and not 1700 < low < high < 2100


def is_row_id_name(name: str) -> bool:
    return _ROW_NAME.fullmatch(folded(name)) is not None


def is_id_name(name: str) -> bool:
    """Return whether the name is an identifier's: of the row, or of something that rows share."""
    return is_row_id_name(name) or _ID_ENDING.search(name) is not None


def _is_serial_name(name: str) -> bool:
    """Return whether the name is like "order_no": an identifier if no value repeats, else a code."""
    return _SERIAL_ENDING.search(name) is not None


def _is_index_name(name: str) -> bool:
    return _INDEX.fullmatch(folded(name)) is not None


def is_unnamed(name: str) -> bool:
    return folded(name).startswith("unnamed")
