"""One fit of a search, as the fit loop sees it."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

from sklearn import config_context, get_config

from sensitune.core.types import Params, Rows
from sensitune.models.estimator.settings import configured
from sensitune.models.estimator.stages import StagedFit, stage_keys
from sensitune.sklearn_search.sample import Sample
from sensitune.sklearn_search.scoring import Scoring
from sensitune.study.fit import FitAttempt, FitSpec, FitWork


@dataclass(frozen=True)
class Scored:
    test: Any
    train: Any
    seconds: float
    # What the estimator told the scorers about the held-out rows, by the method's name.
    responses: dict[str, Any]
    classes: Any


@dataclass(frozen=True)
class _Fit:
    staged: StagedFit
    kernel_columns: Rows | None


@dataclass(frozen=True)
class SearchLearner:
    estimator: Any
    sample: Sample
    fit_params: Params
    scoring: Scoring
    score_params: dict[str, Params]
    train_scores: bool
    # False when no two candidates have a stage in common, so that nothing is kept or copied.
    share: bool = False

    def fit(self, rows: Rows, params: Params, previous: _Fit | None) -> _Fit:
        estimator = configured(self.estimator, params)
        columns = rows if self.sample.check_kernel(estimator) else None
        staged = StagedFit(
            estimator,
            stage_keys(self.estimator, params) if self.share else [],
            rows,
            lambda: self.sample.inputs(rows, columns),
            self.sample.targets(rows),
            self.sample.cut(self.fit_params, rows),
            previous.staged if previous else None,
        )
        return _Fit(staged, columns)

    def observe(self, fit: _Fit, spec: FitSpec) -> Scored:
        assert spec.validation is not None
        started = time.perf_counter()
        test, responses = self._score(fit, spec.validation)
        seconds = time.perf_counter() - started
        train = self._score(fit, spec.rows)[0] if self.train_scores else None
        return Scored(test, train, seconds, responses, getattr(fit.staged.estimator, "classes_", None))

    def _score(self, fit: _Fit, rows: Rows) -> tuple[Any, dict[str, Any]]:
        def inputs() -> Any:
            return self.sample.inputs(rows, fit.kernel_columns)

        params = {name: self.sample.cut(each, rows) for name, each in self.score_params.items()}
        routed = get_config()["enable_metadata_routing"] and any(params.values())
        if self.scoring.transparent and not routed:
            try:
                return self.scoring.scores(
                    *fit.staged.last_stage(rows, inputs), self.sample.targets(rows), params
                )
            except Exception:
                # A stage that cannot transform these rows fails again below, as a failure of scoring.
                if self.scoring.error_score == "raise":
                    raise
        return self.scoring.scores(fit.staged.estimator, inputs(), self.sample.targets(rows), params)


@dataclass(frozen=True)
class Outcome:
    attempt: FitAttempt
    warnings: tuple[tuple[type[Warning], str], ...] = ()


@dataclass(frozen=True, eq=False)
class AsInCaller:
    """Runs a fit under the caller's scikit-learn configuration and warning filters, in whichever process."""

    work: FitWork
    config: dict[str, Any] = field(default_factory=get_config)
    filters: list[Any] = field(default_factory=lambda: list(warnings.filters))

    def __call__(self, spec: FitSpec, previous: Any) -> tuple[Outcome, Any]:
        with config_context(**self.config), warnings.catch_warnings(record=True) as caught:
            warnings.filters[:] = self.filters  # type: ignore[index]
            attempt, fit = self.work(spec, previous)
        distinct = dict.fromkeys((each.category, str(each.message)) for each in caught)
        return Outcome(attempt, tuple(distinct)), fit
