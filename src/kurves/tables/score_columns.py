"""Which columns of scores belong to one model, and which class each of them scores."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kurves import labels
from kurves.arrays import Floats
from kurves.errors import InputError, listing, option, worded

_SUM_TOLERANCE = 0.011  # For each column: probabilities are often rounded to two digits.
_SUMMED_ROWS = 10_000  # The first rows tell whether columns add up.
_NEARLY_EVERY_ROW = 0.9
_WHOLES = (1, 100)  # Of shares and of percentages.
_LONE_PREFIX = re.compile(r"(?P<sure>|\.pred |prob |proba )|pred |p |score ")
_SAYS_CLASS = re.compile(r"prob|\.pred|class|logit|概率")

ColumnReader = Callable[[str], Floats]


@dataclass(frozen=True)
class ModelColumns:
    """One model's lone column, or its column for each class, in the order of the classes.

    `absent` has its columns for classes that no row has, by their labels.
    """

    names: list[str]
    absent: dict[str, str] = field(default_factory=dict)

    @property
    def all_names(self) -> list[str]:
        return [*self.names, *self.absent.values()]


def _affixes(column: str, label: str) -> list[tuple[str, str]]:
    """What stands before and after a label in a column's name, for each place where it does."""
    name, wanted = labels.meaning(column), re.escape(labels.meaning(label))
    if labels.as_number(label) is not None:
        wanted = rf"(?<![\d.]){wanted}(\.0)?(?!\d)"
    return [(name[: found.start()], name[found.end() :]) for found in re.finditer(wanted, name)]


def class_scored_by(column: str, classes: Sequence[str]) -> int | None:
    """The class that a lone column is named after. `score_1` is more likely a model's number."""
    for place, label in enumerate(classes):
        for before, after in _affixes(column, label):
            prefix = None if after else _LONE_PREFIX.fullmatch(before)
            if prefix and (prefix["sure"] is not None or labels.as_number(label) is None):
                return place
    return None


def _add_up(columns: Sequence[str], read: ColumnReader) -> bool:
    """Whether the columns are shares or percentages of one whole, in nearly every row."""
    total = np.sum([read(column)[:_SUMMED_ROWS] for column in columns], axis=0)
    tolerance = _SUM_TOLERANCE * len(columns)
    fitting_shares = ((np.abs(total / whole - 1) <= tolerance).mean() for whole in _WHOLES)
    return any(share >= _NEARLY_EVERY_ROW for share in fitting_shares)


def _with_absent_classes(
    names: list[str], others: list[str], affixes: tuple[str, str], read: ColumnReader
) -> ModelColumns:
    before, after = affixes
    pattern = re.compile(f"{re.escape(before)}(.+){re.escape(after)}")
    matches = {column: pattern.fullmatch(labels.meaning(column)) for column in others}
    absent = {match[1]: column for column, match in matches.items() if match}
    if absent and (len(names) > 2 or _add_up([*names, *absent.values()], read)):
        return ModelColumns(names, absent)
    return ModelColumns(names)


def _families(columns: list[str], classes: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """Sets of names that differ only in the label that they hold, and cover every class."""
    found: dict[tuple[str, str], dict[int, str]] = {}
    for column in columns:
        for place, label in enumerate(classes):
            for affixes in _affixes(column, label):
                found.setdefault(affixes, {})[place] = column
    return {
        affixes: [by_class[place] for place in range(len(classes))]
        for affixes, by_class in found.items()
        if len(by_class) == len(classes)
    }


def _numbered_from_no_to_yes(columns: list[str], classes: Sequence[str]) -> ModelColumns:
    """For one model's columns that are not named after the classes, as p0 and p1 for no and yes."""
    yes = labels.yes_of_pair(classes)
    if yes is not None:
        for names in _families(columns, ["0", "1"] if yes else ["1", "0"]).values():
            return ModelColumns(names)
    raise InputError(
        worded(
            "The score columns {columns} add up to 1, so they are one model's, but their names do "
            "not say which is for which of the labels {labels}. Name them after the labels, as in "
            "'prob_{label}', or give one of them and its class as {option}.",
            columns=listing(columns),
            labels=listing(classes),
            label=classes[0],
            option=option("positive"),
        )
    )


def gather(
    columns: list[str], classes: Sequence[str], read: ColumnReader
) -> dict[str, ModelColumns]:
    """A column for each class is one model, and any other column is a model of its own."""
    families = _families(columns, classes)
    others = [name for name in columns if not any(name in family for family in families.values())]
    # Two numbered columns, such as score_0 and score_1, may as well be two models.
    could_number_models = len(classes) == 2 and None not in map(labels.as_number, classes)
    by_class: dict[str, ModelColumns] = {}
    for affixes, names in families.items():
        model = _with_absent_classes(names, others, affixes, read)
        stem = "".join(affixes)
        is_one_model = not could_number_models or not stem or _SAYS_CLASS.search(stem)
        if is_one_model or _add_up(model.all_names, read):
            by_class[stem.strip(" .:()[]") or "model"] = model
    if not families and len(columns) == len(classes) and _add_up(columns, read):
        by_class["model"] = _numbered_from_no_to_yes(columns, classes)
    if len(by_class) == 1 and "model" not in columns:
        by_class = {"model": by_class.popitem()[1]}

    models: dict[str, ModelColumns] = {}
    for column in columns:  # In the order given, as the first model is the one to beat.
        owners = (name for name, model in by_class.items() if column in model.all_names)
        owner = next(owners, None)
        if owner is None:
            models[column] = ModelColumns([column])
        else:
            models[f"{owner} (by class)" if owner in columns else owner] = by_class[owner]
    return models


def match_matrix(name: str, columns: list[str], classes: Sequence[str]) -> ModelColumns:
    """Columns that were given as one model: by their names, or else in the classes' order."""
    if len(columns) == 1:
        return ModelColumns(columns)
    for affixes, names in _families(columns, classes).items():
        is_position = affixes[0].endswith(": column ")  # An array's columns, counted from 1.
        if not is_position:
            absent = [column for column in columns if column not in names]
            return ModelColumns(names, {column.rpartition(": ")[2]: column for column in absent})
    if len(columns) == len(classes):
        return ModelColumns(columns)
    by_label = {str(place): column for place, column in enumerate(columns)}
    if "0" in classes and set(classes) <= set(by_label):
        return ModelColumns([by_label.pop(label) for label in classes], by_label)
    raise InputError(
        worded(
            "The scores of {name!r} have {count} columns, but the classes are {labels}. "
            "Give one column for each class.",
            name=name,
            count=len(columns),
            labels=listing(classes),
        )
    )
