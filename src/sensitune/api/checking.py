"""What was read, and what is wrong with it, with no fit."""

from pathlib import Path
from typing import Any

from sensitune.api.running import read_files, reading_findings
from sensitune.core.summary import Finding
from sensitune.data.checks import check, require_trainable, too_few_rows
from sensitune.data.limits import FEWEST_ROWS
from sensitune.study.sets import Sets
from sensitune.study.settings import Settings, read_config
from sensitune.study.summarising import describe_data


def check_files(
    train: str | Path, *, test: str | Path | None = None, config: str | Path | None = None, **settings: Any
) -> dict[str, Any]:
    """The `check` command: the `task`, the `data` as it was read, and the `findings` that a run shows."""
    chosen = Settings.from_layers(read_config(config), settings)
    sets = Sets(*read_files(Path(train), None if test is None else Path(test), chosen))
    if len(sets.source) < FEWEST_ROWS:
        # Too few to train on, but enough to see how a sample of a file is read.
        findings = [too_few_rows(sets.source), *reading_findings(sets)]
    else:
        require_trainable(sets.source)
        sets.require_test_is_newer()
        findings = _findings(sets.with_test_set(chosen.seed))
    return {"task": sets.source.task, "data": describe_data(sets), "findings": findings}


def _findings(sets: Sets) -> list[Finding]:
    findings = [*reading_findings(sets), *check(sets.source, sets.given_test)]
    if (gold := sets.train_answers.gold) is not None:
        from sensitune.study.extraction.findings import gold_findings

        findings += gold_findings(gold, sets.test_answers.gold)
    return findings
