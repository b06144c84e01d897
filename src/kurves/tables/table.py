"""Named columns as they were read, before any is given a meaning."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kurves.errors import InputError, listing, worded
from kurves.labels import key
from kurves.tables import number_text
from kurves.tables.cells import is_text, plain
from kurves.tables.vector_cells import holds_lists

MOST_COLUMNS = 10_000
ROW_NAMES = "row name"  # For R's row names and a pandas index, which have no header.
_PEEKED_ROWS = 300  # The first rows of every column tell the table's decimal mark.
ColumnName = str | int
Loader = Callable[[], pa.ChunkedArray]


def is_position(name: ColumnName) -> bool:
    return re.fullmatch(r"-?\d+", str(name)) is not None


def column_names(header: Sequence[str]) -> list[str]:
    """Names for every column: blanks get their position, and repeats a number each."""
    names = [cell.strip() or f"column {position}" for position, cell in enumerate(header, 1)]
    totals, seen = Counter(names), Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        if totals[name] > 1:
            while f"{name} ({seen[name]})" in totals:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def check_width(source: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            worded(
                "{source} has {columns:,} columns, and the limit is {limit:,}. "
                "Keep one row for each case, and fewer columns.",
                source=source,
                columns=columns,
                limit=MOST_COLUMNS,
            )
        )


def _unambiguous(spellings: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """From each spelling's key to its column's name, or to None if several columns share it."""
    found: dict[str, str | None] = {}
    for spelling, name in spellings:
        if found.setdefault(key(spelling), name) != name:
            found[key(spelling)] = None
    return found


@dataclass(frozen=True)
class Reading:
    """What was found out about a file in reading it."""

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    title_rows: int = 0
    extra_header_rows: int = 0


@dataclass(frozen=True)
class Table:
    """`load` gives the column at a position in `names`.

    `index` holds the levels of a pandas index, which have a name but no position. `aliases` gives,
    by position, what the other header rows call a column.
    """

    names: list[str]
    rows: int
    load: Callable[[int], pa.ChunkedArray] = field(repr=False)
    path: Path | None = None
    has_header: bool = True
    reading: Reading = field(default_factory=Reading)
    index: Mapping[str, Loader] = field(default_factory=dict, repr=False)
    aliases: Sequence[Sequence[str]] = field(default=(), repr=False)
    rows_before: int = 0  # In the file, where this is one part of it.

    def __post_init__(self) -> None:
        if not self.rows or not self.names:
            raise InputError(
                worded(
                    "{source} is empty: it has no data rows. Give a table with rows.",
                    source=self.source,
                )
            )
        check_width(self.source, len(self.names))

    @property
    def index_names(self) -> tuple[str, ...]:
        return tuple(self.index)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        """A column's name wins over a level of the index, and that over an alias."""
        of_aliases = _unambiguous(
            (alias, name)
            for name, aliases in zip(self.names, self.aliases, strict=False)
            for alias in aliases
        )
        of_index = _unambiguous((name, name) for name in self.index)
        of_names = _unambiguous((name, name) for name in self.names)
        return of_aliases | of_index | of_names

    @cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the table's text shows, for a column that does not show it itself."""
        columns = map(self.load, range(len(self.names)))
        heads = (
            plain(column.slice(0, _PEEKED_ROWS))
            for column in columns
            if not holds_lists(column.type)
        )
        texts = [head.cast(pa.large_string()).combine_chunks() for head in heads if is_text(head)]
        if not texts:
            return None
        written = number_text.normalised(pc.unique(pa.concat_arrays(texts)))
        return number_text.evident_mark(number_text.without_symbols(written))

    @property
    def source(self) -> str:
        return worded("The table") if self.path is None else str(self.path)

    @property
    def file_name(self) -> str | None:
        return None if self.path is None else self.path.name

    def columns_but(self, left_out: Iterable[str]) -> dict[str, pa.ChunkedArray]:
        """Those of the index come first."""
        names = set(map(self.named, left_out))
        return {name: self[name] for name in (*self.index_names, *self.names) if name not in names}

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name in self.index:
            return self.index[name]()
        return self.load(self._positions[name])

    def where(self, name: str, row: int | None = None) -> str:
        if row is None:
            return worded("{source}, column {name!r}", source=self.source, name=name)
        return worded(
            "{source}, column {name!r}, data row {row}",
            source=self.source,
            name=name,
            row=self.rows_before + row + 1,
        )

    def named(self, name: str) -> str | None:
        """The column with this name, or else the only one so called in another case or row."""
        if name in self._positions or name in self.index:
            return name
        return self._spellings.get(key(name))

    def find(self, wanted: ColumnName) -> str:
        """Resolve a name, or a position from 1 (-1 is the last). A name wins."""
        if name := self.named(str(wanted)):
            return name
        if self.named(f"{wanted} (1)") and self.named(f"{wanted} (2)"):
            raise InputError(
                worded(
                    "{source} has more than one column called {name!r}. "
                    "Rename one, or give its position.",
                    source=self.source,
                    name=wanted,
                )
            )
        if is_position(wanted):
            position = int(wanted)
            if 0 < abs(position) <= len(self.names):
                return self.names[position - 1 if position > 0 else position]
            raise InputError(
                worded(
                    "{source} has no column {name}: it has {count} columns. "
                    "Positions count from 1, and -1 is the last.",
                    source=self.source,
                    name=wanted,
                    count=len(self.names),
                )
            )
        by_key = {key(name): name for name in (*self.names, *self.index)}
        close = [by_key[match] for match in difflib.get_close_matches(key(str(wanted)), by_key)]
        if not self.has_header:
            hint = worded("It has no header row, so give a position from 1; -1 is the last.")
        elif close:
            hint = worded("Did you mean {columns}?", columns=listing(close))
        else:
            hint = worded("Its columns are {columns}.", columns=listing(self.names))
        raise InputError(
            worded(
                "{source} has no column {name!r}. {hint}",
                source=self.source,
                name=str(wanted),
                hint=hint,
            )
        )

    def named_like(self, *layouts: Sequence[str]) -> "Table":
        """Give a table without a header the names of the first layout that is as wide."""
        if self.has_header:
            return self
        for names in layouts:
            if len(names) == len(self.names):
                return replace(self, names=list(names))
        raise InputError(
            worded(
                "{source} has no header and {count} columns, but the training table has "
                "{training_count}. Give it the same columns, or a header.",
                source=self.source,
                count=len(self.names),
                training_count=len(layouts[-1])
                if len(self.names) < len(layouts[-1])
                else len(layouts[0]),
            )
        )


def of_loaders(loaders: Mapping[str, Loader], rows: int, path: Path | None = None) -> Table:
    in_order = list(loaders.values())
    return Table(
        names=list(loaders), rows=rows, load=lambda position: in_order[position](), path=path
    )
