"""Plans a search's fits, hands them to an executor and collects what comes back."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, cast

from joblib.parallel import effective_n_jobs, get_active_backend

from sensitune.core.errors import SensituneError
from sensitune.core.trial import Candidate
from sensitune.core.types import Params
from sensitune.models.estimator.stages import chain_place, stage_keys
from sensitune.parallel import make_executor
from sensitune.parallel.resources import usable_cores
from sensitune.sklearn_search.fits import AsInCaller, Outcome, SearchLearner
from sensitune.sklearn_search.results import Outcomes
from sensitune.study.fit import FitAttempt, FitSpec, FitWork, run_chains
from sensitune.study.search import chain_groups, fold_chains, spread
from sensitune.study.strategies import Proposal
from sensitune.tasks.data_split import Fold

# Bytes of held-out predictions that a search keeps for `sensitivity_`. Past it, reading that fits again.
RESPONSE_BUDGET = 1 << 28


def run_fits(
    learner: SearchLearner,
    candidates: list[Params],
    folds: list[Fold],
    *,
    n_jobs: int | None,
    cluster: Any,
    verbose: int = 0,
    response_budget: float = RESPONSE_BUDGET,
) -> Outcomes:
    jobs = _worker_count(n_jobs)
    named = [Candidate("custom", str(number), params, {}) for number, params in enumerate(candidates)]
    groups = chain_groups(_Chaining(learner.estimator).chain_place, named, range(len(named)))
    learner = replace(learner, share=len(groups) < len(candidates))
    reraise = learner.scoring.error_score == "raise"
    observe: Any = learner.observe
    work = AsInCaller(FitWork(cast(Any, learner), observe, record_warnings=False, reraise=reraise))
    if verbose > 0:
        fits = len(folds) * len(candidates)
        print(f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, totalling {fits} fits")
    outcomes: dict[tuple[int, int], Outcome] = {}
    kept = 0
    with make_executor(
        jobs=jobs if jobs > 1 else None,
        threads=False,
        cluster=cluster,
        inner_threads=max(1, usable_cores() // jobs) if jobs > 1 else 1,
    ) as executor:
        chains = spread(fold_chains(list(map(Proposal, named)), groups, folds), executor.workers)
        for chain, step, output in run_chains(executor, work, chains):
            spec, outcome = chains[chain][step], cast(Any, output)
            if isinstance(output, FitAttempt):
                if reraise:
                    raise SensituneError(f"The fit of {spec.candidate.params} was lost: {output.error}.")
                outcome = Outcome(output)
            if scored := outcome.attempt.observed:
                kept += sum(getattr(each, "nbytes", 0) for each in scored.responses.values())
                if kept > response_budget:
                    scored.responses.clear()
            outcomes[spec.place] = outcome
            if verbose > 1:
                print(_progress_line(spec, outcome.attempt, len(folds), with_scores=verbose > 2))
    return [[outcomes[row, column] for column in range(len(folds))] for row in range(len(candidates))]


def _worker_count(n_jobs: int | None) -> int:
    """As in joblib, a search inside one of its workers starts no further processes."""
    if get_active_backend()[0].nesting_level:
        return 1
    jobs = effective_n_jobs(n_jobs)
    return jobs if n_jobs is not None and n_jobs > 0 else min(jobs, usable_cores())


class _Chaining:
    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator

    def chain_place(self, params: Params) -> tuple[Hashable, float]:
        keys = stage_keys(self._estimator, params)
        return chain_place(keys, params) if keys else (object(), 0.0)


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
