from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration import curves
from benchmarks.calibration.populations import classes, fields, numbers, scored, tags
from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.curve import summarise_curve
from sensitune.stats.growth.forecast import PRIORS, Forecaster
from sensitune.stats.growth.points import MeasuredCurve
from sensitune.stats.inputs import Curve, Measurement, Questions, Scoring
from sensitune.stats.metrics import named_metrics
from sensitune.stats.scores import estimate
from sensitune.tasks import TASKS
from tests.stats.cases import assert_well_formed, truth_of, with_accuracy

TRUTH = truth_of(np.arange(4000) % 4, 4)
LUCK = np.random.default_rng(0).permutation(4000) / 4000


def curve_of(model, steps=(1000, 950, 900), ladder=(700, 500, 250, 125), experiments=2):
    def sizes(each):
        return [
            [Measurement(number, size, model(size / 1000)) for number in range(experiments)] for size in each
        ]

    return Curve(sizes(steps), sizes(ladder))


def accuracy(share):
    """Exactly the law that is fitted, with the exponent that is usual at this score."""
    return 1 / (1 + np.exp(-3.6 + 1.8 * share**-0.2))


def rising(**questions):
    curve = curve_of(lambda share: with_accuracy(TRUTH, accuracy(share), LUCK))
    return summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions(**questions))


def test_a_power_law_is_continued():
    summary = rising()
    assert_well_formed(summary)
    assert summary["verdict"] == "more_data_helps"
    assert [(each["factor"], each["size"]) for each in summary["forecast"]] == [(2, 2000), (4, 4000)]
    assert [each["score"]["value"] for each in summary["forecast"]] == pytest.approx(
        [accuracy(2), accuracy(4)], abs=0.002
    )
    assert summary["last_doubling"]["value"] == pytest.approx(accuracy(1) - accuracy(0.5), abs=0.003)
    assert summary["ladder"][1]["change"]["value"] == pytest.approx(accuracy(0.5) - accuracy(1), abs=0.001)


def test_a_curve_that_clearly_levels_off_overrules_the_usual_exponent():
    def levelling(share):
        return 1 / (1 + np.exp(-2 + 0.1 * share**-1.5))

    curve = curve_of(lambda share: with_accuracy(TRUTH, levelling(share), LUCK))
    forecast = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions())["forecast"][1]
    assert forecast["score"]["value"] == pytest.approx(levelling(4), abs=0.005)


def test_a_steep_curve_that_has_hit_a_ceiling_is_a_plateau():
    curve = curve_of(lambda share: with_accuracy(TRUTH, 0.9 - 0.6 * np.exp(-10 * share), LUCK))
    assert summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions())["verdict"] == "plateau"


def noisy_curve(rng, truth, score):
    """Each model is right on the same documents as the others, but for a fifth of them."""
    shared = rng.random(len(truth))

    def model(share):
        luck = np.where(rng.random(len(truth)) < 0.2, rng.random(len(truth)), shared)
        return Predictions(np.where(luck < score(share), truth.values, truth.values ^ 1))

    return MeasuredCurve(truth, curve_of(model, experiments=1), Scoring("accuracy", iterations=200))


def test_a_noisy_slope_is_drawn_towards_the_usual_one_and_a_clear_one_is_not():
    def gain(documents, slope):
        rng, truth = np.random.default_rng(3), TRUTH.take(np.arange(documents))
        prior = PRIORS["growing"]._replace(slope=slope)
        forecasters = [Forecaster(noisy_curve(rng, truth, accuracy), prior) for _ in range(5)]
        return np.mean([forecaster.at(4)["gain"]["value"] for forecaster in forecasters])

    assert gain(60, 0.1) < 0.8 * gain(60, None)
    assert gain(4000, 0.1) == pytest.approx(gain(4000, None), rel=0.15)


@pytest.mark.parametrize(("shape", "fewest", "most"), [(curves.rising, 14, 20), (curves.level, 0, 0)])
def test_a_small_test_set_shows_a_steep_curve_and_no_level_one(shape, fewest, most):
    rng = np.random.default_rng(0)
    verdicts = [curves.curve(rng, shape, 200)["verdict"] for _ in range(20)]
    assert fewest <= verdicts.count("more_data_helps") <= most


def test_sizes_at_which_the_model_only_guesses_do_not_flatten_the_forecast():
    def late(share):
        return max(0.25, 1 / (1 + np.exp(-0.5 - 2 * np.log(share))))

    def gain(*ladder):
        curve = curve_of(lambda share: with_accuracy(TRUTH, late(share), LUCK), ladder=ladder)
        return summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions())["forecast"][0]["gain"]["value"]

    assert gain(700, 500, 250, 125) == pytest.approx(gain(700, 500), rel=0.2)


def test_a_slope_from_few_rows_is_trusted_less_however_large_the_test_set():
    def gain(rows, capacity):
        def sizes(*shares):
            models = {share: with_accuracy(TRUTH, 0.7 + 0.02 * np.log2(share), LUCK) for share in shares}
            return [[Measurement(1, round(share * rows), model)] for share, model in models.items()]

        measured = MeasuredCurve(TRUTH, Curve(sizes(1), sizes(0.5, 0.25, 0.125)), Scoring("accuracy"))
        return Forecaster(measured, PRIORS[capacity]).at(4)["gain"]

    few, many = gain(200, "growing"), gain(4000, "growing")
    assert few["value"] == pytest.approx(many["value"], rel=0.02)
    assert few["low"] < many["low"] - 0.005
    assert few["high"] > many["high"] + 0.01
    assert gain(200, "fixed") == pytest.approx(gain(4000, "fixed"), abs=0.001)


def test_a_model_that_gets_nothing_right_on_few_rows_may_yet_learn():
    curve = curve_of(lambda share: with_accuracy(TRUTH, 0, LUCK), steps=(80, 76), ladder=(56, 40, 20))
    summary = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions())
    gain, score = (summary["forecast"][1][name] for name in ("gain", "score"))
    assert summary["verdict"] == "undecided"
    assert gain["low"] <= gain["value"] < 0.01 < 0.15 < gain["high"]
    assert score["high"] == pytest.approx(gain["high"], abs=0.01)


def test_stratified_subsets_of_small_classes_count_as_larger_random_ones():
    def gain(classes):
        truth = truth_of(np.arange(4000) % classes, classes)
        curve = curve_of(lambda share: with_accuracy(truth, accuracy(share), LUCK))
        measured = MeasuredCurve(truth, curve, Scoring("accuracy"))
        return Forecaster(measured, PRIORS["growing"]).at(4)["gain"]["value"]

    assert gain(400) > 1.15 * gain(4)


def test_sizes_close_together_give_no_forecast():
    curve = curve_of(lambda share: with_accuracy(TRUTH, accuracy(share), LUCK), ladder=(800,))
    summary = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions(target=0.9))
    assert (summary["forecast"][0]["score"]["value"], summary["target"]["status"]) == (None, "cannot_tell")


def test_a_few_perfect_documents_promise_little_however_many_values_they_hold():
    truth = Truth(TASKS["extraction"], ("item",), np.full((14, 1), 25))

    def summary(missed):
        counts = np.tile([25, 0, 0], (14, 1, 1))
        counts[:missed] = 24, 0, 1
        curve = curve_of(lambda share: Predictions(counts.copy()), steps=(1000, 1000, 950))
        return summarise_curve(truth, curve, Scoring("f1_micro"), Questions())

    perfect = summary(0)
    lows = [each["steps"][0]["score"]["low"] for each in (perfect, summary(1), summary(3))]
    assert 0.8 > lows[0] > lows[1] > lows[2] > 0.74
    assert perfect["verdict"] == "undecided"
    assert perfect["steps"][1]["change"] == {"value": 0, "low": 0, "high": 0}
    assert perfect["forecast"][1]["gain"]["high"] == perfect["ladder"][0]["change"]["high"] == 0
    assert perfect["forecast"][1]["score"]["low"] == pytest.approx(lows[0])


@pytest.mark.parametrize(
    ("questions", "verdict"),
    [
        ({}, "more_data_helps"),
        ({"worthwhile": 0.05}, "plateau"),
        ({"worthwhile": 0.029}, "undecided"),
        ({"add": 20}, "plateau"),
        ({"add": 3000, "worthwhile": 0.029}, "more_data_helps"),
        ({"add": 10**6}, "more_data_helps"),
        ({"add": 10**6, "worthwhile": 0.1}, "undecided"),
    ],
)
def test_the_verdict_weighs_the_next_labels_against_the_worthwhile_gain(questions, verdict):
    assert accuracy(2) - accuracy(1) == pytest.approx(0.026, abs=0.001)
    assert rising(**questions)["verdict"] == verdict


def test_forecasts_count_from_the_labels_owned():
    curve = replace(curve_of(lambda share: with_accuracy(TRUTH, accuracy(share), LUCK)), owned=1250)
    summary = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions(add=3750, target=accuracy(2.5)))
    today, (doubled, fourfold) = summary["today"], summary["forecast"]
    assert (today["size"], doubled["size"], fourfold["size"]) == (1250, 2500, 5000)
    assert today["score"]["value"] == pytest.approx(accuracy(1.25), abs=0.001)
    assert doubled["gain"]["value"] == pytest.approx(accuracy(2.5) - accuracy(1.25), abs=0.001)
    assert summary["add"]["forecast"] == fourfold
    assert summary["target"]["labels"]["value"] == pytest.approx(1250, rel=0.1)


def test_the_forecasts_distribution_gives_the_chance_of_a_target():
    curve = curve_of(lambda share: with_accuracy(TRUTH, accuracy(share), LUCK))
    forecaster = Forecaster(MeasuredCurve(TRUTH, curve, Scoring("accuracy")), PRIORS["unknown"])
    chances = [np.mean(forecaster.futures(factor).scores >= accuracy(2)) for factor in (1, 2, 4)]
    assert chances == pytest.approx([0, 0.5, 1], abs=0.1)


def test_a_class_with_a_few_scored_documents_is_given_no_gain():
    truth = truth_of(np.where(np.arange(4000) < 2, 4, TRUTH.values), 5)
    curve = curve_of(lambda share: with_accuracy(truth, accuracy(share), LUCK))
    *common, rare = summarise_curve(truth, curve, Scoring("f1_macro"), Questions())["classes"]
    assert (rare["label"], rare["gain"]) == (4, None) and all(each["gain"] for each in common)


def test_the_full_set_agrees_with_its_plain_estimate_everywhere():
    summary = rising()
    full = estimate(TRUTH, with_accuracy(TRUTH, accuracy(1), LUCK), Scoring("accuracy"))
    assert summary["steps"][0]["score"] == summary["steps"][0]["experiments"][1]["score"] == full
    assert summary["steps"][0]["change"] == {"value": 0, "low": 0, "high": 0}
    assert summary["band"][0]["score"] == pytest.approx(full)


def test_added_labels_are_forecast_only_as_far_as_validated():
    summary = rising(add=1000, label_cost=0.25)
    assert summary["add"] == {"labels": 1000, "forecast": summary["forecast"][0], "cost": 250}
    assert rising(add=10**6)["add"] == {"labels": 10**6, "forecast": None, "cost": None}


def test_targets():
    target = rising(target=accuracy(2), label_cost=2.0)["target"]
    assert target["status"] == "reachable"
    assert 0 < target["labels"]["low"] < target["labels"]["value"] == pytest.approx(1000, rel=0.1)
    assert target["cost"]["value"] == 2 * target["labels"]["value"]
    last = rising()["band"][-1]["score"]
    statuses = [
        rising(target=score)["target"]["status"] for score in (0.8, (last["value"] + last["high"]) / 2, 0.99)
    ]
    assert statuses == ["reached", "cannot_tell", "out_of_reach"]


def mean_error(gold, said):
    return np.abs(gold - said).mean()


@pytest.mark.parametrize(
    ("metric", "sign"), [("mae", -1), ("neg_mean_absolute_error", 1), ("r2", 1), (mean_error, -1)]
)
def test_falling_errors_are_progress_whatever_the_metrics_direction(metric, sign):
    gold, errors = np.random.default_rng(1).normal(size=(2, 300)) * [[500], [100]]
    truth = Truth(TASKS["regression"], (), gold)

    def model(share):
        return Predictions(gold + errors * (1 + 0.5 * share**-0.5))

    doubled = estimate(truth, model(2), Scoring(metric))["value"]
    summary = summarise_curve(truth, curve_of(model), Scoring(metric), Questions(target=doubled))
    assert_well_formed(summary)
    assert summary["verdict"] == "more_data_helps"
    assert summary["forecast"][0]["score"]["value"] == pytest.approx(doubled, rel=0.02)
    assert sign * summary["forecast"][0]["gain"]["value"] > 0
    assert (
        summary["target"]["labels"]["low"]
        < summary["target"]["labels"]["value"]
        == pytest.approx(1000, rel=0.3)
    )
    worsening = summarise_curve(truth, curve_of(lambda share: model(1 / share)), Scoring(metric), Questions())
    assert worsening["verdict"] != "more_data_helps"
    assert worsening["forecast"][0]["gain"]["value"] == 0


@pytest.mark.parametrize(("size", "verdict"), [(4000, "plateau"), (200, "plateau"), (20, "undecided")])
def test_a_learned_task_is_a_plateau_if_the_test_set_can_show_it(size, verdict):
    truth = TRUTH.take(np.arange(size))
    curve = curve_of(lambda share: Predictions(truth.values))
    assert summarise_curve(truth, curve, Scoring("f1_macro"), Questions())["verdict"] == verdict


def test_spreading_guesses_is_not_learning():
    guesses = np.random.default_rng(2).integers(4, size=4000)
    curve = curve_of(lambda share: Predictions(guesses * (share > LUCK)))
    summary = summarise_curve(TRUTH, curve, Scoring("f1_macro"), Questions())
    assert summary["last_doubling"]["low"] > 0
    assert (summary["verdict"], summary["beats_chance"]) == ("undecided", False)


def test_the_labels_still_being_learned_come_first():
    def model(share):
        chances = np.where(TRUTH.values < 2, 0.8, accuracy(share) - 0.05)
        return Predictions(np.where(chances > LUCK, TRUTH.values, TRUTH.values ^ 1))

    outlooks = summarise_curve(TRUTH, curve_of(model), Scoring("f1_macro"), Questions())["classes"]
    assert {each["label"] for each in outlooks[:2]} == {2, 3}
    assert outlooks[0]["gain"]["low"] < accuracy(2) - accuracy(1) < outlooks[0]["gain"]["high"]
    assert outlooks[-1]["gain"]["low"] <= 0
    assert outlooks[-1]["recall"] == pytest.approx(0.8, abs=0.03)


def test_models_trained_elsewhere_at_uneven_sizes_and_counts():
    def models(size, count):
        return [
            Measurement(number, size, with_accuracy(TRUTH, accuracy(size / 1000), LUCK))
            for number in range(count)
        ]

    curve = Curve([models(1000, 1)], [models(300, 3), models(80, 1)])
    summary = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions())
    assert summary["verdict"] == "more_data_helps"
    assert summary["forecast"][1]["score"]["value"] == pytest.approx(accuracy(4), abs=0.003)


def test_one_size_gives_no_forecast():
    curve = curve_of(lambda share: Predictions(TRUTH.values), steps=(5, 5), ladder=())
    summary = summarise_curve(TRUTH, curve, Scoring("accuracy"), Questions(add=1, target=0.9))
    assert (summary["verdict"], summary["forecast"][0]["score"]["value"], summary["add"]["forecast"]) == (
        "undecided",
        None,
        None,
    )


@pytest.mark.parametrize("size", [1, 6])
@pytest.mark.parametrize("population", [classes(5, 0.6), scored(0.3, 1), tags(3), fields(3, 0.5), numbers(5)])
def test_tiny_test_sets_give_finite_numbers_or_none(population, size):
    rng = np.random.default_rng(size)
    truth, _ = population(rng, size)
    curve = curve_of(lambda share: population(rng, size)[1], steps=(24, 22), ladder=(12, 3), experiments=1)
    positive = 1 if truth.task.single_label else None
    for metric in named_metrics(truth.task):
        assert_well_formed(
            summarise_curve(truth, curve, Scoring(metric, positive=positive), Questions(5, 0.9, 1.0))
        )
