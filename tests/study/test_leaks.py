"""No score is taken on what was learned, and where only the user can know, the answer gives both scores."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sensitune as library
from sensitune.report.sentences import decisions
from sensitune.synthetic import SYLLABLES, tickets
from tests.commands import QUICK, attempt, codes, sensitune, summary_of, write_csv, write_jsonl

WORDS = np.array([first + second for first in SYLLABLES[:30] for second in SYLLABLES[:30]])
LINEAR = ["--family", "linear"]
ONE = {"family": "linear", "space": {"cost": [1], "solver": ["L2R_L2LOSS_SVC"]}, "folds": 2}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def texts(random, count, words=20):
    return [" ".join(own) for own in random.choice(WORDS, (count, words))]


def score(summary):
    return summary["test"][summary["metric"]]["value"]


def said(summary):
    return " ".join(" ".join([one.answer, *one.reasons]) for one in decisions(summary))


def found(summary):
    return [(one["kind"], one["column"]) for one in summary["conditions"]]


def customers(random, *, loyal=True):
    ids = np.repeat(np.arange(60), 8)
    labels = random.choice(["a", "b"], 60)[ids] if loyal else random.choice(["a", "b"], 480)
    return {"customer_id": [f"C{n:03}" for n in ids], "x": random.normal(size=480), "label": labels}


def test_near_copies_do_not_raise_the_score_of_coin_flips(random):
    copies = [f"{text} ticket {random.integers(10**5)}" for text in texts(random, 200) for _ in range(3)]
    labels = np.repeat(random.choice(["a", "b"], 200), 3)
    summary = library.hyperparameter_sensitivity(None, copies, labels, **ONE).summary
    assert score(summary) < 0.65
    assert summary["hyperparameters"]["best"]["corrected"]["value"] < 0.65


def test_copies_of_the_test_set_are_not_trained_on(random, tmp_path):
    every, labels = texts(random, 400), random.choice(["a", "b"], 400)
    train = write_csv(tmp_path / "train.csv", text=every[:300], label=labels[:300])
    tested = every[:50] + [f"Re: {text}" for text in every[50:100]] + every[300:]
    test = write_csv(tmp_path / "test.csv", text=tested, label=[*labels[:100], *labels[300:]])
    command = ["run", train, "--test", test, "--out", tmp_path / "run", *QUICK, *LINEAR]
    summary = summary_of(*command)
    assert score(summary) < 0.6
    assert (summary["data"]["train"], summary["data"]["copies_of_test"]) == (200, 100)
    assert "100 training documents copy test documents, and were left out" in said(summary)
    assert {"test_overlap", "test_near_overlap"} <= codes(summary)
    messages = {finding["code"]: finding["message"] for finding in summary["findings"]}
    assert messages["test_overlap"].endswith("The near-copies add 50, which makes 100.")
    assert messages["test_near_overlap"].endswith("The exact copies add 50, which makes 100.")

    assert np.load(tmp_path / "run/model/training_rows.npy").tolist() == list(range(100, 300))
    for folder, size in [("", 200), ("dataset/experiment_1/ladder_2", 100)]:
        sensitune("export", tmp_path / "run" / folder, tmp_path / f"{size}.csv")
        exported = set(pd.read_csv(tmp_path / f"{size}.csv")["text"])
        assert len(exported) == size
        assert exported <= set(every[100:300])
    assert summary_of(*command)["fits"]["run"] == 0
    again = summary_of("report", tmp_path / "run")
    assert (again["data"], again["test"]) == (summary["data"], summary["test"])


def test_a_test_set_that_leaves_nothing_is_refused(random, tmp_path):
    path = write_csv(tmp_path / "all.csv", text=texts(random, 60), label=["a", "b"] * 30)
    ended = attempt("run", path, "--test", path, "--out", tmp_path / "run")
    assert ended.code == 2
    assert "60 of the 60 training rows copy a test document" in " ".join(ended.err.split())
    assert not (tmp_path / "run").exists()
    assert "test_overlap" in codes(summary_of("check", path, "--test", path))


def test_a_users_folds_keep_their_row_numbers():
    X, y = map(np.array, tickets(200))
    fold = np.arange(200) % 3

    def search(rows):
        options = {"X_test": X[:40].tolist(), "y_test": y[:40], "family": "linear", "space": {"cost": [1]}}
        cv = PredefinedSplit(fold[rows])
        return library.hyperparameter_sensitivity(None, X[rows].tolist(), y[rows], cv=cv, **options).summary

    assert search(slice(None))["hyperparameters"] == search(slice(40, None))["hyperparameters"]


@pytest.mark.parametrize("command", ["run", "tune", "dataset"])
def test_known_and_new_customers(command, random, tmp_path):
    path = write_csv(tmp_path / "data.csv", **customers(random))
    options = {"run": QUICK, "tune": QUICK[:2], "dataset": QUICK[2:6]}[command]
    arguments = [command, path, "--out", tmp_path / "run", *options, *LINEAR]
    summary = summary_of(*arguments)
    assert found(summary) == [("group", "customer_id")]
    (condition,) = summary["conditions"]
    assert condition["score"]["low"] < 0.5 < 0.9 < condition["otherwise"]["value"] == score(summary)
    first = decisions(summary)[0].answer
    assert all(f"{value:.3f}" in first for value in (score(summary), condition["score"]["value"]))
    assert "--group customer_id" in first
    assert "Where the score does not hold" in (tmp_path / "run/report.html").read_text(encoding="utf-8")

    resumed = summary_of(*arguments)
    assert (resumed["fits"]["run"], resumed["conditions"]) == (0, summary["conditions"])
    (by_auc,) = summary_of("report", tmp_path / "run", "--metric", "roc_auc")["conditions"]
    assert by_auc["score"] != condition["score"]
    assert by_auc["score"]["value"] < 0.7 < by_auc["otherwise"]["value"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("Kundennummer", lambda n: 10**6 + 13 * n), ("conversation", WORDS.__getitem__)],
    ids=["numbers", "words that are no input"],
)
def test_groups_are_told_by_their_labels_whatever_their_name(name, value, random, tmp_path):
    ids, habits = random.permutation(np.repeat(np.arange(120), 5)), texts(random, 120, 3)
    written = [f"{text} {habits[n]}" for text, n in zip(texts(random, 600), ids, strict=True)]
    labels = random.choice(["a", "b"], 120)[ids]
    path = write_csv(tmp_path / "data.csv", **{name: value(ids)}, text=written, label=labels)
    summary = library.analyse(path, analysis="tune", **ONE).summary
    assert found(summary) == [("group", name)]
    assert summary["conditions"][0]["score"]["low"] < 0.5 < 0.8 < score(summary)


def test_amounts_and_coarser_labels_are_not_taken_for_groups(random, tmp_path):
    ages, classes = random.integers(20, 80, 600), random.integers(50, size=600)
    by_age = {"age": ages, "x": random.normal(size=600), "label": ages + random.normal(0, 15, 600) > 50}
    written = [f"{text} {WORDS[n]}" for text, n in zip(texts(random, 600, 4), classes, strict=True)]
    by_text = {"topic": WORDS[classes // 2], "text": written, "label": WORDS[classes]}
    for name, columns in {"a.csv": by_age, "b.csv": by_text}.items():
        summary = library.analyse(write_csv(tmp_path / name, **columns), analysis="tune", **ONE).summary
        assert (summary["conditions"], summary["fits"]["run"]) == ([], 3)


def test_naming_the_group_settles_it(random, tmp_path):
    path = write_csv(tmp_path / "data.csv", **customers(random))
    summary = library.analyse(path, analysis="tune", group="customer_id", **ONE).summary
    assert summary["conditions"] == []
    assert score(summary) < 0.7


def test_columns_that_do_not_matter_are_no_condition_and_cost_two_fits(random, tmp_path):
    columns = customers(random, loyal=False)
    columns["x"] += (columns["label"] == "a") * 1.5
    dates = np.datetime64("2024-01-01") + random.integers(300, size=480)
    summary = library.analyse(
        write_csv(tmp_path / "a.csv", date=dates, **columns), analysis="tune", **ONE
    ).summary
    assert summary["conditions"] == []
    assert summary["fits"]["run"] == 3 + 2


def test_a_steep_curve_is_not_taken_for_a_condition(tmp_path):
    """Each author keeps to a topic, but writes as all others do. Leaving authors out only costs data."""
    X, y = tickets(3000)
    authors = [f"{label}-{n % 10}" for n, label in enumerate(y)]
    train, test = (
        write_csv(tmp_path / f"{rows.stop}.csv", author_id=authors[rows], text=X[rows], label=y[rows])
        for rows in (slice(400), slice(400, 3000))
    )
    summary = library.analyse(train, test=test, analysis="tune", text="text", **ONE).summary
    assert summary["fits"]["run"] == 3 + 5
    assert summary["conditions"] == []


@pytest.mark.parametrize("metric", ["r2", "mae"])
def test_the_newest_rows(metric, random, tmp_path):
    x, days = random.normal(size=500), np.arange(500)
    target = np.where(days < 400, x, -x) + random.normal(0, 0.1, 500)
    path = write_csv(tmp_path / "data.csv", date=np.datetime64("2022-01-01") + days, x=x, target=target)
    options = ONE | {"space": {"cost": [1]}}
    summary = library.analyse(path, analysis="tune", metric=metric, **options).summary
    assert found(summary) == [("time", "date")]
    assert "--time date" in decisions(summary)[0].answer
    by_time = library.analyse(path, analysis="tune", metric=metric, time="date", **options).summary
    assert by_time["conditions"] == []
    newest = summary["conditions"][0]["score"]
    assert newest["low"] < score(by_time) < newest["high"]


@pytest.mark.parametrize(
    ("name", "form"),
    [("created_utc", "%s"), ("order date", "%Y%m%d"), ("month", "%Y-%m"), ("year", "%Y"), ("built", None)],
)
def test_times_that_look_like_numbers_or_codes(name, form, random, tmp_path):
    days, x = pd.date_range("2010-01-01", "2019-12-31", periods=500), random.normal(size=500)
    times = days.astype("datetime64[s]").astype(int) if form == "%s" else days.strftime(form or "%Y")
    target = np.where(days.year < 2018, x, -x) + random.normal(0, 0.1, 500)
    path = write_csv(tmp_path / "data.csv", **{name: times}, x=x, target=target)
    options = ONE | {"analysis": "tune", "space": {"cost": [1]}}
    assert found(library.analyse(path, **options).summary) == ([("time", name)] if form else [])
    assert score(library.analyse(path, time=name, **options).summary) < 0


def test_a_date_that_only_one_class_has_gives_the_label_away(random, tmp_path):
    frame, labels = giveaway(random)
    dates = np.datetime64("2024-01-01") + random.integers(300, size=500)
    ended = np.where(frame["why closed"] == "moved", dates.astype(str), "")
    path = write_csv(tmp_path / "data.csv", age=frame["age"], ended=ended, label=labels)
    assert found(library.analyse(path, analysis="tune", **ONE).summary) == [("without", "ended")]


def giveaway(random):
    labels = random.choice(["kept", "closed"], 500)
    told = (labels == "closed") != (random.random(500) < 0.05)
    return pd.DataFrame(
        {"age": random.normal(40, 9, 500), "why closed": np.where(told, "moved", "-")}
    ), labels


def test_a_column_that_nearly_gives_the_label_away(random, tmp_path):
    frame, labels = giveaway(random)
    frame["closed_by"] = frame["why closed"].map({"moved": "desk", "-": "nobody"})
    frame.assign(label=labels).to_csv(tmp_path / "data.csv", index=False)
    summary = library.analyse(tmp_path / "data.csv", analysis="tune", **ONE).summary
    (condition,) = summary["conditions"]
    assert condition["kind"] == "without"
    assert condition["score"]["low"] < 0.5 < 0.9 < score(summary)
    assert "--ignore 'why closed'" in decisions(summary)[0].answer
    assert "--ignore closed_by" in decisions(summary)[0].answer


def test_a_users_pipeline_that_names_its_columns(random):
    frame, labels = giveaway(random)
    columns = customers(random)
    for X, y, name, kind, option in [
        (frame, labels, "why closed", "without", "out of X"),
        (pd.DataFrame(columns).drop(columns="label"), columns["label"], "customer_id", "group", "groups=X["),
    ]:
        encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [name]))
        model = make_pipeline(encoder, LogisticRegression())
        space = {"logisticregression__C": [1]}
        summary = library.hyperparameter_sensitivity(model, X, y, space=space, cv=2, jobs=1).summary
        assert found(summary) == [(kind, name)]
        assert option in decisions(summary)[0].answer


def test_values_that_were_not_seen_in_training(random, tmp_path):
    def receipts(name, companies):
        lines, spans = [], []
        for company in companies:
            words, total = random.choice(WORDS[:400], 8).tolist(), str(random.integers(100, 10**5))
            words.insert(random.integers(8), company)
            lines.append(f"{' '.join(words)} total {total}")
            starts = {"company": lines[-1].index(company), "total": len(lines[-1]) - len(total)}
            ends = {"company": starts["company"] + len(company), "total": len(lines[-1])}
            spans.append([{"start": starts[field], "end": ends[field], "label": field} for field in starts])
        return write_jsonl(tmp_path / name, text=lines, spans=spans)

    known = WORDS[400:410].tolist()
    train, test = (
        receipts("train.jsonl", known * 15),
        receipts("test.jsonl", known * 6 + WORDS[500:530].tolist()),
    )
    summary = json.loads(
        sensitune("try", train, "--test", test, "--out", tmp_path / "run", *LINEAR, "--json").out
    )
    assert found(summary) == [("unseen_values", "company")]
    (condition,) = summary["conditions"]
    assert condition["scored"] == 30
    assert condition["score"]["value"] < 0.5 < 0.9 < condition["otherwise"]["value"]
    assert 'for known values of "company"' in decisions(summary)[0].answer
    assert 'that can be shown for none of "company"' in said(summary)
