"""Compares stored runs: what differed, and paired intervals where they share a test set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.summary import ComparedRun, Comparison, Estimate, Finding
from sensitune.data.wording import warning
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import estimate, paired_differences
from sensitune.storage.snapshot import Snapshot
from sensitune.study.scoring import stored_scoring
from sensitune.tasks.data_split import DataSplit
from sensitune.tasks.evaluation import Gold

# The options that shape the saved model, beside its hyperparameters.
SHAPING = ("seed", "balance_weights", "text", "group", "time")


def compare_runs(runs: Sequence[Snapshot], changes: dict[str, Any]) -> Comparison:
    """Score every run by the first one's metric, unless `changes` names another."""
    first = runs[0]
    for run in runs:
        if run.chosen["final"] is None or run.data.test is None:
            raise InputError(
                f"{run.folder} has no model scored on a test set. Finish that run, or leave it out."
            )
        if run.data.task != first.data.task:
            raise InputError(
                f"{run.folder} does {run.data.task} and {first.folder} {first.data.task}, "
                "so no metric fits both. Compare runs of one task type."
            )
    study_scoring = stored_scoring(first, changes)
    scoring, facts = study_scoring.curve, [_facts(run) for run in runs]
    _add_changes_of_code(runs, facts)
    names = dict.fromkeys(name for known in facts for name in known)
    differing = [
        name for name in names if any(known.get(name, ...) != facts[0].get(name, ...) for known in facts)
    ]
    compared: list[ComparedRun] = []
    findings: list[Finding] = []
    for run, known in zip(runs, facts, strict=True):
        stored_scoring(run, {"metric": scoring.metric})
        (gold, predictions), paired = _tested(run), known["test set"] == facts[0]["test set"]
        compared.append(
            {
                "folder": str(run.folder),
                "name": run.manifest["config"].get("name"),
                "note": run.manifest["config"].get("note"),
                "differs": {name: known[name] for name in differing if name in known},
                "score": estimate(gold.truth, gold.scorable(predictions), scoring),
                "difference": _difference(first, run, scoring) if paired and run is not first else None,
            }
        )
        if not paired:
            message = (
                f"{run.folder} was scored on a different test set than {first.folder}, "
                "so their scores are not comparable and no difference is given."
            )
            remedy = "Run both with one --test file or, without one, on the same data and --seed."
            findings.append(warning("different_test_sets", message, remedy))
    return {
        "metric": study_scoring.metric.name,
        "greater_is_better": study_scoring.metric.greater_is_better,
        "confidence": scoring.confidence,
        "runs": compared,
        "findings": findings,
    }


def _facts(run: Snapshot) -> dict[str, Any]:
    config, data, final = run.manifest["config"], run.data, run.chosen["final"]
    assert final is not None
    return {
        "model": config.get("model", run.chosen["title"]),
        **final["params"],
        **{name: config.get(name) for name in SHAPING},
        "training data": f"{len(data.train):,} rows ({data.fingerprints['train'][:8]})",
        "test set": f"{len(data.test or ()):,} rows ({data.fingerprints['test'][:8]})",
    }


def _add_changes_of_code(runs: Sequence[Snapshot], facts: list[dict[str, Any]]) -> None:
    """Mark runs whose keys differ although all else is alike: their code or their libraries must."""
    alike: dict[str, list[int]] = {}
    for place, (run, known) in enumerate(zip(runs, facts, strict=True)):
        covered = [known[name] for name in ("model", *SHAPING, "training data", "test set")]
        alike.setdefault(repr([covered, run.manifest["keeps_scores"]]), []).append(place)
    for places in alike.values():
        keys = {place: runs[place].chosen["key"][:8] for place in places}
        for place in places if len(set(keys.values())) > 1 else ():
            facts[place]["code and versions"] = keys[place]


def _tested(run: Snapshot) -> tuple[Gold, Any]:
    """Return the test set's gold answers and the saved model's predictions."""
    gold, final = run.data.test_gold, run.chosen["final"]
    assert gold is not None and final is not None
    return gold, run.fits[final["key"]].validation


def _difference(first: Snapshot, other: Snapshot, scoring: Scoring) -> Estimate:
    predictions = _tested(first)[1], _tested(other)[1]
    gold, pair = on_common_labels(first.data, *predictions, other.data.train_labels, other.data.all_labels)
    return paired_differences(gold.truth, list(map(gold.scorable, pair)), scoring)[-1]


def on_common_labels(
    data: DataSplit, own: Any, other: Any, train_labels: Sequence[Any], all_labels: Sequence[Any]
) -> tuple[Gold, list[Any]]:
    """Code the test set, its own model's predictions and those of a model with other labels by one list."""
    gold = data.test_gold
    assert gold is not None
    if (data.train_labels, data.all_labels) == (tuple(train_labels), tuple(all_labels)):
        return gold, [own, other]
    # Labels match as they are written.
    known = {str(label): label for label in (*all_labels, *data.all_labels)}
    position = {name: code for code, name in enumerate(sorted(known))}
    labels = [known[name] for name in position]
    return data.gold(gold.corpus, labels, data.test_rows), [
        data.task.recode(predictions, np.array([position[str(label)] for label in its_labels]), labels)
        for predictions, its_labels in ((own, data.all_labels), (other, all_labels))
    ]
