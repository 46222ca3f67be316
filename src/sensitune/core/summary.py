"""The shape of `summary.json`. Every number is finite or None."""

from typing import Any, Literal, NotRequired, TypedDict

type Verdict = Literal["more_data_helps", "plateau", "undecided"]


class Estimate(TypedDict):
    """The plain metric and its confidence interval."""

    value: float | None
    low: float | None
    high: float | None


class Finding(TypedDict):
    """Something about the data or the run that the user should know."""

    code: str
    severity: Literal["info", "warning", "error"]
    message: str
    remedy: str


class CandidateSummary(TypedDict):
    params: dict[str, Any]
    score: Estimate
    train_score: float | None
    batch_range: list[float] | None
    # None, with the reason in `error`, when a fit failed or the score is not finite.
    rank: int | None
    tied_with_best: bool
    converged: bool
    error: str | None
    # Only in a search that stops candidates. A stopped one has no score, no rank and no error, but an
    # `estimate` of its score from the folds that it ran.
    state: NotRequired[Literal["complete", "stopped", "failed", "unfinished"]]
    folds: NotRequired[int]
    estimate: NotRequired[Estimate]


class Best(TypedDict):
    params: dict[str, Any]
    # The cross-validated score, corrected for having been picked.
    corrected: Estimate
    test: Estimate | None


class Effect(TypedDict):
    """The score at one value of a setting, averaged over the other settings."""

    value: Any
    score: Estimate


class Edge(TypedDict):
    """The winner lies at an end of a numeric setting's range."""

    setting: str
    side: Literal["low", "high"]
    try_values: list[float]


type SearchEnding = Literal["converged", "exhausted", "max_fits", "time_budget"]


class Leader(TypedDict):
    """A candidate, by its position, that was the best after so many fits."""

    fits: int
    candidate: int
    score: float


class AdaptiveSummary(TypedDict):
    fits: int
    ended: SearchEnding
    progress: list[Leader]
    # The best score less the best after half the fits.
    recent_gain: Estimate | None
    # Whether a longer search should find a better model. None: this one was too short to tell.
    longer_pays: bool | None


class SearchSummary(TypedDict):
    candidates: list[CandidateSummary]
    best: Best
    # Whether any candidate clearly beats its own predictions dealt to the documents at random.
    beats_chance: bool
    # Each setting's share of the variance. Empty: nothing matters. None: too few candidates to say.
    importance: dict[str, Estimate] | None
    interaction: Estimate | None
    effects: dict[str, list[Effect]]
    edges: list[Edge]
    fit: Literal["underfitting", "overfitting", "balanced"] | None
    adaptive: NotRequired[AdaptiveSummary]


class ExperimentScore(TypedDict):
    """One experiment's model at one step."""

    experiment: int
    size: int
    score: Estimate
    train_score: float | None
    batch_range: list[float] | None


class Step(TypedDict):
    """The mean over the experiments at one training size. `change` is this score less the full set's."""

    size: int
    score: Estimate
    train_score: float | None
    change: Estimate
    batch_range: list[float] | None
    experiments: list[ExperimentScore]


class Today(TypedDict):
    """The labels that the user owns, and the score to expect from a model of them all."""

    size: int
    score: Estimate


class Forecast(TypedDict):
    """The score at `factor` times the labels owned, and its gain over today's."""

    factor: float
    size: int
    score: Estimate
    gain: Estimate


class Addition(TypedDict):
    """The answer to `--add`. No forecast when it lies further out than forecasts are validated."""

    labels: int
    forecast: Forecast | None
    cost: float | None


class Target(TypedDict):
    """The answer to `--target`, in further labels. An end that is None lies beyond the validated range."""

    score: float
    status: Literal["reached", "reachable", "cannot_tell", "out_of_reach"]
    labels: Estimate | None
    cost: Estimate | None


class LabelScore(TypedDict):
    """One class's scores, and how many of the scored documents have it."""

    label: Any
    test: int
    precision: float | None
    recall: float | None
    f1: Estimate


class LabelPoint(TypedDict):
    size: int
    f1: Estimate


class LabelOutlook(LabelScore):
    """One class: its scores on the full set, and the gain in F1 to expect from twice the data."""

    # None where too few documents of the class were scored to tell.
    gain: Estimate | None
    # The F1 to expect from twice the data, where there is a gain.
    doubled: NotRequired[float]
    # Smallest size first. A field has a whole `CurveSummary` instead.
    curve: NotRequired[list[LabelPoint]]


class CurveSummary(TypedDict):
    # Largest first; `steps[0]` is the full set.
    steps: list[Step]
    ladder: list[Step]
    forecast: list[Forecast]
    # The forecast at closely spaced factors from 1 up, for drawing.
    band: list[Forecast]
    verdict: Verdict
    # False when the full set's model is not clearly better than guessing; the verdict is then "undecided".
    beats_chance: bool
    # What the last doubling of the data brought.
    last_doubling: Estimate | None
    # Largest expected gain first.
    classes: list[LabelOutlook]
    add: Addition | None
    target: Target | None
    label_cost: float | None
    today: Today
    # The forecast that the verdict is about, and the smallest gain that counts as help.
    next: Forecast | None
    worthwhile: float | None
    # How many documents the curve was scored on.
    scored: int
    params: NotRequired[dict[str, Any]]


class FamilyPoint(TypedDict):
    """A family's test score at one training size, and its paired difference from the chosen family."""

    size: int
    score: Estimate
    difference: Estimate | None


class FamilySummary(TypedDict):
    name: str
    # For sentences: "the pretrained encoder".
    phrase: str
    chosen: bool
    params: dict[str, Any] | None
    # Its best candidate's cross-validated score, and that score less the chosen family's on the same rows.
    # Where families are compared, both are corrected for the luck of each family's search.
    score: Estimate | None
    difference: Estimate | None
    test: Estimate | None
    # Whether `score` is clearly better than guessing. None where nothing was compared.
    beats_chance: bool | None
    # Why it was not tried, or was given up.
    skipped: str | None
    # The training rows behind `score` and `difference`, if it was measured on a sample alone.
    sample: int | None
    # If it was skipped for the data's size, about how long trying it would take.
    estimated_seconds: float | None
    # Of a family that was not chosen: a short learning curve, smallest size first, and its forecast.
    curve: list[FamilyPoint]
    forecast: list[Forecast]


class Confusion(TypedDict):
    label: Any
    predicted: Any
    count: int
    examples: list[str]


class ClassErrors(TypedDict):
    """One class's false negatives, or its false positives."""

    count: int
    # Those that are in no confusion: of several labels, one can be missed with no other given in its place.
    unpaired: int
    # Of the unpaired ones.
    examples: list[str]


class ClassSummary(LabelScore):
    """The saved model on the test set, for one class."""

    missed: ClassErrors
    surplus: ClassErrors


class DataSummary(TypedDict):
    form: Literal["text", "table", "matrix"]
    train: int
    test: int
    labels: list[Any]
    # Training documents for each of `labels`.
    label_counts: list[int]
    # True when the test set was held out of the training file.
    held_out: bool
    # Rows of the training file that were left out, and are not in `train`, for copying the given test set.
    copies_of_test: NotRequired[int]
    # Training rows that a model chose for labelling. Nothing is scored on them.
    chosen: NotRequired[int]
    train_source: str | None
    test_source: str | None
    fingerprints: dict[str, str]


class FitCounts(TypedDict):
    run: int
    reused: int
    failed: int


class FieldError(TypedDict):
    """One mistake on the test set. `before + marked + after` is a passage of the document."""

    document: str
    expected: str | None
    predicted: str | None
    before: str
    # The predicted span, or else the gold one. Empty, as is its context, when neither is in the text.
    marked: str
    after: str


class ErrorKind(TypedDict):
    # boundary: overlaps the gold. form: the right place, normalised wrongly. wrong: another value than the
    # gold. surplus: no gold is left for it. missed: nothing was predicted. unfindable: not in the text.
    kind: Literal["boundary", "form", "wrong", "surplus", "missed", "unfindable"]
    count: int
    # Empty under `--no-examples`.
    examples: list[FieldError]


class FieldConfusion(TypedDict):
    """Values of one field that were missed, and extracted as the field `predicted` instead."""

    predicted: str
    count: int
    examples: list[FieldError]


class AutomationPoint(TypedDict):
    """What comes of accepting, unchecked, the test set's values of at least this confidence."""

    confidence: float
    accepted: int
    # Accepted values over all predicted values.
    share: float
    precision: Estimate
    # Right accepted values over all gold values.
    recall: float | None


class Threshold(TypedDict):
    """A confidence that was chosen out of fold, and what it accepts of the test set's answers."""

    # None where no confidence can promise the precision.
    threshold: float | None
    answers: int
    accepted: int
    share: Estimate
    precision: Estimate


class LabelThreshold(Threshold):
    label: Any
    # What the threshold of all answers together does to this label. It promises nothing for the label alone.
    common: Threshold


class ShareForecast(TypedDict):
    """The share of whole documents that should need no check, given `size` labels."""

    factor: float
    size: int
    share: Estimate


class Thresholds(TypedDict):
    """What needs no check at a precision: of all answers together, of whole documents, and of each label."""

    goal: float
    answers: Threshold
    documents: Threshold
    labels: list[LabelThreshold]
    forecast: list[ShareForecast]


class FieldSummary(TypedDict):
    # Gold values in the training and the test set.
    train: int
    test: int
    scored_by: Literal["span", "value"]
    # The saved model on the test set: precision, recall, f1 and accuracy, which is TP / (TP + FP + FN).
    scores: dict[str, Estimate]
    # The share of the test set's gold values that can be found in the text: the most that recall can be.
    ceiling: float | None
    # The settings that the saved model uses for this field, and whether they are not the overall winner's.
    params: dict[str, Any]
    own_params: bool
    # Commonest first.
    errors: list[ErrorKind]
    confusions: NotRequired[list[FieldConfusion]]
    # By falling confidence. Empty when nothing was predicted.
    automation: list[AutomationPoint]
    hyperparameters: NotRequired[SearchSummary]
    dataset: NotRequired[CurveSummary]


class Condition(TypedDict):
    """A case that may hold in use, in which the score is clearly worse than on the test set."""

    # group: new values of an identifier. time: the newest rows. without: a column that nearly gives the label
    # away is not known. unseen_values: a field's values did not occur in training.
    kind: Literal["group", "time", "without", "unseen_values"]
    # The column or field, and any more that were left out together with it.
    column: str
    other_columns: list[str]
    score: Estimate
    # The saved model's test score: for known values, or else on all rows.
    otherwise: Estimate
    # How many rows `score` is measured on.
    scored: int
    # For unseen values: the automation curve of those alone.
    automation: NotRequired[list[AutomationPoint]]


type ActionKind = Literal[
    "switch_model", "tune", "select_labels", "random_labels", "review_labels", "label_test_set", "nothing"
]


class Action(TypedDict):
    """One way to a better model. As in a forecast, its gain is negative when a loss falls."""

    kind: ActionKind
    gain: Estimate
    # How many documents people must label or check, and what that costs.
    labels: int
    price: float | None
    # switch_model: the family to switch to.
    family: NotRequired[str]
    # review_labels: how many of the labels to check should be wrong.
    wrong: NotRequired[float]
    # label_test_set: the width of the test score's interval afterwards, as a share of today's.
    narrowing: NotRequired[float]


class TargetChance(TypedDict):
    """The chance that so many more labels reach the target, if drawn at random and if chosen."""

    labels: int
    price: float | None
    random: float
    selected: float


class Plan(TypedDict):
    """What `actions` rest on."""

    budget: float | None
    # What the budget buys or, without one, the labels that the verdict is about.
    labels: int
    # Whether `select` would let the model choose, and whether that was tried on the user's labels.
    chooses: bool
    replayed: bool
    # How many random labels a chosen one is worth.
    worth: Estimate
    # The families that suit the data, and that the run was not asked to try.
    untried: list[str]
    # With `--target`, from no more labels up.
    chances: list[TargetChance]


class AddedLabels(TypedDict):
    """What a round changed in the labels."""

    # New rows. `chosen` are among `train`, and `left_out` would leak the test set into training.
    train: int
    chosen: int
    test: int
    left_out: int
    # Earlier rows with another label, and how many of those are tested.
    corrected: int
    corrected_test: int
    # Earlier training rows that the master file no longer has.
    removed: int


class Round(TypedDict):
    """A labelling round's sizes, and its score on its own test set."""

    train: int
    chosen: int
    test: int
    model: str
    score: Estimate


class PreviousRound(TypedDict):
    """The last round's forecast for the labels that were added since, and what came of them."""

    # The name of its folder.
    run: str
    added: AddedLabels
    # How many test rows the two rounds share. The five estimates are on those rows, with today's labels.
    scored: int
    # The last round's model, what it forecast for this round's, and this round's.
    before: Estimate
    forecast: Estimate
    outcome: Estimate
    # `outcome` and `forecast`, less `before`.
    change: Estimate
    expected_change: Estimate
    # The first round first, and this one last.
    rounds: list[Round]


class Summary(TypedDict):
    format: int
    task: str
    metric: str
    greater_is_better: bool
    confidence: float
    model: str
    data: DataSummary
    fits: FitCounts
    # The saved model on the test set, by every usual metric of the task, `metric` first.
    test: dict[str, Estimate]
    # The cheapest first. `hyperparameters`, `dataset` and `test` are those of the chosen one.
    families: list[FamilySummary]
    conditions: list[Condition]
    # Commonest first. Each class has its ten commonest in each direction.
    confusions: list[Confusion]
    findings: list[Finding]
    settings: dict[str, Any]
    versions: dict[str, str]
    # The class that `metric` is about, if it is about one.
    positive: NotRequired[Any]
    hyperparameters: NotRequired[SearchSummary]
    dataset: NotRequired[CurveSummary]
    # Classification and multi-label only.
    classes: NotRequired[list[ClassSummary]]
    # Extraction only: each field, and the ceiling and the automation curve over all fields.
    fields: NotRequired[dict[str, FieldSummary]]
    ceiling: NotRequired[float | None]
    automation: NotRequired[list[AutomationPoint]]
    # With `--precision`, and always for extraction.
    thresholds: NotRequired[Thresholds]
    # What prices are in, as the user typed it.
    currency: NotRequired[str]
    # With `plan` or `--budget`, best first.
    actions: NotRequired[list[Action]]
    plan: NotRequired[Plan]
    # With `--after`.
    previous: NotRequired[PreviousRound]


class MeasuredScore(TypedDict):
    """The score that a finalized model carries. `on` says in words what it was measured on."""

    metric: str
    score: Estimate
    confidence: float
    on: str
    fingerprint: str


type GateStatus = Literal["passed", "failed", "undecided"]


class GateCheck(TypedDict):
    kind: Literal["min", "no_worse_than"]
    status: GateStatus
    # The score, or the run less the other run. None where their test sets differ.
    estimate: Estimate | None
    message: str


class Gate(TypedDict):
    # That of the worst check.
    status: GateStatus
    metric: str
    checks: list[GateCheck]


class ComparedRun(TypedDict):
    folder: str
    name: str | None
    note: str | None
    # The settings whose values are not the same in all the runs.
    differs: dict[str, Any]
    score: Estimate
    # This run less the first, on the same resamples. None for the first, and where test sets differ.
    difference: Estimate | None


class Comparison(TypedDict):
    metric: str
    greater_is_better: bool
    confidence: float
    runs: list[ComparedRun]
    findings: list[Finding]
