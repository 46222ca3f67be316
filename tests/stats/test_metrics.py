from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.preprocessing import label_binarize

from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.bootstrap import Bootstrap
from sensitune.stats.inputs import Scoring
from sensitune.stats.metrics import named_metrics, resolve_metric
from sensitune.stats.scores import plain_score
from sensitune.tasks import TASKS
from tests.stats.cases import truth_of

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
ALIASES = {
    "mcc": "matthews_corrcoef",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
}


def scikit_learn(name, truth, predictions):
    gold, weights = truth.values, truth.weights
    if name.startswith("neg_"):
        return -scikit_learn(name[4:], truth, predictions)
    ratio, _, average = name.partition("_")
    if ratio in ("precision", "recall", "f1", "jaccard"):
        function = partial(getattr(reference, f"{ratio}_score"), average=average or "binary", zero_division=0)
        return function(gold, predictions.values, sample_weight=weights)
    if name == "log_loss":
        return reference.log_loss(gold, predictions.scores, sample_weight=weights)
    if name.startswith(("roc_auc", "average_precision")):
        function = reference.roc_auc_score if name.startswith("roc") else reference.average_precision_score
        scores = predictions.scores
        if truth.task.single_label:
            gold = label_binarize(gold, classes=range(len(truth.labels)))
            scores = scores[:, -gold.shape[1] :]
        return function(
            gold, scores, average="weighted" if "weighted" in name else "macro", sample_weight=weights
        )
    name = ALIASES.get(name, name)
    function = getattr(reference, name, None) or getattr(reference, f"{name}_score")
    return function(gold, predictions.values, sample_weight=weights)


def example(task, labels, weighted):
    rng, size = np.random.default_rng(labels), 90
    extras = (
        {"weights": rng.gamma(2, size=size), "units": 7 * rng.integers(60, size=size)} if weighted else {}
    )
    if task == "regression":
        gold = 1e6 + rng.normal(size=size)
        return Truth(TASKS[task], (), gold, **extras), Predictions(gold + rng.normal(size=size))
    if task == "multilabel":
        gold = rng.random((size, labels)) < 0.3
        scores = (gold + rng.normal(size=gold.shape)).round(1)
        return Truth(TASKS[task], tuple(range(labels)), gold, **extras), Predictions(scores > 0.8, scores)
    gold = rng.integers(labels, size=size)
    # Whole numbers, so that scores tie.
    odds = rng.integers(1, 5, (size, labels)) + 2 * np.eye(labels)[gold]
    return truth_of(gold, labels, **extras), Predictions(
        odds.argmax(1), odds / odds.sum(1, keepdims=True), True
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("task", "labels"), [("classification", 2), ("classification", 4), ("multilabel", 4), ("regression", 0)]
)
def test_every_metric_equals_scikit_learn_on_the_rows_and_on_a_resample(task, labels, weighted):
    truth, predictions = example(task, labels, weighted)
    for name in named_metrics(TASKS[task]):
        if labels > 2 and name in ("precision", "recall", "f1", "jaccard"):
            continue
        assert plain_score(truth, predictions, Scoring(name)) == pytest.approx(
            scikit_learn(name, truth, predictions), abs=1e-9
        ), name
        bootstrap = Bootstrap(truth, Scoring(name))
        counts = next(bootstrap.resamples.blocks())
        rows = np.repeat(np.arange(len(truth)), counts.times[counts.units, 5])
        expected = scikit_learn(name, truth.take(rows), predictions.take(rows))
        assert bootstrap.draws([predictions])[0].samples[5] == pytest.approx(expected, abs=1e-9), name


@pytest.mark.parametrize(
    "name", ["f1_macro", "precision_macro", "recall_macro", "f1_weighted", "balanced_accuracy", "mcc"]
)
@pytest.mark.parametrize("seed", range(4))
def test_labels_missing_from_either_side_count_as_in_scikit_learn(name, seed):
    gold, said = np.random.default_rng(seed).integers(12, size=(2, 9))
    truth, predictions = (
        truth_of(gold, 15),
        Predictions(np.where(np.arange(9) % 2, gold, said).astype(np.uint8)),
    )
    assert plain_score(truth, predictions, Scoring(name)) == pytest.approx(
        scikit_learn(name, truth, predictions)
    )


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_whole_weights_equal_repeated_rows(task):
    truth, predictions = example(task, 2, weighted=False)
    repeats = np.random.default_rng(0).integers(4, size=len(truth))
    rows = np.repeat(np.arange(len(truth)), repeats)
    weighted = Truth(TASKS[task], truth.labels, truth.values, weights=repeats)
    for name in named_metrics(TASKS[task]):
        repeated = plain_score(truth.take(rows), predictions.take(rows), Scoring(name))
        assert plain_score(weighted, predictions, Scoring(name)) == pytest.approx(repeated), name


def test_extraction_counts():
    counts = np.array([[[2, 1, 0], [0, 1, 1], [0, 0, 0]], [[1, 0, 2], [1, 0, 0], [0, 0, 0]]])
    truth = Truth(TASKS["extraction"], ("item", "total", "unused"), counts[..., 0] + counts[..., 2])
    expected = {
        "precision_micro": 4 / 6,
        "recall_micro": 4 / 7,
        "f1_micro": 8 / 13,
        "accuracy": 4 / 9,
        "f1_macro": (6 / 9 + 1 / 2) / 2,
    }
    assert {
        name: plain_score(truth, Predictions(counts), Scoring(name)) for name in expected
    } == pytest.approx(expected)


def test_a_label_without_a_column_of_scores_still_gives_a_finite_score():
    truth = truth_of([0, 0, 1, 1, 2], 3)
    said = Predictions(np.array([0, 0, 1, 1, 1]), np.array([[0.2], [0.4], [0.7], [0.9], [0.6]]), True)
    padded = np.column_stack([1 - said.scores, said.scores, np.zeros(5)])
    assert plain_score(truth, said, Scoring("log_loss")) == pytest.approx(
        reference.log_loss(truth.values, padded)
    )
    assert plain_score(truth, said, Scoring("roc_auc")) == pytest.approx((1 + 1 + 0.5) / 3)


def test_a_metric_that_lacks_its_inputs_has_no_score():
    truth = truth_of([0, 1, 1])
    margins = Predictions(truth.values, np.array([-1.0, 2, 3]))
    assert plain_score(truth, Predictions(truth.values), Scoring("roc_auc")) is None
    assert plain_score(truth, margins, Scoring("log_loss")) is None
    assert plain_score(truth, margins, Scoring("roc_auc")) == 1
    numbers = Truth(TASKS["regression"], (), np.arange(3.0))
    assert plain_score(numbers, Predictions(np.array([0, np.nan, 2])), Scoring("r2")) is None


def test_the_positive_label_may_be_given_as_text():
    truth, said = truth_of([0, 0, 0, 1]), Predictions(np.array([0, 0, 1, 1]))
    assert plain_score(truth, said, Scoring("recall", positive="0")) == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="Choose one of: 0, 1"):
        plain_score(truth, said, Scoring("recall", positive="spam"))


def test_an_unsuitable_metric_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"not a metric for regression.*r2"):
        resolve_metric("f1_macro", TASKS["regression"])
    with pytest.raises(InputError, match="Use f1_macro"):
        plain_score(truth_of([0, 1, 2], 3), Predictions(np.arange(3)), Scoring("f1"))
