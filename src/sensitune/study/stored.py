"""A run as its folder holds it. Opening one executes no code from it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

from sensitune.core.errors import InputError
from sensitune.data.storing import corpus_from_state, corpus_state
from sensitune.storage.files import read_state, write_file, write_state
from sensitune.storage.run_dir import require_run
from sensitune.study.ledger import LEDGER_FILE, Ledger
from sensitune.study.plan import Fold
from sensitune.study.scoring import Scorings
from sensitune.study.sets import Sets
from sensitune.study.settings import Settings
from sensitune.study.store import FitStore

DATA_FILE = "data/read.safetensors"


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    ledger: Ledger
    sets: Sets
    store: FitStore

    @classmethod
    def open(cls, folder: Path) -> Self:
        ledger = read_ledger(folder)
        try:
            data = read_state(folder / DATA_FILE)
        except FileNotFoundError:
            raise InputError(
                f"{folder / DATA_FILE} is missing. Repeat the command that made the run."
            ) from None
        test = None if data["test"] is None else corpus_from_state(data["test"])
        division = None if ledger["division"] is None else Fold(*ledger["division"])
        sets = Sets(corpus_from_state(data["train"]), test, division)
        return cls(folder, ledger, sets, FitStore(folder, with_scores=True))

    def scorings(self, changes: dict[str, Any]) -> tuple[Settings, Scorings]:
        """The run's settings with `changes` to those of the statistics, such as another metric."""
        stored = self.ledger["settings"]
        metric = stored.get("metric")
        # "module:name" would be imported.
        if (self.ledger["own_metric"] or ":" in str(metric)) and changes.get("metric") is None:
            raise InputError(
                f"{self.folder} was scored by your own function, {metric}, and "
                "opening a run runs no code. Name a metric with --metric."
            )
        if changes.get("metric") not in (None, metric):
            # A target is a score on the metric that it was given for.
            stored = {**stored, "dataset": {**stored["dataset"], "target": None}}
        settings = Settings.from_layers(stored, changes)
        scorings = Scorings.of(settings, self.sets)
        if scorings.reads_scores and not self.ledger["keeps_scores"]:
            raise InputError(
                f"{scorings.metric.name} needs class scores, which a run this large stores only on request. "
                f"Repeat the run with --metric {scorings.metric.name}."
            )
        self.store.with_scores = scorings.reads_scores
        return settings, scorings

    def write(self) -> None:
        """Store the data and the ledger. The fits are stored as they end."""
        sets = self.sets
        test = None if sets.given_test is None else corpus_state(sets.given_test)
        write_state(self.folder / DATA_FILE, {"train": corpus_state(sets.source), "test": test})
        write_state(self.folder / LEDGER_FILE, dict(self.ledger))

    def copy_to(self, folder: Path) -> Self:
        """The caller holds the lock of `folder`."""
        if not folder.samefile(self.folder):
            for file in self.store.folder.glob("[!.]*"):
                write_file(folder / file.relative_to(self.folder), file.read_bytes())
        copy = replace(self, folder=folder, store=FitStore(folder, with_scores=False))
        copy.write()
        return copy


def read_ledger(folder: Path) -> Ledger:
    require_run(folder)
    if not (folder / LEDGER_FILE).exists():
        raise InputError(f"The run in {folder} has not finished. Repeat its command to continue it.")
    return cast(Ledger, read_state(folder / LEDGER_FILE))
