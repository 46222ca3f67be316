"""Computes a digest of a user's object that changes with its params, its code and the libraries under it.

No library keeps the promise that stored fits are reused exactly while the code is the same. `joblib.hash`
takes functions and classes by name, so it misses edits. cloudpickle's by-value pickles, which Dask's
`tokenize` hashes too, hold line numbers and a random id for each class, so a comment or a new process would
change them.
"""

import copyreg
import dis
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from sensitune.core.own_code import is_own_file

# Entries of a class that say nothing of its behaviour. Python adds some of them on first use.
_BOOKKEEPING = {
    "__annotations__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


def fingerprint(value: Any) -> str:
    """Return a digest that is equal in every process. It cannot see files that the code reads."""
    return _Digests().of(value)


def is_user_module(name: str) -> bool:
    """Return whether a module is the user's, as are scripts, notebooks and code that arrived by value."""
    if name == "__main__" or name not in sys.modules:
        return True
    # Not getattr: lazy modules answer it by importing something.
    return _is_user_source(getattr(sys.modules[name], "__dict__", {}).get("__file__"))


def _is_user_source(file: Any) -> bool:
    return isinstance(file, str) and file.endswith(".py") and is_own_file(file)


class _Digests:
    def __init__(self) -> None:
        # Holds each object too, so that its id is not given to another.
        self._seen: dict[int, tuple[Any, str]] = {}

    def of(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, "cycle")
            digest = hashlib.sha256(type(value).__name__.encode())
            for part in [value] if isinstance(value, bytes) else self._parts(value):
                digest.update(part if type(value) is bytes else f"{self.of(part)},".encode())
            self._seen[id(value)] = (value, digest.hexdigest())
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (set, frozenset):
            return sorted(map(self.of, value))
        if type(value) in (dict, MappingProxyType):
            return [part for item in value.items() for part in item]
        if isinstance(value, np.ndarray):
            cells = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, cells]
        if isinstance(value, type):
            return _class_parts(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, CodeType):
            return [
                value.co_code,
                value.co_consts,
                value.co_names,
                value.co_varnames,
                value.co_exceptiontable,
            ]
        if isinstance(value, ModuleType):
            return _module_parts(value)
        return _instance_parts(value)


def _class_parts(kind: type) -> list[Any]:
    if not is_user_module(kind.__module__):
        return [kind.__qualname__, _library(kind.__module__)]
    members = {name: member for name, member in sorted(vars(kind).items()) if name not in _BOOKKEEPING}
    return [kind.__qualname__, kind.__bases__, members]


def _function_parts(function: FunctionType) -> list[Any]:
    # A library's decorator may hold the user's function in its closure.
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            held.append(cell.cell_contents)
    module = function.__globals__.get("__name__", "")
    if not is_user_module(module):
        return [function.__qualname__, _library(module), held]
    steps = list(_instructions(function.__code__))
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    used = {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())}
    imported = [
        _imported_late(function, level.argval, names.argval, step.argval)
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, defaults, vars(function), held, used, imported]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imported_late(function: FunctionType, level: int, names: tuple[str, ...] | None, module: str) -> Any:
    """Return what an import inside a function will find, or a library's version without importing it."""
    package = module.partition(".")[0]
    with suppress(Exception):
        spec = None if level else importlib.util.find_spec(package)
        if spec is not None and spec.origin is not None and not _is_user_source(spec.origin):
            return _release(package)
        return __import__(module, function.__globals__, None, names or (), level)
    return None


def _module_parts(module: ModuleType) -> list[Any]:
    if not is_user_module(module.__name__) and getattr(module.__spec__, "origin", "") is not None:
        return [_library(module.__name__)]
    return [{name: member for name, member in sorted(vars(module).items()) if not name.startswith("__")}]


def _instance_parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.getattr_static(value, "__wrapped__", None) is not None:
        return [type(value), value.__wrapped__]
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        # Locks, open files and the like have no value to compare.
        return [type(value), getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [type(value), reduced]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]


def _library(module: str) -> tuple[Any, ...]:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return module, _release(package)
    version = getattr(sys.modules.get(package), "__version__", None)
    return module, str(version), _release(package), _file_digest(module)


@cache
def _file_digest(module: str) -> str:
    """Hash a module's file, for code that has no version or was changed where it is installed."""
    with suppress(AttributeError, OSError, TypeError):
        return hashlib.sha256(Path(inspect.getfile(sys.modules[module])).read_bytes()).hexdigest()
    return ""


@cache
def _release(package: str) -> str:
    if package in sys.stdlib_module_names:
        return str(sys.version_info[:2])
    try:
        distribution = metadata.distribution(package)
    except metadata.PackageNotFoundError, ValueError:
        return ""
    # Installed from a folder or a repository, its code may change under one version number.
    from_source = distribution.read_text("direct_url.json") is not None and package != "sensitune"
    return f"{distribution.version} {distribution.read_text('RECORD') if from_source else ''}"
