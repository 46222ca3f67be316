"""The run folder: whose it is, which data it holds, and who may write to it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
# It states its format too.
SUMMARY = "summary.json"


@contextmanager
def claim(path: str | Path, fingerprints: dict[str, str] | None) -> Iterator[Path]:
    """Create or re-enter a run folder, as its only writer.

    `fingerprints` maps a name for people, such as "training data", to a digest. With None the folder
    must be a run already, of any data.
    """
    folder = Path(path)
    if fingerprints is None:
        require_run(folder)
    else:
        _create_unless_foreign(folder)
        require_self_contained(folder)
    with _locked(folder):
        markers = _read_markers(folder) if fingerprints is None or _has_content(folder) else []
        if not markers:
            marker = {"format": RUN_FORMAT, "sensitune": __version__, "fingerprints": fingerprints}
        else:
            marker = markers[0] if fingerprints is None else _of_same_data(folder, markers, fingerprints)
        _remove_partial_files(folder)
        for name in (MARKER, SPARE_MARKER):
            if _parse_marker(folder / name) != marker:
                write_file(folder / name, json.dumps(marker, indent=2) + "\n")
        yield folder


def require_run(path: str | Path) -> Path:
    """Check, without writing, that `path` is a run folder that this version can read."""
    folder = Path(path)
    if not _has_marker(folder):
        raise _not_a_run(folder)
    require_self_contained(folder)
    _read_markers(folder)
    return folder


def require_self_contained(folder: Path) -> None:
    """A folder from a stranger must not lead a read or a write elsewhere, nor hold a pipe that blocks one."""
    for entry in _entries(folder):
        if entry.is_symlink():
            sound = Path(os.path.realpath(entry)).is_relative_to(folder.resolve())
        else:
            sound = entry.is_file() or entry.is_dir()
        if not sound:
            raise InputError(
                f"{entry.path} leads outside the run, or is not a plain file. "
                "Remove it, or replace it with a copy of what it stands for."
            )


def inside(folder: Path, name: str | Path) -> Path:
    """`folder / name`, for a name that was built from what a run folder says."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise DamagedFile(
            f"{folder} is damaged: it refers to {name}, outside itself. Delete it, and run again."
        )
    return folder / name


def find_run(path: str | Path) -> Path:
    """The run folder that is, or contains, `path`."""
    start = Path(path)
    if start.exists():
        for folder in (start, *start.resolve().parents):
            if _has_marker(folder):
                return require_run(folder)
    raise _not_a_run(start)


def _not_a_run(path: Path) -> InputError:
    problem = f"is not a sensitune run: it has no {MARKER}" if path.exists() else "does not exist"
    return InputError(f"{path} {problem}. Give the folder that a run wrote, its --out.")


def _create_unless_foreign(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {entry.name for entry in folder.iterdir()}
    except (FileExistsError, NotADirectoryError):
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
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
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
    """The sound copies of the marker. Empty only where there is no copy at all."""
    _parse_marker(folder / SUMMARY)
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
    except (OSError, ValueError, RecursionError):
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


def _remove_partial_files(folder: Path) -> None:
    for entry in _entries(folder):
        if entry.name.endswith(PARTIAL_SUFFIX):
            with suppress(OSError):
                Path(entry).unlink()


def _entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Everything below the folder that we may list. Links are not followed."""
    unlisted = [os.fspath(folder)]
    while unlisted:
        with suppress(OSError), os.scandir(unlisted.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    unlisted.append(entry.path)
