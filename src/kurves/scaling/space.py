"""All of a table's features as the coordinates in which distances are measured."""

from dataclasses import dataclass

import numpy as np
import scipy

from kurves import threads
from kurves.arrays import Floats, Ints, Matrix
from kurves.kernels.knots import search_sorted
from kurves.kernels.products import multiply
from kurves.matrices import dense, side_by_side, unit_rows
from kurves.scaling.transform import Linear, Scaling
from kurves.tables.features import Features

_ROWS_IN_THE_CACHE = 64
# A further coordinate, in within-class deviations. With it, even one discriminant has a direction.
_LEVER = 3.0


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Multiplies some columns of sparse rows, each by its factor."""

    places: Ints  # Rising.
    factors: Floats
    keeps_others: bool = False  # As they are. Otherwise only these columns are left.

    def transform(self, rows: Matrix) -> Matrix:
        rows = scipy.sparse.csr_array(rows)
        found = search_sorted(self.places.astype(np.float64), rows.indices.astype(np.float64)).clip(
            max=len(self.places) - 1
        )
        factors = np.where(
            self.places[found] == rows.indices, self.factors[found], self.keeps_others
        )
        places, width = (
            (rows.indices, rows.shape[1]) if self.keeps_others else (found, len(self.places))
        )
        cells = (rows.data * factors, places.astype(np.int32), rows.indptr.copy())
        kept = scipy.sparse.csr_array(cells, (rows.shape[0], width))
        kept.eliminate_zeros()
        return kept


@dataclass(frozen=True, kw_only=True)
class Projection:
    """From a dense row's direction to its place along some discriminants, and then the lever."""

    centre: Floats
    axes: Floats  # As [column, discriminant].

    def transform(self, rows: Matrix) -> Floats:
        directions, axes = unit_rows(dense(rows)), self.axes.astype(np.float32)
        places = np.full((len(directions), axes.shape[1] + 1), _LEVER)
        for part in threads.spans(len(directions), _ROWS_IN_THE_CACHE):
            places[part, :-1] = multiply(directions[part] - self.centre, axes)
        return places


@dataclass(frozen=True, kw_only=True)
class VectorScaling:
    """One feature of vectors. It has at most one of the three maps."""

    linear: Linear | None = None
    terms: Terms | None = None
    projection: Projection | None = None
    to_length_one: bool = False  # After the map. Rows of zeros then share a further axis.
    weight: float = 1.0  # Last. At 0 the feature is left out.
    share: float = 0.0  # Of a distance whose weights were learned.

    def transform(self, rows: Matrix) -> Matrix:
        if self.linear:
            rows = self.linear.transform(dense(rows).astype(np.float64, copy=False))
        if mapping := self.terms or self.projection:
            rows = mapping.transform(rows)
        rows = unit_rows(rows) if self.to_length_one else rows
        return rows if self.weight == 1 else rows * self.weight


@dataclass(frozen=True)
class Space:
    scaling: Scaling  # Of the features that are not vectors.
    vectors: tuple[VectorScaling, ...] = ()

    def parts(self, features: Features) -> list[Matrix]:
        """The coordinates of the other features, if it has any, and then of each vector."""
        pairs = zip(self.vectors, features.vectors, strict=True)
        parts = [scaling.transform(one.rows) for scaling, one in pairs if scaling.weight]
        return (
            parts if self.scaling.is_empty else [self.scaling.transform(features.numbers), *parts]
        )

    def transform(self, features: Features) -> Matrix:
        return side_by_side(self.parts(features))

    @property
    def column_weights(self) -> Floats | None:
        """Each feature's share of a learned distance, with the vectors last."""
        of_others, shares = self.scaling.column_weights, [one.share for one in self.vectors]
        if of_others is None:
            return None
        return np.append(of_others * max(0, 1 - sum(shares)), shares)
