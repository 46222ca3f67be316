"""The commands of a labelling round: `plan`, `select` and `review`."""

from pathlib import Path
from typing import Annotated

import typer

from sensitune.cli import options as o
from sensitune.cli.output import console, emit, note

Count = Annotated[int, typer.Option(metavar="N", help="How many rows to write.")]
NewFile = Annotated[
    Path,
    typer.Option(
        metavar="FILE", help="A new .csv, .xlsx, .jsonl or .parquet file, or .json for Label Studio."
    ),
]


def plan(
    run: o.Run,
    budget: o.Budget = None,
    label_cost: o.LabelCost = None,
    currency: o.Currency = None,
    target: o.Target = None,
    worthwhile: o.Worthwhile = None,
    metric: o.Metric = None,
    out: o.ReportFolder = None,
    as_json: o.AsJson = False,
    jobs: o.Jobs = None,
) -> None:
    """Rank the ways to a better model by their gain for a budget, and recommend one."""
    from sensitune.api import stored_runs
    from sensitune.api.publishing import summary_text
    from sensitune.report.terminal import print_plan
    from sensitune.storage.run_dir import REPORT_FILE

    summary = stored_runs.plan(
        run,
        budget=budget,
        label_cost=label_cost,
        currency=currency,
        target=target,
        worthwhile=worthwhile,
        metric=metric,
        out=out,
        jobs=jobs,
        progress=True,
    ).summary
    if as_json:
        emit(summary_text(summary))
    else:
        print_plan(summary, console())
    note(f"Report: {(out or run) / REPORT_FILE}")


def select(
    run: o.Run,
    pool: Annotated[
        Path, typer.Argument(metavar="POOL", help="Unlabelled documents, or a file in which some rows are.")
    ],
    count: Count,
    out: NewFile,
    test_share: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share drawn at random for testing.", show_default="0.2"),
    ] = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="model, random, or auto: the model unless it cannot beat chance."),
    ] = "auto",
    seed: o.Seed = None,
    text: o.Text = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    jobs: o.Jobs = None,
    trust: Annotated[bool, typer.Option("--trust", help="Load a custom model, which runs its code.")] = False,
) -> None:
    """Write the documents that are most worth labelling next, best first."""
    from sensitune.api import selection

    batch = selection.select(
        run,
        pool,
        count=count,
        out=out,
        test_share=test_share,
        method=method,
        seed=seed,
        text=text,
        sheet=sheet,
        encoding=encoding,
        trust=trust,
        jobs=jobs,
        progress=True,
    )
    emit(f"{batch.message}\n")
    for finding in batch.findings:
        note(f"Warning: {finding['message']} {finding['remedy']}")
    note(f"Wrote {len(batch):,} rows to {out}.")


def review(
    run: o.Run,
    count: Count,
    out: NewFile,
    test: Annotated[
        bool, typer.Option("--test", help="Write a random sample of the test set instead.")
    ] = False,
    jobs: o.Jobs = None,
) -> None:
    """Write the training rows whose labels are most likely to be wrong, with a suggestion for each."""
    from sensitune.api.review import review as find

    found = find(run, count=count, out=out, test=test, jobs=jobs, progress=True)
    emit(f"{found.message}\n")
    note(f"Wrote {len(found):,} rows to {out}.")
