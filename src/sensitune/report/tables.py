"""Builds tables for programs and spreadsheets: flat rows with every digit, and the CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sensitune.core.summary import (
    CandidateSummary,
    CurveSummary,
    Estimate,
    ExperimentScore,
    FieldSummary,
    Step,
    Summary,
)
from sensitune.report.queries import param_names

type Row = dict[str, Any]

# What a spreadsheet would run. A signed number is harmless, and has to stay a number.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?!(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z))")
_BLOCK = 500


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Return RFC 4180 text, to be written without newline translation. Formula-like text gets a `'`."""
    text = io.StringIO()
    writer = csv.writer(text)
    remaining = iter(rows)
    while block := list(islice(remaining, _BLOCK)):
        # Labels repeat and formulas are rare, so most blocks are written as they are.
        texts = {cell for row in block for cell in row if isinstance(cell, str)}
        if any(map(_FORMULA.match, texts)):
            block = [[_as_text(cell) for cell in row] for row in block]
        writer.writerows(block)
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def candidate_rows(summary: Summary | FieldSummary) -> list[Row]:
    """Return a row per candidate, in the order of the search. A param's column is `param_<name>`."""
    search = summary.get("hyperparameters")
    if search is None:
        return []
    names = param_names(search)
    return [
        {
            "candidate": number,
            **{f"param_{name}": candidate["params"].get(name) for name in names},
            **_scores(candidate),
            "rank": candidate["rank"],
            "tied_with_best": candidate["tied_with_best"],
            "converged": candidate["converged"],
            "error": candidate["error"],
            **({"state": candidate["state"], "folds": candidate["folds"]} if "state" in candidate else {}),
        }
        for number, candidate in enumerate(search["candidates"], 1)
    ]


def step_rows(summary: Summary | FieldSummary) -> list[Row]:
    """Return a row per step of the learning curve, from the full set down."""
    return _mean_rows(summary["dataset"]["steps"], "step") if "dataset" in summary else []


def csv_files(summary: Summary) -> dict[str, str]:
    """Return the text of each bootstrapping file, by its path in the run folder."""
    parts: dict[str, Summary | FieldSummary] = {"": summary}
    for number, (name, field) in enumerate(summary.get("fields", {}).items(), 1):
        parts[f"fields/{number:02}_{_file_name(name)}/"] = field
    tables: dict[str, list[Row]] = {}
    for folder, part in parts.items():
        for name, rows in _search_tables(candidate_rows(part)):
            tables[f"hyperparameters/bootstrapping/{folder}{name}.csv"] = rows
        if "dataset" in part:
            for name, rows in _curve_tables(part["dataset"]):
                tables[f"dataset/bootstrapping/{folder}{name}.csv"] = rows
    return {
        path: csv_text([list(rows[0]), *(list(row.values()) for row in rows)])
        for path, rows in tables.items()
        if rows
    }


def _file_name(field: str) -> str:
    return re.sub(r"[^\w-]+", "_", field)[:40]


def _search_tables(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    yield "aggregated", rows
    for row in rows:
        yield f"candidate_{row['candidate']:03}", [row]


def _curve_tables(curve: CurveSummary) -> Iterator[tuple[str, list[Row]]]:
    for folder, kind, steps in (("", "step", curve["steps"]), ("ladder/", "rung", curve["ladder"])):
        yield f"{folder}aggregated", _mean_rows(steps, kind)
        for index, step in enumerate(steps):
            for trained in step["experiments"]:
                row = {"experiment": trained["experiment"], kind: index, "size": trained["size"]}
                yield (
                    f"{folder}experiment_{trained['experiment']}_{kind}_{index:02}",
                    [row | _scores(trained)],
                )


def _mean_rows(steps: Sequence[Step], kind: str) -> list[Row]:
    return [
        {kind: index, "size": step["size"], **_scores(step), **_columns("change", step["change"])}
        for index, step in enumerate(steps)
    ]


def _scores(scored: CandidateSummary | Step | ExperimentScore) -> Row:
    low, high = scored["batch_range"] or (None, None)
    batch = {"batch_range_low": low, "batch_range_high": high}
    return {**_columns("score", scored["score"]), "train_score": scored["train_score"], **batch}


def _columns(name: str, estimate: Estimate) -> Row:
    return {name: estimate["value"], f"{name}_low": estimate["low"], f"{name}_high": estimate["high"]}
