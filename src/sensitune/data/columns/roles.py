"""Chooses the label, the identifier and the input columns of the training data."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array
from sensitune.data.columns.cells import (
    WHOLE_NUMBER,
    clean_texts,
    factorize,
    first_seen_codes,
    is_nested,
    sample,
    stripped,
)
from sensitune.data.columns.kinds import (
    LABEL_NAMES,
    METADATA_NAMES,
    MOST_CODES,
    Content,
    acts_as_code,
    content_of,
    is_id_name,
    is_row_id_name,
    is_unnamed,
)
from sensitune.data.columns.numbers import is_missing, mostly_numbers, read_numbers
from sensitune.data.corpus import ColumnKind, ReadOptions
from sensitune.data.table import Cells, Table, folded
from sensitune.data.wording import listed, quoted

_KINDS: dict[Content, ColumnKind] = {
    "number": "number",
    "date": "number",
    "category": "category",
    "text": "text",
}
_REASONS = {"identifier": "identifiers", "nested": "lists or objects", "empty": "empty"}
_ABOUT_THE_TEXT = "notes about the text"
_REMEDIES = {
    "identifiers": "Name one with --group to keep its rows together, or use it with --category or --number.",
    "lists or objects": "To learn from them, give each value a column of its own.",
    "empty": "Fill them, or remove them.",
    _ABOUT_THE_TEXT: "Learn from one with --category or --number, or split by it with --group or --time.",
}
_FEW_CLASSES = 20
_ROWS_FOR_CODES = 10_000
SPLIT_MARKS = {
    "": "", "train": "train", "training": "train", "test": "test", "testing": "test", "holdout": "test",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "eval": "validation",
}  # fmt: skip


@dataclass
class Roles:
    """Finds the roles of a table's columns. `taken` holds those that already have one."""

    table: Table
    options: ReadOptions
    taken: set[str] = field(default_factory=set)

    @cached_property
    def stated(self) -> dict[str, ColumnKind]:
        """Return the kinds that the user gave with --category and --number."""
        categories = {self.table.require(name, "--category") for name in self.options.category}
        numbers = {self.table.require(name, "--number") for name in self.options.number}
        if both := sorted(categories & numbers):
            raise InputError(f"{listed(both)} is named by both --category and --number. Keep one of them.")
        return {name: "number" if name in numbers else "category" for name in categories | numbers}

    @cached_property
    def contents(self) -> dict[str, Content]:
        given = self.table.kinds | self.stated
        return {
            name: given.get(name) or content_of(name, cells) for name, cells in self.table.columns.items()
        }

    def label(self) -> str:
        """Find the label column, where neither the user nor the format names it."""
        table = self.table
        if len(choices := [n for n in table.label_choices if n not in self.taken - table.bookkeeping]) > 1:
            raise InputError(
                f"{table.source} may have its label in {listed(choices)}. Choose one with --label."
            )
        if choices:
            return choices[0]
        free = [name for name in table.columns if name not in self.taken]
        present = {folded(name) for name in free}
        for tier in LABEL_NAMES:
            found = [name for name in free if folded(name) in tier and self.contents[name] != "empty"]
            # Amid a wide table, these two are as often a coordinate and a passenger's class.
            doubtful = tier <= {"y", "class"} and len(free) > 4 and not {*free[:2], *free[-2:]} & set(found)
            doubtful |= tier == {"y"} and "x" in present and found != free[-1:]
            if len(found) == 1 and not doubtful:
                return found[0]
        free = [name for name in free if self.contents[name] != "empty" and not self._is_row_id(name)]
        if label := self._beside_text(free) or (not table.has_header and self._last_of_classes(free)):
            return label
        if len(table.columns) == 1:
            raise InputError(
                f"{table.source} has a single column, so it has no label beside its inputs. Add one. If a "
                'spreadsheet put each whole row in one cell, split them with "Text to Columns".'
            )
        hint = "" if table.has_header else ". It has no header, so its columns go by number"
        raise table.ask(f"does not show which column is the label{hint}", "--label")

    def indicator_columns(self) -> list[str]:
        """Return the columns of ones and zeros, one for each label, if nothing else is beside a text."""
        free = [name for name in self.table.columns if name not in self.taken]
        if len(free) < 2 or any(folded(name) in tier for name in free for tier in LABEL_NAMES):
            return []
        others = [name for name in free if self.contents[name] not in ("text", "identifier", "empty")]
        has_text = self.options.text or "text" in self.contents.values()
        marks = all(set(stripped(sample(self.table.columns[name]))) <= {"0", "1", ""} for name in others)
        enough = len(others) > (1 if self.options.task == "multilabel" else 2)
        return others if has_text and marks and enough else []

    def _is_row_id(self, name: str) -> bool:
        """Return whether the column identifies rows. One-word texts also differ in every row."""
        first = stripped(self.table.columns[name][:1])[0]
        return self.contents[name] == "identifier" and (
            is_id_name(name) or first.isdigit() or len(self.table.columns) > 2
        )

    def _distinct(self, name: str) -> int:
        return len(set(stripped(sample(self.table.columns[name]))))

    def _beside_text(self, free: list[str]) -> str | None:
        """Return the only column that is neither a text nor metadata, if there is one."""
        texts = [name for name in free if self.contents[name] == "text"]
        others = [name for name in free if name not in texts]
        if texts or self.options.text or self.table.text:
            if len(others) > 1:
                others = [name for name in others if not self._is_metadata(name)]
            if len(others) == 1 or (len(free) == 1 and (self.options.text or self.table.text)):
                return (others or free)[0]
        if len(free) == 2 and self.contents[max(free, key=self._distinct)] != "number":
            fewer, more = sorted(free, key=self._distinct)
            if 2 * self._distinct(fewer) <= self._distinct(more):
                return fewer
        return None

    def _last_of_classes(self, free: list[str]) -> str | None:
        """Return the last column of a table without a header, if it holds classes and the first does not."""

        def has_classes(name: str) -> bool:
            content = self.contents[name]
            return content == "category" or (content == "number" and self._distinct(name) <= _FEW_CLASSES)

        return free[-1] if len(free) > 1 and has_classes(free[-1]) and not has_classes(free[0]) else None

    def _is_metadata(self, name: str) -> bool:
        """Return whether a column is a date, or is named as a note and holds no text or measurement."""
        content = self.contents[name]
        if name in self.stated or folded(name) not in METADATA_NAMES:
            return content == "date"
        filled = list(filter(None, stripped(part := sample(self.table.columns[name]))))
        if content == "text":
            return len(filled) < len(part) / 5
        return content != "number" or not _has_fractions(filled)

    def identifier(self) -> str | None:
        named = [name for name in self.table.columns if is_id_name(name) and not is_unnamed(name)]
        found = [name for name in named if folded(name) == "id" or self.contents[name] == "identifier"]
        found = [name for name in found if self.contents[name] not in ("empty", "nested")]
        free = [name for name in self.table.columns if name not in self.taken and not is_unnamed(name)]
        alike = [name for name in free if self.contents[name] == "identifier"]
        sole = alike[0] if len(alike) == 1 else None
        return min(found, key=lambda name: not is_row_id_name(name), default=sole)

    def text(self) -> str:
        """Find the one column that holds the documents."""
        free = [name for name in self.table.columns if name not in self.taken]
        wordy = [name for name in free if not is_id_name(name) and not self._is_metadata(name)]
        for found in (
            [name for name in free if folded(name) == "text"],
            [name for name in free if self.contents[name] == "text"],
            [name for name in wordy if self.contents[name] in ("category", "identifier")],
        ):
            if len(found) == 1:
                return found[0]
        raise self.table.ask("does not show which column is the text", "--text")

    def inputs(self, label: str | None) -> dict[str, ColumnKind]:
        """Choose the inputs and their kinds. `label` is None where the user passed inputs alone."""
        free = [name for name in self.table.columns if name not in self.taken]
        reasons = {name: _REASONS[self.contents[name]] for name in free if self.contents[name] in _REASONS}
        kept = [name for name in free if name not in reasons]
        if label is not None:
            if any(self.contents[name] == "text" and not self._is_metadata(name) for name in kept):
                reasons |= self._about_the_text(kept)
            kept = self._without_copies([name for name in kept if name not in reasons], label)
        kinds = {name: _KINDS[self.contents[name]] for name in kept}
        if not kinds:
            only = self._last_resort(free)
            kinds = {only: "number" if mostly_numbers(stripped(sample(self.table.columns[only]))) else "text"}
            reasons.pop(only, None)
        for reason in dict.fromkeys(reasons.values()):
            left_out = [name for name in reasons if reasons[name] == reason]
            if reason != "empty" or (self.table.has_header and not all(map(is_unnamed, left_out))):
                message = f"Columns left out ({reason}): {listed(left_out)}."
                self.table.note("columns_left_out", message, _REMEDIES[reason])
        return kinds if label is None or self.options.label else self._text_alone(kinds, label)

    def _last_resort(self, free: list[str]) -> str:
        """Return the only column left, which looked like an identifier, as one-word texts do."""
        found = [name for name in free if self.contents[name] == "identifier" and not is_id_name(name)]
        if len(found) != 1:
            raise self.table.ask("has no column to learn from", "--text")
        return found[0]

    def _about_the_text(self, kept: list[str]) -> dict[str, str]:
        idle = [name for name in kept if self.contents[name] != "text" and self._is_constant(name)]
        real = [name for name in kept if name not in idle and not self._is_metadata(name)]
        # Among a table's other inputs, a date or a source is one more input.
        alone = len(real) == 1
        return {name: _ABOUT_THE_TEXT for name in kept if alone and name not in real}

    def _is_constant(self, name: str) -> bool:
        return self._distinct(name) == 1 and len(set(stripped(self.table.columns[name]))) == 1

    def _without_copies(self, kept: list[str], label: str) -> list[str]:
        """Leave out columns that map one to one to the label, which would make every score perfect."""
        classes = self._distinct(label)
        if len(self.table) < max(20, 3 * classes) or classes < 2:
            return kept
        copies = []
        for name in kept:
            if self.contents[name] != "text" and self._distinct(name) == classes:
                cells, labels = (clean_texts(self.table.columns[one]) for one in (name, label))
                if len(set(zip(cells, labels, strict=True))) == len(set(cells)) == len(set(labels)):
                    copies.append(name)
        if not copies or len(copies) == len(kept):
            return kept
        self.table.warn(
            "label_giveaway",
            f"Left out, as the label under other names, which gives it away: {listed(copies)}.",
            "Remove it from the file, or name it with --ignore.",
        )
        return [name for name in kept if name not in copies]

    def _text_alone(self, kinds: dict[str, ColumnKind], label: str) -> dict[str, ColumnKind]:
        """Leave out one or two columns of words beside "text", which new documents seldom have."""
        others = [name for name in kinds if folded(name) != "text"]
        words = [name for name in others if kinds[name] == "category" and name not in self.stated]
        words = [name for name in words if not mostly_numbers(stripped(sample(self.table.columns[name])))]
        if len(kinds) - len(others) != 1 or not 0 < len(others) <= 2 or words != others:
            return kinds
        message = f"The text alone is learned from, not {listed(others)}."
        self.table.warn(
            "columns_left_out", message, f"To learn from every column, give --label {quoted(label)}."
        )
        return {name: "text" for name in kinds if name not in others}

    def with_codes(self, kinds: dict[str, ColumnKind], targets: Array) -> dict[str, ColumnKind]:
        """Make categories of the columns of whole numbers that act as codes, and name all such columns."""
        step, columns = len(targets) // _ROWS_FOR_CODES + 1, self.table.columns
        outcomes, codes = cache(lambda: _outcomes(targets[::step])), []
        for name in (name for name in kinds if name not in self.stated and name not in self.table.kinds):
            few = list(dict.fromkeys(stripped(columns[name][:200])))
            if kinds[name] == "category" and mostly_numbers(few):
                codes.append(name)
            elif self.contents[name] == "number" and len(few) <= MOST_CODES and not _has_fractions(few):
                part = replace(self.table, columns=columns | {name: columns[name][::step]})
                codes += [name] if acts_as_code(read_numbers(part, name).values, outcomes()) else []
        if codes:
            message = f"Numbers read as codes of categories, not as amounts: {listed(codes)}."
            self.table.note("codes", message, "Name a column of amounts with --number.")
        return {name: "category" if name in codes else kind for name, kind in kinds.items()}

    def split(self) -> str | None:
        """Find the column that marks rows for training or testing: by its name, or by having both marks."""
        for name in (name for name in self.table.columns if name not in self.taken | set(self.stated)):
            cells = self.table.columns[name]
            if folded(name) != "split" and not _marks(cells[:20]) <= SPLIT_MARKS.keys():
                continue
            found = _marks(factorize(cells)[1]) if not is_nested(cells) else set()
            sides = {SPLIT_MARKS.get(mark) for mark in found} - {""}
            if (
                sides != {None}
                if folded(name) == "split"
                else None not in sides and {"train", "test"} <= sides
            ):
                return name
        return None


def _marks(cells: Cells) -> set[str]:
    return {text.lower() for text in stripped(cells)}


def _outcomes(targets: Array) -> Array:
    """Return a boolean column for each common label, or for amounts one that is true above the median."""
    if targets.dtype.kind == "f":
        return (targets > np.median(targets))[:, None]
    codes, distinct = first_seen_codes(targets.tolist())
    members = [target if isinstance(target, tuple) else (target,) for target in distinct]
    common = Counter(chain.from_iterable(members[code] for code in sample(codes))).most_common(_FEW_CLASSES)
    return np.array([[label in own for label, _ in common] for own in members], dtype=bool)[codes]


def _has_fractions(texts: list[str]) -> bool:
    return not all(WHOLE_NUMBER.fullmatch(text) or is_missing(text) for text in texts)
