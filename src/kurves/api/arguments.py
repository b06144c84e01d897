"""What the entry points do alike with their arguments."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TypeGuard, cast

from kurves import memory
from kurves.arrays import ColumnLike
from kurves.errors import InputError, in_language, option, worded
from kurves.estimators.grid import checked_choice
from kurves.evaluation.criteria import INTERVALS, MEASURES, Criteria
from kurves.grouping.tables import SPLITS, GroupOptions
from kurves.messages import catalogue
from kurves.metrics.rules import Rule, rule_from
from kurves.options import (
    ColumnName,
    JoinOptions,
    JudgingOptions,
    OutputOptions,
    RunOptions,
    as_list,
)
from kurves.report import folder
from kurves.tables import sources
from kurves.tables.joining import with_labels
from kurves.tables.roles import Roles
from kurves.tables.segments import Segmenting, read_segments
from kurves.tables.table import Table

_LARGEST_SEED = 2**32 - 1
_MOST_SEGMENTINGS = 8  # A longer list is taken for a value for each row.


@contextmanager
def errors_explained(lang: str) -> Iterator[None]:
    """In this language, and with the reason if memory runs out."""
    with in_language(catalogue(lang).lang), memory.explained():
        yield


def is_column_name(value: object) -> TypeGuard[ColumnName]:
    return isinstance(value, str | Integral)


def names_in(*values: object) -> list[str]:
    return [str(value) for value in values if is_column_name(value)]


def paths_in(*values: object) -> tuple[Path, ...]:
    return tuple(Path(value).expanduser().absolute() for value in values if sources.is_path(value))


def with_roles(table: Table, **given: ColumnName | ColumnLike | None) -> tuple[Table, Roles]:
    """Find the columns given by name or position, and add those given as values to the table."""
    extended, names = table, {}
    for role, value in given.items():
        if is_column_name(value):
            names[role] = table.find(value)
        elif value is not None and not isinstance(value, int):
            name = "label" if role == "target" else role
            extended, names[role] = sources.with_column(extended, value, name)
    return extended, Roles(**names)


def check_same_order(given: Mapping[str, object]) -> None:
    """Rows are paired by position. Refuse pandas objects whose indexes pair them otherwise."""
    indexed = [
        (name, value.index)
        for name, value in given.items()
        if sources.library_of(value) == "pandas" and hasattr(value, "index")
    ]
    for (first_name, first), (name, index) in itertools.combinations(indexed, 2):
        if len(index) != len(first) or index.equals(first):
            continue
        if index.isin(first).all() and first.isin(index).all():
            raise InputError(
                worded(
                    "{first} and {second} have the same pandas index in different orders, so their "
                    "rows could be paired in two ways. To pair them by index, give {second} as "
                    ".reindex({first}.index). To pair them by position, give it as .to_numpy().",
                    first=first_name,
                    second=name,
                )
            )


def by_keyword(keyword: str, value: object) -> dict[str, object]:
    """An argument, or each entry of one that is a dict, under the name that a message gives it."""
    if isinstance(value, Mapping):
        return {f"{keyword}[{name!r}]": entry for name, entry in value.items()}
    return {keyword: value}


def segment_names(by: object) -> list[str]:
    """The columns that `by` names, unless it is an array."""
    is_listed = isinstance(by, list | tuple) and len(by) <= _MOST_SEGMENTINGS
    return names_in(*as_list(by)) if is_listed or is_column_name(by) else []


def build_group_options(
    split: object, group: object, roles: Roles, excluded: Iterable[str | None]
) -> GroupOptions:
    """`split` and `group` are those options. No column with a role, or in `excluded`, forms groups."""
    return GroupOptions(
        is_random=checked_choice("split", split, SPLITS) == "random",
        column=roles.group if is_column_name(group) else None,
        excluded=set(filter(None, [*excluded, *vars(roles).values()])),
    )


def segmentings(table: Table, by: object) -> list[Segmenting]:
    names = list(map(table.find, segment_names(by)))
    if not names and as_list(by):
        table, name = sources.with_column(table, cast(ColumnLike, by), "segment")
        names = [name]
    return [read_segments(table, name) for name in dict.fromkeys(names)]


def labelled(table: Table, target: ColumnName, options: JoinOptions) -> tuple[Table, str, int]:
    """The table with its labels, their column, and the rows of `labels` that it has no row for."""
    labels, identifier, group = options["labels"], options["id"], options["group"]
    if labels is None and identifier is None:
        return table, table.find(target), 0
    if labels is None or identifier is None:
        first, second = option("labels"), option("id")
        raise InputError(
            worded(
                "{first} and {second} go together. Give the other too.", first=first, second=second
            )
        )
    other = sources.read(labels, names_in(target, identifier), None, options["encoding"])
    is_grouped = is_column_name(group) and table.named(str(group)) == table.find(identifier)
    joined = with_labels(table, other, identifier, other.find(target), is_grouped)
    return joined.table, other.find(target), joined.unscored


def check_folder(options: OutputOptions, more_files: list[str], inputs: tuple[Path, ...]) -> None:
    """`more_files` are those that not every report has."""
    if options["out"] is not None:
        files = [*folder.ALWAYS_WRITTEN, *more_files]
        folder.check(Path(options["out"]).expanduser(), files, inputs)


def criteria(options: JudgingOptions, rule: Rule) -> Criteria:
    judge_by, interval = options["judge_by"], options["interval"]
    return Criteria(
        rule=rule,
        judge_by=None if judge_by is None else checked_choice("judge_by", judge_by, MEASURES),
        interval=None if interval is None else checked_choice("interval", interval, INTERVALS),
        fail_below=options["fail_below"],
        fail_if_worse_by=options["fail_if_worse_by"],
    )


def checked_criteria(
    options: RunOptions, more_files: list[str], inputs: tuple[Path, ...]
) -> Criteria:
    """Refuse bad options before the long work."""
    seed = options["seed"]
    if not isinstance(seed, Integral) or not 0 <= seed <= _LARGEST_SEED:
        raise InputError(
            worded(
                "{option} is not valid. Give a whole number from 0 to {most}.",
                option=option("seed", seed),
                most=_LARGEST_SEED,
            )
        )
    check_folder(options, more_files, inputs)
    return criteria(options, rule_from(options))
