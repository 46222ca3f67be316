"""Encodes each distinct text once a run, and keeps its vectors in the run folder."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from sensitune.core.types import Array
from sensitune.models.embeddings.encoder import encode_each
from sensitune.models.family import Workspace

# A file is written for about this many characters of text, which is a few seconds of work.
CHUNK_CHARACTERS = 200_000
_KEY_BYTES = 16


class VectorCache:
    """Maps a text's hash to its rows of vectors. `fingerprint` covers all else that they depend on."""

    def __init__(self, encode: Callable[[str], Array], fingerprint: str, jobs: int) -> None:
        self._encode, self._jobs = encode, jobs
        self._prefix = f"vectors-{_key(fingerprint).hex()}-"
        self._vectors: dict[bytes, Array] = {}
        self._chunks_read: set[str] = set()

    def fill(self, texts: Sequence[str], workspace: Workspace) -> None:
        """Read what the workspace holds, and encode and store the texts that are still missing."""
        self._read(workspace)
        missing = {key: text for text in texts if (key := _key(text)) not in self._vectors}
        if missing and workspace.progress:
            workspace.progress.begin("Encoding", len(missing), "text")
        chunk, characters = [], 0
        with closing(encode_each(self._encode, list(missing.values()), self._jobs)) as encoded:
            for (key, text), vectors in zip(missing.items(), encoded, strict=True):
                self._vectors[key] = vectors
                chunk.append(key)
                characters += len(text)
                if characters >= CHUNK_CHARACTERS:
                    self._write(chunk, workspace)
                    chunk, characters = [], 0
                if workspace.progress:
                    workspace.progress.advance()
        if chunk:
            self._write(chunk, workspace)

    def look_up(self, texts: Sequence[str]) -> Array:
        """Return the rows of texts that `fill` was given, end to end."""
        return np.concatenate([self._vectors[_key(text)] for text in texts])

    def _read(self, workspace: Workspace) -> None:
        for name in workspace.names(self._prefix):
            if name not in self._chunks_read and (chunk := workspace.read(name)) is not None:
                parts = np.split(chunk["vectors"], chunk["ends"][:-1])
                self._vectors.update(zip(map(bytes, chunk["keys"]), parts, strict=True))
                self._chunks_read.add(name)

    def _write(self, keys: list[bytes], workspace: Workspace) -> None:
        joined, parts = b"".join(keys), [self._vectors[key] for key in keys]
        name = self._prefix + hashlib.sha256(joined).digest()[:_KEY_BYTES].hex()
        chunk = {
            "keys": np.frombuffer(joined, np.uint8).reshape(-1, _KEY_BYTES),
            "ends": np.cumsum([len(part) for part in parts], dtype=np.int32),
            "vectors": np.concatenate(parts),
        }
        workspace.write(name, chunk)
        self._chunks_read.add(name)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:_KEY_BYTES]
