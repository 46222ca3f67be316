"""The commands that read files and fit nothing: `check` and `curve`."""

from pathlib import Path
from typing import Annotated

import typer

from sensitune.cli import options as o
from sensitune.cli.output import console, emit, show


def check(
    context: typer.Context,
    train: o.Train,
    test: o.Test = None,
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
) -> None:
    """Show what was read, and what is wrong with it."""
    from sensitune.api.checking import check_files
    from sensitune.api.publishing import summary_text
    from sensitune.report.terminal import print_findings

    reading = o.given(context, "train", "test", "config", "as_json")
    checked = check_files(train, test=test, config=config, **reading)
    if as_json:
        emit(summary_text(checked))
        return
    data = checked["data"]
    labels = f", {len(data['labels']):,} labels" if data["labels"] else ""
    tested = f" and {data['test']:,} test rows" if data["test"] else ""
    typer.echo(f"Read {data['train']:,} training rows{tested}: {checked['task']}{labels}.")
    print_findings(checked["findings"], console())


def curve(
    context: typer.Context,
    predictions: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Columns size, label and prediction; id and experiment too."),
    ],
    out: o.Out = None,
    as_json: o.AsJson = False,
    label: o.Label = None,
    task: o.Task = None,
    text: o.Text = None,
    group: o.Group = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    metric: o.Metric = None,
    positive: o.Positive = None,
    confidence: o.Confidence = None,
    add: o.Add = None,
    target: o.Target = None,
    label_cost: o.LabelCost = None,
    worthwhile: o.Worthwhile = None,
    examples: o.Examples = None,
    seed: o.Seed = None,
) -> None:
    """Would more data help a model trained elsewhere? Reads its test predictions at a few training sizes."""
    from sensitune.api.external_predictions import curve_from_predictions
    from sensitune.storage.fit_cache import digest

    result = curve_from_predictions(predictions, **o.given(context, "predictions", "out", "as_json"))
    folder = out or Path(f"sensitune-curve-{digest(result.summary['data']['fingerprints'])[:6]}")
    show(result.summary, result.save(folder), as_json=as_json)
