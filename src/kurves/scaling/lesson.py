"""The training rows as the learned scalings study them, in an order set by their content alone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kurves.arrays import Array, Floats, Ints
from kurves.kernels.knots import search_sorted
from kurves.kernels.products import multiply
from kurves.scaling.shapes import BinnedColumn, bin_category, bin_number, studied_classes
from kurves.scaling.transform import Path

_MOST_ROWS = 1 << 15  # Of a larger table, a sample is studied.
_MOST_INPUTS = 512  # Of a wider table, only the most promising columns are combined.
# A class is drawn in proportion to this power of its size, or a rare one would teach nothing.
_BALANCE = 0.4
_RIDGE = 5.0  # On the scale of a logistic regression's penalty.
_RIDGE_STEPS = 25
_ROW_HASH = 1_000_003


def _in_order_of_content(
    columns: list[BinnedColumn], labels: Ints
) -> tuple[list[BinnedColumn], Ints]:
    """Orders for the columns and the rows, so that the order they came in makes no difference.

    The sums are hashes, and are meant to overflow.
    """
    hashes: Array = labels + sum((one.bins + np.int64(one.fingerprint)) ** 3 for one in columns)
    squares = hashes * hashes
    columns = sorted(columns, key=lambda one: (one.fingerprint, int((one.bins * squares).sum())))
    for one in columns:
        hashes = hashes * _ROW_HASH + one.bins
    return columns, np.argsort(hashes)


def _sample(order: Ints, labels: Ints) -> Ints:
    """Evenly spaced rows of each class."""
    classes = np.flatnonzero(np.bincount(labels))
    most = _MOST_ROWS // len(classes)
    by_class = [order[labels[order] == label] for label in classes]
    return np.concatenate([rows[:: math.ceil(len(rows) / most)] for rows in by_class])


@dataclass(frozen=True, kw_only=True)
class Lesson:
    columns: list[BinnedColumn]
    rows: Ints  # Those that are studied.
    labels: Ints  # Theirs.
    class_sizes: Ints  # Among all the training rows.
    width: int  # The number of features.

    @classmethod
    def of(cls, features: Floats, labels: Ints, levels: Ints) -> "Lesson | None":
        """None if no column can tell two rows apart."""
        labels = labels.astype(np.int32)
        binned = [
            (bin_category if levels[column] else bin_number)(column, cells.copy(), labels)
            for column, cells in enumerate(features.T)
        ]
        if not any(one.shapes for one in binned):
            return None
        columns, order = _in_order_of_content([one for one in binned if one.inputs], labels)
        rows = _sample(order, labels)
        return cls(
            columns=columns,
            rows=rows,
            labels=labels[rows],
            class_sizes=np.bincount(labels),
            width=len(levels),
        )

    @property
    def minority_rows(self) -> int:
        """Those outside the largest class, which set how much can be learned."""
        return max(1, int(self.class_sizes.sum() - self.class_sizes.max()))

    def draw(self, generator: np.random.Generator, shape: tuple[int, int]) -> Ints:
        """Places among the studied rows, with replacement."""
        sizes, studied = self.class_sizes[self.labels], np.bincount(self.labels)[self.labels]
        chances = np.cumsum(sizes**_BALANCE / studied)
        return search_sorted(chances, generator.random(shape) * chances[-1])

    def at_rows(self, column: BinnedColumn, by_bin: list[Floats]) -> Array:
        """As float32 [function, studied row]."""
        return np.array(by_bin, np.float32).take(column.bins[self.rows], axis=1)

    @cached_property
    def combined_columns(self) -> list[BinnedColumn]:
        by_promise = sorted(self.columns, key=lambda one: -round(one.promise, 9))
        inputs = np.cumsum([len(one.inputs) for one in by_promise])
        return by_promise[: np.searchsorted(inputs, _MOST_INPUTS, "right")]

    @cached_property
    def inputs(self) -> Array:
        """What a combination is a weighted sum of, as [input, studied row], with mean 0."""
        inputs = np.vstack([self.at_rows(one, one.inputs) for one in self.combined_columns])
        return inputs - inputs.mean(axis=1, keepdims=True)

    @cached_property
    def inputs_by_row(self) -> Array:
        return np.ascontiguousarray(self.inputs.T)

    @cached_property
    def discriminants(self) -> Array:
        """As [class, input]: a direction that sets each class apart, about on the scale of log-odds.

        It is ridge regression on the class's indicator, by conjugate gradients.
        """
        classes = studied_classes(self.class_sizes)
        is_member = self.labels == classes[:, None]
        shares = is_member.mean(axis=1, keepdims=True)
        variances = shares * (1 - shares)

        def dots(left: Floats, right: Floats) -> Floats:
            return (left * right).sum(axis=1, keepdims=True) + 1e-30

        residual = multiply(is_member - shares, self.inputs_by_row).astype(np.float64)
        solution, direction = np.zeros_like(residual), residual
        for _ in range(min(_RIDGE_STEPS, len(self.inputs))):
            product = multiply(multiply(direction, self.inputs), self.inputs_by_row)
            curvature = variances * product + _RIDGE * direction
            size = dots(residual, residual)
            step = size / dots(direction, curvature)
            solution, residual = solution + step * direction, residual - step * curvature
            direction = residual + dots(residual, residual) / size * direction
        return solution.astype(np.float32)

    def paths(self, directions: Array) -> tuple[Path, ...]:
        """The coordinates that these directions, [coordinate, input], give a new row."""
        paths, start = [], 0
        for one in self.combined_columns:
            weights = directions[:, start : start + len(one.inputs)]
            paths.append(one.path(multiply(weights, np.array(one.inputs)).T.astype(np.float64)))
            start += len(one.inputs)
        return tuple(paths)

    def shares(self, directions: Array) -> Floats:
        """As [coordinate, feature]: each feature's part in each direction, by the spread it gives."""
        spreads, start = np.zeros((len(directions), self.width)), 0
        for one in self.combined_columns:
            part = slice(start, start + len(one.inputs))
            spreads[:, one.column] = multiply(directions[:, part], self.inputs[part]).std(axis=1)
            start = part.stop
        return spreads / spreads.sum(axis=1, keepdims=True).clip(1e-30)
