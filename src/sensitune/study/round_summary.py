"""Sets a labelling round beside the one before: what was forecast, and what came of the new labels."""

import math
from statistics import NormalDist

import numpy as np

from sensitune.core.estimates import as_array
from sensitune.core.summary import Estimate, Round, Summary
from sensitune.stats.intervals import enclosing
from sensitune.stats.scores import estimate, paired_differences
from sensitune.storage.fit_cache import predictions_from_state
from sensitune.storage.manifest import PreviousRecord, RoundRecord
from sensitune.storage.snapshot import Snapshot
from sensitune.study.compare_runs import on_common_labels
from sensitune.tasks.evaluation import StudyScoring


def add_previous(summary: Summary, run: Snapshot, scoring: StudyScoring) -> None:
    """Add `previous`, if the run follows another. Both models are scored on the rows that both tested."""
    record, data = run.manifest.get("previous"), run.data
    if record is None:
        return
    before = outcome = change = forecast = expected = enclosing(math.nan)
    rows, earlier = record["test_rows"], predictions_from_state(record["predictions"])
    if len(rows):
        latest = run.fits[run.require_final()["key"]].validation.take(rows)
        gold, pair = on_common_labels(data, latest, earlier, record["train_labels"], record["labels"])
        truth, models = gold.truth.take(rows), [gold.scorable(model, rows) for model in reversed(pair)]
        before, outcome = (estimate(truth, model, scoring.curve) for model in models)
        change = paired_differences(truth, models, scoring.curve)[1]
        expected = _expected_change(record, scoring, change)
        forecast = enclosing(*scoring.metric.scale.clip(as_array(before)[0] + as_array(expected)))
    summary["previous"] = {
        "run": record["run"],
        "added": record["added"],
        "scored": len(rows),
        "before": before,
        "forecast": forecast,
        "outcome": outcome,
        "change": change,
        "expected_change": expected,
        "rounds": [
            _round(one, scoring) for one in (*record["rounds"], round_record(run, summary["test"], scoring))
        ],
    }


def round_record(run: Snapshot, scores: dict[str, Estimate], scoring: StudyScoring) -> RoundRecord:
    """Return what later rounds show of a run that has these test scores."""
    return {
        "train": len(run.data.train),
        "chosen": int(run.data.is_chosen.sum()),
        "test": len(run.data.test_rows),
        "model": run.chosen["phrase"],
        "scores": scores,
        "metric": scoring.metric.name,
        "positive": scoring.positive,
        "confidence": scoring.curve.confidence,
    }


def _round(record: RoundRecord, scoring: StudyScoring) -> Round:
    score = (
        record["scores"].get(scoring.metric.name) if scoring.positive in (None, record["positive"]) else None
    )
    return {
        "train": record["train"],
        "chosen": record["chosen"],
        "test": record["test"],
        "model": record["model"],
        "score": at_confidence(score, record["confidence"], scoring),
    }


def _expected_change(record: PreviousRecord, scoring: StudyScoring, change: Estimate) -> Estimate:
    """Return the change that the last round forecast, as the shared test rows may show it."""
    last = record["rounds"][-1]
    is_comparable = (last["metric"], last["positive"]) == (scoring.metric.name, scoring.positive)
    gain = as_array(at_confidence(record["gain"] if is_comparable else None, last["confidence"], scoring))
    # A forecast from a rotated curve is about new documents, and leaves out the luck of one test set.
    luck = np.ptp(as_array(change)) / 2 if record["rotated"] else 0.0
    return enclosing(*gain[0] + np.hypot(gain - gain[0], luck) * [0, -1, 1])


def at_confidence(score: Estimate | None, confidence: float, scoring: StudyScoring) -> Estimate:
    """Restate an interval that has this `confidence` at that of the scoring, as if it were normal."""
    if score is None or confidence == scoring.curve.confidence:
        return score or enclosing(math.nan)
    then, now = (NormalDist().inv_cdf((1 + level) / 2) for level in (confidence, scoring.curve.confidence))
    ends = as_array(score)
    return enclosing(*ends[0] + (ends - ends[0]) * now / then)
