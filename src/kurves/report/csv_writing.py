"""Columns as CSV that a spreadsheet opens safely."""

import contextlib
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kurves.arrays import ColumnLike
from kurves.tables.cells import as_text, is_numeric, is_text, plain
from kurves.tables.sources import to_column

# Without this mark, Excel reads anything beyond ASCII in a local encoding.
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_FORMULA = r"^(\s*[=+\-@＝＋－＠].|[\t\r=])"
_NUMBER = r"^\s*[-+][$€£¥]?[\d.,' ]*\d[.,]?([eE][-+]?\d+)? ?%?\s*$"

Columns = Mapping[str, ColumnLike]


def _whole_if_it_is(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A gap makes floats of a column of identifiers, and Arrow writes long ones as 1.38e+10."""
    if pa.types.is_floating(column.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column


def _harmless(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    column = plain(column)
    if is_numeric(column):
        return _whole_if_it_is(column)
    if not is_text(column):
        column = pa.chunked_array([[as_text(cell) for cell in column.to_pylist()]])
    risky = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _encoded(columns: Columns, with_header: bool) -> bytes:
    names = _harmless(to_column(list(columns))).to_pylist()
    out = pa.BufferOutputStream()
    table = pa.table([_harmless(to_column(values)) for values in columns.values()], names)
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(include_header=with_header))
    return out.getvalue().to_pybytes()


def to_csv(columns: Columns) -> bytes:
    text = _encoded(columns, with_header=True)
    return text if text.isascii() else _BYTE_ORDER_MARK + text


def write_parts(parts: Iterable[Columns], path: Path) -> None:
    """The same bytes as `to_csv` gives for all the rows at once."""
    is_ascii = True
    with path.open("wb") as file:
        for place, columns in enumerate(parts):
            text = _encoded(columns, with_header=place == 0)
            is_ascii &= text.isascii()
            file.write(text)
    if not is_ascii:
        unmarked = path.rename(path.with_suffix(".unmarked"))
        with unmarked.open("rb") as source, path.open("wb") as file:
            file.write(_BYTE_ORDER_MARK)
            shutil.copyfileobj(source, file)
        unmarked.unlink()


def beside(given: Columns, ours: Collection[str]) -> Columns:
    """The user's columns, renamed where one of ours has the same name."""
    kept = {}
    for original, values in given.items():
        name = original
        while name in ours or (name != original and name in given):
            name += " (input)"
        kept[name] = values
    return kept
