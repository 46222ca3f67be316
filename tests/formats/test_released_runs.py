"""Every release opens the run folders of every earlier one."""

import json
import shutil
from pathlib import Path

import pytest

import sensitune as library
from benchmarks.synthetic import TASKS
from tests.commands import sensitune, summary_of

RELEASED = [1]


@pytest.fixture(params=[f"{number}/{task}" for number in RELEASED for task in TASKS])
def run(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / f"{request.param}.zip", tmp_path / "run")
    return tmp_path / "run"


def plain_scores(summary):
    """Intervals may improve between releases. The scores are facts about the stored predictions."""
    scored = [*summary["hyperparameters"]["candidates"], *summary["dataset"]["steps"]]
    return [summary["test"][summary["metric"]]["value"], *(each["score"]["value"] for each in scored)]


def approximately(lines):
    return [json.loads(line, parse_float=lambda text: pytest.approx(float(text), 1e-4)) for line in lines]


def test_it_loads_and_its_report_is_made_again(run):
    stored = library.load(run)
    assert len(stored.frame("hyperparameters")) == 2
    assert stored.plot().data
    assert "Cross-validated" in repr(stored) and "more data" in repr(stored).lower()
    assert plain_scores(summary_of("report", run)) == pytest.approx(plain_scores(stored.summary))
    assert (run / "report.html").exists()


@pytest.mark.parametrize("folder", ["model", "dataset/experiment_1/step_01"])
def test_its_models_predict_what_they_did(run, folder, tmp_path):
    sensitune("export", run, tmp_path / "test.jsonl", "--test")
    stored = (run / folder / "predictions.jsonl").read_text(encoding="utf-8").splitlines()
    assert sensitune("predict", run / folder, tmp_path / "test.jsonl").lines == approximately(stored)
