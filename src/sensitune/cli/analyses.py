"""The commands that fit: `run`, `tune`, `dataset`, `try` and `demo`."""

import math
import re
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import typer

from sensitune.cli import options as o
from sensitune.cli.output import emit, note, show
from sensitune.core.errors import InputError

if TYPE_CHECKING:
    from sensitune.study.config import Config
    from sensitune.study.study import Study

PURPOSES = {
    "run": "Tune a model, then measure whether more data would help it.",
    "dataset": "Would more labelled data help?",
    "tune": "Which settings are best, and which matter? A grid, random or adaptive search.",
    "try": "Score one set of settings under a --name and --note, to `compare` with others.",
}
NOT_SETTINGS = ("train", "test", "after", "out", "config", "as_json", "param", "dry_run")


def analyse(
    context: typer.Context,
    train: o.TrainFiles,
    test: o.Test = None,
    after: o.After = None,
    out: o.Out = None,
    config: o.Config = None,
    as_json: o.AsJson = False,
    label: o.Label = None,
    text: o.Text = None,
    task: o.Task = None,
    group: o.Group = None,
    time: o.Time = None,
    ignore: o.Ignore = None,
    category: o.Category = None,
    number: o.Number = None,
    label_names: o.LabelNames = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    model: o.Model = None,
    family: o.Family = None,
    encoder: o.Encoder = None,
    param: o.Param = None,
    search: o.Search = None,
    n_iter: o.NIter = None,
    max_fits: o.MaxFits = None,
    folds: o.Folds = None,
    balance_weights: o.BalanceWeights = None,
    early_stopping: o.EarlyStopping = None,
    experiments: o.Experiments = None,
    steps: o.Steps = None,
    analysis_ratio: o.AnalysisRatio = None,
    add: o.Add = None,
    target: o.Target = None,
    label_cost: o.LabelCost = None,
    budget: o.Budget = None,
    currency: o.Currency = None,
    worthwhile: o.Worthwhile = None,
    metric: o.Metric = None,
    positive: o.Positive = None,
    confidence: o.Confidence = None,
    precision: o.Precision = None,
    bootstrap_iterations: o.BootstrapIterations = None,
    bootstrap_ratio: o.BootstrapRatio = None,
    examples: o.Examples = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    max_fields_in_parallel: o.MaxFields = None,
    cluster: o.Cluster = None,
    time_budget: o.TimeBudget = None,
    fit_timeout: o.FitTimeout = None,
    keep_models: o.KeepModels = None,
    name: o.Name = None,
    note: o.Note = None,
    dry_run: o.DryRun = False,
) -> None:
    # This one function is each command in `PURPOSES`. The settings are read from `context`, by name.
    options = _config(config, o.given(context, *NOT_SETTINGS), param or [])
    from sensitune.api.analyses import study_of_files

    study = study_of_files(cast(Any, context.info_name), train, test, options, after)
    if dry_run:
        _print_estimate(study, as_json)
    else:
        _execute(study, out or _default_folder(study, train[0]), as_json)


def demo(out: o.Out = None, as_json: o.AsJson = False, jobs: o.Jobs = None) -> None:
    """Run both analyses on synthetic support tickets. Needs no download."""
    from sensitune.data.arrays import corpus_from_arrays
    from sensitune.study.study import Study
    from sensitune.synthetic import tickets

    corpus = replace(corpus_from_arrays(*tickets(2500)), source="synthetic support tickets")
    note(f"Generated {len(corpus):,} synthetic support tickets.")
    offline = {"jobs": jobs, "family": ["linear", "characters"]}
    study = Study.prepare("run", _config(None, offline, []), corpus, None)
    _execute(study, out or Path("sensitune-demo"), as_json)


def _config(file: Path | None, given: dict[str, Any], params: list[str]) -> Config:
    """Validate the options. Each `--param` replaces that param's values in the file's space."""
    from sensitune.study.config import Config, read_config

    stored = read_config(file)
    config = Config.from_layers(stored, given)
    if not params:
        return config
    from sensitune.study.notation import parse_param
    from sensitune.study.space import read_space

    named = dict(map(parse_param, params))
    if len(named) < len(params):
        raise InputError("--param names a setting twice. Give its values together, as in --param cost=1,2.")
    grids = read_space(config.hyperparameters.space or {})
    return Config.from_layers(stored, given, {"space": [{**grid, **named} for grid in grids]})


def _default_folder(study: Study, train: Path) -> Path:
    """Name a folder so that the same command finds it again, and other data gets another."""
    from sensitune.storage.fit_cache import digest

    name = study.config.name
    marks: list[Any] = [study.data.read_fingerprints, study.config.model, name]
    marks += study.config.family or ()
    if study.analysis == "try" and name is None:
        marks.append(study.plans[0].first_round[0].candidate.key)
    title = re.sub(r"\W+", "-", name or train.resolve().stem)[:40].strip("-")
    return Path(f"sensitune-{study.analysis}-{title}-{digest(*marks)[:6]}")


def _execute(study: Study, out: Path, as_json: bool) -> None:
    from sensitune.api.analyses import execute

    for finding in study.data.findings():
        if finding["severity"] == "info":
            note(finding["message"])
    summary = execute(study, out, progress=True).summary
    if reused := summary["fits"]["reused"]:
        note(f"Reused {reused:,} finished fits, and ran {summary['fits']['run']:,}.")
    show(summary, out, as_json=as_json)


def _print_estimate(study: Study, as_json: bool) -> None:
    from rich.filesize import decimal

    from sensitune.api.publishing import summary_text
    from sensitune.study.dry_run import estimate_study

    cost = estimate_study(study)
    if as_json:
        emit(summary_text(asdict(cost)))
        return
    typer.echo(
        f"{cost.fits:,} fits, {cost.workers} at a time.\n"
        f"Time: about {timedelta(seconds=math.ceil(cost.seconds))} (h:mm:ss), judged from trial fits.\n"
        f"Disk: about {decimal(cost.disk_bytes)}. Nothing was written."
    )
