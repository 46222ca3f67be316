"""The usual script of sentence-transformers and scikit-learn: bare scores, no intervals.

Usage: TRAIN TEST. Prints the test score, and the seconds that encoding took, as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, learning_curve
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.peers.common import COSTS, JOBS, orderings, step_sizes
from benchmarks.peers.scikit import read_both

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def main(train, test):
    texts, y, test_texts, y_test = read_both(train, test)
    encoder, started = SentenceTransformer(ENCODER, device="cpu"), time.perf_counter()
    vectors = encoder.encode([*texts, *test_texts])
    encoding = time.perf_counter() - started
    X, X_test = vectors[: len(y)], vectors[len(y) :]

    model, cost, folds = LogisticRegression(max_iter=1000), "C", StratifiedKFold
    if y.ndim == 2:
        model, cost, folds = OneVsRestClassifier(model), "estimator__C", KFold
    options = {"scoring": "f1_macro", "n_jobs": JOBS}
    search = GridSearchCV(model, {cost: COSTS}, cv=folds(5, shuffle=True, random_state=0), **options).fit(
        X, y
    )
    splits = [(rows, np.arange(len(y), len(vectors))) for rows in orderings(len(y))]
    answers = np.concatenate([y, y_test])
    learning_curve(
        search.best_estimator_, vectors, answers, train_sizes=step_sizes(len(y)), cv=splits, **options
    )
    print(json.dumps({"score": search.score(X_test, y_test), "encoding_seconds": encoding}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
