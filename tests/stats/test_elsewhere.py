"""Predictions of models trained elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import sensitune
from sensitune import InputError, curve_from_predictions
from sensitune.synthetic import tickets
from tests.commands import attempt, codes, summary_of
from tests.stats.cases import assert_well_formed

SIZES = (125, 250, 500, 1000)


def wide(names=("NA", "007", "spam"), rows=600):
    rng, names = np.random.default_rng(0), np.array(names)
    gold, luck = rng.integers(len(names), size=rows), rng.random(rows)
    said = {size: np.where(luck < 0.95 - 2 * size**-0.4, gold, (gold + 1) % len(names)) for size in SIZES}
    return pd.DataFrame({"label": names[gold], **{size: names[each] for size, each in said.items()}})


def amounts():
    rng = np.random.default_rng(0)
    gold, noise = rng.normal(size=(2, 300))
    return pd.DataFrame({"label": gold, **{size: gold + noise * size**-0.2 for size in SIZES}})


def long(frame):
    return frame.reset_index(names="id").melt(["id", "label"], var_name="size", value_name="prediction")


def scores(summary):
    curve = summary["dataset"]
    return [step["score"]["value"] for step in curve["steps"] + curve["ladder"]][::-1]


def test_scores_are_scikit_learns_and_the_curve_is_read():
    frame = wide()
    summary = curve_from_predictions(frame, add=2000, target=0.85, label_cost=0.5).summary
    assert_well_formed(summary)
    expected = [metrics.f1_score(frame["label"], frame[size], average="macro") for size in SIZES]
    assert scores(summary) == pytest.approx(expected)
    curve = summary["dataset"]
    assert (summary["data"]["train"], summary["data"]["test"]) == (1000, 600)
    assert (curve["verdict"], curve["add"]["cost"]) == ("more_data_helps", 1000)
    assert (
        curve["forecast"][1]["score"]["low"] < 0.95 - 2 * 4000**-0.4 < curve["forecast"][1]["score"]["high"]
    )


def test_each_class_has_scikit_learns_scores_its_errors_and_its_curve():
    frame = wide([f"class {number:02}" for number in range(30)])
    summary = curve_from_predictions(frame).summary
    gold, said = frame["label"], frame[SIZES[-1]]
    matrix, classes = metrics.confusion_matrix(gold, said), summary["classes"]
    found = [[one["precision"], one["recall"], one["f1"]["value"], one["test"]] for one in classes]
    assert np.transpose(found) == pytest.approx(
        np.array(metrics.precision_recall_fscore_support(gold, said, average=None))
    )
    wrong = matrix - np.diag(matrix.diagonal())
    assert [one["missed"]["count"] for one in classes] == wrong.sum(axis=1).tolist()
    assert [one["surplus"]["count"] for one in classes] == wrong.sum(axis=0).tolist()
    assert len(summary["confusions"]) == np.count_nonzero(wrong) > 10
    for one in summary["dataset"]["classes"]:
        expected = {
            size: metrics.f1_score(gold == one["label"], frame[size] == one["label"]) for size in SIZES
        }
        assert {point["size"]: point["f1"]["value"] for point in one["curve"]} == pytest.approx(expected)
        if one["gain"]:
            assert one["doubled"] == pytest.approx(one["f1"]["value"] + one["gain"]["value"], abs=1e-9)


@pytest.mark.parametrize("frame", [wide(), wide((0, 1)), amounts()], ids=["words", "numbers", "regression"])
def test_every_form_gives_one_answer(frame, tmp_path):
    def curve(summary):
        return {**summary["dataset"], "classes": [each["f1"] for each in summary["dataset"]["classes"]]}

    expected = curve(curve_from_predictions(frame).summary)
    rows = long(frame)
    shuffled = pd.concat(
        [rows[rows["size"] < 1000].sample(frac=1, random_state=0), rows[rows["size"] == 1000]]
    )
    prefixed = frame.rename(columns={size: f"Pred {size}" for size in SIZES})
    for number, form in enumerate([frame, prefixed, shuffled, rows.drop(columns="id")]):
        assert curve(curve_from_predictions(form).summary) == expected
        form.to_csv(tmp_path / "said.csv", index=False, sep=";")
        assert curve(summary_of("curve", tmp_path / "said.csv", "--out", tmp_path / str(number))) == expected
        assert (tmp_path / str(number) / "report.html").exists()


def test_a_runs_own_predictions_give_its_curve(tmp_path):
    texts, labels = tickets(600)
    run = sensitune.dataset_sensitivity(
        None, texts[:400], labels[:400], X_test=texts[400:], y_test=labels[400:], experiments=2, out=tmp_path
    ).summary["dataset"]
    names = [f"step_{step:02}" for step in range(11)] + [f"ladder_{rung}" for rung in range(1, 5)]
    parts = []
    for name, step in zip(names, run["steps"] + run["ladder"], strict=True):
        for number in (1, 2):
            lines = (tmp_path / f"dataset/experiment_{number}/{name}/predictions.jsonl").read_text()
            said = [json.loads(line)["label"] for line in lines.splitlines()]
            columns = {"text": texts[400:], "label": labels[400:], "prediction": said}
            parts.append(pd.DataFrame({"size": step["size"], "experiment": number, **columns}))
    summary = curve_from_predictions(pd.concat(parts)).summary
    for part in ("forecast", "verdict", "last_doubling"):
        assert summary["dataset"][part] == run[part]
    assert summary["confusions"][0]["examples"]


def test_multilabel_cells_may_be_lists_or_joined_or_empty():
    rng, names = np.random.default_rng(0), np.array(["a", "b", "c"])
    gold = (rng.random((200, 3)) < 0.3) | np.eye(3, dtype=bool)[rng.integers(3, size=200)]
    marks = {"label": gold, **{size: gold ^ (rng.random(gold.shape) < size**-0.3) for size in SIZES}}
    frame = pd.DataFrame({name: [names[row].tolist() for row in rows] for name, rows in marks.items()})
    coded = MultiLabelBinarizer().fit_transform
    expected = [
        metrics.f1_score(coded(frame["label"]), coded(frame[size]), average="macro") for size in SIZES
    ]
    for form in (frame, frame.map("|".join), frame.map(str)):
        assert scores(curve_from_predictions(form).summary) == pytest.approx(expected)


def test_a_loss_is_forecast_to_fall():
    frame = amounts()
    summary = curve_from_predictions(frame, metric="mae").summary
    expected = [metrics.mean_absolute_error(frame["label"], frame[size]) for size in SIZES]
    assert scores(summary) == pytest.approx(expected)
    assert summary["dataset"]["forecast"][1]["score"]["value"] == pytest.approx(expected[-1] * 4**-0.2, 0.03)


@pytest.mark.parametrize("positive", ["spam", "ham"])
def test_two_classes_may_bring_scores(positive):
    frame = amounts()
    gold = frame["label"] > 0
    frame = (1 / (1 + np.exp(-frame))).assign(label=np.where(gold == (positive == "spam"), "spam", "ham"))
    for metric, reference in {"roc_auc": metrics.roc_auc_score, "log_loss": metrics.log_loss}.items():
        summary = curve_from_predictions(frame, metric=metric, positive=positive).summary
        assert scores(summary) == pytest.approx([reference(gold, frame[size]) for size in SIZES])


def test_predictions_spelled_another_way_are_matched_and_strange_ones_are_named():
    frame = wide((0, 1))
    expected = scores(curve_from_predictions(frame).summary)
    assert scores(curve_from_predictions(frame.astype({250: float}).astype(str)).summary) == expected
    frame.loc[0, 125] = 7
    assert "unknown_predictions" in codes(curve_from_predictions(frame).summary)


def test_groups_widen_the_interval():
    frame = wide(rows=100).loc[np.repeat(range(100), 5)].reset_index(names="author")
    alone, grouped = (
        curve_from_predictions(frame, group=name).summary["test"]["accuracy"] for name in (None, "author")
    )
    assert grouped["high"] - grouped["low"] > 2 * (alone["high"] - alone["low"])


ROWS = long(wide())


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (ROWS.drop(index=5), [], 'the id "5" for size 1,000 and not for size 125'),
        (ROWS.drop(index=5, columns="id"), [], "600 rows for size 1,000 and 599 for size 125"),
        (ROWS.drop(columns="id").sample(frac=1, random_state=0), [], "in one order"),
        (pd.concat([ROWS, ROWS]), [], "repeats the id"),
        (pd.concat([ROWS, ROWS]).drop(columns="id"), [], "repeats the same 600 labels"),
        (ROWS[ROWS["size"] > 250], [], "2 training sizes"),
        (ROWS.assign(size=ROWS["size"] / 1000), [], 'line 2: the size is "0.125"'),
        (ROWS.assign(prediction=ROWS["prediction"].mask(ROWS.index == 7)), [], "line 9 lacks a prediction"),
        (ROWS.assign(prediction="LABEL_0"), [], "Spell predictions as the labels"),
        (ROWS.assign(prediction=0.25), [], "predicts fractions"),
        (ROWS.drop(columns="size"), [], 'needs the columns "size" and "prediction"'),
        (ROWS, ["--label", "truth"], 'no column "truth"'),
        (ROWS, ["--metric", "roc_auc"], "needs two classes"),
        (ROWS, ["--task", "regression"], "not a finite number"),
    ],
)
def test_refusals_name_the_cause(frame, options, cause, tmp_path):
    frame.to_csv(tmp_path / "said.csv", index=False)
    ended = attempt("curve", tmp_path / "said.csv", "--out", tmp_path / "out", *options)
    assert ended.code == 2
    assert cause in " ".join(ended.err.split())


def test_settings_of_training_are_refused():
    with pytest.raises(InputError, match="folds is about training"):
        curve_from_predictions(ROWS, folds=3)
