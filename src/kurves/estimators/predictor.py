"""A tuned setting that is fitted on its rows. It needs no scikit-learn, which is slow to load."""

from dataclasses import dataclass

import numpy as np
import scipy

from kurves import threads
from kurves.arrays import Array, ColumnLike, Ints, Matrix
from kurves.estimators.calibrator import Calibrator
from kurves.estimators.grid import Setting
from kurves.estimators.voters import voters
from kurves.matrices import dense, stacked
from kurves.metrics.class_scores import TOP_CLASSES, highest, leaders, winners
from kurves.problem import MOST_LISTED_CLASSES, Binary, Problem
from kurves.scaling.space import Space
from kurves.search.answers import Searchable
from kurves.search.directions import directions
from kurves.search.index import Index
from kurves.search.local import Search
from kurves.tables.features import Features

_COORDINATES_AT_ONCE = 1 << 22  # 32 MB.
_SPARSE_ROWS_AT_ONCE = 1 << 14


def for_the_search(coordinates: Matrix, setting: Setting, are_queries: bool) -> Matrix:
    return directions(coordinates, are_queries) if setting.is_cosine else coordinates


@dataclass(frozen=True, kw_only=True)
class Predictor:
    space: Space
    index: Searchable
    setting: Setting
    problem: Problem
    classes: Array  # In the type that they came in.
    calibrator: Calibrator | None = None

    def queries(self, features: Features) -> Matrix:
        return for_the_search(self.space.transform(features), self.setting, are_queries=True)

    def by_class(self, features: Features, search: Search | None = None) -> Matrix:
        """As [row, class]. Without another `search`, its own index finds the neighbours."""
        queries, index, setting = self.queries(features), self.index, self.setting
        vote = [setting.k], [setting.weights], len(self.classes)
        if search is None:
            votes = index.shares(queries, *vote)
        else:
            votes = search(index.rows(), index.labels, queries, setting.p, *vote, index.cosine)
        if self.calibrator is None:
            return votes
        return self.problem.by_class(self.calibrator(self.problem.scores(votes)))

    def scores(self, features: Features, search: Search | None = None) -> Matrix:
        """In the shape that the problem gives them."""
        rows_at_once = _SPARSE_ROWS_AT_ONCE
        if isinstance(self.index, Index):
            rows_at_once = _COORDINATES_AT_ONCE // self.index.width + 1
        parts = (features[part] for part in threads.spans(len(features), rows_at_once))
        return stacked([self.problem.scores(self.by_class(part, search)) for part in parts])

    def score_training_rows(self, features: Features, row_indices: Ints) -> Matrix:
        """Return uncalibrated leave-one-out scores for `features`, its rows at `row_indices`."""
        k, class_count = min(self.setting.k, self.index.size - 1), len(self.classes)
        votes = self.index.shares(
            self.queries(features), [k], [self.setting.weights], class_count, row_indices
        )
        return self.problem.scores(votes)

    def neighbours(self, features: Features, names: Ints, training_names: Ints) -> dict[str, Array]:
        """The table of each row's voters. Rows go by the numbers in `names` and `training_names`."""
        queries = self.queries(features)
        found = [voters(self.index, queries[[row]], self.setting) for row in range(len(features))]
        neighbours = np.concatenate([one.rows for one in found])
        return {
            "row": names.repeat([len(one.rows) for one in found]),
            "neighbor": training_names[neighbours],
            "label": self.classes[self.index.labels[neighbours]],
            "distance": np.concatenate([one.distances for one in found]),
            "vote": np.concatenate([one.shares for one in found]),
        }


def decisions(problem: Problem, scores: Matrix, threshold: float | None) -> Ints:
    """Each row's place among the classes. Of more than two, the highest score decides."""
    if isinstance(problem, Binary) and threshold is not None:
        return np.where(scores >= threshold, problem.positive, 1 - problem.positive)
    return winners(scores)


def _runners_up(scores: Matrix, labels: Array) -> dict[str, ColumnLike]:
    """A class without a vote is a gap."""
    places, values = leaders(scipy.sparse.csr_array(scores), TOP_CLASSES)
    columns: dict[str, ColumnLike] = {}
    for rank in range(1, TOP_CLASSES):
        named = labels[places[:, rank]].astype(object)
        named[places[:, rank] < 0] = None
        columns |= {f"choice_{rank + 1}": named, f"choice_{rank + 1}_score": values[:, rank]}
    return columns


def decided_columns(
    problem: Problem, scores: Matrix, threshold: float | None, labels: Array
) -> dict[str, ColumnLike]:
    """`score` and `decision`. Of several classes, the winner's score and then the others'."""
    decided = labels[decisions(problem, scores, threshold)]
    if isinstance(problem, Binary):
        return {"score": scores, "decision": decided}
    columns: dict[str, ColumnLike] = {"score": highest(scores), "decision": decided}
    if len(labels) > MOST_LISTED_CLASSES:
        return columns | _runners_up(scores, labels)
    by_class = zip(problem.classes, dense(scores).T, strict=True)
    return columns | {f"score_{name}": column for name, column in by_class}
