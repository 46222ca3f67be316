"""Print the tables of docs/methods.md. A rate outside its wanted range is marked with "!"."""

import argparse

from benchmarks.calibration import curves, families, intervals, noise, races, searches

PARTS = {
    "intervals": intervals,
    "searches": searches,
    "races": races,
    "curves": curves,
    "noise": noise,
    "families": families,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
parser.add_argument("--part", choices=PARTS, action="append", help="default: all")
parser.add_argument("--draws", type=int, default=400, help="simulations a cell")
parser.add_argument("--family", default="linear", help="for the part noise")
options = parser.parse_args()
for part in options.part or PARTS:
    PARTS[part].report(options.draws, *[options.family] * (part == "noise"))
