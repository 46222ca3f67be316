"""Kills, Ctrl-C and budgets."""

import os
import signal
import time
from pathlib import Path

import pytest

from sensitune.storage.files import PARTIAL_SUFFIX
from tests.commands import codes, statistics, summary_of
from tests.durability.models import FATAL, STUCK
from tests.durability.processes import finish, fit_files, published, start, stored_fits
from tests.durability.studies import MOODY, write_table, write_tickets
from tests.parallel.loopback import is_dead, wait_until


def count_files(folder):
    return sum(len(names) for _, _, names in os.walk(folder))


@pytest.mark.parametrize("share", [0, 0.1, 0.2, 0.7])
def test_a_killed_run_ends_as_an_undisturbed_one(undisturbed, tmp_path, share):
    command, files = [*undisturbed.command, "--out", tmp_path], share * count_files(undisturbed.folder)
    with start(*command) as process:
        while count_files(tmp_path) <= files and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    finished = fit_files(tmp_path)
    summary = summary_of(*command)
    assert statistics(summary) == undisturbed.statistics
    assert published(tmp_path) == published(undisturbed.folder)
    assert finished.items() <= fit_files(tmp_path).items()
    assert summary["fits"]["run"] + summary["fits"]["reused"] == undisturbed.fits
    assert not list(tmp_path.rglob(f"*{PARTIAL_SUFFIX}"))


def interrupt(process):
    process.send_signal(signal.SIGINT)
    ended = finish(process)
    assert ended.code == 130
    assert "repeat the same command" in ended.err
    assert "Traceback" not in ended.err


def test_ctrl_c_amid_threads(tmp_path):
    run = tmp_path / "run"
    process = start("dataset", write_tickets(tmp_path), "--experiments", 500, "--out", run)
    wait_until(lambda: stored_fits(run))
    interrupt(process)
    assert not (run / "summary.json").exists()


def test_ctrl_c_ends_a_stuck_fit_and_keeps_the_finished_ones(tmp_path):
    command = ["tune", write_table(tmp_path), *MOODY, "--folds", 3, "--jobs", 1, "--out", tmp_path / "run"]
    earlier = set(Path().glob("stuck-*"))
    process = start(*command, "--param", f"depth=2,{STUCK}")
    [stuck] = wait_until(lambda: set(Path().glob("stuck-*")) - earlier)
    finished = len(wait_until(lambda: stored_fits(tmp_path / "run")))
    interrupt(process)
    wait_until(lambda: is_dead(int(stuck.name.removeprefix("stuck-"))))
    assert summary_of(*command, "--param", "depth=2,3")["fits"]["reused"] >= finished


def test_stuck_and_fatal_candidates_fail_alone(tmp_path):
    options = [
        "--param",
        f"depth=2,{STUCK},{FATAL}",
        "--folds",
        2,
        "--fit-timeout",
        5,
        "--out",
        tmp_path / "run",
    ]
    summary = summary_of("tune", write_table(tmp_path), *MOODY, *options)
    errors = {each["params"]["depth"]: each["error"] for each in summary["hyperparameters"]["candidates"]}
    assert errors == {
        2: None,
        STUCK: "it ran past the time limit of 5 s",
        FATAL: "its process exited with code 7",
    }
    assert summary["hyperparameters"]["best"]["params"] == {"depth": 2}
    assert summary["fits"]["failed"] == 4
    assert "candidates_failed" in codes(summary)


def test_a_time_budget_does_not_wait_for_the_first_fit_of_a_curve(tmp_path):
    options = ["--param", f"depth={STUCK}", "--time-budget", 0.2, "--out", tmp_path / "run"]
    summary = summary_of("dataset", write_table(tmp_path), *MOODY, *options)
    assert any("5 of 5 experiments missing" in finding["message"] for finding in summary["findings"])


def test_a_time_budget_reports_what_is_complete(tmp_path):
    command = ["tune", write_table(tmp_path), *MOODY, "--folds", 2, "--jobs", 1, "--out", tmp_path / "run"]
    # Stored beforehand, so that the verdict does not depend on this machine's speed.
    alone = summary_of(*command, "--param", "depth=2")["hyperparameters"]["candidates"][0]
    summary = summary_of(*command, "--param", f"depth=2,{STUCK}", "--time-budget", 0.5)
    ranked = [each for each in summary["hyperparameters"]["candidates"] if each["rank"]]
    assert [(each["params"], each["score"]) for each in ranked] == [(alone["params"], alone["score"])]
    assert "time_budget" in codes(summary)
    assert (tmp_path / "run" / "report.html").exists()


def test_a_run_cut_short_by_its_budget_can_be_completed(undisturbed, tmp_path):
    command = [*undisturbed.command, "--out", tmp_path]
    assert "time_budget" in codes(summary_of(*command, "--time-budget", 1e-6))
    assert statistics(summary_of(*command)) == undisturbed.statistics
