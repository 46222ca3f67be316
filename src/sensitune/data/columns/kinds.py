"""Infers what a column holds from its cells and its name. Names are compared in their `folded` form."""

import re
from typing import Literal

import numpy as np

from sensitune.core.scripts import JOINED_WITHOUT_SPACES
from sensitune.core.types import Array
from sensitune.data.columns.cells import is_empty, is_nested, sample, stripped
from sensitune.data.columns.numbers import is_code, is_missing, mostly_numbers
from sensitune.data.columns.times import are_dates
from sensitune.data.table import Cells, folded

Content = Literal["number", "date", "category", "text", "identifier", "nested", "empty"]
# Fewer rows than this can all differ, or count upwards, by chance.
_ROWS_TO_JUDGE = 20
# The first of these sets that a file has a column of names its label.
LABEL_NAMES = (
    {"label", "labels"},
    {"spans", "entities", "ents", "fields", "ner_tags"},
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
_INDEX = re.compile(r"unnamed:?_[01](\.\d)?|\.\.\.1")
_POSITION_NAME = re.compile(r"idx|index|row|#|unnamed:?_\d+")
_CODE_NAME = re.compile(
    r"(?i:(^|[\s_.-])(code|type|category|zip|zipcode|postcode|plz))$|[a-z](Code|Type|Zip)$"
)
_OWNER_NAME = re.compile(
    r"(.*_)?(user|customer|client|author|account|patient|sender|speaker|e_?mail)(_?name)?"
)
_DIGITS = re.compile(r"-?[0-9]+(\.0)?")
MOST_CODES = 100
# A column with more values than this may name groups, such as shops.
MOST_CATEGORIES = 20
_SERIAL_NAME = re.compile(r"(?i:(^|[\s_.-])(no|nr|num|number|key)\.?)$|[a-z](No|Nr|Number|Key)$")
# Such as C0042, or an e-mail address.
_SERIAL = re.compile(r"(?=\S{0,99}(?:[0-9]{3}|@))(?=\S{0,99}[^\W\d])\S{1,100}")
_ROWS_FOR_REPEATS = 200_000


def word_count(text: str) -> float:
    start = text[:200]
    return len(start.split()) + (0 if start.isascii() else len(JOINED_WITHOUT_SPACES.findall(start)) / 2)


def content_of(name: str, cells: Cells) -> Content:
    """Classify a column. A name such as "id" counts only where the cells could be identifiers."""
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
    if mostly_numbers(distinct):
        return _numeric_content(name, cells, texts, distinct)
    if are_dates(distinct):
        return "date"
    words = np.mean([word_count(text) for text in distinct[:200]])
    if is_id_name(name) and not is_unnamed(name) and words < 4 and _names_rows(name, texts, distinct):
        return "identifier"
    named_text = folded(name) in TEXT_NAMES
    if named_text or words >= 8 or (words >= 2.5 and (len(distinct) > 200 or len(distinct) > len(texts) / 4)):
        return "text" if named_text or len(distinct) >= min(len(texts), 10) or words >= 8 else "category"
    if len(texts) >= _ROWS_TO_JUDGE and len(distinct) >= (0.98 if words < 1.5 else 0.5) * len(texts):
        return "identifier" if words < 1.5 else "text"
    return "category"


def _names_rows(name: str, texts: list[str], distinct: list[str]) -> bool:
    """Return whether a column with an identifier's name has too many values to be a category."""
    return (
        len(distinct) > len(texts) / 2
        or folded(name) == "id"
        or (is_row_id_name(name) and len(distinct) > 100)
    )


def _numeric_content(name: str, cells: Cells, texts: list[str], distinct: list[str]) -> Content:
    coded, all_differ = any(map(is_code, distinct)), len(distinct) == len(texts)
    if not all(_DIGITS.fullmatch(text) or is_missing(text) for text in distinct):
        return "category" if coded or (_ID_ENDING.search(name) and not all_differ) else "number"
    if _POSITION_NAME.fullmatch(folded(name)):
        # Row numbers, which joined frames repeat, or else a measurement such as an index of air quality.
        start = [float(text) for text in stripped(cells[:200]) if _DIGITS.fullmatch(text)]
        rising = np.count_nonzero(np.diff(start) > 0) > 0.8 * len(start)
        return "identifier" if rising or all_differ or _is_index_name(name) else "number"
    if is_id_name(name):
        return "identifier" if _names_rows(name, texts, distinct) else "category"
    counting = all_differ and len(cells) >= _ROWS_TO_JUDGE and _count_rows(cells)
    if (
        counting
        or _is_index_name(name)
        or (all_differ and (coded or _SERIAL_NAME.search(name) or _CODE_NAME.search(name)))
    ):
        return "identifier"
    return "category" if coded or _CODE_NAME.search(name) else "number"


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


def _is_index_name(name: str) -> bool:
    return _INDEX.fullmatch(folded(name)) is not None


def is_unnamed(name: str) -> bool:
    return folded(name).startswith("unnamed")


def is_shared_identifier(name: str, content: Content, cells: Cells) -> bool:
    """Return whether a column names something that several rows belong to, as customer_id does."""
    if content in ("date", "nested", "empty") or _POSITION_NAME.fullmatch(folded(name)):
        return False
    texts = list(dict.fromkeys(filter(None, stripped(sample(cells)))))
    named = is_id_name(name) or (len(texts) >= 10 and _OWNER_NAME.fullmatch(folded(name)))
    serial = content != "number" and all(map(_SERIAL.fullmatch, texts))
    if not named and not (len(texts) >= _ROWS_TO_JUDGE and (serial or _SERIAL_NAME.search(name))):
        return False
    filled = list(filter(None, stripped(cells[:_ROWS_FOR_REPEATS])))
    return 1 < len(set(filled)) < len(filled)


def acts_as_code(values: Array, outcomes: Array) -> bool:
    """Return whether a few whole numbers bear on the label in no order, as codes do and measurements do not.

    `outcomes` has a boolean column for each common label. Along a measurement, a label's share may rise and
    then fall. Codes explain a tenth of its variance, and move it three times past its Wilson interval
    at z = 3.
    """
    known = np.isfinite(values)
    distinct, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if not 3 <= len(distinct) <= MOST_CODES or (distinct % 1).any() or counts.max() > counts.sum() / 2:
        return False
    for outcome in outcomes[known].T:
        hits = np.bincount(codes, outcome)
        between = counts @ (hits / counts - hits.sum() / counts.sum()) ** 2 / counts.sum()
        if between < 0.1 * outcome.var():
            continue
        centres = (hits + 4.5) / (counts + 9)
        # In a large file, even slight moves would be significant.
        margins = np.maximum(3 * np.sqrt(hits * (counts - hits) / counts + 2.25) / (counts + 9), 0.1)
        moves, direction, floor, ceiling = 0, 0, 0.0, 1.0
        for low, high in zip((centres - margins).tolist(), (centres + margins).tolist(), strict=True):
            if step := (low > ceiling) - (high < floor):
                moves, direction, floor, ceiling = moves + (step != direction), step, low, high
            floor, ceiling = max(floor, low), min(ceiling, high)
        # Among a handful of values, a rise and a fall is all the disorder that there is room for.
        if moves >= (2 if len(distinct) <= 8 else 3):
            return True
    return False
