import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

import sensitune
from sensitune import InputError, SensituneError, dataset_sensitivity, hyperparameter_sensitivity
from sensitune.storage.model_io import ModelFiles, SavedModel
from sensitune.synthetic import tickets
from tests.commands import codes, statistics


def test_a_result_has_a_frame_a_plot_and_a_folder(tmp_path):
    texts, labels = tickets(300)
    result = dataset_sensitivity(None, texts, labels, steps=3, experiments=2)
    assert result.frame()["size"].tolist()[:4] == [240, 232, 224, 216]
    assert result.plot().data
    assert "<table" in result._repr_html_() and "macro-F1" in repr(result)
    assert pickle.loads(pickle.dumps(result)).summary == result.summary
    predicted, summary, scratch = result.predict(texts), result.summary, result._scratch.path
    result.save(tmp_path / "run")
    del result
    gc.collect()
    assert not scratch.exists()
    loaded = sensitune.load(tmp_path / "run")
    assert (loaded.summary, loaded.predict(texts)) == (summary, predicted)
    assert statistics(sensitune.recompute(tmp_path / "run").summary) == statistics(summary)
    with pytest.raises(InputError, match="It has: dataset"):
        loaded.frame("hyperparameters")


def test_scores_are_those_of_scikit_learns_pooled_predictions():
    X, y = make_classification(200, random_state=0)
    folds = KFold(4, shuffle=True, random_state=0)
    result = hyperparameter_sensitivity(LogisticRegression(), X, y, space={"C": [0.001, 1]}, cv=folds)
    for candidate in result.summary["hyperparameters"]["candidates"]:
        predicted = cross_val_predict(LogisticRegression(**candidate["params"]), X, y, cv=folds)
        assert candidate["score"]["value"] == pytest.approx(f1_score(y, predicted, average="macro"))
    assert result.predict(X) == LogisticRegression(**result.best_params).fit(X, y).predict(X).tolist()


def test_rows_sorted_by_label_give_no_false_slope():
    curve = dataset_sensitivity(None, *load_iris(return_X_y=True)).summary["dataset"]
    assert min(step["score"]["value"] for step in curve["steps"] + curve["ladder"][:3]) > 0.8


@pytest.mark.parametrize("rare", [1, 2])
@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_rare_classes_finish_with_log_loss_and_are_named(rare, model):
    y = np.repeat(["a", "b", "rare"], [24, 24, rare])
    X = np.random.default_rng(0).normal(size=(len(y), 3))
    space = {"C": [0.1, 1]} if model else {"solver": "L2R_LR"}
    summary = hyperparameter_sensitivity(model, X, y, space=space, metric="neg_log_loss").summary
    assert all(np.isfinite(c["score"]["value"]) for c in summary["hyperparameters"]["candidates"])
    assert any("rare" in finding["code"] and "rare" in finding["message"] for finding in summary["findings"])


@pytest.mark.parametrize("by_group", [False, True])
def test_repeated_documents_with_random_labels_score_chance(by_group):
    texts, groups = np.repeat(tickets(150)[0], 5).tolist(), None
    labels = np.repeat(np.random.default_rng(0).integers(2, size=150), 5)
    if by_group:
        texts, groups = [f"{text} copy{row}" for row, text in enumerate(texts)], np.repeat(np.arange(150), 5)
    summary = hyperparameter_sensitivity(None, texts, labels, groups=groups, space={"cost": [1, 8]}).summary
    best = summary["hyperparameters"]["best"]
    assert best["corrected"]["low"] < 0.5 < best["corrected"]["high"] < 0.7
    assert best["test"]["value"] < 0.75


def test_an_invalid_value_is_unranked_and_no_finite_score_is_an_error():
    X, y = make_classification(100, random_state=0)
    summary = hyperparameter_sensitivity(LogisticRegression(), X, y, space={"C": [-1, 1]}).summary
    failed, fine = summary["hyperparameters"]["candidates"]
    assert (failed["rank"], fine["rank"], summary["fits"]["failed"]) == (None, 1, 5)
    assert "'C' parameter" in failed["error"] and "candidates_failed" in codes(summary)
    with pytest.raises(SensituneError, match="finite"):
        hyperparameter_sensitivity(None, X, y, space={"cost": [1, 2]}, metric=lambda true, said: np.nan)


@pytest.mark.parametrize(
    ("model", "cap"), [(None, "max_iterations"), (LogisticRegression(C=1e4), "max_iter")]
)
def test_an_iteration_cap_gives_one_finding_and_marks_candidates(model, cap):
    X, y = make_classification(200, n_features=40, n_redundant=20, random_state=0)
    space = {cap: [1, 5000]} | ({} if model else {"cost": [30]})
    summary = hyperparameter_sensitivity(model, X, y, space=space).summary
    assert [candidate["converged"] for candidate in summary["hyperparameters"]["candidates"]] == [False, True]
    assert [finding["code"] for finding in summary["findings"]].count("not_converged") == 1


def test_each_family_that_did_not_converge_gets_its_own_remedy():
    X, y = make_classification(200, n_features=40, n_redundant=20, random_state=0)
    params = {"max_iterations": [1], "cost": [30], "n_estimators": [1, 2]}
    result = hyperparameter_sensitivity(None, X, y, space=params, family="linear,boosting", folds=2, jobs=1)
    linear, trees = (one for one in result.summary["findings"] if one["code"] == "not_converged")
    assert "linear model" in linear["message"] and "max_iterations" in linear["remedy"]
    assert "boosted trees" in trees["message"] and "n_estimators" in trees["remedy"]


def test_a_size_too_small_for_the_model_is_left_out_and_named():
    X, y = make_classification(100, random_state=0)
    summary = dataset_sensitivity(KNeighborsClassifier(15), X, y, steps=1, experiments=2).summary
    assert [rung["size"] for rung in summary["dataset"]["ladder"]] == [56, 40, 20]
    assert "sizes_failed" in codes(summary)


def test_built_in_regression_is_ridge_in_any_unit():
    X, y = make_regression(400, n_features=8, noise=30, random_state=0)
    y = y * 1e6 + 5e9
    tested = {"X_test": X[300:], "y_test": y[300:], "params": {"cost": 0.05, "tolerance": 1e-6}, "steps": 1}
    result = dataset_sensitivity(None, X[:300], y[:300], **tested)
    expected = make_pipeline(StandardScaler(), Ridge(alpha=10)).fit(X[:300], y[:300]).predict(X[300:])
    assert r2_score(expected, result.predict(X[300:])) > 0.99999
    assert result.summary["test"]["r2"]["value"] == pytest.approx(r2_score(y[300:], result.predict(X[300:])))


def test_built_in_multi_label():
    (first, first_labels), (second, second_labels) = tickets(500), tickets(500, seed=1)
    texts = [f"{a} {b}" for a, b in zip(first, second, strict=True)]
    labels = [sorted({a, b}) for a, b in zip(first_labels, second_labels, strict=True)]
    result = hyperparameter_sensitivity(
        None, texts[:400], labels[:400], X_test=texts[400:], y_test=labels[400:]
    )
    binarize = MultiLabelBinarizer().fit(labels).transform
    expected = f1_score(binarize(labels[400:]), binarize(result.predict(texts[400:])), average="macro")
    assert result.summary["test"]["f1_macro"]["value"] == pytest.approx(expected)
    assert expected > 0.5


def test_a_table_uses_numbers_categories_missing_cells_and_text(tmp_path):
    random = np.random.default_rng(0)
    texts, topics = tickets(1500)
    amount, plan = random.normal(size=1500).round(2), random.choice(["free", "paid", None], 1500)
    missing = random.random(1500) < 0.2
    signals = [np.where(missing, 2, amount), 2.0 * (plan == "paid"), 2.0 * (np.array(topics) == "billing")]
    table = pd.DataFrame({"amount": np.where(missing, np.nan, amount), "plan": plan, "message": texts})
    result = dataset_sensitivity(
        None, table, sum(signals) > 1.5, steps=1, experiments=1, out=tmp_path / "run"
    )
    assert result.summary["test"]["accuracy"]["value"] > 0.88
    step = SavedModel.open(ModelFiles.read(tmp_path / "run/dataset/experiment_1/step_01"), trust=False)
    assert np.mean(step.predict(table).values == (sum(signals) > 1.5)) > 0.9


@pytest.mark.parametrize("form", ["float32", "read-only", "sparse", "int64 indices"])
def test_array_types(form):
    X, y = make_classification(200, class_sep=2, random_state=0)
    X = csr_array(X) if form in ("sparse", "int64 indices") else X.astype(np.float32)
    if form == "read-only":
        X.flags.writeable = False
    if form == "int64 indices":
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert dataset_sensitivity(None, X, y, steps=1, experiments=1).summary["test"]["accuracy"]["value"] > 0.85


def test_a_users_own_metric_is_never_run_from_a_stored_run(tmp_path):
    def agreement(true, predicted):
        return np.mean(np.asarray(true) == np.asarray(predicted))

    result = dataset_sensitivity(None, *tickets(200), metric=agreement, steps=1, experiments=1, out=tmp_path)
    assert result.summary["test"]["agreement"]["value"] == pytest.approx(
        result.summary["test"]["accuracy"]["value"]
    )
    with pytest.raises(InputError, match="your own function"):
        sensitune.recompute(tmp_path)
    assert sensitune.recompute(tmp_path, metric="accuracy").summary["metric"] == "accuracy"


def test_mistaken_arguments():
    texts, labels = tickets(50)
    with pytest.raises(InputError, match="go together"):
        dataset_sensitivity(None, texts, labels, X_test=texts)
    with pytest.raises(InputError, match="as groups"):
        dataset_sensitivity(None, texts, labels, group="customer")
    with pytest.raises(InputError, match='Did you mean "experiments"'):
        dataset_sensitivity(None, texts, labels, experiment=2)


def test_a_text_pipeline_gets_the_text_column_of_a_table():
    texts, labels = tickets(200)
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())

    def steps(X):
        result = sensitune.dataset_sensitivity(pipeline, X, labels, experiments=1, steps=1)
        return result.summary["dataset"]["steps"]

    assert steps(pd.DataFrame({"agent": ["Ann", "Bo"] * 100, "message": texts})) == steps(texts)
    with pytest.raises(sensitune.InputError, match="--text"):
        steps(pd.DataFrame({"subject": texts, "body": texts[::-1]}))


def test_saving_never_replaces_the_other_analysis(tmp_path):
    texts, labels = tickets(100)
    sensitune.dataset_sensitivity(None, texts, labels).save(tmp_path / "run")
    with pytest.raises(sensitune.InputError, match="holds a learning curve"):
        sensitune.hyperparameter_sensitivity(None, texts, labels).save(tmp_path / "run")
    assert "dataset" in sensitune.load(tmp_path / "run").summary


def test_two_class_f1_is_about_the_label_1_as_in_scikit_learn():
    truth, said = [1, 1, 1, 2, 2, 2, 2, 2], [1, 2, 2, 2, 2, 2, 2, 1]
    assert sensitune.score_interval(truth, said, metric="f1").value == pytest.approx(f1_score(truth, said))
