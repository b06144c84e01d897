"""The figures of a model's decisions among more than two classes."""

import numpy as np

from kurves.arrays import Array, Ints, Mask, Matrix
from kurves.metrics import intervals
from kurves.metrics.areas import OneVsRest, macro_variance
from kurves.metrics.class_scores import TOP_CLASSES, credit_within_the_top
from kurves.metrics.intervals import Estimate
from kurves.metrics.rates import independent_rows
from kurves.metrics.sample import part_of
from kurves.tables.rows import Rows


def _share(credit: Array, among: Mask, one: OneVsRest) -> Estimate:
    value = float(np.average(credit[among], weights=part_of(one.pooled.weights, among)))
    size = independent_rows(one.pooled, credit, among, value) / one.inflation
    return Estimate(value, *map(float, intervals.clopper_pearson(value, size)))


def _macro_f1(
    rows: Rows, predicted: Ints, confusion: Array, classes: dict[int, OneVsRest]
) -> Estimate:
    """By the delta method, and at least as wide as a share of all the rows would be."""
    judged, involved = list(classes), confusion.sum(axis=0) + confusion.sum(axis=1)
    f1, leverage = np.zeros((2, len(confusion)))
    leverage[judged] = 1 / involved[judged]
    f1[judged] = 2 * confusion.diagonal()[judged] * leverage[judged]
    value, is_right = float(f1[judged].mean()), predicted == rows.labels
    pulls = sum((is_right - f1[side]) * leverage[side] for side in (rows.labels, predicted))
    pulls = np.asarray(pulls * (1 if rows.weights is None else rows.weights) / len(judged))
    inflation = max(one.inflation for one in classes.values())
    variance = inflation * macro_variance(list(classes.values()), pulls)
    low, high = map(float, intervals.clopper_pearson(value, len(rows) / inflation))
    return Estimate(
        value, *intervals.widest(intervals.on_logit_scale(value, variance), (low, high))
    )


def rates_among_classes(
    rows: Rows, scores: Matrix, predicted: Ints, confusion: Array, classes: dict[int, OneVsRest]
) -> dict[str, Estimate]:
    is_right, everyone = predicted == rows.labels, np.ones(len(rows), np.bool_)
    least_stable = max(classes.values(), key=lambda one: one.inflation)
    recalls = [_share(is_right, rows.labels == label, one) for label, one in classes.items()]
    in_the_top = credit_within_the_top(scores, rows.labels, TOP_CLASSES)
    return {
        "accuracy": _share(is_right, everyone, least_stable),
        "balanced_accuracy": intervals.mean_of_independent(recalls),
        "top5_accuracy": _share(in_the_top, everyone, least_stable),
        "macro_f1": _macro_f1(rows, predicted, confusion, classes),
    }
