"""Learn from a training table what kind of column each is."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from kurves.arrays import Floats
from kurves.errors import InputError, worded
from kurves.kernels.exact import LARGEST_VALUE
from kurves.tables.cells import GAP_WORDS, as_text, is_numeric, plain
from kurves.tables.columns import identifiers
from kurves.tables.columns.categories import no_and_yes, read_answers, read_categories
from kurves.tables.columns.column import QUANTITY_READERS, Column
from kurves.tables.columns.dates import holds_dates, is_date_text
from kurves.tables.columns.durations import DAY, HOUR, are_durations, read_durations
from kurves.tables.table import Table

# A column holds dates or durations if most of a sample of its cells do.
_SAMPLED_CELLS = 100
_MOSTLY = 0.8
_SMALL_HOURS = 3 * HOUR  # Times of day are seldom mostly before 03:00, and durations often are.
# Words among numbers are gaps if they are rare, or are a few codes among many different numbers.
_MOST_STRAY_SHARE = 0.05
_FEW_WORDS, _MANY_NUMBERS = 3, 12
_MOST_KEPT_WORDS = 100  # A stored model remembers these, and takes them as gaps in later tables.


def _sampled_texts(column: pa.ChunkedArray) -> list[str]:
    filled = column.drop_null()
    cells = filled.take(np.arange(0, len(filled), len(filled) // _SAMPLED_CELLS + 1))
    texts = (as_text(cell).strip().lower() for cell in cells.to_pylist())
    return [text for text in texts if text not in GAP_WORDS]


def _are_dates(texts: list[str]) -> bool:
    misses = 0
    for text in texts:  # Most columns fail, so stopping early is most of the speed.
        if not is_date_text(text):
            misses += 1
        if misses >= (1 - _MOSTLY) * len(texts):
            return False
    return bool(texts)


def quantity_kind(table: Table, name: str) -> Literal["date", "duration", "number"]:
    """Whatever looks like neither dates nor durations is tried as numbers."""
    column = plain(table[name])
    if is_numeric(column):
        return "number"
    if holds_dates(column):
        return "date"
    if pa.types.is_duration(column.type):
        return "duration"
    texts = _sampled_texts(column)
    if not are_durations(texts, _MOSTLY):
        return "date" if _are_dates(texts) else "number"
    seconds = read_durations(table, name).values
    on_a_clock = all(map(is_date_text, texts)) and np.nanmax(seconds) <= DAY
    return "date" if on_a_clock and np.nanmedian(seconds) > _SMALL_HOURS else "duration"


def read_quantity(table: Table, name: str) -> tuple[Column, Floats | None]:
    """The column as numbers, dates or durations; without values if it is better taken as text."""
    kind = quantity_kind(table, name)
    numbers = QUANTITY_READERS[kind](table, name, None)
    column = Column(
        name=name, kind=kind, style=numbers.style, percent=numbers.percent, unit=numbers.unit
    )
    strays, found = int(numbers.words.sum()), int((~np.isnan(numbers.values)).sum())
    if not strays:
        return column, numbers.values
    if strays > found:
        return column, None
    stray_cells = table[name].filter(numbers.words).to_pylist()
    words = tuple(dict.fromkeys(as_text(cell).strip() for cell in stray_cells))
    column = replace(
        column,
        words=words[:_MOST_KEPT_WORDS],
        strays=strays,
        first_stray=int(numbers.words.argmax()) + 1,
    )
    distinct = len(np.unique(numbers.values[~numbers.words]))
    few_strays = strays <= _MOST_STRAY_SHARE * found
    coded_gaps = len(words) <= _FEW_WORDS and distinct > _MANY_NUMBERS
    is_quantity = few_strays or coded_gaps or is_numeric(table[name]) or kind != "number"
    return column, numbers.values if is_quantity else None


def _read_text(table: Table, column: Column, categorical: bool) -> tuple[Column, Floats]:
    codes, levels = read_categories(table, column.name)
    answers = None if categorical else no_and_yes(levels)
    if answers:
        values = read_answers(table, column.name, *answers).values
        return Column(name=column.name, kind="boolean", levels=answers, unit=""), values
    rows_by_level = np.bincount(codes[~np.isnan(codes)].astype(int))
    lone_levels = int((rows_by_level == 1).sum())
    return replace(column, kind="category", levels=levels, lone_levels=lone_levels), codes


def _reason_to_leave_out(table: Table, column: Column, values: Floats) -> str | None:
    present = values[~np.isnan(values)] if column.gaps else values
    if not len(present) or (present.min() == present.max() and not column.gaps):
        return "constant"
    if column.kind == "category":
        return identifiers.text_role(column.name, column.levels, len(present))
    if column.kind != "number" or column.unit:
        return None
    is_bare_file = table.path is not None and not table.has_header
    leads_unnamed = is_bare_file and column.name == table.names[0]
    return identifiers.number_role(column.name, present, leads_unnamed)


def learn_column(
    table: Table, name: str, *, keep: bool, categorical: bool
) -> tuple[Column, Floats]:
    """The column's treatment and its values. With `keep` or `categorical` it is never left out."""
    stored = table[name].type
    column, values = Column(name=name, kind="category"), None
    if not (categorical or pa.types.is_boolean(stored) or pa.types.is_dictionary(stored)):
        column, values = read_quantity(table, name)
    if values is None:
        column, values = _read_text(table, column, categorical)
    too_large = np.abs(values) > LARGEST_VALUE
    if too_large.any():
        row = int(too_large.argmax())
        raise InputError(
            worded(
                "{where}: {value:g} is beyond {largest:g}, too large for a distance. "
                "Correct the cell, or empty it.",
                where=table.where(name, row),
                value=values[row],
                largest=LARGEST_VALUE,
            )
        )
    gaps = np.isnan(values)
    is_flag = column.kind == "number" and bool((gaps | (values == 0) | (values == 1)).all())
    column = replace(column, gaps=int(gaps.sum()), rows=table.rows, is_flag=is_flag)
    reason = None if keep or categorical else _reason_to_leave_out(table, column, values)
    if reason:
        column = Column(name=name, kind=reason, gaps=column.gaps)
    return column, values
