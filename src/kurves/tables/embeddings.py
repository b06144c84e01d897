"""Tell whether many columns of numbers are a table, or the coordinates of one vector."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

import numpy as np
import pyarrow as pa

from kurves.arrays import Array, Matrix
from kurves.matrices import dense, fingerprints
from kurves.problem import FEW_CLASSES
from kurves.tables.table import MOST_COLUMNS, Loader
from kurves.tables.vector_cells import column_of_rows

SPARSE_NAME = "features"  # Of a sparse matrix that is one feature.
_FEWEST_COORDINATES, _FEWEST_SPARSE_COORDINATES = 48, 64
_FEWEST_IN_AN_ARRAY, _MOST_IN_A_TABLE = 16, 256  # For a matrix that has a name of its own.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 4000, 256
_LIKE_SPREADS = 3  # The most that the widest tenth of the columns may exceed the narrowest.
_LIKE_LENGTHS = 0.01  # Rows that were scaled to one length differ by less, even in 16 bits.
# A column is related to the others if its mean squared correlation is this far above chance, in
# standard errors and at the least. Columns of noise are not, and a learned scaling drops those.
_RELATED_ERRORS, _RELATED_AT_LEAST, _RELATED_SHARE = 4, 2e-4, 0.75


def _sample(rows: Array) -> Array:
    """By their content, so that their order does not matter."""
    chosen = np.argsort(fingerprints(rows))[:: len(rows) // _SAMPLED_ROWS + 1]
    return np.asarray(rows[chosen], np.float64)


def _have_like_spreads(sample: Array) -> bool:
    narrow, wide = np.quantile(sample.std(axis=0), (0.1, 0.9))
    return bool(0 < wide <= _LIKE_SPREADS * narrow)


def _are_related(sample: Array) -> bool:
    columns = sample[:, sample.std(axis=0) > 0][:, :_SAMPLED_COLUMNS]
    rows, width = columns.shape
    squares = (np.corrcoef(columns.T) ** 2).sum(axis=0)
    excess = (squares - 1) / (width - 1) - 1 / (rows - 1)
    enough = max(_RELATED_ERRORS * np.sqrt(2 / width) / rows, _RELATED_AT_LEAST)
    return bool(np.mean(excess > enough) >= _RELATED_SHARE)


@np.errstate(over="ignore", invalid="ignore")  # Numbers that overflow are no embedding.
def is_an_embedding(rows: Array, classes: int) -> bool:
    """Rows of one length, or else columns of like spread that nearly all move with others.

    Many classes lie in so many directions that the columns need not move together.
    """
    if rows.shape[1] < _FEWEST_COORDINATES:
        return False
    if np.isnan(rows[:, 0]).any():  # A whole vector may be missing.
        rows = rows[~np.isnan(rows).all(axis=1)]
    if len(rows) < 2 or not np.isfinite(rows).all():
        return False
    sample = _sample(rows)
    if not (sample % 1).any():  # Counts, codes and answers on a scale.
        return False
    lengths = np.linalg.norm(sample, axis=1)
    if abs(np.median(lengths) - 1) < _LIKE_LENGTHS and np.ptp(lengths[lengths > 0]) < _LIKE_LENGTHS:
        return True
    return _have_like_spreads(sample) and (classes > FEW_CLASSES or _are_related(sample))


def is_sparse_vector(rows: Matrix) -> bool:
    """A narrow or a well-filled sparse matrix is only a table in another form."""
    count, width = rows.shape
    is_mostly_empty = 2 * rows.size < count * width
    return bool(width >= MOST_COLUMNS or (width >= _FEWEST_SPARSE_COORDINATES and is_mostly_empty))


def _is_vector(rows: Matrix) -> bool:
    if not isinstance(rows, np.ndarray):
        return is_sparse_vector(rows)
    if _FEWEST_IN_AN_ARRAY <= rows.shape[1] <= _MOST_IN_A_TABLE and len(rows):
        with np.errstate(over="ignore", invalid="ignore"):
            return _have_like_spreads(_sample(rows))
    return rows.shape[1] > _MOST_IN_A_TABLE


def is_one_feature(rows: Matrix, name: str, prefix: str, wanted: Collection[str]) -> bool:
    """A second table is read as the first was, whose names are `wanted`.

    As one feature the matrix is called `name`, and otherwise its columns are `prefix` and a number.
    """
    if name in wanted:
        return True
    was_columns = any(re.fullmatch(rf"{re.escape(prefix)} \d+", one) for one in wanted)
    return rows.shape[1] >= MOST_COLUMNS if was_columns else _is_vector(rows)


def loaders_of(rows: Matrix, name: str, prefix: str, wanted: Collection[str]) -> dict[str, Loader]:
    """A matrix as one column of vectors or as many of numbers, whichever it is."""
    if is_one_feature(rows, name, prefix, wanted):
        column = column_of_rows(rows)
        return {name: lambda: column}
    return column_loaders(rows, prefix, first=1)


def column_loaders(rows: Matrix, prefix: str, first: int) -> dict[str, Loader]:
    """Each column of a matrix, numbered from `first`."""
    by_column = rows if isinstance(rows, np.ndarray) else rows.tocsc()

    def load(place: int) -> pa.ChunkedArray:
        return pa.chunked_array([dense(by_column[:, [place]]).ravel()])

    return {f"{prefix} {first + place}": partial(load, place) for place in range(rows.shape[1])}


def numbered_runs(names: Iterable[str]) -> list[list[str]]:
    """Enough names for an embedding that differ only in a last number, in its order."""
    runs = defaultdict(list)
    for name in names:
        if match := re.fullmatch(r"(.*\D|)([0-9]{1,9})", name):
            runs[match[1]].append((int(match[2]), name))
    long_runs = (run for _, run in sorted(runs.items()) if len(run) >= _FEWEST_COORDINATES)
    return [[name for _, name in sorted(run)] for run in long_runs]
