"""The mean loss of probabilities: Brier's squared error, and log loss."""

import math
from collections.abc import Callable

import numpy as np

from kurves import threads
from kurves.arrays import Floats, Ints, Matrix
from kurves.metrics.class_scores import of_labels, sums_of_squares
from kurves.metrics.intervals import Estimate, critical_value

_LEAST_CHANCE = np.finfo(np.float64).eps  # As in scikit-learn, so that one miss is not infinite.
_SUMMED_AT_ONCE = 1 << 18

# From each row's label and its scores. One score a row is that of label 1.
Loss = Callable[[Ints, Matrix], Floats]


def squared_error(labels: Ints, scores: Matrix) -> Floats:
    """Among more than two classes, summed over them."""
    if scores.ndim == 1:
        return np.asarray((scores - labels) ** 2, np.float64)
    own = of_labels(scores, labels)
    return (sums_of_squares(scores) - own**2).clip(0) + (1 - own) ** 2


def log_loss(labels: Ints, scores: Matrix) -> Floats:
    chances = (
        np.where(labels, scores, 1 - scores) if scores.ndim == 1 else of_labels(scores, labels)
    )
    return -np.log(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))


def mean_loss(
    loss: Loss,
    labels: Ints,
    scores: Matrix,
    weights: Floats | None,
    groups: Ints | None,
    inflation: float,
) -> Estimate:
    """With an interval on the log scale, as a few large losses make up much of the mean."""

    def of_units(part: slice) -> Floats:
        """The loss and the weight of each row or, with groups, of each group."""
        losses = loss(labels[part], scores[part])
        sizes = np.ones(len(losses)) if weights is None else weights[part]
        both = [losses * sizes, sizes]
        return np.array(both if groups is None else [np.bincount(groups, one) for one in both])

    def moments(part: slice) -> list[float]:
        losses, sizes = of_units(part)
        terms = (losses, sizes, losses * losses, losses * sizes, sizes * sizes, sizes > 0)
        return [float(term.sum()) for term in terms]

    parts = threads.spans(len(labels), _SUMMED_AT_ONCE if groups is None else len(labels))
    total, size, squares, products, squared_sizes, units = np.sum(threads.run(moments, parts), 0)
    value = float(total / size)
    if units < 2 or not value:
        return Estimate(value)
    spread = max(0, squares - 2 * value * products + value**2 * squared_sizes) / size**2
    error = math.sqrt(inflation * spread * units / (units - 1))
    factor = math.exp(critical_value(units - 1) * error / value)
    return Estimate(value=value, low=value / factor, high=value * factor)
