"""The gradients behind learned distances: neighbourhood components analysis.

Both raise the log chance that an anchor row's neighbour is of its class, where a reference row is
picked as the neighbour with a chance that falls as exp(-distance). Sums run in a fixed order of
lanes, so every processor learns the same distance.
"""

import math
from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from kurves.arrays import Array, Floats
from kurves.kernels.jit import helper, kernel
from kurves.kernels.pool import UNBOUNDED
from kurves.kernels.simd import F32, I64, Definition, Emitter, from_key, to_key

STRIDE = 64  # The number of references must be a multiple of this.
_DISTANCE_TO_SELF = 1e6  # So far that an anchor is never its own neighbour.
# Five squarings give (1 - x / 32) ** 32: near exp(-x), and the same on every processor.
_SQUARINGS = 5
_DECAY_STEP = 1 / 2**_SQUARINGS
_FLOOR = 0.05  # Added to a chance before its log is taken, so that a hopeless anchor counts little.
_SMALLEST_SQUARE = 1e-4  # Keeps the slope of a root finite.
_SMALLEST_BASE = 0.25  # Its 32nd power is 5e-20. Smaller ones count as 0, and never underflow.


@intrinsic
def _gap_sum(
    _: object, column: types.Type, value: types.Type, factors: types.Type, size: types.Type
) -> Definition:
    """The sum of factors[i] * |column[i] - value|."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        column, value, factors, size = code.arguments
        total = cgutils.alloca_once_value(builder, code.splat(F32(0), STRIDE))
        with cgutils.for_range_slice(builder, I64(0), size, I64(STRIDE)) as (start, _):
            cells = code.load(code.at(column, start), F32, STRIDE)
            gap = code.call("fabs", builder.fsub(cells, code.splat(value, STRIDE)))
            term = builder.fmul(gap, code.load(code.at(factors, start), F32, STRIDE))
            builder.store(builder.fadd(builder.load(total), term), total)
        return code.total(builder.load(total))

    return types.float32(column, types.float32, factors, types.int64), emit


@helper
def _to_slopes(distances: Array, classes: Array, label: float, kin: Array, zeros: Array) -> None:
    """Replace one anchor's distances with the slope of its log chance in each of them.

    All are float32 (n_references,). `kin` is scratch.
    """
    size, zero, one = len(distances), np.float32(0), np.float32(1)
    least = np.int32(UNBOUNDED)
    for i in range(size):
        least = to_key(distances[i]) if to_key(distances[i]) < least else least
    for i in range(size):
        chance = one - (distances[i] - from_key(least)) * np.float32(_DECAY_STEP)
        chance = chance if chance > np.float32(_SMALLEST_BASE) else zero
        for _ in range(_SQUARINGS):
            chance *= chance
        distances[i] = chance
        kin[i] = chance if classes[i] == label else zero
    # Every gap between 0 and 1 is 1, so these are plain sums.
    total, of_kin = _gap_sum(zeros, one, distances, size), _gap_sum(zeros, one, kin, size)
    share, damping = of_kin / total, one / (of_kin + np.float32(_FLOOR) * total)
    for i in range(size):
        distances[i] = (share * distances[i] - kin[i]) * damping


@kernel
def weight_slopes(
    points: Array,
    classes: Array,
    anchors: Array,
    references: Array,
    weights: Array,
    columns: Array,
    scratch: Array,
    out: Floats,
) -> None:
    """Add the slope in each coordinate's weight, for a Manhattan distance.

    Parameters
    ----------
    points : float32 (n_rows, n_coordinates)
        The training rows.
    classes : float32 (n_rows,)
        Each row's class.
    anchors : int32 (n_anchors,)
        The rows whose neighbours are judged.
    references : int32 (n_references,)
        The rows that may be their neighbours: a multiple of STRIDE.
    weights : float32 (n_coordinates,)
        Each coordinate's weight in the distance.
    columns : float32 (n_coordinates, n_references)
        Scratch: the references, transposed.
    scratch : float32 (4, n_references)
        Scratch, whose last row must be zeros.
    out : float64 (n_coordinates,)
        Output: the slopes are added to it.
    """
    size, distances, reference_classes = len(references), scratch[0], scratch[1]
    for i in range(size):
        reference_classes[i] = classes[references[i]]
        for j in range(len(weights)):
            columns[j, i] = points[np.uint64(references[i]), j]
    for anchor in anchors:
        for i in range(size):
            distances[i] = np.float32(_DISTANCE_TO_SELF if references[i] == anchor else 0)
        for j in range(len(weights)):
            value, weight, column = points[anchor, j], weights[j], columns[j]
            for i in range(size):
                distances[i] += weight * abs(column[i] - value)
        _to_slopes(distances, reference_classes, classes[anchor], scratch[2], scratch[3])
        for j in range(len(weights)):
            out[j] += _gap_sum(columns[j], points[anchor, j], distances, size)


@kernel
def pair_slopes(rows: Array, classes: Array, scratch: Array, pairs: Array) -> None:
    """For a Euclidean distance, and a batch in which every row is both anchor and reference.

    Parameters
    ----------
    rows : int32 (n_batch,)
        Which training row each is: a multiple of STRIDE. A row may be drawn twice.
    classes : float32 (n_batch,)
        Each one's class.
    scratch : float32 (4, n_batch)
        Scratch, whose last row must be zeros.
    pairs : float32 (n_batch, n_batch)
        The dot products of the rows' coordinates. Output: for each anchor and reference, the
        slope in their distance, divided by that distance.
    """
    size, squares, distances = len(rows), scratch[0], scratch[1]
    for i in range(size):
        squares[i] = pairs[i, i]
    for anchor in range(size):
        slopes, row, square = pairs[anchor], rows[anchor], squares[anchor]
        for i in range(size):
            squared = square + squares[i] - np.float32(2) * slopes[i]
            floor = np.float32(_SMALLEST_SQUARE)
            distances[i] = math.sqrt(squared if squared > floor else floor)
            slopes[i] = np.float32(_DISTANCE_TO_SELF) if rows[i] == row else distances[i]
        _to_slopes(slopes, classes, classes[anchor], scratch[2], scratch[3])
        for i in range(size):
            slopes[i] /= distances[i]
