"""The features of a training table, and how to find them in a later one."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

import numpy as np

from kurves.arrays import ColumnLike, Floats, Ints, TableLike
from kurves.errors import InputError, listing, option, worded
from kurves.matrices import are_empty, is_sparse
from kurves.tables import sources
from kurves.tables.columns.column import SCALAR_KINDS, Column
from kurves.tables.columns.inference import learn_column
from kurves.tables.columns.numbers import read_numbers
from kurves.tables.columns.vectors import vector_width
from kurves.tables.embeddings import is_an_embedding, numbered_runs
from kurves.tables.features import Features, Vectors
from kurves.tables.table import Table
from kurves.tables.vector_cells import holds_sparse_rows


@dataclass(frozen=True)
class Schema:
    """The features are `columns`, of one value each, and `vectors`.

    `layouts` are the orders that a table without a header can have.
    """

    columns: tuple[Column, ...]
    layouts: tuple[tuple[str, ...], ...]
    vectors: tuple[Column, ...] = ()

    @property
    def features(self) -> tuple[Column, ...]:
        return (*self.columns, *self.vectors)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.features]

    @property
    def needed(self) -> list[str]:
        """The columns that another table must have."""
        return [name for column in self.features for name in column.sources]

    @property
    def too_long_to_copy(self) -> list[str]:
        """The columns that an output file leaves out."""
        return [one.name for one in self.vectors if one.kind == "vector" and not one.parts]

    @property
    def is_one_vector(self) -> bool:
        """Whether a bare matrix is a whole table."""
        return self.needed == self.too_long_to_copy[:1]

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every column that was offered as a feature, whether or not it is used."""
        return self.layouts[-1]

    @property
    def levels(self) -> Ints:
        """The number of levels of each categorical feature, and 0 for the others."""
        return np.array(
            [len(column.levels) if column.kind == "category" else 0 for column in self.columns], int
        )

    def read(self, source: TableLike | Table) -> Table:
        """Another table for the same model."""
        if self.is_one_vector and (is_sparse(source) or isinstance(source, np.ndarray)):
            source = {self.needed[0]: cast(ColumnLike, source)}
        table = sources.read(source, self.needed)
        is_bare_matrix = self.is_one_vector and not table.has_header
        if is_bare_matrix and len(table.names) == self.vectors[0].width:
            rows = np.column_stack([read_numbers(table, name).values for name in table.names])
            as_vectors = sources.read({self.needed[0]: rows})
            return replace(as_vectors, path=table.path, rows_before=table.rows_before)
        return table.named_like(*self.layouts)

    def encode(self, table: Table) -> Features:
        """Another table's features, matched by name."""
        if missing := [name for name in self.needed if not table.named(name)]:
            raise InputError(
                worded(
                    "{source} lacks the columns {missing}, which the model uses. It has {columns}.",
                    source=table.source,
                    missing=listing(missing),
                    columns=listing(table.names),
                )
            )
        numbers = [column.read(table, table.find(column.name)) for column in self.columns]
        vectors = tuple(column.read_vectors(table) for column in self.vectors)
        return Features(_matrix(numbers, table.rows), vectors)


def _matrix(columns: Sequence[Floats], rows: int) -> Floats:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _why_left_out(column: Column) -> str:
    return {
        "constant": worded("{column}: constant", column=column.name),
        "counter": worded("{column}: counter", column=column.name),
        "identifier": worded("{column}: identifier", column=column.name),
    }[column.kind]


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The columns that are not to be treated as they look.

    `may_gather` lets columns that look like an embedding's coordinates become one vector.
    """

    keep: Collection[str] = ()
    categorical: Collection[str] = ()
    text: Collection[str] = ()
    may_gather: bool = True


def _embeddings(
    learned: dict[str, tuple[Column, Floats]], classes: int
) -> Iterator[tuple[Column, Vectors]]:
    numbers = [
        name for name, (one, _) in learned.items() if one.kind == "number" and not one.percent
    ]
    for run in numbered_runs(numbers):
        rows = np.array([learned[name][1] for name in run]).T.copy()
        if is_an_embedding(rows, classes):
            name, style = f"{run[0]} … {run[-1]}", learned[run[0]][0].style
            column = Column(name, "vector", style=style, width=len(run), parts=tuple(run))
            yield column, Vectors(np.nan_to_num(rows, copy=False))


def _as_vectors(table: Table, name: str, asked: Asked) -> tuple[Column, Vectors] | None:
    if name in asked.text:
        column = Column(name, "words")
    elif name not in asked.categorical and (width := vector_width(table, name)):
        column = Column(name, "vector", width=width, is_sparse=holds_sparse_rows(table[name].type))
    else:
        return None
    return column, column.read_vectors(table)


def _nothing_to_use(table: Table, columns: Iterable[Column]) -> InputError:
    return InputError(
        worded(
            "{source} has no usable feature column (left out: {reasons}). "
            "Add some, or bring one back with {option}.",
            source=table.source,
            reasons=listing(map(_why_left_out, columns)) or worded("none"),
            option=option("keep"),
        )
    )


def infer(
    table: Table, names: Sequence[str], asked: Asked | None = None, classes: int = 2
) -> tuple[Schema, Features, list[Column]]:
    """The schema, the features, and every column's treatment."""
    asked = asked or Asked()
    table = replace(table, load=lru_cache(1)(table.load))  # Each column is looked at several times.
    read, learned = [], {}
    for name in names:
        if found := _as_vectors(table, name, asked):
            read.append(found)
        else:
            keep, categorical = name in asked.keep, name in asked.categorical
            learned[name] = learn_column(table, name, keep=keep, categorical=categorical)
    if not (read or any(column.kind in SCALAR_KINDS for column, _ in learned.values())):
        texts = [Column(name, "words") for name, (one, _) in learned.items() if one.kind == "text"]
        if not texts:
            raise _nothing_to_use(table, (column for column, _ in learned.values()))
        read = [(column, column.read_vectors(table)) for column in texts]
    read += _embeddings(learned, classes) if asked.may_gather else []
    read.sort(key=lambda pair: pair[0].name)  # So that the order of the columns does not matter.
    vectors = tuple(
        replace(column, gaps=int(are_empty(one.rows).sum()), rows=table.rows)
        for column, one in read
    )
    taken = {name for column in vectors for name in column.sources}
    others = [pair for name, pair in learned.items() if name not in taken]
    used = [(column, values) for column, values in others if column.kind in SCALAR_KINDS]
    return (
        Schema(
            columns=tuple(column for column, _ in used), layouts=(tuple(names),), vectors=vectors
        ),
        Features(
            _matrix([values for _, values in used], table.rows), tuple(one for _, one in read)
        ),
        [*(column for column, _ in others), *vectors],
    )
