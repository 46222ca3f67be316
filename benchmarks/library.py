"""sensitune's own Python interfaces, in scripts that load data as the peers do. Prints the test score.

Usage: tune|dataset|drop-in TRAIN TEST.
"""

import sys

import sensitune
from benchmarks.peers.common import read

FUNCTIONS = {"tune": "hyperparameter_sensitivity", "dataset": "dataset_sensitivity"}

if __name__ == "__main__":
    interface, train, test = sys.argv[1:]
    if interface == "drop-in":
        from benchmarks.peers.scikit import tune

        tune(train, test, sensitune.GridSearchCV)
    else:
        X_test, y_test = read(test)
        summary = getattr(sensitune, FUNCTIONS[interface])(
            None, *read(train), X_test=X_test, y_test=y_test, family="linear"
        ).summary
        print(summary["test"][summary["metric"]]["value"])
