"""Converts a corpus to and from plain arrays and JSON values, and computes its fingerprint."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from sensitune.core.spans import Span
from sensitune.core.types import Array, State
from sensitune.data.columns.cells import cell_text, first_seen_codes, objects, strings
from sensitune.data.corpus import ROW_ARRAYS, Corpus, Inputs, Layout, SideColumn, is_frame, is_sparse
from sensitune.data.units import row_keys


def corpus_state(corpus: Corpus) -> State:
    return {
        "task": corpus.task,
        "layout": asdict(corpus.layout),
        "source": corpus.source,
        "findings": list(corpus.findings),
        "inputs": _inputs_state(corpus.inputs),
        "side_columns": [
            {"name": name, "kind": own.kind, **_values_state(own.values)}
            for name, own in corpus.side_columns.items()
        ],
        **{name: _values_state(values) for name, values in corpus.row_arrays().items()},
    }


def corpus_from_state(state: State) -> Corpus:
    columns = {name: _values(state[name]) for name in ROW_ARRAYS if name in state}
    if state["task"] == "multilabel":
        columns["targets"] = objects([tuple(labels) for labels in columns["targets"]])
    elif state["task"] == "extraction":
        columns["targets"] = objects([tuple(Span(*span) for span in spans) for spans in columns["targets"]])
    return Corpus(
        task=state["task"],
        inputs=_inputs(state["inputs"]),
        layout=Layout(**state["layout"]),
        source=state["source"],
        findings=tuple(state["findings"]),
        side_columns={s["name"]: SideColumn(s["kind"], _values(s)) for s in state.get("side_columns", ())},
        **columns,
    )


def _packed(text: str) -> Array:
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), dtype=np.uint8)


def _unpacked(data: Array) -> str:
    return data.tobytes().decode("utf-8", "surrogatepass")


def _texts_state(texts: list[str]) -> State:
    """Store texts as one string of bytes, with offsets that count characters."""
    return {"bytes": _packed("".join(texts)), "offsets": np.cumsum([0, *map(len, texts)], dtype=np.int64)}


def _texts(state: State) -> list[str]:
    joined = _unpacked(state["bytes"])
    return [joined[start:end] for start, end in pairwise(state["offsets"].tolist())]


def _json_state(value: Any) -> State:
    """Store a value as JSON. Other objects, which only a user's own estimator takes, are kept as text."""
    text = json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x), skipkeys=True)
    return {"json": _packed(text)}


def _values_state(values: Array) -> State:
    if values.dtype != object:
        return {"array": values}
    items = values.tolist()
    types = set(map(type, items)) - {type(None)}
    if len(types) > 1 or not types <= {str, int, bool}:
        return _json_state(items)
    codes, distinct = first_seen_codes(items)
    return {"codes": codes.astype(np.min_scalar_type(len(distinct))), **_json_state(distinct)}


def _values(state: State) -> Array:
    if "array" in state:
        return state["array"]
    values = objects(json.loads(_unpacked(state["json"])))
    return values[state["codes"]] if "codes" in state else values


def _inputs_state(inputs: Inputs) -> State:
    if is_sparse(inputs):
        matrix = inputs.tocsr()
        parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        return {"kind": "sparse", "shape": list(map(int, matrix.shape)), **parts}
    if is_frame(inputs):
        columns = {str(at): _column_state(column) for at, (_, column) in enumerate(inputs.items())}
        return {"kind": "frame", "names": _json_state(list(inputs.columns)), "columns": columns}
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
        return {"kind": "array", "array": inputs}
    if isinstance(inputs, np.ndarray) and inputs.ndim > 1:
        return {"kind": "objects", "shape": list(inputs.shape), **_json_state(inputs.ravel().tolist())}
    items = list(inputs)
    if all(issubclass(kind, str) for kind in set(map(type, items))):
        return {"kind": "texts", **_texts_state(items)}
    return {"kind": "list", **_json_state(items)}


def _column_state(column: Any) -> State:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return {"dtype": str(column.dtype), "array": column.to_numpy()}
    cells = column.to_numpy(dtype=object, copy=True)
    cells[column.isna().to_numpy()] = None
    return {"dtype": str(column.dtype), **_values_state(cells)}


def _inputs(state: State) -> Inputs:
    match state["kind"]:
        case "texts":
            return _texts(state)
        case "array":
            return state["array"]
        case "list":
            return _values(state).tolist()
        case "objects":
            return _values(state).reshape(state["shape"])
        case "sparse":
            from scipy import sparse

            return sparse.csr_matrix(
                (state["data"], state["indices"], state["indptr"]), tuple(state["shape"])
            )
    import pandas as pd

    names = _values(state["names"]).tolist()
    columns = (state["columns"][str(position)] for position in range(len(names)))
    series = [pd.Series(values := _values(own), dtype=values.dtype).astype(own["dtype"]) for own in columns]
    return pd.DataFrame(dict(enumerate(series))).set_axis(names, axis=1)


def fingerprint(corpus: Corpus) -> str:
    """Hash the content, whatever the file format, the ids, and the names of columns and groups."""
    digest = hashlib.sha256(corpus.task.encode())
    for name, part in _content(corpus):
        digest.update(f"{name} {part.nbytes}".encode())
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _content(corpus: Corpus) -> Iterator[tuple[str, Array]]:
    if corpus.layout.form == "text":
        yield from _texts_state(strings(corpus.inputs)).items()
    else:
        yield "rows", row_keys(corpus.inputs)
    targets = corpus.targets.tolist()
    if corpus.task == "regression":
        yield "values", corpus.targets + 0.0
    elif corpus.task == "extraction":
        yield "spans", _json_state([[span[:5] for span in spans] for spans in targets])["json"]
    else:
        codes, distinct = first_seen_codes(targets)
        multiple = corpus.task == "multilabel"
        yield "codes", codes
        yield "labels", _json_state(list(map(strings if multiple else cell_text, distinct)))["json"]
    if corpus.groups is not None:
        yield "groups", first_seen_codes(corpus.groups.tolist())[0]
    for name, values in (("times", corpus.times), ("weights", corpus.weights)):
        if values is not None:
            yield name, values.astype(np.float64)


def schema(corpus: Corpus) -> list[Any]:
    """Return the inputs' form, column names and types as a JSON value.

    The fingerprint leaves these out, but a user's estimator may depend on them, so a fit's key needs both.
    """
    types = getattr(corpus.inputs, "dtypes", {"": getattr(corpus.inputs, "dtype", None)})
    named = [list(map(str, pair)) for pair in types.items()] if hasattr(types, "items") else str(types)
    return [corpus.layout.form, [list(pair) for pair in corpus.layout.columns.items()], named]
