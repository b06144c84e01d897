"""Rows as unit vectors, for the cosine distance.

They get two more axes: one for training rows of zeros, and one for such queries. That puts a row of
zeros at a cosine distance of 1 from every row.
"""

import math

import numpy as np

from kurves.arrays import Matrix
from kurves.matrices import unit_rows
from kurves.search.index import UnusableValueError, magnitude
from kurves.search.sparse_index import check_usable

SPARE_AXES = 2


def directions(rows: Matrix, are_queries: bool) -> Matrix:
    if not isinstance(rows, np.ndarray):
        check_usable(rows)
    elif not math.isfinite(magnitude(rows)):
        raise UnusableValueError.within(rows)
    return unit_rows(rows, SPARE_AXES, axis_if_empty=are_queries)


def own_queries(index_rows: Matrix, cosine: bool) -> Matrix:
    """Change a copy of an index's rows, in place, into what they would be as queries."""
    if not cosine:
        return index_rows
    if isinstance(index_rows, np.ndarray):
        index_rows[:, [-2, -1]] = index_rows[:, [-1, -2]]
    else:
        places = index_rows.indices
        index_rows.indices = places + (places == index_rows.shape[1] - SPARE_AXES)
    return index_rows
