"""What a baseline keeps in order to score new rows and to explain any score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kurves.arrays import Array, Ints
from kurves.baselines.tuning import Tuning
from kurves.errors import InputError, worded
from kurves.estimators.grid import GridOptions
from kurves.estimators.predictor import Predictor
from kurves.estimators.splits import Plan
from kurves.estimators.tuner import Tuner
from kurves.problem import Binary
from kurves.tables.dataset import Dataset
from kurves.tables.features import Features
from kurves.tables.schema import Schema

if TYPE_CHECKING:  # It loads scikit-learn.
    from kurves.baselines.rivals import FittedRival

_KINDS_THAT_NAME_ROWS = ("identifier", "counter", "group")


def identifiers_of(data: Dataset) -> dict[str, pa.ChunkedArray]:
    """The judged table's columns that name its rows."""
    table = data.tables[-1]
    naming = [column.name for column in data.columns if column.kind in _KINDS_THAT_NAME_ROWS]
    return {
        name: table[name] for name in (*table.index_names, *filter(None, map(table.named, naming)))
    }


@dataclass(frozen=True, kw_only=True)
class Fitted:
    predictor: Predictor
    rivals: dict[str, "FittedRival"]
    schema: Schema
    written_classes: tuple[str, ...]
    grid: GridOptions
    folds: int | str
    tuner: Tuner
    plan: Plan
    tuning: Tuning
    row_numbers: Ints
    groups: Ints | None
    identifiers: dict[str, pa.ChunkedArray]

    def neighbours_of_new(self, features: Features) -> dict[str, Array]:
        training = self.row_numbers[self.plan.training] + 1
        return self.predictor.neighbours(features, np.arange(len(features)) + 1, training)

    def neighbours_of_rows(self, data_rows: Sequence[int]) -> dict[str, Array]:
        parts = [self._neighbours_of_row(data_row) for data_row in data_rows]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _neighbours_of_row(self, data_row: int) -> dict[str, Array]:
        """From the fold that scored it, so the votes add up to its out-of-fold score."""
        for split, setting in zip(self.plan.outer, self.tuning.by_fold, strict=True):
            row = split.test[self.row_numbers[split.test] == data_row - 1]
            if len(row):
                # With two classes, predictions.csv has the scores of the final setting.
                setting = (
                    self.tuning.best if isinstance(self.predictor.problem, Binary) else setting
                )
                train = split.of_row(row[0]).train
                predictor = self.tuner.predictor(train, setting, self.predictor.classes)
                training = self.row_numbers[train] + 1
                return predictor.neighbours(
                    self.tuner.features[row], np.array([data_row]), training
                )
        raise InputError(
            worded(
                "Data row {row} has no score. Give one of the judged rows, counting from 1.",
                row=data_row,
            )
        )
