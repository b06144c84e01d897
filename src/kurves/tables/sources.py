"""One way in for every source: a path, a pandas, Polars or Arrow table, or a matrix."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeGuard, cast

import numpy as np
import pyarrow as pa

from kurves.arrays import Array, ColumnLike, Frame, TableLike
from kurves.errors import InputError, worded
from kurves.matrices import is_sparse, tidy
from kurves.tables import frames
from kurves.tables.arrow_types import ordinary
from kurves.tables.cells import as_text
from kurves.tables.embeddings import SPARSE_NAME, loaders_of
from kurves.tables.files import read_file
from kurves.tables.files.request import Request, SheetOption
from kurves.tables.table import Table, column_names, of_loaders
from kurves.tables.vector_cells import column_of_rows

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Library = Literal["pandas", "polars", "pyarrow"]
_LIBRARIES: tuple[Library, ...] = ("pandas", "polars", "pyarrow")
_PEEKED_CELLS = 100


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def library_of(source: object) -> Library | None:
    """The package that a table or one of its base classes comes from, without importing it."""
    for kind in type(source).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in _LIBRARIES:
            return package
    return None


def _is_pandas_frame(source: object) -> TypeGuard["pd.DataFrame"]:
    return library_of(source) == "pandas" and getattr(source, "ndim", None) == 2


def _is_polars_frame(source: object) -> TypeGuard["pl.DataFrame | pl.LazyFrame"]:
    return library_of(source) == "polars" and hasattr(source, "lazy")


def _is_polars_series(source: object) -> TypeGuard["pl.Series"]:
    return library_of(source) == "polars" and hasattr(source, "dtype")


def _streams_a_table(source: object) -> bool:
    """A series can hand its values to Arrow too, and has a shape that tells it apart."""
    if not hasattr(source, "__arrow_c_stream__"):
        return False
    return not hasattr(source, "shape") or len(source.shape) == 2


def _as_array(values: object) -> Array:
    """A list keeps its Python objects, or NumPy would turn a NaN among texts into a word."""
    return np.asarray(values, None if hasattr(values, "dtype") else object)


def _as_texts(values: Iterable[object]) -> pa.Array:
    return pa.array([as_text(value) for value in values], pa.string())


def _from_values(values: "Array | pd.Series") -> pa.Array | pa.ChunkedArray:
    """From a NumPy array or anything of pandas that has one dimension."""
    if isinstance(values.dtype, np.dtype) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if hasattr(values.dtype, "fill_value"):  # Arrow refuses a sparse column.
        values = np.asarray(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowNotImplementedError, OverflowError, TypeError, ValueError):
        return _as_texts(values)


def _from_polars(series: "pl.Series") -> pa.Array:
    """Arrow has no type for 128-bit integers or Python objects."""
    if str(series.dtype) in ("Int128", "UInt128", "Object"):  # Older versions lack the first two.
        return _from_values(np.fromiter(series.to_list(), object))
    try:
        return series.to_arrow()
    except (
        pa.ArrowInvalid,
        pa.ArrowNotImplementedError,
    ):  # One of them lies inside a list or struct.
        return _as_texts(series.to_list())


def _one_dimensional(values: ColumnLike, name: str | None) -> "Array | pd.Series":
    array = cast("pd.Series", values) if library_of(values) == "pandas" else _as_array(values)
    if array.ndim == 1:
        return array
    if array.shape[1:] != (1,):
        name = worded("A column") if name is None else name
        raise InputError(
            worded(
                "{name} must be a list of values, one for each row, but has shape {shape}.",
                name=name,
                shape=array.shape,
            )
        )
    return np.asarray(array)[:, 0]


def to_column(values: ColumnLike, name: str | None = None) -> pa.ChunkedArray:
    """One column from a series, an array or a list. Mixed cells become text."""
    if _is_polars_series(values):
        column = _from_polars(values)
    elif isinstance(values, pa.Array | pa.ChunkedArray):
        column = values
    else:
        column = _from_values(_one_dimensional(values, name))
    return ordinary(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def _named_column(name: str, cells: ColumnLike) -> pa.ChunkedArray:
    """In a dict, a matrix is one column of vectors."""
    if is_sparse(cells):
        return column_of_rows(tidy(cells))
    if isinstance(cells, list | tuple | np.ndarray) and np.ndim(cells[:1]) == 2:
        with suppress(ValueError):  # Lists of several lengths, or with gaps.
            rows = np.asarray(cells)
            if rows.ndim == 2 and rows.shape[1] > 1 and rows.dtype.kind in "fiub":
                return column_of_rows(rows)
    return to_column(cells, worded("Column {name!r}", name=name))


def _of_columns(
    names: Sequence[object], columns: list[pa.ChunkedArray], *, has_header: bool = True
) -> Table:
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InputError(
            worded(
                "The columns differ in length: {shortest:,} and {longest:,} rows.",
                shortest=min(lengths),
                longest=max(lengths),
            )
        )
    return Table(
        names=column_names([str(name) for name in names]),
        rows=max(lengths, default=0),
        load=columns.__getitem__,
        has_header=has_header,
    )


def _of_pandas(frame: "pd.DataFrame") -> Table:
    table = _of_columns(list(frame.columns), [to_column(cells) for _, cells in frame.items()])
    levels = [
        frames.Level(name=name, load=partial(to_column, frame.index.get_level_values(position)))
        for position, name in enumerate(frame.index.names)
    ]
    return frames.with_index(table, levels)


def read(
    source: TableLike | Table,
    wanted: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    *,
    besides: Table | None = None,
    or_same: bool = False,
    sheet_option: SheetOption = "sheet",
) -> Table:
    """`wanted` are names that the table should have. They help to find its header and its sheet.

    The other arguments matter only for files, and are described by `Request`.
    """
    if isinstance(source, Table):
        return source
    if is_path(source):
        request = Request(
            path=Path(source).expanduser(),
            wanted=wanted,
            encoding=encoding,
            sheet=sheet,
            sheet_option=sheet_option,
            besides=besides,
            or_same=or_same,
        )
        return read_file(request)
    if isinstance(source, Mapping):
        return _of_columns(list(source), [_named_column(*item) for item in source.items()])
    if is_sparse(source):
        rows = tidy(source)
        loaders = loaders_of(rows, SPARSE_NAME, "column", wanted)
        return replace(of_loaders(loaders, rows.shape[0]), has_header=SPARSE_NAME in loaders)
    if _is_pandas_frame(source):
        return _of_pandas(source)
    if _is_polars_frame(source):
        frame = source.lazy().collect()
        return _of_columns(frame.columns, [to_column(series) for series in frame.get_columns()])
    if _streams_a_table(source):
        return frames.of_arrow(pa.table(source))
    array = _as_array(source)
    # Lists in a bare list are more likely rows, of which one is too short.
    kinds = (str, list, np.ndarray) if library_of(source) else (str,)
    if array.ndim == 1 and any(isinstance(cell, kinds) for cell in array[:_PEEKED_CELLS]):
        name = getattr(source, "name", None) or ""  # Texts or vectors, which are one column.
        return _of_columns([name], [to_column(cast(ColumnLike, source))], has_header=False)
    if array.ndim != 2:
        raise InputError(
            worded(
                "Expected a path, a data frame or a matrix, but got {kind} with shape {shape}.",
                kind=type(source).__name__,
                shape=array.shape,
            )
        )
    if SPARSE_NAME in wanted and array.dtype.kind in "fiub":  # Training had the same, sparse.
        return _of_columns([SPARSE_NAME], [column_of_rows(array)])
    columns = [to_column(cells) for cells in array.T]
    return _of_columns([""] * len(columns), columns, has_header=False)


def with_column(table: Table, values: ColumnLike, name: str) -> tuple[Table, str]:
    """A table with one more column, for values that were given apart, and that column's name."""
    column = to_column(values, name)
    if len(column) != table.rows:
        raise InputError(
            worded(
                "The table has {rows:,} rows, but {name} has {count:,}.",
                rows=table.rows,
                name=name,
                count=len(column),
            )
        )
    while table.named(name):
        name += "_"

    def load(position: int) -> pa.ChunkedArray:
        return column if position == len(table.names) else table.load(position)

    return replace(table, names=[*table.names, name], load=load), name


def in_library(library: Library | None, columns: Mapping[str, ColumnLike]) -> Frame:
    """Columns as the kind of table that the user works with: pandas, Polars, or else Arrow."""
    table = pa.table({name: to_column(values) for name, values in columns.items()})
    if library == "pandas":
        return table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if library == "polars" else table


def like(source: TableLike, columns: Mapping[str, ColumnLike]) -> Frame:
    """Columns that describe the rows of `source`: in its library, and with its pandas index."""
    frame = in_library(library_of(source), columns)
    if library_of(source) != "pandas":
        return frame
    return cast("pd.DataFrame", frame).set_axis(cast("pd.DataFrame", source).index)
