"""What is known of each labelled row, apart from its features and its scores."""

from dataclasses import dataclass, field, replace

from kurves.arrays import Floats, Ints
from kurves.metrics.sample import part_of
from kurves.problem import Problem

MOST_FOLDS = 100


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Classes, folds and groups are codes from 0."""

    problem: Problem
    labels: Ints
    numbers: Ints | None = None  # Each row's place in its table, if not 0, 1, 2 and on.
    folds: Ints | None = None
    fold_names: list[str] = field(default_factory=list)
    groups: Ints | None = None
    group_names: list[str] = field(default_factory=list)
    weights: Floats | None = None
    times: Floats | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.problem.classes

    def places_in_table(self, chosen: Ints) -> Ints:
        """From 0. The data rows that users see count from 1."""
        return chosen if self.numbers is None else self.numbers[chosen]

    def select(self, chosen: Ints) -> "Rows":
        return replace(
            self,
            labels=self.labels[chosen],
            numbers=self.places_in_table(chosen),
            folds=part_of(self.folds, chosen),
            groups=part_of(self.groups, chosen),
            weights=part_of(self.weights, chosen),
            times=part_of(self.times, chosen),
        )
