"""The run folder: which data it belongs to, who may write to it, and how a run is published whole.

A run's files are first written to a staging folder. Renaming that folder is the one step that publishes
them: whoever opens the run after that finishes moving them into place, if the writer was killed.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sensitune.core.errors import InputError, SensituneError
from sensitune.core.version import RUN_FORMAT, __version__
from sensitune.storage.files import PARTIAL_SUFFIX, DamagedFile, cannot_write, write_file

MARKER = "sensitune-run.json"
# A second copy, since nothing else could tell whether a damaged marker stood for the same data.
SPARE_MARKER = ".sensitune-run.json"
# Made first, so it also shows that a folder whose creation was cut short is ours.
LOCK = ".sensitune-lock"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
_STAGING = ".staging" + PARTIAL_SUFFIX
# What publishing replaces, by the name that the staging folder is given. Users' own files stay.
_REPORT_FILES = [
    SUMMARY_FILE,
    REPORT_FILE,
    "dataset/bootstrapping/**/*.csv",
    "hyperparameters/bootstrapping/**/*.csv",
]
_REPLACED = {
    ".sensitune-new-report": _REPORT_FILES,
    ".sensitune-new-run": [
        *_REPORT_FILES,
        "manifest.safetensors",
        "ledger.safetensors",
        *(
            f"{model}/{name}"
            for model in ("model", "dataset/experiment_*/step_*", "dataset/experiment_*/ladder_*")
            for name in ("model.json", "model.safetensors", "training_rows.npy", "predictions.jsonl")
        ),
    ],
}
# Its name once the old files are gone.
_MOVING = ".sensitune-moving"
# How long a reader waits for a writer that is moving files into place.
_PUBLISHING_SECONDS = 60


@contextmanager
def claim(path: str | Path, fingerprints: dict[str, str] | None, *, lock: bool = True) -> Iterator[Path]:
    """Create or re-enter a run folder, as its only writer.

    `fingerprints` maps a name for people, such as "training data", to a digest. With None the folder
    must be a run already, of any data. A folder that nobody else knows of needs no `lock`.
    """
    folder = Path(path)
    if fingerprints is not None:
        _create_unless_foreign(folder)
    elif not _has_marker(folder):
        raise _not_a_run(folder)
    leftovers = require_self_contained(folder)
    with _locked(folder) if lock else nullcontext():
        markers = _read_markers(folder) if fingerprints is None or _has_content(folder) else []
        if markers:
            marker = markers[0] if fingerprints is None else _of_same_data(folder, markers, fingerprints)
            fingerprints = marker["fingerprints"]
        _finish_publishing(folder)
        for leftover in leftovers:
            shutil.rmtree(leftover, ignore_errors=True)
            with suppress(OSError):
                leftover.unlink()
        marker = {"format": RUN_FORMAT, "sensitune": __version__, "fingerprints": fingerprints}
        for name in (MARKER, SPARE_MARKER):
            if _parse_marker(folder / name) != marker:
                write_file(folder / name, json.dumps(marker, indent=2) + "\n")
        yield folder


@contextmanager
def publishing(folder: Path, *, whole_run: bool) -> Iterator[Path]:
    """Yield a staging folder whose files then replace the run's, all or none. The caller holds the lock.

    Unless `whole_run` is set, only the summary, the report and the CSV files are replaced.
    """
    stage = folder / _STAGING
    shutil.rmtree(stage, ignore_errors=True)
    try:
        yield stage
        stage.rename(folder / list(_REPLACED)[whole_run])
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    _finish_publishing(folder)


def read_published[Value](folder: Path, read: Callable[[Path], Value]) -> Value:
    """Return what `read` makes of the folder at a time when all its files are those of one run."""
    while True:
        if _is_publishing(folder):
            with _locked(folder, _PUBLISHING_SECONDS):
                _finish_publishing(folder)
        before, outcome = _version(folder), None
        try:
            value = read(folder)
        except (SensituneError, OSError) as error:
            outcome = error
        if not _is_publishing(folder) and _version(folder) == before:
            if outcome is not None:
                raise outcome
            return value


def unfinished(folder: Path) -> InputError:
    return InputError(f"The run in {folder} has not finished. Repeat its command to continue it.")


def require_run(path: str | Path) -> Path:
    """Check, without writing, that `path` is a run folder that this version can read."""
    folder = Path(path)
    if not _has_marker(folder):
        raise _not_a_run(folder)
    require_self_contained(folder)
    _read_markers(folder)
    return folder


def require_self_contained(folder: Path) -> list[Path]:
    """Refuse a folder with a link that leads elsewhere, or a pipe. Return what killed writers left in it."""
    leftovers = []
    for entry in _entries(folder):
        if entry.is_symlink():
            sound = Path(os.path.realpath(entry)).is_relative_to(folder.resolve())
        else:
            sound = entry.is_file() or entry.is_dir()
        # A writer may have renamed it meanwhile.
        if not sound and os.path.lexists(entry):
            raise InputError(
                f"{entry.path} leads outside the run, or is not a plain file. "
                "Remove it, or replace it with a copy of what it stands for."
            )
        if entry.name.endswith(PARTIAL_SUFFIX):
            leftovers.append(Path(entry))
    return leftovers


def inside(folder: Path, name: str | Path) -> Path:
    """Return `folder / name`, after checking that a name taken from a run's files does not lead outside."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise DamagedFile(
            f"{folder} is damaged: it refers to {name}, outside itself. Delete it, and run again."
        )
    return folder / name


def enclosing_run(path: Path) -> Path | None:
    """Return the run folder that is, or contains, `path`."""
    folders = (path, *path.resolve().parents) if path.exists() else ()
    return next(filter(_has_marker, folders), None)


def find_run(path: str | Path) -> Path:
    """Return the run folder that is, or contains, `path`, checked as by `require_run`."""
    return require_run(enclosing_run(Path(path)) or path)


def _is_publishing(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in (*_REPLACED, _MOVING))


def _version(folder: Path) -> tuple[int, int] | None:
    """Return a value that changes whenever the folder's files are replaced."""
    with suppress(OSError):
        status = (folder / SUMMARY_FILE).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _finish_publishing(folder: Path) -> None:
    """Replace the run's files with the staged ones. It can be repeated from wherever it was stopped."""
    moving = folder / _MOVING
    try:
        for name, patterns in _REPLACED.items():
            if (folder / name).is_dir():
                _remove(folder, patterns)
                (folder / name).rename(moving)
        if moving.is_dir():
            _move_content(moving, folder)
            shutil.rmtree(moving)
    except OSError as error:
        raise cannot_write(error.filename or folder, error) from error


def _move_content(source: Path, folder: Path) -> None:
    # The summary comes last, so that other programs can take a folder that has one for complete.
    for path in sorted(source.iterdir(), key=lambda path: path.name == SUMMARY_FILE):
        if (place := folder / path.name).is_dir() and path.is_dir(follow_symlinks=False):
            _move_content(path, place)
        else:
            path.replace(place)


def _remove(folder: Path, patterns: list[str]) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        path.unlink()
        with suppress(OSError):
            for parent in path.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()


def _not_a_run(path: Path) -> InputError:
    problem = f"is not a sensitune run: it has no {MARKER}" if path.exists() else "does not exist"
    return InputError(f"{path} {problem}. Give the folder that a run wrote, its --out.")


def _create_unless_foreign(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {entry.name for entry in folder.iterdir()}
    except FileExistsError, NotADirectoryError:
        raise InputError(
            f"{folder} cannot be a run folder: a file is in the way. Choose another with --out."
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from error
    if names and names.isdisjoint((MARKER, SPARE_MARKER, LOCK)):
        raise InputError(
            f"{folder} holds other files and is not a sensitune run, so it was left alone. "
            "Choose a new or empty folder with --out."
        )


@contextmanager
def _locked(folder: Path, wait: float = 0) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise SensituneError(
            f"Another sensitune process is writing to {folder}. "
            "Wait for it to end, or choose another folder with --out."
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        yield
    finally:
        lock.release()


def _has_content(folder: Path) -> bool:
    return any(
        entry.name not in (MARKER, SPARE_MARKER, LOCK) and not entry.name.endswith(PARTIAL_SUFFIX)
        for entry in folder.iterdir()
    )


def _has_marker(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (MARKER, SPARE_MARKER))


def _read_markers(folder: Path) -> list[dict[str, Any]]:
    """Return the undamaged copies of the marker, and refuse a newer format, which the summary states too."""
    _parse_marker(folder / SUMMARY_FILE)
    markers = [marker for name in (MARKER, SPARE_MARKER) if (marker := _parse_marker(folder / name))]
    if not markers and _has_marker(folder):
        raise DamagedFile(
            f"{folder / MARKER} and its copy {SPARE_MARKER} are damaged, so the data of this run is unknown. "
            "Delete both, and repeat the command that made the run: it keeps the finished fits."
        )
    return markers


def _parse_marker(path: Path) -> dict[str, Any] | None:
    try:
        marker = json.loads(path.read_bytes())
    except PermissionError as error:
        raise SensituneError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except OSError, ValueError, RecursionError:
        return None
    match marker:
        case {"format": int(found)} if found > RUN_FORMAT:
            raise InputError(
                f"{path.parent} has run format {found}, from a newer sensitune; version {__version__} "
                f"reads formats up to {RUN_FORMAT}. Upgrade sensitune to open it."
            )
        case {"format": int(), "fingerprints": dict()}:
            return marker
    return None


def _of_same_data(folder: Path, markers: list[dict[str, Any]], given: dict[str, str]) -> dict[str, Any]:
    for marker in markers:
        if marker["fingerprints"] == given:
            return marker
    stored = markers[0]["fingerprints"]
    changed = [name for name in stored | given if stored.get(name) != given.get(name)]
    raise InputError(
        f"{folder} holds a run on other data (what differs: {', '.join(changed)}). "
        "Options such as --text, --label and --group change what is read too. "
        "Choose another folder with --out, or delete this one to start again."
    )


def _entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Yield everything below the folder that can be listed, without following links."""
    unlisted = [os.fspath(folder)]
    while unlisted:
        with suppress(OSError), os.scandir(unlisted.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    unlisted.append(entry.path)
