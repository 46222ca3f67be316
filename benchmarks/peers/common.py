"""What the peers share: the data, the features, and the default study's grid and sizes."""

import re

import numpy as np
import pandas as pd

COSTS = [2.0**power for power in range(-3, 6)]
EXPERIMENTS = 5
JOBS = 2
HAN = "\u3400-\u9fff"


def read(path, label=None):
    """The inputs and answers of a file that `sensitune export` wrote, or of one with the same columns."""
    frame = pd.read_json(path, lines=True, dtype=False, convert_dates=False).drop(
        columns="id", errors="ignore"
    )
    answers = frame.pop(next(name for name in (label, "label", frame.columns[-1]) if name in frame))
    inputs = frame
    return inputs.iloc[:, 0].to_numpy(object) if inputs.shape[1] == 1 else inputs, np.array(
        answers.tolist(), object if isinstance(answers[0], list) else None
    )


def ngram_settings(texts):
    """Word 1-2-grams. Chinese has no spaces, so there each character is a word."""
    if any(re.search(f"[{HAN}]", text) for text in texts[:100]):
        return {"ngram_range": (1, 2), "token_pattern": rf"[{HAN}]|[^\W{HAN}]{{2,}}"}
    return {"ngram_range": (1, 2)}


def step_sizes(documents):
    return sorted({round(documents * (1 - step / 100)) for step in range(11)})


def orderings(documents):
    return [np.random.default_rng(seed).permutation(documents) for seed in range(EXPERIMENTS)]
