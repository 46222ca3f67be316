"""Whole `tune` and `dataset` processes of the linear family, beside the peers' bare scores.

Usage: python -m benchmarks.studies [CORPUS ...]. By default the four text corpora.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from benchmarks.cases import TEXTS, Case, score_of
from benchmarks.processes import Measured, median_of, peer, print_header, print_row


def describe(measured: Measured) -> str:
    return f"{measured}, {score_of(measured):.4f}"


def main(names: list[str]) -> None:
    ratios = defaultdict(list)
    print_header("corpus", "study", "sensitune", "scikit-learn", "ratio", "expert", "ratio")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = Case.public(Path(folder), name)
            for command in ("tune", "dataset"):
                ours = median_of(case.run, command, "--family", "linear")
                cells = [name, command, describe(ours)]
                for module in ("scikit", "expert") if name in TEXTS else ("scikit",):
                    theirs = median_of(peer, module, command, *case.split)
                    ratios[command, module].append(theirs.seconds / ours.seconds)
                    cells += [describe(theirs), f"{ratios[command, module][-1]:.1f}x"]
                print_row(*cells)
    print()
    for module in ("scikit", "expert"):
        ratios["both", module] = ratios["tune", module] + ratios["dataset", module]
    for (command, module), found in filter(lambda item: item[1], ratios.items()):
        print(f"{command} against {module}: {geometric_mean(found):.1f}x in the geometric mean")


if __name__ == "__main__":
    main(sys.argv[1:] or list(TEXTS))
