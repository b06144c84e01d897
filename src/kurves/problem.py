"""The two kinds of problem, and the shape of their scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kurves.arrays import Floats, Matrix

# Up to here, KNN keeps every class's share of a vote. With more, it keeps those that are not 0.
FEW_CLASSES = 30
MOST_LISTED_CLASSES = 100  # With more, no output has a cell or a column for every class.


@dataclass(frozen=True)
class Binary:
    """A row has one score, that of the positive class."""

    classes: tuple[str, ...]
    positive: int
    too_rare: ClassVar[tuple[int, ...]] = ()

    @property
    def scores_per_row(self) -> int:
        return 1

    @property
    def judged(self) -> list[int]:
        return [self.positive]

    def scores(self, by_class: Matrix) -> Matrix:
        """From an array whose last axis is the class."""
        return by_class[..., self.positive]

    def by_class(self, probabilities: Matrix) -> Matrix:
        """As [row, class]."""
        both = [1 - probabilities, probabilities]
        return np.column_stack(both if self.positive else both[::-1])

    def one_vs_rest(self, scores: Floats) -> dict[int, Floats]:
        """The scores of each class that is set against the rest."""
        return {self.positive: scores}


@dataclass(frozen=True)
class Multiclass:
    """A row has a score for each class. Those that are `too_rare` enter no mean over classes."""

    classes: tuple[str, ...]
    too_rare: tuple[int, ...] = ()

    @property
    def scores_per_row(self) -> int:
        return len(self.classes)

    @property
    def judged(self) -> list[int]:
        """The classes that enter the mean over classes."""
        return sorted(set(range(len(self.classes))) - set(self.too_rare))

    def scores(self, by_class: Matrix) -> Matrix:
        return by_class

    def by_class(self, probabilities: Matrix) -> Matrix:
        return probabilities

    def one_vs_rest(self, scores: Floats) -> dict[int, Floats]:
        return {label: scores[..., label] for label in range(len(self.classes))}


Problem = Binary | Multiclass


def judged_scores(problem: Problem, scores: Floats) -> dict[int, Floats]:
    """The scores of each class that enters the mean over classes."""
    by_label = problem.one_vs_rest(scores)
    return {label: by_label[label] for label in problem.judged}
