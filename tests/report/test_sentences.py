import pytest

from sensitune.report.sentences import decisions
from sensitune.report.wording import NumberFormat, metric_name
from tests.report.summaries import SHAPES, classification, curve, estimate, extraction, grid, search


def said(summary):
    return " ".join(" ".join([decision.answer, *decision.reasons]) for decision in decisions(summary))


def with_curve(**changes):
    return said(classification(dataset=curve(["ham", "spam"]) | changes))


def with_search(**changes):
    return said(classification(hyperparameters=search(grid()) | changes))


def test_the_verdict_comes_first_with_the_forecast_and_its_price():
    first = decisions(classification())[0]
    assert first.answer == "More data helps."
    assert first.reasons[0] == (
        "Doubling to 16,000 documents, at a price of 2,000, should raise macro-F1 "
        "from 0.850 to about 0.882 (0.867 to 0.897)."
    )
    assert "Test macro-F1 is 0.850 (0.840 to 0.860)." in said(classification())


def test_the_verdict_of_an_addition_is_about_those_labels_alone():
    few = curve()["band"][1]
    changes = {"verdict": "plateau", "worthwhile": 0.05, "next": few}
    text = with_curve(**changes, add={"labels": 2000, "forecast": few, "cost": 500})
    assert text.startswith(
        "Adding 2,000 more labels is unlikely to help. 2,000 more labels, at a price of 500,"
    )
    assert "short of the 0.050 that counts as worthwhile. Doubling to 16,000" in text


def test_the_positive_class_is_named_wherever_its_metric_is():
    text = said(classification(metric="recall", positive="spam", test={"recall": estimate(0.5)}))
    assert text.count("recall") == text.count('recall for "spam"') >= 3


def test_no_winner_is_headlined_when_all_candidates_tie():
    tied = [row | {"tied_with_best": True} for row in search(grid())["candidates"]]
    text = with_search(candidates=tied, edges=[{"setting": "cost", "side": "high", "try_values": [64.0]}])
    assert "The settings make no clear difference." in text and "The saved model uses cost=1" in text
    assert not any(claim in text for claim in ("Best settings", "matters much", "Try cost"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"verdict": "plateau"}, "which is short of the 0.010 that counts as worthwhile"),
        ({"verdict": "undecided"}, "may or may not reach the 0.010"),
        ({"verdict": "undecided", "beats_chance": False}, "nothing to forecast from"),
    ],
)
def test_labels_are_not_sold_without_evidence(changes, expected):
    text = with_curve(**changes)
    assert expected in text
    assert "More data helps" not in text
    assert "do most for" not in text


def test_a_model_that_guesses_gets_no_forecast_and_no_advice_on_ranges():
    assert "Doubling" not in with_curve(verdict="undecided", beats_chance=False)
    edges = [{"setting": "cost", "side": "high", "try_values": [64.0, 128.0]}]
    assert "highest that was tried. Try cost=64,128" in with_search(edges=edges)
    assert "Try cost" not in with_search(edges=edges, beats_chance=False)


@pytest.mark.parametrize("in_folds", [True, False])
def test_a_model_is_said_to_guess_only_if_cross_validation_agrees(in_folds):
    unclear = curve(["ham", "spam"]) | {"verdict": "undecided", "beats_chance": False}
    text = said(classification(dataset=unclear, hyperparameters=search(grid()) | {"beats_chance": in_folds}))
    assert ("The model beats guessing in cross-validation" in text) == in_folds
    assert ("The model is not clearly better than guessing" in text) != in_folds


def test_a_loss_is_lowered():
    falling = curve(shortfall=-0.12, verdict="plateau")
    text = said(classification(metric="log_loss", greater_is_better=False, dataset=falling))
    assert "should lower log loss from 1.090 to about 1.058" in text
    assert "a change of -0.032 (-0.037 to -0.027)" in text


@pytest.mark.parametrize(
    ("status", "labels", "expected"),
    [
        ("reached", (0, 0, 0), "is already met."),
        ("reached", (0, 0, 900), "also holds worse scores"),
        ("reachable", (700, 200, 1500), "about 700 more labels (200 to 1,500)."),
        ("reachable", (700, 200, None), "(200 or more). At worst it is not reached within 32,000 documents"),
        ("cannot_tell", (None, 9000, None), "cannot tell. It probably takes more than 32,000 documents"),
        ("reachable", (700, 0, None), "about 700 more labels. At best it is met already"),
        ("out_of_reach", None, "out of reach within 32,000 documents"),
    ],
)
def test_the_target(status, labels, expected):
    labels = labels and dict(zip(("value", "low", "high"), labels, strict=True))
    assert expected in with_curve(target={"score": 0.9, "status": status, "labels": labels, "cost": None})


def test_an_addition_past_the_forecast_gets_no_score():
    assert "1,000,000 more labels would go beyond" in with_curve(
        add={"labels": 10**6, "forecast": None, "cost": None}
    )


@pytest.mark.parametrize(
    ("importance", "expected"),
    [
        (None, "Too few candidates"),
        ({}, "Nothing matters"),
        ({"cost": estimate(0.9), "solver": estimate(0.05)}, "Only cost matters much"),
        ({"cost": estimate(0.3), "solver": estimate(0.6)}, "from solver (60%) and cost (30%)"),
        ({"cost": estimate(0.3, 0.3), "solver": estimate(0.2, 0.2)}, "no single setting clearly"),
    ],
)
def test_importance(importance, expected):
    assert expected in with_search(importance=importance)


def test_no_candidate_is_said_to_do_worse_where_nothing_matters():
    assert "do worse" in with_search(fit="overfitting")
    assert "do worse" not in with_search(fit="overfitting", importance={})


def test_ties_and_failures_are_counted_apart():
    text = said(SHAPES["random search"]())
    assert "2 of the other 57 candidates tie with the best." in text
    assert "2 candidates failed and are not ranked. 1 candidate did not converge." in text


def test_extraction_names_the_field_that_gains_most_and_what_needs_no_check():
    text = said(extraction())
    assert 'do most for "supplier"' in text
    assert 'Other settings do better for "total"' in text
    assert "recall cannot pass 0.950" in text
    assert "At 95% precision, 50% (47% to 53%) of predicted values need no check" in text


@pytest.mark.parametrize(
    ("score", "written"),
    [
        (0.89314, "0.893"),
        (1.0, "1.000"),
        (49123.4, "49,123"),
        (-0.00012345, "-0.000123"),
        (3e20, "3.000e+20"),
    ],
)
def test_digits_suit_the_size_of_the_metric(score, written):
    assert NumberFormat.for_score(estimate(score, 0)).number(score) == written


def test_a_change_too_small_to_show_has_no_minus_sign():
    assert NumberFormat().number(-1e-9, signed=True) == "+0.000"


@pytest.mark.parametrize(
    ("change", "written"),
    [
        ((0.0002, 0.0001, 0.0004), "+0.00020 (+0.00010 to +0.00040)"),
        ((0.0002, -0.0003, 0.0007), "+0.00020 (-0.00030 to +0.00070)"),
        ((0.02, 0.0002, 0.04), "+0.0200 (+0.0002 to +0.0400)"),
        ((0.0002, -0.02, 0.02), "+0.000 (-0.020 to +0.020)"),
        ((0.0, -1e-17, 1e-17), "0"),
    ],
)
def test_a_small_change_gets_the_digits_that_show_it(change, written):
    change = dict(zip(("value", "low", "high"), change, strict=True))
    assert NumberFormat().estimate(change, signed=True) == written


def test_a_richer_model_is_advised_only_where_nothing_says_otherwise():
    summary = classification(hyperparameters=search(grid()) | {"fit": "underfitting"})
    assert "underfits" not in said(summary)
    summary["dataset"]["verdict"] = "plateau"
    assert "underfits" in said(summary)
    assert "underfits" not in said(summary | {"families": [{"name": "boosting", "skipped": None}]})


def test_metrics_get_their_spoken_names():
    names = map(metric_name, ["recall_weighted", "neg_log_loss", "my_score"])
    assert list(names) == ["weighted-recall", "negative log loss", "my score"]
