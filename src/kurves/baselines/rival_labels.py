"""The labels that a rival is fitted on: the user's, so that its `class_weight` means what it says."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from kurves.arrays import Array, Ints, TableLike
from kurves.errors import InputError, worded
from kurves.tables.dataset import Dataset


def _class_weights(estimator: BaseEstimator) -> dict[str, dict[object, float]]:
    """The parameters, at any depth, that weight classes by their labels."""
    return {
        name: value
        for name, value in estimator.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }


def _names_labels(estimator: BaseEstimator) -> bool:
    """Whether it weights classes by their labels, itself or in a grid that it searches."""
    for name, value in estimator.get_params().items():
        if name.endswith(("param_grid", "param_distributions")):
            grids = value if isinstance(value, list) else [value]
            if any(key.endswith("class_weight") for grid in grids for key in grid):
                return True
    return bool(_class_weights(estimator))


def _for_one_against_the_rest(weights: dict[object, float], data: Dataset) -> dict[object, float]:
    """Weights for the labels 0 and 1, from ones that may name the positive class."""
    renamed: dict[object, float] = {}
    for label, weight in weights.items():
        place = data.target.find(label)
        code = label if place is None else place
        if code in renamed or code not in (0, 1):
            raise InputError(
                worded(
                    "class_weight={weights} does not fit one class against the rest. "
                    "Weight only {label!r}.",
                    weights=weights,
                    label=data.target.classes[1],
                )
            )
        renamed[code] = weight
    return renamed


def fit_on_labels(
    estimator: BaseEstimator, rows: TableLike, codes: Ints, data: Dataset
) -> tuple[BaseEstimator, Ints]:
    """The fitted estimator, and the place among the dataset's classes of each of its own."""
    values: Array = data.target.values
    if data.is_against_the_rest:  # The rest have no label in common, so they are 0.
        values = np.arange(2)
        for name, weights in _class_weights(estimator).items():
            estimator.set_params(**{name: _for_one_against_the_rest(weights, data)})
    try:
        model = clone(estimator).fit(rows, values[codes])
    except (ValueError, TypeError):
        # Some, such as XGBoost, take only 0 to n - 1. To renumber is safe if no label is named.
        present, renumbered = np.unique(codes, return_inverse=True)
        if _names_labels(estimator) or np.array_equal(values[codes], renumbered):
            raise
        model = clone(estimator).fit(rows, renumbered)
        return model, present[model.classes_]
    places = {value: place for place, value in enumerate(values.tolist())}
    return model, np.array([places[label] for label in model.classes_])
