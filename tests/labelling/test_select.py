import csv
import json
from datetime import date, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import sensitune as library
from sensitune.api import selection
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus, read_table
from sensitune.labelling import candidates, pool
from sensitune.labelling.replay import Replay, replay
from sensitune.synthetic import tickets
from tests.commands import attempt, sensitune, write_csv, write_jsonl
from tests.extraction.synthetic import invoices, write_spans

TEXTS, LABELS = tickets(1500, seed=1)
TRAINED = tickets(600)[0]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_batch_has_the_pools_rows_and_marks(tickets_run, tmp_path):
    source = write_csv(tmp_path / "pool.csv", id=[f"{n:05}" for n in range(1500)], text=TEXTS, team=LABELS)
    ended = sensitune("select", tickets_run, source, "--count", 100, "--out", tmp_path / "batch.csv")
    rows = rows_of(tmp_path / "batch.csv")
    assert "80 chosen by the model" in ended.out
    assert list(rows[0]) == ["id", "text", "team", "split", "selected_by"]
    assert all(len(row["id"]) == 5 and row["text"] == TEXTS[int(row["id"])] for row in rows)
    marks = [(row["split"], row["selected_by"]) for row in rows]
    assert marks.count(("train", "model")) == 80 and marks.count(("test", "random")) == 20
    assert 9 <= marks[:50].count(("test", "random")) <= 10
    chosen = [row for row in rows if row["split"] == "train"]
    model = library.load(tickets_run)
    right = np.equal(model.predict([row["text"] for row in chosen]), [row["team"] for row in chosen])
    assert right.mean() < np.equal(model.predict(TEXTS), LABELS).mean() - 0.15


def test_a_frames_cells_come_back_as_they_were(tickets_run):
    frame = pd.DataFrame({"id": 2**60 + np.arange(1500), "text": TEXTS})
    batch = library.select(tickets_run, frame, count=10, method="model")
    assert batch.frame()[["id", "text"]].equals(frame.iloc[batch.rows])


def test_the_model_has_no_say_in_the_test_rows(tickets_run):
    frames = [library.select(tickets_run, TEXTS, count=200, method=m).frame() for m in ("model", "random")]
    first, second = (frame.index[frame["split"] == "test"].tolist() for frame in frames)
    assert first == second and len(first) == 40


def test_streaming_in_small_pieces_changes_nothing(tickets_run, monkeypatch):
    whole = library.select(tickets_run, TEXTS * 2, count=30, method="model")
    monkeypatch.setattr(pool, "_ROWS_AT_ONCE", 70)
    monkeypatch.setattr(candidates, "_FEWEST_NEW_ROWS", 0)
    assert (
        library.select(tickets_run, TEXTS * 2, count=30, method="model").rows.tolist() == whole.rows.tolist()
    )


@pytest.mark.parametrize("method", ["model", "random"])
def test_no_copies_are_selected(tickets_run, method):
    new, old = ([text for text in texts if len(text.split()) > 18][:40] for texts in (TEXTS, TRAINED))
    texts = [*new, *map(str.upper, new), *(f"Fwd: {text}" for text in new + old), *TRAINED, "", " "]
    batch = library.select(tickets_run, texts, count=500, method=method)
    assert sorted(text.lower().removeprefix("fwd: ") for text in batch.columns["text"]) == sorted(new)
    assert batch.columns["split"].count("test") > 0 and "copy" in batch.message


def test_the_unlabelled_rows_of_a_file_are_taken(tickets_run, tmp_path):
    source = write_csv(tmp_path / "all.csv", text=TEXTS, label=[*LABELS[:1400], *["", "#N/A"] * 50])
    batch = library.select(tickets_run, source, count=200, method="model")
    assert sorted(batch.rows) == list(range(1400, 1500)) and "1,400 rows with a label" in batch.message
    assert batch.columns["split"].count("test") == 20


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".jsonl", ".parquet", ".json"])
def test_texts_stay_texts(tickets_run, tmp_path, ending):
    texts = ["=1+1 refund", "@parcel", "007", "<r><t>x</t></r>", "https://a.example/b", 'two\n"lines" ü']
    source = write_jsonl(tmp_path / "pool.jsonl", text=texts)
    batch = library.select(tickets_run, source, count=6, method="model", out=tmp_path / f"batch{ending}")
    table = read_table(tmp_path / f"batch{ending}", ReadOptions())
    assert list(table.columns["text"]) == [texts[row] for row in batch.rows] and len(batch) == 6
    if ending == ".xlsx":
        cells = [cell for row in openpyxl.load_workbook(tmp_path / "batch.xlsx").active for cell in row]
        assert {cell.data_type for cell in cells} == {"s"}
    if ending == ".csv":
        assert not any(row["text"][0] in "=@" for row in rows_of(tmp_path / "batch.csv"))


def sheet_rows(path):
    return [[(cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(path).active]


def test_a_workbooks_cells_keep_their_types(tickets_run, tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Tickets of May"],
        ["text", "count", "code", "day", "hour", "open"],
        ["=1+1 refund", 7, "7", date(2024, 5, 1), time(8, 30), True],
        [],
        ["where is my parcel", 2.5, "007", datetime(2024, 5, 2, 9, 15), None, False],
    ):
        book.active.append(row)
    book.active["A3"].data_type = "s"
    book.save(tmp_path / "pool.xlsx")
    batch = library.select(tickets_run, tmp_path / "pool.xlsx", count=2, method="random")
    given, written = sheet_rows(tmp_path / "pool.xlsx"), sheet_rows(batch.save(tmp_path / "batch.xlsx"))
    assert [row[:6] for row in written[1:]] == [given[2::2][row] for row in batch.rows]
    frame = pd.read_parquet(batch.save(tmp_path / "batch.parquet")).sort_values("count")
    assert frame["count"].tolist() == [2.5, 7] and frame["day"].dt.hour.tolist() == [9, 0]
    assert {row["count"] for row in rows_of(batch.save(tmp_path / "batch.csv"))} == {"7", "2.5"}


def test_a_csv_files_numbers_are_numbers_in_a_workbook_alone(tmp_path):
    columns = {"price": [f"{n}.50" for n in range(60)], "zip": ["0123", "4567", "4567"] * 20}
    train = write_csv(tmp_path / "train.csv", **columns, label=["a"] * 30 + ["b"] * 30)
    sensitune("try", train, "--category", "zip", "--jobs", 1, "--out", tmp_path / "run")
    source = write_csv(tmp_path / "pool.csv", price=["70.10"], zip=["4567"])
    batch = library.select(tmp_path / "run", source, count=1, method="random")
    assert sheet_rows(batch.save(tmp_path / "batch.xlsx"))[1][:2] == [(70.1, "n"), ("4567", "s")]
    assert rows_of(batch.save(tmp_path / "batch.csv"))[0]["price"] == "70.10"


@pytest.mark.parametrize("form", ["json", "min", "csv", "spreadsheet"])
def test_a_labelled_batch_reads_back_with_its_marks(tickets_run, tmp_path, form):
    source = write_csv(tmp_path / "pool.csv", text=TEXTS, label=[""] * 1500)
    batch = library.select(tickets_run, source, count=50, method="model", out=tmp_path / "tasks.json")
    tasks, labels = json.loads((tmp_path / "tasks.json").read_text()), [LABELS[row] for row in batch.rows]
    assert all(list(task) == ["data"] for task in tasks)
    full, flat = [], []
    for number, (task, label) in enumerate(zip(tasks, labels, strict=True), 1):
        result = [{"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]
        full.append({"id": number, "annotations": [{"result": result}], **task})
        flat.append({**task["data"], "id": number, "topic": label, "annotator": 1, "annotation_id": number})
    path = tmp_path / ("done.json" if form in ("json", "min") else "done.csv")
    if path.suffix == ".json":
        path.write_text(json.dumps(full if form == "json" else flat))
    else:
        (pd.DataFrame(flat) if form == "csv" else batch.frame().assign(label=labels)).to_csv(
            path, index=False
        )
    corpus = read_corpus(path, ReadOptions())
    assert corpus.layout.form == "text" and corpus.targets.tolist() == labels
    assert corpus.split.tolist() == batch.columns["split"]


def test_where_the_model_only_guesses_it_draws_at_random(tmp_path):
    flips = np.random.default_rng(0).choice(["heads", "tails"], 600)
    sensitune("try", write_csv(tmp_path / "train.csv", text=TRAINED, label=flips), "--out", tmp_path / "run")
    batch = library.select(tmp_path / "run", TEXTS, count=50)
    assert batch.method == "random" and "cannot beat chance" in batch.message
    assert set(batch.columns["selected_by"]) == {"random"} and batch.columns["split"].count("train") == 40


def test_it_says_why_the_model_chooses_though_the_replay_went_against_it(tickets_run, monkeypatch):
    loss = {"value": -0.01143, "low": -0.05621, "high": 0.03349}
    found = Replay(
        "f1_macro", True, 95, 95, {"value": 0.6, "low": 0.5, "high": 0.7}, loss, {}, {1: loss}, True
    )
    monkeypatch.setattr("sensitune.labelling.replay.replay", lambda *args, **options: found)
    message = library.select(tickets_run, TEXTS, count=50).message
    assert "macro-F1 by -0.011 (-0.056 to +0.033)" in message
    assert "no clear difference, so the model chooses" in message


def test_the_replay_is_cached_and_does_not_depend_on_jobs(tickets_run, tmp_path):
    run = library.load(tickets_run).snapshot()
    found, files = replay(run, (1, 3), jobs=1), sorted(run.fits.folder.iterdir())
    assert 0 < found.random[1]["value"] < found.random[3]["value"]
    assert found.advantage[3]["value"] == pytest.approx(found.chosen["value"] - found.random[3]["value"])
    assert replay(run, (1, 3), jobs=1) == found and sorted(run.fits.folder.iterdir()) == files
    sensitune("try", tickets_run.parent / "train.csv", "--out", tmp_path / "run")
    assert replay(library.load(tmp_path / "run").snapshot(), (1, 3), jobs=2) == found


def test_groups_stay_on_one_side(tmp_path):
    texts, labels = tickets(300)
    train = write_csv(
        tmp_path / "train.csv", text=texts, label=labels, user=[f"u{n % 50}" for n in range(300)]
    )
    sensitune("try", train, "--group", "user", "--out", tmp_path / "run")
    frame = pd.DataFrame({"text": TEXTS, "user": [f"u{n % 150}" for n in range(1500)]})
    batch = library.select(tmp_path / "run", frame, count=300, method="model").frame()
    data = library.load(tmp_path / "run").snapshot().data
    tested, trained = (set(batch["user"][batch["split"] == side]) for side in ("test", "train"))
    assert len(tested) > 10 and (tested | set(data.test.groups)).isdisjoint(trained | set(data.train.groups))


@pytest.mark.parametrize("task", ["multilabel", "regression", "extraction"])
def test_every_task_is_served(task, tmp_path):
    random, train = np.random.default_rng(0), tmp_path / "train.jsonl"
    if task == "extraction":
        write_spans(train, invoices(40))
        source = write_jsonl(tmp_path / "pool.jsonl", text=[text for text, _ in invoices(60, seed=1)])
    elif task == "multilabel":
        texts, labels = tickets(400)
        both = [sorted({first, second}) for first, second in zip(labels[:200], labels[200:], strict=True)]
        write_jsonl(train, text=list(map(" ".join, zip(texts[:200], texts[200:], strict=True))), labels=both)
        source = write_jsonl(tmp_path / "pool.jsonl", text=TEXTS)
    else:
        size, age = random.normal(size=(2, 500))
        prices = [*(size - age + random.normal(size=500) / 3)[:200], *[None] * 300]
        source = write_jsonl(train, size=size, age=age, target=prices)
    sensitune("try", train, "--out", tmp_path / "run")
    for method in ("auto", "model"):
        batch = library.select(tmp_path / "run", source, count=20, method=method)
        assert len(set(batch.rows)) == 20 and batch.columns["split"].count("test") == 4
        assert task != "regression" or batch.rows.min() >= 200


def test_a_users_own_model_chooses_from_a_matrix():
    X, y = make_classification(600, random_state=0)
    result = library.hyperparameter_sensitivity(
        LogisticRegression(), X[:200], y[:200], space={"C": [1, 2]}, jobs=1
    )
    batch = library.select(result, X[200:], count=20, test_share=0)
    doubt = np.abs(LogisticRegression().fit(X[:200], y[:200]).decision_function(X[200:]))
    assert doubt[batch.rows].mean() < doubt.mean() / 3 and "not measured" in batch.message
    assert len(library.review(result, count=5)) == 5


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--count", 0], "--count"),
        (["--test-share", 20], "--test-share"),
        (["--method", "best"], "--method"),
        (["--out", "batch.txt"], ".xlsx"),
        (["--out", "missing/batch.csv"], "folder"),
        (["--out", "pool.csv"], "exists"),
    ],
)
def test_bad_options_are_refused_before_any_work(tickets_run, tmp_path, monkeypatch, options, named):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(selection, "load", None)
    before = write_csv(tmp_path / "pool.csv", text=TEXTS).read_bytes()
    ended = attempt("select", tickets_run, "pool.csv", "--count", 5, "--out", "batch.csv", *options)
    assert ended.code == 2 and named in ended.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_nothing_is_written_where_nothing_can_be(tickets_run, tmp_path):
    with pytest.raises(library.InputError, match="nothing to label"):
        library.select(tickets_run, tickets_run.parent / "train.csv", count=5, out=tmp_path / "batch.csv")
    with pytest.raises(library.InputError, match="32,767"):
        library.select(tickets_run, ["refund " * 5000], count=1, out=tmp_path / "batch.xlsx")
    assert not list(tmp_path.iterdir())
