"""scikit-learn's curve and area functions, answered by a Ranking."""

import itertools
from collections.abc import Callable
from typing import Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from kurves.arrays import Array, Floats, Label, Mask
from kurves.errors import InputError, listing
from kurves.metrics.inputs import (
    binary_truth,
    checked_weights,
    distinct_labels,
    vector,
    warn_of_one_class,
)
from kurves.metrics.ranking import Area, Counts, Ranking

Average = Literal["macro", "weighted", "micro", "samples"]
MultiClass = Literal["raise", "ovr", "ovo"]
Measure = Callable[[Ranking], float]


def _curve(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> Counts:
    labels = vector(y_true, "y_true")
    ranking = Ranking(
        binary_truth(labels, pos_label, others_negative=True),
        vector(y_score, "y_score", len(labels)),
        checked_weights(sample_weight, len(labels)),
    )
    if not ranking.has_both_classes:
        warn_of_one_class()
    return ranking.curve


def _thinned(curve: Counts, inner: Mask) -> Counts:
    """The two ends of a curve, and those points between them that `inner` marks."""
    return curve[np.flatnonzero(np.concatenate([[True], inner, [True]]))]


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The points of the ROC curve. A row is flagged if its score is at least the threshold.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    y_score : array-like of shape (rows,)
        Finite scores, higher for rows that are more likely positive.
    pos_label : str, int, float or bool, optional
        The positive label; every other label is negative. It can be left out for pairs that
        say which is positive, such as 0/1, -1/1 and no/yes.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts. Rows of weight 0 are left out.
    drop_intermediate : bool, default True
        Leave out points that lie midway between their neighbours. The area stays the same.

    Returns
    -------
    fpr, tpr : ndarray
        The shares of the negatives and of the positives that each threshold flags.
    thresholds : ndarray
        The thresholds, falling. The first is infinite, and flags nothing.

    Examples
    --------
    >>> from kurves.metrics import roc_curve
    >>> fpr, tpr, thresholds = roc_curve([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    >>> fpr.tolist()
    [0.0, 0.0, 0.5, 0.5, 1.0]
    >>> tpr.tolist()
    [0.0, 0.5, 0.5, 1.0, 1.0]
    >>> thresholds.tolist()
    [inf, 0.9, 0.6, 0.3, 0.2]
    """
    curve = _curve(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate and len(curve) > 2:
        across, up = np.diff(curve.fp), np.diff(curve.tp)
        curve = _thinned(curve, (across[1:] != across[:-1]) | (up[1:] != up[:-1]))
    curve = curve.from_nothing()
    return curve.fpr, curve.recall, curve.thresholds


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """The points of the precision-recall curve. Draw them as steps, not as straight lines.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    y_score : array-like of shape (rows,)
        Finite scores, higher for rows that are more likely positive.
    pos_label : str, int, float or bool, optional
        The positive label; every other label is negative. It can be left out for pairs that
        say which is positive, such as 0/1, -1/1 and no/yes.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts. Rows of weight 0 are left out.
    drop_intermediate : bool, default False
        Leave out points whose recall is that of both their neighbours.

    Returns
    -------
    precision, recall : ndarray
        The values when the rows that score at least each threshold are flagged. One more point
        ends the curve at a precision of 1 and a recall of 0, and has no threshold.
    thresholds : ndarray
        The thresholds, rising.

    Examples
    --------
    >>> from kurves.metrics import precision_recall_curve
    >>> precision, recall, thresholds = precision_recall_curve([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    >>> precision.round(2).tolist()
    [0.5, 0.67, 0.5, 1.0, 1.0]
    >>> recall.tolist()
    [1.0, 1.0, 0.5, 0.5, 0.0]
    >>> thresholds.tolist()
    [0.2, 0.3, 0.6, 0.9]
    """
    curve = _curve(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate and len(curve) > 2:
        curve = _thinned(curve, curve.tp[2:] != curve.tp[:-2])
    recall = curve.recall if curve.positives else np.ones(len(curve))
    return (
        np.append(1.0, curve.precision)[::-1],
        np.append(0.0, recall)[::-1],
        curve.thresholds[::-1],
    )


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under straight lines between points.

    Straight lines misstate a precision-recall curve: use `average_precision_score` for that.

    Parameters
    ----------
    x : array-like of shape (points,)
        At least two positions, in rising or in falling order.
    y : array-like of shape (points,)
        The height at each position.

    Returns
    -------
    float
        The area, which is the same in either order.

    Examples
    --------
    >>> from kurves.metrics import auc
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    across = vector(x, "x").astype(np.float64)
    steps = np.diff(across)
    if not len(steps):
        raise InputError("An area needs at least 2 points, but there is 1.")
    if (steps < 0).any() and (steps > 0).any():
        raise InputError("x is neither increasing nor decreasing. Sort the points first.")
    area = float(np.trapezoid(vector(y, "y", len(across)).astype(np.float64), across))
    return -area if (steps < 0).any() else area


def _area(measure: Measure, truth: Mask, scores: Array, weights: Floats | None) -> float:
    ranking = Ranking(truth, scores, weights)
    if ranking.has_both_classes:
        return measure(ranking)
    warn_of_one_class()
    return float("nan")


def _averaged(
    measure: Measure, truth: Mask, scores: Array, weights: Floats | None, average: Average | None
) -> float | Floats:
    """Average over the columns of a label-indicator matrix."""
    if truth.shape != scores.shape:
        raise InputError(
            f"y_true has {truth.shape[0]:,} rows and {truth.shape[1]} classes, "
            f"but y_score has shape {scores.shape}."
        )
    if average is not None and average not in get_args(Average):
        raise InputError(f"average={average!r}: use {listing(get_args(Average))} or None.")
    if average == "micro":
        repeated = None if weights is None else weights.repeat(truth.shape[1])
        return _area(measure, truth.ravel(), scores.ravel(), repeated)
    if average == "samples":
        rows = zip(truth, scores, strict=True)
        return _mean([_area(measure, *row, weights=None) for row in rows], weights)
    columns = zip(truth.T, scores.T, strict=True)
    areas = [_area(measure, *column, weights=weights) for column in columns]
    if average is None:
        return np.array(areas)
    class_shares = np.average(truth, axis=0, weights=weights) if average == "weighted" else None
    return _mean(areas, class_shares)


def _mean(areas: list[float], weights: ArrayLike | None) -> float:
    if weights is None:
        return float(np.average(areas))
    weights = np.asarray(weights)
    # An area of weight 0 may be NaN, which would spread to the mean.
    return float(np.average(np.where(weights > 0, areas, 0), weights=weights))


def _precision_of_a_row(truth: Mask, scores: Array) -> float:
    """Rows with no label, or with all, are common. As in scikit-learn they count as 0 and 1."""
    ranking = Ranking(truth, scores)
    return ranking.areas[Area.AP] if ranking.has_both_classes else float(truth.any())


def _is_matrix(values: Array) -> bool:
    return values.ndim == 2 and values.shape[1] > 1


def _indicators(y_true: Array, labels: ArrayLike | None = None) -> Mask:
    if _is_matrix(y_true):
        return binary_truth(y_true.ravel(), None).reshape(y_true.shape)
    y_true = vector(y_true, "y_true")
    found = distinct_labels(y_true)
    classes = found if labels is None else np.asarray(labels).tolist()
    if classes != sorted(set(classes) | set(found)):
        raise InputError(f"labels must be sorted, unique and include {listing(found)}.")
    return np.column_stack([y_true == label for label in classes])


def _one_vs_one(truth: Mask, scores: Array, weighted: bool) -> float:
    """The mean AUC over the pairs of classes, each judged both ways on its rows alone."""
    areas, sizes = [], []
    for pair in itertools.combinations(np.flatnonzero(truth.any(axis=0)), 2):
        rows = truth[:, pair].any(axis=1)
        rankings = (Ranking(truth[rows, column], scores[rows, column]) for column in pair)
        areas.append(sum(ranking.areas[Area.AUC] for ranking in rankings) / 2)
        sizes.append(rows.sum())
    return _mean(areas, sizes if weighted else None)


@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = ...,
    sample_weight: ArrayLike | None = ...,
    max_fpr: float | None = ...,
    multi_class: MultiClass = ...,
    labels: ArrayLike | None = ...,
    pos_label: Label | None = ...,
) -> float: ...
@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    sample_weight: ArrayLike | None = ...,
    max_fpr: float | None = ...,
    multi_class: MultiClass = ...,
    labels: ArrayLike | None = ...,
    pos_label: Label | None = ...,
) -> float | Floats: ...
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
) -> float | Floats:
    """The area under the ROC curve: how often a positive outscores a negative. A tie counts half.

    Parameters
    ----------
    y_true : array-like of shape (rows,) or (rows, classes)
        The true labels, or a matrix of 0 and 1 where a row can have several.
    y_score : array-like of shape (rows,) or (rows, classes)
        For two classes, the positive class's scores. Otherwise a column for each class, in the
        order of the sorted labels. The rows need not add up to 1.
    average : {"macro", "weighted", "micro", "samples"} or None, default "macro"
        How several columns give one area: as the mean over the classes, that mean weighted by
        their sizes, one curve of all cells, or the mean over the rows. None keeps them apart.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    max_fpr : float, optional
        Judge the curve only up to this false positive rate. The area is rescaled so that chance
        is still 0.5 and the best is 1 (McClish's correction). It needs two classes.
    multi_class : {"raise", "ovr", "ovo"}, default "raise"
        More than two classes need "ovr", which sets each against the rest, or "ovo", which
        judges each pair. "ovo" takes no weights, and averages only by "macro" or "weighted".
    labels : array-like of shape (classes,), optional
        The sorted labels of the columns of `y_score`, in case `y_true` lacks some.
    pos_label : str, int, float or bool, optional
        The positive one of two labels. By default it is the greater number, or the yes of a pair
        such as no/yes. Other text labels need it.

    Returns
    -------
    float or ndarray
        The area, or with `average=None` one for each column of scores. It is NaN, with an
        `UndefinedMetricWarning`, where there are no positives or no negatives.

    Examples
    --------
    >>> from kurves.metrics import roc_auc_score
    >>> roc_auc_score([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    0.75
    >>> roc_auc_score(["ill", "well", "well"], [0.8, 0.1, 0.4], pos_label="ill")
    1.0
    """
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise InputError(f"max_fpr is {max_fpr}. It must be above 0 and at most 1.")

    def measure(ranking: Ranking) -> float:
        if max_fpr is None or max_fpr == 1:
            return ranking.areas[Area.AUC]
        return ranking.partial_auc(max_fpr)

    given, scores = np.asarray(y_true), np.asarray(y_score)
    weights = checked_weights(sample_weight, len(given))
    if not _is_matrix(scores):
        truth = binary_truth(vector(given, "y_true"), pos_label, greater_is_positive=True)
        return _area(measure, truth, vector(scores, "y_score", len(truth)), weights)
    truth = _indicators(given, labels)
    if not _is_matrix(given):
        if truth.shape[1] == 2:
            raise InputError("With two classes, give the positive class's scores as one column.")
        if multi_class not in ("ovr", "ovo"):
            raise InputError("multi_class must be in ('ovo', 'ovr') with more than two classes.")
        if max_fpr not in (None, 1):
            raise InputError("Partial AUC needs two classes. Leave max_fpr out.")
        if multi_class == "ovo" and truth.shape == scores.shape:
            if weights is not None or average not in ("macro", "weighted"):
                raise InputError("multi_class='ovo' takes no weights, and 'macro' or 'weighted'.")
            return _one_vs_one(truth, scores, weighted=average == "weighted")
    return _averaged(measure, truth, scores, weights, average)


@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = ...,
    pos_label: Label = ...,
    sample_weight: ArrayLike | None = ...,
) -> float: ...
@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    pos_label: Label = ...,
    sample_weight: ArrayLike | None = ...,
) -> float | Floats: ...
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    pos_label: Label = 1,
    sample_weight: ArrayLike | None = None,
) -> float | Floats:
    """The area under the precision-recall steps, with tied scores as one block.

    Parameters
    ----------
    y_true : array-like of shape (rows,) or (rows, classes)
        The true labels, or a matrix of 0 and 1 where a row can have several.
    y_score : array-like of shape (rows,) or (rows, classes)
        The positive class's scores, or a column for each class in the order of the sorted labels.
    average : {"macro", "weighted", "micro", "samples"} or None, default "macro"
        How several columns give one area, as in `roc_auc_score`. None keeps them apart.
    pos_label : str, int, float or bool, default 1
        The positive one of two labels, for a single column of scores.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float or ndarray
        The area, or with `average=None` one for each column of scores. It is NaN, with an
        `UndefinedMetricWarning`, where there are no positives or no negatives.

    Examples
    --------
    >>> from kurves.metrics import average_precision_score
    >>> round(average_precision_score([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9]), 3)
    0.833
    """

    def measure(ranking: Ranking) -> float:
        return ranking.areas[Area.AP]

    given, scores = np.asarray(y_true), np.asarray(y_score)
    weights = checked_weights(sample_weight, len(given))
    if _is_matrix(scores):
        if pos_label != 1:
            raise InputError("pos_label is for a single column of scores. Leave it out.")
        truth = _indicators(given)
        if average == "samples" and truth.shape == scores.shape:
            return _mean(list(map(_precision_of_a_row, truth, scores)), weights)
        return _averaged(measure, truth, scores, weights, average)
    truth = binary_truth(vector(given, "y_true"), pos_label)
    return _area(measure, truth, vector(scores, "y_score", len(truth)), weights)
