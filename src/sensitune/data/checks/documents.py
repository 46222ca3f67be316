"""Checks for empty, very long and garbled texts, and for overlapping spans."""

from collections.abc import Iterator
from itertools import pairwise

from sensitune.core.spans import Span
from sensitune.core.summary import Finding
from sensitune.data.columns.cells import GARBLED_REMEDY, garbled_rows, strings
from sensitune.data.corpus import Corpus
from sensitune.data.wording import counted, documents, note, warning

# About 50 pages.
_LONG_CHARACTERS = 100_000


def check_documents(train: Corpus, test: Corpus | None) -> Iterator[Finding]:
    for corpus, name in ((train, "the training data"), (test, "the test set")):
        if corpus is not None:
            yield from _garbled(corpus, name)
            yield from _check_texts(corpus, name) if corpus.layout.form == "text" else ()


def _garbled(corpus: Corpus, name: str) -> Iterator[Finding]:
    columns = [strings(corpus.inputs)] if corpus.layout.form == "text" else []
    if corpus.layout.form == "table":
        columns = [column.to_numpy() for _, column in corpus.inputs.items() if column.dtype.kind == "O"]
    if rows := next(filter(None, map(garbled_rows, [*columns, corpus.targets])), None):
        message = f"Texts in {name} look garbled, such as {documents(corpus.ids, rows[:1])}."
        yield warning("garbled_text", message, GARBLED_REMEDY)


def _check_texts(corpus: Corpus, name: str) -> Iterator[Finding]:
    texts = strings(corpus.inputs)
    if empty := [row for row, text in enumerate(texts) if not text or text.isspace()]:
        yield warning(
            "empty_documents",
            f"{counted(len(empty), 'empty document')} in {name}: {documents(corpus.ids, empty)}.",
            "They are kept, with nothing to learn from. Restore their text, or remove them.",
        )
    if long := [row for row, text in enumerate(texts) if len(text) > _LONG_CHARACTERS]:
        yield note(
            "long_documents",
            f"{counted(len(long), 'long document')} in {name}, of over {_LONG_CHARACTERS:,} characters: "
            f"{documents(corpus.ids, long)}.",
            "They are used whole. Split any that holds several documents.",
        )
    spans = corpus.targets if corpus.task == "extraction" else ()
    if overlapping := [row for row, own in enumerate(spans) if len(own) > 1 and _overlap(own)]:
        yield note(
            "overlapping_spans",
            f"Gold spans overlap in {counted(len(overlapping), 'document')} of {name}: "
            f"{documents(corpus.ids, overlapping)}. All of them are scored.",
            "The built-in model gives no overlapping spans. Remove the overlaps that are slips.",
        )


def _overlap(spans: tuple[Span, ...]) -> bool:
    placed = sorted((span.start, span.end or 0) for span in spans if span.start is not None)
    return any(later[0] < earlier[1] for earlier, later in pairwise(placed))
