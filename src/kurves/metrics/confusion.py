"""The confusion matrix of predicted labels."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kurves.arrays import Array, Floats, Ints
from kurves.errors import InputError, listing
from kurves.metrics.inputs import checked_weights, distinct_labels, vector
from kurves.metrics.ranking import ratio

_SUMMED_AXIS = {"true": 1, "pred": 0, "all": None}


def count_pairs(actual: Ints, predicted: Ints, classes: int, weights: Floats | None) -> Array:
    cells = actual.astype(np.intp) * classes + predicted
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Counts with a row for each true class and a column for each predicted one.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    y_pred : array-like of shape (rows,)
        The predicted labels. Scores must be cut at a threshold first.
    labels : array-like, optional
        The classes to count, in the order wanted. By default, all that occur, sorted.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    normalize : {"true", "pred", "all"}, optional
        Give shares of each true class, of each predicted class or of the whole, and not counts.

    Returns
    -------
    ndarray of shape (classes, classes)
        Integers, unless they are shares or the weights are floats. A share of nothing is 0.

    Examples
    --------
    >>> from kurves.metrics import confusion_matrix
    >>> confusion_matrix(["no", "no", "yes", "yes"], ["no", "yes", "yes", "yes"])
    array([[1, 1],
           [0, 2]])
    """
    actual = vector(y_true, "y_true")
    predicted = vector(y_pred, "y_pred", len(actual))
    in_truth = distinct_labels(actual)
    found = {*in_truth, *distinct_labels(predicted)}
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError(f"The labels mix text and numbers: {listing(found)}. Use one kind.")
    if any(isinstance(label, float) and not label.is_integer() for label in found):
        raise InputError("Continuous values are not labels. Apply a threshold to scores first.")
    if normalize is not None and normalize not in _SUMMED_AXIS:
        raise InputError(f"normalize={normalize!r}: use 'true', 'pred', 'all' or None.")
    wanted = sorted(found) if labels is None else vector(labels, "labels").tolist()
    if not set(wanted) & set(in_truth):
        raise InputError(f"None of the labels is in y_true, which has {listing(in_truth)}.")

    classes = np.array(sorted({*found, *wanted}))
    matrix = count_pairs(
        np.searchsorted(classes, actual),
        np.searchsorted(classes, predicted),
        len(classes),
        checked_weights(sample_weight, len(actual)),
    )
    if sample_weight is not None and np.asarray(sample_weight).dtype.kind in "iub":
        matrix = matrix.astype(np.int64)
    order = np.searchsorted(classes, wanted)
    matrix = matrix[np.ix_(order, order)]
    if normalize is None:
        return matrix
    totals = matrix.sum(_SUMMED_AXIS[normalize], keepdims=True)
    return np.asarray(np.nan_to_num(ratio(matrix, totals)))
