"""Find candidates by running the tile over every training row."""

import math

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels.exact import largest_magnitude, sum_of_squares
from kurves.kernels.jit import helper, kernel
from kurves.kernels.pool import FAILED, HEADROOM, UNBOUNDED, reach, tighten
from kurves.kernels.simd import from_key, lowest_bit, to_key
from kurves.kernels.tile import (
    BYTE_BIAS,
    BYTES,
    PAIRS,
    QUERIES,
    ROWS,
    WORD_BITS,
    WORDS,
    bytes_tile,
    euclidean_tile,
    manhattan_tile,
    pairs_tile,
)

LARGEST_BOUND = 1e37  # Finite, so that padding rows, which start at infinity, never pass.
_FAR = 1e30  # A query whose norm is past this could overflow float32.
NARROW_LENGTH = 32767  # The most steps of a narrow row. No sum of products can then pass 2**31.
SMALLEST_NARROW_NORM = 1e-60  # A row that is nearer to the centre is taken to be on it.
_CACHED_BYTES = 1 << 18  # Panels that stay in the level 2 cache while every query meets them.
_ROW_BITS = ROWS.bit_length() - 1  # A cell of a tile is `query << _ROW_BITS | row`.
_CHECKPOINT_GROWTH = 3  # Every pool is tightened each time the rows seen grow by this factor.
# The neighbours among the rows seen are about Poisson. A guess allows this many standard
# deviations, and rows, above their mean. A wrong guess costs a second search, never exactness.
_GUESS_DEVIATIONS, _GUESS_SPARE_ROWS = 3.5, 4.0


@kernel
def pack(
    rows: Floats,
    centre: Floats,
    scale: float,
    p: int,
    factor: float,
    packed: Array,
    starts: Floats,
    norms: Floats,
) -> None:
    """Centre, scale and transpose rows into the float32 groups that a tile reads.

    Parameters
    ----------
    rows : float64 or float32 (n_rows, n_columns)
        Training rows, or queries.
    centre : float64 (n_columns,)
        Subtracted from each row.
    scale : float
        Multiplies each centred row.
    p : int
        1 or 2.
    factor : float
        Multiplies the packed values, but not `starts` or `norms`.
    packed : float32 (n_groups, n_columns or 1 + n_columns, rows in a group)
        Output, in the last `n_columns` of its second axis.
    starts : float64 (n_rows,)
        Output: the term of the tile's formula that depends on this row alone.
    norms : float64 (n_rows,)
        Output: each row's p-norm to the power p, or infinity if it is too far for float32.
    """
    lanes, first_column = packed.shape[2], packed.shape[1] - rows.shape[1]
    for i in range(rows.shape[0]):
        group, lane = np.uint64(i // lanes), np.uint64(i % lanes)
        start = norm = 0.0
        for j in range(rows.shape[1]):
            value = (rows[i, j] - centre[j]) * scale
            packed[group, np.uint64(first_column + j), lane] = value * factor
            start -= value
            norm += value * value if p == 2 else abs(value)
        if not norm < _FAR:  # As the origin with infinite slack, it keeps every row.
            start, norm = 0.0, math.inf
            for j in range(rows.shape[1]):
                packed[group, first_column + j, lane] = 0.0
        starts[i] = norm if p == 2 and norm < _FAR else start
        norms[i] = norm


@kernel
def pack_narrow(
    rows: Floats,
    centre: Floats,
    scale: float,
    factor: float,
    most: int,
    bias: int,
    packed: Array,
    norms: Floats,
    moves: Floats,
    values: Floats,
    whole: Array,
    words: Array,
) -> None:
    """As `pack`, for a narrow tile. The `starts` are the `norms`.

    Parameters
    ----------
    most, bias : int
        The most steps that a value may have, and what is added to each.
    packed : float32 (n_groups, 2 + n_words or 3 + n_words, rows in a group)
        Output, in the last `2 + n_words` of its second axis. `factor` multiplies the steps.
    moves : float64 (n_rows,)
        Output, starting as zeros: how far rounding has moved each scaled row.
    values : float64 (n_columns, rounded up to a multiple of BLOCK,)
        Scratch, starting as zeros.
    whole, words : int16 or int8 (n_columns or more,), and float32 (n_words,)
        Scratch: two views of the same zeros.
    """
    lanes, first_word = packed.shape[2], packed.shape[1] - len(words)
    for i in range(rows.shape[0]):
        row, group, lane = rows[i], packed[np.uint64(i // lanes)], np.uint64(i % lanes)
        for j in range(len(centre)):
            values[j] = row[j] - centre[j]
        square = sum_of_squares(values, len(values))
        norm = square * scale * scale
        norms[i] = norm if norm < _FAR else math.inf
        if not SMALLEST_NARROW_NORM < norm < _FAR:
            continue
        steps, by_length = most / largest_magnitude(values), NARROW_LENGTH / math.sqrt(square)
        steps, total = steps if steps < by_length else by_length, 0
        for j in range(len(centre)):
            rounded = np.rint(values[j] * steps)
            whole[j], values[j] = np.int32(rounded) + bias, values[j] * steps - rounded
            total += np.int32(rounded)
        moves[i] = math.sqrt(sum_of_squares(values, len(values))) * scale / steps
        group[first_word - 2, lane] = factor * scale / steps
        group[first_word - 1, lane] = from_key(np.int32(-BYTE_BIAS * total))
        for j in range(len(words)):
            group[np.uint64(first_word + j), lane] = words[j]


@helper
def meet(
    panels: Array,
    start: int,
    end: int,
    tile: Array,
    first_query: int,
    p: int,
    offsets: Array,
    bounds: Array,
    hit_sums: Array,
    keys: Array,
    slots: Array,
    counts: Array,
) -> None:
    """Run one tile of queries over the rows from `start` up to `end`, and pool the hits.

    The arrays are those of `scan`. A pool that is full takes no more.
    """
    room, columns, tile_bounds = keys.shape[1] - HEADROOM, len(tile), bounds[first_query:]
    for panel in range(start >> _ROW_BITS, (end + ROWS - 1) >> _ROW_BITS):
        rows = panels[np.uint64(panel)]
        if p == 2:
            words = euclidean_tile(rows, tile, columns, tile_bounds, hit_sums)
        elif p == PAIRS:
            words = pairs_tile(rows, tile, columns, tile_bounds, hit_sums)
        elif p == BYTES:
            words = bytes_tile(rows, tile, columns, tile_bounds, hit_sums)
        else:
            words = manhattan_tile(rows, tile, columns, tile_bounds, hit_sums)
        if words[0] | words[1] | words[2] | words[3] == 0:
            continue
        for word in range(WORDS):
            hits = words[word]
            while hits:
                cell = word * WORD_BITS + lowest_bit(hits)
                hits &= hits - 1
                query = np.uint64(first_query + (cell >> _ROW_BITS))
                count, slot = np.uint64(counts[query]), panel * ROWS + (cell & (ROWS - 1))
                key = to_key(hit_sums[np.uint64(cell)] + offsets[query])
                keys[query, count], slots[query, count] = key if key > 0 else 0, slot
                counts[query] += (counts[query] < room) & (start <= slot) & (slot < end)


@kernel
def scan(
    panels: Array,
    tiles: Array,
    p: int,
    offsets: Array,
    slacks: Floats,
    error: float,
    k: int,
    guess: bool,
    keys: Array,
    slots: Array,
    counts: Array,
    levels: Array,
    bounds: Array,
    hit_sums: Array,
) -> None:
    """Fill each query's pool by comparing it with every row.

    Rows are stored in scrambled order, so those seen so far are a fair sample.

    Parameters
    ----------
    panels : float32 (n_panels, 1 + n_columns, ROWS)
        The packed training rows.
    tiles : float32 (n_tiles, n_columns, QUERIES)
        The packed queries.
    p : int
        1, 2, PAIRS or BYTES.
    offsets : float32 (n_queries,)
        What turns a tile's sum into a key: the queries' `starts` from `pack`.
    slacks : float64 (n_queries,)
        The absolute error of each query's keys.
    error : float
        The relative error of every key.
    k : int
        The number of neighbours.
    guess : bool
        Whether to drop the bound early to where the k-th distance will very likely be. The last
        round checks it, and marks a query FAILED if it was wrong.
    keys, slots, counts
        Output: the pools, as pool.py describes.
    levels : int64 (n_queries,)
        Scratch: each query's level.
    bounds : float32 (n_tiles * QUERIES,)
        Scratch: the largest sum that is a hit. It starts as -inf, so that padding never hits.
    hit_sums : float32 (QUERIES * ROWS,)
        Scratch for the tile.
    """
    query_count, panel_count, columns = len(counts), len(panels), tiles.shape[1]
    room = keys.shape[1] - HEADROOM
    cached_panels = _CACHED_BYTES // (4 * ROWS * (columns + 1)) + 1
    for query in range(query_count):
        counts[query], levels[query], bounds[query] = 0, UNBOUNDED, LARGEST_BOUND

    done = 0
    checkpoint = 2 if guess else k // ROWS + 2
    while done < panel_count:
        stop = done + cached_panels if done + cached_panels < checkpoint else checkpoint
        stop = stop if stop < panel_count else panel_count
        rank = k
        if guess and stop < panel_count:
            expected = k * stop / panel_count
            likely = int(expected + _GUESS_DEVIATIONS * math.sqrt(expected) + _GUESS_SPARE_ROWS)
            rank = likely if likely < k else k

        for group in range(len(tiles)):
            first_query = group * QUERIES
            meet(
                panels, done * ROWS, stop * ROWS, tiles[group], first_query, p, offsets, bounds,
                hit_sums, keys, slots, counts,
            )  # fmt: skip

            tile_end = first_query + QUERIES if first_query + QUERIES < query_count else query_count
            for query in range(first_query, tile_end):
                count, level, slack = np.int64(counts[query]), levels[query], slacks[query]
                if count == FAILED:
                    continue
                # Between checkpoints, only a pool that is half full is worth tightening.
                if checkpoint != stop and stop < panel_count and 2 * count < room:
                    continue
                failed = count >= room
                if not failed:
                    count, level, reached = tighten(
                        keys, slots, query, count, rank, level, slack, error
                    )
                    failed = stop == panel_count and not reached
                bound = reach(level, slack, error) - offsets[query]
                bound = bound if bound < LARGEST_BOUND else LARGEST_BOUND
                counts[query] = FAILED if failed else count
                levels[query] = level
                bounds[query] = -math.inf if failed else bound
        done = stop
        if done == checkpoint:
            checkpoint *= _CHECKPOINT_GROWTH
