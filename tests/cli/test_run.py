import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import sensitune as library
from tests.commands import QUICK, attempt, codes, sensitune, statistics, summary_of, write_csv


def test_the_default_run_has_every_candidate_step_and_file(default_run):
    summary, folder = default_run.summary, default_run.folder
    assert summary == json.loads((folder / "summary.json").read_text()) == library.load(folder).summary
    assert summary["fits"] == {"run": 18 * 5 + 5 * 14 + 1, "reused": 0, "failed": 0}
    candidates, steps = summary["hyperparameters"]["candidates"], summary["dataset"]["steps"]
    assert len(candidates) == 18
    assert [step["size"] for step in steps] == list(range(400, 359, -4))
    assert [rung["size"] for rung in summary["dataset"]["ladder"]] == [280, 200, 100, 50]
    for row in candidates + steps:
        score, (low, high) = row["score"], row["batch_range"]
        assert score["low"] < score["value"] < score["high"]
        assert high - low > score["high"] - score["low"]
        assert row["train_score"] > score["value"] - 0.1
    assert steps[0]["score"]["value"] == pytest.approx(summary["hyperparameters"]["best"]["test"]["value"])
    assert steps[4]["change"]["value"] == pytest.approx(
        steps[4]["score"]["value"] - steps[0]["score"]["value"]
    )
    assert len(list(folder.glob("dataset/experiment_*/step_*/model.json"))) == 55
    for name in ("dataset/bootstrapping/aggregated.csv", "hyperparameters/bootstrapping/aggregated.csv"):
        assert (folder / name).stat().st_size


def test_the_test_score_is_scikit_learns_metric_on_predict(default_run, files):
    lines = sensitune("predict", default_run.folder, files.test).lines
    assert [line["id"] for line in lines] == list(range(1, 201))
    expected = f1_score(files.test_labels, [line["label"] for line in lines], average="macro")
    assert default_run.summary["hyperparameters"]["best"]["test"]["value"] == pytest.approx(
        expected, abs=1e-12
    )


@pytest.mark.parametrize("solver", ["L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC", "L2R_LR", "MCSVM_CS"])
def test_each_steps_model_reproduces_its_stored_predictions(files, solver):
    sensitune(
        "dataset",
        files.train,
        "--test",
        files.test,
        "--out",
        "a",
        "--steps",
        2,
        "--experiments",
        2,
        "--param",
        f"solver={solver}",
    )
    Path("a").rename("moved")
    steps = list(Path("moved").glob("dataset/experiment_*/*"))
    assert len(steps) == 14
    for step in steps:
        assert sensitune("predict", step, files.test).out == (step / "predictions.jsonl").read_text()


@pytest.mark.parametrize("balanced", [False, True])
def test_a_step_equals_scikit_learn_trained_on_its_exported_rows(files, balanced, monkeypatch):
    # Only the ladder's fits, which are not compared, have so few columns. A dense Hessian takes them seconds.
    monkeypatch.setattr("sensitune.linear.newton.MAX_EXPLICIT_COLUMNS", 0)
    options = ["--param", "tolerance=1e-6", "--experiments", 1, *["--balance-weights"] * balanced]
    sensitune("dataset", files.train, "--test", files.test, "--out", "a", *options)
    step = Path("a/dataset/experiment_1/step_07")
    sensitune("export", step, "rows.jsonl")
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    assert len(rows) == 372
    model = LinearSVC(tol=1e-8, class_weight="balanced" if balanced else None)
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), model)
    peer.fit([row["text"] for row in rows], [row["label"] for row in rows])
    ours = [line["label"] for line in sensitune("predict", step, files.test).lines]
    assert ours == peer.predict(files.test_texts).tolist()
    assert summary_of("try", "rows.jsonl", "--test", files.test)["data"]["train"] == 372
    assert "exists" in attempt("export", step, "rows.jsonl").err


def test_one_job_and_the_stored_config_give_the_same_statistics(default_run, files):
    config = default_run.folder / "config.toml"
    again = summary_of("run", files.train, "--test", files.test, "--jobs", 1, "--config", config)
    assert again["fits"]["reused"] == 0
    assert statistics(again) == statistics(default_run.summary)


def test_test_labels_change_no_model_and_no_choice(default_run, files):
    labels = [*np.random.default_rng(0).permutation(files.test_labels)[1:], "aaa only in the test set"]
    write_csv(Path("other.csv"), text=files.test_texts, label=labels)
    other = summary_of("run", files.train, "--test", "other.csv", "--out", "other")
    assert other["hyperparameters"]["candidates"] == default_run.summary["hyperparameters"]["candidates"]
    assert other["hyperparameters"]["best"]["test"]["value"] < 0.3
    models = list(Path("other").glob("**/model.safetensors"))
    assert len(models) == 76
    for model in models:
        assert model.read_bytes() == (default_run.folder / model.relative_to("other")).read_bytes()


def test_flags_toml_and_python_agree(files):
    Path("study.toml").write_text(
        'seed = 3\n[dataset]\n[hyperparameters]\nfolds = 3\nspace.cost = "multiplied_range:1:4:2"\n'
    )
    by_flags = summary_of(
        "tune", files.train, "--seed", 3, "--folds", 3, "--param", "cost=1,2,4", "--out", "a"
    )
    by_toml = summary_of("tune", files.train, "--config", "study.toml", "--out", "b")
    space = {"cost": library.multiplied_range(1, 4, 2)}
    by_python = library.hyperparameter_sensitivity(
        None, files.texts, files.labels, space=space, folds=3, seed=3
    )
    assert statistics(by_flags) == statistics(by_toml) == statistics(by_python.summary)
    assert (by_flags["data"]["train"], by_flags["data"]["test"]) == (320, 80)
    assert "test_held_out" in codes(by_flags)


@pytest.mark.parametrize(("keep", "models"), [("first", 8), ("final", 1), ("none", 0)])
def test_keeping_fewer_models(files, keep, models):
    sensitune("run", files.train, "--out", "a", "--keep-models", keep, *QUICK)
    assert len(list(Path("a").glob("**/model.safetensors"))) == models
    refused = attempt("predict", "a/dataset/experiment_2/step_01", files.test)
    assert refused.code == 2 and "--keep-models" in refused.err
    sensitune("export", "a/dataset/experiment_2/step_01", "rows.csv")


def test_a_smaller_study_in_the_same_folder_leaves_no_stale_step_and_keeps_users_files(files):
    sensitune("run", files.train, "--out", "a", *QUICK)
    Path("a/dataset/notes.txt").write_text("mine")
    sensitune("run", files.train, "--out", "a", *QUICK, "--experiments", 1, "--param", "solver=L2R_LR")
    assert {path.name for path in Path("a/dataset").iterdir()} == {
        "experiment_1",
        "bootstrapping",
        "notes.txt",
    }
    assert len(list(Path("a/hyperparameters/bootstrapping").glob("*.csv"))) == 2 + 1


def test_chinese_needs_no_option():
    random = np.random.default_rng(0)
    filler = ["".join(random.choice(list("今天的外卖送到了我们觉得"), 12)) for _ in range(200)]
    texts = [f"{text[:6]}{'好吃' if row % 2 else '难吃'}{text[6:]}" for row, text in enumerate(filler)]
    write_csv(Path("reviews.csv"), label=["差评", "好评"] * 100, review=texts)
    assert summary_of("tune", "reviews.csv", *QUICK)["test"]["f1_macro"]["value"] > 0.95


def test_the_demo_writes_a_run_here_without_importing_slow_libraries():
    script = "import sys; from sensitune.cli.main import execute; execute(['demo']); print(*sys.modules)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "synthetic" in ended.stderr and "More data helps" in ended.stdout
    assert Path("sensitune-demo/report.html").exists()
    assert {"sklearn", "pandas", "plotly", "scipy.stats", "huggingface_hub"}.isdisjoint(ended.stdout.split())


def test_a_dry_run_counts_the_fits_and_writes_nothing(default_run, files):
    estimate = summary_of("run", files.train, "--test", files.test, "--dry-run")
    assert estimate["fits"] == default_run.summary["fits"]["run"]
    written = sum(path.stat().st_size for path in default_run.folder.rglob("*"))
    assert written / 3 < estimate["disk_bytes"] < written * 3
    assert not list(Path().iterdir())
