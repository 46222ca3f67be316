"""Finds the spans that a labeller missed, marked wrongly or need not have marked. It touches no file."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from sensitune.core.spans import Span, SpanPredictions
from sensitune.core.types import Array, Rows
from sensitune.data.export import span_record
from sensitune.data.wording import quoted
from sensitune.labelling.suspects import Suspects, fit_mistakes, wrong_share
from sensitune.stats.logit import chance_of, log_odds_of
from sensitune.tasks.extraction.gold import SpanGold

# The share of spans that is taken to be needless, unless the model's recall shows it to be lower. The model
# gives no score to a span that it does not predict, so this rate cannot be fitted.
NEEDLESS_RATE = 0.02
# The scores of predicted spans lie close together, which says little about the rate. Some are missed.
PRESUMED_MISTAKES = 3
_INTERCEPT_SCALE = 0.15


class _Change(NamedTuple):
    chance: float
    added: Span | None
    removed: list[Span]


def suspect_spans(gold: SpanGold, predictions: SpanPredictions, rows: Rows) -> Suspects:
    """Judge the documents at `rows`, of which `predictions` are the held-out predictions."""
    hits = gold.hits(predictions, rows)
    chances, belief = _chances_if_right(predictions, hits)
    of_span = zip(chances.tolist(), hits.tolist(), strict=True)
    changes: list[list[_Change]] = []
    unfound: list[list[Span]] = []
    for row, spans in zip(rows.tolist(), predictions.documents(), strict=True):
        judged = [(span, *next(of_span)) for span in spans]
        found = {gold.number_of(row, span) for span, _, hit in judged if hit}
        left = [span for span in gold.spans[row] if gold.number_of(row, span) not in found]
        changes.append(
            [
                _Change(chance, span, [other for other in left if _compete(span, other)])
                for span, chance, hit in judged
                if not hit
            ]
        )
        unfound.append([span for span in left if all(span not in one.removed for one in changes[-1])])
    needless = _needless_chances(gold, rows, unfound)
    ranked = [
        sorted(
            [one._replace(chance=belief * one.chance) for one in own]
            + [_Change(needless[span.label], None, [span]) for span in spans],
            key=lambda change: -change.chance,
        )
        for own, spans in zip(changes, unfound, strict=True)
    ]
    made = [own[:1] + [one for one in own[1:] if one.chance > 0.5] for own in ranked]
    pairs = list(zip(rows.tolist(), made, strict=True))
    return Suspects(
        np.array([1 - np.prod([1 - one.chance for one in own]) for own in ranked]),
        np.array([max((one.chance for one in own), default=0.0) for own in changes]),
        [_corrected(gold, row, own) for row, own in pairs],
        ["; ".join(_described(gold, row, one) for one in own) for row, own in pairs],
    )


def _chances_if_right(predictions: SpanPredictions, hits: Array) -> tuple[Array, float]:
    """Return each prediction's chance of being right though the gold lacks it, if any gold is wrong."""
    odds = log_odds_of(np.nan_to_num(predictions.confidences, nan=0.5))
    if not len(odds):
        return odds, 0.0

    def explain(link: Array, rates: Array, spans: Rows) -> tuple[Array, Array]:
        # Only predicted spans are seen, so a free intercept could pass mistakes off as the model's own.
        right = chance_of(odds[spans] * np.exp(link[0]) + _INTERCEPT_SCALE * link[1])
        return np.where(hits[spans], right * (1 - rates[0]), 1 - right), ~hits[spans] * right * rates[0]

    every = np.arange(len(odds))
    link, rates, belief = fit_mistakes(explain, np.array([2.0, 0]), 1, every, PRESUMED_MISTAKES)
    return wrong_share(*explain(link, rates, every)), belief


def _compete(predicted: Span, given: Span) -> bool:
    """Return whether a prediction replaces a gold span: they overlap or, lacking places, share a field."""
    if predicted.start is None or predicted.end is None or given.start is None or given.end is None:
        return predicted.label == given.label
    return predicted.start < given.end and given.start < predicted.end


def _needless_chances(gold: SpanGold, rows: Rows, unfound: list[list[Span]]) -> dict[str, float]:
    """Return, by field, the chance that a span is needless given that the model saw nothing there."""
    missed: dict[str, int] = defaultdict(int)
    for spans in unfound:
        for span in spans:
            missed[span.label] += 1
    totals = dict(zip(gold.labels, gold.counts[rows].sum(axis=0).tolist(), strict=True))
    return {label: min(NEEDLESS_RATE * totals[label] / count, 0.5) for label, count in missed.items()}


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
