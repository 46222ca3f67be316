import json

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import make_classification, make_regression
from sklearn.dummy import DummyClassifier

import sensitune as library
from sensitune.labelling.gains import CHOICE_LUCK, LabelsForecast, labelling_forecast, worth_of_choosing
from sensitune.labelling.plan import add_plan
from sensitune.labelling.replay import ChoosingDecision, Replay
from sensitune.stats.metrics.base import SHARE
from sensitune.storage.snapshot import Snapshot
from sensitune.study.scoring import stored_scoring
from sensitune.synthetic import tickets
from tests.commands import QUICK, attempt, sensitune, summary_of, write_csv, write_jsonl
from tests.extraction.synthetic import invoices, write_spans

PRICED = ["--budget", 200, "--label-cost", 0.4, "--currency", "€"]
SMALL = {"experiments": 5, "steps": 1, "jobs": 1}


def estimate(value, reach):
    return {"value": value, "low": value - reach, "high": value + reach}


def actions(summary):
    return {action["kind"]: action for action in summary["actions"]}


def first(result):
    return result.summary["actions"][0]["kind"]


@pytest.fixture(scope="module")
def rising(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rising")
    texts, labels = tickets(600)
    sensitune("run", write_csv(folder / "t.csv", text=texts, label=labels), "--out", folder / "run", *QUICK)
    return folder / "run"


def test_a_rising_curve_gets_labels_and_the_plan_leads_the_report(rising, tmp_path):
    summary = summary_of("plan", rising, *PRICED, "--out", tmp_path)
    best, by_kind = summary["actions"][0], actions(summary)
    assert best["kind"] in ("select_labels", "random_labels")
    assert (best["labels"], best["price"]) == (500, 200)
    assert by_kind["random_labels"]["gain"] == pytest.approx(summary["dataset"]["add"]["forecast"]["gain"])
    assert set(by_kind) == {
        "select_labels",
        "random_labels",
        "review_labels",
        "tune",
        "label_test_set",
        "nothing",
    }
    page = (tmp_path / "report.html").read_text()
    assert (
        0
        < page.index("at a price of €200")
        < page.index("Would more labelled data help?", page.index("<body"))
    )
    said = " ".join(sensitune("plan", rising, *PRICED, "--out", tmp_path).out.split())
    assert said.startswith("Label 500 more documents") and "--family linear,characters,embeddings" in said
    worth = summary["plan"]["worth"]
    assert f"{worth['value']:.1f} random ones ({worth['low']:.1f} to {worth['high']:.1f})" in said


def test_the_chance_of_a_target_rises_with_the_budget(rising):
    result = library.load(rising)
    target = round(result.summary["dataset"]["forecast"][0]["score"]["value"], 4)
    planned = library.plan(result, target=target)
    chances = {one["labels"]: one["random"] for one in planned.summary["plan"]["chances"]}
    assert list(chances) == [0, 150, 300, 600, 1200, 1800]
    assert chances[0] < 0.2 and chances[600] == pytest.approx(0.5, abs=0.02) and chances[1800] > 0.7
    assert f"The chance of reaching {target}" in " ".join(repr(planned).split())
    assert "actions" not in result.summary and "actions" not in library.load(rising).summary


def test_a_target_that_is_met_or_may_be_changes_the_advice(rising):
    result = library.load(rising)
    today = result.summary["dataset"]["today"]["score"]
    assert first(library.plan(result, target=today["low"] - 0.01)) == "nothing"
    assert first(library.plan(result, target=today["value"] - 0.001)) == "label_test_set"


def test_a_budget_beyond_the_forecast_is_spent_in_part(rising):
    planned = library.plan(library.load(rising), budget=1e6)
    assert planned.summary["actions"][0]["labels"] == 1800 and "Plan again" in " ".join(repr(planned).split())
    assert labelling_forecast(planned.snapshot(), 1801, selected_share=0.8) is None


def test_run_with_a_budget_equals_plan_and_survives_report(rising, tmp_path):
    planned = summary_of("plan", rising, *PRICED, "--out", tmp_path / "plan")["actions"]
    run = summary_of("run", rising.parent / "t.csv", "--out", tmp_path / "run", *QUICK, *PRICED, "--jobs", 1)
    stored = sorted((tmp_path / "run/fits").iterdir())
    assert run["actions"] == planned == summary_of("report", tmp_path / "run")["actions"]
    assert sorted((tmp_path / "run/fits").iterdir()) == stored


def test_a_round_is_given_the_forecast_of_the_runs_own_summary(rising):
    result = library.load(rising)
    forecast, doubled = (
        labelling_forecast(result.snapshot(), 600, selected_share=0),
        result.summary["dataset"]["next"],
    )
    assert all(forecast[part] == pytest.approx(doubled[part]) for part in ("score", "gain"))


def test_a_budget_without_a_forecast_is_told_why_there_is_no_plan(rising, tmp_path):
    options = ["--out", tmp_path / "run", *QUICK, *PRICED, "--time-budget", 1e-9, "--jobs", 1]
    said = " ".join(sensitune("run", rising.parent / "t.csv", *options).out.split())
    assert "no forecast, which a plan needs: it has no learning curve" in said


def test_what_cannot_be_planned_is_refused(rising, tickets_run, tmp_path):
    for arguments, cause in [
        (["plan", tickets_run], "has no forecast"),
        (["plan", rising, "--budget", 1, "--label-cost", 2], "buys no label"),
        (["plan", rising, "--budget", "1,500"], "plain number"),
        (
            ["tune", rising.parent / "t.csv", "--budget", 9, "--out", tmp_path / "run"],
            "needs the learning curve",
        ),
    ]:
        ended = attempt(*arguments)
        assert ended.code == 2 and cause in ended.err


def test_wrong_labels_are_reviewed_first_and_the_gain_holds_the_outcome():
    random = np.random.default_rng(0)
    classes = random.integers(5, size=3000)
    texts = [
        " ".join([f"c{one}w{random.integers(12)}", *(f"w{n}" for n in random.integers(300, size=6))])
        for one in classes
    ]
    given = np.where(random.random(1500) < 0.2, (classes[:1500] + 1) % 5, classes[:1500])
    test = {"X_test": texts[1500:], "y_test": classes[1500:], **SMALL}
    noisy = library.plan(library.dataset_sensitivity(None, texts[:1500], given, **test), budget=400)
    review = noisy.summary["actions"][0]
    assert review["kind"] == "review_labels"
    checked = library.review(noisy, count=review["labels"]).rows
    assert (given[checked] != classes[checked]).sum() == pytest.approx(review["wrong"], rel=0.25)
    given[checked] = classes[checked]
    mended = library.dataset_sensitivity(None, texts[:1500], given, **test)
    outcome = mended.summary["test"]["f1_macro"]["value"] - noisy.summary["test"]["f1_macro"]["value"]
    assert review["gain"]["low"] <= outcome <= review["gain"]["high"]
    clean = library.dataset_sensitivity(None, texts[:1500], classes[:1500], **test)
    assert first(library.plan(clean, budget=400)) == "nothing"


def test_the_plan_promises_no_more_of_a_review_than_the_review_does():
    X, y = make_classification(500, n_features=8, class_sep=0.6, flip_y=0, random_state=1)
    planned = library.plan(library.dataset_sensitivity(None, X, y, family="linear", **SMALL), budget=300)
    step = actions(planned.summary)["review_labels"]
    message = library.review(planned, count=step["labels"]).message
    assert message.startswith("No wrong labels show clearly")
    assert step["gain"]["low"] <= 0 < step["gain"]["high"]
    assert f"should hold about {step['wrong']:,.0f} of them" in message


def test_random_labels_earn_no_spending():
    texts = tickets(1000)[0]
    result = library.dataset_sensitivity(
        None, texts, np.random.default_rng(0).integers(2, size=1000), budget=500, **SMALL
    )
    assert first(result) == "nothing" and "not clearly better than guessing" in " ".join(repr(result).split())
    assert {
        actions(result.summary)[kind]["gain"]["value"] for kind in ("review_labels", "random_labels")
    } == {0}


def test_a_model_that_lost_is_switched_first():
    X, y = make_classification(400, random_state=0)
    result = library.dataset_sensitivity(DummyClassifier(), X, y, family="linear", budget=100, **SMALL)
    switch = result.summary["actions"][0]
    assert (switch["kind"], switch["family"], switch["labels"]) == ("switch_model", "linear", 0)
    assert switch["gain"]["low"] > 0.3


@pytest.mark.parametrize(("reach", "leads"), [(0.003, True), (0.005, False)])
def test_a_free_step_comes_before_a_larger_purchase_only_if_it_clearly_helps(rising, reach, leads):
    run = Snapshot.open(rising)
    summary = summary_of("report", rising)
    summary["families"] += [
        {"name": "embeddings", "chosen": False, "difference": estimate(0.006, 0.05)},
        {"name": "characters", "chosen": False, "difference": estimate(0.004, reach)},
    ]
    add_plan(summary, run, stored_scoring(run, {}), jobs=1)
    best = summary["actions"][0]
    assert actions(summary)["random_labels"]["gain"]["value"] > 0.02
    assert (best.get("family"), best["labels"] == 0) == ("characters" if leads else None, leads)


def test_a_loss_is_planned_downwards():
    X, y = make_regression(150, 60, n_informative=60, noise=30, random_state=0)
    result = library.dataset_sensitivity(None, X, y, metric="mean_absolute_error", budget=300, **SMALL)
    best = result.summary["actions"][0]
    assert best["labels"] == 300 and best["gain"]["low"] < best["gain"]["value"] < 0


@pytest.mark.parametrize("task", ["multilabel", "extraction"])
def test_label_sets_and_spans_can_be_planned(task, tmp_path):
    if task == "multilabel":
        texts, labels = tickets(600)
        pairs = [sorted({*labels[at : at + 2]}) for at in range(0, 600, 2)]
        joined = [" ".join(texts[at : at + 2]) for at in range(0, 600, 2)]
        file = write_jsonl(tmp_path / "t.jsonl", text=joined, labels=pairs)
    else:
        documents = [(text, spans[at % 4 == 0 :]) for at, (text, spans) in enumerate(invoices(60))]
        file = write_spans(tmp_path / "t.jsonl", documents)
    sensitune("dataset", file, "--out", tmp_path / "run", "--steps", 1, "--budget", 100)
    by_kind = actions(json.loads((tmp_path / "run/summary.json").read_text()))
    assert {"select_labels", "random_labels", "review_labels", "nothing"} <= set(by_kind)
    assert all(one["gain"]["low"] <= one["gain"]["value"] <= one["gain"]["high"] for one in by_kind.values())


@pytest.mark.parametrize("worth", [1, 3])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sharp_replay_shows_what_a_chosen_label_is_worth(worth, sign):
    gains = {times: estimate(sign * 0.3 * (1 - (1 + times) ** -0.3), 0.002) for times in (1, 3)}
    replay = Replay("m", sign > 0, 100, 100, estimate(0.5, 0.01), gains[worth], gains, gains, True)
    assert np.median(worth_of_choosing(ChoosingDecision(True, "", replay), 0.95)) == pytest.approx(
        worth, rel=0.05
    )


def test_a_label_worth_two_gains_what_two_do_and_chances_follow_the_interval():
    band = [
        {"factor": factor, "score": estimate(0.7 + gain, 0.0392), "gain": estimate(gain, gain / 2)}
        for factor, gain in [(1, 0), (2, 0.05), (4, 0.1)]
    ]
    forecast = LabelsForecast({"band": band, "next": None, "today": {"size": 100}}, SHARE, 0.95)
    assert forecast.at(100, np.ones(1))["gain"] == pytest.approx(band[1]["gain"])
    assert forecast.at(50, np.full(9, 2.0))["gain"] == pytest.approx(
        estimate(0.05, 0.025 * CHOICE_LUCK), abs=1e-3
    )
    assert forecast.chance(100, np.ones(1), 0.77) == pytest.approx(norm.sf(1), abs=0.005)
