"""The public corpora as the benchmarks of `select` and `review` use them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.processes import corpora_folder
from benchmarks.real_curves import CORPORA
from sensitune.api.analyses import execute, read_files
from sensitune.data.corpus import Corpus
from sensitune.models.family import Learner, TrainingData
from sensitune.storage.fit_cache import FitCache, RunWorkspace
from sensitune.storage.run_dir import claim
from sensitune.study.config import Config
from sensitune.study.study import Study


def study_of(name: str, family: str, most: int) -> Study:
    """Return a study of one family on at most so many training rows, and as many test rows."""
    _, train, test, options = CORPORA[name]
    root, config = (
        corpora_folder(),
        Config.from_layers(options, {"family": family, "jobs": 1, "experiments": 1, "steps": 1}),
    )
    data = Study.prepare("dataset", config, *read_files(root / train, test and root / test, config)).data
    assert data.test is not None
    return Study.prepare("dataset", config, _sample(data.train, most), _sample(data.test, most))


def learner_of(study: Study, cache: Path) -> Learner:
    """Bind the family to all the data. The encoder's vectors are kept in `cache`."""
    data, workspace = study.data, RunWorkspace(FitCache(cache, with_scores=False), None)
    assert data.test is not None
    whole = TrainingData(
        data.train, data.train_labels, data.train_gold.truth.values, data.test.inputs, workspace
    )
    return study.plans[0].family.bind(whole)


def run_on(
    study: Study, train: Corpus, cache: Path, folder: Path, analysis: Any = "try", tested: bool = True
) -> Any:
    """Make a run on other training data, which starts with the vectors in `cache`."""
    own = Study.prepare(analysis, study.config, train, study.data.test if tested else None)
    with claim(folder, own.data.read_fingerprints):
        if (cache / "fits").exists():
            shutil.copytree(cache / "fits", folder / "fits")
    return execute(own, folder, False)


def _sample(corpus: Corpus, most: int) -> Corpus:
    return corpus.take(np.sort(np.random.default_rng(0).permutation(len(corpus))[:most]))
