"""Group the rows of a training table, a test table or a table of scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kurves.arrays import Ints
from kurves.errors import InputError, option, worded
from kurves.grouping.columns import (
    MIN_CODE_COUNT,
    MIN_LEVEL_COUNT,
    Candidate,
    detect_subjects,
    has_repeats,
    read_candidate,
)
from kurves.grouping.detection import DetectionInput, detect_groups
from kurves.grouping.proposal import Grouping, Proposal, count_groups
from kurves.tables.columns.column import QUANTITY_READERS, Column
from kurves.tables.columns.identifiers import has_case_identifier_name, has_index_name
from kurves.tables.dataset import Dataset
from kurves.tables.rows import Rows
from kurves.tables.table import Table

SPLITS = ("auto", "random")
_UNUSED_KINDS = ("identifier", "dropped", "text")
_PROFILED_ROW_COUNT = 2000

TableRows = Sequence[tuple[Table, Ints]]  # Each table, with the indices of its labeled rows.


@dataclass(frozen=True, kw_only=True)
class GroupOptions:
    """`column` is the user's group column, if it has a name. No `excluded` one is grouped by."""

    is_random: bool
    column: str | None = None
    excluded: Collection[str] = ()
    requires_repeats: bool = True  # Of `column`.


@dataclass(frozen=True, kw_only=True)
class GroupedDataset:
    """`data` has the groups that split the training rows, and `ungrouped` is its source.

    `evaluation_groups` also link the test rows, to each other and to the training rows.
    """

    data: Dataset
    ungrouped: Dataset
    grouping: Grouping
    evaluation_groups: Ints | None
    is_random: bool


def _read_candidates(
    parts: TableRows,
    names: Collection[str],
    identifier_names: Collection[str],
    prefixed_names: Collection[str],
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the columns in `identifier_names`, and then the other columns and all prefixes."""
    identifiers: list[Candidate] = []
    candidates: list[Candidate] = []
    for name in names:
        if len(parts) == 1 and not has_repeats(parts[0][0], name):
            continue
        column = read_candidate(name, parts)
        (identifiers if name in identifier_names else candidates).append(column)
        candidates += column.iter_prefixes() if name in prefixed_names else ()
    return identifiers, candidates


def _list_columns(data: Dataset) -> list[Column]:
    """Return the training table's columns, including the levels of a pandas index."""
    columns = [Column(name, "identifier") for name in data.tables[0].index_names] + data.columns
    return list({column.name: column for column in columns}.values())


def _list_number_candidates(data: Dataset, excluded: Collection[str]) -> list[Candidate]:
    """Return the numeric features that have enough values, some of them repeated."""
    values = data.features.numbers
    sample = np.sort(values[:: len(values) // _PROFILED_ROW_COUNT + 1], axis=0)
    has_levels = (sample[1:] > sample[:-1]).sum(axis=0) >= MIN_LEVEL_COUNT - 1
    has_ties = (sample[1:] == sample[:-1]).any(axis=0) | (len(sample) < len(values))
    columns = (
        (index, data.schema.columns[index]) for index in np.flatnonzero(has_levels & has_ties)
    )
    return [
        Candidate.from_numbers(column.name, values[:, index])
        for index, column in columns
        if column.kind in QUANTITY_READERS and column.name not in excluded
    ]


def _build_input(
    data: Dataset, identifier_names: Collection[str], excluded: Collection[str]
) -> DetectionInput:
    is_test = np.zeros(len(data.rows), np.bool_) if data.is_test is None else data.is_test
    parts = [(table, data.row_numbers[is_test == index]) for index, table in enumerate(data.tables)]
    columns = [column for column in _list_columns(data) if column.name not in excluded]
    text_names = [
        column.name
        for column in columns
        if column.name in identifier_names
        or column.kind in _UNUSED_KINDS
        or len(column.levels) >= MIN_CODE_COUNT
    ]
    # The first word of a category or of free text, such as a car's make, names no subject.
    prefixed_names = {column.name for column in columns if column.kind in ("identifier", "dropped")}
    identifiers, candidates = _read_candidates(parts, text_names, identifier_names, prefixed_names)
    return DetectionInput(
        labels=data.labels,
        identifiers=identifiers,
        candidates=[*candidates, *_list_number_candidates(data, {*excluded, *identifier_names})],
        features=data.features,
        levels=data.schema.levels,
        allows_blocks=data.rows.times is None and data.is_test is None,
    )


def _validate_explicit_groups(table: Table, rows: Rows, column: str) -> None:
    """Raise if `column` has another value in every row, as it then groups nothing."""
    if rows.groups is None or count_groups(rows.groups) < len(rows):
        return
    row_indices = np.arange(len(rows))
    candidate = read_candidate(column, [(table, rows.places_in_table(row_indices))])
    remedy = worded(
        "Give a column that related rows share, or omit {option}.", option=option("group")
    )
    if prefix := detect_subjects(list(candidate.iter_prefixes()), rows.labels, row_indices):
        remedy = worded(
            "Its prefix forms {count:,} groups. Omit {option} to group by that prefix.",
            count=prefix.group_count,
            option=option("group"),
        )
    raise InputError(
        worded(
            "{where} has a different value in every row, so it groups no rows. {remedy}",
            where=table.where(column),
            remedy=remedy,
        )
    )


def _resolve_grouping(
    table: Table, rows: Rows, inputs: DetectionInput, options: GroupOptions
) -> Grouping:
    """Apply the detected groups, unless the user gave groups or asked for a random split."""
    if rows.groups is not None and options.is_random:
        raise InputError(
            worded(
                "{first} groups rows, but {second} treats them as independent. Give only one.",
                first=option("group"),
                second=option("split", "random"),
            )
        )
    if options.column is not None and options.requires_repeats:
        _validate_explicit_groups(table, rows, options.column)
    detected = detect_groups(inputs, rows.groups)
    if rows.groups is None and not options.is_random:
        return detected
    explicit = []
    if rows.groups is not None:
        explicit = [Proposal(reason="explicit", groups=rows.groups, column=options.column)]
    unapplied = [*detected.applied, *detected.unapplied]
    return Grouping(applied=explicit, unapplied=unapplied, groups=rows.groups)


def _drop_subject_columns(data: Dataset, grouping: Grouping) -> Dataset:
    """Mark the columns that identify groups, and remove them from the features."""
    names = {
        proposal.column
        for proposal in grouping.applied
        if proposal.source == "column" and not proposal.is_measurement
    }
    names &= {column.name for column in data.columns if column.kind not in ("date", "duration")}
    is_kept = np.array([column.name not in names for column in data.schema.columns], np.bool_)
    if not (is_kept.any() or data.schema.vectors):
        return data
    kept = tuple(column for column in data.schema.columns if column.name not in names)
    return replace(
        data,
        schema=replace(data.schema, columns=kept),
        features=replace(data.features, numbers=data.features.numbers.compress(is_kept, axis=1)),
        columns=[
            Column(column.name, "group", gaps=column.gaps) if column.name in names else column
            for column in data.columns
        ],
    )


def group_training_rows(data: Dataset, options: GroupOptions) -> GroupedDataset:
    """Give `data` its groups, and remove its subject columns from the features."""
    table = data.tables[0]
    kinds = {column.name: column.kind for column in _list_columns(data)}
    names = [
        name
        for name, kind in kinds.items()
        if kind in (*_UNUSED_KINDS, "number", "category") and has_case_identifier_name(name)
    ]
    if not table.has_header and kinds.get(table.names[0]) == "identifier":
        names.append(table.names[0])
    inputs = _build_input(data, names, options.excluded)
    grouping = _resolve_grouping(table, data.rows, inputs, options)
    grouped = replace(data, rows=replace(data.rows, groups=grouping.groups))
    return GroupedDataset(
        data=_drop_subject_columns(grouped, grouping) if grouping.is_detected else data,
        ungrouped=data,
        grouping=grouping,
        evaluation_groups=grouping.groups,
        is_random=options.is_random,
    )


def group_test_rows(
    training: GroupedDataset, data: Dataset, options: GroupOptions
) -> GroupedDataset:
    """Group the training and test rows of `data` together. The result does not affect the model.

    Test identifiers may restart at 1, so one that is unique in training needs agreeing labels.
    """
    grouping = training.grouping
    if options.is_random or (grouping.applied and not grouping.is_detected):
        return replace(training, data=data, evaluation_groups=data.rows.groups)
    names = [each.column for each in grouping.applied if each.source == "column" and each.column]
    joint = detect_groups(_build_input(data, names, options.excluded))
    return replace(
        training,
        data=data,
        grouping=grouping if grouping.applied else joint,
        evaluation_groups=data.rows.groups if joint.groups is None else joint.groups,
    )


def group_scored_rows(
    table: Table, rows: Rows, options: GroupOptions, known_identifiers: Collection[str] = ()
) -> tuple[Rows, Grouping]:
    """Group rows that already have scores by their repeated identifiers, for the intervals."""
    names = [
        name
        for name in (*table.index_names, *table.names)
        if name not in (*options.excluded, options.column)
    ]
    identifier_names = {n for n in names if n in known_identifiers or has_case_identifier_name(n)}
    names = [name for name in names if name in identifier_names or has_index_name(name)]
    inputs = DetectionInput(labels=rows.labels)
    if names := [name for name in names if has_repeats(table, name)]:
        parts = [(table, rows.places_in_table(np.arange(len(rows))))]
        identifiers, others = _read_candidates(parts, names, identifier_names, identifier_names)
        # As text: in a table sorted by its label, adjacent row numbers agree as well.
        others = [replace(each, numbers=None) for each in others]
        inputs = replace(inputs, identifiers=identifiers, candidates=others)
    grouping = _resolve_grouping(table, rows, inputs, options)
    return replace(rows, groups=grouping.groups), grouping
