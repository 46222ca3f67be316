"""Summarises the comparison among a run's model families."""

from sensitune.core.estimates import as_array
from sensitune.core.summary import Estimate, FamilyPoint, FamilySummary, Summary
from sensitune.core.trial import Trial
from sensitune.stats.comparison import FamilyComparison
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Questions
from sensitune.stats.intervals import enclosing
from sensitune.stats.scores import estimate, paired_differences
from sensitune.storage.manifest import FamilyRecord
from sensitune.storage.snapshot import Snapshot
from sensitune.tasks.evaluation import Gold, StudyScoring


def add_families(summary: Summary, run: Snapshot, scoring: StudyScoring) -> None:
    """Fill in `families`, and make the corrected score pay for the choice among them."""
    records, chosen = run.manifest["families"], run.manifest["chosen"]
    rows = summary["families"] = [_outline(record, at == chosen) for at, record in enumerate(records)]
    rows[chosen]["test"] = summary["test"].get(summary["metric"])
    winners = {at: winner for at, record in enumerate(records) if (winner := _winner(run, record))}
    if run.out_of_fold is not None and chosen in winners:
        searches = [_trials(run, records[at]) for at in winners]
        comparison = run.out_of_fold.compare(list(winners.values()), searches, scoring.search)
        for model, (at, winner) in enumerate(winners.items()):
            rows[at]["params"] = winner.candidate.described
            _add_scores(rows[at], comparison, model, list(winners).index(chosen), len(winners) > 1)
        if search := summary.get("hyperparameters"):
            best, scale = search["best"], scoring.metric.scale
            if bias := scale.sign * comparison.optimism():
                best["corrected"] = enclosing(*scale.clip(as_array(best["corrected"]) - bias))
    _add_sample_scores(rows, run, scoring)
    if (test := run.data.test_gold) is not None:
        for row, record in zip(rows, records, strict=True):
            if record["final"] and not row["chosen"]:
                _add_test_scores(row, record, run, test, scoring)


def _outline(record: FamilyRecord, chosen: bool) -> FamilySummary:
    trained = record["final"] or record["screened"]
    return {
        "name": record["name"],
        "phrase": record["phrase"],
        "chosen": chosen,
        "params": trained["params"] if trained else None,
        "score": None,
        "difference": None,
        "test": None,
        "beats_chance": None,
        "skipped": record["skipped"],
        "sample": None,
        "estimated_seconds": record["estimated_seconds"],
        "curve": [],
        "forecast": [],
    }


def _trials(run: Snapshot, record: FamilyRecord) -> list[Trial]:
    return [run.trial(record, trial) for trial in record["search"]["trials"]] if record["search"] else []


def _winner(run: Snapshot, record: FamilyRecord) -> Trial | None:
    """Return the trial by which a family was compared with the others."""
    search, final = record["search"], record["final"]
    trial = search["trials"][search["best"]] if search else final and final["trial"]
    return run.trial(record, trial) if trial else None


def _add_scores(
    row: FamilySummary, comparison: FamilyComparison, model: int, chosen: int, compared: bool
) -> None:
    row["score"], row["difference"] = comparison.score(model), comparison.difference(model, chosen)
    row["beats_chance"] = comparison.learned(model) if compared else None


def _add_sample_scores(rows: list[FamilySummary], run: Snapshot, scoring: StudyScoring) -> None:
    """Score the families that got no further than the sample, beside the chosen one on the same sample."""
    sample, gold, records = run.manifest["sample"], run.data.train_gold, run.manifest["families"]
    fits = {
        at: run.fits[record["screened"]["key"]] for at, record in enumerate(records) if record["screened"]
    }
    if sample is None or run.manifest["chosen"] not in fits:
        return
    models = [gold.scorable(fit.validation, sample["validation"]) for fit in fits.values()]
    comparison = FamilyComparison(gold.truth.take(sample["validation"]), models, scoring.search)
    for model, at in enumerate(fits):
        if rows[at]["skipped"]:
            rows[at]["sample"] = sample["size"]
            _add_scores(rows[at], comparison, model, list(fits).index(run.manifest["chosen"]), True)


def _add_test_scores(
    row: FamilySummary, record: FamilyRecord, run: Snapshot, test: Gold, scoring: StudyScoring
) -> None:
    """Add the test score and the brief learning curve of a family that was not chosen."""
    evaluation = run.evaluation(record)
    row["test"] = estimate(test.truth, test.scorable(evaluation.final.validation), scoring.curve)
    if evaluation.curve is None:
        return
    measured = evaluation.curve.measure(lambda fit: None)
    curve = summarise_curve(test.truth, measured, scoring.curve, Questions())
    # The chosen family's first experiment trained on the same rows, and was scored on the same.
    theirs = run.chosen["curve"]["experiments"][0] if run.chosen["curve"] else None
    keys = theirs["keys"] if theirs and theirs["number"] == 1 else {}

    def difference(size: int) -> Estimate | None:
        if str(size) not in keys or evaluation.curve is None:
            return None
        pair = run.fits[keys[str(size)]], evaluation.curve.experiments[1].fits[size]
        return paired_differences(test.truth, [test.scorable(fit.validation) for fit in pair], scoring.curve)[
            1
        ]

    points: list[FamilyPoint] = [
        {"size": step["size"], "score": step["score"], "difference": difference(step["size"])}
        for step in (*curve["steps"], *curve["ladder"])
    ]
    row["curve"], row["forecast"] = points[::-1], curve["forecast"]
