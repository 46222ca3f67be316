"""What a study is expected to need: time, disk and memory."""

from pathlib import Path

import pytest

from sensitune.parallel import resources
from sensitune.study import dry_run
from sensitune.study.fit import FitAttempt
from tests.commands import attempt, summary_of
from tests.durability.studies import write_tickets


def test_a_dry_run_counts_fits_judges_the_disk_and_writes_nothing(undisturbed, tmp_path):
    cost = summary_of(*undisturbed.command, "--dry-run", "--out", tmp_path / "run")
    files = {path.stat().st_ino: path.stat().st_size for path in Path(undisturbed.folder).rglob("*.*")}
    assert cost["fits"] == undisturbed.fits
    assert cost["disk_bytes"] == pytest.approx(sum(files.values()), rel=0.3)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "seconds",
    [lambda rows: 60, lambda rows: 5 + rows / 100, lambda rows: rows**2 / 1e4],
    ids=["constant", "linear", "quadratic"],
)
def test_time_is_extrapolated_from_a_part_of_the_data(tmp_path, monkeypatch, seconds):
    tried = []

    def simulated(work, spec, previous):
        tried.append(len(spec.rows))
        return FitAttempt((seconds(len(spec.rows)), 0)), None

    monkeypatch.setattr(dry_run._Metered, "__call__", simulated)
    cost = summary_of("tune", write_tickets(tmp_path, 3200), "--jobs", 1, "--dry-run")
    assert max(tried) <= 2560 / 4
    assert cost["seconds"] == pytest.approx(90 * seconds(2048) + seconds(2560), rel=0.15)


def test_a_dry_run_says_why_no_fit_worked(undisturbed, monkeypatch):
    monkeypatch.setattr(dry_run._Metered, "__call__", lambda *_: (FitAttempt(error="ValueError: no"), None))
    ended = attempt(*undisturbed.command, "--dry-run")
    assert (ended.code, "ValueError: no" in ended.err) == (1, True)


@pytest.mark.parametrize(("memory", "workers"), [(10**9, 3), (10**5, 1)])
def test_a_study_takes_no_more_workers_than_memory_holds(undisturbed, monkeypatch, memory, workers):
    monkeypatch.setattr(resources, "usable_memory", lambda: memory)
    assert summary_of(*undisturbed.command, "--jobs", 3, "--dry-run")["workers"] == workers
