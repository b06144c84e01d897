"""The label column: its classes, and which of them is positive."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from kurves import labels
from kurves.arrays import Array, Ints
from kurves.errors import InputError, listing, option, worded
from kurves.problem import MOST_LISTED_CLASSES
from kurves.tables import spellings
from kurves.tables.cells import Cells, as_text, is_numeric, is_text
from kurves.tables.table import Reading, Table
from kurves.tables.target_faults import (
    MOST_CLASSES,
    refuse_continuous,
    refuse_cut_label,
    refuse_damage,
    refuse_too_many,
)

UNLABELLED = -1
_MOST_SPELLINGS = 5 * MOST_CLASSES  # More distinct cells are refused without being grouped.
_SAMPLED_LABELS = 200  # Of so many cells, these tell whether they are numbers.


def _code_type(classes: int) -> type:
    return np.int8 if classes <= MOST_LISTED_CLASSES else np.int32


def _without_numpy_type(label: object) -> object:
    return label.item() if isinstance(label, np.generic) else label


@dataclass(frozen=True)
class Target:
    """`codes` gives each row's place in `classes`, or UNLABELLED.

    `values` has the classes in the type that they came in. `strays` has the data rows, from 1,
    of each label that was left out as too rare.
    """

    codes: Ints
    classes: tuple[str, ...]
    counts: Ints
    values: Array
    strays: dict[str, list[int]] = field(default_factory=dict)

    @cached_property
    def _places(self) -> dict[str, int]:
        """By meaning."""
        return {labels.meaning(name): place for place, name in reversed([*enumerate(self.classes)])}

    def find(self, label: object) -> int | None:
        """The class that a label means: `1.0` is `1`, and `Y` is `yes` beside `no`."""
        text = as_text(_without_numpy_type(label))
        if labels.meaning(text) in self._places:
            return self._places[labels.meaning(text)]
        number = {"true": 1.0, "false": 0.0}.get(labels.key(text), labels.as_number(text))
        numbers = [labels.as_number(name) for name in self.classes]
        if number is not None and numbers.count(number) == 1:
            return numbers.index(number)
        yes, answer = labels.yes_of_pair(self.classes), labels.answer(text)
        if yes is None or answer is None:
            return None
        return yes if answer else 1 - yes

    def require(self, label: object) -> int:
        """The class that the user has named as positive."""
        place = self.find(label)
        if place is None:
            given = option("positive", _without_numpy_type(label))
            raise InputError(
                worded(
                    "{given} is not a label. The labels are {labels}.",
                    given=given,
                    labels=listing(self.classes),
                )
            )
        return place

    def against_the_rest(self, positive: int | None) -> tuple["Target", int | None]:
        """Of more than two classes, make two: the rest and `positive`. Returns its new place too."""
        if positive is None or len(self.classes) == 2:
            return self, positive
        classes = (f"not {self.classes[positive]}", self.classes[positive])
        codes = np.where(self.codes < 0, self.codes, self.codes == positive).astype(np.int8)
        counts = np.array([self.counts.sum() - self.counts[positive], self.counts[positive]])
        two_classes = replace(
            self, codes=codes, classes=classes, counts=counts, values=np.array(classes)
        )
        return two_classes, 1


def _names_and_values(
    cells: Cells, texts: list[str], places: list[int], is_file: bool
) -> tuple[list[str], Sequence[object]]:
    """What the distinct cells at `places` are called as classes, and what a prediction gives."""
    names = [texts[place] for place in places]
    if is_text(cells.values):
        if not is_file:
            return names, names
        typed = spellings.typed(names)
        return [as_text(value) for value in typed], typed
    values = cells.values.take(places).to_pylist() if places else []
    if is_numeric(cells.values) or pa.types.is_temporal(cells.values.type):
        return names, values
    return names, [value if isinstance(value, bool) else as_text(value) for value in values]


def _sorted_places(names: list[str], may_be_numbers: bool) -> list[int]:
    places = range(len(names))
    if may_be_numbers and all(labels.as_number(name) is not None for name in names):
        return sorted(places, key=lambda place: (float(names[place]), names[place]))
    return sorted(places, key=lambda place: names[place])


def _classify(table: Table, cells: Cells, left_out: Collection[str] = ()) -> Target:
    """Each class goes by its most common spelling. `left_out` are labels to take as gaps."""
    texts = [labels.bare(text) for text in cells.texts()]
    counts = cells.counts()
    keys = spellings.class_keys(texts, left_out)
    usual_spelling: dict[str | None, int] = {}
    for place in sorted(range(len(texts)), key=lambda place: (-counts[place], texts[place])):
        usual_spelling.setdefault(keys[place], place)
    usual_spelling.pop(None, None)

    is_file = table.path is not None
    names, values = _names_and_values(cells, texts, list(usual_spelling.values()), is_file)
    order = _sorted_places(names, may_be_numbers=is_file or is_numeric(cells.values))

    class_keys = list(usual_spelling)
    code_of = {class_keys[place]: code for code, place in enumerate(order)}
    codes = np.array([code_of.get(key, UNLABELLED) for key in keys])
    labelled = codes != UNLABELLED
    return Target(
        codes=cells.spread(codes.astype(_code_type(len(names)))),
        classes=tuple(names[place] for place in order),
        counts=np.bincount(codes[labelled], counts[labelled], len(names)).astype(int),
        values=np.array([values[place] for place in order]),
    )


def _are_stored_as_names(table: Table, name: str) -> bool:
    """In a source that has types, as text or as categories."""
    column = table[name]
    return bool(
        pa.types.is_dictionary(column.type) or (is_text(column) and table.reading == Reading())
    )


def read_target(table: Table, name: str, are_classes: bool = False) -> Target:
    """`are_classes` says that the labels are known to be so, however many and rare they are."""
    cells, where = Cells.of(table[name]), table.where(name)
    if len(cells.values) > _MOST_SPELLINGS:
        sample = [as_text(value) for value in cells.values[:_SAMPLED_LABELS].to_pylist()]
        refuse_continuous(where, sample, cells.counts())
        refuse_too_many(where, cells.counts())
    target = _classify(table, cells)
    are_names = len(target.classes) > MOST_LISTED_CLASSES and _are_stored_as_names(table, name)
    if not (are_classes or are_names):
        refuse_continuous(where, target.classes, target.counts)
    refuse_too_many(where, target.counts, may_be_rare=are_classes)
    refuse_damage(table, name, classes=target.classes, counts=target.counts, codes=target.codes)
    refuse_cut_label(table, name, cells)
    return target


def without_strays(table: Table, name: str, target: Target, strays: Collection[int]) -> Target:
    """The labels as they would be read if the rows of these classes had none."""
    if not strays:
        return target
    rows = {
        target.classes[place]: (np.flatnonzero(target.codes == place) + 1).tolist()
        for place in strays
    }
    cells = Cells.of(table[name])
    texts = cells.texts()
    left_out = [texts[cells.codes[first_row - 1]] for first_row, *_ in rows.values()]
    return replace(_classify(table, cells, left_out), strays=rows)


def require_two_classes(target: Target, where: str) -> None:
    if not target.classes:
        raise InputError(
            worded(
                "{where} has no labels. Judging a classifier takes rows of two classes.",
                where=where,
            )
        )
    if len(target.classes) == 1:
        raise InputError(
            worded(
                "{where} has only one class, {label}. "
                "Judging a classifier takes rows of two classes.",
                where=where,
                label=listing(target.classes),
            )
        )


def align(other: Target, training: Target, where: str) -> Ints:
    """Another table's labels as codes of the training classes."""
    places = [training.find(name) for name in other.classes]
    if None in places or len(set(places)) < 2:
        unknown = places.index(None) if None in places else 0
        row = int(np.argmax(other.codes == unknown)) + 1
        raise InputError(
            worded(
                "{where}, data row {row}: training never saw this label. It has "
                "{training_labels}; the test file has {test_labels}. Spell them the same in both. "
                "If it is a new class, delete its rows, or train with some of them.",
                where=where,
                row=row,
                training_labels=listing(training.classes),
                test_labels=listing(other.classes),
            )
        )
    # UNLABELLED is -1, so as an index it picks the last entry.
    return np.asarray(
        np.array([*places, UNLABELLED], _code_type(len(training.classes)))[other.codes]
    )
