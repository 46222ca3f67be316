"""Finds the spans that a labeller missed, marked wrongly or need not have marked. It touches no file."""

from typing import Any, NamedTuple

import numpy as np

from sensitune.core.spans import Span, SpanPredictions
from sensitune.core.types import Rows
from sensitune.data.export import span_record
from sensitune.data.wording import quoted
from sensitune.labelling.mistakes import Mistakes, floor_likelihood, ranks_of
from sensitune.labelling.suspects import Suspects
from sensitune.tasks.extraction.gold import SpanGold


class _Change(NamedTuple):
    chance: float
    added: Span | None
    removed: list[Span]


def suspect_spans(gold: SpanGold, predictions: SpanPredictions, rows: Rows) -> Suspects:
    """Judge the documents at `rows`, of which `predictions` are the held-out predictions."""
    hits = gold.hits(predictions, rows)
    sureness = ranks_of(np.nan_to_num(predictions.confidences), predictions.fields)
    mistakes = Mistakes.of(floor_likelihood(sureness, hits))
    # For each span that was marked rightly, so many like it were not.
    odds = mistakes.rates[0] / (1 - mistakes.rates[0])
    chances = np.zeros(len(hits))
    chances[~hits] = mistakes.chances(sureness[~hits], sureness[hits], np.full(hits.sum(), odds))
    of_span = zip(chances.tolist(), hits.tolist(), strict=True)
    ranked: list[list[_Change]] = []
    disagreement, unseen = [], 0.0
    for row, spans in zip(rows.tolist(), predictions.documents(), strict=True):
        judged = [(span, *next(of_span)) for span in spans]
        found = {gold.number_of(row, span) for span, _, hit in judged if hit}
        left = [span for span in gold.spans[row] if gold.number_of(row, span) not in found]
        changes = [
            _Change(chance, span, [other for other in left if _compete(span, other)])
            for span, chance, hit in judged
            if not hit
        ]
        disagreement.append(max((span.confidence or 0 for span, _, hit in judged if not hit), default=0.0))
        # The model overlooks mistakes as it does spans. Half are taken to be wrong spans, half missed ones.
        unfound = [span for span in left if all(span not in one.removed for one in changes)]
        changes += [_Change(mistakes.rates[0] / 2, None, [span]) for span in unfound]
        unseen += len(unfound) * mistakes.rates[0] / 2
        ranked.append(sorted(changes, key=lambda change: -change.chance))
    made = [own[:1] + [one for one in own[1:] if one.chance > 0.5] for own in ranked]
    pairs = list(zip(rows.tolist(), made, strict=True))
    return Suspects(
        1
        - np.exp(-unseen / len(rows))
        * np.array([np.prod([1 - one.chance for one in own]) for own in ranked]),
        np.array(disagreement),
        mistakes,
        [_corrected(gold, row, own) for row, own in pairs],
        ["; ".join(_described(gold, row, one) for one in own) for row, own in pairs],
    )


def _compete(predicted: Span, given: Span) -> bool:
    """Return whether a prediction replaces a gold span: they overlap or, lacking places, share a field."""
    if predicted.start is None or predicted.end is None or given.start is None or given.end is None:
        return predicted.label == given.label
    return predicted.start < given.end and given.start < predicted.end


def _corrected(gold: SpanGold, row: int, changes: list[_Change]) -> list[dict[str, Any]]:
    removed = [span for change in changes for span in change.removed]
    spans = [span for span in gold.spans[row] if span not in removed]
    for added in (change.added for change in changes if change.added):
        by_value = added.start is None or gold.by_value[gold.position[added.label]]
        spans.append(added._replace(value=added.value if by_value else None, confidence=None))
    return list(map(span_record, sorted(spans, key=lambda span: span.start or 0)))


def _described(gold: SpanGold, row: int, change: _Change) -> str:
    added, removed = (
        " and ".join(f"{span.label} {quoted(gold.value(row, span))}" for span in spans if span)
        for spans in ([change.added], change.removed)
    )
    if added and removed:
        return f"replace {removed} with {added}"
    return f"add {added}" if added else f"remove {removed}"
