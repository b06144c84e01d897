"""Each query's pool of candidate neighbours, shared by the tile scan and the tree walk.

A key is an approximate distance A (squared for p=2) that obeys |A - D| <= slack + error * D,
where D is the true one. If k keys are at most t, the k-th true distance is at most
(t + slack) / (1 - error), so no row with a key above `reach(t)` can be a neighbour or tie
with one. Nothing else ever rules a row out.

Keys are float32 values read as int32 (see `to_key`). A query's level is the key t that bounds
its search so far. The pools of a batch of queries are three arrays:

keys : int32 (n_queries or more, room + HEADROOM)
    Each candidate's key.
slots : int32, shaped like `keys`
    Each candidate's position among the rows, in the filter's order.
counts : int32 (n_queries,)
    The number of candidates in each pool, or FAILED.
"""

import numpy as np

from kurves.arrays import Array
from kurves.kernels.jit import helper
from kurves.kernels.simd import LANES, count_at_most, from_key, to_key

UNBOUNDED = 0x7F800000  # The key of infinity.
FAILED = -1  # In place of a count: search this query again, with more room and no guessing.
HEADROOM = 32 + LANES  # One panel or leaf of hits, and the padding that `tighten` writes.
# The bisection stops when it is near enough: a few spare candidates cost less than more passes.
_SPARE_SHIFT = 4  # A sixteenth more keys than were asked for.
_NARROWEST_BRACKET = 16  # In steps of float32.


@helper
def reach(level: int, slack: float, error: float) -> float:
    """The largest key that a neighbour can have, if k keys are at or below `level`."""
    # Four times the error also covers the tie tolerance and rounding the result to float32.
    return (from_key(np.int32(level)) + slack) * (1.0 + 4.0 * error) + slack


@helper
def tighten(
    keys: Array,
    slots: Array,
    query: int,
    count: int,
    rank: int,
    level: int,
    slack: float,
    error: float,
) -> tuple[int, int, bool]:
    """Lower `level` to about the rank-th key, and drop the candidates beyond its reach.

    The pool is the first `count` entries of keys[query] and slots[query], and shrinks in place.
    Returns the new count and level, and whether `rank` keys are at or below the level.
    """
    pool, pool_start = keys[query], query * keys.shape[1]
    low, high = np.int32(UNBOUNDED), np.int32(0)
    for i in range(count):
        low = pool[i] if pool[i] < low else low
        high = pool[i] if pool[i] > high else high
    for i in range(LANES):
        pool[np.uint64(count + i)] = UNBOUNDED + 1

    too_low = low - 1
    enough = high if high < level else level
    probe, reached = enough, False
    while True:
        found = 0
        for start in range(pool_start, pool_start + count, LANES):
            found += count_at_most(keys, start, np.int32(probe))
        if found >= rank:
            enough, reached = probe, True
        elif not reached:
            return count, level, False
        else:
            too_low = probe
        if rank <= found <= rank + (rank >> _SPARE_SHIFT) or enough - too_low < _NARROWEST_BRACKET:
            break
        probe = (too_low + enough) >> 1

    limit = to_key(np.float32(reach(enough, slack, error)))
    kept = 0
    for i in range(count):
        key = pool[i]
        pool[np.uint64(kept)] = key
        slots[query, np.uint64(kept)] = slots[query, i]
        kept += key <= limit
    return kept, enough, True
