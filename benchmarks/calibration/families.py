"""Error rates of the choice among the real families, on small samples of the public corpora.

With shuffled labels no family is better. With the real ones, the truth is the score, on rows outside the
sample, of the winning candidate trained on as many rows as a fold has.
"""

from collections.abc import Iterator
from functools import cache
from unittest.mock import patch

import numpy as np

import sensitune
from benchmarks.calibration.cells import Rate, holds, print_table
from benchmarks.processes import corpora_folder
from sensitune.core.summary import Summary
from sensitune.data.corpus import ReadOptions, take_inputs
from sensitune.data.reading import read_corpus
from sensitune.models.embeddings.encoder import Encoder

CORPORA = {"tweet_irony": "tweet_irony/train.csv", "bank_marketing": "bank_marketing/bank-additional.csv"}
ROWS, TRUTH_ROWS, FOLDS = 400, 2000, 5


def tune(corpus, rows, targets, **options) -> sensitune.Result:
    inputs = take_inputs(corpus.inputs, rows)
    return sensitune.hyperparameter_sensitivity(None, inputs, targets, jobs=1, max_fits=40, **options)


def says_one_is_better(summary: Summary) -> bool:
    """Whether a costlier family is chosen, or an interval shows one ahead that is said to beat guessing."""
    compared = [family for family in summary["families"] if family["difference"]]
    apart = any(not holds(family["difference"], 0) for family in compared)
    return not compared[0]["chosen"] or (apart and any(family["beats_chance"] for family in compared))


def rates(name: str, draws: int) -> Iterator[tuple[str, Rate]]:
    corpus = read_corpus(corpora_folder() / CORPORA[name], ReadOptions())
    better, held, switched = [], [], []
    for seed in range(draws):
        random = np.random.default_rng(seed)
        order = random.permutation(len(corpus))
        rows, rest = order[:ROWS], order[ROWS : ROWS + TRUTH_ROWS]
        shuffled = tune(corpus, rows, random.permutation(corpus.targets[rows]), seed=seed)
        better.append(says_one_is_better(shuffled.summary))
        real = tune(corpus, rows, corpus.targets[rows], seed=seed)
        switched.append(not real.summary["families"][0]["chosen"])
        # Its own test set is held out of these, which leaves as many rows as a fold trains on.
        fewer = rows[: ROWS * (FOLDS - 1) // FOLDS]
        space = {param: [value] for param, value in real.best_params.items()}
        model = tune(corpus, fewer, corpus.targets[fewer], space=space, folds=2)
        truth = sensitune.score_interval(
            corpus.targets[rest], model.predict(take_inputs(corpus.inputs, rest))
        )
        held.append(holds(real.summary["hyperparameters"]["best"]["corrected"], truth.value))
    yield "shuffled labels: a family is said to be better", Rate.of(better, (0, 0.05))
    yield "real labels: the corrected interval holds the truth", Rate.of(held)
    yield "real labels: a family other than `linear` is chosen", Rate.of(switched, (0, 1))


def report(draws: int) -> None:
    # The samples share their texts, so each is encoded once.
    vector, encoders = Encoder.text_vector, []
    remembered = cache(lambda text: vector(encoders[-1], text))

    def text_vector(encoder: Encoder, text: str) -> np.ndarray:
        encoders[:] = [encoder]
        return remembered(text)

    with patch.object(Encoder, "text_vector", text_vector):
        columns = [dict(rates(name, draws // 4)) for name in CORPORA]
    header = [f"{ROWS} rows", *CORPORA]
    print_table(header, ([name, *(column[name] for column in columns)] for name in columns[0]))
