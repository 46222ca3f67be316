"""Whatever a run folder says, opening it runs no code and touches nothing outside it."""

import json
import shutil

import pytest

import sensitune
from sensitune.storage.files import read_state, write_state
from sensitune.storage.manifest import MANIFEST_FILE
from tests.commands import attempt


@pytest.fixture
def manifest(run):
    return read_state(run / MANIFEST_FILE)


def test_a_stored_metric_is_not_imported(run, manifest):
    (run / "planted.py").write_text(f"open({str(run / 'ran')!r}, 'w').close()\ndef metric(a, b): return 0")
    manifest["config"]["metric"] = f"{run / 'planted.py'}:metric"
    write_state(run / MANIFEST_FILE, manifest)
    for command in (["report", run], ["compare", run, run]):
        assert "runs no code" in attempt(*command).err
    assert not (run / "ran").exists()


def test_a_key_cannot_name_a_file_outside(run, manifest, tmp_path):
    key = manifest["families"][0]["final"]["key"]
    shutil.copy(run / "fits" / f"{key}.predictions.safetensors", tmp_path)
    for manifest["families"][0]["final"]["key"] in (f"../../{key}", str(tmp_path / key)):
        write_state(run / MANIFEST_FILE, manifest)
        assert "outside itself" in attempt("report", run).err


def test_an_experiments_number_cannot_lead_a_write_outside(run, manifest, tmp_path):
    manifest["families"][0]["curve"]["experiments"][0]["number"] = "1/../../../../planted"
    write_state(run / MANIFEST_FILE, manifest)
    ended = attempt("report", run)
    assert ended.code == 1
    assert "outside itself" in ended.err
    with pytest.raises(sensitune.SensituneError, match="outside itself"):
        sensitune.load(run).save(tmp_path / "deeper" / "copy")
    assert not list(tmp_path.glob("planted*"))


def test_a_model_cannot_borrow_a_file_outside(undisturbed, run, tmp_path):
    step = run / "dataset" / "experiment_1" / "step_01"
    outside = shutil.copy(next(run.glob("fits/*.shared.safetensors")), tmp_path)
    described = json.loads((step / "model.json").read_text())
    (step / "model.json").write_text(json.dumps({**described, "shared": str(outside)}))
    assert "outside" in attempt("predict", step, undisturbed.command[1]).err
    weights = run / "model" / "model.safetensors"
    weights.symlink_to(weights.rename(tmp_path / "weights"))
    assert "outside" in attempt("predict", run / "model", undisturbed.command[1]).err
