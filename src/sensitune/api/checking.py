"""The `check` command: reads files as a run would and reports on them, with no fit."""

from pathlib import Path
from typing import Any

from sensitune.api.analyses import make_config, read_files
from sensitune.data.checks import check, require_trainable, too_few_rows
from sensitune.data.checks.copies import too_many_copies
from sensitune.data.limits import FEWEST_ROWS
from sensitune.study.splits import with_test_set
from sensitune.tasks.data_split import DataSplit


def check_files(train: str | Path, *, test: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """Return the `task`, the `data` as it was read, and the `findings` that a run would show."""
    config = make_config(settings)
    data = DataSplit(*read_files(train, test, config))
    if len(data.source) < FEWEST_ROWS:
        # Too few to train on, but enough to see how a sample of a file is read.
        findings = [too_few_rows(data.source), *data.findings()]
    else:
        require_trainable(data.source)
        data.require_test_is_newer()
        split = data if too_many_copies(data.copies) else with_test_set(data, config.seed)
        findings = [*split.findings(), *check(data.source, data.given_test, data.copies)]
        findings += data.task.gold_findings(split.train_gold, split.test_gold)
    return {"task": data.task.name, "data": data.describe(), "findings": findings}
