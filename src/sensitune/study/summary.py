"""Computes a run's summary from its stored predictions. Nothing here fits a model."""

from functools import partial

from sensitune.core.summary import CurveSummary, DataSummary, Finding, SearchSummary, Summary
from sensitune.core.version import RUN_FORMAT
from sensitune.data.wording import warning
from sensitune.stats.curve import summarise_curve
from sensitune.stats.scores import score_table
from sensitune.stats.search import summarise_search
from sensitune.storage.snapshot import Snapshot
from sensitune.study.automation import add_thresholds
from sensitune.study.class_summary import add_classes
from sensitune.study.condition_summary import summarise_conditions
from sensitune.study.family_summary import add_families
from sensitune.study.round_summary import add_previous
from sensitune.tasks.evaluation import Evaluation, StudyScoring


def summarise(run: Snapshot, scoring: StudyScoring) -> Summary:
    """Score the run's test set, search and learning curve, then add thresholds and the other families."""
    manifest, data = run.manifest, run.data
    summary = empty_summary(scoring, data.task.name, run.chosen["title"], data.describe())
    summary["fits"], summary["findings"] = manifest["fits"], list(manifest["findings"])
    summary["settings"], summary["versions"] = manifest["config"], manifest["versions"]
    if run.chosen["final"] is None:
        return summary
    evaluation = run.evaluation(run.chosen)
    if (test := evaluation.test) is not None:
        predictions = test.scorable(evaluation.final.validation)
        summary["test"] = score_table(test.truth, predictions, scoring.curve)
        summary["conditions"] = summarise_conditions(run, evaluation, scoring.curve)
        add_classes(summary, test, predictions, scoring.curve, examples=scoring.examples)
    if search := _search(evaluation, scoring):
        search["best"]["test"] = summary["test"].get(summary["metric"])
        summary["hyperparameters"] = search
        summary["findings"] += _another_winner(search, evaluation.best, summary["metric"])
    if curve := _curve(evaluation, scoring, search):
        summary["dataset"] = curve
    data.task.extend_summary(summary, evaluation, scoring)
    add_thresholds(summary, run, evaluation, scoring)
    add_families(summary, run, scoring)
    add_previous(summary, run, scoring)
    return summary


def summarise_learning_curve(run: Snapshot, scoring: StudyScoring) -> CurveSummary | None:
    """Return the part `dataset` of a finished run's summary, without computing the other parts."""
    evaluation = run.evaluation(run.chosen)
    # Only a curve that scores the search's own rows must allow for the search's luck.
    is_rotated = evaluation.curve is not None and len(evaluation.curve.parts) > 1
    return _curve(evaluation, scoring, _search(evaluation, scoring) if is_rotated else None)


def _search(evaluation: Evaluation, scoring: StudyScoring) -> SearchSummary | None:
    if (out_of_fold := evaluation.out_of_fold) is None:
        return None
    training_score = partial(evaluation.train.training_score, scoring=scoring.search)
    trials = [out_of_fold.pool(trial, training_score) for trial in evaluation.trials]
    return summarise_search(out_of_fold.truth, trials, scoring.search, evaluation.best, evaluation.history)


def _curve(
    evaluation: Evaluation, scoring: StudyScoring, search: SearchSummary | None
) -> CurveSummary | None:
    if (curve := evaluation.curve) is None:
        return None
    measured = curve.measure(partial(curve.train.training_score, scoring=scoring.curve), search)
    drawn = summarise_curve(curve.truth, measured, scoring.curve, scoring.questions)
    return {**drawn, "params": evaluation.params}


def empty_summary(scoring: StudyScoring, task: str, model: str, data: DataSummary) -> Summary:
    """Return a summary that says what is measured, with no results yet."""
    summary: Summary = {
        "format": RUN_FORMAT,
        "task": task,
        "metric": scoring.metric.name,
        "greater_is_better": scoring.metric.greater_is_better,
        "confidence": scoring.curve.confidence,
        "model": model,
        "data": data,
        "fits": {"run": 0, "reused": 0, "failed": 0},
        "test": {},
        "families": [],
        "conditions": [],
        "confusions": [],
        "findings": [],
        "settings": {},
        "versions": {},
    }
    if scoring.positive is not None:
        summary["positive"] = scoring.positive
    if scoring.questions.currency:
        summary["currency"] = scoring.questions.currency
    return summary


def _another_winner(search: SearchSummary, saved: int, metric: str) -> list[Finding]:
    """Report that this metric ranks another candidate above the one that the run's own metric chose."""
    first = next(candidate for candidate in search["candidates"] if candidate["rank"] == 1)
    if search["candidates"][saved]["score"]["value"] == first["score"]["value"]:
        return []
    params = ", ".join(f"{name}={value}" for name, value in first["params"].items())
    message = (
        f"{metric} would have picked another winner: {params}. The saved model, its test score "
        "and the learning curve are still those of the run's own winner."
    )
    remedy = f"To switch, repeat the run's command with --metric {metric}: it reuses the search's fits."
    return [warning("another_winner", message, remedy)]
