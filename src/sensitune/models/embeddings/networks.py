"""Runs an encoder's network on the pieces of one text, through ONNX Runtime or sentence-transformers.

Each call has one text and one thread. A batch would change a text's vector: a quantised network scales
all of a batch alike, and any network's sums follow the shape of the batch.
"""

import io
import os
from contextlib import redirect_stderr
from pathlib import Path
from typing import Protocol

import numpy as np

from sensitune.core.types import Array

# Errors are raised too, so they need not be logged.
_FATAL_ONLY = 4


class Network(Protocol):
    # The content of its `tokenizer.json`.
    tokenizer: str
    # The distributions whose versions its vectors depend on.
    libraries: tuple[str, ...]
    # Roughly how many times as long it takes as the default encoder, were both as wide.
    slowness: int

    def run(self, pieces: list[int]) -> tuple[Array, Array]:
        """Return the vector of each piece, and that of the whole text. Threads may call it at once."""


class OnnxNetwork:
    """Takes its files' content, so that it works wherever that is kept. A text's vector is the mean."""

    libraries: tuple[str, ...] = ("tokenizers", "onnxruntime")
    slowness = 1

    def __init__(self, tokenizer: bytes, graph: bytes) -> None:
        # Otherwise ONNX Runtime reports its use to its makers. It reads this when it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
        self.tokenizer = tokenizer.decode()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._output = [self._session.get_outputs()[0].name]

    def run(self, pieces: list[int]) -> tuple[Array, Array]:
        ids = np.array([pieces], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.run(self._output, {name: known[name] for name in self._inputs})[0][0]
        return vectors, vectors.mean(axis=0)


class TorchNetwork:
    """Runs a sentence-transformers model, with its own pooling."""

    libraries: tuple[str, ...] = ("tokenizers", "sentence-transformers", "transformers", "torch")
    slowness = 20

    def __init__(self, folder: Path) -> None:
        import torch
        from sentence_transformers import SentenceTransformer

        # It draws a progress bar of loading, which takes no time.
        with redirect_stderr(io.StringIO()):
            self._model = SentenceTransformer(
                str(folder), device="cpu", local_files_only=True, model_kwargs={"use_safetensors": True}
            ).eval()
        self._usual_threads = torch.get_num_threads()
        self.tokenizer = self._model.tokenizer.backend_tokenizer.to_str()

    def run(self, pieces: list[int]) -> tuple[Array, Array]:
        import torch

        ids = torch.tensor([pieces])
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                output = self._model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        finally:
            torch.set_num_threads(self._usual_threads)
        return output["token_embeddings"][0].float().numpy(), output["sentence_embedding"][0].float().numpy()
