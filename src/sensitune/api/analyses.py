"""The analyses as Python functions."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np

from sensitune.api.publishing import progress_bar, publish_run
from sensitune.api.result import Result, require_nothing_dropped
from sensitune.core.errors import InputError
from sensitune.core.types import TaskType
from sensitune.data.arrays import corpus_from_arrays, row_count
from sensitune.data.corpus import Corpus, ReadOptions
from sensitune.models.registry import load_own_model
from sensitune.storage.run_dir import claim
from sensitune.storage.snapshot import Snapshot
from sensitune.study.config import Config, read_config
from sensitune.study.run import run_study
from sensitune.study.splits import among_labelled
from sensitune.study.study import Analysis, Study
from sensitune.study.summary import summarise
from sensitune.tasks import TASKS

ABOUT_ROWS = ("groups", "times", "sample_weight")


def dataset_sensitivity(
    model: Any,
    X: Any,
    y: Any,
    *,
    X_test: Any = None,
    y_test: Any = None,
    groups: Any = None,
    params: dict[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Would more labelled data help? Trains on nested subsets, and scores each on one test set.

    Args:
        model: None for the built-in model, any scikit-learn estimator, or an extractor.
        X, y: Texts, a data frame, an array or a sparse matrix, and the answer for each row.
        X_test, y_test: The test set. Without it, a stratified fifth of the data is held out.
        groups: Rows of one group stay on one side of every split.
        params: The hyperparameters to train with.
        out: A run folder to write, or to resume. Without it, see `Result.save`.
        progress: Show a progress bar.
        **settings: Any setting by its name, such as `experiments`, `steps`, `metric` or `seed`; `config`,
            a TOML file of them; `sample_weight` and `times`; and for the test set `groups_test`,
            `sample_weight_test` and `times_test`. For your own estimator, `fit_params` are keywords of its
            `fit`, and `early_stopping` is a number of rounds.
    """
    space = None if params is None else {name: [value] for name, value in params.items()}
    given = {**settings, "model": model, "space": space, "groups": groups}
    return _from_arrays("dataset", (X, y), (X_test, y_test), given, out, progress)


def hyperparameter_sensitivity(
    model: Any,
    X: Any,
    y: Any,
    *,
    space: Any = None,
    n_iter: int | None = None,
    X_test: Any = None,
    y_test: Any = None,
    groups: Any = None,
    cv: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Which settings are best, and which matter? Cross-validates every candidate on the same folds.

    Args:
        space: Each setting's values, or a list of such dictionaries. Built-in models have a default.
        n_iter: Draw this many different candidates at random. Values may then be SciPy distributions.
            For an adaptive search, give the setting `max_fits` instead.
        cv: A number of folds, a scikit-learn splitter, or pairs of row numbers. With the last two, nothing
            is held out for testing.

    The other arguments are those of `dataset_sensitivity`.
    """
    given = {**settings, "model": model, "space": space, "n_iter": n_iter, "groups": groups}
    if isinstance(cv, int):
        given["folds"], cv = cv, None
    return _from_arrays("tune", (X, y), (X_test, y_test), given, out, progress, cv)


def analyse(
    train: str | Path | Sequence[str | Path],
    *,
    test: str | Path | None = None,
    after: str | Path | Result | None = None,
    analysis: Analysis = "run",
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Run the command `run`, `tune`, `dataset` or `try` on files. Settings are named as in the TOML.

    With `after`, a finished run, this is its next labelling round. `train` is then one or more files with
    new or corrected labels, or a file with all the labels, and the run's settings carry over.
    """
    return execute(study_of_files(analysis, train, test, make_config(settings), after), out, progress)


def make_config(options: dict[str, Any]) -> Config:
    """Validate keyword options, on top of those in the TOML file that `config` names."""
    keywords = {name: value for name, value in options.items() if name != "config"}
    return Config.from_layers(read_config(options.get("config")), keywords)


def read_files(train: str | Path, test: str | Path | None, config: Config) -> tuple[Corpus, Corpus | None]:
    # Imported here, so that an analysis of arrays does not wait for the readers of files.
    from sensitune.data.reading import apply_split, read_corpus, read_test

    corpus = read_corpus(Path(train), options := _read_options(config))
    return apply_split(corpus, None if test is None else read_test(Path(test), corpus, options))


def _read_options(config: Config) -> ReadOptions:
    given: Any = {field.name: getattr(config, field.name) for field in fields(ReadOptions)}
    return ReadOptions(**given | {name: tuple(own) for name, own in given.items() if isinstance(own, list)})


def study_of_files(
    analysis: Analysis,
    train: str | Path | Sequence[str | Path],
    test: str | Path | None,
    config: Config,
    after: str | Path | Result | None = None,
) -> Study:
    if analysis not in (known := get_args(Analysis.__value__)):
        raise InputError(f"analysis cannot be {analysis!r}. Choose one of: {', '.join(known)}.")
    paths = [Path(path) for path in ([train] if isinstance(train, str | os.PathLike) else train)]
    if not paths or (len(paths) > 1 and after is None):
        raise InputError(
            f"{len(paths)} files were given to learn from. Give one, or a folder of them. A test set goes "
            "after --test, and several files of new labels need --after."
        )
    if after is None:
        return Study.prepare(analysis, config, *read_files(paths[0], test, config))
    from sensitune.study.round_settings import carried_over
    from sensitune.study.rounds import next_round

    run = after.snapshot() if isinstance(after, Result) else Snapshot.open(Path(after))
    run.require_final()
    run.fits.read_only = True
    anew, config = config, carried_over(run, config, analysis)
    options = _read_options(config), _read_options(anew)
    corpus, tested, previous = next_round(run, paths, None if test is None else Path(test), *options)
    return Study.prepare(analysis, config, corpus, tested, previous=previous)


def execute(study: Study, out: str | Path | None, progress: bool) -> Result:
    """Run a prepared study, summarise it and publish it. Every command and function comes through here.

    Without `out` the fits live in a temporary folder, for as long as the result does.
    """
    data, previous = study.data, study.previous
    if previous and out is not None and Path(out).resolve().is_relative_to(previous.run.folder.resolve()):
        raise InputError(
            f"A round leaves the run before it as it is. Choose an --out outside {previous.run.folder}."
        )
    if study.config.model is not None and (out is None or not Path(out).exists()):
        # A model that cannot take this data says so before a folder is made for it.
        _ = study.plans[-1].work
    scratch = _Scratch() if out is None else None
    findings = study.findings()
    with (
        progress_bar(progress) as bar,
        claim(scratch.path if scratch else out or "", data.read_fingerprints, lock=not scratch) as folder,
    ):
        require_nothing_dropped(folder, study.searches, study.draws_curve)
        if previous:
            previous.run.copy_prepared(folder)
        run, best_params = run_study(study, folder, findings, bar)
        if previous:
            from sensitune.labelling.previous_round import previous_record

            run.manifest["previous"] = previous_record(study, previous, bar)
        summary = summarise(run, study.scoring)
        if study.config.dataset.budget:
            from sensitune.labelling.plan import add_plan

            add_plan(summary, run, study.scoring, jobs=study.config.jobs, progress=bar)
        if scratch:
            run.write_data(folder)
        else:
            publish_run(folder, run, summary)
    return Result(summary, run, run.model_files(), trust=True, best_params=best_params, scratch=scratch)


class _Scratch:
    """A temporary folder that is removed, without a warning, when nothing refers to it any more."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sensitune-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def _from_arrays(
    analysis: Analysis,
    train: tuple[Any, Any],
    test: tuple[Any, Any],
    given: dict[str, Any],
    out: str | Path | None,
    progress: bool,
    cv: Any = None,
) -> Result:
    of_train, of_test = ([given.pop(name + ending, None) for name in ABOUT_ROWS] for ending in ("", "_test"))
    config = make_config(given)
    if (test[0] is None) != (test[1] is None):
        raise InputError(
            "X_test and y_test go together. Give both, or neither to hold out a fifth of the data."
        )
    for name, keyword in {"group": "groups", "time": "times", "label": "y", "text": "X"}.items():
        if getattr(config, name) is not None:
            raise InputError(f"{name} names a column of a file. Here, give the column's values as {keyword}.")
    if config.ignore:
        raise InputError("ignore names columns of a file. Here, drop them from X.")
    model = load_own_model(config.model)

    def corpus(rows: tuple[Any, Any], about: list[Any], like: Corpus | None) -> Corpus:
        groups, times, weights = about
        task = like.task if like else config.task or task_of(model, rows[1])
        raw = model is not None and not (task and TASKS[task].has_spans)
        return corpus_from_arrays(
            *rows,
            groups=groups,
            times=times,
            weights=weights,
            task=task,
            like=like,
            raw=raw,
            options=_read_options(config),
        )

    training = corpus(train, of_train, None)
    testing = None if test[0] is None else corpus(test, of_test, training)
    given_rows = row_count(train[0]) or row_count(train[1]) or int(training.ids[-1])
    if config.fit_params:
        from sensitune.models.estimator.fit_params import mark_row_values

        config = config.model_copy(update={"fit_params": mark_row_values(config.fit_params, given_rows)})
    cv = among_labelled(cv, training.ids - 1, given_rows)
    return execute(Study.prepare(analysis, config, training, testing, cv, may_run_inline=True), out, progress)


def task_of(model: Any, targets: Any) -> TaskType | None:
    """Return the task that a user's estimator implies: a regressor's whole numbers are not classes."""
    is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    kind = model.__sklearn_tags__().estimator_type if is_estimator else None
    if kind == "classifier":
        # Lists of labels are left for the reader to judge.
        values = np.asarray(targets, dtype=object)
        single = values.ndim > 0 and 0 < values.size == len(values) and np.isscalar(values.flat[0])
        return "classification" if single else None
    return "regression" if kind == "regressor" else None
