"""Checks the labels: rare or misspelt ones, those a test set cannot judge, and inputs that leak them."""

from collections import Counter
from collections.abc import Iterator
from math import inf, sqrt

import numpy as np

from sensitune.core.summary import Finding
from sensitune.core.types import Array
from sensitune.data.columns.cells import cell_text, first_seen_codes, sample, strings
from sensitune.data.corpus import Corpus
from sensitune.data.labels import by_loose_form, each_label, label_order
from sensitune.data.wording import counted, listed, note, quoted, warning

# With fewer examples, some of the five default folds have none.
_FEW_EXAMPLES = 5
_FEW_TEST_DOCUMENTS = 100
# What is held out when there is no test set.
_HELD_OUT_SHARE = 0.2
_NOUNS = {"classification": ("class", "classes"), "extraction": ("field", "fields")}
# The share of the errors of always guessing the commonest label that one column must remove.
GIVEAWAY = 0.98
_FEWEST_ROWS = 20


def check_classes(train: Corpus, test: Corpus | None) -> Iterator[Finding]:
    counts = Counter(each_label(train))
    labels = sorted(counts, key=label_order)
    nouns = _NOUNS.get(train.task, ("label", "labels"))
    if rare := sorted((label for label in labels if counts[label] < _FEW_EXAMPLES), key=counts.__getitem__):
        shown = listed(rare, shown=lambda label: f"{quoted(label)} ({counts[label]})")
        yield warning(
            "rare_classes",
            f"Rare, with under {_FEW_EXAMPLES} training examples: {counted(len(rare), *nouns)}, {shown}.",
            "Label more of them, or merge them with others. Their scores say little until then.",
        )
    words = [label for label in labels if label_order(label)[0] == inf]
    if alike := [forms for forms in by_loose_form(words).values() if len(forms) > 1]:
        shown = "; ".join(" and ".join(map(quoted, forms[:4])) for forms in alike[:5])
        yield warning(
            "similar_labels",
            f"Labels that differ only in case, spacing or a final full stop count as different: {shown}.",
            "If they mean the same, spell them in one way.",
        )
    if test is not None:
        tested = set(each_label(test))
        if new := sorted(tested - set(counts), key=label_order):
            yield warning(
                "test_only_labels",
                f"Only in the test set, so never predicted: {counted(len(new), *nouns)}, {listed(new)}.",
                "Add training examples of them, or check their spelling.",
            )
        if untested := [label for label in labels if label not in tested]:
            message = (
                f"Not in the test set, so not judged: {counted(len(untested), *nouns)}, {listed(untested)}."
            )
            yield note("untested_labels", message, "Add test examples of them.")
    yield from _test_size(train, test, len(labels))


def _test_size(train: Corpus, test: Corpus | None, classes: int) -> Iterator[Finding]:
    size = max(1, round(_HELD_OUT_SHARE * len(train))) if test is None else len(test)
    wanted = max(_FEW_TEST_DOCUMENTS, _FEW_EXAMPLES * classes if train.task == "classification" else 0)
    if size < wanted:
        subject = "A held-out test set has about" if test is None else "The test set has"
        # The half-width of a 95% interval for a proportion near a half.
        margin = f"{min(50, 98 / sqrt(size)):.0f} points"
        reach = f"fewer than {_FEW_EXAMPLES} for each class" if size >= _FEW_TEST_DOCUMENTS else None
        yield warning(
            "small_test_set",
            f"{subject} {counted(size, 'document')}, too small to show small gains: "
            f"{reach or f'a score may be off by {margin}'}.",
            f"Give a test set of at least {wanted:,} documents with --test.",
        )


def check_giveaway(train: Corpus, test: Corpus | None) -> Iterator[Finding]:
    if train.task == "extraction" or len(train) < _FEWEST_ROWS:
        return
    if found := [name for name, strength in column_strengths(train).items() if strength >= GIVEAWAY]:
        yield warning(
            "label_giveaway",
            f"One column alone gives the label away, predicting it almost perfectly: {listed(found)}.",
            "If it will not be known when the model is used, leave it out with --ignore.",
        )
    elif train.layout.form == "text" and train.task == "classification" and _texts_name_labels(train):
        yield warning(
            "label_giveaway",
            "Nearly every text starts or ends with its own label, which gives the label away.",
            "Remove it from the texts, unless new texts will have it too.",
        )


def _texts_name_labels(train: Corpus) -> bool:
    part = train.take(sample(np.arange(len(train))))
    labels = [cell_text(label).casefold() for label in part.targets.tolist()]
    edges = [(text[:100].casefold(), text[-100:].casefold()) for text in strings(part.inputs)]
    named = sum(
        start.lstrip("[(#").startswith(label) or end.rstrip("]).").endswith(label)
        for (start, end), label in zip(edges, labels, strict=True)
    )
    return named >= GIVEAWAY * len(labels)


def column_strengths(train: Corpus) -> dict[str, float]:
    """Return how well each column of a table predicts the label alone: 1 perfectly, and 0 as by chance."""
    if train.layout.form != "table" or len(train) < _FEWEST_ROWS:
        return {}
    part = train.take(sample(np.arange(len(train))))
    if train.task == "regression":
        targets = np.unique(part.targets, return_inverse=True)[1].astype(np.float64)
    else:
        targets = first_seen_codes(part.targets.tolist())[0]
    return {str(name): _strength(column.to_numpy(), targets) for name, column in part.inputs.items()}


def _strength(column: Array, targets: Array) -> float:
    """Return how well the labels agree of rows that are neighbours when sorted by the column."""
    numeric = column.dtype.kind in "iuf"
    keys = column.astype(np.float64) if numeric else first_seen_codes(strings(column))[0]
    keys = np.nan_to_num(keys, nan=-np.inf)
    # Shuffled, since the file may be sorted by label.
    order = np.lexsort((np.random.default_rng(0).random(len(keys)), keys))
    compared = np.full(len(keys) - 1, True) if numeric else np.diff(keys[order]) == 0
    steps = np.diff(targets[order])[compared]
    if len(steps) <= len(keys) / 2:
        return 0.0
    if targets.dtype.kind == "f":
        return float(1 - np.mean(steps**2) / (2 * targets.var())) if targets.any() else 0.0
    # Each class may take one stretch of a number's range.
    faults = np.count_nonzero(steps) - numeric * targets.max()
    expected = len(steps) * (1 - ((np.bincount(targets) / len(targets)) ** 2).sum())
    return float(1 - faults / expected) if expected >= 8 + numeric * 2 * targets.max() else 0.0
