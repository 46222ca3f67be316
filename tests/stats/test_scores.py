import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import metrics as reference

from sensitune.api.score_interval import score_interval
from sensitune.core.errors import InputError
from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import confusions, paired_differences, score_table, unpaired_mistakes
from sensitune.tasks import TASKS
from tests.stats.cases import truth_of, with_accuracy

RNG = np.random.default_rng(0)
GOLD = RNG.choice(["ham", "spam"], 300)
SAID = np.where(RNG.random(300) < 0.7, GOLD, "ham")


@pytest.mark.parametrize(
    "metric",
    ["accuracy", "f1_macro", "f1_micro", "balanced_accuracy", lambda gold, said: np.mean(gold == said)],
)
def test_thirty_right_of_thirty_is_not_certainty(metric):
    labels = ["a", "b"] * 15
    assert score_interval(labels, labels, metric) == pytest.approx((1, 0.886, 1), abs=0.002)


def test_accuracy_has_wilsons_interval():
    wilson = stats.binomtest(int((GOLD == SAID).sum()), 300).proportion_ci(0.9, "wilson")
    assert score_interval(GOLD, SAID, "accuracy", 0.9)[1:] == pytest.approx(tuple(wilson), abs=0.003)


def test_copies_in_one_group_add_no_certainty():
    gold, said, groups = (np.repeat(column, 5) for column in (GOLD, SAID, [f"g{row}" for row in range(300)]))
    once = score_interval(GOLD, SAID)
    assert score_interval(gold, said, groups=groups) == pytest.approx(once, abs=0.004)
    assert score_interval(gold, said).low > once.low + 0.015


def test_forms_of_input():
    expected = score_interval(GOLD, SAID)
    assert expected.value == pytest.approx(reference.f1_score(GOLD, SAID, average="macro"))
    assert score_interval(pd.Series(GOLD, index=range(300, 0, -1)), iter(SAID.tolist())) == expected
    assert score_interval(pd.DataFrame({"label": GOLD}), pd.Categorical(SAID)) == expected
    gold, said = np.random.default_rng(1).random((2, 40, 3)) < 0.5
    lists = [[["xyz"[label] for label in np.flatnonzero(row)] for row in side] for side in (gold, said)]
    assert score_interval(*lists) == score_interval(sparse.csr_array(gold), said.astype(int))
    assert score_interval(*lists).value == pytest.approx(reference.f1_score(gold, said, average="macro"))
    assert score_interval([0, 0, 0], [0, 0, 0], "f1").value == 0


def test_scores_and_numbers():
    chances = np.clip(np.random.default_rng(2).normal(0.3 + 0.4 * (GOLD == "spam"), 0.2), 0.01, 0.99)
    auc = score_interval(GOLD, chances, "roc_auc")
    assert auc.value == pytest.approx(reference.roc_auc_score(GOLD, chances))
    assert score_interval(GOLD, 1 - chances, "roc_auc", positive="ham").value == pytest.approx(auc.value)
    loss = score_interval(GOLD, np.column_stack([1 - chances, chances]), "log_loss")
    assert loss.low < loss.value == pytest.approx(reference.log_loss(GOLD, chances))
    assert score_interval(GOLD, chances, "neg_log_loss") == pytest.approx(
        (-loss.value, -loss.high, -loss.low)
    )
    assert score_interval([1, 2, 3, 4], [1, 2, 3, 6], "mae").value == 0.5


def test_a_users_function_gets_labels_as_typed_whether_or_not_it_honours_weights():
    def plain(gold, said):
        return np.mean(said[gold == "spam"] == "spam")

    def weighing(gold, said, sample_weight):
        return np.average(said == "spam", weights=sample_weight * (gold == "spam"))

    def ignoring(gold, said, sample_weight=None):
        return plain(gold, said)

    expected = score_interval(GOLD, SAID, "recall")
    for function in (plain, weighing, ignoring):
        assert score_interval(GOLD, SAID, function) == pytest.approx(expected, abs=0.005)
    with pytest.raises(InputError, match="takes none"):
        score_interval(GOLD, SAID, plain, sample_weight=np.ones(300))


@pytest.mark.parametrize(
    ("gold", "said", "options", "message"),
    [
        ([], [], {}, "0 rows"),
        ([1, 2], [1], {}, "y_true has 2"),
        ("ab", "ab", {}, "single str"),
        (["a", None], ["a", "b"], {}, "missing labels"),
        (pd.array(["a", None]), ["a", "b"], {}, "missing labels"),
        ([0, 1], ["0", "1"], {}, "text and the other numbers"),
        ([0, 1], [0.2, 0.7], {}, "holds fractions"),
        ([0.5, 1], [0.2, 0.7], {}, "not a metric for regression"),
        ([["a"], ["b"]], ["a", "b"], {}, "same form"),
        ([[0, 1, 1]], [[0, 1, 1, 0]], {}, "one shape"),
        ([1, 2], [1, np.nan], {"metric": "r2"}, "row 1"),
        ([0, 1], ["a", "b"], {"metric": "roc_auc"}, "must hold numbers"),
        ([1, 1], [0.2, 0.7], {"metric": "roc_auc"}, "undefined"),
        ([0, 1, 2], [0.2, 0.7, 0.1], {"metric": "roc_auc"}, "3 labels"),
        ([0, 1], [-2, 3], {"metric": "log_loss"}, "probabilities"),
        ([0, 1], [0, 1], {"confidence": 95}, "such as 0.95"),
        ([0, 1], [0, 1], {"bootstrap_iterations": 999}, "at least 1000"),
        ([0, 1], [0, 1], {"groups": [1]}, "groups has 1 rows"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [0, 1], {"metric": lambda model, inputs, gold: 1}, "must take"),
    ],
)
def test_bad_input_is_named(gold, said, options, message):
    with pytest.raises(InputError, match=message):
        score_interval(gold, said, **options)


def test_paired_differences_see_what_separate_intervals_cannot():
    rng = np.random.default_rng(3)
    truth, luck = truth_of(rng.integers(2, size=2000)), rng.random(2000)
    models = [with_accuracy(truth, accuracy, luck) for accuracy in (0.8, 0.81, 0.8)]
    first, better, same = paired_differences(truth, models, Scoring("accuracy"))
    assert first == {"value": 0, "low": 0, "high": 0}
    assert same["low"] < 0 == same["value"] < same["high"]
    assert 0 < better["low"] < 0.01 < better["high"]
    tables = [score_table(truth, model, Scoring("mcc")) for model in models]
    assert list(tables[0])[:2] == ["mcc", "f1_macro"]
    assert tables[1]["accuracy"]["low"] < tables[0]["accuracy"]["value"]


def test_confusions():
    said = Predictions(np.array([1, 2, 2, 0, 2]))
    assert confusions(truth_of([0, 1, 1, 0, 0], 3), said, 2) == [(1, 2, [1, 2]), (0, 1, [0]), (0, 2, [4])]
    gold, given = np.array([[[1, 0, 1], [1, 0, 0]], [[0, 1, 1], [0, 0, 0]]], bool)
    assert confusions(Truth(TASKS["multilabel"], (0, 1, 2), gold), Predictions(given), 5) == [(0, 1, [0])]
    unpaired = unpaired_mistakes(Truth(TASKS["multilabel"], (0, 1, 2), gold), Predictions(given))
    assert unpaired == {(0, True): [1]}


def test_every_label_keeps_its_commonest_confusion_in_each_direction():
    gold, said = np.array([(0, 1)] * 4 + [(2, 3)] * 3 + [(0, 3)] * 2 + [(0, 4), (5, 1)]).T
    kept = confusions(truth_of(gold, 6), Predictions(said), 1)
    assert [pair[:2] for pair in kept] == [(0, 1), (2, 3), (0, 4), (5, 1)]


def test_the_statistics_import_no_slow_library():
    code = (
        "import sys, sensitune.stats.curve, sensitune.stats.search, sensitune.api.score_interval;"
        "assert not {'sklearn', 'pandas', 'scipy.stats', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_groups_of_one_class_do_not_drag_macro_f1s_interval_down():
    """Most classes have no group in the test set, so stray predictions give them an F1 of 0."""
    rng, groups = np.random.default_rng(0), np.arange(300) // 5
    gold = rng.integers(77, size=60)[groups]
    said = np.where(rng.random(300) < 0.85, gold, (gold + rng.integers(1, 77, 300)) % 77)
    found = score_interval(gold, said, groups=groups)
    assert found.value < 0.7 < 0.85 < found.high
