"""A table, and perhaps a test table, as the arrays that a baseline is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kurves.arrays import Floats, Ints, Label, Mask
from kurves.errors import InputError, worded
from kurves.labels import default_positive, too_rare
from kurves.problem import Binary, Multiclass, Problem
from kurves.tables.columns.column import Column
from kurves.tables.columns.numbers import require_numbers
from kurves.tables.drift import Drift
from kurves.tables.features import Features
from kurves.tables.roles import Roles, read_rows
from kurves.tables.rows import Rows
from kurves.tables.schema import Asked, Schema, infer
from kurves.tables.table import Table
from kurves.tables.target import Target, read_target, require_two_classes, without_strays

FEWEST_ROWS, FEWEST_IN_A_CLASS = 10, 3


@dataclass(frozen=True, kw_only=True)
class Overrides(Asked):
    """Also the columns that are not features."""

    scores: Sequence[str] = ()
    drop: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labelled rows only. Those of a test table come last, and are marked in `is_test`."""

    tables: list[Table]
    target: Target  # The classes that are judged: one against the rest makes two.
    written_target: Target  # The classes as the table has them.
    rows: Rows
    features: Features
    schema: Schema
    columns: list[Column]
    is_test: Mask | None = None
    drifts: list[Drift] = field(default_factory=list)  # The test table's unusable columns.

    @property
    def labels(self) -> Ints:
        return self.rows.labels

    @property
    def row_numbers(self) -> Ints:
        """Each row's place in its own table, from 0."""
        return np.arange(len(self.rows)) if self.rows.numbers is None else self.rows.numbers

    @property
    def is_against_the_rest(self) -> bool:
        return len(self.target.classes) < len(self.written_target.classes)


def _role_word(role: str) -> str:
    return {
        "target": worded("target"),
        "group": worded("group"),
        "fold": worded("fold"),
        "time": worded("time"),
        "weight": worded("weight"),
        "score": worded("score"),
        "dropped": worded("dropped"),
    }[role]


def _special_columns(table: Table, roles: Roles, overrides: Overrides) -> dict[str, str]:
    """The columns that are not features, and why."""
    named = [(role, name) for role, name in vars(roles).items() if name is not None]
    named += [("score", name) for name in overrides.scores]
    named += [("dropped", name) for name in overrides.drop]
    special: dict[str, str] = {}
    for role, name in named:
        if name == roles.target and role != "target":
            raise InputError(
                worded(
                    "{where} is the target, and cannot also be the {role} column.",
                    where=table.where(name),
                    role=_role_word(role),
                )
            )
        special.setdefault(name, role)
    for name in [*overrides.keep, *overrides.categorical, *overrides.text]:
        if special.get(name) in ("target", "dropped", "score"):
            raise InputError(
                worded(
                    "{where} is the {role} column, so it cannot be a feature.",
                    where=table.where(name),
                    role=_role_word(special[name]),
                )
            )
    return special


def _check_size(target: Target, where: str) -> None:
    second = int(np.argsort(target.counts)[-2])
    if target.counts.sum() < FEWEST_ROWS or target.counts[second] < FEWEST_IN_A_CLASS:
        raise InputError(
            worded(
                "{where} has too few rows: {rows} with a label, {count} of them {label!r}. Tuning "
                "and evaluating take at least {fewest_rows} rows, and {fewest_in_a_class} in each "
                "of two classes.",
                where=where,
                rows=target.counts.sum(),
                count=target.counts[second],
                label=target.classes[second],
                fewest_rows=FEWEST_ROWS,
                fewest_in_a_class=FEWEST_IN_A_CLASS,
            )
        )


def _read_labels(table: Table, name: str, positive: Label | None, are_classes: bool) -> Target:
    """A stray label does not make two classes three."""
    target = read_target(table, name, are_classes)
    require_two_classes(target, table.where(name))
    rare = too_rare(target.counts.tolist())
    asked = None if positive is None else target.find(positive)
    if len(target.classes) - len(rare) == 2 and asked not in rare:
        target = without_strays(table, name, target, rare)
        require_two_classes(target, table.where(name))
    return target


def default_problem(classes: Sequence[str], counts: Sequence[int]) -> Problem:
    if len(classes) == 2:
        return Binary(classes=tuple(classes), positive=default_positive(classes, counts))
    return Multiclass(classes=tuple(classes), too_rare=tuple(too_rare(counts)))


def one_against_the_rest(written: Target, positive: int) -> tuple[Target, Binary]:
    target, place = written.against_the_rest(positive)
    assert place is not None
    return target, Binary(classes=target.classes, positive=place)


def load(table: Table, roles: Roles, overrides: Overrides, positive: Label | None) -> Dataset:
    are_classes = roles.target in overrides.categorical
    categorical = [name for name in overrides.categorical if name != roles.target]
    overrides = replace(overrides, categorical=categorical)
    special = _special_columns(table, roles, overrides)
    target = written_target = _read_labels(table, roles.target, positive, are_classes)
    problem = default_problem(target.classes, target.counts.tolist())
    if positive is not None:
        target, problem = one_against_the_rest(written_target, written_target.require(positive))
    _check_size(target, table.where(roles.target))

    asked_for = {*overrides.keep, *overrides.categorical, *overrides.text}
    offered = [name for name in table.names if name not in special or name in asked_for]
    offered += [name for name in table.index_names if name in asked_for]
    schema, features, treated = infer(table, offered, overrides, len(target.classes))
    unlabelled_layout = tuple(name for name in table.names if name != roles.target)
    columns = {name: Column(name, role) for name, role in special.items()}
    columns |= {column.sources[0]: column for column in treated}

    rows = read_rows(table, roles, target, problem)
    return Dataset(
        tables=[table],
        target=target,
        written_target=written_target,
        rows=rows,
        features=features if rows.numbers is None else features[rows.numbers],
        schema=replace(schema, layouts=(tuple(table.names), unlabelled_layout, *schema.layouts)),
        columns=[columns[name] for name in (*table.index_names, *table.names) if name in columns],
    )


def score_column(data: Dataset, name: str, rows: Ints) -> Floats:
    """A column of scores, in the rows that are judged."""
    table = data.tables[-1]
    is_judged = np.zeros(table.rows, np.bool_)
    is_judged[data.row_numbers[rows]] = True
    return require_numbers(table, name, worded("score"), is_judged)
