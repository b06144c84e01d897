"""Columns that say how rows belong together: groups, folds, time and weights."""

from dataclasses import dataclass, replace

import numpy as np

from kurves.arrays import Floats, Ints, Mask
from kurves.errors import InputError, option, worded
from kurves.labels import as_number
from kurves.metrics.inputs import checked_weights
from kurves.problem import Problem
from kurves.tables.cells import as_text
from kurves.tables.columns.categories import read_categories
from kurves.tables.columns.column import QUANTITY_READERS, Column
from kurves.tables.columns.inference import quantity_kind
from kurves.tables.columns.numbers import require_numbers
from kurves.tables.rows import MOST_FOLDS, Rows
from kurves.tables.table import Table
from kurves.tables.target import Target


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The names of the columns that describe rows and are not features."""

    target: str
    group: str | None = None
    fold: str | None = None
    time: str | None = None
    weight: str | None = None


def labelled_rows(target: Target) -> Mask | None:
    """None for every row, which spares a copy of each column."""
    return None if target.counts.sum() == len(target.codes) else target.codes >= 0


def _complete(table: Table, name: str, what: str, values: Floats, rows: Mask | None) -> Floats:
    missing = np.isnan(values) if rows is None else np.isnan(values) & rows
    if missing.any():
        row = int(np.argmax(missing))
        raise InputError(
            worded(
                "{where}: {cell!r} is no {what}. Give every labelled row its {what}.",
                where=table.where(name, row),
                cell=as_text(table[name][row].as_py()),
                what=what,
            )
        )
    return values if rows is None else values[rows]


def read_groups(
    table: Table, name: str, rows: Mask | None, what: str | None = None
) -> tuple[Ints, list[str]]:
    """Codes from 0 for the chosen rows, and the name of each code, in natural order."""
    what = what or worded("group")
    values, levels = read_categories(table, name)
    used, codes = np.unique(_complete(table, name, what, values, rows), return_inverse=True)
    names = [levels[int(place)] for place in used]
    order = sorted(range(len(names)), key=lambda i: (as_number(names[i]) or 0, names[i]))
    return np.argsort(order).astype(np.int32)[codes], [names[i] for i in order]


def _read_folds(table: Table, name: str, rows: Mask | None) -> tuple[Ints, list[str]]:
    codes, names = read_groups(table, name, rows, worded("fold"))
    if not 2 <= len(names) <= MOST_FOLDS:
        raise InputError(
            worded(
                "{where} names {count:,} folds. Give a column with 2 to {limit:,} values, or use "
                "{option} to keep related rows together.",
                where=table.where(name),
                count=len(names),
                limit=MOST_FOLDS,
                option=option("group"),
            )
        )
    return codes, names


def read_times(table: Table, name: str) -> tuple[Floats, Column]:
    """Each row's time, and how to read those of a later table."""
    kind = quantity_kind(table, name)
    times = QUANTITY_READERS[kind](table, name, None)
    return times.values, Column(
        name, kind, style=times.style, percent=times.percent, unit=times.unit
    )


def _read_weights(table: Table, name: str, rows: Mask | None) -> Floats:
    every = np.zeros(table.rows)  # In the table's own rows, so that an error names the right one.
    weights = require_numbers(table, name, worded("weight"), rows)
    every[slice(None) if rows is None else rows] = weights
    try:
        checked_weights(every, table.rows)
    except InputError as error:
        raise InputError(worded("{where}: {error}", where=table.where(name), error=error)) from None
    return every if rows is None else every[rows]


def read_rows(table: Table, roles: Roles, target: Target, problem: Problem) -> Rows:
    labelled = labelled_rows(target)
    rows = Rows(problem=problem, labels=target.codes)
    if labelled is not None:
        rows = rows.select(np.flatnonzero(labelled))
    if roles.fold is not None:
        folds, names = _read_folds(table, roles.fold, labelled)
        rows = replace(rows, folds=folds, fold_names=names)
    if roles.group is not None:
        groups, names = read_groups(table, roles.group, labelled)
        rows = replace(rows, groups=groups, group_names=names)
    if roles.time is not None:
        times, _ = read_times(table, roles.time)
        times = _complete(table, roles.time, worded("date or number"), times, labelled)
        rows = replace(rows, times=times)
    if roles.weight is not None:
        rows = replace(rows, weights=_read_weights(table, roles.weight, labelled))
    return rows
