"""Exact float64 distances, summed in one fixed order so that every processor agrees to the bit."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from kurves.arrays import Array, Floats
from kurves.kernels.jit import helper, kernel
from kurves.kernels.simd import F64, I64, Definition, Emitter, float_bits, from_bits

LARGEST_VALUE = 1e302  # Sums of differences stay finite below it.
BUCKETS_PER_CANDIDATE = 4  # So that most buckets of the counting sort hold at most one.
BLOCK = 8  # Columns summed side by side. It fixes the order of the sum, and so its last bits.
# Between these, a sum of squares has neither overflowed nor lost digits to underflow.
SMALLEST_SAFE_SQUARE, LARGEST_SAFE_SQUARE = 1e-280, 1e280
_NARROWEST_RANGE = 1e-290  # Dividing by a narrower range of distances could overflow.
_DISORDER_PER_GAP = 24  # Up to this much disorder, Shell sort is a plain insertion sort.


@helper
def careful_distance(row: Floats, query: Floats, p: float) -> float:
    """Any Minkowski distance, scaled by the largest difference so that no power overflows."""
    largest = 0.0
    for j in range(len(row)):
        gap = abs(row[j] - query[j])
        largest = gap if gap > largest else largest
    if largest == 0.0 or p == math.inf:
        return largest
    total = 0.0
    for j in range(len(row)):
        total += (abs(row[j] - query[j]) / largest) ** p
    return largest * total ** (1.0 / p)


def _emit_sum(code: Emitter, columns: ir.Value, terms: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """`terms` emits those of the block that starts at a column."""
    builder = code.builder
    total = cgutils.alloca_once_value(builder, code.splat(F64(0), BLOCK))
    with cgutils.for_range_slice(builder, I64(0), columns, I64(BLOCK)) as (start, _):
        builder.store(builder.fadd(builder.load(total), terms(start)), total)
    return code.total(builder.load(total))


@intrinsic
def sum_of_blocks(
    _: object, row: types.Type, query: types.Type, columns: types.Type, squared: types.Type
) -> Definition:
    """The sum of squared or absolute differences, over a multiple of BLOCK columns."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        row, query, columns, squared = code.arguments
        stored = context.get_value_type(signature.args[0].dtype)

        def terms(start: ir.Value) -> ir.Value:
            row_block = code.load(code.at(row, start), stored, BLOCK)
            if stored != F64:
                row_block = builder.fpext(row_block, ir.VectorType(F64, BLOCK))
            query_block = code.load(code.at(query, start), F64, BLOCK)
            gaps = builder.fsub(row_block, query_block)
            return builder.select(squared, builder.fmul(gaps, gaps), code.call("fabs", gaps))

        return _emit_sum(code, columns, terms)

    return types.float64(row, query, types.int64, types.boolean), emit


@intrinsic
def sum_of_squares(_: object, row: types.Type, columns: types.Type) -> Definition:
    """Over a multiple of BLOCK columns."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        row, columns = code.arguments

        def squares(start: ir.Value) -> ir.Value:
            block = code.load(code.at(row, start), F64, BLOCK)
            return builder.fmul(block, block)

        return _emit_sum(code, columns, squares)

    return types.float64(row, types.int64), emit


@helper
def sort_pairs(distances: Floats, ids: Array, count: int, disorder: int) -> None:
    """Shell sort by distance, then id, of entries at most `disorder` places out of order."""
    gap = 1
    while gap * _DISORDER_PER_GAP < disorder:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, count):
            distance, row, place = distances[np.uint64(i)], ids[np.uint64(i)], i
            while place >= gap:
                before = np.uint64(place - gap)
                if distances[before] < distance or (
                    distances[before] == distance and ids[before] < row
                ):
                    break
                distances[np.uint64(place)], ids[np.uint64(place)] = distances[before], ids[before]
                place -= gap
            distances[np.uint64(place)], ids[np.uint64(place)] = distance, row
        gap //= 3


@kernel
def rank(
    rows: Floats,
    row_ids: Array,
    p: float,
    queries: Floats,
    slots: Array,
    counts: Array,
    distances: Floats,
    ids: Array,
    measured: Floats,
    buckets: Array,
) -> None:
    """Measure each query's candidates, and write them in order of distance, then row.

    Parameters
    ----------
    rows : float64 or float32 (n_rows, n_columns)
        The training rows, in the filter's order.
    row_ids : int32 (n_rows,)
        The number that each of them has in the caller's order.
    p : float
        The power of the Minkowski distance.
    queries : float64 (n_queries, n_columns)
        The points to measure from.
    slots, counts
        Each query's candidates, as pool.py describes. A FAILED query is skipped.
    distances : float64 (n_queries, width)
        Output: the sorted distances. `width` is above the largest count.
    ids : int32 (n_queries, width)
        Output: the row number that goes with each distance.
    measured : float64 (width,)
        Scratch: one query's distances before the sort.
    buckets : int32 (BUCKETS_PER_CANDIDATE * width,)
        Scratch for the counting sort.
    """
    squared = p == 2.0
    in_blocks = queries.shape[1] // BLOCK * BLOCK
    for query in range(len(queries)):
        count, point, candidates = np.int64(counts[query]), queries[query], slots[query]
        if count <= 0:
            continue
        if squared or p == 1.0:
            for i in range(count):
                row = rows[np.uint64(candidates[i])]
                total = sum_of_blocks(row, point, in_blocks, squared) if in_blocks else 0.0
                for j in range(BLOCK - 1):
                    if j < len(point) - in_blocks:
                        gap = row[np.uint64(in_blocks + j)] - point[np.uint64(in_blocks + j)]
                        total += gap * gap if squared else abs(gap)
                measured[i] = total

        low, high = math.inf, 0.0
        for i in range(count):
            distance = measured[i]
            if squared and SMALLEST_SAFE_SQUARE < distance < LARGEST_SAFE_SQUARE:
                distance = math.sqrt(distance)
            elif p != 1.0:
                distance = careful_distance(rows[candidates[i]], point, p)
            measured[i] = distance
            low = distance if distance < low else low
            high = distance if distance > high else high

        # A counting sort into buckets leaves little for the comparison sort to do.
        bucket_count = BUCKETS_PER_CANDIDATE * count
        density = (bucket_count - 1) / (high - low) if high - low > _NARROWEST_RANGE else 0.0
        for bucket in range(bucket_count + 1):
            buckets[bucket] = 0
        for i in range(count):
            buckets[np.uint64(int((measured[i] - low) * density) + 1)] += 1
        fullest = filled = 0
        for bucket in range(bucket_count + 1):
            fullest = buckets[bucket] if buckets[bucket] > fullest else fullest
            filled += buckets[bucket]
            buckets[bucket] = filled
        for i in range(count):
            home_bucket = np.uint64(int((measured[i] - low) * density))
            place = np.uint64(buckets[home_bucket])
            buckets[home_bucket] += 1
            distances[query, place], ids[query, place] = (
                measured[i],
                row_ids[np.uint64(candidates[i])],
            )
        sort_pairs(distances[query], ids[query], count, fullest)


@helper
def largest_magnitude(values: Floats) -> float:
    bits = np.uint64(0)  # Magnitudes sort as their bits do, and integers compare side by side.
    for j in range(len(values)):
        own = float_bits(abs(values[j]))
        bits = own if own > bits else bits
    return from_bits(bits)


@helper
def scale_to_length_one(values: Floats, direction: Floats) -> bool:
    """False, with nothing written, if the values are all zero. The two may be one array."""
    largest = largest_magnitude(values)
    if largest == 0.0:
        return False
    for j in range(len(values)):  # Dividing first makes exact multiples identical.
        direction[j] = values[j] / largest
    in_blocks = len(values) // BLOCK * BLOCK
    total = sum_of_squares(direction, in_blocks)
    for j in range(in_blocks, len(values)):
        total += direction[j] * direction[j]
    shrink = 1.0 / math.sqrt(total)
    for j in range(len(values)):
        direction[j] *= shrink
    return True


@kernel
def to_directions(rows: Floats, directions: Floats, spare: int) -> None:
    """Scale rows to length 1.

    Parameters
    ----------
    rows : float64 (n_rows, n_columns)
        The rows to scale.
    directions : float64 (n_rows, more than n_columns)
        Output, starting as zeros.
    spare : int
        A row of zeros has no direction, and becomes the unit vector of this column.
    """
    for i in range(len(rows)):
        if not scale_to_length_one(rows[i], directions[i]):
            directions[i, spare] = 1.0
