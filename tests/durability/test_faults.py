"""A full disk, a read-only folder, damaged files and a second process."""

import pytest

from sensitune.storage.files import PARTIAL_SUFFIX
from sensitune.storage.run_dir import claim
from tests.commands import attempt, sensitune, statistics, summary_of
from tests.durability.processes import (
    finish,
    fit_files,
    obeying_permissions,
    published,
    start,
    stored_fits,
    with_files_up_to,
)


def assert_explained(ended, *words):
    assert ended.code == 1
    assert all(word in " ".join(ended.err.split()) for word in words), ended.err
    assert "Traceback" not in ended.err


def test_a_full_disk_keeps_finished_fits(undisturbed, tmp_path):
    command = [*undisturbed.command, "--out", tmp_path]
    room = max(path.stat().st_size for path in stored_fits(undisturbed.folder))
    assert_explained(finish(start(*command, restriction=with_files_up_to(room))), "Free some space")
    assert not list(tmp_path.rglob(f"*{PARTIAL_SUFFIX}"))
    finished = fit_files(tmp_path)
    summary = summary_of(*command)
    assert finished.items() <= fit_files(tmp_path).items()
    assert summary["fits"]["reused"] > 0
    assert statistics(summary) == undisturbed.statistics


def test_a_read_only_folder_refuses_writing_and_still_predicts(undisturbed, run):
    for path in [run, *run.rglob("*")]:
        path.chmod(0o555)
    ended = finish(start(*undisturbed.command, "--out", run, restriction=obeying_permissions))
    assert_explained(ended, "Permission denied", "Make the folder writable")
    predict = ["predict", run, undisturbed.command[1]]
    assert finish(start(*predict, restriction=obeying_permissions)).lines == sensitune(*predict).lines


def test_a_second_process_is_turned_away(undisturbed, run):
    with claim(run, None):
        assert_explained(attempt(*undisturbed.command, "--out", run), "Another sensitune process")
    assert summary_of(*undisturbed.command, "--out", run)["fits"]["run"] == 0


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_truncated_fit_is_named_by_report_and_redone_by_the_run(undisturbed, run):
    damaged = stored_fits(run)[0]
    cut_short(damaged)
    assert_explained(attempt("report", run), "is damaged", "Repeat the command")
    summary = summary_of(*undisturbed.command, "--out", run)
    assert 1 <= summary["fits"]["run"] < undisturbed.fits / 2
    assert statistics(summary) == undisturbed.statistics


def altered(path):
    content = bytearray(path.read_bytes() or b"?")
    content[len(content) // 2] ^= 0x80
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_short, altered, lambda path: path.unlink()])
def test_every_kind_of_file_is_repaired_and_breaks_no_reader(undisturbed, run, damage):
    step = run / "dataset" / "experiment_1" / "step_01"
    predict = ["predict", step, undisturbed.command[1]]
    expected = sensitune(*predict).lines
    kinds = {}
    for path in sorted(run.rglob("*.*")):
        derived = path.suffix in (".csv", ".html", ".jsonl", ".toml")
        kinds.setdefault(
            "derived" if derived else path.suffixes[0] if path.parent.name == "fits" else path.name, []
        ).append(path)
    for kind, paths in kinds.items():
        for path in paths:
            damage(path)
        ended = attempt(*predict)
        assert ended.lines == expected if ended.code == 0 else "Error: " in ended.err, kind
        assert statistics(summary_of(*undisturbed.command, "--out", run)) == undisturbed.statistics, kind
        assert published(run) == published(undisturbed.folder), kind
    assert sensitune(*predict).lines == expected
