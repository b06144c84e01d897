"""A table's input columns, for a rival that prepares its own."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from kurves.arrays import Ints, TableLike
from kurves.tables.columns.numbers import read_numbers
from kurves.tables.schema import Schema
from kurves.tables.sources import library_of
from kurves.tables.table import Table


def _with_numbers_read(table: Table, names: list[str], schema: Schema) -> TableLike:
    numbers = [column for column in schema.columns if column.kind == "number"]
    columns = {name: table[name] for name in names}
    for column in numbers:
        name = table.find(column.name)
        columns[name] = read_numbers(table, name, column.style).values
    frame = pa.table(columns)
    if find_spec("pandas"):
        return frame.to_pandas()
    return np.column_stack([column.to_numpy() for column in frame.columns])


def raw_rows(original: TableLike, table: Table, schema: Schema) -> Callable[[Ints], TableLike]:
    """Rows of the user's frame or array or else, for a file, of one whose numbers have been read.

    A column of vectors that is the only feature comes as a matrix.
    """
    if schema.is_one_vector:
        return schema.encode(table).vectors[0].rows.__getitem__
    names = list(filter(None, map(table.named, schema.inputs)))
    is_frame = library_of(original) in ("pandas", "polars") or isinstance(original, np.ndarray)
    if is_frame and not set(names) & set(table.index_names):
        positions = [table.names.index(name) for name in names]
        frame = getattr(original, "iloc", original)[:, positions]  # type: ignore[index, call-overload]
    else:
        frame = _with_numbers_read(table, names, schema)
    return lambda rows: getattr(frame, "iloc", frame)[rows]  # type: ignore[index, call-overload]
