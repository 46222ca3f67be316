import numpy as np

from sensitune.data.corpus import Corpus, Layout
from sensitune.models.estimator.family import EstimatorFamily
from sensitune.models.family import ModelOptions, TrainingData
from sensitune.tasks import TASKS


def training_data(inputs, targets, *, task="classification", test=None, columns=None, weights=None, ids=None):
    labels, coded = (), np.asarray(targets)
    if task == "classification":
        labels, coded = np.unique(targets, return_inverse=True)
        labels = tuple(labels.tolist())
    elif task == "multilabel":
        labels, coded = tuple("abcdef"[: coded.shape[1]]), coded > 0
    ids = np.arange(len(coded)) + 1 if ids is None else ids
    layout = Layout("text" if isinstance(inputs, list) else "table", columns=columns or {})
    train = Corpus(task, inputs, np.asarray(targets), ids, layout, weights=weights)
    return TrainingData(train, labels, coded, test)


def family(estimator, data=None, **options):
    train = (data or training_data(np.eye(2), [0, 1])).train
    return EstimatorFamily(TASKS[train.task], train, ModelOptions(estimator, **options))


def learner(estimator, inputs, targets, seed=0, balance_weights=False, **about_data):
    data = training_data(inputs, targets, **about_data)
    return family(estimator, data, seed=seed, balance_weights=balance_weights).bind(data)


def restore(state):
    return EstimatorFamily.restore(TASKS["classification"], state, None)


def synthetic_texts(count, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(["bill", "ship", "spam"], count)
    texts = [
        " ".join(f"{random.choice([label, 'any'])}{word}" for word in random.integers(9, size=5))
        for label in labels
    ]
    return texts, labels
