import itertools

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sensitune.core.errors import SensituneError
from sensitune.core.predictions import Predictions, Truth
from sensitune.stats.inputs import PooledTrial, Scoring
from sensitune.stats.search import best_trial, summarise_search
from sensitune.tasks import TASKS
from tests.stats.cases import assert_well_formed, truth_of, with_accuracy

ACCURACY = Scoring("accuracy")
TRUTH = truth_of(np.arange(1000) % 2)
LUCK = np.random.default_rng(0).permutation(1000) / 1000


def grid(**values):
    return [dict(zip(values, cell, strict=True)) for cell in itertools.product(*values.values())]


def trials_of(candidates, accuracy, train_score=None):
    return [
        PooledTrial(params, with_accuracy(TRUTH, accuracy(**params), LUCK), train_score)
        for params in candidates
    ]


def summary_of(*arguments):
    return summarise_search(TRUTH, trials_of(*arguments), ACCURACY)


def test_failed_candidates_are_unranked_and_equal_ones_keep_their_order():
    trials = [
        PooledTrial({"cost": -1}, None, error="cost must be positive"),
        *trials_of(grid(cost=[1, 2, 3]), lambda cost: 0.7 + 0.1 * (cost > 1)),
    ]
    summary = summarise_search(TRUTH, trials, ACCURACY)
    assert_well_formed(summary)
    assert [each["rank"] for each in summary["candidates"]] == [None, 3, 1, 2]
    assert [each["tied_with_best"] for each in summary["candidates"]] == [False, False, True, True]
    assert [each["error"] for each in summary["candidates"]] == ["cost must be positive", None, None, None]
    assert summary["best"]["params"] == {"cost": 2}


def test_no_finite_score_is_an_error_with_the_reasons():
    trials = [PooledTrial({}, None, error="out of memory"), *trials_of(grid(cost=[1, 2]), lambda cost: 0.8)]
    with pytest.raises(SensituneError, match=r"(?s)2 of 3: <lambda> is not a finite.*1 of 3: out of memory"):
        best_trial(TRUTH, trials, Scoring(lambda gold, said: np.nan))
    with pytest.raises(SensituneError, match="needs probabilities"):
        best_trial(TRUTH, trials, Scoring("log_loss"))


def test_a_constant_objective_has_nothing_that_matters():
    summary = summary_of(grid(cost=[1, 2, 4], solver="ab"), lambda cost, solver: 0.8)
    assert (summary["importance"], summary["edges"]) == ({}, [])
    assert all(each["tied_with_best"] for each in summary["candidates"])
    assert summary["best"]["corrected"]["value"] == summary["candidates"][0]["score"]["value"]


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro"])
def test_the_luck_of_winning_is_taken_out(metric):
    rng, truth = np.random.default_rng(1), truth_of(np.arange(60) % 2)
    plain, corrected = [], []
    for _ in range(20):
        trials = [PooledTrial({"k": k}, Predictions(rng.integers(2, size=60))) for k in range(16)]
        summary = summarise_search(truth, trials, Scoring(metric))
        plain.append(max(each["score"]["value"] for each in summary["candidates"]))
        corrected.append(summary["best"]["corrected"])
    assert np.mean(plain) > 0.59
    assert np.mean([each["value"] for each in corrected]) == pytest.approx(0.5, abs=0.03)
    assert sum(each["low"] <= 0.5 <= each["high"] for each in corrected) >= 18


@pytest.mark.parametrize(("accuracy", "widening"), [(0.5, 2**0.5), (0.97, 1)])
def test_cross_validated_guessing_gets_a_wider_interval(accuracy, widening):
    summary = summarise_search(TRUTH, trials_of(grid(cost=[1]), lambda cost: accuracy), ACCURACY)
    plain, corrected = summary["candidates"][0]["score"], summary["best"]["corrected"]
    assert corrected["high"] - corrected["low"] == pytest.approx(
        widening * (plain["high"] - plain["low"]), 0.05
    )


def test_spreading_guesses_does_not_make_a_setting_matter():
    rng = np.random.default_rng(2)
    trials = [
        PooledTrial({"spread": p}, Predictions((rng.random(1000) < p).astype(int))) for p in (0, 0.1, 0.5)
    ]
    summary = summarise_search(TRUTH, trials, Scoring("f1_macro"))
    assert summary["candidates"][2]["score"]["low"] > summary["candidates"][0]["score"]["high"]
    assert (summary["beats_chance"], summary["importance"]) == (False, {})


def test_shares_and_effects_are_those_of_the_analysis_of_variance():
    summary = summary_of(
        grid(b=[-1, 1], a=[-1, 1], c=[0, 1]), lambda a, b, c: 0.7 + 0.06 * a + 0.03 * b + 0.02 * a * b
    )
    shares = {name: share["value"] for name, share in summary["importance"].items()}
    assert list(shares.items()) == [("a", pytest.approx(36 / 49)), ("b", pytest.approx(9 / 49)), ("c", 0)]
    assert summary["interaction"]["value"] == pytest.approx(4 / 49)
    assert [(each["value"], each["score"]["value"]) for each in summary["effects"]["a"]] == [
        (-1, pytest.approx(0.64)),
        (1, pytest.approx(0.76)),
    ]


def test_a_failed_cell_does_not_distort_the_shares():
    trials = trials_of(grid(a=[0, 1, 2], b=[0, 1, 2]), lambda a, b: 0.6 + 0.1 * a + 0.05 * b)
    trials[0] = PooledTrial(trials[0].params, None, error="failed")
    assert summarise_search(TRUTH, trials, ACCURACY)["importance"]["a"]["value"] == pytest.approx(
        0.8, abs=0.005
    )


def test_grids_with_differing_settings_and_values_of_any_type():
    candidates = grid(kernel=[len], weights=[{0: 1}, None]) + grid(
        kernel=[max], weights=[{0: 1}, None], gamma=[1, "auto"]
    )
    summary = summary_of(
        candidates, lambda kernel, weights, gamma=0: 0.7 + 0.2 * (kernel is max) + 0.02 * (gamma == 1)
    )
    assert list(summary["importance"]) == ["kernel", "gamma", "weights"]
    assert [each["value"] for each in summary["effects"]["weights"]] == [{0: 1}, None]
    assert summary["best"]["params"] == {"kernel": max, "weights": {0: 1}, "gamma": 1}


def test_a_random_search_needs_twenty_candidates_and_no_particular_thread_count():
    rng = np.random.default_rng(3)
    candidates = [
        {"cost": 10 ** rng.uniform(-3, 3), "idle": rng.random(), "kind": "xyz"[rng.integers(3)]}
        for _ in range(150)
    ]
    trials = trials_of(
        candidates, lambda cost, idle, kind: 0.9 - 0.03 * np.log10(cost) ** 2 - 0.08 * (kind == "y")
    )
    assert summarise_search(TRUTH, trials[:19], ACCURACY)["importance"] is None
    summaries = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            summaries.append(summarise_search(TRUTH, trials, ACCURACY))
    assert summaries[0] == summaries[1]
    assert_well_formed(summaries[0])
    assert list(summaries[0]["importance"]) == ["cost", "kind", "idle"]
    assert 0.2 < max(summaries[0]["effects"]["cost"], key=lambda each: each["score"]["value"])["value"] < 5


def test_a_single_candidate():
    summary = summary_of([{"cost": 1}], lambda cost: 0.8)
    assert (summary["importance"], summary["effects"], summary["edges"]) == (None, {}, [])
    low, high = summary["candidates"][0]["batch_range"]
    score = summary["best"]["corrected"]
    assert (high - low) / (score["high"] - score["low"]) == pytest.approx(10**0.5, rel=0.12)


@pytest.mark.parametrize(
    ("values", "best", "expected"),
    [
        ([0.5, 1.0, 2.0], 2, [("high", [4, 8, 16])]),
        ([0.01, 0.1, 1], 0.01, [("low", [1e-5, 1e-4, 1e-3])]),
        ([2, 4, 6], 6, [("high", [8, 10, 12])]),
        ([0.2, 0.4, 0.6], 0.6, [("high", [0.8, 1])]),
        ([1, 2, 3], 1, []),
        ([0, 0.1, 1], 0, []),
        ([1, 2, 4], 2, []),
        ([1, 2, None], None, []),
        ([False, True], True, []),
    ],
)
def test_a_winner_on_the_edge_gets_a_range_to_try(values, best, expected):
    edges = summary_of(grid(x=values), lambda x: 0.7 + 0.1 * (x == best))["edges"]
    assert [(edge["side"], edge["try_values"]) for edge in edges] == expected


@pytest.mark.parametrize(
    ("train", "held_out", "fit"),
    [(1.0, 0.8, None), (0.71, 0.7, "underfitting"), (0.98, 0.97, "balanced"), (None, 0.9, None)],
)
def test_fit(train, held_out, fit):
    assert summary_of([{}], lambda: held_out, train)["fit"] == fit


@pytest.mark.parametrize(
    ("trained", "fit"), [((0.95, 1.0), "overfitting"), ((1.0, 0.95), None), ((1.0, 1.0), None)]
)
def test_overfitting_is_named_only_where_a_looser_fit_did_better(trained, fit):
    truth, luck = truth_of(np.arange(1000) % 2), np.random.default_rng(0).random(1000)
    trials = [
        PooledTrial({"k": k}, with_accuracy(truth, score, luck), trained[k])
        for k, score in enumerate((0.8, 0.7))
    ]
    assert summarise_search(truth, trials, Scoring("accuracy"))["fit"] == fit


@pytest.mark.parametrize(("other", "fit"), [(0.95, "balanced"), (0.712, "underfitting")])
def test_underfitting_is_not_named_where_a_closer_fit_did_no_better(other, fit):
    truth, luck = truth_of(np.arange(1000) % 2), np.random.default_rng(0).random(1000)
    trials = [
        PooledTrial({"depth": depth}, with_accuracy(truth, score, luck), trained)
        for depth, score, trained in ((3, 0.7, 0.71), (12, 0.68, other))
    ]
    assert summarise_search(truth, trials, Scoring("accuracy"))["fit"] == fit


def error_rate(gold, said):
    return np.abs(gold - said).mean()


@pytest.mark.parametrize(
    ("metric", "sign"), [("mae", -1), ("neg_mean_squared_error", 1), ("r2", 1), (error_rate, -1)]
)
def test_the_smallest_error_wins_whatever_the_metrics_direction(metric, sign):
    rng = np.random.default_rng(4)
    truth = Truth(TASKS["regression"], (), 5 * rng.normal(size=200))
    trials = [
        PooledTrial({"k": k}, Predictions(truth.values + noise * rng.normal(size=200)))
        for k, noise in enumerate((3, 1, 1, 1))
    ]
    summary = summarise_search(truth, trials, Scoring(metric))
    assert_well_formed(summary)
    assert [each["tied_with_best"] for each in summary["candidates"]] == [False, True, True, True]
    assert summary["candidates"][0]["rank"] == 4
    assert sign * summary["best"]["corrected"]["value"] < max(
        sign * each["score"]["value"] for each in summary["candidates"]
    )


def test_a_winner_picked_by_another_metric_is_the_one_described():
    trials = trials_of(grid(cost=[1, 2, 4]), lambda cost: 0.6 + 0.05 * cost)
    summary = summarise_search(TRUTH, trials, ACCURACY, winner=0)
    assert summary["best"]["corrected"]["value"] == pytest.approx(0.65)
    assert (summary["best"]["params"], summary["candidates"][2]["rank"]) == ({"cost": 1}, 1)
