import json
import os
import subprocess
import sys

import pytest

from sensitune.core.errors import InputError, SensituneError
from sensitune.storage.files import PARTIAL_SUFFIX, DamagedFile, write_file
from sensitune.storage.run_dir import LOCK, MARKER, SPARE_MARKER, claim, find_run, require_run

DATA = {"training data": "a", "test data": "b"}
OTHER_DATA = DATA | {"test data": "c"}


def enter(path, fingerprints=DATA):
    with claim(path, fingerprints):
        pass


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path):
    with claim(tmp_path / "runs" / "first", DATA) as folder:
        write_file(folder / "dataset" / "step_00" / "result", "kept")
    return folder


def test_a_run_can_be_moved_and_entered_again(run, tmp_path):
    moved = run.rename(tmp_path / "moved")
    before = contents(moved)
    enter(moved)
    enter(moved, None)
    assert contents(moved) == before
    assert require_run(moved) == find_run(moved) == find_run(moved / "dataset" / "step_00") == moved


@pytest.mark.parametrize("fingerprints", [OTHER_DATA, {"training data": "a"}])
def test_other_data_is_refused_by_name(run, fingerprints):
    before = contents(run)
    with pytest.raises(InputError, match=r"what differs: test data\).*--out"):
        enter(run, fingerprints)
    assert contents(run) == before


def test_a_run_that_stored_nothing_takes_other_data(tmp_path):
    enter(tmp_path)
    enter(tmp_path, OTHER_DATA)
    assert json.loads((tmp_path / MARKER).read_text())["fingerprints"] == OTHER_DATA


@pytest.mark.parametrize("target", [".", "thesis.txt", "thesis.txt/run"])
def test_someone_elses_files_are_never_touched(tmp_path, target):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="--out"):
        enter(tmp_path / target)
    assert contents(tmp_path) == {tmp_path / "thesis.txt": b"mine"}


@pytest.mark.parametrize("look", [require_run, find_run, lambda path: enter(path, None)])
def test_reading_needs_a_run_and_creates_nothing(tmp_path, look):
    with pytest.raises(InputError, match="is not a sensitune run"):
        look(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        look(tmp_path / "absent")
    assert list(tmp_path.iterdir()) == []


def test_a_mistyped_step_is_not_taken_for_its_run(run):
    with pytest.raises(InputError, match="does not exist"):
        find_run(run / "dataset" / "step_99")


@pytest.mark.parametrize("look", [require_run, find_run, enter])
@pytest.mark.parametrize("name", [MARKER, "summary.json"])
def test_a_newer_format_is_refused(run, look, name):
    (run / name).write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"run format 99.*Upgrade"):
        look(run)


@pytest.mark.parametrize("look", [require_run, find_run, enter])
@pytest.mark.parametrize("name", [MARKER, LOCK, "dataset/step_00/result", "fits"])
@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: path.symlink_to("../" * 3 + "elsewhere")])
def test_a_pipe_or_a_link_that_leads_out_is_refused(run, look, name, plant):
    (run / name).unlink(missing_ok=True)
    plant(run / name)
    with pytest.raises(InputError, match="leads outside the run"):
        look(run)


def test_links_to_a_run_and_within_it_are_fine(run, tmp_path):
    (run / "latest").symlink_to("dataset/step_00")
    (tmp_path / "link").symlink_to(run)
    enter(tmp_path / "link")
    assert find_run(tmp_path / "link" / "latest") == run


def test_a_second_process_is_refused_until_the_first_dies(run):
    holder = f"from sensitune.storage.run_dir import claim\nwith claim({str(run)!r}, None): input('held\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        assert first.stdout.readline() == b"held\n"
        with pytest.raises(SensituneError, match="Another sensitune process"):
            enter(run)
        assert require_run(run) == run
        first.kill()
    enter(run)


@pytest.mark.parametrize("left", [[], [LOCK], [LOCK, f".1{PARTIAL_SUFFIX}"], [LOCK, MARKER]])
def test_creation_may_be_cut_short_anywhere(tmp_path, left):
    for name in left:
        (tmp_path / name).touch()
    enter(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {LOCK, MARKER, SPARE_MARKER}
    require_run(tmp_path)


def test_partial_files_are_removed(run):
    before = contents(run)
    (run / "dataset" / "step_00" / f".1{PARTIAL_SUFFIX}").write_text("torn")
    enter(run)
    assert contents(run) == before


@pytest.mark.parametrize("name", [MARKER, SPARE_MARKER])
@pytest.mark.parametrize(
    "damage", [b"", b'{"format": 1, "fin', b"[]", b"\xff\xfe\x00", b'{"format": 1, "fingerprints": {}}']
)
def test_a_damaged_marker_is_repaired_for_the_same_data_only(run, name, damage):
    before = contents(run)
    (run / name).write_bytes(damage)
    require_run(run)
    with pytest.raises(InputError, match="other data"):
        enter(run, OTHER_DATA)
    enter(run)
    assert contents(run) == before


def test_with_both_markers_damaged_the_remedy_works(run):
    before = contents(run)
    for name in (MARKER, SPARE_MARKER):
        (run / name).write_text("")
    with pytest.raises(DamagedFile, match="Delete both"):
        enter(run)
    for name in (MARKER, SPARE_MARKER):
        (run / name).unlink()
    enter(run)
    assert contents(run) == before
