"""Sentences, verdicts and intervals agree with each other, over many simulated curves."""

import re

import numpy as np
import pytest

from sensitune.core.predictions import Predictions, Truth
from sensitune.report.listings import field_outlooks, outlook
from sensitune.report.sentences import decisions
from sensitune.report.wording import Wording
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Curve, Measurement, Questions, Scoring
from sensitune.tasks import TASKS
from tests.report.summaries import classification, extraction, without
from tests.stats.cases import assert_well_formed

METRICS = {
    "classification": ["f1_macro", "accuracy", "mcc"],
    "extraction": ["f1_micro"],
    "regression": ["r2", "mae"],
}
NUMBER = r"([+-]?[\d,]+\.?\d*)"


def simulate(rng, task):
    """Draw a curve that is perfect, nearly so, middling or at chance, and rising, level or falling."""
    size, labels = rng.choice([15, 60, 400, 2000]), rng.choice([2, 6])
    error, exponent = rng.choice([0, 0.004, 0.03, 0.15, 0.2, 0.3, 1]), rng.choice([-0.1, 0, 0.1, 0.5, 0.5])
    if rng.random() < 0.3:
        # Near the line between a clear gain and none.
        size, error, exponent = 1000, 0.2, rng.uniform(0.2, 0.8)
    values = {"classification": rng.integers(labels, size=size), "regression": rng.normal(size=size)}
    gold, luck = values.get(task, rng.integers(1, 20, size=(size, 1))), rng.random(size)
    truth = Truth(
        TASKS[task], {"classification": tuple(range(labels)), "extraction": ("a",)}.get(task, ()), gold
    )
    parts = np.array_split(np.arange(size), rng.choice([1, 5]))

    def model(share, rows):
        wrong = np.where(rng.random(size) < 0.2, rng.random(size), luck) < error * share**-exponent
        if task == "extraction":
            missed = wrong[:, None] * (gold if error > 0.1 else 1)
            return Predictions(np.stack([gold - missed, 0 * gold, missed], axis=2)[rows])
        return Predictions(np.where(wrong, rng.permutation(gold), gold)[rows])

    sizes = [
        [
            Measurement(part + 1, round(800 * share), model(share, rows), part=part)
            for part, rows in enumerate(parts)
        ]
        for share in (1, 0.9, 0.5, 0.25)
    ]
    owned, capacity = 1000 if len(parts) > 1 else None, rng.choice(["growing", "fixed", "unknown"])
    curve = Curve(sizes[:2], sizes[2:], list(map(len, parts)), owned, capacity=capacity)
    metric = str(rng.choice(METRICS[task]))
    add, worthwhile = rng.choice([None, None, 10, 2000, 10**6]), rng.choice([None, None, 0.002, 0.05])
    return metric, summarise_curve(truth, curve, Scoring(metric), Questions(add, 0.9, None, worthwhile))


def check_numbers(curve, metric):
    assert_well_formed(curve)
    sign, today, full = -1 if metric == "mae" else 1, curve["today"]["score"], curve["steps"][0]["score"]
    best, worse = (0, "high") if metric == "mae" else (1, "low")
    for step in curve["steps"] + curve["ladder"]:
        assert step["change"]["value"] == pytest.approx(step["score"]["value"] - full["value"])
        assert all(sign * (best - full["value"] - end) > -1e-9 for end in step["change"].values())
    for ahead in curve["band"]:
        assert ahead["size"] == round(ahead["factor"] * curve["today"]["size"])
        assert ahead["gain"]["value"] == pytest.approx(ahead["score"]["value"] - today["value"])
        assert sign * ahead["gain"]["value"] >= 0
        assert sign * (ahead["score"][worse] - full[worse]) > -1e-9
        assert all(sign * (best - today["value"] - end) > -1e-9 for end in ahead["gain"].values())
    for row in curve["classes"]:
        if row["gain"]:
            assert row["test"] >= 10 and row["f1"]["value"] + row["gain"]["high"] < 1 + 1e-9
    least, likely, most = sorted(sign * end for end in curve["next"]["gain"].values())
    helps = curve["beats_chance"] and likely >= curve["worthwhile"] and least > 0
    if curve["verdict"] == "more_data_helps":
        assert helps and sign * curve["last_doubling"]["value"] > 0
    elif curve["verdict"] == "plateau":
        assert most <= curve["worthwhile"]
    else:
        assert not helps or least < curve["worthwhile"] / 10


def check_sentences(summary):
    """Read the numbers back from the printed text, and hold the words beside them to them."""
    decision, sign = decisions(summary)[0], 1 if summary["greater_is_better"] else -1
    text = " ".join(decision.reasons).replace("a change of 0,", "a change of 0 (0 to 0),")
    found = re.search(rf"change of {NUMBER} \({NUMBER} to {NUMBER}\), (.*?) the {NUMBER} that counts", text)
    helps, plateau = decision.answer == "More data helps.", "unlikely" in decision.answer
    assert found or not (helps or plateau)
    assert helps or "do most for" not in text
    if found:
        least, likely, most = sorted(sign * float(number) for number in found.groups()[:3])
        claim, bar = found[4], float(found[5])
        assert (claim == "which should reach") == helps and (claim == "which is short of") == plateau
        assert not helps or (likely >= bar and least > 0)
        assert not plateau or most <= bar
        assert "may or may not" not in claim or least <= bar <= most, text
    for verb, before, after in re.findall(rf"(raise|lower) .*? from {NUMBER} to about {NUMBER}", text):
        assert (float(after) > float(before)) == (verb == "raise")
    rows = outlook(summary["dataset"], Wording.of(summary)).rows
    assert {row[0].text for row in rows if row[0].aside == "today"} <= {
        f"{summary['dataset']['today']['size']:,}"
    }


@pytest.mark.parametrize("task", METRICS)
def test_no_word_contradicts_a_number(task):
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(40):
        metric, curve = simulate(rng, task)
        check_numbers(curve, metric)
        summary = classification(metric=metric, greater_is_better=metric != "mae", dataset=curve)
        check_sentences(without(summary, "hyperparameters"))
        verdicts.add(curve["verdict"])
        if task == "extraction" and curve["beats_chance"]:
            summary = extraction(["a"])
            summary["fields"]["a"]["dataset"] = curve
            *_, gain, word = field_outlooks(summary, Wording.of(summary)).rows[0]
            low, high = map(float, gain.aside.split(" to "))
            assert {"helps": low > 0, "plateau": high <= curve["worthwhile"], "not clear": True}[word.text]
    assert len(verdicts) == 3
