"""Search sparse rows: float32 sums over shared columns propose candidates, and float64 decides.

A row's size is the sum of its squares for p=2, and of its magnitudes for p=1. The same sum over the
difference of two rows is their two sizes, less a gain from each column that they share. So a query
need visit only the training rows that have its columns.
"""

import math
from typing import NamedTuple

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels.exact import (
    LARGEST_SAFE_SQUARE,
    SMALLEST_SAFE_SQUARE,
    scale_to_length_one,
    sort_pairs,
)
from kurves.kernels.jit import helper, kernel
from kurves.kernels.pool import FAILED

QUERIES_AT_ONCE = 16  # They share each piece of the common columns while it is in the cache.
_ROWS_IN_A_PIECE = 2048
_KEYS_AT_A_GLANCE = 64
# Each term of a float32 sum costs it at most this share of the two sizes. The spare terms pay for
# the rounding of the inputs, and for ties.
_ERROR_PER_TERM, _SPARE_TERMS = 2.0**-23, 16
_UNDERFLOW, _LARGEST_SIZE = 1e-30, 1e30
_CLEAR_SHARE = 0.25  # Of the query's size. A sum above it loses two bits at most to a subtraction.
_RESCALING = 2.0**600  # Brings any sum of squares back to where float64 is safe.


class Compressed(NamedTuple):
    """Lines of a sparse matrix. Line i has the entries from `starts[i]` up to `starts[i + 1]`."""

    starts: Array  # int64 (n_lines + 1,)
    places: Array  # int32 (n_entries,), rising within a line.
    values: Array  # (n_entries,)


class Columns(NamedTuple):
    """The training rows by column, in float32 and multiplied by `scale`."""

    rare: Compressed  # A line for every column, which is empty for a common one.
    common: Array  # (n_common, n_rows): the columns that are quicker to read whole.
    place_in_common: Array  # int32 (n_columns,), or -1.
    sizes: Array  # (n_rows,)
    scale: float


@helper
def _gain(one: np.float32, other: np.float32, squared: bool) -> np.float32:
    return (one + one) * other if squared else abs(one) + abs(other) - abs(one - other)


@helper
def _size(rows: Compressed, row: int, scale: float, squared: bool) -> float:
    size = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        value = abs(rows.values[entry] * scale)
        size += value * value if squared else value
    return size


@helper
def _error(queries: Compressed, query: int) -> float:
    terms: int = queries.starts[query + 1] - queries.starts[query]
    return (terms + _SPARE_TERMS) * _ERROR_PER_TERM


@helper
def _start_keys(
    columns: Columns, queries: Compressed, query: int, squared: bool, first: int, keys: Array
) -> None:
    """For the rows from `first`: their sizes, less the error and the common columns' gains."""
    sizes, share = columns.sizes[first:], np.float32(1 - _error(queries, query))
    for row in range(len(keys)):
        keys[row] = sizes[row] * share
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        place = columns.place_in_common[queries.places[entry]]
        if place >= 0:
            value = np.float32(queries.values[entry] * columns.scale)
            cells = columns.common[place][first:]
            for row in range(len(keys)):
                keys[row] -= _gain(value, cells[row], squared)


@helper
def _finish_keys(
    columns: Columns, queries: Compressed, query: int, squared: bool, keys: Array
) -> None:
    starts, rows, cells = columns.rare
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column, value = queries.places[entry], np.float32(queries.values[entry] * columns.scale)
        for at in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            keys[np.uint64(rows[at])] -= _gain(value, cells[at], squared)


@helper
def _replace_largest(heap: Floats, value: float) -> None:
    place, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= value:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = value


@helper
def _select(
    keys: Array, sizes: Array, error: float, slack: float, heap: Floats, pool: Array
) -> int:
    """Pool the rows whose lower bound, the key, does not exceed the k-th lowest upper bound."""
    for place in range(len(heap)):
        heap[place] = math.inf
    pooled = 0
    for first in range(0, len(keys), _KEYS_AT_A_GLANCE):
        glanced, limit = keys[first : first + _KEYS_AT_A_GLANCE], np.float32(heap[0] + slack)
        passing = np.int32(0)
        for place in range(len(glanced)):
            passing = np.int32(passing + (glanced[place] <= limit))
        if not passing:
            continue
        for row in range(first, first + len(glanced)):
            if keys[row] <= limit:
                pool[pooled] = row
                pooled += 1
                upper_bound = keys[row] + 2 * error * sizes[row]
                if upper_bound < heap[0]:
                    _replace_largest(heap, upper_bound)
                    limit = np.float32(heap[0] + slack)
    kept = 0
    for place in range(pooled):
        pool[kept] = pool[place]
        kept += keys[pool[place]] <= heap[0] + slack
    return kept


@helper
def _sum_of_gaps(
    rows: Compressed, row: int, queries: Compressed, query: int, squared: bool, scale: float
) -> float:
    """Column by column, as subtracting the gains would lose the digits that ties depend on."""
    at, end = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
    other, other_end = np.uint64(queries.starts[query]), np.uint64(queries.starts[query + 1])
    total = 0.0
    while at < end or other < other_end:
        in_row = other == other_end or (at < end and rows.places[at] <= queries.places[other])
        in_query = at == end or (other < other_end and queries.places[other] <= rows.places[at])
        gap = (rows.values[at] if in_row else 0.0) - (queries.values[other] if in_query else 0.0)
        gap *= scale
        total += gap * gap if squared else abs(gap)
        at, other = at + np.uint64(in_row), other + np.uint64(in_query)
    return total


@helper
def _distance(rows: Compressed, row: int, queries: Compressed, query: int, squared: bool) -> float:
    total = _sum_of_gaps(rows, row, queries, query, squared, 1.0)
    if not squared:
        return total
    if SMALLEST_SAFE_SQUARE < total < LARGEST_SAFE_SQUARE:
        return math.sqrt(total)
    scale = _RESCALING if total < 1 else 1 / _RESCALING
    return math.sqrt(_sum_of_gaps(rows, row, queries, query, squared, scale)) / scale


@helper
def _quick_sum_of_gaps(
    rows: Compressed, row: int, query: Floats, size: float, squared: bool
) -> float:
    """Over the row's columns, and then what they leave of the query's size. `query` is dense."""
    total = shared = 0.0
    for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        theirs = query[np.uint64(rows.places[at])]
        gap = rows.values[at] - theirs
        total += gap * gap if squared else abs(gap)
        shared += theirs * theirs if squared else abs(theirs)
    return total + (size - shared)


@helper
def _measure(
    rows: Compressed,
    queries: Compressed,
    query: int,
    squared: bool,
    spread: Floats,
    ids: Array,
    distances: Floats,
) -> None:
    """Near rows take the slower way, which loses no digits."""
    first, end = queries.starts[query], queries.starts[query + 1]
    size = _size(queries, query, 1.0, squared)
    for entry in range(first, end):
        spread[queries.places[entry]] = queries.values[entry]
    for place in range(len(ids)):
        total = _quick_sum_of_gaps(rows, ids[place], spread, size, squared)
        if total > _CLEAR_SHARE * size and SMALLEST_SAFE_SQUARE < total < LARGEST_SAFE_SQUARE:
            distances[place] = math.sqrt(total) if squared else total
        else:
            distances[place] = _distance(rows, ids[place], queries, query, squared)
    for entry in range(first, end):
        spread[queries.places[entry]] = 0.0


@kernel
def search(
    rows: Compressed,
    columns: Columns,
    squared: bool,
    queries: Compressed,
    targets: Array,
    distances: Floats,
    ids: Array,
    counts: Array,
    keys: Array,
    heap: Floats,
    pool: Array,
    spread: Floats,
) -> None:
    """Write some queries' candidates as `exact.rank` does: in order of distance, then row.

    Parameters
    ----------
    rows, columns
        The training rows, in float64 by row and in float32 by column.
    squared : bool
        Whether p is 2, and not 1.
    queries
        Float64 rows of the same width.
    targets : int64 (n_targets,)
        The queries to search.
    distances, ids : float64 and int32 (n_targets, room)
        Output.
    counts : int32 (n_targets,)
        Output: the number of candidates, or FAILED if they need more room.
    keys : float32 (QUERIES_AT_ONCE, n_rows)
        Scratch: a lower bound on each row's sum of gaps, less the query's size.
    heap, pool : float64 (k,) and int32 (n_rows,)
        Scratch.
    spread : float64 (n_columns,)
        Scratch, which starts and ends as zeros.
    """
    for begin in range(0, len(targets), QUERIES_AT_ONCE):
        group = targets[begin : begin + QUERIES_AT_ONCE]
        for first in range(0, len(pool), _ROWS_IN_A_PIECE):
            for member in range(len(group)):
                piece = keys[member][first : first + _ROWS_IN_A_PIECE]
                _start_keys(columns, queries, group[member], squared, first, piece)

        for member in range(len(group)):
            query, out = group[member], begin + member
            error, size = _error(queries, query), _size(queries, query, columns.scale, squared)
            if size < _LARGEST_SIZE:
                _finish_keys(columns, queries, query, squared, keys[member])
                slack = 2 * error * size + _UNDERFLOW
                count = _select(keys[member], columns.sizes, error, slack, heap, pool)
            else:  # Too large for float32, so every row is measured.
                count = len(pool)
                for row in range(count):
                    pool[row] = row
            counts[out] = count if count <= distances.shape[1] else FAILED
            for place in range(counts[out]):
                ids[out, place] = pool[place]
            if counts[out] > 0:
                _measure(rows, queries, query, squared, spread, ids[out][:count], distances[out])
            sort_pairs(distances[out], ids[out], counts[out], counts[out])


@kernel
def sort_lines(lines: Compressed) -> None:
    """Put each line's entries in the order of their places. `starts` may be of some lines only."""
    for line in range(len(lines.starts) - 1):
        start, end = lines.starts[line], lines.starts[line + 1]
        sort_pairs(lines.places[start:end], lines.values[start:end], end - start, end - start)


@kernel
def sizes_of(rows: Compressed, scale: float, squared: bool, sizes: Array) -> None:
    """Fill `sizes`, float32 (n_rows,), with the size of each row once it is scaled."""
    for row in range(len(sizes)):
        sizes[row] = _size(rows, row, scale, squared)


@kernel
def to_directions(rows: Compressed) -> None:
    """Scale float64 rows to length 1 where they are, as `exact.to_directions` does."""
    for row in range(len(rows.starts) - 1):
        values = rows.values[rows.starts[row] : rows.starts[row + 1]]
        scale_to_length_one(values, values)
