"""With no test set, the experiments hold out each fifth in turn."""

import json

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import sensitune
from sensitune.data.arrays import corpus_from_arrays
from sensitune.storage.model_io import ModelFiles, SavedModel
from sensitune.storage.snapshot import stored_test_set, stored_training_set
from sensitune.study.splits import with_test_set
from sensitune.synthetic import tickets
from sensitune.tasks.data_split import DataSplit

TEXTS, LABELS = tickets(203)


def curve(texts=TEXTS, labels=LABELS, **options):
    return sensitune.dataset_sensitivity(None, texts, labels, family="linear", steps=1, jobs=1, **options)


def step(run, experiment, name="step_00"):
    """Return the rows that a step learned from, and its answer for each row that it was scored on."""
    folder = run / f"dataset/experiment_{experiment}/{name}"
    lines = map(json.loads, (folder / "predictions.jsonl").read_text(encoding="utf-8").splitlines())
    return set(np.load(folder / "training_rows.npy").tolist()), {line.pop("id") - 1: line for line in lines}


def test_every_row_is_scored_once_by_a_model_that_did_not_learn_it(tmp_path):
    summary = curve(out=tmp_path).summary
    found = summary["dataset"]
    for name, measured in (("step_00", found["steps"][0]), ("ladder_2", found["ladder"][1])):
        answers = []
        for number, experiment in enumerate(measured["experiments"], 1):
            trained, said = step(tmp_path, number, name)
            assert len(trained) == experiment["size"] and not trained & said.keys()
            own = f1_score(
                [LABELS[row] for row in said], [one["label"] for one in said.values()], average="macro"
            )
            assert experiment["score"]["value"] == pytest.approx(own)
            answers += [(row, one["label"]) for row, one in said.items()]
        rows, said = zip(*sorted(answers), strict=True)
        assert rows == tuple(range(203))
        assert measured["score"]["value"] == pytest.approx(f1_score(LABELS, said, average="macro"))
    assert found["steps"][0]["experiments"][0]["score"] == summary["test"]["f1_macro"]
    assert [found["today"]["size"], *(ahead["size"] for ahead in found["forecast"])] == [203, 406, 812]
    assert sensitune.recompute(tmp_path).summary["dataset"] == found

    folder = tmp_path / "dataset/experiment_3/step_01"
    trained, said = step(tmp_path, 3, "step_01")
    assert stored_training_set(folder).inputs == [TEXTS[row] for row in sorted(trained)]
    model = SavedModel.open(ModelFiles.read(folder), trust=False)
    predicted = model.task.decode(model.predict(stored_test_set(folder).inputs), model.labels)
    assert predicted == [one["label"] for one in said.values()]


def test_any_number_of_experiments_reuses_fits_and_leaves_the_saved_model_alone(tmp_path):
    runs = [curve(experiments=count, out=tmp_path).summary for count in (1, 2, 3, 7)]
    assert [run["dataset"]["scored"] for run in runs] == pytest.approx([41, 81, 122, 203], abs=1)
    assert [run["fits"]["run"] for run in runs[1:]] == [6, 6, 22]
    assert all(run["test"] == runs[0]["test"] for run in runs)
    (first, first_said), (again, again_said) = (step(tmp_path, number, "ladder_1") for number in (2, 7))
    assert first != again and first_said.keys() == again_said.keys()


def test_groups_stay_whole_and_a_class_of_one_row_is_always_learned(tmp_path):
    groups = np.append(np.random.default_rng(0).integers(40, size=202), 40)
    found = curve(labels=[*LABELS[:-1], "alone"], groups=groups, out=tmp_path).summary["dataset"]
    assert found["scored"] >= 202 - np.bincount(groups).max()
    for number in range(1, 6):
        trained, said = step(tmp_path, number)
        assert 202 in trained and not set(groups[list(trained)]) & set(groups[list(said)])


@pytest.mark.parametrize("options", [{"times": np.arange(203)}, {"groups": np.arange(203) % 3}])
def test_times_and_too_few_groups_keep_one_test_set(options, tmp_path):
    summary = curve(out=tmp_path, **options).summary
    assert step(tmp_path, 1)[1].keys() == step(tmp_path, 4, "step_01")[1].keys()
    assert (summary["dataset"]["scored"], summary["dataset"]["today"]["size"]) == (
        summary["data"]["test"],
        203,
    )


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc"])
def test_a_label_that_only_the_test_set_has_is_learned_by_the_other_experiments(metric, tmp_path):
    # A row is split by its rarest label, so all the rows of the commoner "!" can land in the test set.
    labels = [["ever", label] for label in LABELS]
    for row in range(30):
        labels[row] = [f"pair {row // 2}", *["!"] * (row in (3, 9, 21))]
    source = DataSplit(corpus_from_arrays(TEXTS, labels), None)
    seed = next(seed for seed in range(2000) if "!" not in with_test_set(source, seed).train_labels)
    found = curve(labels=labels, seed=seed, metric=metric, out=tmp_path).summary["dataset"]
    assert found["steps"][0]["score"]["value"] > 0
    assert next(each["test"] for each in found["classes"] if each["label"] == "!") == 3
    described = json.loads((tmp_path / "dataset/experiment_2/step_00/model.json").read_text(encoding="utf-8"))
    assert described["labels"][-1] == "!"


def test_a_custom_estimator_is_scored_on_every_row():
    X, y = make_classification(100, random_state=0)
    found = sensitune.dataset_sensitivity(LogisticRegression(), X, y, steps=1, jobs=1).summary["dataset"]
    assert found["scored"] == sum(each["test"] for each in found["classes"]) == 100


@pytest.mark.parametrize(
    ("names", "positive"),
    [(("ok", "fraud"), "fraud"), (("a", "b"), "b"), (("Yes", "No"), "Yes"), ((1, 0), 1)],
)
def test_the_positive_class_is_the_one_so_named_or_else_the_rarer(names, positive, tmp_path):
    X, y = make_classification(200, weights=[0.85], random_state=0)
    options = {"family": "linear", "experiments": 1, "steps": 1, "jobs": 1}
    result = sensitune.dataset_sensitivity(
        None, X, np.array(names)[y], metric="recall", out=tmp_path, **options
    )
    named = sensitune.recompute(tmp_path, positive=positive).summary
    assert result.summary["positive"] == positive and result.summary["test"] == named["test"]
    assert f'Test recall for "{positive}" is' in repr(result)
    assert sensitune.recompute(tmp_path).summary["positive"] == positive
    assert "positive" not in sensitune.recompute(tmp_path, metric="accuracy").summary
