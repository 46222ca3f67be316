"""Reads the labels that come back from labellers, and finds the rows among them that a run has already."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.spans import collapsed
from sensitune.core.types import Array, Rows
from sensitune.data.columns.cells import cell_text, first_seen_codes, strings, stripped
from sensitune.data.corpus import Corpus, Inputs, Layout, ReadOptions, is_frame, is_sparse
from sensitune.data.labels import each_label
from sensitune.data.reading import corpus_like, read_table_like, require_shared_labels
from sensitune.data.table import CHANCE_WRONG, Table
from sensitune.data.units import repeats_by_chance, row_keys
from sensitune.data.wording import listed, quoted, warning

# A master file has at least this share of the training rows that did not come from `select`.
MASTER_SHARE = 0.8
NO_MATCH = -1
# How alike the beginnings of a text and of its edited form are, at least.
EDITED_SIMILARITY, _COMPARED_CHARACTERS = 0.9, 500


@dataclass(frozen=True)
class NewLabels:
    """The labelled rows of one file, or those of them that came from `review`."""

    corpus: Corpus
    is_review: bool = False


def read_new_labels(path: Path, train: Corpus, options: ReadOptions) -> list[NewLabels]:
    """Read a file as the training data was read. Rows from `review` come apart, and after the others."""
    table = read_table_like(path, train, options)
    options = replace(options, label=options.label or _answer_column(table, train))
    corpus = _with_known_labels(corpus_like(table, train, options), train)
    reviewed = np.zeros(len(corpus), bool)
    if CHANCE_WRONG in table.bookkeeping:
        reviewed = np.array(list(map(bool, stripped(table.columns[CHANCE_WRONG]))))[corpus.file_rows]
    parts = [(np.flatnonzero(reviewed == is_review), is_review) for is_review in (False, True)]
    return [NewLabels(corpus.take(rows), is_review) for rows, is_review in parts if len(rows)]


def _answer_column(table: Table, train: Corpus) -> str | None:
    """Find the answers in a flat export whose tasks also show the label that was to be checked."""
    known = set(map(cell_text, each_label(train)))
    found = [
        name
        for name in table.label_choices
        if name not in train.layout.names
        and (name in table.bookkeeping or known.intersection(stripped(table.columns[name])))
    ]
    return found[0] if len(found) == 1 else None


def _with_known_labels(corpus: Corpus, train: Corpus) -> Corpus:
    """Refuse the labels of another task, and name those that are new, which may be misspelled."""
    require_shared_labels(corpus, train)
    known = set(map(cell_text, each_label(train)))
    new = [label for label in dict.fromkeys(map(cell_text, each_label(corpus))) if label not in known]
    if train.task == "classification":
        for label in new:
            if any({part.strip() for part in label.split(mark)} <= known for mark in "|;,"):
                raise InputError(
                    f"{corpus.source} has the label {quoted(label)}, which names several classes, and the "
                    "run gives each row one. Keep one of them, or leave the cell empty."
                )
    # The new rows are learned from, so their categories will be known.
    findings = [finding for finding in corpus.findings if finding["code"] != "unseen_categories"]
    if new:
        message = f"{corpus.source} has labels that the last round did not train on: {listed(new)}."
        findings.append(warning("new_labels", message, "If they are misspelled, correct them."))
    return replace(corpus, findings=tuple(findings))


def document_keys(inputs: Inputs, layout: Layout) -> Array:
    """Hash each row's inputs, whatever a spreadsheet has done to its spacing and its last digits."""
    if layout.form == "text":
        texts = (collapsed(text).encode(errors="surrogatepass") for text in strings(inputs))
        return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in texts), np.uint64)
    with np.errstate(over="ignore"):
        if is_frame(inputs):
            inputs = inputs.astype({name: np.float32 for name, kind in inputs.dtypes.items() if kind == "f8"})
        elif is_sparse(inputs) or getattr(inputs, "dtype", None) == np.float64:
            inputs = inputs.astype(np.float32)
    return row_keys(inputs)


def label_keys(corpus: Corpus) -> list[Hashable]:
    """Return each row's label in a form that is equal however it was saved."""
    targets = corpus.targets.tolist()
    if corpus.task == "regression":
        return [f"{number:.12g}" for number in targets]
    return targets


class KnownRows:
    """The labelled rows of a run, among which a file's rows are looked up."""

    def __init__(self, corpus: Corpus, is_test: Array) -> None:
        self.corpus, self._keys = corpus, document_keys(corpus.inputs, corpus.layout).tolist()
        self._ids, self._labels = strings(corpus.ids.tolist()), label_keys(corpus)
        self._from_batch = _from_batch(corpus)
        first_rows = ~is_test & ~self._from_batch
        self._first_rows = np.flatnonzero(first_rows if first_rows.any() else ~is_test)
        # In a table of few values, different cases look alike.
        self.look_alike = corpus.layout.form != "text" and repeats_by_chance(
            corpus.inputs, len(corpus), first_seen_codes(self._keys)[0]
        )

    def find(self, new: NewLabels) -> tuple[Rows, bool]:
        """Return each row's position among the known ones, or `NO_MATCH`, and whether it is a master file.

        Rows match by their inputs. Ids and labels tell equal inputs apart, and an id finds an edited text.
        """
        corpus = new.corpus
        keys, ids = document_keys(corpus.inputs, corpus.layout).tolist(), strings(corpus.ids.tolist())
        known_keys: list[Hashable] = list(self._keys)
        if self.look_alike and corpus.selected_by is not None:
            keys = list(zip(keys, _from_batch(corpus).tolist(), strict=True))
            known_keys = list(zip(known_keys, self._from_batch.tolist(), strict=True))

        def matched(found: Rows, own: Sequence[Hashable], known: Sequence[Hashable]) -> Rows:
            return _paired(
                found, list(zip(keys, own, strict=True)), list(zip(known_keys, known, strict=True))
            )

        # Without an id column, the ids are the rows' numbers.
        has_ids = corpus.ids.dtype == object
        by_id = np.full(len(corpus), NO_MATCH)
        if has_ids:
            by_id = matched(by_id, ids, self._ids)
        found = _paired(matched(by_id, label_keys(corpus), self._labels), keys, known_keys)
        is_master = not new.is_review and bool(np.isin(self._first_rows, found).mean() >= MASTER_SHARE)
        if is_master or new.is_review:
            may_be_edited = has_ids and corpus.layout.form == "text"
            return self._with_edited(found, corpus, ids) if may_be_edited else found, is_master
        # Among new rows, one that repeats a known row under another id is a new row too.
        is_new = has_ids and self.corpus.layout.id and 2 * np.count_nonzero(found != NO_MATCH) < len(found)
        return by_id if is_new or self.look_alike else found, False

    def _with_edited(self, found: Rows, corpus: Corpus, ids: list[str]) -> Rows:
        """Match the other rows by id where their texts are nearly the same, since files may share ids."""
        edited = _paired(found, ids, self._ids)
        for row in np.flatnonzero(edited != found):
            new, old = (
                text[:_COMPARED_CHARACTERS] for text in (corpus.inputs[row], self.corpus.inputs[edited[row]])
            )
            if SequenceMatcher(None, new, old, autojunk=False).ratio() < EDITED_SIMILARITY:
                edited[row] = NO_MATCH
        return np.where(_from_batch(corpus), found, edited)


def _from_batch(corpus: Corpus) -> Array:
    return np.zeros(len(corpus), bool) if corpus.selected_by is None else corpus.selected_by != ""


def _paired(found: Rows, keys: Sequence[Hashable], known_keys: Sequence[Hashable]) -> Rows:
    """Give each row that has no match yet the first known row with its key that is still free."""
    free, taken, found = defaultdict(list), set(found.tolist()), found.copy()
    for position in reversed(range(len(known_keys))):
        if position not in taken:
            free[known_keys[position]].append(position)
    for row in np.flatnonzero(found == NO_MATCH).tolist():
        if free.get(keys[row]):
            found[row] = free[keys[row]].pop()
    return found
