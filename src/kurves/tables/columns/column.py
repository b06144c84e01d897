"""How one column is read. It is learned from the training table, and applied to every later one."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kurves.arrays import Floats
from kurves.errors import InputError, worded
from kurves.matrices import dense, tidy
from kurves.tables.cells import as_text
from kurves.tables.columns import vectors
from kurves.tables.columns.categories import match_categories, read_answers
from kurves.tables.columns.dates import POSIX_CENTURY, read_dates
from kurves.tables.columns.durations import read_durations
from kurves.tables.columns.numbers import CURRENCIES, MULTIPLIERS, Numbers, read_numbers
from kurves.tables.features import Vectors
from kurves.tables.table import Table

QUANTITY_READERS = {"number": read_numbers, "date": read_dates, "duration": read_durations}
SCALAR_KINDS = (*QUANTITY_READERS, "boolean", "category")
VECTOR_KINDS = ("vector", "words")
FEATURE_KINDS = (*SCALAR_KINDS, *VECTOR_KINDS)


@dataclass(frozen=True)
class Column:
    """`kind` is one of FEATURE_KINDS, or else the reason why the column is left out."""

    name: str
    kind: str
    gaps: int = 0
    levels: tuple[str, ...] = ()
    style: str | None = None  # As in Numbers.
    percent: bool = False
    words: tuple[str, ...] = ()  # Stray cells among numbers, which are taken as gaps.
    strays: int = 0
    first_stray: int = 0  # A data row, from 1.
    unit: str | None = None  # Empty for none. Models stored by 0.1.0 did not record it.
    rows: int = 0
    is_flag: bool = False  # A column of numbers that are all 0 or 1.
    lone_levels: int = 0  # Levels of one row each, which tell how often a new level will come.
    width: int = 0  # Of a vector.
    is_sparse: bool = False
    parts: tuple[str, ...] = ()  # The columns of numbers that are a vector's coordinates, if any.

    @property
    def sources(self) -> tuple[str, ...]:
        """The names that it has in a table."""
        return self.parts or (self.name,)

    def read_vectors(self, table: Table) -> Vectors:
        """A column of one of the VECTOR_KINDS, in the terms of training."""
        names = list(map(table.find, self.sources))
        if self.kind == "words":
            return Vectors(vectors.read_words(table, names[0]), is_text=True)
        if not self.parts:
            rows = vectors.read_vectors(table, names[0], self.width)
            return Vectors(tidy(rows) if self.is_sparse else dense(rows))
        number = Column(self.name, "number", style=self.style, unit="")
        rows = np.nan_to_num(np.array([number.read(table, name) for name in names]).T.copy())
        vectors.refuse_unusable_values(table, self.name, rows)
        return Vectors(rows)

    def read(self, table: Table, name: str) -> Floats:
        """A later table's column in the terms of training, with NaN at gaps."""
        if self.kind == "category":
            return match_categories(table, name, self.levels)
        if self.kind == "boolean":
            numbers = read_answers(table, name, *self.levels)
        elif self.unit is None and self.kind == "number" and pa.types.is_duration(table[name].type):
            # A model stored by 0.1.0 learned long durations as bare ticks, and had a fixed century.
            return np.asarray(table[name].cast(pa.int64()).to_numpy(), np.float64)
        elif self.unit is None and self.kind == "date":
            numbers = read_dates(table, name, f"{self.style or ''} {POSIX_CENTURY}")
        elif self.is_flag:
            numbers = read_answers(table, name, "0", "1")
            if numbers.words.any():  # Not only yes and no, so perhaps other numbers.
                numbers = read_numbers(table, name, self.style)
        else:
            numbers = QUANTITY_READERS[self.kind](table, name, self.style)
        self._refuse_new_words(table, name, numbers)
        if not np.isnan(numbers.values).all():
            self._refuse_another_unit(table, name, numbers)
        return numbers.values

    def _refuse_new_words(self, table: Table, name: str, numbers: Numbers) -> None:
        for row in np.flatnonzero(numbers.words).tolist():
            word = as_text(table[name][row].as_py()).strip()
            if word not in self.words:
                expected = {
                    "boolean": worded("yes or no"),
                    "number": worded("a number"),
                    "date": worded("a date"),
                    "duration": worded("a duration"),
                }[self.kind]
                mostly_words = numbers.words.sum() > (~np.isnan(numbers.values)).sum()
                remedy = worded("Correct or empty the cell.")
                if mostly_words:
                    remedy = worded("Write it the same way in both.")
                raise InputError(
                    worded(
                        "{where}: {word!r} is not {expected}, as the column was in training. "
                        "{remedy}",
                        where=table.where(name, row),
                        word=word,
                        expected=expected,
                        remedy=remedy,
                    )
                )

    def _refuse_another_unit(self, table: Table, name: str, numbers: Numbers) -> None:
        if numbers.percent and not self.percent:
            raise InputError(
                worded(
                    "{where} is ambiguous: it is written with percent signs, unlike in training. "
                    "Write it the same way in both.",
                    where=table.where(name),
                )
            )
        if self.percent and not numbers.percent:
            raise InputError(
                worded(
                    "{where} is ambiguous: it is written without percent signs, unlike in "
                    "training. Write it the same way in both.",
                    where=table.where(name),
                )
            )
        learned = self.unit or ""
        left_off = not numbers.unit and learned not in MULTIPLIERS
        only_priced = not learned and numbers.unit in CURRENCIES
        if not (numbers.unit == learned or left_off or only_priced):
            now, then = (
                repr(unit) if unit else worded("no unit") for unit in (numbers.unit, learned)
            )
            raise InputError(
                worded(
                    "{where} has {unit} after or before its numbers, but training had "
                    "{training_unit}. Write it in the same unit in both.",
                    where=table.where(name),
                    unit=now,
                    training_unit=then,
                )
            )
