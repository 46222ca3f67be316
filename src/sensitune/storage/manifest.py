"""The manifest: the record of a finished run, which says what each stored fit stands for."""

from typing import Any, Literal, NotRequired, TypedDict

from sensitune.core.summary import AddedLabels, Estimate, Finding, FitCounts
from sensitune.core.trial import Trial, TrialState
from sensitune.core.types import Params, Rows, State
from sensitune.stats.inputs import SearchHistory

MANIFEST_FILE = "manifest.safetensors"


class TrialRecord(TypedDict):
    params: Params
    # The keys of its fits on the first so many folds.
    keys: list[str]
    state: TrialState
    error: str | None


class SearchRecord(TypedDict):
    strategy: str
    trials: list[TrialRecord]
    best: int
    # The warm-start chains, as keys of candidates. A wider search keeps them, and so reuses their fits.
    chains: list[list[str]]
    history: NotRequired[SearchHistory | None]


class ExperimentRecord(TypedDict):
    number: int
    # Each size trains on the first so many of these rows; `subset_size` says how many.
    ordering: Rows
    # None: it is scored on the test set, and `ordering` counts the training rows. Otherwise it is scored on
    # these rows, and both count the rows as they were read.
    held_out: Rows | None
    # The key of each size's fit, by the size written as text.
    keys: dict[str, str]


class CurveRecord(TypedDict):
    steps: list[int]
    ladder: list[int]
    experiments: list[ExperimentRecord]
    # The family's key for the experiments that hold out other rows than the test set.
    rotated_key: str | None


class FinalRecord(TypedDict):
    """The model of the whole training set."""

    params: Params
    key: str
    # Its cross-validation, which for extraction may mix candidates by field, and the calibration from it.
    trial: TrialRecord | None
    calibration: State | None
    # A run too large to keep class scores fits these folds again, and keeps theirs. Otherwise None.
    rescored: TrialRecord | None


class SampleRecord(TypedDict):
    """The sample on which the families were screened: how many rows trained, and which were scored."""

    size: int
    validation: Rows


class ScreenRecord(TypedDict):
    """A family's best fit on the sample."""

    params: Params
    key: str


class FamilyRecord(TypedDict):
    name: str
    title: str
    phrase: str
    # Why it was not tried, or was given up, and if it was too large the seconds that trying it would take.
    skipped: str | None
    estimated_seconds: float | None
    screened: ScreenRecord | None
    # Whether the steps' models are in the fit cache, as far as `keep_models` wants them.
    stores_steps: bool
    # A digest of all that its fits depend on, apart from their params and rows.
    key: str
    search: SearchRecord | None
    curve: CurveRecord | None
    # None if it was skipped, or the time budget ended before any candidate did.
    final: FinalRecord | None


class ConditionRecord(TypedDict):
    """The fits that score the chosen model under one condition. `study/conditions.py` says what they are."""

    kind: Literal["group", "time", "without"]
    columns: list[str]
    keys: list[str]
    # The rows that are scored: of the training set for "time", and otherwise of the test set.
    rows: Rows
    # For "group": each of those rows' group, and the position of the fit that has not seen it.
    groups: Rows | None
    parts: Rows | None


class RoundRecord(TypedDict):
    """A labelling round, as its summary gave it."""

    train: int
    chosen: int
    test: int
    model: str
    # By metric, on its test set.
    scores: dict[str, Estimate]
    metric: str
    positive: Any
    confidence: float


class PreviousRecord(TypedDict):
    """What a labelling round keeps of the run before it, whose folder it no longer needs."""

    run: str
    added: AddedLabels
    # The rows of this test set that the run tested too, its model's predictions of them, and its labels.
    test_rows: Rows
    predictions: State | None
    train_labels: list[Any]
    labels: list[Any]
    # The change that it forecast for the new labels, and whether its curve was scored on every row.
    gain: Estimate | None
    rotated: bool
    # Whether its test set was among the labels that the user owns, as this round's then is.
    owns_test_set: bool
    # The first round first, and that run last.
    rounds: list[RoundRecord]


class Manifest(TypedDict):
    analysis: str
    config: dict[str, Any]
    # Whether the fits hold class scores.
    keeps_scores: bool
    # Whether the metric was a function of the user's, which is not stored.
    own_metric: bool
    # The training rows and the test rows, where the test set was held out of the training file.
    holdout: list[Rows] | None
    # The rows of the training file that were left out for copying the given test set.
    left_out: Rows | None
    # The validation rows of each fold, which all the families share.
    folds: list[Rows] | None
    sample: SampleRecord | None
    # The cheapest first.
    families: list[FamilyRecord]
    # The position of the family that the run answers for.
    chosen: int
    conditions: list[ConditionRecord]
    findings: list[Finding]
    fits: FitCounts
    versions: dict[str, str]
    previous: NotRequired[PreviousRecord]


def family_record(name: str, title: str, phrase: str, key: str, *, stores_steps: bool) -> FamilyRecord:
    """Return the record of a family that has no fits yet."""
    return {
        "name": name,
        "title": title,
        "phrase": phrase,
        "skipped": None,
        "estimated_seconds": None,
        "screened": None,
        "stores_steps": stores_steps,
        "key": key,
        "search": None,
        "curve": None,
        "final": None,
    }


def subset_size(size: int, full_size: int, ordering: Rows) -> int:
    """Return an experiment's own size at a step. Fifths differ a little, and so do the rows that are left."""
    return max(round(size * len(ordering) / full_size), min(size, 2))


def trial_record(trial: Trial) -> TrialRecord:
    keys = [fit.key for fit in trial.fits]
    return {"params": trial.candidate.described, "keys": keys, "state": trial.state, "error": trial.error}
