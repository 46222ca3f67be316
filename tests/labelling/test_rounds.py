"""`run --after`: what it takes in, what it keeps, and what it never scores."""

import csv
import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import ComplementNB

import sensitune as api
from sensitune.labelling.noise import gain_of_one_correction
from sensitune.labelling.refit import Refitter
from sensitune.labelling.replay import replay
from sensitune.labelling.review import training_suspects
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Questions
from sensitune.storage.snapshot import Snapshot
from sensitune.study.scoring import stored_scoring
from sensitune.synthetic import tickets
from tests.commands import QUICK, attempt, codes, sensitune, summary_of, write_csv

TEXTS, LABELS = tickets(1500)
TRUE = dict(zip(TEXTS, LABELS, strict=True))
FIRST = 300
TRY = {"analysis": "try", "jobs": 1}


def records(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def write(path, rows, *without):
    names = dict.fromkeys(name for row in rows for name in row if name not in without)
    return write_csv(path, **{name: [row.get(name, "") for row in rows] for name in names})


def labelled(batch):
    return [row | {"label": TRUE[row["text"]]} for row in batch.frame().to_dict("records")]


def texts_of(rows, **marks):
    return {row["text"] for row in rows if marks.items() <= row.items()}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def scored_texts(run):
    """Every text that the run's folds, curve or test set scored."""
    data, curve = run.data, run.chosen["curve"]
    rotated = (
        [one["held_out"] for one in curve["experiments"] if one["held_out"] is not None] if curve else []
    )
    held = [data.source.inputs[row] for rows in rotated for row in rows]
    return {*data.test.inputs, *data.train.take(run.out_of_fold.rows).inputs, *held}


def data_of(result):
    return result.snapshot().data


def other_than(label):
    return next(other for other in LABELS if other != label)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A run, its training file's rows, and a labelled batch of 100 from it."""
    folder = tmp_path_factory.mktemp("first")
    train = write_csv(folder / "train.csv", text=TEXTS[:FIRST], label=LABELS[:FIRST])
    sensitune("run", train, *QUICK, "--seed", 3, "--name", "first", "--out", folder / "run")
    batch = api.select(folder / "run", TEXTS[FIRST:], count=100, method="model")
    return folder / "run", records(train), labelled(batch)


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("second"), files_of(first[0])
    ended = sensitune(
        "run", write(folder / "batch.csv", first[2]), "--after", first[0], "--out", folder / "run"
    )
    assert files_of(first[0]) == before
    return folder / "run", " ".join(ended.out.split())


def test_the_test_set_grows_by_the_random_rows_and_no_chosen_row_is_scored(first, second):
    old, new, batch = Snapshot.open(first[0]).data, Snapshot.open(second[0]), first[2]
    chosen = texts_of(batch, selected_by="model")
    assert set(new.data.test.inputs) == set(old.test.inputs) | texts_of(batch, split="test")
    assert set(new.data.train.inputs) == set(old.train.inputs) | chosen
    assert set(np.array(new.data.train.inputs)[new.data.is_chosen]) == chosen and len(chosen) == 80
    assert scored_texts(new) == set(TEXTS[:FIRST]) | texts_of(batch, split="test")
    assert len({*new.data.train.ids.tolist(), *new.data.test.ids.tolist()}) == FIRST + 100


def test_the_outcome_is_of_both_models_on_the_earlier_test_set(first, second):
    old, new, test = api.load(first[0]), api.load(second[0]), Snapshot.open(first[0]).data.test
    previous = new.summary["previous"]
    before, outcome = (
        f1_score(list(test.targets), one.predict(test.inputs), average="macro") for one in (old, new)
    )
    assert [previous[name]["value"] for name in ("before", "outcome", "change")] == pytest.approx(
        [before, outcome, outcome - before]
    )
    assert [(one["train"], one["chosen"], one["test"], one["score"]) for one in previous["rounds"]] == [
        (240, 0, 60, old.summary["test"]["f1_macro"]),
        (320, 80, 80, new.summary["test"]["f1_macro"]),
    ]
    assert previous["forecast"]["value"] == pytest.approx(before + previous["expected_change"]["value"])
    # A third more training rows, which are worth at least as much as random ones.
    assert previous["expected_change"]["value"] >= old.summary["dataset"]["band"][4]["gain"]["value"] > 0
    assert f"The last round forecast {previous['forecast']['value']:.3f}" in second[1]
    assert f"from {before:.3f} to {outcome:.3f}" in second[1]
    assert "cross-validated scores run low" in second[1] and "run low" not in repr(old)
    assert "80 training documents (all chosen by the model) and 20 test documents" in second[1]


def test_a_held_out_test_set_stays_among_the_labels_owned_and_a_given_one_does_not(first, second, tmp_path):
    assert api.load(second[0]).summary["dataset"]["today"]["size"] == FIRST + 100
    assert f"Doubling to {2 * (FIRST + 100)} documents" in second[1]
    later = write_csv(tmp_path / "later.csv", text=TEXTS[-20:], label=LABELS[-20:])
    third = api.analyse(later, after=second[0], **TRY)
    assert third.snapshot().labels_owned == len(data_of(third).train) + 80
    given = api.analyse(first[0].parent / "train.csv", test=later, **TRY)
    after = api.analyse(write(tmp_path / "batch.csv", first[2]), after=given, **TRY)
    assert after.snapshot().labels_owned == len(data_of(after).train)


def test_settings_carry_over_unless_given_anew(first, second, tmp_path):
    old, new = (api.load(run).summary["settings"] for run in (first[0], second[0]))
    assert old.pop("name") == "first" and new == old
    batch = write(tmp_path / "batch.csv", first[2])
    result = api.analyse(batch, after=first[0], metric="accuracy", folds=2, **TRY)
    settings = result.summary["settings"]
    assert (settings["seed"], settings["metric"], settings["hyperparameters"]["folds"]) == (3, "accuracy", 2)
    assert result.best_params["cost"] == api.load(first[0]).best_params["cost"]
    assert result.summary["previous"]["forecast"]["value"] is None


def test_a_report_needs_only_its_own_folder_and_takes_another_metric(first, second, tmp_path):
    copy, test = shutil.copytree(second[0], tmp_path / "copy"), Snapshot.open(first[0]).data.test
    moved = first[0].rename(first[0].with_name("moved"))
    try:
        assert summary_of("report", copy)["previous"] == api.load(second[0]).summary["previous"]
        previous = summary_of("report", copy, "--metric", "accuracy")["previous"]
    finally:
        moved.rename(first[0])
    accuracy = accuracy_score(list(test.targets), api.load(first[0]).predict(test.inputs))
    assert previous["before"]["value"] == previous["rounds"][0]["score"]["value"] == pytest.approx(accuracy)
    assert previous["forecast"]["value"] is None


@pytest.mark.parametrize("lost", [(), ("selected_by",), ("selected_by", "split")])
def test_a_shuffled_master_file_gives_the_same_round_even_without_the_marks(first, second, tmp_path, lost):
    rows = [*first[1], *first[2], *({"text": text} for text in TEXTS[-20:] if text not in texts_of(first[2]))]
    np.random.default_rng(0).shuffle(rows)
    result = api.analyse(write(tmp_path / "master.csv", rows, *lost), after=first[0], **TRY)
    data, expected = result.snapshot().data, Snapshot.open(second[0]).data
    for side in ("train", "test"):
        found, wanted = (
            set(zip(part.inputs, part.targets, part.is_chosen, strict=True))
            for part in (getattr(data, side), getattr(expected, side))
        )
        assert found == wanted
    assert "unlabelled_rows" in codes(result.summary)


def test_chosen_rows_stay_unscored_in_later_rounds(first, tmp_path):
    """Half of a batch comes back a round late, in a master file that has no marks and calls it a test set."""
    run, rows, batch = first
    between = api.analyse(write(tmp_path / "half.csv", batch[:50]), after=run, **TRY)
    master = [*rows, *(row | {"split": "test"} for row in batch)]
    last = api.analyse(write(tmp_path / "master.csv", master, "selected_by"), after=between, **TRY)
    assert scored_texts(last.snapshot()).isdisjoint(texts_of(batch, selected_by="model"))
    assert [one["chosen"] for one in last.summary["previous"]["rounds"]] == [
        0,
        len(texts_of(batch[:50], selected_by="model")),
        80,
    ]
    assert "Round by round" in repr(last)


def test_rows_of_unknown_origin_are_never_tested_and_copies_of_the_test_set_never_learned(first, tmp_path):
    old = Snapshot.open(first[0]).data
    fresh = [text for text in TEXTS[FIRST:] if text not in texts_of(first[2])][:30]
    copy = {"text": old.test.inputs[0].upper() + "!", "label": old.test.targets[0]}
    rows = [copy, *({"text": text, "label": TRUE[text]} for text in fresh)]
    result = api.analyse(write(tmp_path / "own.csv", rows), after=first[0], **TRY)
    data = result.snapshot().data
    assert data.test.inputs == old.test.inputs and data.train.inputs == [*old.train.inputs, *fresh]
    assert result.summary["previous"]["added"]["left_out"] == 1 and "unmarked_rows" in codes(result.summary)


def test_without_after_a_batch_adds_to_the_held_out_fifth(first, second, tmp_path):
    for lost in ((), ("selected_by",)):
        master = write(tmp_path / "master.csv", first[1] + first[2], *lost)
        result = api.analyse(master, seed=3, analysis="dataset", experiments=2, steps=1)
        run = result.snapshot()
        assert set(run.data.test.inputs) == set(Snapshot.open(second[0]).data.test.inputs)
        assert lost or scored_texts(run).isdisjoint(texts_of(first[2], selected_by="model"))


def test_chosen_rows_of_a_test_file_are_not_tested(first, tmp_path):
    train, test = write(tmp_path / "train.csv", first[1]), write(tmp_path / "test.csv", first[2], "split")
    data = data_of(api.analyse(train, test=test, **TRY))
    assert set(data.test.inputs) == texts_of(first[2], selected_by="random")


def studio_export(path, tasks, answers, flat):
    """Write what Label Studio exports when a form named "choice" has been answered for some tasks."""
    pairs = list(zip(tasks, [*answers, *[None] * len(tasks)], strict=False))
    if flat:
        done = [(task, answer) for task, answer in pairs if answer]
        rows = [
            task["data"] | {"choice": answer, "annotator": 1, "annotation_id": 9} for task, answer in done
        ]
        return write(path.with_suffix(".csv"), [row | {"id": 9000 + at} for at, row in enumerate(rows)])
    exported = [
        {
            "id": 9000 + at,
            **task,
            "annotations": [{"result": [{"from_name": "choice", "value": {"choices": [answer]}}]}]
            * bool(answer),
        }
        for at, (task, answer) in enumerate(pairs)
    ]
    path.write_text(json.dumps(exported), encoding="utf-8")
    return path


@pytest.mark.parametrize("form", ["csv", "xlsx", "jsonl", "parquet", "studio", "flat studio", "appended"])
def test_corrections_replace_labels_in_every_form(first, tmp_path, form):
    run, rows, batch = first
    listed = api.review(run, count=10)
    texts, given = listed.columns["text"], listed.columns["label"]
    answers = [*map(other_than, given[:3]), *given[3:8]]
    if "studio" in form:
        tasks = json.loads(listed.save(tmp_path / "tasks.json").read_text(encoding="utf-8"))
        files = [studio_export(tmp_path / "export.json", tasks, answers, "flat" in form)]
    else:
        given[:8] = answers
        files = [listed.save(tmp_path / f"checked.{form.replace('appended', 'csv')}")]
    if form == "appended":
        files = [write(tmp_path / "master.csv", rows + batch + records(files[0]))]
    else:
        # The master file's old labels do not undo the corrections.
        files.append(write(tmp_path / "master.csv", rows + batch))
    result = api.analyse(files, after=run, **TRY)
    train = result.snapshot().data.train
    changed = {
        text: label for text, label in zip(train.inputs, train.targets, strict=True) if label != TRUE[text]
    }
    assert changed == dict(zip(texts[:3], answers, strict=False))
    assert len(train) == 320 and result.summary["previous"]["added"]["corrected"] == 3


def test_a_master_file_corrects_the_test_set_and_drops_only_training_rows(first, tmp_path):
    old = Snapshot.open(first[0]).data
    gone, disputed = {*old.train.inputs[:4], old.test.inputs[0]}, old.test.inputs[1]
    rows = [row | {"label": other_than(row["label"])} if row["text"] == disputed else row for row in first[1]]
    master = write(tmp_path / "master.csv", [row for row in rows if row["text"] not in gone])
    result = api.analyse(master, after=first[0], **TRY)
    data, previous = result.snapshot().data, result.summary["previous"]
    assert data.test.inputs == old.test.inputs and data.train.inputs == old.train.inputs[4:]
    assert (previous["added"]["corrected_test"], previous["added"]["removed"]) == (1, 4)
    before = f1_score(list(data.test.targets), api.load(first[0]).predict(data.test.inputs), average="macro")
    assert previous["before"]["value"] == pytest.approx(before) and "rows_removed" in codes(result.summary)


def test_an_id_finds_an_edited_text_and_no_other(tmp_path):
    """The test file's ids come again in the batch, as they do where each file numbers its own rows."""
    rows = [{"id": f"t{at}", "text": TEXTS[at], "label": LABELS[at]} for at in range(200)]
    test = [row | {"text": TEXTS[-at], "label": LABELS[-at]} for at, row in enumerate(rows[160:], 1)]
    run = api.analyse(
        write(tmp_path / "train.csv", rows[:160]), test=write(tmp_path / "test.csv", test), **TRY
    )
    rows[0] |= {"text": TEXTS[0] + "s", "label": other_than(LABELS[0])}
    result = api.analyse(write(tmp_path / "master.csv", rows), after=run, **TRY)
    data, added = data_of(result), result.summary["previous"]["added"]
    assert data.train.inputs == [row["text"] for row in rows] and data.test.inputs == data_of(run).test.inputs
    assert (added["train"], added["corrected"], added["removed"]) == (40, 1, 0)


def test_an_exported_training_set_keeps_its_chosen_rows_unscored(first, second, tmp_path):
    sensitune("export", second[0], tmp_path / "all.csv")
    result = api.analyse(tmp_path / "all.csv", **TRY)
    assert result.summary["data"]["chosen"] == 80
    assert scored_texts(result.snapshot()).isdisjoint(texts_of(first[2], selected_by="model"))


def test_random_labels_are_forecast_to_bring_less_than_more_of_the_mix(second):
    """With a fifth chosen, at three random rows each, 280 more count as 200 more of the mix."""
    run = Snapshot.open(second[0])
    fits, scoring = run.evaluation(run.chosen).curve, stored_scoring(run, {}).curve
    curve = fits.measure(lambda fit: None)
    after_choosing = summarise_curve(fits.truth, curve, scoring, Questions(add=280))["next"]
    of_the_mix = summarise_curve(fits.truth, replace(curve, chosen=0), scoring, Questions(add=200))["next"]
    assert after_choosing["size"] == 680 and after_choosing["gain"]["value"] > 0
    assert after_choosing["gain"]["value"] == pytest.approx(of_the_mix["gain"]["value"])
    assert after_choosing["gain"]["high"] > of_the_mix["gain"]["high"]


def test_the_replay_and_the_plan_score_no_chosen_row(second, tmp_path, monkeypatch):
    predicted, predictions = set(), Refitter.predictions

    def recording(self, title, folds):
        predicted.update((title, row) for fold in folds for row in self.rows[fold.validation].tolist())
        return predictions(self, title, folds)

    monkeypatch.setattr(Refitter, "predictions", recording)
    run = Snapshot.open(shutil.copytree(second[0], tmp_path / "copy"))
    replay(run, jobs=1)
    gain_of_one_correction(run, *training_suspects(run, 1), stored_scoring(run, {}).search, jobs=1)
    for title in ("Replaying", "Adding wrong labels"):
        assert {row for own, row in predicted if own == title} == set(np.flatnonzero(~run.data.is_chosen))


def test_a_new_class_is_named_and_the_rounds_are_still_compared(first, tmp_path):
    rows = [row | {"label": "apology"} if at % 7 == 4 else row for at, row in enumerate(first[2])]
    result = api.analyse(write(tmp_path / "batch.csv", rows), after=first[0], metric="accuracy", **TRY)
    test, previous = Snapshot.open(first[0]).data.test, result.summary["previous"]
    for name, model in (("before", api.load(first[0])), ("outcome", result)):
        assert previous[name]["value"] == pytest.approx(
            accuracy_score(list(test.targets), model.predict(test.inputs))
        )
    assert "new_labels" in codes(result.summary)


@pytest.mark.parametrize(
    ("columns", "options", "said"),
    [
        ({"text": TEXTS[:FIRST], "label": LABELS[:FIRST]}, [], "nothing new"),
        ({"text": TEXTS[-9:], "label": [""] * 9}, [], "has no label"),
        ({"text": TEXTS[-9:], "label": np.arange(9) / 7}, [], "none of the training labels"),
        ({"text": TEXTS[-2:], "label": ["billing", "billing|delivery"]}, [], "several classes"),
        ({"height": range(9), "width": range(9), "label": LABELS[:9]}, [], "which column is the text"),
        (
            {"text": TEXTS[-9:], "label": LABELS[-9:]},
            ["--task", "regression"],
            "cannot change between rounds",
        ),
        ({"text": TEXTS[-9:], "label": LABELS[-9:]}, ["--group", "text"], "cannot change between rounds"),
    ],
)
def test_wrong_input_is_refused_before_a_folder_is_made(first, tmp_path, columns, options, said):
    file = write_csv(tmp_path / "new.csv", **columns)
    ended = attempt("run", file, "--after", first[0], "--out", tmp_path / "next", *options)
    assert ended.code == 2 and said in ended.err and not (tmp_path / "next").exists()


def test_the_previous_folder_is_no_output_and_several_files_need_one(first, tmp_path):
    batch = write(tmp_path / "batch.csv", first[2])
    for out in (first[0], first[0] / "inside"):
        assert "outside" in attempt("run", batch, "--after", first[0], "--out", out).err
    assert "need --after" in attempt("run", batch, batch).err


def test_your_own_model_must_be_named_again(first, tmp_path):
    train, batch = write(tmp_path / "train.csv", first[1]), write(tmp_path / "batch.csv", first[2])
    run = api.analyse(train, model=ComplementNB(), **TRY)
    with pytest.raises(api.InputError, match="Name it again with --model"):
        api.analyse(batch, after=run, **TRY)
    assert api.analyse(batch, after=run, model=ComplementNB(), **TRY).summary["previous"]["scored"] == 60


def table(count, seed, **fixed):
    random = np.random.default_rng(seed)
    sizes, colours = random.normal(size=count), random.choice(["red", "blue", "grey"], count)
    wins = sizes + (colours == "red") + random.normal(size=count) / 2 > 0
    return [
        {
            "size": size,
            "colour": colour,
            "shop": f"shop{random.integers(60)}",
            "label": ["no", "yes"][int(win)],
        }
        | fixed
        for size, colour, win in zip(sizes.tolist(), colours.tolist(), wins, strict=True)
    ]


def test_a_table_survives_a_spreadsheet_and_learns_new_categories(tmp_path):
    rows = table(200, 0)
    run = api.analyse(write(tmp_path / "train.csv", rows), **TRY)
    saved = [row | {"size": f"{row['size']:.15g}"} for row in rows + table(30, 1, colour="green")]
    result = api.analyse(write(tmp_path / "master.csv", saved), after=run, ignore="shop", **TRY)
    layout = result.snapshot().data.train.layout
    assert (result.summary["data"]["train"], result.summary["previous"]["added"]["train"]) == (190, 30)
    assert list(layout.columns) == ["size", "colour"] and "green" in layout.categories["colour"]


def test_rows_that_only_look_alike_are_not_corrections(tmp_path):
    def coarse(rows):
        return [{"size": round(row["size"]), "colour": row["colour"], "label": row["label"]} for row in rows]

    run = api.analyse(write(tmp_path / "train.csv", coarse(table(200, 0))), **TRY)
    batch = [row | {"split": "train", "selected_by": "model"} for row in coarse(table(400, 1))]
    added = api.analyse(write(tmp_path / "batch.csv", batch), after=run, **TRY).summary["previous"]["added"]
    assert (added["chosen"], added["corrected"], added["removed"]) == (400, 0, 0)


@pytest.mark.parametrize("form", ["text", "table"])
def test_a_review_of_a_file_without_a_header_comes_back(tmp_path, form):
    rows = table(120, 0) if form == "table" else [{"text": text, "label": TRUE[text]} for text in TEXTS[:120]]
    train = write(tmp_path / "train.csv", rows, "shop")
    train.write_bytes(train.read_bytes().partition(b"\n")[2])
    run = api.analyse(train, label="-1", **TRY)
    listed = api.review(run, count=9)
    labels = listed.columns["label"]
    labels[0] = next(row["label"] for row in rows if row["label"] != labels[0])
    result = api.analyse(listed.save(tmp_path / "checked.csv"), after=run, **TRY)
    added = result.summary["previous"]["added"]
    assert (added["corrected"], added["train"]) == (1, 0)


@pytest.mark.parametrize("flat", [False, True])
def test_a_batch_comes_back_from_label_studio_with_its_marks(first, tmp_path, flat):
    batch = [{name: cell for name, cell in row.items() if name != "label"} for row in first[2]]
    answers = [row["label"] for row in first[2][:60]]
    export = studio_export(tmp_path / "export.json", [{"data": row} for row in batch], answers, flat)
    # A folder that was read-only has no notes of the batch.
    run = shutil.copytree(first[0], tmp_path / "run", ignore=shutil.ignore_patterns("selected-*"))
    result = api.analyse(export, after=run, **TRY)
    data = data_of(result)
    assert set(np.array(data.train.inputs)[data.is_chosen]) == texts_of(batch[:60], selected_by="model")
    assert set(data.test.inputs[60:]) == texts_of(batch[:60], split="test")


def test_with_times_a_given_test_set_takes_the_newer_rows(tmp_path):
    rows = [row | {"day": day} for day, row in enumerate(table(300, 0))]
    train, test = write(tmp_path / "train.csv", rows[:200:2]), write(tmp_path / "test.csv", rows[200:260])
    run = api.analyse(train, test=test, time="day", **TRY)
    batch = [
        row | {"selected_by": ["model", "random"][at % 2]}
        for at, row in enumerate(rows[1:200:2] + rows[260:])
    ]
    result = api.analyse(write(tmp_path / "batch.csv", batch), after=run, **TRY)
    added = result.summary["previous"]["added"]
    assert [added[name] for name in ("train", "chosen", "test", "left_out")] == [100, 50, 20, 20]


def test_a_batch_alone_is_trained_on_with_a_warning(first, tmp_path):
    result = api.analyse(write(tmp_path / "batch.csv", first[2]), **TRY)
    assert set(data_of(result).test.inputs) == texts_of(first[2], split="test")
    assert "chosen_rows" in codes(result.summary)


def test_groups_stay_on_one_side(tmp_path):
    run = api.analyse(write(tmp_path / "train.csv", table(300, 0)), group="shop", **TRY)
    batch = [row | {"split": ["train", "test"][at % 2]} for at, row in enumerate(table(100, 1))]
    data = data_of(api.analyse(write(tmp_path / "batch.csv", batch), after=run, **TRY))
    assert set(data.train.groups).isdisjoint(data.test.groups) and len(data.train) + len(data.test) == 400
    with pytest.raises(api.InputError, match='no column "shop"'):
        api.analyse(write(tmp_path / "bare.csv", batch, "shop"), after=run, **TRY)


def test_with_times_the_test_set_moves_on_and_nothing_learns_from_its_future(tmp_path):
    rows = [row | {"day": day} for day, row in enumerate(table(400, 0))]
    run = api.analyse(write(tmp_path / "train.csv", rows[:300]), time="day", **TRY)
    batch = [row | {"selected_by": ["model", "random"][at % 2]} for at, row in enumerate(rows[300:])]
    result = api.analyse(write(tmp_path / "batch.csv", batch), after=run, **TRY)
    data = result.snapshot().data
    assert data.train.times.max() < data.test.times.min() and not data.test.is_chosen.any()
    pool = write(tmp_path / "pool.csv", rows[300:], "label")
    drawn = api.select(run, pool, count=20)
    assert drawn.method == "random" and "as new as the test set" in drawn.message
    assert data.test.times.max() == 399 and "chosen_too_late" in codes(result.summary)


@pytest.mark.parametrize("name", ["text", "table", "multilabel", "regression", "extraction"])
def test_a_round_follows_a_run_of_format_1(tmp_path, name):
    with zipfile.ZipFile(Path(__file__).parent.parent / "formats/1" / f"{name}.zip") as archive:
        archive.extractall(run := tmp_path / "run")
    listed = api.review(run, count=12)
    old, before = Snapshot.open(run).data, files_of(run)
    unchanged = listed.save(tmp_path / "unchanged.csv")
    assert "nothing new" in attempt("run", unchanged, "--after", run).err
    labels = listed.columns[next(n for n in listed.columns if n in (old.train.layout.label, "spans"))]
    at = next(at for at, label in enumerate(labels) if label != labels[0])
    labels[0] = [] if name == "extraction" and labels[0] else labels[at]
    result = api.analyse(listed.save(tmp_path / "checked.xlsx"), after=run, **TRY)
    added = result.summary["previous"]["added"]
    assert (added["corrected"], added["train"], result.summary["previous"]["scored"]) == (1, 0, len(old.test))
    assert files_of(run) == before
