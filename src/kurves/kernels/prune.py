"""Find candidates by running the tile over only those leaves of a tree that could hold one.

Eight nearby queries walk the tree together. The tree is that of tree.py, with its boxes centred,
scaled and rounded as the panels are. A box's key is therefore at most a valid key of any row inside
it, and the same `reach` rules out both.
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
from kurves.kernels.pool import FAILED, HEADROOM, UNBOUNDED, reach, tighten
from kurves.kernels.scan import LARGEST_BOUND, meet
from kurves.kernels.simd import F32, I64, Definition, Emitter
from kurves.kernels.tile import QUERIES
from kurves.kernels.tree import CHILDREN

_SMALLEST_GROWTH = 16  # A pool is tightened again once it has grown by half, and this many more.


@intrinsic
def _box_keys(
    _: object,
    boxes: types.Type,
    tile: types.Type,
    columns: types.Type,
    p: types.Type,
    out: types.Type,
) -> Definition:
    """Write a lower bound on each query's keys in a node's two boxes, as [side, query]."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        boxes, tile, columns, p, out = code.arguments
        is_euclidean = builder.icmp_signed("==", p, I64(2))
        unpack = code.splat(builder.select(is_euclidean, F32(-0.5), F32(1)), QUERIES)
        zeros, ones = code.splat(F32(0), QUERIES), code.splat(F32(1), QUERIES)
        totals = [cgutils.alloca_once_value(builder, zeros) for _ in range(2)]
        with cgutils.for_range(builder, columns) as loop:
            packed = code.load(code.at(tile, builder.mul(loop.index, I64(QUERIES))), F32, QUERIES)
            queries = builder.fmul(packed, unpack)
            ranges = code.at(boxes, builder.mul(loop.index, I64(4)))
            for side, total in enumerate(totals):
                low, high = (
                    code.splat(builder.load(code.at(ranges, 2 * end + side)), QUERIES)
                    for end in range(2)
                )
                gaps = code.pick(">", builder.fsub(low, queries), builder.fsub(queries, high))
                gaps = code.pick(">", gaps, zeros)
                factors = builder.select(is_euclidean, gaps, ones)
                builder.store(code.call("fmuladd", gaps, factors, builder.load(total)), total)
        for side, total in enumerate(totals):
            code.store(builder.load(total), code.at(out, side * QUERIES))
        return context.get_dummy_value()

    return types.none(boxes, tile, types.int64, types.int64, out), emit


@helper
def _is_within_reach(box_keys: Array, reaches: Array, first_query: int) -> bool:
    within = False
    for lane in range(QUERIES):
        within |= box_keys[lane] <= reaches[np.uint64(first_query + lane)]
    return within


@kernel
def walk(
    panels: Array,
    nodes: Array,
    boxes: Array,
    tiles: Array,
    p: int,
    offsets: Array,
    slacks: Floats,
    error: float,
    k: int,
    keys: Array,
    slots: Array,
    counts: Array,
    levels: Array,
    bounds: Array,
    hit_sums: Array,
    reaches: Array,
    due: Array,
    stack: Array,
    stack_keys: Array,
) -> int:
    """Fill each query's pool. Returns the number of rows that the tiles met, in all.

    Parameters
    ----------
    panels, tiles, p, offsets, slacks, error, k, keys, slots, counts, levels, bounds, hit_sums
        As for `scan.scan`, but the rows are in the order of the tree's leaves.
    nodes, boxes
        As in tree.py, with float32 boxes.
    reaches : float32 (n_tiles * QUERIES,)
        Scratch: the largest key that a neighbour can have. It starts as -inf, for the padding.
    due : int64 (n_queries,)
        Scratch: the size at which each pool is next tightened.
    stack : int64 (DEPTH,)
        Scratch: the sides that are still to visit, as `2 * node + side`.
    stack_keys : float32 (DEPTH + 1, QUERIES)
        Scratch: their keys.
    """
    room, met = keys.shape[1] - HEADROOM, 0
    for query in range(len(counts)):
        counts[query], levels[query], due[query] = 0, UNBOUNDED, k
        bounds[query], reaches[query] = LARGEST_BOUND, math.inf

    for group in range(len(tiles)):
        tile, first_query = tiles[group], group * QUERIES
        lanes = len(counts) - first_query if len(counts) - first_query < QUERIES else QUERIES
        node, depth, is_done = 0, 0, False
        while not is_done:
            if node >= 0:
                _box_keys(boxes[node], tile, len(tile), p, stack_keys[depth:])
                left, right, lean = stack_keys[depth], stack_keys[depth + 1], np.float32(0)
                for lane in range(lanes):
                    lean += left[lane] - right[lane]
                on_top = 1 if lean > 0 else 0  # The nearer side is visited first.
                if not on_top:
                    for lane in range(QUERIES):
                        left[lane], right[lane] = right[lane], left[lane]
                stack[depth], stack[depth + 1] = 2 * node + 1 - on_top, 2 * node + on_top
                depth += 2

            depth -= 1
            while depth >= 0 and not _is_within_reach(stack_keys[depth], reaches, first_query):
                depth -= 1
            is_done = depth < 0
            if not is_done:
                parent, side = stack[depth] >> 1, stack[depth] & 1
                node = nodes[parent, CHILDREN + side]
                if node >= 0:
                    continue
                start, end = np.int64(nodes[parent, side]), np.int64(nodes[parent, side + 1])
                meet(
                    panels, start, end, tile, first_query, p, offsets, bounds, hit_sums,
                    keys, slots, counts,
                )  # fmt: skip
                met += end - start

            for query in range(first_query, first_query + lanes):
                count, slack = np.int64(counts[query]), slacks[query]
                if count == FAILED or (count < due[query] and not is_done):
                    continue
                if count >= room:
                    counts[query], bounds[query], reaches[query] = FAILED, -math.inf, -math.inf
                    continue
                count, level, _ = tighten(keys, slots, query, count, k, levels[query], slack, error)
                counts[query], levels[query] = count, level
                grown = count + (count >> 1) + _SMALLEST_GROWTH
                due[query] = grown if grown < room else room
                reaches[query] = farthest = reach(level, slack, error)
                bound = farthest - offsets[query]
                bounds[query] = bound if bound < LARGEST_BOUND else LARGEST_BOUND
    return met
