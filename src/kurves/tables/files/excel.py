"""Spreadsheets. The sheet that holds the wanted columns is the one meant."""

import io
import zipfile

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from kurves.errors import InputError, listing, option, worded
from kurves.labels import key
from kurves.tables.cells import as_text
from kurves.tables.files.layout import SAMPLED_ROWS, find_layout, to_table
from kurves.tables.files.request import Request
from kurves.tables.files.values import column_of
from kurves.tables.table import Reading, Table

XLS = rb"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# Beside the largest sheet, one that is both this short and this narrow holds notes and no data.
_NOTES_SHARE_OF_ROWS, _NOTES_SHARE_OF_COLUMNS = 0.25, 0.5

Grid = list[list[object]]
Corner = tuple[int, int]


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(name.lower() for name in archive.namelist())


def _filled(row: list[object]) -> int:
    return sum(1 for cell in row if str(cell).strip())


def _fill_merged(grid: Grid, ranges: list[tuple[Corner, Corner]]) -> None:
    for (top, left), (bottom, right) in ranges:
        if top >= len(grid) or left >= len(grid[top]):
            continue
        is_banner = right > left and _filled(grid[top]) == 1
        if is_banner:  # A title across the table would look like a header once it is filled.
            continue
        for row in grid[top : bottom + 1]:
            if _filled(row):
                span = len(row[left : right + 1])
                row[left : right + 1] = [grid[top][left]] * span


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    """The rows that are not empty, from the first column that is not."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        ranges = []
    # Merged ranges count from the sheet's corner, so the empty area must stay for now.
    grid: Grid = [list(row) for row in sheet.to_python(skip_empty_area=False)]
    _fill_merged(grid, ranges)
    _, first_column = sheet.start or (0, 0)
    return [row[first_column:] for row in grid if any(str(cell).strip() for cell in row)]


def _read_sheet(request: Request, book: CalamineWorkbook, name: str) -> Table | None:
    rows = _grid(book, name)
    if not rows:
        return None
    sample = [[as_text(cell) for cell in row] for row in rows[:SAMPLED_ROWS]]
    layout = find_layout(sample, request.wanted)
    if layout.start == len(rows):
        return None
    columns = [column_of(cells) for cells in zip(*rows[layout.start :], strict=True)]
    return to_table(request.path, layout, columns, Reading(sheet=name))


def _columns_found(request: Request, table: Table) -> int:
    return sum(table.named(name) is not None for name in request.wanted)


def _resembles(table: Table, training: Table) -> bool:
    """Whether a sheet could hold more rows of the training table, perhaps without the label."""
    if not table.has_header:
        return len(training.names) - len(table.names) in (0, 1)
    return any(table.named(name) for name in training.names)


def _for_second_table(request: Request, training: Table, tables: list[Table]) -> list[Table]:
    """The sheets that may be meant beside the training table."""
    if training.path is None or training.reading.sheet is None:
        return tables
    training_sheet = training.reading.sheet
    alike = [table for table in tables if _resembles(table, training)]
    namesakes = [table for table in alike if key(table.reading.sheet or "") == key(training_sheet)]
    if not request.path.samefile(training.path):
        return namesakes or tables
    others = [table for table in alike if table.reading.sheet != training_sheet]
    if not others and not request.or_same:
        raise InputError(
            worded(
                "{path} has no sheet with these columns but {sheet!r}, which is the training "
                "table. Give another file, or name a sheet with {option}.",
                path=request.path,
                sheet=training_sheet,
                option=option(request.sheet_option),
            )
        )
    return others or namesakes or tables


def _without_notes(tables: list[Table]) -> list[Table]:
    """A sheet of notes, or a list of the columns, is no rival to the data."""
    few_rows = _NOTES_SHARE_OF_ROWS * max(table.rows for table in tables)
    few_columns = _NOTES_SHARE_OF_COLUMNS * max(len(table.names) for table in tables)
    return [table for table in tables if table.rows > few_rows or len(table.names) > few_columns]


def _choose(request: Request, tables: list[Table]) -> Table:
    if request.besides is not None and request.sheet is None:
        tables = _for_second_table(request, request.besides, tables)
    most_found = max(_columns_found(request, table) for table in tables)
    # New rows need no label, so a second table is as likely to lack one column as to have it.
    allowance = 1 if request.besides is not None and most_found > 1 else 0
    enough = most_found - allowance
    tables = _without_notes([table for table in tables if _columns_found(request, table) >= enough])
    if len(tables) > 1:
        raise InputError(
            worded(
                "{path} has several sheets that could be meant: {sheets}. "
                "Choose one with {option}.",
                path=request.path,
                sheets=listing(table.reading.sheet for table in tables),
                option=option(request.sheet_option),
            )
        )
    return tables[0]


def _sheet_names(request: Request, book: CalamineWorkbook) -> list[str]:
    if request.sheet is None:
        return book.sheet_names
    if names := [name for name in book.sheet_names if key(name) == key(request.sheet)]:
        return names
    raise InputError(
        worded(
            "{path} has no sheet {sheet!r}. Give {option} one of {sheets}.",
            path=request.path,
            sheet=request.sheet,
            option=option(request.sheet_option),
            sheets=listing(book.sheet_names),
        )
    )


def read_workbook(request: Request, file: pa.NativeFile) -> Table:
    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(file.read())) as book:
            sheets = [_read_sheet(request, book, name) for name in _sheet_names(request, book)]
    except CalamineError as error:
        raise InputError(
            worded(
                "{path} cannot be read as a workbook ({error}). Save it again.",
                path=request.path,
                error=error,
            )
        ) from error
    tables = [table for table in sheets if table]
    if not tables:
        raise InputError(worded("{path} is empty: no sheet holds a table.", path=request.path))
    return _choose(request, tables)
