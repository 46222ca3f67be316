"""The adaptive search beside Optuna's TPE, with and without pruners: the same fits, space, folds and metric.

Each seed draws its own small sample of rows and its own folds. Results are kept in --cache, so that the
benchmark can run in parts. A search's time is that of its fits and its own work, on one core.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Real
from optuna.distributions import IntDistribution as Whole
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from benchmarks.cases import OTHERS, TEXTS
from benchmarks.processes import corpora_folder, print_header, print_row
from benchmarks.racing import GivenSpace, adaptive_search
from sensitune.core.predictions import Predictions
from sensitune.data.corpus import ReadOptions, take_inputs
from sensitune.data.reading import read_corpus
from sensitune.stats.inputs import Scoring
from sensitune.stats.scores import plain_score
from sensitune.study.splits import Splitter
from sensitune.tasks.data_split import DataSplit, Fold
from sensitune.tasks.evaluation import OutOfFold

FITS, FOLDS, TEST_ROWS = 100, 5, 2000
TREES = {
    "learning_rate": Real(0.02, 0.8, log=True),
    "num_leaves": Whole(2, 32, log=True),
    "min_child_samples": Whole(2, 100, log=True),
    "colsample_bytree": Real(0.2, 1),
    "subsample": Real(0.4, 1),
    "reg_lambda": Real(0.001, 100, log=True),
}
FIXED_TREES = {"n_estimators": 30, "subsample_freq": 1, "max_bin": 63, "n_jobs": 1, "verbosity": -1}
KERNEL = {"C": Real(0.01, 300, log=True), "gamma": Real(0.0001, 3, log=True)}
LINEAR = {
    "alpha": Real(1e-6, 0.1, log=True),
    "l1_ratio": Real(0.001, 1, log=True),
    "loss": Choice(["hinge", "log_loss", "modified_huber"]),
    "class_weight": Choice([None, "balanced"]),
    "average": Choice([False, True]),
}
FIXED_LINEAR = {"penalty": "elasticnet", "max_iter": 8, "tol": None, "random_state": 0}


@dataclass(frozen=True)
class Problem:
    corpus: str
    rows: int
    metric: str
    estimator: type
    fixed: dict
    space: dict


PROBLEMS = [
    Problem("adult", 1000, "roc_auc", LGBMClassifier, FIXED_TREES, TREES),
    Problem("california_housing", 1000, "r2", LGBMRegressor, FIXED_TREES, TREES),
    Problem(
        "bank_marketing", 600, "f1_macro", SVC, {}, KERNEL | {"class_weight": Choice([None, "balanced"])}
    ),
    Problem("abalone", 500, "r2", SVR, {}, KERNEL | {"epsilon": Real(0.01, 1, log=True)}),
    Problem("sms_spam", 1500, "f1_macro", SGDClassifier, FIXED_LINEAR, LINEAR),
    Problem("bbc_news", 300, "f1_macro", SGDClassifier, FIXED_LINEAR, LINEAR),
]
PRUNERS = {
    "TPE": optuna.pruners.NopPruner,
    "median": optuna.pruners.MedianPruner,
    "halving": lambda: optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
    "Wilcoxon": lambda: optuna.pruners.WilcoxonPruner(p_threshold=0.3),
}
# These go on to twice our fits: plain TPE, and the pruner that did best there on other seeds.
RUN_LONGER = ("TPE", "halving")


@cache
def corpus_named(name: str):
    path, _, *options = (TEXTS | OTHERS)[name]
    named = {
        option.removeprefix("--"): value for option, value in zip(options[::2], options[1::2], strict=True)
    }
    return read_corpus(corpora_folder() / path, ReadOptions(**named))


class Sample:
    """One seed's rows and folds of a problem. It makes each fit once, and counts its time at every use."""

    def __init__(self, problem: Problem, seed: int) -> None:
        corpus, self.problem, self.scoring = corpus_named(problem.corpus), problem, Scoring(problem.metric)
        rows = np.random.default_rng(seed).permutation(len(corpus))[: problem.rows + TEST_ROWS]
        self.data = DataSplit(corpus, None, Fold(rows[: problem.rows], rows[problem.rows :]))
        truth, inputs = self.data.train_gold.truth, take_inputs(corpus.inputs, rows)
        if corpus.layout.form == "text":
            vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2, max_features=2000, stop_words="english")
            self.X = vectorizer.fit(inputs[: problem.rows]).transform(inputs)
        else:
            self.X = np.nan_to_num(scale(pd.get_dummies(inputs).to_numpy(float)))
        self.y, self.shift, self.spread = truth.values, 0, 1
        if not truth.task.has_labels:
            self.shift, self.spread = self.y.mean(), self.y.std()
            self.y = (self.y - self.shift) / self.spread
        self.folds = Splitter.of(truth, None, seed).folds(FOLDS)
        self.out_of_fold = OutOfFold(self.data.train_gold, [fold.validation for fold in self.folds])
        self.seconds_saved, self._fits = 0.0, {}

    def predict(self, params: dict, fold: int) -> Predictions:
        key = repr(params), fold
        if key in self._fits:
            self.seconds_saved += self._fits[key][1]
        else:
            started = time.process_time()
            self._fits[key] = self._fit(params, *self.folds[fold]), time.process_time() - started
        return self._fits[key][0]

    def score(self, parts: list[Predictions], first: int = 0) -> float:
        """Score the pooled predictions of consecutive folds."""
        joined, start = Predictions.join(parts), sum(len(fold.validation) for fold in self.folds[:first])
        return plain_score(
            self.out_of_fold.truth.take(start + np.arange(len(joined.values))), joined, self.scoring
        )

    def test_score(self, params: dict) -> float:
        train, test = np.split(np.arange(self.X.shape[0]), [len(self.y)])
        return plain_score(self.data.test_gold.truth, self._fit(params, train, test), self.scoring)

    def _fit(self, params: dict, train: np.ndarray, held: np.ndarray) -> Predictions:
        model = self.problem.estimator(**self.problem.fixed, **params).fit(self.X[train], self.y[train])
        if self.problem.metric == "roc_auc":
            scores = model.predict_proba(self.X[held])
            return Predictions(scores.argmax(axis=1), scores, True)
        return Predictions(model.predict(self.X[held]) * self.spread + self.shift)


def ours(sample: Sample, seed: int, clock: Callable[[], float]) -> dict:
    space = GivenSpace(sample.problem.space)
    trials, _ = adaptive_search(space, sample.predict, sample.out_of_fold, sample.scoring, FITS, seed)
    complete = [trial for trial in trials if trial.state == "complete"]
    scored = [(sample.score([fit.validation for fit in one.fits]), one.candidate.params) for one in complete]
    return {FITS: (*max(scored, key=lambda pair: pair[0]), clock())}


def theirs(pruner: str, sample: Sample, seed: int, clock: Callable[[], float]) -> dict:
    """Return the best score, its params and the time, after each of the peer's budgets."""
    sampler = optuna.samplers.TPESampler(seed=seed)
    budgets = (FITS, 2 * FITS) if pruner in RUN_LONGER else (FITS,)
    study, fits, found = (
        optuna.create_study(sampler=sampler, pruner=PRUNERS[pruner](), direction="maximize"),
        0,
        {},
    )
    while fits < budgets[-1]:
        trial, parts = study.ask(sample.problem.space), []
        for fold in range(FOLDS):
            parts.append(sample.predict(trial.params, fold))
            trial.report(
                sample.score(parts[-1:], fold) if pruner == "Wilcoxon" else sample.score(parts), fold + 1
            )
            if fold + 1 < FOLDS and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, sample.score(parts))
        fits += len(parts)
        # A peer may finish the candidate that takes it past the budget.
        for budget in budgets:
            if fits >= budget:
                found.setdefault(budget, (study.best_value, study.best_params, clock()))
    return found


def measure(method: str, sample: Sample, seed: int) -> dict[str, list[float]]:
    started = time.process_time() + sample.seconds_saved

    def clock() -> float:
        return time.process_time() + sample.seconds_saved - started

    found = ours(sample, seed, clock) if method == "sensitune" else theirs(method, sample, seed, clock)
    return {
        f"{method}, {fits}": [score, sample.test_score(params), seconds]
        for fits, (score, params, seconds) in found.items()
    }


def results(problem: Problem, seed: int, folder: Path) -> dict[str, list[float]]:
    found, sample = {}, cache(lambda: Sample(problem, seed))
    for method in ("sensitune", *PRUNERS):
        if not (path := folder / f"{problem.corpus}-{seed}-{method}.json").exists():
            path.write_text(json.dumps(measure(method, sample(), seed)))
        found |= json.loads(path.read_text())
    return found


def main(folder: Path, seeds: list[int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    runs = [[results(problem, seed, folder) for seed in seeds] for problem in PROBLEMS]
    print_header(
        "search, fits", *(problem.corpus for problem in PROBLEMS), "mean", "from ours", "test", "time"
    )
    table = {name: np.array([[run[name] for run in row] for row in runs]) for name in runs[0][0]}
    for name, values in table.items():
        score, test, seconds = values.mean(axis=(0, 1))
        gaps = (values - table[f"sensitune, {FITS}"])[:, :, 0]
        gap = f"{gaps.mean():+.4f} ± {gaps.std(ddof=1) / np.sqrt(gaps.size):.4f}"
        means = [f"{mean:.4f}" for mean in (*values[:, :, 0].mean(axis=1), score)]
        print_row(name, *means, gap, f"{test:.4f}", f"{seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.adaptive", description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder; empty it after any change")
    parser.add_argument("--seeds", type=int, nargs="+", default=[5, 6, 7, 8, 9])
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(options.cache, options.seeds)
