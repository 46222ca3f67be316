"""The task of finding the values of fields in texts. Its heavier parts are imported when they are used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.spans import Span, SpanPredictions
from sensitune.core.summary import Finding, Summary
from sensitune.core.trial import Trial
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus
from sensitune.stats.automation import Answers
from sensitune.stats.inputs import Scoring
from sensitune.tasks.base import Task
from sensitune.tasks.evaluation import Evaluation, FinalChoice, OutOfFold, StudyScoring
from sensitune.tasks.extraction.calibration import Calibration
from sensitune.tasks.extraction.gold import SpanGold, count_outcomes
from sensitune.tasks.row_tasks import rarest_label


class Extraction(Task):
    name = "extraction"
    usual_metrics = ("f1_micro", "precision_micro", "recall_micro", "f1_macro", "accuracy")
    has_spans = True
    answer_key = "spans"
    calibrates = True
    usual_precision = 0.95

    def strata(self, targets: Array) -> Array:
        return rarest_label(targets)

    def gold(
        self,
        corpus: Corpus,
        labels: Sequence[Any],
        source: Sequence[Corpus] = (),
        originals: Rows | None = None,
    ) -> SpanGold:
        return SpanGold(self, corpus, labels, source, originals)

    def gold_findings(self, train: Any, test: Any) -> list[Finding]:
        from sensitune.tasks.extraction.mistakes import unreachable_gold

        return unreachable_gold(train, test)

    def decode(self, predictions: SpanPredictions, labels: Sequence[Any]) -> list[Any]:
        return [[_described(span) for span in spans] for spans in predictions.documents()]

    def uncertainty(self, predictions: SpanPredictions, params: Params, label_counts: Array) -> Array:
        """Add up the doubt in each value. Without confidences, that counts the values."""
        doubts = 1 - np.nan_to_num(predictions.confidences, nan=0.5)
        return np.bincount(predictions.owners, doubts, len(predictions))

    @property
    def table_columns(self) -> list[str]:
        return ["start", "end", "label", "value", "confidence", "item"]

    def table_rows(self, answer: Any) -> list[list[Any]]:
        return [list(map(span.get, self.table_columns)) for span in answer]

    def recode(self, predictions: SpanPredictions, codes: Array, labels: Sequence[Any]) -> SpanPredictions:
        return replace(predictions, labels=tuple(labels), fields=codes[predictions.fields])

    def after_search(
        self,
        winner: Trial,
        trials: Sequence[Trial],
        out_of_fold: OutOfFold,
        scoring: Scoring,
        cross_validate: Callable[[Params], Trial],
    ) -> FinalChoice:
        """Let fields have their own params where those are clearly better, and calibrate confidences."""
        from sensitune.tasks.extraction.by_field import tune_by_field

        chosen = tune_by_field(winner, trials, out_of_fold, scoring, cross_validate)
        predictions, gold = out_of_fold.joined(chosen), out_of_fold.gold
        assert isinstance(gold, SpanGold)
        hits = gold.hits(predictions, out_of_fold.rows)
        return FinalChoice(chosen, Calibration.learn(predictions, hits).state())

    def calibrate(self, predictions: Any, calibration: State | None) -> Any:
        return predictions if calibration is None else Calibration.from_state(calibration).apply(predictions)

    def rate(
        self, predictions: Any, calibration: State, gold: SpanGold, rows: Rows
    ) -> tuple[Answers, Answers]:
        """A document is as sure as its least sure value, and one with no value is always checked."""
        spans = self.calibrate(predictions, calibration)
        owners, hits = spans.owners, gold.hits(spans, rows)
        least = np.sign(np.diff(spans.bounds)).astype(float)
        np.minimum.at(least, owners, spans.confidences)
        mistakes = count_outcomes(gold.counts[rows], owners, spans.fields, hits).values[..., 1:]
        documents = Answers.of_documents(least, mistakes.sum(axis=(1, 2)) == 0)
        return Answers(owners, spans.fields, spans.confidences, hits), documents

    def extend_summary(self, summary: Summary, evaluation: Evaluation, scoring: StudyScoring) -> None:
        from sensitune.tasks.extraction.summary import add_fields

        tested = (
            self.calibrate(evaluation.final.validation, evaluation.calibration) if evaluation.test else None
        )
        add_fields(summary, evaluation, tested, scoring)


def _described(span: Span) -> dict[str, Any]:
    described = {name: getattr(span, name) for name in ("start", "end", "label", "value", "confidence")}
    return described if span.item is None else {**described, "item": span.item}
