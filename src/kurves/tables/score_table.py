"""A table of labels and of other models' scores."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves import labels
from kurves.arrays import Array, ColumnLike, Floats, Label, TableLike
from kurves.errors import InputError, listing, option, worded
from kurves.metrics.ranking import Area, Ranking
from kurves.problem import Multiclass, Problem
from kurves.tables import sources
from kurves.tables.cells import Cells, plain
from kurves.tables.columns.numbers import read_numbers, require_numbers
from kurves.tables.dataset import one_against_the_rest
from kurves.tables.roles import Roles, labelled_rows, read_rows
from kurves.tables.rows import Rows
from kurves.tables.score_columns import (
    ColumnReader,
    ModelColumns,
    class_scored_by,
    gather,
    match_matrix,
)
from kurves.tables.table import Table
from kurves.tables.target import Target, read_target, require_two_classes, without_strays

MOST_MODELS = 20
_PREDICTED_CLASS_NAME = re.compile(r"pred|label|decision|class|hat|预测", re.IGNORECASE)
_CLEAR_GAIN = 0.05  # In AUC.

# For each model, the columns that were given for it.
Models = Mapping[str, list[str]]


@dataclass(frozen=True, kw_only=True)
class ScoreTable:
    """Labelled rows only. A model's scores for classes that no row has come after the others."""

    target: Target
    rows: Rows
    models: dict[str, Floats]


def _reader(table: Table, target: Target) -> ColumnReader:
    rows = labelled_rows(target)
    remedy = worded(
        " To leave such rows out, give {option}.", option=option("complete_cases", True)
    )
    return functools.cache(lambda name: require_numbers(table, name, worded("score"), rows, remedy))


def complete_cases(table: Table, target: str, given: Models) -> tuple[Table, int]:
    """The table without the labels of rows that lack any score, and how many it lost."""
    lacks_a_score = np.zeros(table.rows, np.bool_)
    for columns in given.values():
        for numbers in (read_numbers(table, column) for column in columns):
            lacks_a_score |= np.isnan(numbers.values) & ~numbers.words
    lost = np.count_nonzero(lacks_a_score & (read_target(table, target).codes >= 0))
    labels = pc.if_else(pa.array(lacks_a_score), None, plain(table[target]))
    names = list(dict.fromkeys([*table.names, target]))

    def load(position: int) -> pa.ChunkedArray:
        return labels if names[position] == target else table.load(position)

    index = {name: loader for name, loader in table.index.items() if name != target}
    return replace(table, names=names, load=load, index=index), int(lost)


def _read_labels(table: Table, name: str, given: Models, positive: Label | None) -> Target:
    """A stray label is left out, unless a column or `positive` shows that it is a class."""
    has_a_column_for_each = sum(map(len, given.values())) > MOST_MODELS
    target = read_target(table, name, are_classes=has_a_column_for_each)
    require_two_classes(target, table.where(name))
    rare = labels.too_rare(target.counts.tolist())
    if not rare or (positive is not None and target.find(positive) in rare):
        return target
    widths = [len(columns) for columns in given.values()]
    if max(widths) == 1:
        columns = [columns[0] for columns in given.values()]
        models = gather(columns, target.classes, _reader(table, target))
        widths = [len(model.names) for model in models.values()]
    if max(widths) >= len(target.classes):
        return target
    return without_strays(table, name, target, rare)


def _choose_positive(
    target: Target,
    models: Mapping[str, ModelColumns],
    given: Label | None,
    first_column: str,
    lower: Collection[str],
) -> int | None:
    lone = [model.names[0] for model in models.values() if len(model.names) == 1]
    scored_class = {
        column: class_scored_by(column, target.classes) for column in lone if column not in lower
    }
    named = {place for place in scored_class.values() if place is not None}
    if given is not None:
        named.add(target.require(given))
    if len(named) > 1:
        columns = listing(column for column, place in scored_class.items() if place is not None)
        raise InputError(
            worded(
                "The score columns {columns} are named after labels, and so score those labels, but "
                "one class must be positive for all models. Give a column for every class, or only "
                "those of the positive one.",
                columns=columns,
            )
        )
    if named:
        return named.pop()
    if len(target.classes) > 2 and not lone:
        return None
    if (conventional := labels.conventional_positive(target.classes)) is not None:
        return conventional
    # Both classes have their scores, so either is right: the first given, or the last.
    if not lone:
        first = class_scored_by(first_column, target.classes)
        return 1 if first is None else first
    raise InputError(
        worded(
            "The labels are {labels}, and nothing says which of them a high score means. "
            "Name it with {option}{alternative}.",
            labels=listing(target.classes),
            option=option("positive"),
            alternative=worded(", or give a score for each class")
            if len(target.classes) > 2
            else "",
        )
    )


def _refuse_winners_score(
    table: Table,
    column: str,
    scores: Floats,
    target: Target,
    positive: int,
    other_columns: list[str],
) -> None:
    """Some tools write the predicted class and, beside it, how sure they are of that class."""
    classes = len(target.classes)
    if scores.min() < 0 or scores.max() > 100:
        return
    for name in filter(_PREDICTED_CLASS_NAME.search, other_columns):
        cells = Cells.of(table[name])
        if len(cells.values) > classes + 1:
            continue
        means_positive = np.array([target.find(text) == positive for text in cells.texts()])
        rows = target.codes >= 0
        predicted, truth = cells.spread(means_positive)[rows], target.codes[rows] == positive
        shares = scores / 100 if scores.max() > 1 else scores
        # Wherever the threshold was, the rows on one side of it all have a leading score.
        is_leading = shares >= 1 / classes
        if np.ptp(predicted.view(np.int8)) == 0 or np.array_equal(predicted, truth):
            continue
        if not (is_leading[predicted].all() or is_leading[~predicted].all()):
            continue
        restored = np.where(predicted, shares, (1 - shares) / (classes - 1))
        gain = Ranking(truth, restored).areas[Area.AUC] - Ranking(truth, scores).areas[Area.AUC]
        if gain > _CLEAR_GAIN:
            raise InputError(
                worded(
                    "{column} looks like the score of the predicted class, the one in {other!r}, "
                    "and not the score of {label!r}. Give the probability of {label!r} for every "
                    "row: with two classes, that is 1 minus this score where the other is predicted.",
                    column=table.where(column),
                    other=name,
                    label=target.classes[positive],
                )
            )


def _score_matrices(
    target: Target, models: Mapping[str, ModelColumns], read: ColumnReader
) -> tuple[Target, dict[str, Floats]]:
    """A class that no row has joins the target only if some row is predicted as it."""
    columns = {
        name: dict(zip(target.classes, model.names, strict=True)) | model.absent
        for name, model in models.items()
    }

    def matrix(by_label: dict[str, str], order: list[str]) -> Floats:
        nothing = np.zeros(target.counts.sum())
        return np.column_stack([read(by_label[c]) if c in by_label else nothing for c in order])

    absent = list(dict.fromkeys(label for model in models.values() for label in model.absent))
    predicted: set[str] = set()
    for by_label in columns.values() if absent else ():
        order = [*target.classes, *absent]
        predicted |= {order[place] for place in np.unique(matrix(by_label, order).argmax(axis=1))}
    joining = [label for label in absent if label in predicted]
    order = [*target.classes, *joining, *(label for label in absent if label not in predicted)]
    if joining:
        classes = (*target.classes, *joining)
        counts = np.pad(target.counts, (0, len(joining)))
        target = replace(target, classes=classes, counts=counts, values=np.array(classes))
    return target, {name: matrix(by_label, order) for name, by_label in columns.items()}


def load_scores(
    table: Table, roles: Roles, given: Models, positive: Label | None, lower: Collection[str]
) -> ScoreTable:
    """Each of the `lower` columns is a model of its own, and is negated."""
    columns = [column for model in given.values() for column in model]
    if not columns or roles.target in columns:
        raise InputError(
            worded(
                "Give at least one {option} column, other than the target.", option=option("score")
            )
        )
    written = _read_labels(table, roles.target, given, positive)
    read = _reader(table, written)
    if len(columns) == len(given):
        models = gather([name for name in columns if name not in lower], written.classes, read)
        models |= {name: ModelColumns([name]) for name in lower}
        models = dict(
            sorted(models.items(), key=lambda pair: min(map(columns.index, pair[1].names)))
        )
    else:
        models = {name: match_matrix(name, given[name], written.classes) for name in given}
    if len(models) > MOST_MODELS:
        raise InputError(
            worded(
                "There are {count} models, and the limit is {most}. Give fewer.",
                count=len(models),
                most=MOST_MODELS,
            )
        )

    chosen = _choose_positive(written, models, positive, columns[0], lower)
    problem: Problem
    if chosen is None:
        target, scores = _score_matrices(written, models, read)
        problem = Multiclass(target.classes)
    else:
        target, problem = one_against_the_rest(written, chosen)
        others = [name for name in table.names if name not in (roles.target, *columns)]
        scores = {}
        for name, model in models.items():
            is_lone = len(model.names) == 1
            scores[name] = read(model.names[0 if is_lone else chosen])
            if name in lower:
                scores[name] = 0.0 - scores[name]
            elif is_lone:
                _refuse_winners_score(table, model.names[0], scores[name], written, chosen, others)
    return ScoreTable(target=target, rows=read_rows(table, roles, target, problem), models=scores)


def from_arrays(
    y: ColumnLike, scores: ColumnLike | Mapping[str, ColumnLike]
) -> tuple[Table, Models]:
    """A table of the labels (the first column) and the scores."""
    if sources.library_of(scores) and len(getattr(scores, "shape", ())) == 2:
        frame = sources.read(cast(TableLike, scores))
        scores = {name: frame[name] for name in frame.names}
    by_model = scores if isinstance(scores, Mapping) else {"model": scores}
    columns = {"y_true": y}
    models: dict[str, list[str]] = {}
    for name, values in by_model.items():
        parts = {str(name): values}
        shape = np.shape(cast(Array, values)) if sources.library_of(values) != "pyarrow" else ()
        if len(shape) == 2 and shape[1] > 1:
            matrix = sources.read(cast(TableLike, values))
            parts = {f"{name}: {column}": matrix[column] for column in matrix.names}
        if clash := set(parts) & set(columns):
            raise InputError(
                worded(
                    "A model cannot be called {name}. Give it another name.", name=listing(clash)
                )
            )
        columns |= parts
        models[str(name)] = list(parts)
    return sources.read(columns), models
