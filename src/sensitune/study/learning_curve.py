"""The learning curve: one candidate trained on nested subsets of the training data, and on all of it."""

import numpy as np

from sensitune.core.errors import SensituneError
from sensitune.core.summary import Finding
from sensitune.core.trial import Candidate, FitResult
from sensitune.data.wording import warning
from sensitune.models.family import Family
from sensitune.storage.manifest import CurveRecord, ExperimentRecord, subset_size
from sensitune.storage.snapshot import keeps_step_models
from sensitune.study.fit import Chain, FinishedFits, FitSpec, Place, Trainer, train_together
from sensitune.study.splits import Splitter
from sensitune.study.study import Study

# The steps lie too close together to forecast from, so each experiment also trains on these shares.
LADDER_SHARES = (0.7, 0.5, 0.25, 0.125)
SMALLEST_SUBSET = 2


def step_sizes(documents: int, steps: int, analysis_ratio: float) -> list[int]:
    """Return the training size of each step, the full set first. Small sets repeat a size."""
    shares = (1 - step * analysis_ratio / steps for step in range(steps + 1))
    return [max(SMALLEST_SUBSET, round(documents * share)) for share in shares]


def ladder_sizes(documents: int) -> list[int]:
    """Return the smaller training sizes that the forecast needs, the largest first."""
    sizes = {round(documents * share) for share in LADDER_SHARES}
    return sorted((size for size in sizes if SMALLEST_SUBSET <= size < documents), reverse=True)


def full_fit(study: Study, candidate: Candidate, *, keep: bool = True) -> FitSpec:
    """Describe the fit of the saved model, on the whole training set."""
    documents, kept = len(study.data.train), keep and study.config.keep_models != "none"
    rows = np.arange(documents)
    return FitSpec((1, documents), candidate, rows, keep="standalone" if kept else None, full_set=True)


def fit_full_set(trainer: Trainer, spec: FitSpec, deadline: float | None = None) -> FitResult | None:
    """Train on the full set. Return None if the deadline came first, and raise if the fit failed."""
    finished = trainer.run("Training on the full set", [[spec]], deadline)
    _require_no_error(finished, [spec.place])
    return finished.results.get(spec.place)


class CurvePlan:
    """The sizes of a learning curve, each experiment's rows, and the chains of fits.

    Where the test set was held out, the experiments hold out each fifth in turn, so that every row is scored.
    A `brief` curve, which a family that was not chosen gets, is one experiment's ladder, and keeps no model.
    """

    def __init__(self, study: Study, family: Family, candidate: Candidate, *, brief: bool = False) -> None:
        config, self.documents = study.config.dataset, len(study.data.train)
        self.steps = (
            [self.documents] if brief else step_sizes(self.documents, config.steps, config.analysis_ratio)
        )
        self.ladder = ladder_sizes(self.documents)
        self._fifths, self._shares_full_fit = len(study.data.rotation) or 1, family.deterministic
        self.experiments = [
            _experiment(study, number) for number in range(1, (1 if brief else config.experiments) + 1)
        ]
        # `chains` are scored on the test set. `rotated_chains` learn from it, and hold out another fifth.
        self.chains: list[Chain] = []
        self.rotated_chains: list[Chain] = []
        for experiment in self.experiments:
            number, ordering, held_out = experiment["number"], experiment["ordering"], experiment["held_out"]
            kept = (
                study.stores_steps(family)
                and not brief
                and keeps_step_models(study.config.keep_models, number)
            )
            # Sizes rise, so no fit starts from a model that has seen rows outside its own subset.
            specs = [
                FitSpec(
                    (number, size),
                    candidate,
                    ordering[: subset_size(size, self.documents, ordering)],
                    held_out,
                    "compact" if kept else None,
                )
                for size in sorted({*self.steps, *self.ladder})
                if self._place(number, size) == (number, size) != (1, self.documents)
            ]
            chains = self.chains if held_out is None else self.rotated_chains
            chains += [specs] if family.warm_start and specs else [[spec] for spec in reversed(specs)]
        self.chains.append([full_fit(study, candidate, keep=not brief)])

    def run(
        self, trainer: Trainer, rotated_trainer: Trainer, deadline: float | None
    ) -> tuple[CurveRecord | None, list[Finding]]:
        """Return the complete experiments, or None if the deadline came before any was complete."""
        parts = [(trainer, self.chains), (rotated_trainer, self.rotated_chains)]
        finished = train_together("Measuring the learning curve", parts, deadline)
        _require_no_error(finished, [(1, self.documents)])
        for own, chains in parts:
            if any(
                spec.keep == "compact" and spec.place in finished.results
                for chain in chains
                for spec in chain
            ):
                own.store_shared_state()
        failed = {size: error for (_, size), error in sorted(finished.errors.items())}
        steps, ladder = (
            [size for size in sizes if size not in failed] for sizes in (self.steps, self.ladder)
        )
        if not steps or steps[0] != self.documents:
            _require_no_error(finished, list(finished.errors))
        complete: list[ExperimentRecord] = []
        for experiment in self.experiments:
            number = experiment["number"]
            fits = {size: finished.results.get(self._place(number, size)) for size in steps + ladder}
            if all(fits.values()):
                keys = {str(size): fit.key for size, fit in fits.items() if fit}
                complete.append(
                    experiment | {"ordering": experiment["ordering"].astype(np.int32), "keys": keys}
                )
        findings = []
        if failed:
            sizes = ", ".join(f"{size:,}" for size in sorted(failed))
            message = f"The curve leaves out the sizes {sizes}, where a fit failed: {failed[max(failed)]}"
            findings.append(
                warning("sizes_failed", message, "Choose settings that also work on that few rows.")
            )
        key = rotated_trainer.key if self.rotated_chains else None
        record: CurveRecord = {"steps": steps, "ladder": ladder, "experiments": complete, "rotated_key": key}
        return record if complete else None, findings

    def _place(self, experiment: int, size: int) -> Place:
        """Return the fit that stands for a step. Experiments with the same full set may share its model."""
        is_shared = size == self.documents and self._shares_full_fit
        return ((experiment - 1) % self._fifths + 1 if is_shared else experiment, size)


def _experiment(study: Study, number: int) -> ExperimentRecord:
    data = study.data
    fifth = (number - 1) % (len(data.rotation) or 1)
    if not fifth:
        return {"number": number, "ordering": study.splitter.ordering(number), "held_out": None, "keys": {}}
    train, held_out = data.rotation[fifth]
    splitter = Splitter.of(data.source_gold.truth.take(train), None, study.config.seed)
    return {"number": number, "ordering": train[splitter.ordering(number)], "held_out": held_out, "keys": {}}


def _require_no_error(finished: FinishedFits, places: list[Place]) -> None:
    for place in places:
        if place in finished.errors:
            raise SensituneError(
                f"Training on {place[1]:,} rows failed: {finished.errors[place]}\n"
                "Correct the model or its settings, and run the command again: finished fits are kept."
            )
