"""A column as numbers: by Arrow's cast where that is right, and else by `number_text`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Floats, Mask
from kurves.errors import InputError, worded
from kurves.tables import number_text
from kurves.tables.cells import GAP_WORDS, Cells, is_numeric, is_text, plain
from kurves.tables.number_text import as_mask
from kurves.tables.table import Table

CURRENCIES = ("$", "€", "£", "¥")
# `5k` beside `800` is not 5 beside 800.
MULTIPLIERS = frozenset(["k", "m", "b", "bn", "mn", "w", "千", "千元"])
_PEEKED_ROWS = 100  # The first rows tell whether a point in a column is decimal.


@dataclass(frozen=True)
class Numbers:
    """`values` is NaN at gaps, and at `words`: the cells that are neither gap nor number."""

    values: Floats
    words: Mask
    style: str | None = None  # The decimal mark, the order of a date, or the parts of a duration.
    percent: bool = False
    unit: str = ""


def _finite(values: Floats, decimal: str | None = None) -> Numbers:
    infinite = np.isinf(values)
    if infinite.any():
        values = np.where(infinite, np.nan, values)
    return Numbers(values=values, words=infinite, style=decimal)


def _read_plainly(table: Table, column: pa.ChunkedArray, decimal: str | None) -> Numbers | None:
    """The usual case, in which Arrow's own cast is right."""
    try:
        values = column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    shown = number_text.evident_mark(column.slice(0, _PEEKED_ROWS).combine_chunks())
    mark = shown or table.decimal_mark or decimal
    could_be_thousands = mark == "," or (mark is None and table.reading.separator == ";")
    return None if could_be_thousands else _finite(values, mark)


def _without_unit(cells: Cells) -> tuple[pa.Array, str]:
    """Each distinct text as digits and marks, and the unit or currency that most cells have."""
    written = number_text.normalised(cells.values)
    texts = number_text.without_symbols(written)
    numbers, units = number_text.split_units(written)
    is_bare = number_text.fits(texts, ".") | number_text.fits(texts, ",")
    rows = cells.counts()
    has_unit = as_mask(units.is_valid()) & ~is_bare
    if has_unit.any():
        candidates = units.filter(has_unit).dictionary_encode()
        rows_by_unit = np.bincount(candidates.indices.to_numpy(), rows[has_unit])
        unit = str(candidates.dictionary[int(rows_by_unit.argmax())].as_py())
        is_usual = 2 * rows_by_unit.max() >= rows[has_unit | is_bare].sum()
        if is_usual and not (unit in MULTIPLIERS and is_bare.any()):
            in_unit = as_mask(pc.equal(units, unit))
            return pc.if_else(in_unit, number_text.without_symbols(numbers), texts), unit
    priced = written.filter(is_bare)
    signs = [sign for sign in CURRENCIES if pc.any(pc.match_substring(priced, sign)).as_py()]
    return texts, signs[0] if len(signs) == 1 else ""


def _decimal_mark(
    table: Table, name: str, cells: Cells, texts: pa.Array, assumed: str | None
) -> str | None:
    """As the column shows it, or else the table, or else training. None if it does not matter."""
    if shown := number_text.evident_mark(texts):
        return shown
    has_mark = number_text.fits(texts, ".") & as_mask(pc.match_substring_regex(texts, "[.,]"))
    if not has_mark.any():
        return None
    mark, separator = table.decimal_mark or assumed, table.reading.separator
    example = cells.values[int(np.argmax(has_mark))].as_py()
    if mark is None and separator != "," and ("," in example or separator == ";"):
        raise InputError(
            worded(
                "{where}: {example!r} is ambiguous, as its mark could be decimal or separate "
                "thousands. Save the numbers without thousands separators and with a decimal "
                "point.",
                where=table.where(name, cells.first_row(has_mark)),
                example=example,
            )
        )
    return mark or "."


def read_numbers(table: Table, name: str, decimal: str | None = None) -> Numbers:
    """`decimal` is the mark to assume where neither the column nor the table shows it."""
    column = plain(table[name])
    if is_numeric(column) or pa.types.is_boolean(column.type):
        return _finite(column.cast(pa.float64(), safe=False).to_numpy())
    if not is_text(column):
        return Numbers(values=np.full(len(column), np.nan), words=as_mask(column.is_valid()))
    if numbers := _read_plainly(table, column, decimal):
        return numbers

    cells = Cells.of(column)
    texts, unit = _without_unit(cells)
    mark = _decimal_mark(table, name, cells, texts, decimal)
    values = number_text.parse(texts, mark or ".")
    is_gap = as_mask(pc.is_in(pc.utf8_lower(texts.fill_null("")), pa.array(GAP_WORDS, texts.type)))
    is_percent = as_mask(pc.match_substring_regex(cells.values, "[%％]")) & ~np.isnan(values)
    return Numbers(
        values=cells.spread(values),
        words=cells.spread(np.isnan(values) & ~is_gap),
        style=mark,
        percent=bool(is_percent.any()),
        unit=unit,
    )


def require_numbers(
    table: Table, name: str, what: str, rows: Mask | None = None, if_empty: str = ""
) -> Floats:
    """A column in which each of `rows` must hold a finite number.

    `what`, and the further remedy `if_empty`, come from `worded`.
    """
    values = read_numbers(table, name).values
    missing = np.isnan(values) if rows is None else np.isnan(values) & rows
    if missing.any():
        row = int(np.argmax(missing))
        cell = table[name][row].as_py()
        if cell in (None, ""):
            raise InputError(
                worded(
                    "{where}: the {what} is empty or NaN. "
                    "Every {what} must be a finite number: correct or remove that row.",
                    where=table.where(name, row),
                    what=what,
                )
                + if_empty
            )
        raise InputError(
            worded(
                "{where}: the {what} is {cell!r}. "
                "Every {what} must be a finite number: correct or remove that row.",
                where=table.where(name, row),
                what=what,
                cell=cell,
            )
        )
    return values if rows is None else values[rows]
