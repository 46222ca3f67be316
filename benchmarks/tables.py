"""The default `tune` on five tables, beside FLAML with a multiple of its time on the same cores.

Our time is that of the whole process. FLAML's budget is for its search alone.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.cases import Case, score_of
from benchmarks.processes import peer, print_header, print_row

TABLES = ["adult", "bank_marketing", "california_housing", "wine_quality", "abalone"]


def main(names: list[str], factor: float) -> None:
    print_header("table", "metric", "family", "sensitune", "time", "FLAML", "time")
    scores = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = Case.public(Path(folder), name)
            ours = case.run("tune")
            summary = json.loads(ours.output)
            label = filter(None, [summary["settings"].get("label")])
            theirs = peer("automl", summary["task"], factor * ours.seconds, *case.split, *label)
        family = next(family["name"] for family in summary["families"] if family["chosen"])
        scores.append([score_of(ours), score_of(theirs)])
        cells = [(f"{score_of(run):.4f}", f"{run.seconds:.1f} s") for run in (ours, theirs)]
        print_row(name, summary["metric"], family, *cells[0], *cells[1])
    ours, theirs = (f"{fmean(column):.4f}" for column in zip(*scores, strict=True))
    print_row("mean", "", "", ours, "", theirs, "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--factor", type=float, default=3, help="FLAML's time over ours")
    options = parser.parse_args()
    main(options.tables, options.factor)
