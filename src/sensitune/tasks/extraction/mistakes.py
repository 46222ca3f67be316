"""Error analysis: the saved model's mistakes by field and kind, and gold that no model can find."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.spans import Span, SpanPredictions, collapsed
from sensitune.core.summary import ErrorKind, FieldConfusion, FieldError, Finding
from sensitune.core.types import Array
from sensitune.data.wording import warning
from sensitune.models.extraction.examples import LONGEST_VALUE, Placed
from sensitune.models.extraction.tokens import tokenize
from sensitune.tasks.extraction.gold import SpanGold

EXAMPLES_EACH = 3
MOST_LISTED = 8
# In characters: the context on each side, and the most that is shown of a value.
CONTEXT, LONGEST_SHOWN = 50, 200


class Mistake(NamedTuple):
    kind: Any
    document: int
    expected: Placed | None
    predicted: Span | None


# By field and document: the gold values that were missed, and the predictions that were wrong.
type Unmatched = dict[tuple[str, int], tuple[list[Placed], list[Span]]]


def unmatched_values(gold: SpanGold, predictions: SpanPredictions, hits: Array) -> Unmatched:
    said = [span for spans in predictions.documents() for span in spans]
    found: Counter[int] = Counter()
    cells: Unmatched = defaultdict(lambda: ([], []))
    for document, span, hit in zip(predictions.owners.tolist(), said, hits.tolist(), strict=True):
        if hit:
            found[gold.number_of(document, span)] += 1
        else:
            cells[span.label, document][1].append(span)
    for placed in gold.placed:
        number = gold.number_of(placed.document, placed.gold)
        found[number] -= 1
        if found[number] < 0:
            cells[placed.gold.label, placed.document][0].append(placed)
    return dict(sorted(cells.items()))


def mistakes_by_field(gold: SpanGold, unmatched: Unmatched, *, examples: bool) -> dict[str, list[ErrorKind]]:
    """Group the mistakes by field and kind. A wrong value and the gold that it missed count as one."""
    kinds: dict[str, dict[Any, list[Mistake]]] = {label: defaultdict(list) for label in gold.labels}
    for (label, document), (missed, wrong) in unmatched.items():
        for mistake in _paired(document, list(missed), wrong):
            kinds[label][mistake.kind].append(mistake)
    return {
        label: [
            {"kind": kind, "count": len(alike), "examples": _examples(gold, alike) if examples else []}
            for kind, alike in sorted(by_kind.items(), key=lambda item: -len(item[1]))
        ]
        for label, by_kind in kinds.items()
    }


def confusions_by_field(
    gold: SpanGold, unmatched: Unmatched, *, examples: bool
) -> dict[str, list[FieldConfusion]]:
    """Find the missed values that a wrong prediction of another field overlaps, commonest first."""
    wrong: dict[int, list[Span]] = defaultdict(list)
    for (_, document), (_, spans) in unmatched.items():
        wrong[document] += spans
    pairs: dict[str, dict[str, list[Mistake]]] = {label: defaultdict(list) for label in gold.labels}
    for (label, document), (missed, _) in unmatched.items():
        for one in missed:
            others = (span for span in wrong[document] if span.label != label and _overlaps(span, one))
            if (span := next(others, None)) is not None:
                pairs[label][span.label].append(Mistake("wrong", document, one, span))
    return {
        label: [
            {"predicted": other, "count": len(alike), "examples": _examples(gold, alike) if examples else []}
            for other, alike in sorted(by_other.items(), key=lambda item: -len(item[1]))
        ]
        for label, by_other in pairs.items()
    }


def _paired(document: int, missed: list[Placed], wrong: list[Span]) -> Iterator[Mistake]:
    elsewhere = []
    for span in wrong:
        touched = next((one for one in missed if _overlaps(span, one)), None)
        if touched is None:
            elsewhere.append(span)
        else:
            missed.remove(touched)
            yield Mistake(
                "form" if (span.start, span.end) in touched.places else "boundary", document, touched, span
            )
    for one in missed:
        other = elsewhere.pop(0) if elsewhere else None
        kind = "unfindable" if not one.places else "missed" if other is None else "wrong"
        yield Mistake(kind, document, one, other)
    yield from (Mistake("surplus", document, None, span) for span in elsewhere)


def _overlaps(span: Span, placed: Placed) -> bool:
    return any((span.start or 0) < end and start < (span.end or 0) for start, end in placed.places)


def _examples(gold: SpanGold, alike: Sequence[Mistake]) -> list[FieldError]:
    """Pick examples at even steps, so that they are typical and seldom share a document."""
    steps = np.linspace(0, len(alike), min(EXAMPLES_EACH, len(alike)), endpoint=False, dtype=int)
    return [_in_context(gold, alike[step]) for step in steps]


def _in_context(gold: SpanGold, mistake: Mistake) -> FieldError:
    _, document, expected, predicted = mistake
    places = [] if predicted is None or predicted.start is None else [(predicted.start, predicted.end or 0)]
    places += expected.places if expected else []
    text = gold.corpus.inputs[document] if places else ""
    start, end = places[0] if places else (0, 0)
    return {
        "document": str(gold.corpus.ids[document]),
        "expected": expected and gold.value(document, expected.gold)[:LONGEST_SHOWN],
        "predicted": predicted and gold.value(document, predicted)[:LONGEST_SHOWN],
        # The dots keep a space that stands next to the value.
        "before": collapsed(text[max(start - CONTEXT, 0) : start] + ".")[:-1],
        "marked": collapsed(text[start:end])[:LONGEST_SHOWN],
        "after": collapsed("." + text[end : end + CONTEXT])[1:],
    }


def unreachable_gold(train: SpanGold, test: SpanGold | None) -> list[Finding]:
    """Report gold values that no amount of training will find."""
    sets = {"training": train} if test is None else {"training": train, "test": test}
    checks = _unfindable, _out_of_reach
    return [finding for check in checks for name, gold in sets.items() for finding in check(name, gold)]


def _unfindable(name: str, gold: SpanGold) -> Iterator[Finding]:
    if lost := int(gold.unfindable.sum()):
        total = int(gold.counts.sum())
        by_label = Counter(one.gold.label for one in gold.placed if not one.places)
        yield warning(
            "gold_not_in_text",
            f"{lost:,} of {total:,} {name} values cannot be found in their text: "
            f"{_listed(by_label)}. They count as missed, which puts the ceiling of "
            f"recall at {1 - lost / total:.3f}.",
            "Correct the values or the text. More documents will not help with these.",
        )


def _out_of_reach(name: str, gold: SpanGold) -> Iterator[Finding]:
    """Report spans, scored by their offsets, that do not line up with the built-in model's tokens."""
    exact = [one for one in gold.placed if not gold.by_value[gold.position[one.gold.label]]]
    if not exact:
        return
    tokens = tokenize(gold.corpus.inputs)
    documents, starts, ends = np.array([(one.document, *one.places[0]) for one in exact]).T
    firsts, lasts = tokens.covering(documents, starts, ends)
    fits = (firsts <= lasts) & (lasts - firsts < LONGEST_VALUE)
    fits[fits] = (tokens.starts[firsts[fits]] == starts[fits]) & (tokens.ends[lasts[fits]] == ends[fits])
    if labels := Counter(exact[entry].gold.label for entry in np.flatnonzero(~fits)):
        yield warning(
            "spans_out_of_reach",
            f"{labels.total():,} {name} spans begin or end inside a word or with a space, or are over "
            f"{LONGEST_VALUE} tokens long: {_listed(labels)}. The built-in model cannot match them exactly.",
            "Check their offsets.",
        )


def _listed(counts: Counter[str]) -> str:
    shown = [f"{label} ({count:,})" for label, count in counts.most_common(MOST_LISTED)]
    return ", ".join(shown) + (f" and {len(counts) - len(shown)} more" if len(counts) > len(shown) else "")
