"""A study before its first fit: the data split, the families, their search spaces and the folds."""

import platform
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from typing import TYPE_CHECKING, Any, Literal, Self

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.core.version import __version__
from sensitune.data.checks import check, require_trainable
from sensitune.data.corpus import Corpus, Inputs
from sensitune.data.storing import schema
from sensitune.data.wording import warning
from sensitune.models.family import Family, ModelOptions, TrainingData, Workspace
from sensitune.models.registry import load_own_model
from sensitune.parallel import Executor, make_executor, usable_cores
from sensitune.stats.metrics.from_sklearn import reads_margins
from sensitune.storage.fit_cache import digest
from sensitune.study.config import Config
from sensitune.study.families import Entry, enter_families
from sensitune.study.fit import FitWork, Recorder
from sensitune.study.scoring import given_metric, resolve_scoring
from sensitune.study.space import Space
from sensitune.study.splits import Splitter, folds_from, too_few_unchosen, unchosen_folds, with_test_set
from sensitune.study.strategies import GridSearch, Proposal, Strategy, strategy_class
from sensitune.tasks.data_split import DataSplit, Fold
from sensitune.tasks.evaluation import StudyScoring

if TYPE_CHECKING:
    from sensitune.study.rounds import PreviousRun

# "try" cross-validates one candidate; "run" is "tune" and then "dataset".
type Analysis = Literal["run", "tune", "dataset", "try"]
# Class scores, which only AUC and its like read, are stored up to this many documents times labels.
MOST_SCORES = 5_000_000
# Past both of these, class scores and the steps' models would make up most of a run folder.
FEW_LABELS, FEW_SCORES = 10, 100_000
# What a fit holds in memory: its subset, encoded and transposed; and solver state for each row and label.
BYTES_PER_INPUT_BYTE = 8
BYTES_PER_ROW_AND_LABEL = 40
# Python with scikit-learn or numba loaded.
PROCESS_BYTES = 150_000_000


def is_tuning(analysis: str) -> bool:
    """Return whether the analysis searches a space, and not just one candidate."""
    return analysis in ("run", "tune")


@dataclass(frozen=True)
class Study:
    """Holds what is settled before any fit. Unlike Optuna's study, it has no trials: see `run_study`."""

    analysis: Analysis
    config: Config
    data: DataSplit
    scoring: StudyScoring
    # A scikit-learn splitter, or pairs of rows, in place of our folds.
    cv: Any = None
    # Whether one job means the calling process, as it does in scikit-learn, even for a user's own model.
    may_run_inline: bool = False
    # With `--after`.
    previous: PreviousRun | None = None

    @classmethod
    def prepare(
        cls,
        analysis: Analysis,
        config: Config,
        train: Corpus,
        test: Corpus | None,
        cv: Any = None,
        *,
        may_run_inline: bool = False,
        previous: PreviousRun | None = None,
    ) -> Self:
        """Split the data and check the config against it. Raises `InputError` if the study cannot run."""
        require_trainable(train)
        data = DataSplit(train, test)
        data.require_test_is_newer()
        if (config.fit_params or config.early_stopping) and (config.model is None or data.task.has_spans):
            raise InputError(
                "fit_params and early_stopping (--early-stopping) are for your own scikit-learn estimator. "
                "Name one with --model, or leave them out."
            )
        if config.dataset.budget and analysis not in ("run", "dataset"):
            raise InputError(
                f"A plan for a --budget needs the learning curve, which `{analysis}` does not draw. Use "
                "`run`, or leave it out. To limit a search, use --time-budget or --max-fits."
            )
        # A splitter's row numbers refer to the data as given, so nothing is held out of it.
        if cv is None or test is not None:
            data = with_test_set(data, config.seed)
        scoring = resolve_scoring(config, data.train_gold.truth)
        study = cls(analysis, config, data, scoring, cv, may_run_inline, previous)
        if not study.plans:
            raise InputError(" ".join(entry.skipped or "" for entry in study.skipped))
        if study.searches or len(study.plans) > 1:
            # Making the folds now refuses too few rows before a run folder exists.
            _ = study.folds
        return study

    @property
    def searches(self) -> bool:
        return self.analysis != "dataset"

    @property
    def draws_curve(self) -> bool:
        return self.analysis in ("run", "dataset")

    @property
    def jobs(self) -> int:
        return self.config.jobs or usable_cores()

    @property
    def keeps_scores(self) -> bool:
        return self.scoring.reads_scores or self._score_count <= MOST_SCORES

    def saves_room(self, family: Family) -> bool:
        """Return whether the family's class scores are rounded, and its steps' models are not stored."""
        is_wide = len(self.data.train_labels) > FEW_LABELS and self._score_count > FEW_SCORES
        return is_wide and not (family.stores_code or self.data.task.has_spans)

    def stores_steps(self, family: Family) -> bool:
        return family.stores_steps and not self.saves_room(family)

    @property
    def _score_count(self) -> int:
        return (len(self.data.train) + len(self.data.test or ())) * len(self.data.train_labels)

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter.of(self.data.train_gold.truth, self.data.train.times, self.config.seed)

    @property
    def has_folds(self) -> bool:
        """Whether the study can cross-validate. A learning curve alone may have too few rows for that."""
        return self.searches or len(self.splitter.sizes) >= self.config.hyperparameters.folds

    @cached_property
    def folds(self) -> list[Fold]:
        if self.cv is None:
            data, count = self.data, self.config.hyperparameters.folds
            return unchosen_folds(
                data.train_gold.truth, data.is_chosen, data.train.times, self.config.seed, count
            )
        return folds_from(self.cv, self.data)

    def findings(self) -> list[Finding]:
        """Report the faults of the data, and what limits the families and the folds."""
        data = self.data
        found = [*data.findings(), *check(data.source, data.given_test, data.copies)]
        if too_few_unchosen(data.train_gold.truth, data.is_chosen, self.config.hyperparameters.folds):
            message = (
                "A model chose nearly all the training rows, so they had to be cross-validated on. "
                "They are harder than the rest: quote only the test score."
            )
            found.append(
                warning("chosen_rows", message, "To add them to the run that chose them, use --after.")
            )
        return found + [finding for plan in self.plans for finding in plan.family.findings]

    @property
    def plans(self) -> list[FamilyPlan]:
        """The families that take part, the cheapest first."""
        return [entry for entry in self._entries if isinstance(entry, FamilyPlan)]

    @property
    def skipped(self) -> list[Entry]:
        """The families that suit the data, but cannot be tried here."""
        return [entry for entry in self._entries if isinstance(entry, Entry)]

    @cached_property
    def _entries(self) -> list[FamilyPlan | Entry]:
        config, data = self.config, self.data
        keep_margins = reads_margins(given_metric(config, data.task))
        options = replace(model_options(config, self.jobs), keep_margins=keep_margins)
        compare = self.analysis != "try" and self.has_folds
        entries = enter_families(config, data.task, data.train, options, compare)
        return [entry if entry.skipped else self._plan(entry) for entry in entries]

    def _plan(self, entry: Entry) -> FamilyPlan | Entry:
        assert isinstance(entry.family, Family)
        plan, metric = FamilyPlan(self, entry.family, entry.space, entry.named), self.scoring.metric
        params = (proposal.candidate.params for proposal in plan.first_round)
        if metric.needs != "probabilities" or all(map(plan.family.gives_probabilities, params)):
            return plan
        reason = (
            f"{metric.name} needs probabilities, which the {plan.family.title} does not give with these "
            f"settings. Use {plan.family.probabilities_remedy}, or another metric."
        )
        if entry.named:
            raise InputError(reason)
        return replace(entry, skipped=reason)


class FamilyPlan:
    """One family's part in a study: its space, its strategy, and how its fits are run."""

    def __init__(self, study: Study, family: Family, space: Any, named: bool) -> None:
        self.study, self.family, self.named, self.workspace = study, family, named, Workspace()
        tunes = is_tuning(study.analysis)
        self.space = (Space.to_search if tunes else Space.of_one)(family, space)
        strategy = strategy_class(study.config, self.space) if tunes else GridSearch
        folds = len(study.folds) if tunes else 0
        self.strategy: Strategy = strategy(self.space, study.config, study.scoring.search, folds)
        self.first_round: list[Proposal] = self.strategy.ask()

    @cached_property
    def key(self) -> str:
        """A digest of all that the family's fits depend on, apart from their params and rows."""
        data, config = self.study.data, self.study.config
        inputs = [data.fingerprints, data.task.name, schema(data.train), repr(list(data.train_labels))]
        training = [self.family.name, self.family.fingerprint(), config.seed, config.balance_weights]
        return digest(inputs, training, self.study.keeps_scores, self.versions)

    @cached_property
    def versions(self) -> dict[str, str]:
        return library_versions(self.family.libraries)

    @cached_property
    def work(self) -> FitWork:
        """The family's learner and recorder, bound to the study's training set."""
        data = self.study.data
        test_inputs = None if data.test is None else data.test.inputs
        return self.bind(
            TrainingData(data.train, data.train_labels, data.train_gold.truth.values, test_inputs)
        )

    @cached_property
    def rotated_work(self) -> FitWork:
        """The same as `work`, but bound to the test rows too, for experiments that hold out other fifths."""
        data = self.study.data
        return self.bind(TrainingData(data.source, data.all_labels, data.source_gold.truth.values, None))

    @property
    def scored_work(self) -> FitWork:
        """The same as `work`, but it keeps class scores however large the run is."""
        assert isinstance(self.work.observe, Recorder)
        return replace(self.work, observe=replace(self.work.observe, keep_scores=True))

    def bind(self, data: TrainingData) -> FitWork:
        """Return the family's learner for this data, with what to record of each fit."""
        family, study, has_test = self.family, self.study, data.test_inputs is not None
        learner = family.bind(replace(data, workspace=self.workspace))
        recorder = Recorder(has_test, study.keeps_scores, family.training_sample, study.saves_room(family))
        return FitWork(learner, recorder, record_warnings=not family.thread_safe)

    def executor(self) -> Executor:
        """Return an executor with as many workers as the cores and the memory allow."""
        config, data = self.study.config, self.study.data
        threads = self.family.thread_safe and config.fit_timeout is None
        # Only a process can be stopped in the middle of a fit.
        stoppable = config.time_budget is not None or config.fit_timeout is not None
        inline = self.study.may_run_inline and config.jobs == 1 and not (threads or stoppable)
        memory = (
            BYTES_PER_INPUT_BYTE * input_bytes(data.train.inputs)
            + BYTES_PER_ROW_AND_LABEL * len(data.train) * len(data.train_labels)
            + (0 if threads else PROCESS_BYTES)
        )
        return make_executor(
            jobs=None if inline else self.study.jobs,
            threads=threads,
            cluster=config.cluster,
            step_timeout=config.fit_timeout,
            memory_per_worker=memory,
        )


def model_options(config: Config, jobs: int) -> ModelOptions:
    return ModelOptions(
        model=load_own_model(config.model),
        seed=config.seed,
        balance_weights=config.balance_weights,
        max_fields_in_parallel=config.max_fields_in_parallel or jobs,
        fit_params=config.fit_params or {},
        early_stopping=config.early_stopping,
        jobs=jobs,
        encoder=config.encoder,
    )


# A process keeps the code that it has imported, and each look-up reads a file.
_installed_version = cache(metadata.version)


def library_versions(libraries: tuple[str, ...]) -> dict[str, str]:
    installed = {name: _installed_version(name) for name in libraries}
    return {"sensitune": __version__, "python": platform.python_version(), **installed}


def input_bytes(inputs: Inputs) -> int:
    """Estimate the memory that a corpus's inputs take."""
    if isinstance(inputs, list):
        return sum(map(sys.getsizeof, inputs))
    if hasattr(inputs, "iloc"):
        return sys.getsizeof(inputs)
    if hasattr(inputs, "nnz"):
        return inputs.nnz * (inputs.dtype.itemsize + 4)
    return getattr(inputs, "nbytes", 0)
