"""States the largest input that is read, and refuses what is larger."""

from sensitune.core.errors import InputError

DOCUMENT_CHARACTERS = 20_000_000
SENTENCE_TOKENS = 1_000_000
# Of a gzip, zip, Excel, Parquet or Arrow file, and of a JSON file that holds one value.
UNPACKED_BYTES = 1 << 30
ARCHIVED_FILES = 100_000
YAML_CHARACTERS = 20_000_000
# Of JSON, whose parser sets it, and of YAML.
NESTING = 200
CLASSES = 10_000
COLUMNS = 100_000
CELLS = 100_000_000
# Excel's reader holds every cell between the corners of a sheet, filled or not.
SHEET_CELLS = 30_000_000
FEATURES = 30_000_000
FEWEST_ROWS = 10


def document_too_long(where: str) -> InputError:
    return InputError(
        f"{where} is longer than the limit of {DOCUMENT_CHARACTERS:,} characters for a document. "
        "Split it into shorter documents."
    )


def require_unpacked_size(name: str, size: int) -> None:
    if size > UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {UNPACKED_BYTES >> 30} GiB. "
            "Save the data as uncompressed CSV or JSON Lines, or use a sample of it."
        )


def require_table_size(name: str, rows: int, columns: int, cells: int = CELLS) -> None:
    if columns > COLUMNS or rows * columns > cells:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns, past the limit of {COLUMNS:,} columns or "
            f"{cells:,} cells. Remove stray cells and unused columns, or save sparse data as LIBSVM."
        )
