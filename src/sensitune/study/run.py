"""Runs a study: the search, the model of the full set and the learning curve, recorded in a manifest."""

import time
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError, SensituneError
from sensitune.core.summary import Finding
from sensitune.core.trial import Trial
from sensitune.core.types import Params
from sensitune.data.wording import warning
from sensitune.models.family import Progress
from sensitune.storage.fit_cache import FitCache, RunWorkspace
from sensitune.storage.manifest import FamilyRecord, Manifest, trial_record
from sensitune.storage.snapshot import Snapshot, read_manifest
from sensitune.study.config import SECTIONS
from sensitune.study.fit import FitLog, Trainer
from sensitune.study.learning_curve import CurvePlan, fit_full_set, full_fit
from sensitune.study.notation import plain
from sensitune.study.search import CrossValidator, SearchResult
from sensitune.study.study import FamilyPlan, Study
from sensitune.tasks.evaluation import FinalChoice, OutOfFold

# The part of a time budget that the search may take; the rest is for the refit and the curve.
SEARCH_SHARE = {"run": 0.6, "tune": 0.9, "try": 0.9}
# They decide where and for how long a run works, not what it finds.
NOT_RECORDED = ("jobs", "cluster", "time_budget", "max_fields_in_parallel")
# Of the distinct errors or warnings that a finding quotes.
MOST_SHOWN, LONGEST_SHOWN = 3, 240


def run_study(
    study: Study, folder: Path, findings: list[Finding], progress: Progress | None
) -> tuple[Snapshot, Params | None]:
    """Make every fit that the folder lacks, and publish nothing. The caller holds the folder's lock.

    Returns the run and, if it searched, the winner's params as the objects that the user gave.
    """
    run = _Run(study, folder, findings, progress)
    return run.execute(), run.best_params


class _Run:
    def __init__(
        self, study: Study, folder: Path, findings: list[Finding], progress: Progress | None
    ) -> None:
        self.study, self.folder, self.findings, self.progress = study, folder, list(findings), progress
        self.cache, self.log = FitCache(folder, with_scores=study.scoring.reads_scores), FitLog()
        self.started = time.monotonic()
        self.best_params: Params | None = None
        self.earlier: Manifest | None = None
        # A damaged manifest is simply replaced.
        with suppress(SensituneError):
            self.earlier = read_manifest(folder)

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        return OutOfFold(self.study.data.train_gold, [fold.validation for fold in self.study.folds])

    def execute(self) -> Snapshot:
        study, log = self.study, self.log
        (plan,) = study.plans
        family = self._run_family(plan)
        manifest: Manifest = {
            "analysis": study.analysis,
            "config": _recorded_config(study, plan),
            "keeps_scores": study.keeps_scores,
            "own_metric": callable(study.scoring.search.metric),
            "holdout": list(study.data.holdout) if study.data.holdout else None,
            "folds": self.out_of_fold.validation_rows if family["search"] else None,
            "families": [family],
            "chosen": 0,
            "findings": self.findings,
            "fits": {
                "run": len(log.computed) + log.failed,
                "reused": len(log.used - log.computed),
                "failed": log.failed,
            },
            "versions": plan.versions,
        }
        snapshot = Snapshot(self.folder, manifest)
        # What is in memory need not be read back.
        snapshot.data, snapshot.fits = study.data, self.cache
        if family["search"]:
            snapshot.out_of_fold = self.out_of_fold
        return snapshot

    def _deadline(self, share: float = 1.0) -> float | None:
        budget = self.study.config.time_budget
        return None if budget is None else self.started + share * budget

    def _run_family(self, plan: FamilyPlan) -> FamilyRecord:
        family, search = plan.family, None
        record: FamilyRecord = {
            "name": family.name,
            "title": family.title,
            "key": plan.key,
            "search": None,
            "curve": None,
            "final": None,
        }
        plan.workspace = RunWorkspace(self.cache, self.progress)
        with plan.executor() as executor:
            trainer = Trainer(
                plan.key, family.warm_start, lambda: plan.work, executor, self.cache, self.log, self.progress
            )
            if self.study.searches:
                search = self._search(plan, trainer, record)
            if search is None or search.best is not None:
                self._train(plan, trainer, self._final_choice(plan, trainer, search), record)
        self.findings += self._fit_findings(search.trials if search else [], record)
        return record

    def _search(self, plan: FamilyPlan, trainer: Trainer, record: FamilyRecord) -> SearchResult:
        study = self.study
        before = (
            one["search"]
            for one in (self.earlier["families"] if self.earlier else ())
            if one["key"] == plan.key
        )
        chains = [chain for search in before if search for chain in search["chains"]]
        validator = CrossValidator(plan, trainer, study.folds, self._deadline(SEARCH_SHARE[study.analysis]))
        search = validator.search(self.out_of_fold, study.scoring.search, chains)
        if search.best is not None:
            self.best_params = search.trials[search.best].candidate.params
            record["search"] = {
                "strategy": plan.strategy.name,
                "trials": list(map(trial_record, search.trials)),
                "best": search.best,
                "chains": search.chains,
            }
        return search

    def _final_choice(self, plan: FamilyPlan, trainer: Trainer, search: SearchResult | None) -> FinalChoice:
        """Let the task settle the saved model's params and calibration, from cross-validated trials."""
        study, task = self.study, self.study.data.task
        untried = FinalChoice(Trial(plan.first_round[0].candidate, (), "unfinished"))
        if search is None and not task.calibrates:
            return untried
        try:
            validator = CrossValidator(plan, trainer, study.folds, self._deadline())
        except InputError:
            # Too few documents for folds, which a curve can do without.
            return untried
        trials = search.trials if search else [validator.one("Calibrating", untried.trial.candidate.params)]
        winner = trials[search.best or 0 if search else 0]
        if winner.state != "complete":
            return untried
        return task.after_search(
            winner,
            trials,
            self.out_of_fold,
            study.scoring.search,
            lambda params: validator.one("Refining", params),
        )

    def _train(self, plan: FamilyPlan, trainer: Trainer, choice: FinalChoice, record: FamilyRecord) -> None:
        """Fit the saved model and, if the analysis has one, the learning curve."""
        study, deadline, trial = self.study, self._deadline(), choice.trial
        spec = full_fit(study, trial.candidate)
        if study.draws_curve:
            # Without a deadline the full set trains beside the curve. With one it comes first, and a search's
            # winner gets its model even past the deadline: its folds have shown the cost to be bearable.
            if deadline is not None and not fit_full_set(trainer, spec, None if study.searches else deadline):
                return
            record["curve"], findings = CurvePlan(study, plan.family, trial.candidate).run(trainer, deadline)
            self.findings += findings
        final = fit_full_set(trainer, spec)
        assert final is not None
        record["final"] = {
            "params": trial.candidate.described,
            "key": final.key,
            "trial": trial_record(trial) if trial.fits else None,
            "calibration": choice.calibration,
        }

    def _fit_findings(self, trials: list[Trial], record: FamilyRecord) -> list[Finding]:
        """Report, once for all the fits, those that were cut off, failed, warned or did not converge."""
        study, fits, findings = self.study, [self.cache[key] for key in sorted(self.log.used)], []
        cut_off = sum(trial.state == "unfinished" for trial in trials)
        experiments = study.config.dataset.experiments * study.draws_curve
        lacking = experiments - (len(record["curve"]["experiments"]) if record["curve"] else 0)
        missing = [f"{cut_off} of {len(trials)} candidates"] if cut_off else []
        missing += [f"{lacking} of {experiments} experiments"] if lacking else []
        if missing:
            message = f"The time budget ended with {' and '.join(missing)} missing."
            remedy = "Run the same command again: it continues from the finished fits."
            findings.append(warning("time_budget", message, remedy))
        if errors := Counter(str(trial.error) for trial in trials if trial.state == "failed"):
            message = f"{errors.total()} of {len(trials)} candidates failed: {_listed(errors)}"
            remedy = "Correct their values, or take them out of the space."
            findings.append(warning("candidates_failed", message, remedy))
        if unconverged := sum(not fit.converged for fit in fits):
            message = f"{unconverged} of {len(fits)} fits did not converge, so their scores may be off."
            findings.append(
                warning("not_converged", message, "Allow more iterations, or scale the features.")
            )
        if warned := Counter(text for fit in fits for text in fit.warnings):
            message = f"The model gave warnings: {_listed(warned)}"
            findings.append(warning("model_warnings", message, "See whether they bear on the scores."))
        if self.cache.damaged:
            message = f"{self.cache.damaged} stored files were damaged, and their fits were run again."
            findings.append(warning("files_repaired", message, "If it happens again, check the disk."))
        return findings


def _recorded_config(study: Study, plan: FamilyPlan) -> dict[str, Any]:
    """Return the config in TOML's types, with the metric and the space spelled out, so that it repeats."""

    def given(options: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if value is not None}

    config = study.config
    recorded = {name: plain(value) for name, value in config if name not in (*NOT_RECORDED, *SECTIONS)}
    recorded["metric"] = config.metric if isinstance(config.metric, str) else study.scoring.metric.name
    recorded["dataset"] = given(dict(config.dataset))
    recorded["hyperparameters"] = given({**dict(config.hyperparameters), "space": plan.space.written()})
    return given(recorded)


def _listed(messages: Counter[str]) -> str:
    shown = [
        f"{' '.join(text.split())[:LONGEST_SHOWN]} ({count}x)"
        for text, count in messages.most_common(MOST_SHOWN)
    ]
    rest = len(messages) - len(shown)
    return "; ".join(shown) + (f"; and {rest} more." if rest else ".")
