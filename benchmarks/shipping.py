"""Measures calibration beside scikit-learn's, the promised precision, and a finalized model's speed.

python -m benchmarks.shipping FOLDER [CORPUS ... | families]

The runs are kept in FOLDER, and reused.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

import sensitune
from benchmarks.cases import OTHERS, TEXTS
from benchmarks.processes import corpora_folder
from sensitune.models.features.blocks import Features, all_rows
from sensitune.study.automation import add_thresholds
from sensitune.study.scoring import stored_scoring
from sensitune.synthetic import tickets

GOALS = (0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
BINS = 15
TIMED = """
import statistics, sys, timeit, sensitune
model = sensitune.load_model(sys.argv[1])
X = [[0.5, 1.0, 0.0]] if sys.argv[2] == "boosting" else ["I was charged twice, please refund it"]
seconds = timeit.repeat(lambda: model.predict_proba(X), number=1, repeat=200)
print(f"{1e3 * statistics.median(seconds):.2f} ms")
"""


def quality(chances: np.ndarray, targets: np.ndarray) -> str:
    """Of classes, the error is that of the top probability. Of label sets, that of every row and label."""
    if targets.ndim == 1:
        given = chances[np.arange(len(targets)), targets]
        claimed, hits = chances.max(axis=1), chances.argmax(axis=1) == targets
    else:
        given, claimed, hits = np.where(targets, chances, 1 - chances), chances.ravel(), targets.ravel()
    error = np.abs(np.bincount(np.minimum(claimed * BINS, BINS - 1).astype(int), claimed - hits)).sum()
    return f"calibration error {error / len(hits):.4f}, log loss {-np.log(given).mean():.4f}"


def corpus(name: str, folder: Path) -> None:
    train, test = (path and corpora_folder() / path for path in (TEXTS | OTHERS)[name])
    result = sensitune.analyse(train, test=test, analysis="tune", family="linear", out=folder / name)
    run = result.snapshot()
    data, targets = run.data, run.data.test_gold.truth.values
    print(f"{name}: {quality(result.predict_proba(data.test.inputs), targets)}")

    features, parsed = Features.start(data.train.inputs, data.train.layout)
    learned = features.learn(parsed, all_rows(data.train.inputs), None)
    X, X_test = (
        features.encode(features.parse(part.inputs), all_rows(part.inputs), learned).tocsr()
        for part in (data.train, data.test)
    )
    folds = StratifiedKFold(shuffle=True, random_state=0)
    peer = CalibratedClassifierCV(sensitune.LinearClassifier(**result.best_params), cv=folds)
    with warnings.catch_warnings(action="ignore"):
        peer = (peer if targets.ndim == 1 else OneVsRestClassifier(peer)).fit(X, data.train_gold.truth.values)
    print(f"  CalibratedClassifierCV: {quality(peer.predict_proba(X_test), targets)}")

    met: dict[str, list[bool]] = {"documents": [], "labels": []}
    for goal in GOALS:
        add_thresholds(
            result.summary, run, run.evaluation(run.chosen), stored_scoring(run, {"precision": goal})
        )
        found = result.summary["thresholds"]
        for kind, each in (("documents", [found["documents"]]), ("labels", found["labels"])):
            met[kind] += [one["precision"]["value"] >= goal for one in each if one["accepted"]]
    print(
        "  precision met on the test set:", {kind: f"{sum(own)} of {len(own)}" for kind, own in met.items()}
    )


def families() -> None:
    """Predict in a new process, with the run deleted and an empty, offline hub cache."""
    numbers = np.random.default_rng(0).normal(size=(400, 3))
    for family in ("linear", "characters", "embeddings", "boosting"):
        X, y = (numbers, numbers[:, 0] > 0) if family == "boosting" else tickets(400)
        with tempfile.TemporaryDirectory() as scratch:
            run, model = Path(scratch, "run"), Path(scratch, "model")
            sensitune.dataset_sensitivity(None, X, y, family=family, experiments=1, steps=1, out=run)
            sensitune.finalize(run, model)
            shutil.rmtree(run)
            offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": scratch, "HF_HUB_CACHE": scratch}
            took = subprocess.check_output(
                [sys.executable, "-c", TIMED, model, family], env=offline, text=True
            )
            print(
                f"{family}: {sum(file.stat().st_size for file in model.iterdir()) / 1e6:.1f} MB, {took}",
                end="",
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ("banking77", "sms_spam", "adult", "goemotions", "families"):
        families() if part == "families" else corpus(part, Path(sys.argv[1]))
