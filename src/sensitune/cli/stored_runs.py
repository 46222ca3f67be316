"""The commands on finished runs: `predict`, `report`, `compare`, `export`, `finalize` and `gate`."""

from pathlib import Path
from typing import Annotated

import typer

from sensitune.cli import options as o
from sensitune.cli.output import console, emit, note, show
from sensitune.core.errors import InputError
from sensitune.core.summary import Finding

RunOrStep = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a step's folder in one.")]
Trust = Annotated[bool, typer.Option("--trust", help="Load a custom model, which runs its code.")]
# What `gate` prints for each status, and its exit code.
GATE_OUTCOMES = {"passed": ("Passed.", 0), "failed": ("Failed.", 3), "undecided": ("Cannot be judged.", 2)}


def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN_OR_MODEL", help="A run, a step or a model's folder.")],
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A file, a folder, or - for standard input.")
    ],
    text: o.Text = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    proba: Annotated[bool, typer.Option("--proba", help="Add calibrated probabilities.")] = False,
    top: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Add those of the K likeliest labels only.")
    ] = None,
    trust: Trust = False,
) -> None:
    """Print a model's answers as JSON Lines, in the order of the input."""
    from sensitune.data.corpus import ReadOptions
    from sensitune.report.tables import csv_text
    from sensitune.storage.model_io import SavedModel
    from sensitune.storage.ranked_labels import RankedLabels
    from sensitune.study.step_models import read_model

    files = read_model(run)
    model: SavedModel | RankedLabels
    if proba or top:
        from sensitune.study.probabilities import with_calibration

        model = RankedLabels(SavedModel.open(with_calibration(files), trust=trust), top)
    else:
        model = SavedModel.open(files, trust=trust)
    findings: list[Finding] = []
    job = source, ReadOptions(text=text, sheet=sheet, encoding=encoding), findings
    for lines in map(csv_text, model.table_rows(*job)) if as_csv else model.json_lines(*job):
        emit(lines)
    for finding in findings:
        note(f"Warning: {finding['message']} {finding['remedy']}")


def report(
    context: typer.Context,
    run: o.Run,
    out: o.ReportFolder = None,
    as_json: o.AsJson = False,
    metric: o.Metric = None,
    positive: o.Positive = None,
    confidence: o.Confidence = None,
    precision: o.Precision = None,
    bootstrap_iterations: o.BootstrapIterations = None,
    bootstrap_ratio: o.BootstrapRatio = None,
    examples: o.Examples = None,
    add: o.Add = None,
    target: o.Target = None,
    label_cost: o.LabelCost = None,
    currency: o.Currency = None,
    worthwhile: o.Worthwhile = None,
) -> None:
    """Recompute a run's answers with another metric, confidence or question. Fits nothing."""
    from sensitune.api.stored_runs import recompute

    result = recompute(run, out=out, **o.given(context, "run", "out", "as_json"))
    show(result.summary, out or run, as_json=as_json)


def compare(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders; the first is the baseline.")
    ],
    as_json: o.AsJson = False,
    metric: o.Metric = None,
    confidence: o.Confidence = None,
) -> None:
    """List runs with what differed, and paired intervals on the differences of their test scores."""
    from sensitune.api import stored_runs
    from sensitune.api.publishing import summary_text
    from sensitune.report.terminal import print_comparison

    comparison = stored_runs.compare(*runs, metric=metric, confidence=confidence)
    if as_json:
        emit(summary_text(comparison))
    else:
        print_comparison(comparison, console())


def export(
    run: RunOrStep,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .jsonl, .csv or .parquet file.")],
    test: Annotated[bool, typer.Option("--test", help="Write the run's test set instead.")] = False,
) -> None:
    """Write a step's reduced training set as a file that sensitune can train on."""
    from sensitune.data.export import write_corpus
    from sensitune.storage.snapshot import stored_test_set, stored_training_set

    if file.exists():
        raise InputError(f"{file} exists, and was left alone. Choose a new name.")
    corpus = stored_test_set(run) if test else stored_training_set(run)
    label = write_corpus(corpus, file).label
    note(f"Wrote {len(corpus):,} rows to {file}" + (f', with the label in "{label}".' if label else "."))


def finalize(
    run: o.Run,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder for the model.")],
    model: o.Model = None,
    trust: Trust = False,
    jobs: o.Jobs = None,
) -> None:
    """Train a run's winner on all its labels, test set included, and write it as a folder to ship."""
    import json

    from rich.filesize import decimal

    from sensitune.api.finalize import finalize as write_model
    from sensitune.models.registry import CUSTOM
    from sensitune.report.wording import NumberFormat, metric_name
    from sensitune.storage.model_io import DESCRIPTION_FILE

    folder = write_model(run, out, model=model, trust=trust, jobs=jobs, progress=True)
    about = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    measured, size = about["measured"], sum(file.stat().st_size for file in folder.iterdir())
    score = NumberFormat.for_score(measured["score"]).estimate(measured["score"])
    note(f"Wrote {folder} ({decimal(size)}), trained on all {about['trained_on']:,} labelled rows.")
    note(f"Expect {metric_name(measured['metric'])} {score}. That was measured on {measured['on']}.")
    if about["family"] == CUSTOM:
        note(
            "Your model is stored as a pickle, with all that it remembers. Nearest neighbours and kernel "
            "models such as SVC keep training rows, and vectorisers keep words."
        )


def gate(
    run: o.Run,
    least: Annotated[
        float | None, typer.Option("--min", metavar="SCORE", help="The worst acceptable test score.")
    ] = None,
    no_worse_than: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A run with the same test set.")
    ] = None,
    as_json: o.AsJson = False,
    metric: o.Metric = None,
    confidence: o.Confidence = None,
) -> None:
    """Judge a run for CI. Exits with 0 if it passed, 3 if it failed, and 2 if it cannot be judged."""
    from sensitune.api.gate import gate as judge
    from sensitune.api.publishing import summary_text
    from sensitune.report.wording import plain

    verdict = judge(run, min=least, no_worse_than=no_worse_than, metric=metric, confidence=confidence)
    lines = (
        f"{GATE_OUTCOMES[check['status']][0]} {plain(check['message'])}\n" for check in verdict["checks"]
    )
    emit(summary_text(verdict) if as_json else "".join(lines))
    raise typer.Exit(GATE_OUTCOMES[verdict["status"]][1])
