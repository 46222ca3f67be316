"""Scores the labels that `select` picks beside random ones and margin sampling, from an eighth of a corpus.

It calls the rules that `select` calls, on a learner of the whole corpus, so that no text is encoded twice.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.labelling_corpora import learner_of, run_on, study_of
from benchmarks.processes import print_header, print_row
from sensitune.data.corpus import take_inputs
from sensitune.labelling.choosing import choose, model_vectors
from sensitune.labelling.replay import judge_choosing
from sensitune.models.family import Learner
from sensitune.stats.scores import plain_score
from sensitune.study.study import Study

CASES = [
    "banking77:embeddings",
    "banking77:linear",
    "tweet_irony:linear",
    "sms_spam:linear",
    "bbc_news:linear",
    "waimai:linear",
    "goemotions:linear",
    "adult:boosting",
    "bank_marketing:boosting",
    "wine_quality:boosting",
    "california_housing:boosting",
    "abalone:linear",
    "restaurants8k:linear",
    "wnut17:linear",
]
MOST_ROWS, ROUNDS = 12_000, 4
COLUMNS = ["start", "random", "2x random", "3x random", "margin", "select", "4 rounds"]


def chosen_rows(
    study: Study, learner: Learner, labelled: np.ndarray, pool: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pool's most uncertain rows, and those that the model picks in `select`."""
    data, params = study.data, study.plans[0].family.default_params()
    predictions = learner.fit(labelled, params, None).predict(pool)
    counts = data.task.label_counts(data.train_gold.truth.values[labelled], len(data.train_labels))
    uncertainty = data.task.uncertainty(predictions, params, counts)
    vectors = model_vectors(data.task, predictions, learner.vectors(pool))
    chosen = choose(uncertainty, vectors, take_inputs(data.train.inputs, pool), data.train.layout, count)
    return pool[np.argsort(-uncertainty, kind="stable")[:count]], pool[chosen]


def one_draw(study: Study, learner: Learner, cache: Path, seed: int, rounds: bool) -> dict[str, float]:
    data, params = study.data, study.plans[0].family.default_params()
    order = np.random.default_rng(seed).permutation(len(data.train))
    size = len(order) // 8

    def score(rows: np.ndarray) -> Any:
        gold = data.test_gold
        return plain_score(
            gold.truth, gold.scorable(learner.fit(rows, params, None).predict(None)), study.scoring.search
        )

    def batches(labelled: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return the most uncertain rows, those that `select` picks, and whether it let the model choose."""
        pool = order[~np.isin(order, labelled)]
        plain, chosen = chosen_rows(study, learner, labelled, pool, count)
        return (plain, chosen, True) if model_chooses(labelled) else (plain, pool[:count], False)

    def model_chooses(labelled: np.ndarray) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            run = run_on(study, data.train.take(np.sort(labelled)), cache, Path(folder) / "run", "dataset")
            return judge_choosing(run.snapshot(), jobs=1).chooses

    start = order[:size]
    found = {name: score(order[: times * size]) for times, name in enumerate(COLUMNS[:4], 1)}
    plain, selected, chooses = batches(start, size)
    found["margin"], found["select"] = score(np.r_[start, plain]), score(np.r_[start, selected])
    if rounds:
        labelled = start
        for _ in range(ROUNDS):
            labelled = np.r_[labelled, batches(labelled, size // ROUNDS)[1]]
        found["4 rounds"] = score(labelled)
    return found | {"chose": chooses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CORPUS:FAMILY")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--rounds", action="store_true", help="Also add the labels in four rounds.")
    parser.add_argument("--cache", type=Path, help="A folder that keeps the encoder's vectors.")
    options = parser.parse_args()
    print_header("corpus", "family", *COLUMNS, "select less random", "chose")
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            name, family = case.split(":")
            study, cache = study_of(name, family, MOST_ROWS), (options.cache or Path(scratch)) / name
            learner, found = learner_of(study, cache), defaultdict(list)
            for seed in range(options.draws):
                for column, value in one_draw(study, learner, cache, seed, options.rounds).items():
                    found[column].append(value)
            gains = np.subtract(found["select"], found["random"])
            print_row(
                name,
                family,
                *(f"{np.mean(found[column]):.4f}" if column in found else "" for column in COLUMNS),
                f"{gains.mean():+.3f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.3f}",
                f"{sum(found['chose'])} of {options.draws}",
            )


if __name__ == "__main__":
    main()
