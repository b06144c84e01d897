"""Checks on the arrays that users hand to the metrics."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from kurves import threads
from kurves.arrays import Array, Floats, Label, Mask
from kurves.errors import InputError, listing, worded
from kurves.labels import yes_of_pair
from kurves.matrices import native

_LABELS_IN_A_TASK = 1 << 19  # Fewer labels than this are compared on one thread.
# Areas multiply sums of weights, which must neither overflow nor vanish.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-100, 1e100


def warn_of_one_class() -> None:
    from sklearn.exceptions import UndefinedMetricWarning  # Imported late, as it takes a second.

    message = "Only one class is present in y_true, so this metric is not defined."
    warnings.warn(message, UndefinedMetricWarning, stacklevel=4)


def vector(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not len(array):
        raise InputError(f"{name} must be one column with some rows, but has shape {array.shape}.")
    if rows is not None and len(array) != rows:
        raise InputError(f"{name} has {len(array):,} rows, but there are {rows:,} labels.")
    return array


def check_finite(values: Array, what: str) -> None:
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0]
        value = "NaN" if np.isnan(values[tuple(row)]) else values[tuple(row)]
        raise InputError(
            f"The {what} in row {row[0] + 1} (index {row[0]}) is {value}. "
            f"Every {what} must be a finite number: correct or remove that row."
        )


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = native(vector(sample_weight, "sample_weight", rows), np.float64)
    check_finite(weights, "weight")
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(
            worded(
                "The weight in row {row} (index {index}) is {weight:g}. "
                "Weights cannot be negative: correct or remove that row.",
                row=row + 1,
                index=row,
                weight=weights[row],
            )
        )
    if not _SMALLEST_SCALE < weights.max() < _LARGEST_SCALE:
        raise InputError(
            worded(
                "The largest weight is {weight:g}. Rescale the weights to about 1.",
                weight=weights.max(),
            )
        )
    return weights


def distinct_labels(labels: Array) -> list[Label]:
    if labels.dtype.kind == "f":
        check_finite(labels, "label")
    try:
        return list(np.unique(labels).tolist())
    except TypeError as error:
        raise InputError("The labels have gaps or mix types. Give every row a label.") from error


def _zero_one(labels: Array) -> Mask | None:
    """The usual case, settled without a search for the distinct labels."""
    if labels.dtype.kind == "b":
        return labels
    if labels.dtype.kind not in "iuf":
        return None
    truth = np.empty(len(labels), np.bool_)

    def compare(part: slice) -> bool:
        ones = np.count_nonzero(np.equal(labels[part], 1, out=truth[part]))
        return bool(ones == np.count_nonzero(labels[part] != 0))

    parts = threads.spans(len(labels), _LABELS_IN_A_TASK)
    return truth if all(threads.run(compare, parts)) else None


def _evident_positive(found: list[Label], greater_is_positive: bool) -> Label:
    """The positive label among one or two sorted ones, where the user has named none."""
    if len(found) == 1:
        return 1 if found == [-1] else found[0]
    if greater_is_positive and not isinstance(found[0], str):
        return found[-1]
    position = yes_of_pair([str(label) for label in found])
    if position is None:
        raise InputError(f"The labels are {listing(found)}. Name the positive one: pos_label=.")
    return found[position]


def binary_truth(
    labels: Array,
    pos_label: Label | None,
    *,
    greater_is_positive: bool = False,
    others_negative: bool = False,
) -> Mask:
    """Which rows are positive. Without `pos_label`, only labels that say so themselves pass.

    With `greater_is_positive` any two numbers pass too. With `others_negative` there may be more
    than two labels, if `pos_label` is given.
    """
    if pos_label is None or pos_label == 1:
        truth = _zero_one(labels)
        if truth is not None:
            return truth
    found = distinct_labels(labels)
    allows_more_classes = others_negative and pos_label is not None
    if len(found) > 2 and not allows_more_classes:
        raise InputError(
            f"The labels are {listing(found)}: a multiclass or continuous format. "
            "Give two classes, or one column of scores for each class."
        )
    if pos_label is None:
        pos_label = _evident_positive(found, greater_is_positive)
    elif pos_label not in found and len(found) > 1:
        raise InputError(f"pos_label={pos_label!r} is not among the labels {listing(found)}.")
    return np.asarray(labels == pos_label)
