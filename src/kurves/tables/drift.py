"""Check a later table against training: the one place for a test table and for rows to score."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its parts load on first use, which scoring new rows seldom comes to.

from kurves import labels
from kurves.errors import InputError, listing, option, worded
from kurves.matrices import are_empty
from kurves.tables.cells import GAP_WORDS, Cells
from kurves.tables.columns.categories import UNSEEN
from kurves.tables.columns.column import Column
from kurves.tables.features import Features
from kurves.tables.schema import Schema
from kurves.tables.table import Table

_BEYOND_CHANCE = 1e-3  # A count is surprising if training's share gives it less often than this.
_FEWEST_EMPTY_ROWS = 5  # A handful of rows may all lack a value.
_NEARLY_ALL = 0.9  # The share of empty rows from which a column is lost.
LISTED_LEVELS = 5
_MOST_NEW_LEVELS = 1000  # That are told apart, so that a long table's tally stays small.


@dataclass(frozen=True)
class Drift:
    """A column that the model can no longer use."""

    column: str
    kind: Literal["empty", "levels"]
    share: float  # Of the rows that are empty, or that have a new level.
    new_levels: tuple[str, ...] = ()
    known_levels: tuple[str, ...] = ()


def _is_surprising(found: int, rows: int, found_in_training: int, training_rows: int) -> bool:
    expected_share = (found_in_training + 1) / (training_rows + 2)  # Laplace's rule: never 0.
    return bool(scipy.special.bdtrc(found - 1, rows, expected_share) < _BEYOND_CHANCE)


def _is_respelled(level: str, known_levels: tuple[str, ...]) -> bool:
    """`m` for `male`, or the reverse."""
    return any(
        len(min(level, known, key=len)) == 1 and level[0] == known[0] and level[0].isalpha()
        for known in known_levels
    )


def _from_the_commonest(levels: Counter[str]) -> tuple[str, ...]:
    return tuple(sorted(levels, key=lambda level: (-levels[level], level)))


class Tally:
    """Reads a later table, perhaps in parts, and counts what could make a column unusable."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._rows = schema, 0
        self._gaps = np.zeros(len(schema.features), np.int64)
        self._new_levels = [Counter[str]() for _ in schema.features]

    def read(self, table: Table) -> Features:
        """The table's features in the terms of training."""
        features = self._schema.encode(table)
        self._rows += len(features)
        of_vectors = [are_empty(one.rows).sum() for one in features.vectors]
        self._gaps += np.append(np.isnan(features.numbers).sum(axis=0), of_vectors).astype(int)
        for place, column in enumerate(self._schema.columns):
            if (
                column.kind != "category"
                or not (is_new := features.numbers[:, place] == UNSEEN).any()
            ):
                continue
            cells = Cells.of(table[table.find(column.name)].filter(is_new))
            levels, texts = self._new_levels[place], map(labels.key, cells.texts())
            for level, count in zip(texts, cells.counts().tolist(), strict=True):
                if level in GAP_WORDS:
                    self._gaps[place] += count
                else:
                    level = labels.meaning(level)
                    has_room = level in levels or len(levels) < _MOST_NEW_LEVELS
                    levels[level if has_room else "…"] += count
        return features

    def new_levels(self) -> dict[str, list[str]]:
        """By column, the commonest of those that training lacked."""
        return {
            column.name: list(_from_the_commonest(levels)[:LISTED_LEVELS])
            for column, levels in zip(self._schema.features, self._new_levels, strict=True)
        }

    def drifts(self) -> list[Drift]:
        counted = zip(self._schema.features, self._gaps.tolist(), self._new_levels, strict=True)
        drifts = (_drift_in(column, self._rows, gaps, levels) for column, gaps, levels in counted)
        return [drift for drift in drifts if drift]


def _drift_in(column: Column, rows: int, empty: int, new_levels: Counter[str]) -> Drift | None:
    nearly_all_empty = empty >= max(_FEWEST_EMPTY_ROWS, _NEARLY_ALL * rows)
    if nearly_all_empty and _is_surprising(empty, rows, column.gaps, column.rows):
        return Drift(column=column.name, kind="empty", share=empty / rows)

    new = sum(new_levels.values())
    # One new level is life; several, or a known one respelled, are another coding.
    recoded = len(new_levels) > 1 or any(_is_respelled(text, column.levels) for text in new_levels)
    mostly_new = 2 * new > rows - empty
    if recoded and mostly_new and _is_surprising(new, rows, column.lone_levels, column.rows):
        return Drift(
            column=column.name,
            kind="levels",
            share=new / rows,
            new_levels=_from_the_commonest(new_levels),
            known_levels=column.levels,
        )
    return None


def refuse_unusable(drifts: list[Drift], table: Table) -> None:
    if not drifts:
        return
    drift, *others = drifts
    if drift.kind == "empty":
        fault = worded(
            "{where} is empty in {share:.0%} of the rows, unlike in training, so it is unusable.",
            where=table.where(drift.column),
            share=drift.share,
        )
    else:
        fault = worded(
            "{where} has {new_levels} in {share:.0%} of the rows, where training had "
            "{known_levels}, so it is unusable.",
            where=table.where(drift.column),
            new_levels=listing(drift.new_levels, LISTED_LEVELS),
            share=drift.share,
            known_levels=listing(drift.known_levels, LISTED_LEVELS),
        )
    if others:
        fault += worded(" So are {columns}.", columns=listing(other.column for other in others))
    raise InputError(
        worded(
            "{fault} Write it as in training, or score the rows without it by giving {option}.",
            fault=fault,
            option=option("allow_drift", True),
        )
    )
