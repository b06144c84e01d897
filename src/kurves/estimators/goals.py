"""What tuning can maximise."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from kurves.arrays import Floats, Ints, Matrix
from kurves.metrics.class_scores import areas_by_class, winners
from kurves.metrics.ranking import Area, areas_of_many, ratio
from kurves.problem import FEW_CLASSES, Problem, judged_scores

# Some rows' scores under each of several settings: one array, or a list of sparse matrices.
BySetting = Floats | Sequence[Matrix]


class Goal(IntEnum):
    """The areas come first, in their own order. The others judge the class with the most votes."""

    AUC = 0
    AP = 1
    ACCURACY = 2
    F1 = 3

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def scoring(self) -> str:
        """scikit-learn's name for it."""
        return {Goal.AUC: "roc_auc", Goal.AP: "average_precision"}.get(self, self.key)

    @property
    def measured_with(self) -> list["Goal"]:
        """The decisions take time to count, so that is done only if one of them is the goal."""
        return list(Goal)[: len(Area) if self < len(Area) else None]

    @classmethod
    def usual(cls, classes: int) -> "Goal":
        """Among many classes AP rewards a large k, which blurs the one decision that is made."""
        return cls.AP if classes <= FEW_CLASSES else cls.F1


GOALS = {goal.key: goal for goal in Goal}


def _of_decisions(problem: Problem, labels: Ints, scores: Matrix) -> Floats:
    """Accuracy, which is the same for every class, and F1, as [judged class, the two]."""
    decided, classes = winners(problem.by_class(scores)), len(problem.classes)
    hits = np.bincount(labels[decided == labels], minlength=classes)
    involved = np.bincount(labels, minlength=classes) + np.bincount(decided, minlength=classes)
    f1 = ratio(2 * hits, involved)[problem.judged]
    return np.column_stack([np.full(len(f1), hits.sum() / len(labels)), f1])


def measure(problem: Problem, labels: Ints, scores: BySetting, goal: Goal) -> Floats:
    """As [judged class, setting, those `measured_with` the goal]."""
    if isinstance(scores, np.ndarray):
        by_label = judged_scores(problem, scores)
        areas = np.array([areas_of_many(labels == label, by_label[label]) for label in by_label])
    else:
        areas = np.stack([areas_by_class(one, labels) for one in scores], axis=1)[problem.judged]
    if len(goal.measured_with) == len(Area):
        return areas
    of_decisions = np.stack([_of_decisions(problem, labels, one) for one in scores], axis=1)
    return np.concatenate([areas, of_decisions], axis=2)


def by_setting(each: list[Matrix]) -> BySetting:
    return np.array(each) if isinstance(each[0], np.ndarray) else each
