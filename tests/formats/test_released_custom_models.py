"""Users' own models, which earlier releases stored as pickles, open and predict the same."""

import json
import shutil
from pathlib import Path

import pytest

from sensitune.study.study import library_versions
from tests.commands import sensitune
from tests.formats.test_released_runs import approximately

# All on synthetic data. Between them the estimators have each kind of automatic encoding.
RUNS = ["estimator_table", "estimator_categories", "estimator_text", "estimator_text_column", "extractor"]


@pytest.mark.parametrize("name", RUNS)
def test_they_predict_what_they_did(name, tmp_path):
    run = tmp_path / "run"
    shutil.unpack_archive(Path(__file__).parent / "1" / f"{name}.zip", run)
    stored_with = json.loads((run / "summary.json").read_text(encoding="utf-8"))["versions"]
    # The extractor is stored as bytecode, and scikit-learn does not open pickles of its other versions.
    needed = "python" if name == "extractor" else "scikit-learn"
    if library_versions(("scikit-learn",))[needed].split(".")[:2] != stored_with[needed].split(".")[:2]:
        pytest.skip(f"It was stored with {needed} {stored_with[needed]}.")
    sensitune("export", run, tmp_path / "test.jsonl", "--test")
    for folder in ("model", "dataset/experiment_1/step_01"):
        stored = (run / folder / "predictions.jsonl").read_text(encoding="utf-8").splitlines()
        predicted = sensitune("predict", run / folder, tmp_path / "test.jsonl", "--trust")
        assert predicted.lines == approximately(stored)
