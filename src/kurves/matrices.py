"""What is done alike to dense and to sparse rows.

Sparse rows are CSR, with each row's columns in order, none twice, and no stored zero.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import scipy  # Its parts load on first use, and a table of numbers never needs the sparse one.
from numpy.typing import ArrayLike

from kurves import memory, threads
from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.errors import InputError, worded
from kurves.kernels import exact, sparse
from kurves.kernels.repeats import GOLDEN_STEP
from kurves.kernels.sparse import Compressed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_SPARSE_COLUMNS = 1 << 28  # Several such matrices side by side still have 32-bit places.
_ROWS_IN_A_TASK, _CELLS_IN_A_TASK = 1024, 1 << 17
_CELLS_WORTH_A_CHECK = 1 << 27  # Of the memory, before sparse rows are made dense.
_FRACTION_BITS = 52


def native(values: ArrayLike, dtype: type) -> Array:
    """A contiguous, aligned array that is flagged writable: the one form kernels are built for."""
    array: Array = np.ascontiguousarray(values, dtype)
    return array if array.flags.carray else array.copy()


def is_sparse(source: object) -> bool:
    return hasattr(source, "tocsr")


def dense(rows: Matrix) -> Array:
    if isinstance(rows, np.ndarray):
        return rows
    count, width = rows.shape
    if count * width > _CELLS_WORTH_A_CHECK:
        job = worded("Making {rows:,} × {width:,} sparse cells dense", rows=count, width=width)
        memory.require(2 * rows.dtype.itemsize * count * width, job)
    return np.asarray(rows.toarray())


def compressed(rows: "csr_array") -> Compressed:
    return Compressed(
        starts=native(rows.indptr, np.int64),
        places=native(rows.indices, np.int32),
        values=native(rows.data, np.float64),
    )


def tidy(given: object) -> "csr_array":
    """A sparse float64 copy of any matrix."""
    rows = scipy.sparse.csr_array(given)
    if rows.shape[1] > MOST_SPARSE_COLUMNS:
        raise InputError(
            worded(
                "The matrix has {columns:,} columns, and the limit is {most:,}. Hash them into fewer.",
                columns=rows.shape[1],
                most=MOST_SPARSE_COLUMNS,
            )
        )
    rows.check_format()  # The kernels check no bounds.
    lines = Compressed(
        starts=rows.indptr.astype(np.int64),
        places=rows.indices.astype(np.int32),
        values=rows.data.astype(np.float64),
    )

    def sort(part: slice) -> None:
        sparse.sort_lines(lines._replace(starts=lines.starts[part.start : part.stop + 1]))

    if not rows.has_sorted_indices:  # As a vectoriser leaves them. SciPy would sort on one core.
        threads.run(sort, threads.spans(rows.shape[0], _ROWS_IN_A_TASK))
    rows = scipy.sparse.csr_array((lines.values, lines.places, rows.indptr.copy()), rows.shape)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def filled_cells(rows: Matrix) -> int:
    """Those that take memory, and at least 1."""
    return max(1, int(rows.size))


def rows_of_entries(rows: "csr_array") -> Ints:
    return np.arange(rows.shape[0]).repeat(np.diff(rows.indptr))


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """One below the other."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return scipy.sparse.vstack(list(map(scipy.sparse.csr_array, parts)), format="csr")


def side_by_side(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts)
    return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, parts)), format="csr")


def are_empty(rows: Matrix) -> Array:
    """Whether each row is all zeros."""
    filled = rows.any(axis=1) if isinstance(rows, np.ndarray) else np.diff(rows.indptr)
    return np.asarray(filled == 0)


def unit_rows(rows: Matrix, spare_axes: int = 1, axis_if_empty: int = 0) -> Matrix:
    """Finite rows scaled to length 1. A row of zeros has no direction, and takes a spare axis."""
    count, width = rows.shape
    if isinstance(rows, np.ndarray):
        directions = np.zeros((count, width + spare_axes))

        def convert(part: slice) -> None:
            values = native(rows[part], np.float64)
            exact.to_directions(values, directions[part], width + axis_if_empty)

        threads.run(convert, threads.spans(count, _CELLS_IN_A_TASK // max(1, width) + 1))
        return directions
    is_empty = are_empty(rows)
    gaps = rows.indptr[:-1][is_empty]
    values, places = rows.data.astype(np.float64), rows.indices
    if len(gaps):
        values, places = np.insert(values, gaps, 1), np.insert(places, gaps, width + axis_if_empty)
    starts = rows.indptr + np.append(0, np.cumsum(is_empty)).astype(rows.indptr.dtype)
    directions = scipy.sparse.csr_array((values, places, starts), (count, width + spare_axes))
    sparse.to_directions(compressed(directions))
    return directions


def _random_factors(places: Ints) -> Floats:
    """From 1 to 2, and always the same for a place."""
    words = (places.astype(np.uint64) + np.uint64(1)) * GOLDEN_STEP
    words = (words ^ (words >> np.uint64(32))) * GOLDEN_STEP
    return 1 + (words >> np.uint64(64 - _FRACTION_BITS)) / 2.0**_FRACTION_BITS


def fingerprints(rows: Matrix) -> Floats:
    """A number for each row, which only an identical row is likely to share."""
    if isinstance(rows, np.ndarray):
        # einsum, unlike BLAS, sums every row in the same order.
        factors = _random_factors(np.arange(rows.shape[1]))
        return cast(Floats, np.einsum("ij,j->i", native(rows, np.float64), factors))
    terms = rows.data * _random_factors(rows.indices)
    return np.bincount(rows_of_entries(rows), terms, rows.shape[0]).astype(np.float64)
