"""Builds a `Corpus` from the `X` and `y` of the Python interface."""

from dataclasses import replace
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.core.types import Array, TaskType
from sensitune.data.columns.cells import clean_texts, objects, strings
from sensitune.data.columns.roles import Roles
from sensitune.data.columns.targets import infer_task, labelled_rows, read_targets, target_array, with_names
from sensitune.data.corpus import Corpus, Inputs, Layout, ReadOptions, is_frame, is_sparse
from sensitune.data.inputs import (
    input_frame,
    learn_categories,
    read_groups,
    read_side_columns,
    read_times,
    side_kinds,
)
from sensitune.data.labels import match_labels
from sensitune.data.table import Cells, Table
from sensitune.data.wording import counted

_MISSING_TYPES = ("NoneType", "float", "NAType")


def corpus_from_arrays(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    times: Any = None,
    weights: Any = None,
    task: TaskType | None = None,
    like: Corpus | None = None,
    raw: bool = False,
    options: ReadOptions | None = None,
) -> Corpus:
    """Build a corpus. `like` is the training corpus if this is its test set; `raw` leaves X as it is.

    Of the `options`, `label_names` applies to y, and `category` and `number` to a data frame.
    """
    polars_schema, X = _polars_schema(X) if raw else None, indexable(X)
    size = X.shape[0] if hasattr(X, "shape") else len(X)
    if not size:
        raise InputError("X is empty. Pass one text or one row for each document.")
    given = {"y": _target_cells(y), "groups": groups, "times": times, "weights": weights}
    table = _table({name: _cells(own, name) for name, own in given.items() if own is not None}, size, "y")
    if "y" not in table.columns:
        raise InputError("y is missing. Pass one label for each document.")
    options = options or ReadOptions()
    table.columns["y"] = with_names(table, "y", options.label_names)
    task = like.task if like else task or infer_task(table, "y")
    roles = _frame_roles(X, ReadOptions() if like else options, table) if is_frame(X) and not raw else None
    layout = like.layout if like else _raw_layout(X, polars_schema) if raw else _layout(X, roles)
    if task == "extraction" and layout.form != "text":
        raise InputError("Extraction needs X to be a list of texts.")
    inputs = None if layout.form == "table" else inputs_like(X, layout, task)
    targets = _targets(table, task, strings(inputs) if task == "extraction" else [])
    rows = labelled_rows(table, targets, "y")
    values = target_array([targets[row] for row in rows], task)
    if roles and not like and layout.form == "table":
        labelled = roles if len(rows) == size else replace(roles, table=roles.table.take(rows))
        kinds = labelled.with_codes(layout.columns, values)
        layout = replace(layout, columns=kinds, categories=learn_categories(labelled.table, kinds))
    side = {}
    if roles:
        found = (
            {n: own.kind for n, own in like.side_columns.items()}
            if like
            else side_kinds(roles, {layout.text})
        )
        side = read_side_columns(roles.table, found, None)
    corpus = Corpus(
        task,
        inputs_like(X, layout, task) if inputs is None else inputs,
        objects(targets),
        np.arange(1, size + 1),
        layout,
        None if groups is None else _groups(table.columns["groups"]),
        None if times is None else read_times(table, "times", None),
        None if weights is None else _weights(table.columns["weights"]),
        findings=tuple(table.findings),
        side_columns=side,
    )
    if len(rows) < size:
        corpus = corpus.take(np.array(rows))
    corpus = replace(corpus, targets=values)
    return match_labels(corpus, like) if like else corpus


def inputs_like(X: Any, layout: Layout, task: TaskType | None = None) -> Inputs:
    """Convert X to the form of the training inputs. With `task`, texts are cleaned as in training."""
    X = indexable(X)
    if layout.raw:
        return X
    if layout.form == "table":
        if not is_frame(X):
            import pandas as pd

            X = pd.DataFrame(X)
            if list(X.columns) == list(range(len(layout.columns))):
                X.columns = list(layout.columns)
        return input_frame(frame_table(X), layout)
    if layout.form == "matrix":
        matrix = _matrix(X)
        if matrix.shape[1] != layout.width:
            raise InputError(
                f"X has {counted(matrix.shape[1], 'column')} where the training data has {layout.width:,}. "
                "Pass the same features in the same order."
            )
        return matrix
    if is_frame(X) and (layout.text in X.columns or X.shape[1] == 1):
        X = X[layout.text] if layout.text in X.columns else X.iloc[:, 0]
    if not _is_texts(X):
        raise InputError("The training data is text, so X must be a list of texts.")
    cells = _cells(X, "X")
    return strings(cells) if task in (None, "extraction") else clean_texts(cells)


def row_count(value: Any) -> int | None:
    """Return the length of an array-like, and None for anything else."""
    if isinstance(value, str | bytes | dict) or hasattr(value, "fit"):
        return None
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if hasattr(value, "__len__"):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None


def as_polars(X: Any, schema: str) -> Any:
    """Return a pandas frame as the polars frame that it was made from. See `Layout.polars_schema`."""
    import polars as pl

    types = pl.read_ipc(bytes.fromhex(schema)).schema
    frame = pl.from_pandas(X) if is_frame(X) else pl.DataFrame(X, schema=types)
    return frame.cast({name: kind for name, kind in types.items() if name in frame.columns})


def _polars_schema(X: Any) -> str | None:
    is_polars = type(X).__module__.startswith("polars.") and hasattr(X, "write_ipc")
    return X.clear().write_ipc(None).getvalue().hex() if is_polars else None


def _as_pandas(values: Any) -> Any:
    """Convert another library's data frame, but not a single column, whose ints might become floats."""
    return values.to_pandas() if hasattr(values, "to_pandas") and hasattr(values, "columns") else values


def _groups(cells: Cells) -> Array:
    """Keep groups that are all numbers as numbers, since splitters order them by value."""
    numbers = set(map(type, cells)) <= {int, float} and all(cell == cell for cell in cells)
    return np.array(cells) if numbers else read_groups(cells)


def indexable(X: Any) -> Any:
    if isinstance(X, str | bytes | dict) or not (hasattr(X, "__iter__") or hasattr(X, "shape")):
        raise InputError(f"X is a {type(X).__name__}. Pass a list of texts, a data frame or a matrix.")
    if is_sparse(X):
        return X if X.format in ("csr", "csc") else X.tocsr()
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    return X if isinstance(X, list | np.ndarray) or hasattr(X, "iloc") else list(X)


def _is_texts(X: Any) -> bool:
    if getattr(X, "ndim", 1) != 1 or is_sparse(X):
        return False
    types = set(map(type, X))
    texts = {kind for kind in types if issubclass(kind, str)}
    return not types or (bool(texts) and all(kind.__name__ in _MISSING_TYPES for kind in types - texts))


def _cells(values: Any, name: str) -> Cells:
    """Convert a column to Python values, with None for whatever pandas counts as missing."""
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"{name} must hold one value for each document.")
    values = _as_pandas(values)
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0] if is_frame(values) else values[:, 0]
    if hasattr(values, "isna"):
        values = values.astype(object).where(~values.isna(), None)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        values = values.astype("datetime64[us]")
    values = values.tolist() if hasattr(values, "tolist") else list(values)
    if any(issubclass(kind, np.generic | np.ndarray | set | frozenset) for kind in set(map(type, values))):
        return [_plain(value) for value in values]
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _target_cells(y: Any) -> Any:
    """Turn an indicator matrix into lists of labels, which are its columns' names or numbers."""
    y = _as_pandas(y)
    if getattr(y, "ndim", 1) != 2 or y.shape[1] == 1:
        return y
    marks = y.toarray() if is_sparse(y) else np.asarray(y)
    if not np.isin(marks, (0, 1)).all():
        raise InputError("y has several columns, and not only ones and zeros. Pass one target a row.")
    labels = objects(list(y.columns) if is_frame(y) else range(y.shape[1]))
    return [labels[row].tolist() for row in marks.astype(bool)]


def _table(columns: dict[str, Cells], size: int, source: str) -> Table:
    for name, cells in columns.items():
        if len(cells) != size:
            raise InputError(
                f"X has {counted(size, 'row')} but {name} has {len(cells):,}. Give each row one."
            )
    return Table(source, columns, range(size), "position")


def frame_table(frame: Any) -> Table:
    columns = {
        str(name): column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind in "iuf"
        else _cells(column, "X")
        for name, column in frame.items()
    }
    if len(columns) < frame.shape[1]:
        raise InputError("X has two columns of the same name. Rename one.")
    return _table(columns, len(frame), "X")


def _matrix(X: Any) -> Any:
    try:
        matrix: Any = X.tocsr() if is_sparse(X) else np.asarray(X)
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"X is not all numbers ({error}). Pass mixed columns as a data frame.") from None
    if matrix.ndim != 2:
        raise InputError(f"X has {counted(matrix.ndim, 'dimension')}. Pass one row of features a document.")
    if (infinite := np.isinf(matrix.data if is_sparse(matrix) else matrix)).any():
        column = matrix.indices[infinite.argmax()] if is_sparse(matrix) else infinite.any(axis=0).argmax()
        raise InputError(f"Column {column} of X holds an infinite number. Put a finite one there.")
    return matrix


def _frame_roles(frame: Any, options: ReadOptions, notes: Table) -> Roles:
    stated: Any = {str(name): "category" for name, column in frame.items() if column.dtype == "category"}
    return Roles(replace(frame_table(frame), findings=notes.findings, kinds=stated), options)


def _layout(X: Any, roles: Roles | None) -> Layout:
    if roles is None:
        return Layout("text") if _is_texts(X) else Layout("matrix", width=_matrix(X).shape[1])
    kinds, names = roles.inputs(None), list(roles.table.columns)
    if list(kinds.values()) == ["text"]:
        return Layout("text", text=next(iter(kinds)), names=names)
    return Layout("table", columns=kinds, names=names)


def _raw_layout(X: Any, polars_schema: str | None) -> Layout:
    if _is_texts(X):
        return Layout("text", raw=True)
    if is_frame(X):
        kinds: Any = {str(name): "number" if t.kind in "iuf" else "category" for name, t in X.dtypes.items()}
        return Layout("table", columns=kinds, names=list(kinds), raw=True, polars_schema=polars_schema)
    return Layout("matrix", width=int(X.shape[1]) if getattr(X, "ndim", 1) > 1 else None, raw=True)


def _targets(table: Table, task: TaskType, texts: list[str]) -> list[Any]:
    cells = table.columns["y"]
    types = set(map(type, cells)) - {type(None)}
    if task == "classification" and len(types) == 1 and types <= {str, int, float, bool}:
        return [None if label != label or label == "" else label for label in cells]
    return read_targets(table, "y", task, texts)


def _weights(cells: Cells) -> Array:
    try:
        weights = np.array(cells, dtype=np.float64)
    except ValueError, TypeError:
        weights = np.array([np.nan])
    if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError("Weights must be finite numbers, none negative and not all zero.")
    return weights
