"""Records, in a labelling round's manifest, what it needs of the run before it."""

from contextlib import suppress

from sensitune.core.errors import SensituneError
from sensitune.core.summary import Estimate
from sensitune.labelling.gains import labelling_forecast
from sensitune.models.family import Progress
from sensitune.stats.scores import score_table
from sensitune.storage.fit_cache import predictions_state
from sensitune.storage.manifest import PreviousRecord
from sensitune.storage.snapshot import Snapshot
from sensitune.study.round_summary import at_confidence, round_record
from sensitune.study.rounds import PreviousRun
from sensitune.study.scoring import stored_scoring
from sensitune.study.study import Study


def previous_record(study: Study, previous: PreviousRun, progress: Progress | None) -> PreviousRecord:
    """Return the previous run's test predictions, its forecast for the new labels, and the rounds so far."""
    run, data = previous.run, study.data
    now, then = previous.shared_test_rows(data)
    tested, curve = run.fits[run.require_final()["key"]].validation, run.chosen["curve"]
    earlier, gold = run.manifest.get("previous"), run.data.test_gold
    scores = {} if gold is None else score_table(gold.truth, gold.scorable(tested), study.scoring.curve)
    return {
        "run": run.folder.resolve().name,
        "added": previous.added(data),
        "test_rows": now,
        "predictions": predictions_state(tested.take(then) if len(then) else None),
        "train_labels": list(run.data.train_labels),
        "labels": list(run.data.all_labels),
        "gain": _forecast_gain(study, run, progress),
        "rotated": bool(curve and curve["rotated_key"]),
        "owns_test_set": run.owns_test_set,
        "rounds": [*(earlier["rounds"] if earlier else ()), round_record(run, scores, study.scoring)],
    }


def _forecast_gain(study: Study, run: Snapshot, progress: Progress | None) -> Estimate | None:
    """Return what the run expects of the study's larger training set, if it has a forecast of that."""
    then, now, scoring = run.data, study.data, study.scoring
    if (added := len(now.train) - len(then.train)) <= 0 or run.chosen["curve"] is None:
        return None
    chosen = min(max(int(now.is_chosen.sum() - then.is_chosen.sum()), 0), added)
    # The run forecasts from all its labels, and its model lacks the held-out ones. Both grow by one factor.
    labels = round(added * run.labels_owned / len(then.train))
    # The round stands without a forecast, which a metric of the user's or a missing encoder prevents.
    with suppress(SensituneError):
        earlier = stored_scoring(run, {})
        if (earlier.metric.name, earlier.positive) == (scoring.metric.name, scoring.positive):
            share, jobs = chosen / added, study.config.jobs
            found = labelling_forecast(run, labels, selected_share=share, jobs=jobs, progress=progress)
            return found and at_confidence(found["gain"], earlier.curve.confidence, scoring)
    return None
