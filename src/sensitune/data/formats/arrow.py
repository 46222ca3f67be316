"""Reads Parquet and Arrow files, with the names of classes that Hugging Face keeps in them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import parse_json, strings
from sensitune.data.table import Request, Table

_ROWS_A_PIECE = 20_000
_PANDAS_INDEX = re.compile(r"__index_level_([0-9]+)__")


def read_parquet(data: bytes, name: str, request: Request) -> Iterator[Table]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(data))
        limits.require_table_size(name, metadata.num_rows, metadata.num_columns)
        groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        limits.require_unpacked_size(name, sum(group.total_byte_size for group in groups))
        schema = [metadata.schema.column(column) for column in range(metadata.num_columns)]
        # Only lists hold more values than rows. Asking about a damaged column makes Arrow end the process.
        lists = [position for position, column in enumerate(schema) if column.max_repetition_level]
        values = sum(group.column(position).num_values for group in groups for position in lists)
        limits.require_unpacked_size(name, 8 * values)
        # A text that many rows repeat is stored once. Read as a dictionary, it stays so.
        leaves = [column.path for column in schema]
        table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=leaves).read(use_threads=False)
        yield from _tables(table, name)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as Parquet ({error}). Export or copy it again.") from None


def read_arrow(data: bytes, name: str, request: Request) -> Iterator[Table]:
    """Read a Feather file, or the stream that Hugging Face's `save_to_disk` writes."""
    import pyarrow as pa

    # A packed buffer starts with its unpacked size, followed by the signature of LZ4 or Zstandard.
    words = np.frombuffer(data, "<i8", len(data) // 8)
    sizes = words[:-1][np.isin(words.view("<u4")[2::2], (0x184D2204, 0xFD2FB528))]
    limits.require_unpacked_size(name, sum(sizes[sizes > 0].tolist()))
    try:
        table = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()
        limits.require_table_size(name, table.num_rows, max(table.num_columns, 1))
        table.validate(full=True)
        yield from _tables(table, name)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as Arrow ({error}). Export or copy it again.") from None


def _tables(table: Any, name: str) -> Iterator[Table]:
    limits.require_unpacked_size(name, sum(_text_bytes(chunk) for own in table for chunk in own.chunks))
    class_names = _class_names((table.schema.metadata or {}).get(b"huggingface", b""))
    for first in range(0, table.num_rows, _ROWS_A_PIECE):
        part = table.slice(first, _ROWS_A_PIECE)
        columns = {
            _PANDAS_INDEX.sub(r"unnamed_\1", title): _cells(column)
            for title, column in zip(part.column_names, part.columns, strict=True)
        }
        yield Table(
            name, columns, range(first + 1, first + part.num_rows + 1), "row", class_names=class_names
        )


def _class_names(metadata: bytes) -> dict[str, list[str]]:
    """Return the names of each column that is a ClassLabel, or a list of them."""
    names = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for column, feature in parse_json(metadata.decode())["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                names[column] = strings(inner["names"])
    return names


def _text_bytes(array: Any) -> int:
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    nested = pa.types.is_nested(array.type) and hasattr(array, "values")
    return len(array.values) + _text_bytes(array.values) if nested else 0


def _cells(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_binary(column.type):
        # Older writers store text so. Other bytes, such as pictures, are left out later.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.string())
    if pa.types.is_map(column.type):
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    if pa.types.is_float32(column.type):
        # By way of its shortest digits, so that 0.1 is the 0.1 that a CSV file would hold.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_decimal(column.type) or pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    return column.to_pylist()
