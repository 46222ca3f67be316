"""The default comparison on the public corpora: `python -m benchmarks.families [CORPUS ...]`.

Each corpus gets one `sensitune tune` with no option, which also gives the linear family's test score.
"""

import json
import sys
import tempfile

from benchmarks.cases import OTHERS, TEXTS
from benchmarks.processes import SENSITUNE, corpora_folder, measure, print_header, print_row

CORPORA = {
    **TEXTS,
    "tweet_irony": ("tweet_irony/train.csv", "tweet_irony/test.csv"),
    **OTHERS,
    "wine_quality": ("wine_quality/winequality-white.csv", None, "--label", "quality"),
    "abalone": ("abalone/abalone.csv", None, "--label", "column_9", "--task", "regression"),
    "wnut17": ("wnut17/train.conll", "wnut17/test.conll"),
    "restaurants8k": ("restaurants8k/train.jsonl", "restaurants8k/test.jsonl"),
    "sroie": ("sroie/train.jsonl", "sroie/test.jsonl"),
    "tagged_invoices": ("tagged_invoices/train", "tagged_invoices/test"),
    "a9a": ("libsvm/a9a", "libsvm/a9a.t"),
    "heart_scale": ("libsvm/heart_scale", None),
}


def main(names: list[str]) -> None:
    print_header("corpus", "metric", "chosen", "its test score", "`linear`'s", "skipped", "`tune`")
    for name in names:
        train, test, *options = CORPORA[name]
        files = [corpora_folder() / train, *(["--test", corpora_folder() / test] if test else [])]
        with tempfile.TemporaryDirectory() as folder:
            run = measure(*SENSITUNE, "tune", *files, *options, "--out", f"{folder}/run", "--json")
        summary = json.loads(run.output)
        families = summary["families"]
        chosen = next(family for family in families if family["chosen"])
        scores = (f"{family['test']['value']:.3f}" for family in (chosen, families[0]))
        skipped = ", ".join(family["name"] for family in families if family["skipped"])
        print_row(name, summary["metric"], chosen["name"], *scores, skipped, run)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CORPORA))
