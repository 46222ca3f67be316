"""Runs a study and records it in a manifest.

The families are screened and cross-validated. One is chosen, and gets the calibration, the saved model, the
full learning curve and the fits of `conditions.py`. The others get a brief curve.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError, SensituneError
from sensitune.core.summary import Finding
from sensitune.core.trial import Trial
from sensitune.core.types import Params
from sensitune.data.wording import warning
from sensitune.models.family import Progress
from sensitune.parallel import Executor
from sensitune.storage.fit_cache import FitCache, RunWorkspace, digest
from sensitune.storage.manifest import (
    ConditionRecord,
    FamilyRecord,
    Manifest,
    SampleRecord,
    family_record,
    trial_record,
)
from sensitune.storage.snapshot import Snapshot, read_manifest
from sensitune.study.conditions import measure_conditions
from sensitune.study.config import SECTIONS
from sensitune.study.families import Entry
from sensitune.study.fit import FitLog, FitWork, Trainer
from sensitune.study.learning_curve import CurvePlan, fit_full_set, full_fit
from sensitune.study.notation import plain
from sensitune.study.screening import FEWEST_ROWS_TO_SCREEN, Screening
from sensitune.study.search import CrossValidator
from sensitune.study.space import Space, read_space
from sensitune.study.study import FamilyPlan, Study, is_tuning
from sensitune.tasks.evaluation import FinalChoice, OutOfFold

# The part of a time budget that the search may take; the rest is for the refit and the curve.
SEARCH_SHARE = {"run": 0.6, "tune": 0.9, "try": 0.9, "dataset": 0.3}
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


@dataclass
class _Contender:
    """A family in a run, with what has been found of it so far."""

    plan: FamilyPlan
    record: FamilyRecord
    trials: list[Trial] = field(default_factory=list)
    # Its best complete trial.
    winner: Trial | None = None


class _Run:
    def __init__(
        self, study: Study, folder: Path, findings: list[Finding], progress: Progress | None
    ) -> None:
        self.study, self.folder, self.findings, self.progress = study, folder, list(findings), progress
        self.cache, self.log = FitCache(folder, with_scores=study.scoring.reads_scores), FitLog()
        self.started = time.monotonic()
        self.best_params: Params | None = None
        self.conditions: list[ConditionRecord] = []
        self.earlier: Manifest | None = None
        # A damaged manifest is simply replaced.
        with suppress(SensituneError):
            self.earlier = read_manifest(folder)
        # One executor for the families that run on threads, and one for the others.
        self._executors: dict[bool, Executor] = {}
        self._open = ExitStack()

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        return OutOfFold(self.study.data.train_gold, [fold.validation for fold in self.study.folds])

    def execute(self) -> Snapshot:
        """Screen, search, choose and train, in that order, and return the record of it all."""
        study, contenders = self.study, list(map(self._contender, self.study.plans))
        with self._open:
            sample = self._screen(contenders)
            running = [one for one in contenders if not one.record["skipped"]]
            if study.searches or len(running) > 1:
                for number, contender in enumerate(running, 1):
                    # Each family may take an equal part of the search's time, and what the earlier ones left.
                    deadline = self._deadline(SEARCH_SHARE[study.analysis] * number / len(running))
                    self._cross_validate(
                        contender, deadline, may_fail=number > 1 and not contender.plan.named
                    )
            chosen = self._choose(running)
            if chosen.winner or not study.searches:
                self._train(chosen, self._final_choice(chosen))
            for other in running:
                if other is not chosen and other.winner:
                    self._train(other, FinalChoice(other.winner), brief=True)
                elif other is not chosen:
                    other.record["skipped"] = other.record["skipped"] or "The time budget ended first."
        if chosen.winner and study.searches:
            self.best_params = chosen.winner.candidate.params
        self.findings += self._fit_findings([trial for one in running for trial in one.trials], chosen.record)
        return self._snapshot(contenders, chosen, sample)

    def _snapshot(
        self, contenders: list[_Contender], chosen: _Contender, sample: SampleRecord | None
    ) -> Snapshot:
        study, log, final = self.study, self.log, chosen.record["final"]
        has_folds = any(one.winner for one in contenders) or bool(final and final["trial"])
        manifest: Manifest = {
            "analysis": study.analysis,
            "config": _recorded_config(study),
            "keeps_scores": study.keeps_scores,
            "own_metric": callable(study.scoring.search.metric) and not isinstance(study.config.metric, str),
            "holdout": list(study.data.holdout) if study.data.holdout else None,
            "left_out": study.data.left_out,
            "folds": self.out_of_fold.validation_rows if has_folds else None,
            "sample": sample,
            "families": [*(one.record for one in contenders), *map(_skipped_record, study.skipped)],
            "chosen": [one is chosen for one in contenders].index(True),
            "conditions": self.conditions,
            "findings": self.findings,
            "fits": {
                "run": len(log.computed) + log.failed,
                "reused": len(log.used.keys() - log.computed),
                "failed": log.failed,
            },
            "versions": {name: version for one in contenders for name, version in one.plan.versions.items()},
        }
        snapshot = Snapshot(self.folder, manifest)
        # What is in memory need not be read back.
        snapshot.data, snapshot.fits = study.data, self.cache
        if has_folds:
            snapshot.out_of_fold = self.out_of_fold
        return snapshot

    def _contender(self, plan: FamilyPlan) -> _Contender:
        """Start a family's record, and give its plan a workspace in the run folder."""
        family, plan.workspace = plan.family, RunWorkspace(self.cache, self.progress)
        record = family_record(
            family.name, family.title, family.phrase, plan.key, stores_steps=self.study.stores_steps(family)
        )
        return _Contender(plan, record)

    def _deadline(self, share: float = 1.0) -> float | None:
        budget = self.study.config.time_budget
        return None if budget is None else self.started + share * budget

    def _trainer(
        self, plan: FamilyPlan, key: str | None = None, work: Callable[[], FitWork] | None = None
    ) -> Trainer:
        """Return the family's trainer for the training set, or for other data with its own cache `key`."""
        family, threads = plan.family, plan.family.thread_safe
        if threads not in self._executors:
            self._executors[threads] = self._open.enter_context(plan.executor())
        executor, work = self._executors[threads], work or (lambda: plan.work)
        return Trainer(
            key or plan.key,
            family.warm_start,
            work,
            executor,
            self.cache,
            self.log,
            self.progress,
            family.name,
        )

    def _screen(self, contenders: list[_Contender]) -> SampleRecord | None:
        """Skip the families that a sample shows to be hopeless, and those for which the data is too large.

        The cheapest family is the yardstick for the others, and stays, as do those that the user named.
        """
        train = self.study.data.train
        limits = {one.plan: one.plan.family.size_limit(train) for one in contenders[1:] if not one.plan.named}
        if not any(limits.values()) and (not limits or len(train) < FEWEST_ROWS_TO_SCREEN):
            return None
        screening = Screening(self.study)
        for one in contenders:
            one.record["screened"] = screening.screen(one.plan, partial(self._trainer, one.plan))
        hopeless = screening.hopeless([one.record["name"] for one in contenders if not limits.get(one.plan)])
        for one in contenders:
            if limit := limits.get(one.plan):
                one.record["skipped"] = f"By default it is tried on up to {limit}."
                one.record["estimated_seconds"] = one.plan.family.estimated_seconds(train)
            elif one.plan in limits and one.record["name"] in hopeless:
                one.record["skipped"] = "It was clearly behind on a sample, and not catching up."
        return screening.record()

    def _cross_validate(self, contender: _Contender, deadline: float | None, *, may_fail: bool) -> None:
        """Cross-validate the family's candidates and set its winner. `dataset` and `try` have only one."""
        study, plan, record = self.study, contender.plan, contender.record
        earlier = (
            one["search"] for one in (self.earlier or {"families": []})["families"] if one["key"] == plan.key
        )
        chains = [chain for search in earlier if search for chain in search["chains"]]
        title = ("Tuning" if is_tuning(study.analysis) else "Cross-validating") + (
            f" {plan.family.phrase}" * (len(study.plans) > 1)
        )
        validator = CrossValidator(plan, self._trainer(plan), study.folds, deadline, title)
        try:
            search = validator.search(self.out_of_fold, study.scoring.search, chains)
        except InputError as error:
            if not may_fail:
                raise
            record["skipped"] = f"It failed. {' '.join(str(error).split())[:LONGEST_SHOWN]}"
            return
        contender.trials = search.trials
        if search.best is None:
            return
        contender.winner = search.trials[search.best]
        if study.searches:
            record["search"] = {
                "strategy": plan.strategy.name,
                "trials": list(map(trial_record, search.trials)),
                "best": search.best,
                "chains": search.chains,
                "history": search.history,
            }

    def _choose(self, running: list[_Contender]) -> _Contender:
        """Return the cheapest family that no other clearly beats out of fold. The test set has no say."""
        scored = [one for one in running if one.winner]
        if len(scored) < 2:
            return (scored or running)[0]
        winners, searches = [one.winner for one in scored if one.winner], [one.trials for one in scored]
        return scored[self.out_of_fold.compare(winners, searches, self.study.scoring.search).choose()]

    def _final_choice(self, chosen: _Contender) -> FinalChoice:
        """Let the task settle the saved model's params and calibration, from cross-validated trials."""
        study, plan, task = self.study, chosen.plan, self.study.data.task
        uncalibrated = FinalChoice(chosen.winner or Trial(plan.first_round[0].candidate, (), "unfinished"))
        if not task.calibrates:
            return uncalibrated
        # A large run's fits hold no class scores, so the winner's folds are fitted again with theirs.
        refits = not study.keeps_scores and not task.has_spans
        scored = (digest(plan.key, "scores"), lambda: plan.scored_work) if refits else ()
        deadline = self._deadline(1.0 if chosen.winner else SEARCH_SHARE[study.analysis])
        try:
            validator = CrossValidator(plan, self._trainer(plan, *scored), study.folds, deadline)
        except InputError:
            # Too few documents for folds, which a curve can do without.
            return uncalibrated
        winner = chosen.winner
        if winner is None or refits:
            winner = validator.one("Calibrating", uncalibrated.trial.candidate.params)
        if winner.state != "complete":
            return uncalibrated
        winner, cross_validate = self.cache.scored_trial(winner), partial(validator.one, "Refining")
        choice = task.after_search(
            winner, chosen.trials, self.out_of_fold, study.scoring.search, cross_validate
        )
        return FinalChoice(chosen.winner or winner, choice.calibration, winner) if refits else choice

    def _train(self, contender: _Contender, choice: FinalChoice, *, brief: bool = False) -> None:
        """Fit the family on the full set, on the learning curve if there is one, and under the conditions.

        `brief` is for a family that was not chosen: it gets a short curve, no saved model and no conditions.
        """
        study, plan, record, deadline = self.study, contender.plan, contender.record, self._deadline()
        trainer, trial = self._trainer(plan), choice.trial
        spec = full_fit(study, trial.candidate, keep=not brief)
        # Without a deadline the full set trains beside the curve. With one it comes first, and a search's
        # winner gets its model even past the deadline: its folds have shown the cost to be bearable.
        must_finish = study.searches and not brief
        if deadline is not None and not fit_full_set(trainer, spec, None if must_finish else deadline):
            return
        if study.draws_curve:
            curve = CurvePlan(study, plan.family, trial.candidate, brief=brief)
            key = digest(plan.key, study.data.read_fingerprints)
            rotated = self._trainer(plan, key, lambda: plan.rotated_work)
            record["curve"], findings = curve.run(trainer, rotated, deadline)
            self.findings += [] if brief else findings
        # If the full set was trained above, this only reads it from the cache.
        final = fit_full_set(trainer, spec)
        assert final is not None
        record["final"] = {
            "params": trial.candidate.described,
            "key": final.key,
            "trial": trial_record(trial) if trial.fits else None,
            "calibration": choice.calibration,
            "rescored": trial_record(choice.rescored) if choice.rescored else None,
        }
        if not brief:
            self.conditions, findings = measure_conditions(
                plan, trial.candidate, partial(self._trainer, plan), deadline
            )
            self.findings += findings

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
        for family in (plan.family for plan in study.plans):
            own = [self.cache[key] for key, name in self.log.used.items() if name == family.name]
            if unconverged := sum(not fit.converged for fit in own):
                message = (
                    f"{unconverged} of {len(own)} fits of {family.phrase} did not converge, so their scores "
                    "may be off."
                )
                findings.append(warning("not_converged", message, family.convergence_remedy))
        if warned := Counter(text for fit in fits for text in fit.warnings):
            message = f"The model gave warnings: {_listed(warned)}"
            findings.append(warning("model_warnings", message, "See whether they bear on the scores."))
        if self.cache.damaged:
            message = f"{self.cache.damaged} stored files were damaged, and their fits were run again."
            findings.append(warning("files_repaired", message, "If it happens again, check the disk."))
        return findings


def _skipped_record(entry: Entry) -> FamilyRecord:
    family = entry.family
    record = family_record(family.name, family.phrase, family.phrase, "", stores_steps=False)
    return {**record, "skipped": entry.skipped}


def _recorded_config(study: Study) -> dict[str, Any]:
    """Return the config in TOML's types, with the metric and the space spelled out, so that it repeats."""

    def given(options: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if value is not None}

    config, (plan, *others) = study.config, study.plans
    recorded = {
        name: plain(value) for name, value in config if name not in (*NOT_RECORDED, *SECTIONS, "fit_params")
    }
    recorded["metric"] = config.metric if isinstance(config.metric, str) else study.scoring.metric.name
    if study.scoring.positive is not None:
        recorded["positive"] = plain(study.scoring.positive)
    if config.fit_params:
        # Arrays and the like go by their type, as a model goes by its description.
        recorded["fit_params"] = {
            name: value if isinstance(value, str | int | float) else type(value).__name__
            for name, value in config.fit_params.items()
        }
    recorded["dataset"] = given(dict(config.dataset))
    space = config.hyperparameters.space
    if not others and not study.skipped:
        space = plan.space.written()
        recorded["family"] = None if config.model is not None else [plan.family.name]
    elif space is not None:
        space = Space(plan.family, read_space(space)).written()
    recorded["hyperparameters"] = given({**dict(config.hyperparameters), "space": space})
    return given(recorded)


def _listed(messages: Counter[str]) -> str:
    shown = [
        f"{' '.join(text.split())[:LONGEST_SHOWN]} ({count}x)"
        for text, count in messages.most_common(MOST_SHOWN)
    ]
    rest = len(messages) - len(shown)
    return "; ".join(shown) + (f"; and {rest} more." if rest else ".")
