"""How a model does on each of more than two classes."""

from typing import NamedTuple

import numpy as np

from kurves.baselines.run import Run
from kurves.evaluation.records import MulticlassModel, OneClass
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area, ratio
from kurves.problem import MOST_LISTED_CLASSES

MOST_NAMED = 10  # The worst classes, and the most confused pairs.


class ClassFigures(NamedTuple):
    """A class that is too rare to be judged has no areas."""

    label: str
    rows: float
    auc: Estimate | None
    ap: Estimate | None
    precision: float
    recall: float
    f1: float


class Confusion(NamedTuple):
    actual: str
    predicted: str
    rows: float
    share: float  # Of the actual class.


def each_class(run: Run, model: MulticlassModel) -> list[ClassFigures]:
    right = model.confusion.diagonal()
    actual, predicted = model.confusion.sum(axis=1), model.confusion.sum(axis=0)
    precision, recall = ratio(right, predicted), ratio(right, actual)
    f1, areas = (
        ratio(2 * right, actual + predicted),
        {one.label: one.areas for one in model.classes},
    )
    return [
        ClassFigures(
            label=label,
            rows=actual[place],
            auc=areas.get(label, {}).get(Area.AUC),
            ap=areas.get(label, {}).get(Area.AP),
            precision=precision[place],
            recall=recall[place],
            f1=f1[place],
        )
        for place, label in enumerate(run.evidence.rows.classes)
    ]


def worst_classes(run: Run, model: MulticlassModel, most: int = MOST_NAMED) -> list[ClassFigures]:
    """Of those that are judged and have errors: by F1, and then the larger first."""
    imperfect = [one for one in each_class(run, model) if one.auc and one.f1 < 1]
    return sorted(imperfect, key=lambda one: (one.f1, -one.rows))[:most]


def listed_classes(run: Run, model: MulticlassModel) -> list[ClassFigures]:
    """All of them or, of too many for a page, the worst."""
    if len(model.confusion) > MOST_LISTED_CLASSES:
        return worst_classes(run, model, MOST_LISTED_CLASSES)
    return each_class(run, model)


def classes_to_pick(run: Run, model: MulticlassModel) -> list[OneClass]:
    """The listed ones that have curves."""
    judged = {one.label: one for one in model.classes}
    return [judged[one.label] for one in listed_classes(run, model) if one.auc]


def most_confused(run: Run, model: MulticlassModel) -> list[Confusion]:
    classes, sizes = run.evidence.rows.classes, model.confusion.sum(axis=1)
    pairs = np.argwhere(model.confusion)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    errors = model.confusion[pairs[:, 0], pairs[:, 1]]
    worst = np.argsort(-errors, kind="stable")[:MOST_NAMED]
    return [
        Confusion(classes[actual], classes[predicted], rows, rows / sizes[actual])
        for (actual, predicted), rows in zip(pairs[worst], errors[worst], strict=True)
    ]
