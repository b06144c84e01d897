"""A column that divides the judged rows into segments, such as regions or age bands."""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints
from kurves.errors import InputError, option, worded
from kurves.labels import as_number
from kurves.tables.cells import as_text
from kurves.tables.columns.categories import read_categories
from kurves.tables.columns.numbers import read_numbers
from kurves.tables.table import Table

MOST_SEGMENTS = 100
# A column of more different numbers is cut into quarters. Whole ones may be codes, as of states.
_MOST_NUMBERS, _MOST_CODES, _FEWEST_ROWS_FOR_A_CODE = 12, 52, 30
_QUARTERS = (0.25, 0.5, 0.75)


@dataclass(frozen=True, kw_only=True)
class Segmenting:
    """`codes` gives each row of the table its place in `values`. Gaps have the value ""."""

    column: str
    codes: Ints
    values: list[str]


def _in_quarters(numbers: Floats) -> tuple[Floats, list[str]]:
    """Each is named by its lowest and highest number."""
    cuts = np.nanquantile(numbers, _QUARTERS, method="lower")
    quarters = np.where(np.isnan(numbers), np.nan, np.searchsorted(cuts, numbers))
    members = (numbers[quarters == quarter] for quarter in np.unique(quarters[quarters >= 0]))
    ends = (dict.fromkeys([float(band.min()), float(band.max())]) for band in members)
    return quarters, [" – ".join(map(as_text, both)) for both in ends]


def _as_written(table: Table, name: str) -> tuple[Floats, list[str]]:
    """Each is named as its first row spells it."""
    levels = read_categories(table, name)[0]
    known = np.flatnonzero(~np.isnan(levels))
    used, firsts = np.unique(levels[known], return_index=True)
    if len(used) > MOST_SEGMENTS:
        raise InputError(
            worded(
                "{column} has {count:,} different values, and {option} takes up to {most}. "
                "Give a coarser column, such as a region or a year.",
                column=table.where(name),
                count=len(used),
                option=option("by"),
                most=MOST_SEGMENTS,
            )
        )
    names = [as_text(table[name][int(row)].as_py()).strip() for row in known[firsts]]
    order = sorted(range(len(names)), key=lambda i: (as_number(names[i]) or 0, names[i]))
    levels[known] = np.argsort(order)[np.searchsorted(used, levels[known])]
    return levels, [names[place] for place in order]


def read_segments(table: Table, name: str) -> Segmenting:
    numbers = read_numbers(table, name)
    distinct = np.unique(numbers.values[~np.isnan(numbers.values)])
    most_codes = min(_MOST_CODES, table.rows / _FEWEST_ROWS_FOR_A_CODE)
    are_codes = numbers.words.any() or (len(distinct) <= most_codes and not (distinct % 1).any())
    is_measured = len(distinct) > _MOST_NUMBERS and not are_codes
    levels, names = _in_quarters(numbers.values) if is_measured else _as_written(table, name)
    used, codes = np.unique(levels, return_inverse=True)  # NaN comes last.
    return Segmenting(column=name, codes=codes, values=[*names, ""][: len(used)])
