"""The recommendation that the page leads with."""

import pytest

from sensitune.report.recommendation import recommendation
from sensitune.report.sentences import decisions
from tests.report.summaries import SHAPES, classification, curve, estimate, planned, without


def advice(summary=None, **changes):
    summary = summary or classification(currency="$")
    return recommendation(summary | {"dataset": curve(["ham"]) | {"add": None, "target": None} | changes})


def facts(found):
    return {fact.title: fact.value for fact in found.facts}


def gaining(value, reach):
    return curve()["next"] | {"gain": estimate(value, reach)}


def family(name, difference):
    rest = dict.fromkeys(("params", "score", "test", "skipped", "sample", "estimated_seconds"))
    own = {"name": name, "phrase": f"the {name} model", "chosen": not difference, "beats_chance": True}
    return rest | own | {"difference": estimate(difference), "curve": [], "forecast": []}


@pytest.mark.parametrize(
    ("changes", "answer", "price", "sure"),
    [
        ({}, "Label 8,000 more documents.", "$2,000", "Confident"),
        ({"next": gaining(0.02, 0.015)}, "Label 8,000 more documents.", "$2,000", "Fairly sure"),
        ({"label_cost": None}, "Label 8,000 more documents.", "8,000 labels", "Confident"),
        ({"verdict": "plateau", "next": gaining(0.002, 0.001)}, "Buy no more labels", None, "Confident"),
        (
            {"verdict": "undecided", "next": gaining(0.005, 0.01)},
            "Buy more labels only if",
            "$2,000",
            "Not sure",
        ),
        ({"verdict": "undecided", "next": gaining(0.02, 0.03)}, "Label 2,000 more test", "$500", "Not sure"),
        ({"verdict": "undecided", "beats_chance": False}, "Check the data", "Nothing yet", "Not sure"),
        ({"target": curve()["target"]}, "Label about 7,000 more documents", "$1,750", "An even chance"),
        (
            {"target": {"score": 0.8, "status": "reached", "labels": estimate(0, 0), "cost": None}},
            "Buy no more labels: the target is met.",
            "Nothing",
            "Confident",
        ),
    ],
)
def test_each_verdict_has_its_recommendation_price_and_certainty(changes, answer, price, sure):
    found = advice(**changes)
    assert found.answer.startswith(answer)
    assert (facts(found).get("Price"), facts(found)["How sure"]) == (price, sure)


def test_a_loss_gains_by_falling():
    falling = curve(shortfall=-0.12) | {"target": None}
    found = recommendation(classification(metric="log_loss", greater_is_better=False, dataset=falling))
    assert facts(found)["Expected fall in log loss"] == "0.032"
    assert facts(found)["How sure"] == "Confident"


def test_a_better_model_is_named_before_labels_and_one_that_was_not_tried_is_a_caveat():
    better = advice(classification(families=[family("linear", -0.04), family("large", 0)]))
    assert better.answer == "Use the large model, and label 8,000 more documents."
    skipped = family("large", 1)
    skipped |= {"difference": None, "skipped": "It could not be downloaded."}
    found = advice(classification(families=[family("linear", 0), skipped]))
    assert found.answer.startswith("Label") and "Not tried in full: the large model." in found.caveats[-1]


def test_two_scores_for_today_are_explained_where_both_are_shown():
    assert not any("two scores" in reason for reason in advice().reasons)
    found = advice(today={"size": 10_000, "score": estimate(0.861)}, scored=10_000)
    assert "from 0.861" in found.reasons[0] and facts(found)["Tested macro-F1"] == "0.850"
    assert "0.861 is what a model of all your 10,000 documents should reach" in found.reasons[-1]
    assert "learned from 8,000, and its 0.850 was tested on only 2,000 others" in found.reasons[-1]


def test_conditions_come_before_warnings_and_no_caveat_names_a_param():
    condition = {"kind": "without", "column": "duration", "other_columns": [], "scored": 2000}
    condition |= {"score": estimate(0.6), "otherwise": estimate(0.85)}
    finding = {"code": "another_winner", "severity": "warning", "message": "cost=2", "remedy": ""}
    first, second = advice(classification(conditions=[condition], findings=[finding])).caveats
    assert first.startswith('Macro-F1 is 0.850 with "duration", but 0.600')
    assert "other settings" in second and "cost" not in second


@pytest.mark.parametrize(
    ("first", "price", "sure"),
    [
        ("select_labels", "$1,000", "Confident"),
        ("tune", "Nothing", "Fairly sure"),
        ("nothing", "Nothing", "Not certain"),
    ],
)
def test_a_plans_first_step_is_the_recommendation(first, price, sure):
    summary = planned(classification(currency="$"), first)
    summary["hyperparameters"]["edges"] = [{"setting": "cost", "side": "high", "try_values": [64.0]}]
    found = recommendation(summary)
    assert found.answer == decisions(summary)[0].answer
    assert (facts(found)["Price"], facts(found)["How sure"]) == (price, sure)
    assert "cost=" not in str(found)


def test_a_run_without_a_curve_promises_nothing_about_labels_and_an_unfinished_one_nothing_at_all():
    assert "did not measure whether more labels" in recommendation(SHAPES["search alone"]()).reasons[0]
    unfinished = without(classification(test={}), "dataset", "hyperparameters", "classes")
    assert recommendation(unfinished).answer == "Finish the run before you decide."
