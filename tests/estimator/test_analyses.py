"""Foreign estimators through the Python functions and the command line."""

import os
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

import sensitune
from sensitune.core.errors import SensituneError
from tests.commands import summary_of
from tests.estimator.helpers import synthetic_texts

X, Y = make_classification(80, 5, flip_y=0.1, random_state=0)
POWERS = [1, 0.1, 0.01, 0.001]
TEXTBOOK = {"gamma": POWERS, "kernel": ["rbf", "linear", "sigmoid"]}


def candidates(result):
    return result.summary["hyperparameters"]["candidates"]


def findings(result):
    return [finding["code"] for finding in result.summary["findings"]]


def test_the_textbook_grid_gives_scikit_learns_out_of_fold_scores():
    result = sensitune.hyperparameter_sensitivity(SVC(), X, Y, space=TEXTBOOK, cv=StratifiedKFold(3))
    assert len(candidates(result)) == 12
    for candidate in candidates(result):
        predicted = cross_val_predict(SVC(**candidate["params"]), X, Y, cv=StratifiedKFold(3))
        assert candidate["score"]["value"] == pytest.approx(f1_score(Y, predicted, average="macro"))


def test_a_random_search_of_100_from_256_repeats_no_candidate():
    space = {"gamma": POWERS, "C": POWERS, "coef0": POWERS, "kernel": ["rbf", "linear", "sigmoid", "poly"]}
    result = sensitune.hyperparameter_sensitivity(SVC(), X, Y, space=space, n_iter=100, folds=2)
    assert len({str(candidate["params"]) for candidate in candidates(result)}) == 100
    assert result.summary["hyperparameters"]["importance"]


def test_candidates_that_raise_give_nan_or_kill_their_process_are_unranked():
    class Moody(SVC):
        def fit(self, inputs, targets):
            if self.C == 3:
                os._exit(7)
            return super().fit(inputs, targets)

        def decision_function(self, inputs):
            return super().decision_function(inputs) * (np.nan if self.C == 2 else 1)

    result = sensitune.hyperparameter_sensitivity(Moody(), X, Y, space={"C": [-1, 2, 3, 4]}, folds=2)
    assert [candidate["rank"] for candidate in candidates(result)] == [None, None, None, 1]
    for candidate, reason in zip(candidates(result), ["'C' parameter", "NaN", "code 7"], strict=False):
        assert reason in candidate["error"]


def test_a_metric_that_is_always_nan_is_an_error():
    with pytest.raises(SensituneError, match="finite"):
        sensitune.hyperparameter_sensitivity(SVC(), X, Y, space={"C": [1, 2]}, metric=lambda *_: np.nan)


def test_an_iteration_cap_gives_one_summary_and_marks_its_candidate():
    space = {"max_iter": [2, 200]}
    result = sensitune.hyperparameter_sensitivity(LogisticRegression(), X, Y, space=space, folds=2)
    assert [candidate["converged"] for candidate in candidates(result)] == [False, True]
    assert findings(result).count("not_converged") == 1
    assert "model_warnings" not in findings(result)


def test_an_unseeded_forest_gives_the_same_curve_on_one_worker_and_on_two():
    one, two = (
        sensitune.dataset_sensitivity(RandomForestClassifier(3), X, Y, experiments=2, steps=1, jobs=jobs)
        for jobs in (1, 2)
    )
    assert one.summary["dataset"] == two.summary["dataset"]


def test_the_best_of_16_candidates_on_noise_is_no_better_than_chance():
    random = np.random.default_rng(0)
    noise, labels, space = (
        random.normal(size=(60, 8)),
        np.arange(60) % 2,
        {"gamma": POWERS, "C": [1, 3, 9, 27]},
    )
    result = sensitune.hyperparameter_sensitivity(SVC(), noise, labels, space=space, metric="accuracy")
    corrected = result.summary["hyperparameters"]["best"]["corrected"]
    assert corrected["low"] < 0.5 < corrected["high"]


def test_a_setting_without_effect_does_not_matter():
    result = sensitune.hyperparameter_sensitivity(SVC(), X, Y, space={"degree": [1, 2, 3]}, folds=2)
    assert result.summary["hyperparameters"]["importance"] == {}


def test_a_read_only_float32_sparse_array_with_64_bit_indices_is_taken():
    matrix = sparse.csr_array(X.astype(np.float32))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    matrix.data.flags.writeable = False
    result = sensitune.hyperparameter_sensitivity(SVC(), matrix, Y, space={"C": [1]}, cv=StratifiedKFold(2))
    assert result.predict(matrix) == SVC().fit(matrix.toarray(), Y).predict(matrix.toarray()).tolist()


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "log_loss"])
def test_runs_that_learned_different_labels_are_compared_in_pairs(tmp_path, metric):
    labels = Y + (X[:, 0] > 0)
    for out, rows in (("all", np.arange(50)), ("fewer", np.flatnonzero(labels[:50] != 1))):
        sets = {"X": X[rows], "y": labels[rows], "X_test": X[50:], "y_test": labels[50:]}
        sensitune.hyperparameter_sensitivity(GaussianNB(), **sets, space={}, folds=2, out=tmp_path / out)
    first, second = sensitune.compare(tmp_path / "all", tmp_path / "fewer", metric=metric)["runs"]
    assert second["difference"]["value"] == pytest.approx(second["score"]["value"] - first["score"]["value"])


def test_a_precomputed_kernel_scores_as_the_linear_one():
    precomputed, linear = (
        candidates(sensitune.hyperparameter_sensitivity(SVC(kernel=kernel), inputs, Y, space={"C": [0.1]}))
        for kernel, inputs in (("precomputed", X @ X.T), ("linear", X))
    )
    assert precomputed[0]["score"] == linear[0]["score"]


@pytest.fixture
def table(tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(label=Y).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


@pytest.fixture
def folder(table, tmp_path, monkeypatch):
    """The current directory, with a table in it. A new directory needs new worker processes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_the_textbook_searches_run_from_the_command_line(table, tmp_path):
    def tune(options, out):
        common = "--model sklearn.svm:SVC --folds 2 --param gamma=1,0.1,0.01,0.001"
        return summary_of("tune", table, *common.split(), *options.split(), "--out", tmp_path / out)

    grid = tune("--param kernel=rbf,linear,sigmoid", "grid")
    tried = [candidate["params"] for candidate in grid["hyperparameters"]["candidates"]]
    assert tried == list(ParameterGrid(TEXTBOOK))
    wider = "--param kernel=rbf,linear,sigmoid,poly --param C=1,2,4,8 --param degree=int(1,4)"
    drawn = tune(f"{wider} --n-iter 100", "drawn")
    assert len({str(candidate["params"]) for candidate in drawn["hyperparameters"]["candidates"]}) == 100


def test_each_candidate_gets_the_encoding_that_its_stages_need():
    vacant = Pipeline([("words", "passthrough"), ("last", None)])
    space = [
        {"words": [CountVectorizer()], "last": [MultinomialNB()]},
        {"last": [MultinomialNB(), GaussianNB()]},
    ]
    result = sensitune.hyperparameter_sensitivity(vacant, *synthetic_texts(90), space=space, folds=2, jobs=1)
    assert [candidate["score"]["value"] > 0.6 for candidate in candidates(result)] == [True] * 3


def test_a_frames_column_of_texts_is_read_as_words():
    texts, labels = synthetic_texts(80)
    frame = pd.DataFrame({"note": texts, "size": X[:, 0]}, index=np.arange(80)[::-1] * 3)
    result = sensitune.hyperparameter_sensitivity(
        LogisticRegression(), frame, labels, space={"C": {1, 9}}, jobs=1
    )
    assert candidates(result)[1]["score"]["value"] > 0.7


def test_an_estimator_that_leaves_a_thread_running_ends_with_its_own_threads_capped():
    class Busy(SVC):
        def fit(self, inputs, targets):
            threading.Thread(target=time.sleep, args=(600,)).start()
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
            return super().fit(inputs, targets)

    result = sensitune.hyperparameter_sensitivity(Busy(), X, Y, space={"C": [1, 2]}, folds=2)
    assert result.summary["fits"] == {"run": 5, "reused": 0, "failed": 0}


def test_boosting_runs_on_adult_as_stored(corpora):
    result = sensitune.analyse(
        corpora / "adult/adult.data",
        test=corpora / "adult/adult.test",
        analysis="tune",
        model="sklearn.ensemble:HistGradientBoostingClassifier",
        space={"max_iter": [40]},
        folds=2,
    )
    assert result.summary["test"]["accuracy"]["value"] > 0.86
    assert "inputs_encoded" in findings(result)


class Placed(SVC):
    def fit(self, inputs, targets):
        self.process_ = os.getpid()
        return super().fit(inputs, targets)


def test_one_job_from_python_fits_in_this_process_with_the_same_result():
    inputs, targets = make_classification(80, 4, random_state=0)
    inline, *apart = (
        sensitune.hyperparameter_sensitivity(Placed(), inputs, targets, space={"C": [0.1, 1]}, **options)
        for options in ({"jobs": 1}, {}, {"jobs": 1, "fit_timeout": 60})
    )
    assert inline.saved_model.predictor.estimator.process_ == os.getpid()
    for result in apart:
        assert result.saved_model.predictor.estimator.process_ != os.getpid()
        assert result.summary["hyperparameters"] == inline.summary["hyperparameters"]


def test_a_changed_model_is_never_answered_from_stored_fits_and_compare_says_so(folder):
    def reused(factor, out):
        (folder / "scaling.py").write_text(
            "from sklearn.svm import SVC\nprint('loading')\n"
            f"class Mine(SVC):\n    def fit(self, X, y):\n        return super().fit(X * {factor}, y)\n"
        )
        sys.modules.pop("scaling", None)
        command = f"try rows.csv --model scaling:Mine --param C=2 --folds 2 --jobs 1 --out {out}"
        return summary_of(*command.split())["fits"]["reused"]

    assert [reused(1, "a"), reused(1, "b"), reused(1, "b")] == [0, 0, 3]
    assert [run["differs"] for run in sensitune.compare("a", "b")["runs"]] == [{}, {}]
    assert reused(100, "b") == 0
    sensitune.analyse("rows.csv", analysis="try", out="c")
    _, changed, built_in = sensitune.compare("a", "b", "c")["runs"]
    assert set(changed["differs"]) == {"model", "C", "code and versions"}
    assert set(built_in["differs"]) == {"model", "cost", "solver"}


def test_a_small_call_does_not_wait_for_numba_pandas_the_readers_or_the_report():
    program = """if True:
        import sys, sensitune
        from sklearn.datasets import make_classification
        from sklearn.svm import SVC
        # scikit-learn 1.9 imports pandas itself.
        loaded = set(sys.modules)
        X, y = make_classification(100, 4, random_state=0)
        sensitune.hyperparameter_sensitivity(SVC(), X, y, space={"C": [0.1, 1]}, metric="roc_auc", jobs=1)
        sensitune.dataset_sensitivity(SVC(), X, y, jobs=1)
        texts = [f"kind{label} word{row}" for row, label in enumerate(y)]
        sensitune.dataset_sensitivity(SVC(), texts, y, jobs=1)
        needless = {"numba", "pandas", "jinja2", "plotly", "filelock", "sensitune.data.formats"}
        print(sorted(needless & (set(sys.modules) - loaded)))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
