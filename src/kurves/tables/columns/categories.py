"""A column as categories, or as yes and no."""

from collections.abc import Sequence

import numpy as np

from kurves import labels
from kurves.arrays import Floats
from kurves.tables.cells import ALWAYS_GAPS, GAP_WORDS, Cells
from kurves.tables.columns.numbers import Numbers
from kurves.tables.table import Table

UNSEEN = -1.0  # The code of a level that training did not have.


def _keys(cells: Cells) -> list[str]:
    """Each distinct value without case or extra spaces, and empty for a gap."""
    keys = (" ".join(labels.key(text).split()) for text in cells.texts())
    return ["" if key in ALWAYS_GAPS else key for key in keys]


def _places(keys: Sequence[str], levels: Sequence[str]) -> Floats:
    """Each key's place among the levels, however another program spelled it."""
    places = {level: float(place) for place, level in enumerate(levels)} | {"": np.nan}
    if unknown := set(keys) - set(places):
        by_meaning = {labels.meaning(level): places[level] for level in levels}
        by_number = {labels.as_number(level): places[level] for level in levels}  # 007 as 7.0.
        answers = [level for level in levels if labels.answer(level) is not None]
        has_yes_and_no = labels.yes_of_pair(answers) is not None
        by_answer = {labels.answer(level): places[level] for level in answers if has_yes_and_no}
        for key in unknown:
            number = labels.as_number(key)
            if labels.meaning(key) in by_meaning:
                places[key] = by_meaning[labels.meaning(key)]
            elif number is not None and number in by_number:
                places[key] = by_number[number]
            else:
                places[key] = by_answer.get(labels.answer(key), UNSEEN)
    return np.array([places[key] for key in keys])


def read_categories(table: Table, name: str) -> tuple[Floats, tuple[str, ...]]:
    """Each row's place among the sorted levels, NaN at gaps, and the levels."""
    cells = Cells.of(table[name])
    keys = _keys(cells)
    spellings = {labels.meaning(key): key for key in sorted(set(keys) - {""})}
    levels = tuple(sorted(spellings.values()))
    return cells.spread(_places(keys, levels)), levels


def match_categories(table: Table, name: str, levels: Sequence[str]) -> Floats:
    """Each row's place among training's levels: NaN at gaps, and UNSEEN at new levels."""
    cells = Cells.of(table[name])
    return cells.spread(_places(_keys(cells), levels))


def no_and_yes(levels: Sequence[str]) -> tuple[str, str] | None:
    """The level that says no and the one that says yes, if the column has only such answers."""
    yes = labels.yes_of_pair(levels)
    if yes is not None:
        return levels[1 - yes], levels[yes]
    if labels.are_mixed_answers(levels):
        by_answer = {labels.answer(level): level for level in levels}
        return by_answer[False], by_answer[True]
    return None


def read_answers(table: Table, name: str, no: str, yes: str) -> Numbers:
    """0 for `no` and 1 for `yes`, and the same for every other way to say them."""
    cells = Cells.of(table[name])
    keys = _keys(cells)

    def value(key: str) -> float:
        if key in (no, yes):
            return float(key == yes)
        answer = None if key in GAP_WORDS and "+" not in keys else labels.answer(key)
        return np.nan if answer is None else float(answer)

    values = np.array([value(key) for key in keys])
    is_word = np.isnan(values) & np.array([key not in GAP_WORDS for key in keys])
    return Numbers(values=cells.spread(values), words=cells.spread(is_word))
