"""Find classes with interpolated values: more decimals than another class has in any row."""

import numpy as np

from kurves.arrays import Floats, Ints

_MAX_DECIMALS = 4  # Beyond this, float32 rounding hides whether a value is on the grid.
_RELATIVE_TOLERANCE = 2e-7  # Of float32.
_MIN_REFERENCE_ROWS, _MIN_OFF_GRID_ROWS, _MIN_ON_GRID_ROWS = 30, 8, 2
_MIN_OFF_GRID_FRACTION = 0.15
_MIN_OFF_GRID_COLUMNS = 2
_MIN_DISTINCT_FRACTION = 0.5  # An imputed mean is off the grid too, but is one repeated value.
_MAX_CLASS_COUNT = 100


def _count_decimals(values: Floats) -> Ints:
    """Return each value's decimal count: 0 for NaN, and `_MAX_DECIMALS` + 1 for any more."""
    counts = np.zeros(values.shape, np.int8)
    for decimals in range(_MAX_DECIMALS + 1):
        counts += np.abs(values - values.round(decimals)) > _RELATIVE_TOLERANCE * np.abs(values)
    return counts


def detect_off_grid_classes(values: Floats, labels: Ints) -> dict[int, float]:
    """Return the fraction of off-grid rows in each class that also has real, on-grid rows.

    A column's grid is the lowest decimal count that holds all its values in some large class.
    """
    sizes, decimals = np.bincount(labels), _count_decimals(values)
    classes = np.argsort(-sizes, kind="stable")[:_MAX_CLASS_COUNT].tolist()
    # Oversampling leaves the largest class alone, but may make another class as large, or larger.
    references = [
        label for label in classes if sizes[label] >= max(_MIN_REFERENCE_ROWS, sizes.max() / 3)
    ]
    if not references:
        return {}
    grid = np.min(
        [decimals[labels == label].max(axis=0, initial=0) for label in references], axis=0
    )
    fractions = {}
    for label in sorted(classes):
        class_values, is_off_grid = values[labels == label], decimals[labels == label] > grid
        for index in np.flatnonzero(is_off_grid.any(axis=0)):
            off_grid = class_values[is_off_grid[:, index], index]
            is_off_grid[:, index] &= len(np.unique(off_grid)) >= _MIN_DISTINCT_FRACTION * len(
                off_grid
            )
        column_counts = is_off_grid.sum(axis=1)
        off_grid_count = np.count_nonzero(column_counts >= _MIN_OFF_GRID_COLUMNS)
        has_real_rows = np.count_nonzero(column_counts == 0) >= _MIN_ON_GRID_ROWS
        if has_real_rows and off_grid_count >= max(
            _MIN_OFF_GRID_ROWS, _MIN_OFF_GRID_FRACTION * sizes[label]
        ):
            fractions[label] = off_grid_count / sizes[label]
    return fractions
