"""A table's features as numbers, before any scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kurves.arrays import Array, Floats, Matrix
from kurves.matrices import filled_cells, fingerprints, stacked


class Vectors(NamedTuple):
    """One feature whose every cell is a vector. A gap is all zeros."""

    rows: Matrix
    is_text: bool = False  # Whether they count the n-grams of a text.

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.rows, np.ndarray)


@dataclass(frozen=True)
class Features:
    """`numbers` has a column for each other feature, with NaN at gaps and codes for categories."""

    numbers: Floats
    vectors: tuple[Vectors, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Array | slice) -> "Features":
        vectors = tuple(one._replace(rows=one.rows[rows]) for one in self.vectors)
        if isinstance(rows, slice) or rows.dtype == np.bool_:
            return Features(self.numbers[rows], vectors)
        return Features(self.numbers.take(rows, axis=0), vectors)  # Quicker than indexing.

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        by_feature = zip(*(part.vectors for part in parts), strict=True)
        vectors = (
            ones[0]._replace(rows=stacked([one.rows for one in ones])) for ones in by_feature
        )
        return Features(np.vstack([part.numbers for part in parts]), tuple(vectors))

    @property
    def size(self) -> int:
        """The cells that take memory."""
        return self.numbers.size + sum(filled_cells(one.rows) for one in self.vectors)

    @property
    def lone_vectors(self) -> Vectors | None:
        """If they are the only feature."""
        return self.vectors[0] if len(self.vectors) == 1 and not self.numbers.shape[1] else None

    def keys(self) -> Floats:
        """A column for each feature, in which identical rows have the same bits."""
        of_vectors = [fingerprints(one.rows) for one in self.vectors]
        return np.column_stack([self.numbers, *of_vectors]) + 0.0  # That makes -0.0 into 0.0.
