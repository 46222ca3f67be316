"""Finds an encoder's files in a folder or in the hub's cache, and fetches them from the hub if need be."""

import hashlib
import logging
import threading
import warnings
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from sensitune.models.family import FamilyUnavailable

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
# Fixed, so that a change on the hub changes no result and strands no saved model.
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TOKENIZER = "tokenizer.json"
# In order of preference.
ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# How long the hub may take to give its first answer.
HUB_SECONDS = 5.0
# What sentence-transformers reads. Pickled weights and code are left out.
_TORCH_SUFFIXES = (".json", ".txt", ".model", ".safetensors")
_OTHER_RUNTIMES = ("onnx/", "openvino/", ".")


@dataclass(frozen=True)
class EncoderFiles:
    """The files that make up an encoder, as paths within `folder`."""

    # A hub name, or a folder's absolute path.
    name: str
    # The hub's commit. None for a folder.
    revision: str | None
    folder: Path
    names: tuple[str, ...]

    @classmethod
    def find(cls, name: str | None, revision: str | None = None, wanted: Sequence[str] = ()) -> Self:
        """Find the encoder, or raise `FamilyUnavailable`. A saved model states its revision and its files."""
        if name is None or (name == DEFAULT_ENCODER and revision is None):
            name, revision, wanted = DEFAULT_ENCODER, DEFAULT_REVISION, (TOKENIZER, ONNX_FILES[0])
        folder = Path(name).expanduser()
        if revision is None and folder.is_dir():
            return cls(str(folder.resolve()), None, folder, _required(name, _listed(folder), wanted))
        if folder.is_absolute() or name.startswith("."):
            raise FamilyUnavailable(
                f"The encoder's folder {name} does not exist. Check the path, or put it back."
            )
        with _quiet_hub():
            folder = _cached(name, revision, wanted) or _fetched(name, revision, wanted)
        return cls(name, folder.name, folder, _required(name, _listed(folder), wanted))

    @property
    def is_onnx(self) -> bool:
        return self.names[-1] in ONNX_FILES

    @cached_property
    def digest(self) -> str:
        """Return a SHA-256 of the files' content, which is the same wherever they lie."""
        total = hashlib.sha256()
        for name in self.names:
            with (self.folder / name).open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()


def _listed(folder: Path) -> list[str]:
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def _required(name: str, available: Collection[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """Return the files to use, and raise unless they are available and can be run here."""
    files = tuple(wanted) or _chosen(name, available)
    if missing := [file for file in files if file not in available]:
        raise FamilyUnavailable(f"The encoder {name} lacks its file {missing[0]}. Put it back.")
    if files[-1] not in ONNX_FILES and find_spec("sentence_transformers") is None:
        raise FamilyUnavailable(
            f"The encoder {name} has no ONNX file, so it needs sentence-transformers. "
            'Install that with: pip install "sensitune[sentence-transformers]"'
        )
    return files


def _chosen(name: str, available: Collection[str]) -> tuple[str, ...]:
    """Choose an encoder's files. The weights come last, so that a download which has them is complete."""
    graph = next((file for file in ONNX_FILES if file in available), None)
    if graph and TOKENIZER in available:
        return TOKENIZER, graph
    if "model.safetensors" not in available:
        raise FamilyUnavailable(
            f"{name} is not an encoder: it has neither {TOKENIZER} with model.onnx or onnx/model.onnx, nor "
            "model.safetensors. Give another with --encoder."
        )
    files = (f for f in available if f.endswith(_TORCH_SUFFIXES) and not f.startswith(_OTHER_RUNTIMES))
    return tuple(sorted(files, key=lambda file: (file == "model.safetensors", file)))


def _cached(name: str, revision: str | None, wanted: Sequence[str]) -> Path | None:
    """Return the encoder's folder in the hub's cache, if all of it is there. It makes no request."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    for file in (TOKENIZER, "config.json"):
        with suppress(FamilyUnavailable, HFValidationError):
            if isinstance(path := try_to_load_from_cache(name, file, revision=revision), str):
                _required(name, _listed(Path(path).parent), wanted)
                return Path(path).parent
    return None


def _fetched(name: str, revision: str | None, wanted: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        files = _required(name, [file.rfilename for file in _model_info(name, revision).siblings], wanted)
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
    except FamilyUnavailable:
        raise
    except Exception as error:  # The client's errors have no common base, and differ between its versions.
        raise FamilyUnavailable(f"The encoder {name} could not be fetched: {_explained(error)}") from error
    return Path(paths[-1]).parents[files[-1].count("/")]


def _model_info(name: str, revision: str | None) -> Any:
    """Ask the hub on a thread that can be left behind, since no timeout of the client covers every wait."""
    from huggingface_hub import model_info

    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(model_info(name, revision=revision, timeout=2 * HUB_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(HUB_SECONDS)


def _explained(error: Exception) -> str:
    """Return the cause of a failed download, and its remedy."""
    from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled

    folder = "or give a folder that holds an encoder with --encoder."
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, HFValidationError) or status in (401, 403, 404):
        return f"the Hugging Face hub has no such model, or refuses access to it. Check the name, {folder}"
    if isinstance(error, OfflineModeIsEnabled):
        return f"HF_HUB_OFFLINE is set. Unset it for one run, {folder}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Set HF_HOME to a writable folder, {folder}"
    cause = f"answered with error {status}" if status else "could not be reached"
    return f"the Hugging Face hub {cause}. Run once with a connection, {folder}"


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Silence the client's warnings and notes of retries. Its progress bar stays."""
    from huggingface_hub.utils import logging as hub_logging

    level = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        hub_logging.set_verbosity(level)
