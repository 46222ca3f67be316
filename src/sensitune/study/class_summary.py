"""Adds to a summary how a model does on each class of the test set, with its confusions and examples."""

from collections.abc import Sequence

import numpy as np

from sensitune.core.predictions import Predictions
from sensitune.core.summary import ClassErrors, Summary
from sensitune.data.corpus import take_inputs
from sensitune.stats.inputs import Scoring
from sensitune.stats.label_scores import LabelScores, f1_bootstrap
from sensitune.stats.scores import confusions, unpaired_mistakes
from sensitune.tasks.evaluation import Gold

# For each class, in each direction.
MOST_CONFUSIONS = 10
EXAMPLES_EACH = 3
# Rarer confusions than these have one example each, which keeps the report of a large test set small.
MOST_WITH_ALL_EXAMPLES = 500
EXAMPLE_CHARACTERS = 200


def add_classes(
    summary: Summary, gold: Gold, predictions: Predictions, scoring: Scoring, *, examples: bool
) -> None:
    truth, corpus = gold.truth, gold.corpus
    if not truth.task.has_labels or truth.task.has_spans or not len(truth):
        return

    def quoted(rows: Sequence[int], most: int = EXAMPLES_EACH) -> list[str]:
        if not (rows and examples and corpus.layout.form == "text"):
            return []
        return [_shortened(str(text)) for text in take_inputs(corpus.inputs, np.array(rows[:most]))]

    summary["confusions"] = [
        {
            "label": truth.labels[label],
            "predicted": truth.labels[predicted],
            "count": len(rows),
            "examples": quoted(rows, EXAMPLES_EACH if rank < MOST_WITH_ALL_EXAMPLES else 1),
        }
        for rank, (label, predicted, rows) in enumerate(confusions(truth, predictions, MOST_CONFUSIONS))
    ]
    _, labels, missed = truth.task.mistakes(truth.values, predictions.values)
    counts = {
        kind: np.bincount(labels[missed == kind], minlength=len(truth.labels)) for kind in (True, False)
    }
    unpaired = unpaired_mistakes(truth, predictions)

    def errors(code: int, *, missed: bool) -> ClassErrors:
        rows = unpaired.get((code, missed), [])
        return {"count": int(counts[missed][code]), "unpaired": len(rows), "examples": quoted(rows)}

    summary["classes"] = [
        {**scores, "missed": errors(code, missed=True), "surplus": errors(code, missed=False)}
        for code, scores in enumerate(LabelScores(f1_bootstrap(truth, scoring), [predictions]).rows())
    ]


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= EXAMPLE_CHARACTERS else text[: EXAMPLE_CHARACTERS - 1] + "…"
