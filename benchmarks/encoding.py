"""A first default `run`, and encoding alone, beside a script of sentence-transformers.

Usage: python -m benchmarks.encoding [CORPUS ...]. By default banking77. PEER_PYTHON may name the Python of
another environment, which has sentence-transformers, scikit-learn and pandas.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cases import Case, score_of
from benchmarks.peers.common import JOBS, read
from benchmarks.processes import measure, print_header, print_row
from sensitune.models.embeddings.encoder import Encoder, encode_each
from sensitune.models.embeddings.files import EncoderFiles


def encoding_seconds(case: Case) -> float:
    texts = [text for part in case.split for text in read(part)[0]]
    encoder, started = Encoder.open(EncoderFiles.find(None)), time.perf_counter()
    list(encode_each(encoder.text_vector, texts, JOBS))
    return time.perf_counter() - started


def main(names: list[str]) -> None:
    python = os.environ.get("PEER_PYTHON", sys.executable)
    print_header("corpus", "work", "sensitune", "sentence-transformers", "ratio")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = Case.public(Path(folder), name)
            # Fetches and compiles, which the peer need not do either once it has run.
            case.run("tune", "--family", "characters,embeddings", "--param", "cost=1", "--folds", 2)
            theirs = measure(python, "-m", "benchmarks.peers.sentence_encoder", *case.split)
            printed = json.loads(theirs.output)
            seconds, peer_seconds = encoding_seconds(case), printed["encoding_seconds"]
            print_row(
                name,
                "encoding",
                f"{seconds:.1f} s",
                f"{peer_seconds:.1f} s",
                f"{peer_seconds / seconds:.1f}x",
            )
            ours = case.run("run")
            cells = f"{ours}, {score_of(ours):.4f}", f"{theirs}, {printed['score']:.4f}"
            print_row(name, "run", *cells, f"{theirs.seconds / ours.seconds:.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:] or ["banking77"])
