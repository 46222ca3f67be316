"""FLAML with its default learners, on all cores. Prints the test score.

Usage: classification|regression SECONDS TRAIN TEST [LABEL]
"""

import sys

import pandas as pd
from flaml import AutoML
from sklearn.metrics import f1_score, r2_score

from benchmarks.peers.common import JOBS, read


def main(task, seconds, train, test, label=None):
    (X, y), (X_test, y_test) = read(train, label), read(test, label)
    for name in X.select_dtypes(exclude="number"):
        kind = pd.CategoricalDtype(sorted(X[name].dropna().unique()))
        X[name], X_test[name] = (
            X[name].astype(kind),
            X_test[name].where(X_test[name].isin(kind.categories)).astype(kind),
        )
    metric = "r2" if task == "regression" else "macro_f1"
    model = AutoML()
    model.fit(X, y, task=task, metric=metric, time_budget=float(seconds), n_jobs=JOBS, seed=0, verbose=0)
    predicted = model.predict(X_test)
    print(
        r2_score(y_test, predicted) if task == "regression" else f1_score(y_test, predicted, average="macro")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
