"""The user's own modules: those imported from outside the installed packages."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        str(Path(__file__).parents[1]),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
]
_last_look: tuple[dict[str, Any], dict[str, str]] = ({}, {})


def is_own_file(file: str) -> bool:
    """Whether a module's file lies outside the standard library, the installed packages and sensitune."""
    return "site-packages" not in file and _is_own_folder(file.rpartition(os.sep)[0])


def edit_times() -> dict[str, int]:
    """When each module's file last changed. A process that imported an older one must not be reused."""
    times = {}
    for file in _own_files().values():
        with suppress(OSError):
            times[file] = Path(file).stat().st_mtime_ns
    return times


@contextmanager
def pickled_by_value() -> Iterator[None]:
    """Put the modules' functions and classes into pickles, for machines that cannot import them."""
    files = _own_files()
    compiled = {name.partition(".")[0] for name, file in files.items() if not file.endswith(".py")}
    names = files.keys() - cloudpickle.list_registry_pickle_by_value()
    modules = [
        sys.modules[name]
        for name in names
        if name.partition(".")[0] not in compiled and sys.modules[name].__name__ == name
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _own_files() -> dict[str, str]:
    """Return the file of each of the user's modules. It looks anew only when the modules have changed."""
    global _last_look
    modules = sys.modules.copy()
    if modules != _last_look[0]:
        _last_look = modules, _find_own_files(modules)
    return _last_look[1]


def _find_own_files(modules: dict[str, Any]) -> dict[str, str]:
    files = {}
    for name, module in modules.items():
        # Reading the attribute would wake modules that load lazily.
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if isinstance(file, str) and is_own_file(file):
            files[name] = file
    return files


@cache
def _is_own_folder(folder: str) -> bool:
    return not any(map(Path(folder).resolve().is_relative_to, _INSTALLED))
