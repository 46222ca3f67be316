"""The commands on finished runs: `predict`, `report`, `compare` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from sensitune.cli import options as o
from sensitune.cli.output import console, emit, note, show
from sensitune.core.errors import InputError
from sensitune.core.summary import Finding

RunOrStep = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a step's folder in one.")]


def predict(
    run: RunOrStep,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A file, a folder, or - for standard input.")
    ],
    text: o.Text = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    trust: Annotated[bool, typer.Option("--trust", help="Load a custom model, which runs its code.")] = False,
) -> None:
    """Print a model's answers as JSON Lines, in the order of the input."""
    from sensitune.data.corpus import ReadOptions
    from sensitune.report.tables import csv_text
    from sensitune.storage.model_io import ModelFiles, SavedModel

    model = SavedModel.open(ModelFiles.read(run), trust=trust)
    findings: list[Finding] = []
    job = source, ReadOptions(text=text, sheet=sheet, encoding=encoding), findings
    for lines in map(csv_text, model.table_rows(*job)) if as_csv else model.json_lines(*job):
        emit(lines)
    for finding in findings:
        note(f"Warning: {finding['message']} {finding['remedy']}")


def report(
    context: typer.Context,
    run: o.Run,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, not over the run's report.")
    ] = None,
    as_json: o.AsJson = False,
    metric: o.Metric = None,
    positive: o.Positive = None,
    confidence: o.Confidence = None,
    bootstrap_iterations: o.BootstrapIterations = None,
    bootstrap_ratio: o.BootstrapRatio = None,
    examples: o.Examples = None,
    add: o.Add = None,
    target: o.Target = None,
    label_cost: o.LabelCost = None,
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
