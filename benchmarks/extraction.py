"""Field extraction beside CRFsuite: `python -m benchmarks.extraction [CORPUS ...] [--search]`.

One fit of each on the whole training set is timed in CPU seconds on one core, and `linear`'s `sensitune
tune` as a whole process on all cores. CRFsuite's search of 18 candidates on 5 folds takes minutes a corpus,
so its time is estimated from its one fit, unless --search is given.
"""

import argparse
import json
import tempfile
import time

import numpy as np
from joblib import cpu_count

from benchmarks.peers.crf import FOLDS, GRID, Crf, bind, micro_f1, sequence
from benchmarks.processes import SENSITUNE, corpora_folder, measure, peer
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_corpus
from sensitune.tasks.data_split import DataSplit

CORPORA = ("restaurants8k", "wnut17", "sroie", "tagged_invoices")


def files(corpus):
    folder = corpora_folder() / corpus
    return [next(folder.glob(f"*{part}*")) for part in ("train", "test")]


def one_fit(model, sets):
    """CPU seconds for the features of both sets, then for the fit, and the test score."""
    sequence.cache_clear()
    started = time.process_time()
    learner = bind(model, sets)
    for text in () if model is None else sets.train.inputs + sets.test.inputs:
        sequence(text)
    bound = time.process_time()
    fit = learner.fit(np.arange(len(sets.train)), {}, None)
    seconds = time.process_time() - bound
    return bound - started, seconds, micro_f1(sets.test_gold.scorable(fit.predict(None)).values)


def compare_fits(sets):
    """Returns the seconds of CRFsuite's fit."""
    # Kernels are loaded, or compiled, before the clock starts.
    one_fit(None, DataSplit(sets.train.take(np.arange(30)), sets.test))
    ours, theirs = one_fit(None, sets), one_fit(Crf(), sets)
    for name, (features, seconds, score) in {"sensitune": ours, "CRFsuite": theirs}.items():
        print(f"  one fit, {name:9}  {seconds:6.2f} s  (features {features:.2f} s)  micro-F1 {score:.3f}")
    print(f"  one fit takes {ours[1] / theirs[1]:.2f} of CRFsuite's time")
    return theirs[1]


def tune(train, test):
    with tempfile.TemporaryDirectory() as folder:
        run = measure(
            *SENSITUNE,
            "tune",
            train,
            "--test",
            test,
            "--family",
            "linear",
            "--out",
            f"{folder}/run",
            "--json",
        )
    score = json.loads(run.output)["test"]["f1_micro"]["value"]
    print(f"  search, sensitune   {run.seconds:6.1f} s  {run.megabytes:5.0f} MB  micro-F1 {score:.3f}")
    return run.seconds


def search(train, sets):
    run = peer("crf", train)
    *_, score = one_fit(Crf(*map(float, run.output.split())), sets)
    print(f"  search, CRFsuite    {run.seconds:6.1f} s  {run.megabytes:5.0f} MB  micro-F1 {score:.3f}")
    return run.seconds


def estimated_search(fit_seconds):
    """A candidate's folds together train on FOLDS - 1 times the training set."""
    seconds = len(GRID) * (FOLDS - 1) * fit_seconds / cpu_count()
    print(f"  search, CRFsuite    {seconds:6.1f} s  (estimated)")
    return seconds


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA, help="folders in SENSITUNE_CORPORA")
    parser.add_argument("--search", action="store_true", help="run CRFsuite's search")
    options = parser.parse_args()
    for corpus in options.corpora:
        print(corpus, flush=True)
        train, test = files(corpus)
        sets = DataSplit(*(read_corpus(path, ReadOptions()) for path in (train, test)))
        fit_seconds, ours = compare_fits(sets), tune(train, test)
        theirs = search(train, sets) if options.search else estimated_search(fit_seconds)
        print(f"  the search takes {ours / theirs:.2f} of CRFsuite's time")


if __name__ == "__main__":
    main()
