"""Turns texts into vectors with a frozen pretrained encoder. A piece is a token of the encoder's own."""

import json
import os
import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.scripts import UNSPACED
from sensitune.core.types import Array, State
from sensitune.models.embeddings.files import ONNX_FILES, EncoderFiles
from sensitune.models.embeddings.networks import Network, OnnxNetwork, TorchNetwork
from sensitune.models.family import FamilyUnavailable
from sensitune.models.features.vectors import as_bytes

# The encoder reads this many pieces from the start of a text. The n-grams beside it cover the rest.
MOST_PIECES = 128
# No more of a text is tokenised, since that holds far more pieces than are read.
MOST_CHARACTERS = 20 * MOST_PIECES
_TEXTS_PER_TASK = 16


class Encoder:
    """Holds a tokenizer and a network. Threads may share it."""

    def __init__(self, network: Network, identity: State) -> None:
        import tokenizers

        # What a saved model needs to find this encoder again.
        self.network, self.identity = network, identity
        settings: State = {**json.loads(network.tokenizer), "padding": None, "truncation": None}
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(settings))
        # Version 1 has this step. sentence-transformers holds the library at an earlier one.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        model = settings["model"]
        self._unknown = model.get("unk_id", self._tokenizer.token_to_id(model.get("unk_token") or ""))
        bare, whole = self.pieces("a"), self._tokenizer.encode("a").ids
        start = whole.index(bare[0])
        self._opening, self._closing = whole[:start], whole[start + len(bare) :]
        self.piece_dimensions, self.dimensions = (vectors.shape[-1] for vectors in self.run(bare))

    @staticmethod
    def open(files: EncoderFiles) -> Encoder:
        """Load the encoder, or raise `FamilyUnavailable`. The last one stays loaded for the next model."""
        return Encoder._load(files, files.digest)

    @staticmethod
    @lru_cache(maxsize=1)
    def _load(files: EncoderFiles, digest: str) -> Encoder:
        identity = {"name": files.name, "revision": files.revision, "files": list(files.names)}
        try:
            if files.is_onnx:
                network: Network = OnnxNetwork(*((files.folder / name).read_bytes() for name in files.names))
            else:
                network = TorchNetwork(files.folder)
            return Encoder(network, {**identity, "sha256": digest})
        except Exception as error:  # The runtimes' errors have no common base.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise FamilyUnavailable(
                f"The encoder in {files.folder} cannot be run ({cause}). Fetch or copy it again, or give "
                "another with --encoder."
            ) from error

    @staticmethod
    def of_saved_model(identity: State, packed: list[Array] | None = None) -> Encoder:
        """Open the encoder that a model was trained with. A finalized model has its files `packed`."""
        if packed is None:
            return Encoder.open(Encoder._files_of(identity))
        names = identity["files"]
        if names[-1] in ONNX_FILES:
            return Encoder(OnnxNetwork(*(content.tobytes() for content in packed)), identity)
        with tempfile.TemporaryDirectory(prefix="sensitune-", ignore_cleanup_errors=True) as scratch:
            for name, content in zip(names, packed, strict=True):
                if not (path := Path(scratch, name).resolve()).is_relative_to(Path(scratch).resolve()):
                    raise InputError(
                        f"The model names a file outside its encoder, {name}. Finalize it again."
                    )
                path.parent.mkdir(parents=True, exist_ok=True)
                content.tofile(path)
            return Encoder(TorchNetwork(Path(scratch)), identity)

    @staticmethod
    def pack(identity: State) -> list[Array]:
        """Return the content of the files of the encoder that a model was trained with."""
        files = Encoder._files_of(identity)
        return [np.fromfile(files.folder / name, np.uint8) for name in files.names]

    @staticmethod
    def _files_of(identity: State) -> EncoderFiles:
        """Find a saved model's encoder, and refuse any other."""
        files = EncoderFiles.find(identity["name"], identity["revision"], identity["files"])
        if files.digest != identity["sha256"]:
            raise InputError(
                f"The encoder in {files.folder} is not the one that this model was trained with: its hash "
                f"begins {files.digest[:12]}, not {identity['sha256'][:12]}. "
                "Put that one back, or train again."
            )
        return files

    def pieces(self, text: str) -> list[int]:
        """Return the pieces of a text's beginning."""
        readable = text[:MOST_CHARACTERS].encode(errors="replace").decode()
        return self._tokenizer.encode(readable, add_special_tokens=False).ids[:MOST_PIECES]

    def can_read(self, word: str) -> bool:
        """Return whether the encoder knows a word's letters, and need not spell it out one by one."""
        pieces = self.pieces(word)
        return self._unknown not in pieces and len(pieces) <= len(word) * (
            1.5 if UNSPACED.match(word) else 0.75
        )

    def run(self, pieces: list[int]) -> tuple[Array, Array]:
        """Return the vector of each piece, and that of the whole text."""
        vectors, whole = self.network.run([*self._opening, *pieces, *self._closing])
        return vectors[len(self._opening) :][: len(pieces)], whole

    def text_vector(self, text: str) -> Array:
        """Return one row of bytes. A text with no piece gets zeros."""
        pieces = self.pieces(text)
        return as_bytes(self.run(pieces)[1][None]) if pieces else np.zeros((1, self.dimensions), np.int8)

    def word_vectors(self, words: Sequence[str]) -> Array:
        """Return a row of bytes for each word: the mean of its pieces, as read among their neighbours.

        A long text is read in windows of equal length.
        """
        by_word = [self.pieces(word) for word in words]
        pieces = [piece for word in by_word for piece in word]
        sums = np.zeros((len(words), self.piece_dimensions), np.float32)
        if pieces:
            windows = np.array_split(pieces, -(-len(pieces) // MOST_PIECES))
            vectors = np.concatenate([self.run(window.tolist())[0] for window in windows])
            counts = np.array(list(map(len, by_word)))
            sums[counts > 0] = np.add.reduceat(vectors, (np.cumsum(counts) - counts)[counts > 0])
        return as_bytes(sums)


def encode_each(encode: Callable[[str], Array], texts: Sequence[str], jobs: int | None) -> Generator[Array]:
    """Yield each text's vectors in order, computed on `jobs` threads, or with None on all cores."""
    if len(texts) <= _TEXTS_PER_TASK:
        yield from map(encode, texts)
        return
    tasks = (texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts), _TEXTS_PER_TASK))
    pool = ThreadPoolExecutor(jobs or os.cpu_count())
    try:
        for vectors in pool.map(lambda task: list(map(encode, task)), tasks):
            yield from vectors
    finally:
        pool.shutdown(cancel_futures=True)


def encode_all(encode: Callable[[str], Array], texts: Sequence[str]) -> Array:
    """Return the rows of all the texts, end to end."""
    return np.concatenate([*encode_each(encode, texts, None), encode("")[:0]])
