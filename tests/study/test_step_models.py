"""A step's model that was too large to store is trained again on demand."""

import pytest

from tests.commands import attempt, sensitune
from tests.durability.studies import write_table, write_tickets


@pytest.mark.parametrize(("family", "write"), [("characters", write_tickets), ("boosting", write_table)])
def test_a_step_predicts_what_it_did_in_the_run(tmp_path, family, write):
    train, run = write(tmp_path), tmp_path / "run"
    sensitune("dataset", train, "--family", family, "--experiments", 2, "--steps", 2, "--out", run)
    files = sorted(run.rglob("*"))
    for step in ("1/step_00", "1/step_02", "1/ladder_3", "2/step_00", "2/ladder_1"):
        folder = run / f"dataset/experiment_{step}"
        assert not (folder / "model.safetensors").exists()
        stored = (folder / "predictions.jsonl").read_text().splitlines()
        assert len(stored) > 30
        assert set(stored) <= set(sensitune("predict", folder, train).out.splitlines())
    assert sorted(run.rglob("*")) == files


def test_a_step_that_the_user_did_not_want_kept_is_not_made(tmp_path):
    train, run = write_tickets(tmp_path), tmp_path / "run"
    sensitune(
        "dataset", train, "--family", "characters", "--steps", 1, "--keep-models", "final", "--out", run
    )
    assert "--keep-models all" in attempt("predict", run / "dataset/experiment_1/step_01", train).err
