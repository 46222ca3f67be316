"""Times the GridSearchCV drop-in, or an analysis of a scikit-learn estimator, beside scikit-learn.

    python -m benchmarks.drop_ins [--what drop-in|tune|tune-bare|dataset] [--jobs 1 2] [CASE ...]

Both sides fit the same rows with equal n_jobs, each in a process of its own. "first" includes importing
sensitune and starting the workers; "again" is the fastest of the repeats that follow. "tune" stands beside
GridSearchCV and "dataset" beside learning_curve. Both peers are asked for held-out and training scores, which
the analyses give too; in "tune-bare" GridSearchCV gives held-out scores alone. No peer gives intervals. The
text cases need SENSITUNE_CORPORA.
"""

import argparse
import json
import sys
import time
from functools import partial

import numpy as np
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC

import sensitune
from benchmarks import processes

COSTS = [2.0**power for power in range(-3, 6)]
CLASSIFIERS = {
    "svm": (LinearSVC(random_state=0), {"last__C": COSTS, "last__penalty": ["l2", "l1"]}),
    "bayes": (MultinomialNB(), {"last__alpha": np.logspace(-3, 1, 9), "last__fit_prior": [True, False]}),
}
CORPORA = {
    "sms_spam": "sms_spam/SMSSpamCollection",
    "bbc_news": "bbc_news",
    "banking77": "banking77/train.csv",
}


def texts(corpus, classifier):
    from sensitune.data.corpus import ReadOptions
    from sensitune.data.reading import read_corpus

    read = read_corpus(processes.corpora_folder() / CORPORA[corpus], ReadOptions())
    last, grid = CLASSIFIERS[classifier]
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return Pipeline([("words", words), ("last", last)]), grid, read.inputs, read.targets.astype(str)


def synthetic(estimator, grid, rows, columns):
    return estimator, grid, *make_classification(rows, columns, random_state=0)


def few_texts():
    # Read by hand, so that sensitune's first call still has its imports to make.
    lines = (processes.corpora_folder() / CORPORA["sms_spam"]).read_text(encoding="utf-8").split("\n")[:200]
    labels, messages = zip(*(line.split("\t", 1) for line in lines), strict=True)
    pipeline = Pipeline([("words", TfidfVectorizer()), ("last", MultinomialNB())])
    return pipeline, {"words__min_df": [1, 2]}, list(messages), np.array(labels)


CASES = {
    **{f"{corpus}-{name}": partial(texts, corpus, name) for corpus in CORPORA for name in CLASSIFIERS},
    # From here on, candidates have nothing to share.
    "tiny": partial(synthetic, GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, 100, 4),
    "tiny-text": few_texts,
    "small": partial(
        synthetic, SVC(), {"gamma": [1, 0.1, 0.01, 0.001], "kernel": ["rbf", "linear", "sigmoid"]}, 150, 4
    ),
    "small-pipeline": partial(
        synthetic,
        Pipeline([("pca", PCA()), ("last", GaussianNB())]),
        {"pca__n_components": range(1, 9)},
        300,
        9,
    ),
    "large": partial(synthetic, LogisticRegression(), {"C": [0.01, 0.1, 1, 10]}, 200_000, 50),
    "forest": partial(synthetic, RandomForestClassifier(30, random_state=0), {"max_depth": [4, 8]}, 3000, 20),
    "neighbours": partial(synthetic, KNeighborsClassifier(), {"n_neighbors": [5, 9, 25]}, 20_000, 20),
    "kernel": partial(synthetic, SVC(), {"C": [0.1, 1, 10]}, 4000, 20),
}
USUAL = ["sms_spam-svm", "sms_spam-bayes", "tiny", "small", "small-pipeline", "large"]
# The sizes that dataset_sensitivity trains on by default, as shares.
SHARES = [*(1 - step / 100 for step in range(11)), 0.7, 0.5, 0.25, 0.125]


def search(ours, estimator, grid, inputs, targets, jobs):
    kind = sensitune.GridSearchCV if ours else model_selection.GridSearchCV
    return kind(estimator, grid, n_jobs=jobs).fit(inputs, targets).cv_results_["mean_test_score"].tolist()


def tune(ours, estimator, grid, inputs, targets, jobs, train_scores=True):
    folds = model_selection.StratifiedKFold()
    if ours:
        sensitune.hyperparameter_sensitivity(estimator, inputs, targets, space=grid, cv=folds, jobs=jobs)
    else:
        options = {"cv": folds, "scoring": "f1_macro", "n_jobs": jobs, "return_train_score": train_scores}
        model_selection.GridSearchCV(estimator, grid, **options).fit(inputs, targets)


def curve(ours, estimator, grid, inputs, targets, jobs):
    if ours:
        sensitune.dataset_sensitivity(estimator, inputs, targets, jobs=jobs)
    else:
        splits = model_selection.StratifiedShuffleSplit(5, test_size=0.2, random_state=0)
        options = {"cv": splits, "train_sizes": SHARES, "scoring": "f1_macro", "n_jobs": jobs}
        model_selection.learning_curve(estimator, inputs, targets, **options)


WHAT = {"drop-in": search, "tune": tune, "tune-bare": partial(tune, train_scores=False), "dataset": curve}


def measure(what, case, ours, jobs, repeats):
    arguments, seconds = CASES[case](), []
    # Short runs are repeated more often, for a second in all.
    while len(seconds) <= repeats or (repeats and sum(seconds[1:]) < 1):
        started = time.perf_counter()
        scores = WHAT[what](ours, *arguments, jobs)
        seconds.append(time.perf_counter() - started)
    return {"first": seconds[0], "again": min(seconds[1:], default=None), "scores": scores}


def in_new_process(*arguments):
    program = f"import json, benchmarks.drop_ins as b; print(json.dumps(b.measure(*{arguments!r})))"
    return json.loads(processes.measure(sys.executable, "-c", program).output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=USUAL, help=", ".join(CASES))
    parser.add_argument("--what", choices=WHAT, default="drop-in")
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    for case in options.cases:
        for jobs in options.jobs:
            theirs, ours = (
                in_new_process(options.what, case, side, jobs, options.repeats) for side in (False, True)
            )
            parts = [
                f"{run} {theirs[run]:7.3f} s against {ours[run]:7.3f} s, {theirs[run] / ours[run]:5.2f}x"
                for run in ("first", "again")
                if ours[run]
            ]
            if ours["scores"]:
                parts.append("equal scores" if ours["scores"] == theirs["scores"] else "SCORES DIFFER")
            print(f"{case:16} n_jobs={jobs}: {'; '.join(parts)}", flush=True)


if __name__ == "__main__":
    main()
