"""Columns from the Python values that the readers of typed formats give."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import cast

import pyarrow as pa

from kurves.tables.cells import LARGEST_WHOLE_FLOAT, as_text
from kurves.tables.table import Reading, Table, column_names

_LARGEST_INTEGER = 2**63 - 1


def _is_gap(value: object) -> bool:
    is_nan = value != value
    return value is None or is_nan or (isinstance(value, str) and not value.strip())


def _is_whole(number: float) -> bool:
    return isinstance(number, int) or (number.is_integer() and abs(number) < LARGEST_WHOLE_FLOAT)


def _texts(values: Sequence[object]) -> pa.Array:
    return pa.array([as_text(value) for value in values], pa.string())


def _numbers(numbers: Sequence[float | None]) -> pa.Array:
    present = [number for number in numbers if number is not None]
    if any(isinstance(number, int) and abs(number) > _LARGEST_INTEGER for number in present):
        return _texts(numbers)  # So that a long identifier keeps its digits.
    convert, kind = (int, pa.int64()) if all(map(_is_whole, present)) else (float, pa.float64())
    return pa.array([None if number is None else convert(number) for number in numbers], kind)


def _as_moment(value: object) -> object:
    """A spreadsheet gives midnight as a date, and every other time as a datetime."""
    return datetime.combine(value, time()) if type(value) is date else value


def column_of(values: Sequence[object]) -> pa.ChunkedArray:
    """Values of one kind keep their type, and whole numbers are integers. A mixture is text."""
    cells = [None if _is_gap(value) else value for value in values]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds <= {int, float}:
        column = _numbers(cast("list[float | None]", cells))
    elif kinds in ({bool}, {date}, {timedelta}):
        column = pa.array(cells)
    elif kinds <= {date, datetime}:
        column = pa.array([_as_moment(cell) for cell in cells])
    else:
        column = _texts(cells)
    return pa.chunked_array([column])


def table_of(
    path: Path, names: Sequence[str], columns: list[pa.ChunkedArray], encoding: str | None = None
) -> Table:
    return Table(
        names=column_names(names),
        rows=len(columns[0]) if columns else 0,
        load=columns.__getitem__,
        path=path,
        reading=Reading(encoding=encoding),
    )
