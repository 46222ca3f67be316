"""Rebuilds the study of a finished run, so that its chosen model can be trained again."""

from typing import Any

from sensitune.core.types import Params
from sensitune.data.corpus import Corpus
from sensitune.models.registry import CUSTOM
from sensitune.storage.snapshot import Snapshot
from sensitune.study.config import SECTIONS, BootstrapConfig, Config
from sensitune.study.families import ENCODER_FAMILY
from sensitune.study.scoring import has_own_metric, resolve_scoring
from sensitune.study.study import Analysis, Study
from sensitune.tasks.data_split import DataSplit

# The options that bear on training, beside the family and its params.
_CARRIED_OVER = ("seed", "balance_weights", "early_stopping", "fit_params")


def stored_study(run: Snapshot, corpus: Corpus | None = None, **changes: Any) -> Study:
    """Return a study of the run's chosen family and params alone, with `changes` to its config.

    It has the run's data and scoring or, given a `corpus`, cross-validates that with no test set.
    """
    training = training_options(run, run.require_final()["params"])
    # The run's metric may not suit another corpus, which can have more labels.
    scoring, data = (_scoring_options(run), run.data) if corpus is None else ({}, DataSplit(corpus, None))
    config = Config.from_layers(scoring, training, changes)
    analysis: Analysis = "dataset" if corpus is None else "try"
    return Study(analysis, config, data, resolve_scoring(config, data.train_gold.truth))


def training_options(run: Snapshot, params: Params) -> dict[str, Any]:
    """Return the options that train the run's chosen family as the run did, with these params."""
    stored, name = run.manifest["config"], run.chosen["name"]
    return {
        **{option: stored.get(option) for option in _CARRIED_OVER},
        "family": None if name == CUSTOM else name,
        "encoder": stored.get("encoder") if name == ENCODER_FAMILY else None,
        "space": {param: [value] for param, value in params.items()},
        "folds": stored["hyperparameters"].get("folds"),
    }


def _scoring_options(run: Snapshot) -> dict[str, Any]:
    """A metric function of the user's gives way to the task's usual metric, since a run holds no code."""
    stored = run.manifest["config"]
    return {
        "metric": None if has_own_metric(run) else stored.get("metric"),
        "positive": stored.get("positive"),
        "confidence": stored.get("confidence"),
        **{
            title: {
                name: value for name, value in stored[title].items() if name in BootstrapConfig.model_fields
            }
            for title in SECTIONS
        },
    }
