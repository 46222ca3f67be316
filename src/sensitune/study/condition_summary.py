"""Scores the fits of a run's conditions, and keeps those under which the score is clearly worse."""

from dataclasses import replace

from sensitune.core.predictions import Predictions
from sensitune.core.summary import Condition
from sensitune.data.columns.cells import first_seen_codes
from sensitune.data.units import linked
from sensitune.stats.drops import drops_between_sets, drops_on_same_rows
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import estimate
from sensitune.storage.manifest import ConditionRecord
from sensitune.storage.snapshot import Snapshot
from sensitune.tasks.evaluation import Evaluation


def summarise_conditions(run: Snapshot, evaluation: Evaluation, scoring: Scoring) -> list[Condition]:
    found = (_condition(run, record, evaluation, scoring) for record in run.manifest["conditions"])
    return list(filter(None, found))


def _condition(
    run: Snapshot, record: ConditionRecord, evaluation: Evaluation, scoring: Scoring
) -> Condition | None:
    train, test, rows = evaluation.train, evaluation.test, record["rows"]
    assert test is not None
    fits = [run.fits[key].validation for key in record["keys"]]
    usual_truth, usual = test.truth, test.scorable(evaluation.final.validation)
    if record["kind"] == "time":
        truth, changed = train.truth.take(rows), train.scorable(fits[0], rows)
        drops = drops_between_sets((test.truth, test.scorable(fits[1])), (truth, changed), scoring)
    elif record["kind"] == "group":
        groups, parts, models = record["groups"], record["parts"], list(map(test.scorable, fits))
        assert groups is not None
        assert parts is not None
        usual_truth, usual = test.truth.take(rows), usual.take(rows)
        assert usual_truth.units is not None
        units = linked(*(first_seen_codes(codes.tolist())[0] for codes in (groups, usual_truth.units)))
        truth = replace(usual_truth, units=units)
        # The next part's model has seen the row's group, and has as little data.
        joined, size = Predictions.join(models), len(test.truth)
        changed, control = (joined.take((parts + step) % len(models) * size + rows) for step in (0, 1))
        drops = drops_on_same_rows(truth, control, changed, scoring)
    else:
        truth, changed = test.truth, test.scorable(fits[0])
        drops = drops_on_same_rows(truth, usual, changed, scoring)
    if not drops:
        return None
    return {
        "kind": record["kind"],
        "column": record["columns"][0],
        "other_columns": record["columns"][1:],
        "score": estimate(truth, changed, scoring),
        "otherwise": estimate(usual_truth, usual, scoring),
        "scored": len(rows),
    }
