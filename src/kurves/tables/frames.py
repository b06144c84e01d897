"""One reading of a frame, in memory or in a file: which columns it has, and which index."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from kurves.tables.arrow_types import ordinary_field
from kurves.tables.cells import is_text, plain
from kurves.tables.table import ROW_NAMES, Loader, Table, column_names

# Arrow stores a level under this name if it has none, or shares it with a column.
_UNNAMED_LEVEL = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class Level:
    """A level of a pandas index."""

    name: Hashable | None
    load: Loader

    def holds_text(self) -> bool:
        return is_text(plain(self.load()))


def with_index(table: Table, levels: Sequence[Level]) -> Table:
    """Unnamed numbers only count the rows, so they are left out. A column's name wins."""
    kept = [level for level in levels if level.name is not None or level.holds_text()]
    names = column_names([ROW_NAMES if level.name is None else str(level.name) for level in kept])
    index = {
        name: level.load for name, level in zip(names, kept, strict=True) if name not in table.names
    }
    return replace(table, index=index)


def _counted(start: int, step: int, span: slice) -> pa.ChunkedArray:
    return pa.chunked_array([start + step * np.arange(span.start, span.stop)])


def _named_ranges(schema: pa.Schema, rows: int, span: slice) -> list[Level]:
    """A RangeIndex is described in the metadata, and has no column."""
    return [
        Level(name=level["name"], load=partial(_counted, level["start"], level["step"], span))
        for level in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(level, dict)
        and level["name"] is not None
        # The metadata outlives a filter of the rows.
        and len(range(level["start"], level["stop"], level["step"])) == rows
    ]


def of_schema(
    schema: pa.Schema,
    rows: int,
    fetch: Callable[[int], pa.ChunkedArray],
    path: Path | None,
    span: slice | None = None,
) -> Table:
    """`fetch` gives a stored column by its position, and is called only when that is needed.

    `span` says which of the rows it gives, if not all.
    """
    span = span or slice(0, rows)

    def load(stored_position: int) -> pa.ChunkedArray:
        return ordinary_field(fetch(stored_position), schema.field(stored_position))

    index_columns = (schema.pandas_metadata or {}).get("index_columns", [])
    levels = _named_ranges(schema, rows, span)
    names, stored_positions = [], []
    for position, name in enumerate(schema.names):
        if _UNNAMED_LEVEL.fullmatch(name):
            levels.append(Level(name=None, load=partial(load, position)))
        elif name in index_columns:
            levels.append(Level(name=name, load=partial(load, position)))
        else:
            names.append(name)
            stored_positions.append(position)
    table = Table(
        names=column_names(names),
        rows=span.stop - span.start,
        load=lambda position: load(stored_positions[position]),
        path=path,
    )
    return with_index(table, levels)


def of_arrow(frame: pa.Table, path: Path | None = None) -> Table:
    return of_schema(frame.schema, frame.num_rows, frame.column, path)
