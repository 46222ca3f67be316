"""Estimates a study's time and disk space from a sample of its fits, on growing shares of the data."""

import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sensitune.core.errors import SensituneError
from sensitune.core.types import Array, Rows
from sensitune.models.family import Fit
from sensitune.parallel import Executor
from sensitune.study.fit import Chain, FitAttempt, FitSpec, FitWork, run_chains
from sensitune.study.learning_curve import CurvePlan, full_fit
from sensitune.study.search import chain_groups, fold_chains
from sensitune.study.study import FamilyPlan, Study, input_bytes

# Each round of trials has this many times the rows of the one before, until its fits take ROUND_SECONDS.
GROWTH = 4
ROUND_SECONDS = 3.0
FEWEST_ROWS = 150
TRIED_CHAINS = 6
# Of a chain. A warm fit is quick only after its neighbour, so more of those are tried.
TRIED_STEPS, TRIED_WARM_STEPS = 4, 9
STEEPEST_POWER = 2.5
# Starting, the statistics and the report.
SECONDS_BESIDE_FITS = 1.0
PROCESS_START_SECONDS = 1.5
PAGE_BYTES = 5_000_000
BYTES_PER_PREDICTION_LINE = 40


@dataclass(frozen=True)
class Cost:
    fits: int
    seconds: float
    disk_bytes: int
    workers: int


@dataclass(frozen=True)
class _Phase:
    """Chains that run side by side, and a sample that stands for them."""

    chains: list[Chain]
    sample: list[Chain]
    tried_steps: int


@dataclass(frozen=True)
class _Metered:
    """Runs a fit, and observes in its place the seconds that it took and the bytes that would be stored."""

    work: FitWork

    def __call__(self, spec: FitSpec, previous: Fit | None) -> tuple[FitAttempt, Fit | None]:
        started = time.perf_counter()
        attempt, fit = self.work(spec, previous)
        cost = time.perf_counter() - started, len(pickle.dumps(attempt.observed))
        return replace(attempt, observed=cost), fit


def estimate_study(study: Study) -> Cost:
    """Estimate the most that a study may cost: no family is dropped, and the costliest wins."""
    plans = [plan for plan in study.plans if plan.named or not plan.family.size_limit(study.data.train)]
    costs = [_estimate_family(plan, brief=plan is not plans[-1]) for plan in plans]
    stored_once = PAGE_BYTES + input_bytes(study.data.source.inputs)
    return Cost(
        sum(cost.fits for cost in costs),
        sum(cost.seconds for cost in costs) + SECONDS_BESIDE_FITS,
        sum(cost.disk_bytes for cost in costs) + stored_once,
        max(cost.workers for cost in costs),
    )


def _estimate_family(plan: FamilyPlan, *, brief: bool) -> Cost:
    study = plan.study
    stages = _stages(plan, brief)
    with plan.executor() as executor:
        costs, workers = _extrapolated(plan, stages, executor), executor.workers
    lanes = [min(workers, len(stage.chains)) for stage in stages]
    starting = PROCESS_START_SECONDS * (not plan.family.thread_safe)
    fits = [sum(map(len, stage.chains)) for stage in stages]
    published = BYTES_PER_PREDICTION_LINE * len(study.data.test or ()) * fits[-1] * (not brief)
    disk = costs[:, 1].sum() + published
    return Cost(sum(fits), float(sum(costs[:, 0] / lanes) + starting), round(disk), max(lanes))


def _stages(plan: FamilyPlan, brief: bool) -> list[_Phase]:
    study, family, proposals, stages = plan.study, plan.family, plan.strategy.expected(plan.first_round), []
    candidates = [proposal.candidate for proposal in proposals]
    groups = chain_groups(family.chain_position, candidates, range(len(candidates)))
    steps = TRIED_WARM_STEPS if family.warm_start else TRIED_STEPS
    if study.searches or len(study.plans) > 1 or (study.data.task.calibrates and study.has_folds):
        # The last fold is a typical one, and by time the largest.
        sample = fold_chains(proposals, _scattered(groups, TRIED_CHAINS), study.folds[-1:])
        stages.append(_Phase(fold_chains(proposals, groups, study.folds), sample, steps))
    # A few candidates stand in for the winner. Among the built-in solvers, the first usually wins.
    likely = groups[0] if family.warm_start else range(len(candidates))
    winners = [candidates[number] for number in _scattered(likely, TRIED_CHAINS // 2)]
    chains = tried = [[full_fit(study, winners[0], keep=not brief)]]
    if study.draws_curve:
        curve = CurvePlan(study, family, winners[0], brief=brief)
        chains = curve.chains + curve.rotated_chains
        # Experiments cost the same whichever rows they hold out, so the sample keeps to the training set.
        unrotated = replace(study, data=replace(study.data, rotation=()))
        tried = CurvePlan(unrotated, family, winners[0], brief=brief).chains
    sample = [
        [replace(spec, candidate=winners[number % len(winners)]) for spec in chain]
        for number, chain in enumerate(_scattered(tried[:-1] or tried, TRIED_CHAINS // 2))
    ]
    return [*stages, _Phase(chains, sample, steps)]


def _scattered[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Pick items by the golden ratio, since even spacing could meet the same value of a param each time."""
    places = (0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1 * len(items)
    return list(items) if len(items) <= count else [items[place] for place in np.unique(places.astype(int))]


def _extrapolated(plan: FamilyPlan, stages: list[_Phase], executor: Executor) -> Array:
    """Return each stage's seconds of fitting and bytes stored, extrapolated to all the rows."""
    ordering, work = plan.study.splitter.ordering(1), _Metered(plan.work)
    sizes = [len(ordering) // GROWTH, len(ordering)]
    while sizes[0] // GROWTH >= FEWEST_ROWS:
        sizes.insert(0, sizes[0] // GROWTH)
    before, earlier_seconds = None, 0.0
    for size in sizes:
        costs, seconds, errors = _tried(stages, ordering, size, executor, work)
        if size == len(ordering):
            if errors:
                raise SensituneError(
                    f"Every trial fit failed: {errors[0]}\nCorrect the model or its settings."
                )
            break
        # A round that was quicker than the one before shows that the earlier one went to compiling.
        if before is not None and not errors and seconds > max(ROUND_SECONDS, 0.8 * earlier_seconds):
            ratio = np.clip(costs / np.maximum(before, 1e-9), 1, GROWTH**STEEPEST_POWER)
            scale = len(ordering) / size
            # Slower growth than the rows' is a fixed cost beside a linear one.
            linear = 1 + (1 - 1 / ratio) * (scale - 1) / (1 - 1 / GROWTH)
            return costs * np.where(ratio < GROWTH, linear, scale ** (np.log(ratio) / np.log(GROWTH)))
        before, earlier_seconds = None if errors else costs, seconds
    return costs


def _tried(
    stages: list[_Phase], ordering: Rows, size: int, executor: Executor, work: _Metered
) -> tuple[Array, float, list[str]]:
    """Return the stages' costs on `size` rows, the seconds spent, and the errors if no fit worked."""
    kept = np.zeros(len(ordering), bool)
    kept[ordering[:size]] = True
    tasks, weights = [], []
    for number, stage in enumerate(stages):
        scale = sum(map(len, stage.chains)) / sum(map(len, stage.sample))
        for chain in stage.sample:
            steps = np.unique(np.linspace(0, len(chain) - 1, stage.tried_steps).round().astype(int))
            tasks.append([_shrunk(chain[step], kept) for step in steps])
            # The first fit starts cold. Each later one stands for the fits since the one before it.
            weights.append((number, scale * np.diff(steps, prepend=-1)))
    costs, seconds, errors = np.zeros((len(stages), 2)), 0.0, []
    for chain_number, step, attempt in run_chains(executor, work, tasks):
        (stage_number, weight), cost = weights[chain_number], attempt.observed or (0, 0)
        costs[stage_number] += weight[step] * np.array(cost)
        seconds += cost[0]
        errors.append(attempt.error or "")
    return costs, seconds, errors if all(errors) else []


def _shrunk(spec: FitSpec, kept: Array) -> FitSpec:
    validation = None if spec.validation is None else spec.validation[kept[spec.validation]]
    return replace(spec, rows=spec.rows[kept[spec.rows]], validation=validation)
