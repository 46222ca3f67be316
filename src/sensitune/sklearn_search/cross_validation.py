"""Fits and scores a search's candidates on its folds, with sensitune's fit loop."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from joblib.parallel import effective_n_jobs, get_active_backend
from sklearn import get_config

from sensitune.core.errors import SensituneError
from sensitune.core.trial import Candidate
from sensitune.core.types import Params, Rows
from sensitune.models.estimator.fit_params import for_rows, take_rows
from sensitune.models.estimator.learner import EstimatorFit, EstimatorLearner
from sensitune.models.estimator.pipelines import chain_position, step_keys
from sensitune.parallel import make_executor, usable_cores
from sensitune.sklearn_search.scorers import Scorers
from sensitune.study.fit import FitAttempt, FitSpec, FitWork, run_chains
from sensitune.study.search import chain_groups, fold_chains, spread
from sensitune.study.strategies import Proposal
from sensitune.tasks.data_split import Fold

# Bytes of held-out predictions that a search keeps for `sensitivity_`. Past it, reading that fits again.
RESPONSE_BUDGET = 1 << 28
# One row for each candidate, one column for each fold. What each observed is a `FoldScores`.
Attempts = list[list[FitAttempt]]


@dataclass(frozen=True)
class FoldScores:
    test: Any
    train: Any
    seconds: float
    # What the estimator's methods returned to the scorers for the held-out rows, by their names.
    responses: dict[str, Any]
    classes: Any


@dataclass(frozen=True)
class FoldScorer:
    """Scores a fit in its worker."""

    scorers: Scorers
    # Each scorer's keyword arguments. Those with an entry for each row are `RowValues`.
    params: dict[str, Params]
    train_scores: bool = False

    def __call__(self, fit: EstimatorFit, spec: FitSpec) -> FoldScores:
        assert spec.validation is not None
        with fit.learner.environment():
            started = time.perf_counter()
            test, responses = self._score(fit, spec.validation)
            seconds = time.perf_counter() - started
            train = self._score(fit, spec.rows)[0] if self.train_scores else None
        return FoldScores(test, train, seconds, responses, getattr(fit.estimator, "classes_", None))

    def _score(self, fit: EstimatorFit, rows: Rows) -> tuple[Any, dict[str, Any]]:
        params = {name: for_rows(each, rows) for name, each in self.params.items()}
        routed = get_config()["enable_metadata_routing"] and any(params.values())
        y = take_rows(fit.learner.y, rows)
        if self.scorers.only_read_responses and not routed:
            # A step that cannot transform these rows fails again below, as a failure of scoring.
            with suppress(*(() if self.scorers.error_score == "raise" else (Exception,))):
                return self.scorers.scores(*fit.after_shared_steps(rows), y, params)
        return self.scorers.scores(fit.estimator, fit.inputs(rows), y, params)


@dataclass(frozen=True)
class CrossValidation:
    learner: EstimatorLearner
    candidates: list[Candidate]
    folds: list[Fold]
    n_jobs: int | None
    cluster: Any

    def run(self, scorer: FoldScorer, *, verbose: int = 0, keep_all_responses: bool = False) -> Attempts:
        candidates, folds, jobs = self.candidates, self.folds, _worker_count(self.n_jobs)
        estimator, reraise = self.learner.estimator, scorer.scorers.error_score == "raise"
        groups = chain_groups(
            lambda params: chain_position(step_keys(estimator, params)), candidates, range(len(candidates))
        )
        work = FitWork(
            replace(self.learner, share_steps=len(groups) < len(candidates)), scorer, True, reraise
        )
        if verbose > 0:
            total = f"totalling {len(folds) * len(candidates)} fits"
            print(f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, {total}")
        attempts, kept = {}, 0
        with make_executor(
            jobs=jobs if jobs > 1 else None,
            threads=False,
            cluster=self.cluster,
            inner_threads=max(1, usable_cores() // jobs) if jobs > 1 else None,
        ) as executor:
            chains = spread(fold_chains(list(map(Proposal, candidates)), groups, folds), executor.workers)
            for chain, step, attempt in run_chains(executor, work, chains):
                spec = chains[chain][step]
                if attempt.lost and reraise:
                    raise SensituneError(f"The fit of {spec.candidate.params} was lost: {attempt.error}.")
                if scored := attempt.observed:
                    kept += sum(getattr(each, "nbytes", 0) for each in scored.responses.values())
                    if kept > RESPONSE_BUDGET and not keep_all_responses:
                        scored.responses.clear()
                attempts[spec.place] = attempt
                if verbose > 1:
                    print(_progress_line(spec, attempt, len(folds), with_scores=verbose > 2))
        return [[attempts[row, column] for column in range(len(folds))] for row in range(len(candidates))]


@dataclass(frozen=True)
class FinishedSearch:
    """What `sensitivity_` is computed from."""

    cross_validation: CrossValidation
    scorer: FoldScorer
    attempts: Attempts
    groups: Any
    # The metric that chose the winner: its name in `cv_results_`, and the `scoring` behind it.
    metric: str
    scoring: Any
    best: int | None


def _worker_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does: a search inside one of its workers starts no further processes."""
    if get_active_backend()[0].nesting_level:
        return 1
    jobs = effective_n_jobs(n_jobs)
    return jobs if n_jobs is not None and n_jobs > 0 else min(jobs, usable_cores())


def _progress_line(spec: FitSpec, attempt: FitAttempt, folds: int, *, with_scores: bool) -> str:
    parts = [", ".join(f"{name}={value}" for name, value in sorted(spec.candidate.params.items()))]
    if attempt.error is not None:
        parts.append(f"failed: {attempt.error}")
    elif with_scores:
        test, train = attempt.observed.test, attempt.observed.train
        for name, score in (test if isinstance(test, dict) else {"score": test}).items():
            trained = train[name] if isinstance(train, dict) else train
            both = f"{score:.3f}" if trained is None else f"(train={trained:.3f}, test={score:.3f})"
            parts.append(f"{name}={both}")
    return f"[CV {spec.place[1] + 1}/{folds}] END {'; '.join(parts)}; fit time={attempt.fit_seconds:.1f}s"
