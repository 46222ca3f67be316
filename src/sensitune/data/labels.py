"""Lists, orders and encodes labels, and matches those that are spelled in several ways."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from sensitune.core.types import Array
from sensitune.data.columns.cells import cell_text, objects, spelling_key, usual_spellings
from sensitune.data.columns.numbers import is_code
from sensitune.data.corpus import Corpus
from sensitune.data.wording import note, renamings


def label_order(label: Any) -> tuple[float, str]:
    """Return a sort key: numbers by value, even if written as text, and then words."""
    text = cell_text(label)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number, text
    return math.inf, text


def each_label(corpus: Corpus) -> Iterator[Any]:
    """Yield every occurrence of a label, or for extraction of a field."""
    targets = corpus.targets.tolist()
    if corpus.task == "classification":
        return iter(targets)
    if corpus.task == "regression":
        return iter(())
    members = (member for target in targets for member in target)
    return members if corpus.task == "multilabel" else (span.label for span in members)


def label_list(train: Corpus, test: Corpus | None) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the sorted training labels, and the same followed by those that only the test set has."""
    known = set(each_label(train))
    new = set() if test is None else set(each_label(test)) - known
    ordered = tuple(sorted(known, key=label_order))
    return ordered, ordered + tuple(sorted(new, key=label_order))


def encode(corpus: Corpus, labels: Sequence[Any]) -> Array:
    """Encode the targets as `Truth.values`. `labels` must hold every label of the corpus."""
    if corpus.task == "regression":
        return np.asarray(corpus.targets, dtype=np.float64)
    positions = {label: position for position, label in enumerate(labels)}
    columns = np.fromiter(map(positions.__getitem__, each_label(corpus)), np.int64)
    if corpus.task == "classification":
        return columns
    rows = np.repeat(np.arange(len(corpus)), list(map(len, corpus.targets)))
    coded = np.zeros((len(corpus), len(labels)), dtype=bool if corpus.task == "multilabel" else np.int32)
    np.add.at(coded, (rows, columns), 1 if corpus.task == "extraction" else True)
    return coded


def loose_form(label: Any) -> str:
    """Normalise a label's letter case, spacing, final full stop and way of writing a number."""
    number, text = label_order(label)
    if isfinite(number) and not is_code(text) and abs(number) < 1e15:
        return cell_text(number)
    return spelling_key(text).removesuffix(".") or text


def by_loose_form(labels: Iterable[Any]) -> dict[str, list[Any]]:
    forms: dict[str, list[Any]] = {}
    for label in labels:
        forms.setdefault(loose_form(label), []).append(label)
    return forms


def match_labels(test: Corpus, train: Corpus) -> Corpus:
    """Replace each new test label by the one training label that it is another spelling of."""
    known = dict.fromkeys(each_label(train))
    exact = {cell_text(label): [label] for label in known}
    loose = by_loose_form(known)
    matches = {}
    for label in dict.fromkeys(each_label(test)):
        found = exact.get(cell_text(label)) or loose.get(loose_form(label), [])
        if label not in known and len(found) == 1:
            matches[label] = found[0]
    findings = test.findings
    if respelled := {old: new for old, new in matches.items() if cell_text(old) != cell_text(new)}:
        message = (
            "Test labels that differ from a training label only in case, spacing, a final full stop or the "
            f"way a number is written were read as that label: {renamings(respelled)}."
        )
        findings += (note("labels_matched", message, "If they are other classes, give them other names."),)
    return replace(_renamed(test, matches), findings=findings)


def merge_spellings(corpus: Corpus) -> Corpus:
    """Replace labels that differ only in case or spacing by the commonest of them."""
    counts = {label: count for label, count in Counter(each_label(corpus)).items() if isinstance(label, str)}
    if not (merged := {old: new for old, new in usual_spellings(counts).items() if old != new}):
        return corpus
    message = f"Labels that differ only in case or spacing were read as one: {renamings(merged)}."
    finding = note("similar_labels", message, "If they are other classes, give them other names.")
    return replace(_renamed(corpus, merged), findings=(*corpus.findings, finding))


def _renamed(corpus: Corpus, names: dict[Any, Any]) -> Corpus:
    if not names:
        return corpus
    targets = corpus.targets.tolist()
    if corpus.task == "classification":
        targets = list(map(names.get, targets, targets, strict=True))
    elif corpus.task == "multilabel":
        targets = [
            tuple(sorted(set(map(names.get, own, own, strict=True)), key=label_order)) for own in targets
        ]
    else:
        targets = [tuple(s._replace(label=names.get(s.label, s.label)) for s in spans) for spans in targets]
    return replace(corpus, targets=objects(targets))
