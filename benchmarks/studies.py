"""Whole `tune` and `dataset` processes of the linear family, beside the peers' bare scores.

By default it runs on the four text corpora.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from benchmarks.cases import TEXTS, Case, score_of
from benchmarks.processes import Measured, median_of, peer, print_header, print_row


def describe(measured: Measured) -> str:
    return f"{measured}, {score_of(measured):.4f}"


def main(names: list[str], module: str) -> None:
    ratios = defaultdict(list)
    print_header("corpus", "study", "sensitune", "peer", "ratio")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = Case.public(Path(folder), name)
            for command in ("tune", "dataset"):
                ours = median_of(case.run, command, "--family", "linear")
                theirs = median_of(peer, module, command, *case.split)
                ratios[command].append(ratio := theirs.seconds / ours.seconds)
                print_row(name, command, describe(ours), describe(theirs), f"{ratio:.1f}x")
    print()
    for command, found in {**ratios, "both": ratios["tune"] + ratios["dataset"]}.items():
        print(f"{command}: {geometric_mean(found):.1f}x in the geometric mean")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(TEXTS))
    parser.add_argument("--peer", choices=["scikit", "expert"], default="scikit", help="expert is for texts")
    options = parser.parse_args()
    main(options.corpora, options.peer)
