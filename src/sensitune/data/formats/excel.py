"""Reads Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from sensitune.core.errors import InputError
from sensitune.data import limits
from sensitune.data.columns.cells import cell_text
from sensitune.data.formats.grid import grid_tables
from sensitune.data.source import BLOCK_BYTES
from sensitune.data.table import Request, SheetCells, Table, folded
from sensitune.data.wording import listed, quoted

# A cell with content, as opposed to one that only has a style.
_CELL_PLACE = re.compile(rb'c r="([A-Z]{1,4})([0-9]{1,10})"[^<>/]*>')
_REMEDY = "Open it in a spreadsheet and save it as .xlsx or CSV, without a password."


def read_workbook(data: bytes, name: str, request: Request) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            _require_modest_sheets(data, name)
        # OpenDocument's merged cells are not available.
        merges = b"opendocument" not in data[:200]
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if (wanted := request.options.sheet) is None:
            titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            titles = [_named([sheet.name for sheet in sheets], wanted, name, request)]
        grids = {title: workbook.get_sheet_by_name(title, load_merged_cells=merges) for title in titles}
        title = _with_the_data(grids, name)
        values = _rows(grids[title], grids[title].merged_cell_ranges if merges else None)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{name} cannot be read as a workbook ({error}). {_REMEDY}") from None
    first = (grids[title].start or (0, 0))[0] + 1
    piece = [list(map(cell_text, row)) for row in values], range(first, first + len(values))
    for table in grid_tables(iter([piece]), Table(name, {}, [], "row"), request):
        if len(sheets) > 1:
            table.note("sheet", f"{name}: read the sheet {quoted(title)}.", "Choose another with --sheet.")
        if request.predicting:
            # `select` hands these cells back to the user.
            for column, (header, texts) in enumerate(table.columns.items()):
                table.columns[header] = SheetCells(
                    texts, [values[row - first][column] for row in table.places]
                )
        yield table


def _rows(grid: Any, merged: Any) -> list[list[Any]]:
    """Return the cells. A cell that is merged down several rows is repeated in each."""
    rows: list[list[Any]] = grid.to_python(skip_empty_area=True)
    top, left = grid.start or (0, 0)
    for (first, column), (last, last_column) in merged or ():
        if column == last_column and 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _named(titles: list[str], wanted: str, name: str, request: Request) -> str:
    found = [title for title in titles if folded(title) == folded(wanted)]
    found += [title for position, title in enumerate(titles, 1) if str(position) == wanted]
    # --sheet names the training data's sheet, which a test file need not have.
    if not found and not (request.layout and len(titles) == 1):
        raise InputError(
            f"{name} has no sheet {quoted(wanted)}. Its sheets are: {listed(titles, 30)}. "
            "Choose one with --sheet."
        )
    return (found or titles)[0]


def _with_the_data(grids: dict[str, Any], name: str) -> str:
    """Return the title of the one sheet that is much larger than every other."""
    sizes = {title: grid.height * grid.width for title, grid in grids.items()}
    large = [title for title, size in sizes.items() if 4 * size > max(sizes.values())]
    if not large:
        raise InputError(f"{name} is empty: no visible sheet has any cells. Check that it was saved in full.")
    if len(large) > 1:
        raise InputError(f"{name} has data in the sheets {listed(large, 30)}. Choose one with --sheet.")
    return large[0]


def _require_modest_sheets(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.infolist():
            if "worksheets/" in part.filename:
                rows = columns = 0
                with archive.open(part) as sheet:
                    while places := sheet.read(BLOCK_BYTES):
                        if found := _CELL_PLACE.findall(places):
                            rows = max(rows, int(found[-1][1]))
                            columns = max(columns, *map(_column_number, {letters for letters, _ in found}))
                        limits.require_table_size(name, rows, columns, limits.SHEET_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
