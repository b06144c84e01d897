"""Find candidates in a k-d tree: for few columns, and for any p that the tile lacks.

A node has a left side (0) and a right side (1), each a leaf or another node. The tree is:

nodes : int32 (n_nodes, NODE_FIELDS)
    Start, cut, end, left child, right child. Side `s` holds the rows from field `s` up to field
    `s + 1`, and a child of -1 means that it is a leaf. Parents come before their children.
boxes : float64 (n_nodes, n_columns, 2, 2)
    The range of each side's rows, as [node, column, low or high, side].
leaves : float64 (n_rows * n_columns + CHUNK,)
    The rows, with each leaf transposed in its place, and padding for the last chunk.
"""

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
from kurves.kernels.exact import careful_distance
from kurves.kernels.jit import kernel
from kurves.kernels.pool import FAILED, HEADROOM, UNBOUNDED, reach, tighten
from kurves.kernels.simd import F32, F64, I64, Definition, Emitter, lowest_bit, to_key

NODE_FIELDS = 5
START, CUT, END, CHILDREN = range(4)
CHUNK = 32  # Rows of a leaf that are measured at once. A pool's HEADROOM must hold them.
SMALLEST_LEAF = 8  # So `start // SMALLEST_LEAF` tells the leaves apart.
_SMALLEST_SIDE_DIVISOR = 16
# A node's column and pivot come from a sample of its rows, which is larger in a large node.
_SMALL_SAMPLE, _LARGE_SAMPLE, _LARGE_NODE = 8, 64, 512
_SMALLEST_GROWTH = 4  # A pool is tightened again once it has grown by half, and this many more.
DEPTH = 512  # Each side of a cut keeps a sixteenth of the rows, so 2**40 rows fit.
_ERROR = 2.0**-22  # Keys and bounds are float64 sums, rounded once to float32.
_SLACK = 1e-37  # What underflow can lose.


@kernel
def split(rows: Floats, ids: Array, start: int, end: int, leaf_size: int, nodes: Array) -> int:
    """Cut rows[start:end] until no part is over `leaf_size`. Returns the number of nodes.

    Parameters
    ----------
    rows : float64 (n_rows, n_columns)
        Reordered in place.
    ids : int32 (n_rows,)
        Reordered along with the rows.
    start, end : int
        The range of rows to cut.
    leaf_size : int
        The most rows in a leaf.
    nodes : int32 ((end - start) // SMALLEST_LEAF + 1, NODE_FIELDS)
        Output: the start, cut and end of each node.
    """
    nodes[0, START], nodes[0, END] = start, end
    node = 0
    count = 1 if end - start > leaf_size else 0
    while node < count:
        start, end = nodes[node, START], nodes[node, END]
        size = end - start
        step = size // _LARGE_SAMPLE if size > _LARGE_NODE else size // _SMALL_SAMPLE
        column, widest, pivot = 0, -1.0, 0.0
        for j in range(rows.shape[1]):
            low, high, total, seen = math.inf, -math.inf, 0.0, 0
            for i in range(start, end, step):
                value = rows[np.uint64(i), j]
                low = value if value < low else low
                high = value if value > high else high
                total, seen = total + value, seen + 1
            if high - low > widest:
                column, widest, pivot = j, high - low, total / seen

        cut = start
        for i in range(start, end):  # Swapping every row is cheaper than a mispredicted branch.
            here, there = np.uint64(i), np.uint64(cut)
            cut += rows[here, np.uint64(column)] < pivot
            for j in range(rows.shape[1]):
                rows[here, j], rows[there, j] = rows[there, j], rows[here, j]
            ids[here], ids[there] = ids[there], ids[here]

        # Any cut is right, because boxes are measured afterwards.
        margin = size // _SMALLEST_SIDE_DIVISOR + SMALLEST_LEAF
        cut = start + margin if cut < start + margin else cut
        cut = end - margin if cut > end - margin else cut
        nodes[node, CUT] = cut
        for side in range(2):
            if nodes[node, side + 1] - nodes[node, side] > leaf_size:
                nodes[count, START], nodes[count, END] = nodes[node, side], nodes[node, side + 1]
                count += 1
        node += 1
    return count


@kernel
def link(
    rows: Floats, nodes: Array, node_starting_at: Array, boxes: Floats, leaves: Floats
) -> None:
    """Complete a tree that `split` has cut, from the leaves upwards.

    Parameters
    ----------
    rows : float64 (n_rows, n_columns)
        The rows, in the order that `split` left.
    nodes
        The nodes from `split`. Their children are filled in.
    node_starting_at : int32 (n_rows // SMALLEST_LEAF + 1,)
        Scratch, starting as -1: the highest node so far that starts at each place.
    boxes, leaves
        Output, as the top of this file describes. Empty `leaves` are left out.
    """
    width = rows.shape[1]
    for node in range(len(nodes) - 1, -1, -1):
        for side in range(2):
            start, end = nodes[node, side], nodes[node, side + 1]
            child = nodes[node, CHILDREN + side] = node_starting_at[start // SMALLEST_LEAF]
            for j in range(width):
                low, high = math.inf, -math.inf
                if child < 0:
                    for i in range(end - start):
                        value = rows[np.uint64(start + i), j]
                        if len(leaves):
                            leaves[np.uint64(start * width + j * (end - start) + i)] = value
                        low = value if value < low else low
                        high = value if value > high else high
                else:
                    for half in range(2):
                        least, most = boxes[child, j, 0, half], boxes[child, j, 1, half]
                        low = least if least < low else low
                        high = most if most > high else high
                boxes[node, j, 0, side], boxes[node, j, 1, side] = low, high
        node_starting_at[nodes[node, START] // SMALLEST_LEAF] = node


def _emit_keys(
    code: Emitter,
    lanes: int,
    width: ir.Value,
    scale: ir.Value,
    p: ir.Value,
    gaps_in: Callable[[ir.Value], ir.Value],
) -> ir.Value:
    """Emit the loop that folds each column's gaps into keys: their largest, unless p is 1 or 2."""
    builder = code.builder
    total = cgutils.alloca_once_value(builder, code.splat(F64(0), lanes))

    def accumulate(combine: Callable[[ir.Value, ir.Value], ir.Value]) -> None:
        with cgutils.for_range(builder, width) as loop:
            gaps = builder.fmul(gaps_in(loop.index), code.splat(scale, lanes))
            builder.store(combine(builder.load(total), gaps), total)

    with builder.if_else(builder.fcmp_ordered("==", p, F64(2))) as (euclidean, other):
        with euclidean:
            accumulate(lambda so_far, gaps: code.call("fmuladd", gaps, gaps, so_far))
        with other, builder.if_else(builder.fcmp_ordered("==", p, F64(1))) as (manhattan, rest):
            with manhattan:
                accumulate(lambda so_far, gaps: builder.fadd(so_far, code.call("fabs", gaps)))
            with rest:
                accumulate(lambda so_far, gaps: code.pick(">", so_far, code.call("fabs", gaps)))
    return builder.load(total)


@intrinsic
def _chunk_keys(
    _: object,
    chunk: types.Type,
    size: types.Type,
    query: types.Type,
    width: types.Type,
    scale: types.Type,
    p: types.Type,
    bound: types.Type,
    out: types.Type,
) -> Definition:
    """Write the keys of CHUNK rows of a leaf of `size` rows, and mark those within the bound."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        chunk, size, query, width, scale, p, bound, out = code.arguments

        def gaps_in(column: ir.Value) -> ir.Value:
            cells = code.load(code.at(chunk, builder.mul(column, size)), F64, CHUNK)
            return builder.fsub(cells, code.splat(builder.load(code.at(query, column)), CHUNK))

        keys = _emit_keys(code, CHUNK, width, scale, p, gaps_in)
        keys = builder.fptrunc(keys, ir.VectorType(F32, CHUNK))
        code.store(keys, out)
        return code.bits(builder.fcmp_ordered("<=", keys, code.splat(bound, CHUNK)))

    int64, float64 = types.int64, types.float64
    return int64(chunk, int64, query, int64, float64, float64, types.float32, out), emit


@intrinsic
def _box_keys(
    _: object,
    boxes: types.Type,
    query: types.Type,
    width: types.Type,
    scale: types.Type,
    p: types.Type,
) -> Definition:
    """A lower bound on the keys inside each of a node's two boxes."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        boxes, query, width, scale, p = code.arguments

        def gaps_in(column: ir.Value) -> ir.Value:
            ends = code.at(boxes, builder.mul(column, I64(4)))
            low, high = code.load(ends, F64, 2), code.load(code.at(ends, 2), F64, 2)
            coordinate = code.splat(builder.load(code.at(query, column)), 2)
            return builder.fsub(code.pick("<", code.pick(">", coordinate, low), high), coordinate)

        keys = _emit_keys(code, 2, width, scale, p, gaps_in)
        sides = [builder.extract_element(keys, I64(side)) for side in range(2)]
        return context.make_tuple(builder, signature.return_type, sides)

    float64 = types.float64
    return types.UniTuple(float64, 2)(boxes, query, types.int64, float64, float64), emit


@kernel
def walk(
    rows: Floats,
    leaves: Floats,
    nodes: Array,
    boxes: Floats,
    scale: float,
    p: float,
    queries: Floats,
    k: int,
    keys: Array,
    slots: Array,
    counts: Array,
    stack: Array,
    stack_keys: Floats,
    chunk_keys: Array,
) -> None:
    """Fill each query's pool from the leaves that could hold a neighbour, nearer side first.

    Parameters
    ----------
    rows : float64 (n_rows, n_columns)
        The rows, in the tree's order.
    leaves, nodes, boxes
        The tree, as the top of this file describes.
    scale : float
        Multiplies differences, to keep keys within the range of float32.
    p : float
        The power of the Minkowski distance.
    queries : float64 (n_queries, n_columns)
        The points whose neighbours are sought.
    k : int
        The number of neighbours.
    keys, slots, counts
        Output: the pools, as pool.py describes.
    stack : int64 (DEPTH,)
        Scratch: the sides still to visit, as `2 * node + side`.
    stack_keys : float64 (DEPTH,)
        Scratch: a lower bound on the keys inside each of those sides.
    chunk_keys : float32 (CHUNK,)
        Scratch: the keys of one chunk.
    """
    width, room = rows.shape[1], keys.shape[1] - HEADROOM
    needs_powers = p != 1.0 and p != 2.0 and p != math.inf
    for query in range(len(queries)):
        point = queries[query]
        count, tighten_at = np.int64(0), k
        level, bound = np.int64(UNBOUNDED), np.float32(math.inf)
        node = side = depth = child = 0
        while True:
            if child >= 0:
                node = child
                left_key, right_key = _box_keys(boxes[np.uint64(node)], point, width, scale, p)
                side = int(right_key < left_key)
                farther_side = 2 * node + 1 - side
                farther_key = left_key if right_key < left_key else right_key
                stack[depth], stack_keys[depth] = farther_side, farther_key
                depth += 1
                nearer_key = right_key if right_key < left_key else left_key
                if nearer_key <= bound:
                    child = nodes[np.uint64(node), np.uint64(CHILDREN + side)]
                    continue
            else:
                start = nodes[np.uint64(node), np.uint64(side)]
                size = nodes[np.uint64(node), np.uint64(side + 1)] - start
                for offset in range(0, size, CHUNK):
                    chunk = leaves[start * width + offset :]
                    hits = _chunk_keys(chunk, size, point, width, scale, p, bound, chunk_keys)
                    rows_in_chunk = size - offset if size - offset < CHUNK else CHUNK
                    hits &= (1 << rows_in_chunk) - 1
                    while hits:
                        lane = lowest_bit(hits)
                        hits &= hits - 1
                        slot, key = start + offset + lane, chunk_keys[np.uint64(lane)]
                        if needs_powers:
                            key = np.float32(careful_distance(rows[slot], point, p) * scale)
                        keys[query, np.uint64(count)] = to_key(key)
                        slots[query, np.uint64(count)] = slot
                        count += 1
                    if count >= tighten_at:
                        count, level, _ = tighten(
                            keys, slots, query, count, k, level, _SLACK, _ERROR
                        )
                        if count >= room:
                            break
                        bound = np.float32(reach(level, _SLACK, _ERROR))
                        tighten_at = count + count // 2 + _SMALLEST_GROWTH
                        tighten_at = tighten_at if tighten_at < room else room
                if count >= room:
                    count = FAILED
                    break

            while depth > 0 and stack_keys[depth - 1] > bound:
                depth -= 1
            if depth == 0:
                count, level, _ = tighten(keys, slots, query, count, k, level, _SLACK, _ERROR)
                break
            depth -= 1
            node, side = stack[depth] >> 1, stack[depth] & 1
            child = nodes[np.uint64(node), np.uint64(CHILDREN + side)]
        counts[query] = count
