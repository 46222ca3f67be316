"""What a study would cost, from a sample of its chains on growing shares of the data. Nothing is written."""

import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sensitune.core.errors import SensituneError
from sensitune.core.types import Array, Rows
from sensitune.models.protocol import Fit
from sensitune.parallel.executor import Executor, Lost
from sensitune.study.fitter import work_of
from sensitune.study.fitting import FitWork
from sensitune.study.learning import CurvePlan, full_fit
from sensitune.study.plan import Chain, FitSpec, candidate_groups, search_chains
from sensitune.study.preparing import Study
from sensitune.study.workers import executor_for, input_bytes

# Each round of trials has this many times the rows of the one before, until its fits take ROUND_SECONDS.
GROWTH = 4
ROUND_SECONDS = 3.0
FEWEST_ROWS = 150
TRIED_CHAINS = 6
# Of a chain. A warm fit is quick only after its neighbour, so built-in models try more.
TRIED_STEPS = {"custom": 4, "built in": 9}
STEEPEST_POWER = 2.5
# Starting, the statistics and the report.
SECONDS_BESIDE_FITS = 1.0
PROCESS_START_SECONDS = 1.5
PAGE_BYTES = 5_000_000
BYTES_PER_PREDICTION_LINE = 40

Item = TypeVar("Item")


@dataclass(frozen=True)
class Cost:
    fits: int
    seconds: float
    disk_bytes: int
    workers: int


@dataclass(frozen=True)
class _Stage:
    """Chains that run side by side, and a sample that stands for them."""

    chains: list[Chain]
    sample: list[Chain]
    tried_steps: int


@dataclass(frozen=True)
class _Metered:
    """Gives a fit's error, its seconds and the bytes that would be stored of it."""

    work: FitWork

    def __call__(
        self, spec: FitSpec, previous: Fit | None
    ) -> tuple[tuple[str | None, float, int], Fit | None]:
        started = time.perf_counter()
        attempt, fit = self.work(spec, previous)
        return (attempt.error, time.perf_counter() - started, len(pickle.dumps(attempt.observed))), fit


def estimate_study(study: Study) -> Cost:
    stages = _stages(study)
    with executor_for(study) as executor:
        costs, workers = _extrapolated(study, stages, executor), executor.workers
    lanes = [min(workers, len(stage.chains)) for stage in stages]
    seconds = (
        sum(costs[:, 0] / lanes) + SECONDS_BESIDE_FITS + PROCESS_START_SECONDS * (not study.model.built_in)
    )
    fits = [sum(map(len, stage.chains)) for stage in stages]
    published = PAGE_BYTES + BYTES_PER_PREDICTION_LINE * len(study.sets.test or ()) * fits[-1]
    disk = costs[:, 1].sum() + input_bytes(study.sets.source.inputs) + published
    return Cost(sum(fits), float(seconds), round(disk), max(lanes))


def _stages(study: Study) -> list[_Stage]:
    candidates, stages = study.candidates, []
    groups = candidate_groups(study.model, candidates, range(len(candidates)))
    steps = TRIED_STEPS["built in" if study.model.built_in else "custom"]
    if study.searches:
        # The last fold is a typical one, and by time the largest.
        sample = search_chains(candidates, _scattered(groups, TRIED_CHAINS), study.folds[-1:])
        stages.append(_Stage(search_chains(candidates, groups, study.folds), sample, steps))
    # A few candidates stand in for the winner. Among the built-in solvers, the first usually wins.
    likely = groups[0] if study.model.built_in else range(len(candidates))
    winners = [candidates[number] for number in _scattered(likely, TRIED_CHAINS // 2)]
    chains = CurvePlan(study, winners[0]).chains if study.draws_curve else [[full_fit(study, winners[0])]]
    sample = [
        [replace(spec, params=winners[number % len(winners)]) for spec in chain]
        for number, chain in enumerate(_scattered(chains[:-1] or chains, TRIED_CHAINS // 2))
    ]
    return [*stages, _Stage(chains, sample, steps)]


def _scattered(items: Sequence[Item], count: int) -> list[Item]:
    """Even spacing could meet the same value of a grid's setting each time. The golden ratio does not."""
    places = (0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1 * len(items)
    return list(items) if len(items) <= count else [items[place] for place in np.unique(places.astype(int))]


def _extrapolated(study: Study, stages: list[_Stage], executor: Executor) -> Array:
    """Each stage's seconds of fitting, and bytes stored."""
    ordering, work = study.splitter.ordering(1), _Metered(work_of(study))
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
    stages: list[_Stage], ordering: Rows, size: int, executor: Executor, work: _Metered
) -> tuple[Array, float, list[str]]:
    """The stages' costs on `size` rows, the trials' own seconds, and their errors if no fit worked."""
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
    for finished in executor.run(work, tasks):
        (stage_number, weight), output = weights[finished.task], finished.output
        error, *cost = (output.reason, 0, 0) if isinstance(output, Lost) else output
        costs[stage_number] += weight[finished.step] * np.array(cost)
        seconds += cost[0]
        errors.append(error)
    return costs, seconds, errors if all(errors) else []


def _shrunk(spec: FitSpec, kept: Array) -> FitSpec:
    held = None if spec.held is None else spec.held[kept[spec.held]]
    return replace(spec, rows=spec.rows[kept[spec.rows]], held=held)
