"""Runs three rounds of `select` and `run --after` on samples of real corpora, and checks what they report.

The last run is judged on an independent part of the corpus, which was neither labelled nor in the pool.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import sensitune
from benchmarks.labelling_corpora import learner_of, study_of
from benchmarks.processes import print_header, print_row
from sensitune.core.summary import Estimate
from sensitune.data.corpus import Corpus
from sensitune.data.export import corpus_columns, write_corpus, write_new_file
from sensitune.models.family import Learner
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Questions
from sensitune.stats.scores import plain_score
from sensitune.study.study import Study
from sensitune.tasks.data_split import DataSplit

# By corpus, the labels of the first run. Each round adds half as many.
FIRST_LABELS = {
    "banking77": 800,
    "sms_spam": 400,
    "waimai": 400,
    "tweet_irony": 250,
    "goemotions": 600,
    "adult": 400,
    "california_housing": 400,
}
ROUNDS, MOST_ROWS, MOST_INDEPENDENT, PRECISION = 3, 10_000, 4_000, 0.9
# The pool, and the rows that are kept for a random batch after the rounds, as multiples of the first labels.
POOL, FRESH = 4, 2.5
HELD = ["test score", "round's forecast", "next forecast", "precision"]
ERRORS = ["test error", "cross-validated error", "next forecast's error", "uncorrected"]


def holds(estimate: Estimate, value: Any) -> float:
    low, high = estimate["low"], estimate["high"]
    return np.nan if low is None or high is None else float(low <= value <= high)


def labelling_project(
    corpus: Corpus, first: Any, pool: Any, folder: Path, seed: int, analysis: Any
) -> list[Any]:
    """Return the result of the first run and of each round. The rows' ids are their positions."""
    read = write_corpus(corpus.take(first), folder / "first.jsonl")
    columns = corpus_columns(corpus.take(pool))[0]
    answers = columns.pop(read.label or "")
    write_new_file(columns, folder / "pool.jsonl")
    settings: Any = {name: value for name, value in vars(read).items() if value}
    settings |= {"family": "linear", "space": {"cost": [0.5, 2]}, "steps": 1, "keep_models": "final"}
    settings["precision"] = PRECISION if corpus.task == "classification" else None
    results = [sensitune.analyse(folder / "first.jsonl", analysis=analysis, seed=seed, jobs=1, **settings)]
    for number in range(ROUNDS):
        batch = sensitune.select(
            results[-1], folder / "pool.jsonl", count=len(first) // 2, method="model", jobs=1
        )
        batch.columns[read.label or ""] = [answers[row] for row in batch.rows]
        results.append(
            sensitune.analyse(
                batch.save(folder / f"{number}.jsonl"), after=results[-1], analysis=analysis, jobs=1
            )
        )
    return results


def one_draw(study: Study, learner: Learner, size: int, seed: int, analysis: str) -> dict[str, Any]:
    gold, scoring = study.data.train_gold, study.scoring.search
    corpus = replace(gold.corpus, ids=np.arange(len(gold.corpus)))
    # One row of each set of copies, so that the independent rows are new documents.
    order = np.random.default_rng(seed).permutation(np.unique(gold.truth.units, return_index=True)[1])
    first, pool, fresh, independent = np.split(order, (size * np.cumsum([1, POOL, FRESH])).astype(int))
    independent = independent[:MOST_INDEPENDENT]
    with tempfile.TemporaryDirectory() as folder:
        _, *rounds = labelling_project(corpus, first, pool, Path(folder), seed, analysis)
    last, summary, run = rounds[-1], rounds[-1].summary, rounds[-1].snapshot()
    unseen = DataSplit(run.data.train, corpus.take(independent)).test_gold
    assert unseen is not None
    predictions = last.saved_model.predict(unseen.corpus.inputs)
    true: Any = plain_score(unseen.truth, unseen.scorable(predictions), scoring)
    tested = summary["test"][summary["metric"]]
    found = {
        "test score": [holds(tested, true)],
        "test error": [tested["value"] - true],
        "cross-validated error": [summary["hyperparameters"]["best"]["corrected"]["value"] - true],
    }
    if corpus.task == "classification" and (threshold := summary["thresholds"]["answers"]["threshold"]):
        accepted = last.predict_proba(unseen.corpus.inputs).max(axis=1) >= threshold
        found["precision"] = [(predictions.values == unseen.truth.values)[accepted].mean() >= PRECISION]
    if analysis != "run":
        return found

    def score(rows: Any) -> Any:
        answers = learner.fit(rows, run.require_final()["params"], None).predict(independent)
        return plain_score(gold.truth.take(independent), gold.scorable(answers, independent), scoring)

    assert run.data.test is not None
    owned, curve = np.r_[run.data.train.ids, run.data.test.ids].astype(int), run.evaluation(run.chosen).curve
    gain = score(np.r_[owned, fresh[: len(owned)]]) - score(owned)
    as_if_random = replace(curve.measure(lambda _: None), chosen=0)
    doubling, uncorrected = (
        drawn["forecast"][0]["gain"]
        for drawn in (summary["dataset"], summarise_curve(curve.truth, as_if_random, scoring, Questions()))
    )
    compared = [one.summary["previous"] for one in rounds]
    return found | {
        "round's forecast": [holds(one["forecast"], one["outcome"]["value"]) for one in compared],
        "next forecast": [holds(doubling, gain)],
        "next forecast's error": [doubling["value"] - gain],
        "uncorrected": [uncorrected["value"] - gain],
    }


def print_results(name: str, found: dict[str, list[float]]) -> None:
    known = {column: [value for value in found[column] if not np.isnan(value)] for column in HELD + ERRORS}
    held = (f"{sum(known[column]):.0f} of {len(known[column])}" if known[column] else "" for column in HELD)
    print_row(name, *held, *(f"{np.mean(known[column]):+.3f}" if known[column] else "" for column in ERRORS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(FIRST_LABELS), metavar="CORPUS")
    parser.add_argument("--draws", type=int, default=16)
    parser.add_argument("--curves", type=int, default=3, help="So many draws forecast too, which is slower.")
    options = parser.parse_args()
    print_header("corpus", *HELD, *ERRORS)
    overall = defaultdict(list)
    with tempfile.TemporaryDirectory() as cache:
        for name in options.corpora:
            study, found = study_of(name, "linear", MOST_ROWS), defaultdict(list)
            learner = learner_of(study, Path(cache))
            for seed in range(options.draws):
                analysis = "run" if seed < options.curves else "tune"
                for column, values in one_draw(study, learner, FIRST_LABELS[name], seed, analysis).items():
                    found[column] += values
                    overall[column] += values
            print_results(name, found)
    print_results("all", overall)


if __name__ == "__main__":
    main()
