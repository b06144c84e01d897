"""A fitted scaling: from features to the coordinates in which distances are measured.

Features come as a matrix with NaN at gaps. The cells of a categorical column are codes.
"""

from dataclasses import dataclass

import numpy as np

from kurves import threads
from kurves.arrays import Floats, Ints
from kurves.kernels.knots import add_interpolated, search_sorted

_ROWS_IN_THE_CACHE = 4096


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Median for gaps, then (x * unit - centre) / spread. `unit` keeps squares within range."""

    columns: Ints
    medians: Floats
    unit: Floats
    centre: Floats
    spread: Floats

    def transform(self, features: Floats) -> Floats:
        numbers = features.take(self.columns, axis=1)
        np.copyto(numbers, self.medians, where=np.isnan(numbers))
        with np.errstate(over="ignore"):  # The search refuses what overflows, by column.
            numbers *= self.unit
            numbers -= self.centre
            numbers /= self.spread
        return numbers


@dataclass(frozen=True, kw_only=True)
class Curve:
    """A piecewise-linear function of one column. It is flat beyond its first and last knot."""

    column: int
    knots: Floats
    values: Floats
    at_gap: float

    @property
    def table(self) -> Floats:
        """As that of a `Path`."""
        return np.append(self.values, self.at_gap)[:, None]


@dataclass(frozen=True, kw_only=True)
class Path:
    """What one column adds to coordinates that combine columns: a vector at each knot, then at gaps."""

    column: int
    knots: Floats
    table: Floats


def _along(curves: tuple[Curve, ...], paths: tuple[Path, ...], features: Floats) -> Floats:
    """A coordinate for each curve, then those that the paths add up to."""
    width = len(curves) + (paths[0].table.shape[1] if paths else 0)
    coordinates, columns = np.zeros((len(features), width)), np.ascontiguousarray(features.T)
    places_by_column: dict[int, Ints] = {}  # A column's curves and its path have the same knots.
    lines: list[tuple[int, Curve | Path]] = [*enumerate(curves)]
    for first, line in lines + [(len(curves), path) for path in paths]:
        cells = columns[line.column]
        if line.column not in places_by_column:
            places_by_column[line.column] = search_sorted(line.knots, cells)
        places = places_by_column[line.column]
        add_interpolated(cells, places, line.knots, line.table, first, coordinates)
    return coordinates


@dataclass(frozen=True, kw_only=True)
class Indicators:
    """For each column and code, a coordinate that is 1 where the cell has that code."""

    columns: Ints
    codes: Floats

    def transform(self, features: Floats) -> Floats:
        cells = features.take(self.columns, axis=1)
        matches = (cells == self.codes) | (np.isnan(cells) & np.isnan(self.codes))
        return matches.astype(np.float64)


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """The coordinates of whichever parts it has, side by side."""

    linear: Linear | None = None
    curves: tuple[Curve, ...] = ()
    paths: tuple[Path, ...] = ()
    indicators: Indicators | None = None
    column_weights: Floats | None = None  # Each feature's share of a learned distance.

    @property
    def is_empty(self) -> bool:
        return not (self.linear or self.curves or self.paths or self.indicators)

    def transform(self, features: Floats) -> Floats:
        if len(features) <= _ROWS_IN_THE_CACHE:
            return self._transform_at_once(features)
        coordinates = np.empty((len(features), self._transform_at_once(features[:1]).shape[1]))

        def fill(part: slice) -> None:
            coordinates[part] = self._transform_at_once(features[part])

        threads.run(fill, threads.spans(len(features), _ROWS_IN_THE_CACHE))
        return coordinates

    def _transform_at_once(self, features: Floats) -> Floats:
        parts = []
        if self.linear:
            parts.append(self.linear.transform(features))
        if self.curves or self.paths:
            parts.append(_along(self.curves, self.paths, features))
        if self.indicators:
            parts.append(self.indicators.transform(features))
        return parts[0] if len(parts) == 1 else np.hstack(parts)
