"""Everything about a study that can be settled, and refused, before any fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

from sensitune.core.errors import InputError
from sensitune.core.types import Params
from sensitune.data.checks import require_trainable
from sensitune.data.corpus import Corpus
from sensitune.models.choosing import choose_model
from sensitune.models.protocol import Learner, Material, Model
from sensitune.parallel.resources import usable_cores
from sensitune.stats.metrics import Metric
from sensitune.study.keys import digest, versions
from sensitune.study.outcomes import MOST_SCORES
from sensitune.study.plan import Fold
from sensitune.study.scoring import Scorings
from sensitune.study.sets import Sets
from sensitune.study.settings import Settings
from sensitune.study.space import fixed_params, list_candidates, space_of
from sensitune.study.splits import Splitter, folds_from

# "try" cross-validates one set of settings; "run" is "tune" and then "dataset".
Analysis: TypeAlias = Literal["run", "tune", "dataset", "try"]


@dataclass(frozen=True)
class Study:
    analysis: Analysis
    settings: Settings
    sets: Sets
    model: Model
    scorings: Scorings
    # One alone where nothing is searched.
    candidates: list[Params]
    # A scikit-learn splitter, or pairs of rows, in place of our folds.
    cv: Any = None

    @classmethod
    def prepare(
        cls, analysis: Analysis, settings: Settings, train: Corpus, test: Corpus | None, cv: Any = None
    ) -> Self:
        require_trainable(train)
        sets = Sets(train, test)
        sets.require_test_is_newer()
        # A splitter's row numbers refer to the data as given, so nothing is held out of it.
        if cv is None:
            sets = sets.with_test_set(settings.seed)
        model = choose_model(settings.model, sets.train)
        search = settings.hyperparameters
        if analysis in ("run", "tune"):
            candidates = list_candidates(model, space_of(model, search.space), search.n_iter, settings.seed)
        else:
            candidates = [fixed_params(model, search.space)]
        study = cls(analysis, settings, sets, model, Scorings.of(settings, sets), candidates, cv)
        study._require_probabilities(study.scorings.metric)
        if study.searches:
            _ = study.folds
        return study

    @property
    def searches(self) -> bool:
        return self.analysis != "dataset"

    @property
    def draws_curve(self) -> bool:
        return self.analysis in ("run", "dataset")

    @property
    def jobs(self) -> int:
        return self.settings.jobs or usable_cores()

    @property
    def keeps_scores(self) -> bool:
        cells = (len(self.sets.train) + len(self.sets.test or ())) * len(self.sets.labels[0])
        return self.scorings.reads_scores or cells <= MOST_SCORES

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter.of(self.sets.train_answers.truth, self.sets.train.times, self.settings.seed)

    @cached_property
    def folds(self) -> list[Fold]:
        if self.cv is None:
            return self.splitter.folds(self.settings.hyperparameters.folds)
        train = self.sets.train
        targets = self.sets.train_answers.truth.values
        return folds_from(self.cv, train.inputs, targets, train.groups)

    @cached_property
    def learner(self) -> Learner:
        sets, settings = self.sets, self.settings
        material = Material(
            sets.train,
            tuple(sets.labels[0]),
            sets.train_answers.truth.values,
            None if sets.test is None else sets.test.inputs,
            settings.seed,
            settings.balance_weights,
            settings.max_fields_in_parallel or self.jobs,
        )
        return self.model.bind(material)

    @cached_property
    def versions(self) -> dict[str, str]:
        return versions(built_in=self.model.built_in)

    @cached_property
    def key(self) -> str:
        """What all the study's fits depend on."""
        train, settings = self.sets.train, self.settings
        # The fingerprints leave out names and types, on which a custom model and the labels' order depend.
        types = getattr(train.inputs, "dtypes", {"": getattr(train.inputs, "dtype", None)})
        named = (
            [(str(name), str(kind)) for name, kind in types.items()]
            if hasattr(types, "items")
            else str(types)
        )
        shape = [train.layout.form, list(train.layout.columns.items()), named]
        data = [self.sets.fingerprints, train.task, shape, repr(list(self.sets.labels[0]))]
        training = [self.model.fingerprint(), settings.seed, settings.balance_weights]
        return digest(data, training, self.keeps_scores, self.versions)

    def _require_probabilities(self, metric: Metric) -> None:
        if metric.needs == "probabilities" and not all(map(self.model.gives_probabilities, self.candidates)):
            remedy = "--param solver=L2R_LR" if self.model.built_in else "a model with predict_proba"
            raise InputError(
                f"{metric.name} needs probabilities, which the {self.model.name} does not give with these "
                f"settings. Use {remedy}, or another metric."
            )
