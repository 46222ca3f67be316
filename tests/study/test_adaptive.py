"""The adaptive search, through the command line and Python."""

import itertools

import numpy as np
import optuna
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

import sensitune
from sensitune.study.fit import Trainer
from sensitune.study.notation import Range
from sensitune.study.space import read_space
from tests.commands import attempt, statistics, summary_of
from tests.durability.studies import write_orders, write_table, write_tickets

COSTS = ["--param", "cost=loguniform:0.0001:100"]
X = np.random.default_rng(0).normal(size=(200, 3))
Y = (X[:, 0] * X[:, 1] + 0.3 * X[:, 2] > 0).astype(int)


def search(space, model=None, **settings):
    model = model or DecisionTreeClassifier()
    result = sensitune.hyperparameter_sensitivity(model, X, Y, space=space, jobs=1, **settings)
    return result.summary["hyperparameters"]


def params_of(found):
    return [candidate["params"] for candidate in found["candidates"]]


@pytest.mark.parametrize("family", ["linear", "boosting"])
def test_a_larger_budget_continues_and_refits_nothing(family, tmp_path):
    data = [write_tickets(tmp_path), *COSTS] if family == "linear" else [write_table(tmp_path)]
    command = ["tune", *data, "--family", family, "--max-fits"]
    short, continued = (summary_of(*command, fits, "--out", tmp_path / "run") for fits in (25, 45))
    fresh = summary_of(*command, 45, "--jobs", 1, "--out", tmp_path / "fresh")
    assert statistics(continued) == statistics(fresh) == statistics(summary_of("report", tmp_path / "run"))
    first, second = short["hyperparameters"], continued["hyperparameters"]
    assert params_of(first) == params_of(second)[: len(first["candidates"])]
    assert 20 <= first["adaptive"]["fits"] <= 25 < 40 <= second["adaptive"]["fits"] <= 45
    assert continued["fits"]["reused"] >= first["adaptive"]["fits"]
    assert fresh["fits"]["run"] == second["adaptive"]["fits"] + 1
    repeated = summary_of(
        "tune", data[0], "--config", tmp_path / "run/config.toml", "--out", tmp_path / "run"
    )
    assert repeated["fits"]["run"] == 0


def test_a_stopped_candidate_is_shown_with_its_folds_and_is_no_failure(tmp_path):
    command = ["tune", write_tickets(tmp_path), *COSTS, "--max-fits", 40, "--out", tmp_path / "run"]
    ended = attempt(*command)
    assert ended.err.count("Tuning") == 1
    assert "of them early" in " ".join(ended.out.split())
    assert "failed" not in ended.out
    assert "stopped after 1 fold" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    found = summary_of("report", tmp_path / "run")["hyperparameters"]
    stopped = [one for one in found["candidates"] if one["state"] == "stopped"]
    assert stopped
    assert all(
        one["folds"] < 5 and one["rank"] is one["error"] is None and one["estimate"] for one in stopped
    )
    assert sum(one["folds"] for one in found["candidates"]) == found["adaptive"]["fits"]
    best = max(one["score"]["value"] for one in found["candidates"] if one["rank"])
    assert found["adaptive"]["progress"][-1]["score"] == best
    assert summary_of(*command, "--dry-run")["fits"] == 41


@pytest.mark.parametrize(
    "metric", ["roc_auc", "log_loss", lambda gold, predicted: np.mean(gold != predicted)]
)
def test_it_races_on_any_metric(metric):
    found = search({"min_samples_leaf": "logint(5, 150)"}, max_fits=30, metric=metric)
    assert found["best"]["params"]["min_samples_leaf"] < 60
    assert {"complete", "stopped"} == {one["state"] for one in found["candidates"]}


def test_extraction_races_too(tmp_path):
    summary = summary_of("tune", write_orders(tmp_path), *COSTS, "--max-fits", 20, "--out", tmp_path / "run")
    for part in (summary, summary["fields"]["city"]):
        assert any("estimate" in one for one in part["hyperparameters"]["candidates"])


def test_a_search_that_the_time_budget_ends_keeps_its_stopped_candidates(tmp_path, monkeypatch):
    rounds, run = itertools.count(), Trainer.run
    # The deadline passes before the sixth round.
    monkeypatch.setattr(
        Trainer,
        "run",
        lambda self, title, chains, deadline=None: run(
            self, title, chains, deadline and (None if next(rounds) < 5 else 1e-9)
        ),
    )
    options = [*COSTS, "--time-budget", 600, "--jobs", 1]
    found = summary_of("tune", write_tickets(tmp_path), *options, "--out", tmp_path / "run")[
        "hyperparameters"
    ]
    assert found["adaptive"]["ended"] == "time_budget"
    assert (
        {"complete", "stopped"}
        <= {one["state"] for one in found["candidates"]}
        <= {"complete", "stopped", "unfinished"}
    )


def test_conditional_spaces_of_optuna_and_scipy_distributions():
    space = [
        {"splitter": ["best"], "max_depth": optuna.distributions.IntDistribution(1, 30, log=True)},
        {
            "splitter": ["random"],
            "ccp_alpha": stats.loguniform(1e-4, 0.1),
            "max_features": stats.randint(1, 4),
        },
    ]
    tried = params_of(search(space, max_fits=50))
    assert {(params["splitter"], *sorted(params)) for params in tried} == {
        ("best", "max_depth", "splitter"),
        ("random", "ccp_alpha", "max_features", "splitter"),
    }
    assert all(1e-4 <= params.get("ccp_alpha", 0.1) <= 0.1 for params in tried)
    assert {params.get("max_features", 1) for params in tried} <= {1, 2, 3}


def test_optunas_distributions_keep_their_meaning():
    kinds = optuna.distributions
    given = {
        "a": kinds.FloatDistribution(0.1, 10, log=True),
        "b": kinds.FloatDistribution(0.1, 0.3, step=0.1),
        "c": kinds.IntDistribution(2, 8, step=3),
        "d": kinds.CategoricalDistribution(["x", None]),
        "e": kinds.IntDistribution(4, 4),
    }
    wanted = {
        "a": Range("loguniform", 0.1, 10),
        "b": [0.1, 0.2, 0.3],
        "c": [2, 5, 8],
        "d": ["x", None],
        "e": [4],
    }
    assert read_space(given) == [wanted]


def test_a_small_space_is_exhausted_without_repeats_and_a_bad_value_fails_alone():
    found = search({"max_depth": [-1, 1, 2, 3, 4, None], "criterion": ["gini", "entropy"]}, max_fits=200)
    assert found["adaptive"]["ended"] == "exhausted"
    assert len({str(params) for params in params_of(found)}) == len(found["candidates"]) == 12
    assert [one["params"]["max_depth"] for one in found["candidates"] if one["error"]] == [-1, -1]


def test_it_ends_by_itself_where_nothing_is_to_gain():
    found = search({"random_state": "int(0, 100000)"}, DummyClassifier(), max_fits=5000)
    assert (found["adaptive"]["ended"], found["adaptive"]["longer_pays"]) == ("converged", False)
    assert found["adaptive"]["fits"] < 300
    assert found["importance"] == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-fits", 3], "too few"),
        (["--max-fits", 30, "--search", "grid"], "adaptive"),
        (["--search", "adaptive", "--n-iter", 5], "random search"),
        (["--max-fits", 30, "--param", "cost=uniform:-1:1"], "cost must be"),
    ],
)
def test_wrong_options_are_refused_before_any_fit(options, message, tmp_path):
    ended = attempt("tune", write_tickets(tmp_path), *options, "--out", tmp_path / "run")
    assert (ended.code, message in ended.err, (tmp_path / "run").exists()) == (2, True, False)
