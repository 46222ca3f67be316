"""The interface between a study and its models.

A `Family` is a kind of model with a search space. Bound to one study's data it gives a `Learner`, which
trains `Fit`s. A fit's stored state is restored as a `Predictor`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions
from sensitune.core.spans import SpanPredictions
from sensitune.core.summary import Finding
from sensitune.core.task import TaskCoding
from sensitune.core.types import Array, Params, Rows, State
from sensitune.data.corpus import Corpus, Inputs


@dataclass(frozen=True)
class ModelOptions:
    """The user's options that shape a model, apart from its hyperparameters."""

    # The user's own estimator or extractor.
    model: Any = None
    seed: int = 0
    balance_weights: bool = False
    # For a user's estimator: keywords of its `fit`, and the rounds without gain after which it stops.
    fit_params: Params = field(default_factory=dict)
    early_stopping: int | None = None
    # Whether the metric reads `decision_function` even of an estimator that gives probabilities.
    keep_margins: bool = False
    max_fields_in_parallel: int = 1
    # The cores that preparing the data, such as encoding texts, may use. It must change no result.
    jobs: int = 1
    # The pretrained encoder's hub name or folder. None: the default one.
    encoder: str | None = None


class FamilyUnavailable(InputError):
    """The family lacks something here, such as a download. A default comparison goes on without it."""


class Progress(Protocol):
    def begin(self, title: str, steps: int, unit: str = "fit") -> None: ...

    def advance(self) -> None: ...


class Workspace:
    """Where `Family.bind` keeps costly work for a resumed run, and shows progress. This one keeps nothing."""

    progress: Progress | None = None

    def names(self, prefix: str) -> list[str]:
        """Return the names that start with `prefix` under which something has been written."""
        return []

    def read(self, name: str) -> State | None:
        """Return what was written under this name, or None if it is missing or damaged."""
        return None

    def write(self, name: str, state: State) -> None:
        """Keep a state under a name of letters, digits and hyphens."""


@dataclass(frozen=True)
class TrainingData:
    """All that a model may see. The test set's answers are not in it."""

    train: Corpus
    # The training labels or fields, sorted, and `train.targets` coded as in `Truth.values`.
    labels: tuple[Any, ...]
    targets: Array
    test_inputs: Inputs | None
    # For `Family.bind` alone: a learner must not keep it, since learners are sent to other processes.
    workspace: Workspace = field(default_factory=Workspace)


class Predictor(Protocol):
    """A stored model, ready for new inputs."""

    def predict(self, inputs: Inputs) -> Predictions | SpanPredictions: ...


@runtime_checkable
class VectorPredictor(Protocol):
    """A stored model that may place its inputs in a space where near ones mean nearly the same."""

    def predict_with_vectors(self, inputs: Inputs) -> tuple[Predictions, Array | None]: ...


class Fit(Protocol):
    """A model trained on some rows of the training data."""

    @property
    def converged(self) -> bool: ...

    def predict(self, rows: Rows | None) -> Predictions | SpanPredictions:
        """Predict these rows of the training data, or with None the test set."""

    def state(self, *, standalone: bool) -> State:
        """Return the model for `Family.restore`. Unless standalone, it may need `Learner.shared_state`."""


def sample_of(rows: Rows, size: int) -> Rows:
    """Return a fixed random sample of at most `size` rows."""
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


class Learner(ABC):
    """Trains on subsets of one study's data. Threads share it, and it is pickled for other processes."""

    @abstractmethod
    def fit(self, rows: Rows, params: Params, previous: Any) -> Fit:
        """Train on `rows` alone. `previous` is the chain's last `Fit`, on a prefix of them, or None."""

    def shared_state(self) -> State:
        """Return what the stored models of a run's steps have in common."""
        return {}

    def vectors(self, rows: Rows) -> Array | None:
        """Return what a `VectorPredictor` would give for these training rows."""
        return None


class Family(ABC):
    """A kind of model, set up for one task and one training corpus. `register_family` adds one."""

    # Its name in `--family`, in the summary and in stored models.
    name: ClassVar[str]
    # For people: "built-in text model", "SVC".
    title: str
    # As the subject of a sentence for people who know no statistics: "the pretrained encoder".
    phrase: str = "your model"
    # Ranks the families by what they cost to train and to run. Of families that tie, the lowest wins.
    expense: ClassVar[int] = 100
    # Raise it with any change that alters predictions, so that stored fits are not reused.
    revision: ClassVar[int] = 1
    # The distributions whose versions its fits depend on.
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "scipy", "numba")
    # True if fits are thread-safe and release the GIL. Other families run in worker processes.
    thread_safe: ClassVar[bool] = False
    # True if a fit's result depends on the fit before it in a chain, from which it starts.
    warm_start: ClassVar[bool] = False
    # True if its stored models are pickles, so that loading one runs code.
    stores_code: ClassVar[bool] = False
    # False if the models of a learning curve's steps are too large to store, and are trained again on demand.
    stores_steps: ClassVar[bool] = True
    # A fit's training score is taken on a fixed sample of at most this many rows.
    training_score_rows: ClassVar[int] = 1_000
    # What to tell a user whose metric needs probabilities that the params do not give.
    probabilities_remedy: ClassVar[str] = "a model with predict_proba"
    # What to tell a user whose fits did not converge.
    convergence_remedy: ClassVar[str] = "Allow the model more iterations, or scale its features."
    # True if predictions do not depend on the seed, so that one fit of the full set serves every experiment.
    deterministic: bool = True
    # True if a space of single values only fixes those params, and the rest of the default one is searched.
    completes_space: bool = True
    # An adaptive search's default budget is this many fits for each fold.
    fits_per_fold: int = 20

    def __init__(self, task: TaskCoding, train: Corpus, options: ModelOptions) -> None:
        self.task, self.options = task, options

    @classmethod
    def supports(cls, task: TaskCoding) -> bool:
        return not task.has_spans

    @classmethod
    def compared_by_default(cls, task: TaskCoding, train: Corpus) -> bool:
        """Return whether a study that names no family should try this one on this data."""
        return False

    def reason_to_skip(self, train: Corpus) -> str | None:
        """Return a sentence if a quick look shows that the family is hopeless on this data."""
        return None

    def size_limit(self, train: Corpus) -> str | None:
        """Return the limit, such as "50,000 rows", if the data is too large to try the family on by default.

        It counts rows or tokens and never seconds, so that every machine decides alike.
        """
        return None

    def estimated_seconds(self, train: Corpus) -> float | None:
        """Estimate from the data's size how long a default `run` of the family takes on two cores."""
        return None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the user should know of how the data reaches the model."""
        return ()

    def fingerprint(self) -> str:
        """Return a text that changes when the model's code or its fixed options do."""
        return f"{self.name} {self.revision}"

    def default_space(self) -> dict[str, Any] | None:
        """Return the space to search when the user gives none."""
        return None

    @classmethod
    def training_sample(cls, rows: Rows) -> Rows:
        """Return those of a fit's rows that its training score is taken on."""
        return sample_of(rows, cls.training_score_rows)

    def default_params(self) -> Params:
        """Return the params of a learning curve that follows no search."""
        return {}

    def screening_params(self) -> list[Params]:
        """Return the one or two candidates by which a comparison judges whether to tune the family."""
        return [self.default_params()]

    def starting_params(self) -> list[Params]:
        """Return good candidates for an adaptive search to begin with, on all folds."""
        return []

    def promising_changes(self) -> list[Params]:
        """Return changes to the leader's params that an adaptive search tries before the sampler's own."""
        return []

    def has_param(self, name: str) -> bool:
        """Return whether the family has this hyperparameter. `--param` goes to the families that do."""
        return name in (self.default_space() or {})

    def check_params(self, params: Params) -> Params:
        """Return the params with their proper types. Raises `InputError` for a wrong name or value."""
        return params

    def chain_position(self, params: Params) -> tuple[Hashable, float]:
        """Return a candidate's chain and its place in it. A chain's fits run in order on one worker."""
        return object(), 0.0

    def gives_probabilities(self, params: Params) -> bool:
        return False

    @abstractmethod
    def bind(self, data: TrainingData) -> Learner:
        """Do once the work that learns nothing from the data, such as counting n-grams."""

    @classmethod
    def self_contained(cls, state: State) -> State:
        """Return a standalone model's state with whatever else it needs, such as a downloaded encoder."""
        return state

    @classmethod
    @abstractmethod
    def restore(cls, task: TaskCoding, state: State, shared: State | None) -> Predictor:
        """Open what `Fit.state` returned. `shared` is `Learner.shared_state`, for a model that needs it."""
