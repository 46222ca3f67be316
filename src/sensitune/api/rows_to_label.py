"""What `select` and `review` share: the list of rows that they return, and the checks of their options."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensitune.core.errors import InputError
from sensitune.core.types import Rows
from sensitune.data.export import Columns, require_new_file, write_new_file

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class RowsToLabel:
    """Rows for people to look at, the first of them most worth it."""

    columns: Columns
    # Each row's position, from 0, in the pool or in the labelled data as it was read.
    rows: Rows
    # What was done and found, in sentences.
    message: str

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return self.message

    def frame(self) -> pd.DataFrame:
        """Return the rows as a data frame, whose index is `rows`."""
        import pandas as pd

        return pd.DataFrame(self.columns, index=self.rows)

    def save(self, path: str | Path) -> Path:
        """Write a new .csv, .xlsx, .jsonl or .parquet file, or Label Studio's tasks as .json."""
        write_new_file(self.columns, Path(path))
        return Path(path)


def check_request(count: Any, out: str | Path | None) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(f"count (--count) cannot be {count!r}. Choose a number of rows, at least 1.")
    if out is not None:
        require_new_file(Path(out))
