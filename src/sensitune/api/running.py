"""A prepared study to its result. The Python functions and the commands both come through here."""

import shutil
import tempfile
import weakref
from pathlib import Path

from sensitune.api.publishing import publish
from sensitune.api.result import Result
from sensitune.core.summary import Finding
from sensitune.data.checks import check
from sensitune.data.corpus import Corpus, ReadOptions
from sensitune.data.reading import read_corpus, read_test
from sensitune.storage.run_dir import claim
from sensitune.study.conducting import conduct
from sensitune.study.fitter import Progress
from sensitune.study.model_folders import write_model_folders
from sensitune.study.preparing import Study
from sensitune.study.sets import Sets
from sensitune.study.settings import Settings
from sensitune.study.summarising import summarise


def read_files(train: Path, test: Path | None, settings: Settings) -> tuple[Corpus, Corpus | None]:
    named = {name: getattr(settings, name) for name in ("label", "text", "task", "group", "time", "sheet")}
    options = ReadOptions(**named, ignore=tuple(settings.ignore))
    corpus = read_corpus(train, options)
    return corpus, None if test is None else read_test(test, corpus, options)


def reading_findings(sets: Sets) -> list[Finding]:
    """What reading chose, changed, left out or held out."""
    of_train = list(sets.source.findings)
    of_test = () if sets.given_test is None else sets.given_test.findings
    return [*of_train, *(finding for finding in of_test if finding not in of_train), *sets.findings()]


def carry_out(study: Study, out: Path | None, progress: Progress | None) -> Result:
    """Without `out` the fits live in a temporary folder, for as long as the result does."""
    sets = study.sets
    if out is None or not out.exists():
        # A model that cannot take this data says so before a folder is made for it.
        _ = study.learner
    scratch = None
    if out is None:
        scratch = Scratch()
        out = scratch.path
    findings = [
        *reading_findings(sets),
        *study.model.findings,
        *check(sets.source, sets.given_test),
    ]
    with claim(out, sets.folder_fingerprints) as folder:
        run = conduct(study, folder, findings, progress)
        summary = summarise(run, study.scorings, examples=study.settings.examples)
        if scratch:
            write_model_folders(run, steps=False)
        else:
            publish(run, summary)
    search = run.ledger["search"]
    best = None if search is None else study.candidates[search["best"]]
    return Result(summary, folder.resolve(), trust=True, best_params=best, scratch=scratch)


class Scratch:
    """A temporary folder that goes, without a warning, when nothing refers to it any more."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sensitune-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
