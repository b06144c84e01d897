"""Labels that are in another table, matched to the scores by a column of identifiers."""

from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kurves.errors import InputError, listing, option, worded
from kurves.tables.cells import plain
from kurves.tables.columns.identifiers import normalize_identifiers, read_identifiers
from kurves.tables.table import ColumnName, Table

_EXAMPLES = 3


class Joined(NamedTuple):
    table: Table
    unscored: int  # Rows of the labels' table that no row of scores has.


def _keys(sides: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """007, 7 and 7.0 are one identifier, unless a table tells them apart."""
    loose = list(map(normalize_identifiers, sides))
    pairs = zip(sides, loose, strict=True)
    are_kept_apart = all(pc.count_distinct(one) == pc.count_distinct(key) for one, key in pairs)
    return loose if are_kept_apart else sides


def _repeated(identifiers: pa.ChunkedArray) -> str | None:
    counts = pc.value_counts(identifiers.drop_null())
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return listing(repeated[:_EXAMPLES].to_pylist()) if len(repeated) else None


def _refuse_repeats(scores: Table, labels: Table, name: str, is_grouped: bool) -> None:
    if repeated := _repeated(read_identifiers(labels, labels.find(name))):
        raise InputError(
            worded(
                "{column} has {examples} more than once, so a score could get either label. "
                "Keep one row for each.",
                column=labels.where(labels.find(name)),
                examples=repeated,
            )
        )
    if not is_grouped and (repeated := _repeated(read_identifiers(scores, name))):
        raise InputError(
            worded(
                "{column} has {examples} more than once, so one label would count several times. "
                "Keep one row for each or, if a case has several scores, give {option}.",
                column=scores.where(name),
                examples=repeated,
                option=option("group", name),
            )
        )


def with_labels(
    scores: Table, labels: Table, identifier: ColumnName, target: str, is_grouped: bool
) -> Joined:
    """The rows of `scores`, with the `target` of `labels` and its other columns that are new."""
    name = scores.find(identifier)
    _refuse_repeats(scores, labels, name, is_grouped)
    written = [read_identifiers(table, table.find(name)) for table in (scores, labels)]
    ours, theirs = _keys(written)
    places = pc.index_in(ours, theirs, skip_nulls=True)
    if places.null_count == len(places):
        raise InputError(
            worded(
                "{column} has {examples}, but {other} has {other_examples}, and none is in both. "
                "Write the identifiers the same way in the two tables.",
                column=scores.where(name),
                examples=listing(written[0].drop_null()[:_EXAMPLES].to_pylist()),
                other=labels.where(labels.find(name)),
                other_examples=listing(written[1].drop_null()[:_EXAMPLES].to_pylist()),
            )
        )
    added = [column for column in labels.names if column != target and not scores.named(column)]
    names = [target if column == scores.named(target) else column for column in scores.names]
    names += [column for column in (*added, target) if column not in names]

    def load(position: int) -> pa.ChunkedArray:
        if names[position] == target or position >= len(scores.names):
            return plain(labels[names[position]]).take(places)
        return scores.load(position)

    unscored = labels.rows - pc.count_distinct(places).as_py()
    return Joined(table=replace(scores, names=names, load=load), unscored=unscored)
