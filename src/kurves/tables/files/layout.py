"""Find the table among the first rows of a text file or sheet: titles, header and row names."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kurves.labels import as_number, key
from kurves.tables.files.header import Row, count_header_rows, filled, is_header, is_quantity
from kurves.tables.files.naming import aliases_from, names_from
from kurves.tables.table import ROW_NAMES, Reading, Table, column_names

SAMPLED_ROWS = 200  # The layout is found from these first rows alone.
_MOST_TITLE_ROWS = 30
# A title's commas split it into cells. One that is as wide as the table must be emptier.
_MOST_CELLS_OF_A_TITLE, _MOST_CELLS_OF_A_PADDED_TITLE = 3, 2
_ROWS_FOR_WIDTH = 5  # So many rows must be wider than a header for it to lack a cell.


@dataclass(frozen=True)
class Layout:
    """Each row of `header` has a cell for each column. The body starts at row `start`."""

    start: int
    width: int
    header: list[list[str]]


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The most common number of fields, and how many rows have it."""
    widths = Counter(map(len, rows))
    return max(widths.items(), key=lambda item: (item[1], item[0]))


def _count_titles(rows: Sequence[Row], width: int, wanted: Collection[str]) -> int:
    typical = sorted(map(filled, rows))[len(rows) // 2]

    def is_title(row: Row) -> bool:
        # A short row of numbers is a broken data row, and must be reported as one.
        cells = filled(row)
        if 2 * sum(map(is_quantity, row)) > cells:
            return False
        if abs(len(row) - width) > 1:
            return cells < typical or cells <= _MOST_CELLS_OF_A_TITLE
        return width > 1 and cells <= min(typical // 2, _MOST_CELLS_OF_A_PADDED_TITLE)

    # Sparser rows above one that names a wanted column are titles, however they look.
    names = {key(name) for name in wanted if as_number(name) is None}
    fullest = 0
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        is_fullest = filled(row) > (fullest if position else typical // 2)
        if is_fullest and len(row) >= width - 1 and names & set(map(key, row)):
            return position
        fullest = max(fullest, filled(row))
    return next((position for position, row in enumerate(rows) if not is_title(row)), 0)


def _completes(above: Row, header: Row) -> bool:
    """Whether a sparse row, which could pass for a title, has groups that the header needs."""
    if len(above) != len(header) or filled(above) < 2:
        return False
    names = [key(cell) for cell in header if cell.strip()]
    names_repeat = len(set(names)) < len(names)
    pairs = zip(above[1:], header[1:], strict=True)
    return names_repeat or any(upper.strip() and not lower.strip() for upper, lower in pairs)


def _aligned(first: Row, body: Sequence[Row], width: int) -> list[str]:
    """The first row, with the blank cell that some programs leave out of a header."""
    if len(first) == width - 1 and all(len(row) >= width for row in body[:_ROWS_FOR_WIDTH]):
        if not any(row[-1].strip() for row in body):
            return [*first, ""]
        if len({row[0] for row in body}) == len(body) and not any(map(is_quantity, first)):
            return ["", *first]  # R leaves out the header of its row names.
    return list(first)


def find_layout(rows: Sequence[Row], wanted: Collection[str]) -> Layout:
    """`rows` are the first rows that are not empty; `wanted` are column names the user gave."""
    width, _ = usual_width(rows)
    top = _count_titles(rows, width, wanted)
    body = rows[top + 1 :]
    first = _aligned(rows[top], body, width)
    if not is_header(first, body, wanted):
        return Layout(start=top, width=width, header=[])
    start = top + count_header_rows([first, *body])
    header = [first, *rows[top + 1 : start]]
    if top and _completes(rows[top - 1], first):
        header.insert(0, rows[top - 1])
    while len(first) > width and not first[-1].strip():
        first.pop()
    blanks = [""] * len(first)
    padded = [[*row, *blanks][: len(first)] for row in header]
    return Layout(start=start, width=len(first), header=padded)


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_string(column.type):
        return pc.invert(pc.utf8_length(pc.utf8_trim_whitespace(column)).cast(pa.bool_()))
    return column.is_null()


def without_empty_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    empty = _is_blank(columns[0])
    for column in columns[1:]:
        if not pc.any(empty).as_py():
            return columns
        empty = pc.and_(empty, _is_blank(column))
    return [column.filter(pc.invert(empty)) for column in columns]


def used_columns(layout: Layout, columns: list[pa.ChunkedArray]) -> list[int]:
    """The positions of all but the empty columns that have no name."""
    names = names_from(layout.header) if layout.header else [""] * layout.width
    used = [
        position
        for position, name in enumerate(names)
        if name or not pc.all(_is_blank(columns[position])).as_py()
    ]
    if used and not layout.header:  # An empty column in the middle still has its position.
        return list(range(used[0], used[-1] + 1))
    return used


def to_table(
    path: Path,
    layout: Layout,
    columns: list[pa.ChunkedArray],
    reading: Reading,
    used: list[int] | None = None,
) -> Table:
    """Name the columns that are used, and drop empty rows."""
    columns = without_empty_rows(columns)
    names = names_from(layout.header) if layout.header else [""] * layout.width
    used = used_columns(layout, columns) if used is None else used
    if used and layout.header and not names[used[0]]:
        names[used[0]] = ROW_NAMES
    kept = [columns[position] for position in used]
    return Table(
        names=column_names([names[position] for position in used]),
        rows=len(columns[0]),
        load=kept.__getitem__,
        path=path,
        has_header=bool(layout.header),
        reading=replace(
            reading,
            title_rows=layout.start - len(layout.header),
            extra_header_rows=len(layout.header[1:]),
        ),
        aliases=[aliases_from(layout.header, position) for position in used],
    )
