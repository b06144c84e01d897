"""The ways to narrow all training rows down to a few candidates for each query.

Each filter reorders `rows` and `ids` as it likes, and fills pools of positions in that order.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from kurves import threads
from kurves.arrays import Array, Floats
from kurves.kernels import prune, scan, tree
from kurves.kernels.pool import HEADROOM
from kurves.kernels.simd import aligned
from kurves.kernels.tile import QUERIES, ROWS

_SCALED_EXPONENT = 20  # Values near 2**20 have squares far from both ends of float32.
_LARGEST_EXPONENT = 1000  # The scale itself must stay within float64.
_GOLDEN_SECTION = 0.6180339887

_PACKED_AT_ONCE = 1 << 18  # Cells that one task packs.
_CENTRE_SAMPLE = 63  # Rows whose median is the centre. Any centre is exact; a poor one is slow.
_UNDERFLOW_SLACK = 1e-30  # More than a sum in float32 can lose to underflow.
_FEWEST_ROWS_TO_SHARE = 1 << 16  # A smaller part of a tree is cut by a single thread.
_MOST_CHUNKS_IN_A_LEAF = 8
_FEWEST_QUERIES_TO_SORT = 1000  # For the tree, fewer are not put in order of locality.
_PRUNED_LEAF = 16 * ROWS
# A trial of pruning has leaves of one panel, a 32nd of the rows, and so a small k.
_TRIAL_DIVISOR, _MOST_TRIAL_ROWS, _TRIAL_QUERIES, _TRIAL_K = 32, 1 << 14, 16, 2

# A batch of queries is one task. It is large enough to hide the cost of a call from Python, and
# its work is bounded, because progress and Ctrl-C wait for it.
_BATCH = 256
_BATCH_IN_FEW_COLUMNS = 1024
_TILE_STEPS_AT_ONCE, _TREE_STEPS_AT_ONCE = 2**33, 2**24  # Queries x rows x columns.
FEW_COLUMNS = 8  # Up to here a tree skips most rows. docs/performance.md times it.


class Pools(NamedTuple):
    """The candidates of a batch of queries, as kernels/pool.py describes."""

    keys: Array
    slots: Array
    counts: Array


def _scale(largest: float) -> float:
    """A power of two that brings the largest value near 2**_SCALED_EXPONENT."""
    _, exponent = math.frexp(largest)
    return math.ldexp(1.0, min(_SCALED_EXPONENT - exponent, _LARGEST_EXPONENT))


def centre_of(scrambled_rows: Floats) -> Floats:
    """A median, as the error grows with the distance from it, and outliers must not drag it away."""
    sample = np.sort(scrambled_rows[:_CENTRE_SAMPLE], axis=0)
    return np.asarray(sample[len(sample) // 2], np.float64)


def scrambled(count: int) -> Array:
    """An order in which every prefix is spread evenly over the rows: steps of the golden ratio."""
    step = max(1, int(count * _GOLDEN_SECTION))
    while math.gcd(step, count) != 1:
        step += 1
    return np.arange(count) * step % count


def _split(rows: Floats, ids: Array, leaf_size: int) -> Array:
    """Put rows and ids in the order of a k-d tree's leaves, and return its nodes."""

    def split(span: tuple[int, int], leaf_size: int = leaf_size) -> Array:
        start, end = span
        nodes = np.empty(((end - start) // tree.SMALLEST_LEAF + 1, tree.NODE_FIELDS), np.int32)
        count = tree.split(
            rows=rows, ids=ids, start=start, end=end, leaf_size=leaf_size, nodes=nodes
        )
        return nodes[:count]

    # The top of the tree is cut first, into a few parts for each thread.
    part_size = max(len(rows) // (2 * threads.count()), _FEWEST_ROWS_TO_SHARE)
    top = split((0, len(rows)), part_size)
    cuts = sorted({0, len(rows), *top[:, tree.CUT].tolist()})
    return np.concatenate([top, *threads.run(split, list(itertools.pairwise(cuts)))])


def _link(rows: Floats, nodes: Array, leaves: Floats) -> Floats:
    """Complete the nodes, fill the leaves, and return the boxes."""
    boxes = np.empty((len(nodes), rows.shape[1], 2, 2))
    node_starting_at = np.full(len(rows) // tree.SMALLEST_LEAF + 1, -1, np.int32)
    tree.link(rows=rows, nodes=nodes, node_starting_at=node_starting_at, boxes=boxes, leaves=leaves)
    return boxes


def _by_locality(queries: Array, targets: Array, group_size: int) -> Array:
    """An order in which queries that lie near each other come together."""
    targets = targets.astype(np.int32)
    points = np.ascontiguousarray(queries.take(targets, axis=0), np.float64)
    _split(points, ids=targets, leaf_size=group_size)
    return targets.astype(np.intp)


def float32_errors(norms: Floats, terms: int) -> tuple[Floats, float]:
    unit_error = (terms + 8) * 2.0**-24 * 1.1
    return 8 * unit_error * norms + _UNDERFLOW_SLACK, 3 * unit_error


class Sizes(NamedTuple):
    """Of some packed rows, as scan.py describes. Only a narrow tile moves them."""

    starts: Floats
    norms: Floats
    moves: Floats


class _PackedQueries(NamedTuple):
    """The arguments that scan.py describes."""

    tiles: Array
    offsets: Array
    slacks: Floats
    error: float
    levels: Array
    bounds: Array
    hit_sums: Array


class TileFilter:
    """Compares each query with every row in float32. Expects rows in scrambled order."""

    spare_room = 1024  # In each pool: many rows hit before the bound is first tightened.

    def __init__(
        self, rows: Floats, p: float, largest: float, centre: Floats | None = None
    ) -> None:
        count, columns = rows.shape
        self.p, self.scale = int(p), _scale(largest)
        self.centre = centre_of(rows) if centre is None else centre
        self.panels = aligned((math.ceil(count / ROWS), self._depth + 1, ROWS))
        starts = np.full(len(self.panels) * ROWS, np.inf)

        def pack(part: slice) -> tuple[float, float]:
            sizes = self._pack_into(
                self.panels[part.start // ROWS :], rows[part], are_queries=False
            )
            starts[part] = sizes.starts
            return sizes.norms.max(), sizes.moves.max()

        panels_at_once = _PACKED_AT_ONCE // columns // ROWS + 1
        largest_by_part = threads.run(pack, threads.spans(count, panels_at_once * ROWS))
        self.largest_norm, self.largest_move = np.max(largest_by_part, axis=0)
        self.panels[:, 0] = starts.reshape(-1, ROWS)
        tiles_at_once = max(1, _TILE_STEPS_AT_ONCE // self.panels.size // QUERIES)
        self.batch = min(_BATCH, tiles_at_once * QUERIES)

    @property
    def _depth(self) -> int:
        """The values of a packed query."""
        return len(self.centre)

    def _pack_into(self, packed: Array, rows: Floats, are_queries: bool) -> Sizes:
        starts, norms = np.empty((2, len(rows)))
        scan.pack(
            rows=rows,
            centre=self.centre,
            scale=self.scale,
            p=self.p,
            factor=-2.0 if are_queries and self.p == 2 else 1.0,
            packed=packed,
            starts=starts,
            norms=norms,
        )
        return Sizes(starts=starts, norms=norms, moves=np.zeros(1))

    def _errors(self, queries: Sizes) -> tuple[Floats, float]:
        """Each query's slack, and the relative error. docs/methods.md derives both."""
        return float32_errors(queries.norms, terms=len(self.centre))

    def in_best_order(self, queries: Array, targets: Array) -> Array:
        return targets

    def _pack(self, queries: Floats) -> _PackedQueries:
        count = len(queries)
        tiles = np.zeros((math.ceil(count / QUERIES), self._depth, QUERIES), np.float32)
        sizes = self._pack_into(tiles, queries, are_queries=True)
        slacks, error = self._errors(sizes)
        return _PackedQueries(
            tiles=tiles,
            offsets=sizes.starts.astype(np.float32),
            slacks=slacks,
            error=error,
            levels=np.empty(count, np.int64),
            bounds=np.full(len(tiles) * QUERIES, -np.inf, np.float32),
            hit_sums=np.empty(QUERIES * ROWS, np.float32),
        )

    def fill(self, queries: Floats, k: int, guess: bool, pools: Pools) -> None:
        packed = self._pack(queries)._asdict()
        scan.scan(panels=self.panels, p=self.p, k=k, guess=guess, **packed, **pools._asdict())


class PruningFilter(TileFilter):
    """Runs the tile over those leaves of a k-d tree that could hold a neighbour.

    Expects rows in scrambled order, and more of them than fit in one leaf.
    """

    def __init__(
        self, rows: Floats, ids: Array, p: float, largest: float, leaf_size: int = _PRUNED_LEAF
    ) -> None:
        centre = centre_of(rows)
        self.nodes = _split(rows, ids, leaf_size)
        super().__init__(rows, p, largest, centre)
        boxes = _link(rows, self.nodes, leaves=np.empty(0))
        self.boxes = ((boxes - centre[:, None, None]) * self.scale).astype(np.float32)

    def in_best_order(self, queries: Array, targets: Array) -> Array:
        """A tile visits every leaf that any of its queries needs."""
        return (
            _by_locality(queries, targets, 2 * QUERIES) if len(targets) > 2 * QUERIES else targets
        )

    def walk(self, queries: Floats, k: int, pools: Pools) -> int:
        """Fill the pools, and return the number of rows that the tiles of queries met."""
        packed = self._pack(queries)
        return prune.walk(
            panels=self.panels,
            nodes=self.nodes,
            boxes=self.boxes,
            p=self.p,
            k=k,
            reaches=packed.bounds.copy(),
            due=np.empty(len(queries), np.int64),
            stack=np.empty(tree.DEPTH, np.int64),
            stack_keys=np.empty((tree.DEPTH + 1, QUERIES), np.float32),
            **packed._asdict(),
            **pools._asdict(),
        )

    def fill(self, queries: Floats, k: int, guess: bool, pools: Pools) -> None:
        self.walk(queries, k, pools)


def share_to_visit(rows: Floats, p: float, largest: float) -> float:
    """About what share of these scrambled rows a query must visit, from a trial on the first few."""
    sample = rows[: min(len(rows) // _TRIAL_DIVISOR, _MOST_TRIAL_ROWS)].copy()
    trial = PruningFilter(sample, np.empty(len(sample), np.int32), p, largest, leaf_size=ROWS)
    keys, slots = np.empty((2, 1, len(sample) + 1 + HEADROOM), np.int32)
    pools = Pools(keys=keys, slots=slots, counts=np.empty(1, np.int32))
    met = sum(trial.walk(query[None], _TRIAL_K, pools) for query in rows[-_TRIAL_QUERIES:])
    return met / _TRIAL_QUERIES / len(sample)


class TreeFilter:
    """Visits only the leaves of a k-d tree that could hold a neighbour."""

    spare_room = 64  # In each pool: little, as the bound is tightened after every few hits.

    def __init__(self, rows: Floats, ids: Array, p: float, largest: float) -> None:
        count, columns = rows.shape
        self.rows, self.p, self.scale = rows, p, _scale(largest)

        # With more columns, boxes rule out less, and long runs of vector arithmetic pay better.
        self.nodes = _split(
            rows, ids, leaf_size=tree.CHUNK * min(columns + 1, _MOST_CHUNKS_IN_A_LEAF)
        )
        if not len(self.nodes):  # A single leaf: a root whose right side is empty.
            self.nodes = np.array([[0, count, count, 0, 0]], np.int32)
        self.leaves = np.zeros(rows.size + tree.CHUNK)
        self.boxes = _link(rows, self.nodes, self.leaves)
        if columns <= FEW_COLUMNS:
            self.batch = _BATCH_IN_FEW_COLUMNS
        else:
            self.batch = max(1, min(_BATCH, _TREE_STEPS_AT_ONCE // rows.size))

    def in_best_order(self, queries: Array, targets: Array) -> Array:
        """Each query then finds the last one's part of the tree still in the cache."""
        is_worth_it = len(targets) > _FEWEST_QUERIES_TO_SORT
        return _by_locality(queries, targets, tree.CHUNK) if is_worth_it else targets

    def fill(self, queries: Floats, k: int, guess: bool, pools: Pools) -> None:
        tree.walk(
            rows=self.rows,
            leaves=self.leaves,
            nodes=self.nodes,
            boxes=self.boxes,
            scale=self.scale,
            p=self.p,
            queries=queries,
            k=k,
            keys=pools.keys,
            slots=pools.slots,
            counts=pools.counts,
            stack=np.empty(tree.DEPTH, np.int64),
            stack_keys=np.empty(tree.DEPTH),
            chunk_keys=np.empty(tree.CHUNK, np.float32),
        )
