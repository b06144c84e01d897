"""Exact nearest-neighbour search: a filter proposes candidates, and float64 decides."""

import functools
import math
import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kurves import progress, threads
from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.errors import InputError, worded
from kurves.kernels import exact
from kurves.kernels.exact import LARGEST_VALUE
from kurves.kernels.pool import FAILED, HEADROOM
from kurves.kernels.repeats import match_rows
from kurves.matrices import dense
from kurves.search.answers import POOLED_AT_ONCE, ROOM_GROWTH, Candidates, Consumer, Searchable
from kurves.search.filters import (
    FEW_COLUMNS,
    Pools,
    PruningFilter,
    TileFilter,
    TreeFilter,
    scrambled,
    share_to_visit,
)
from kurves.search.narrow import NarrowFilter, quickest_bits

USUAL_K = 30
_COPIED_AT_ONCE = 1 << 17  # Cells that one task copies: 1 MB, checked while still in the cache.
_ROOM_PER_NEIGHBOUR = 3  # A pool may grow to about this many times k before it is tightened.
_FEWEST_QUERIES_TO_SHARE = 64  # Fewer are not split between threads.
_REPEAT_SAMPLE = 8  # Times the root of the rows: by the birthday paradox, common repeats show.
# A tree skips less with each column, so the rows it needs to beat a scan grow geometrically.
# This rule of thumb affects only speed: 410 rows for 2 columns, and 440,000 for 8.
_TREE_ROWS, _TREE_ROWS_GROWTH = 40, 3.2
# Where the tile is pruned. These too affect only speed; docs/performance.md times them.
_FEWEST_ROWS_TO_PRUNE, _MOST_COLUMNS_TO_PRUNE = 1 << 14, 256
# A scan shares what it fetches among hundreds of queries, and a pruned one among eight. So pruning
# must skip more where the rows do not fit the cache.
_CACHED_CELLS, _LARGEST_SHARE_IF_CACHED, _LARGEST_SHARE_IF_NOT = 1 << 22, 0.45, 0.17


class UnusableValueError(InputError):
    """A NaN, an infinity, or a value so large that distances would overflow."""

    def __init__(self, row: int, column: int, value: float, name: str | None = None) -> None:
        super().__init__(row, column, value, name)
        # Worded now, as it may be printed after the run's language has been left.
        self._message = worded(
            "Found {value} in column {column}, row {row} (counting from 0). Distances need finite "
            "values up to {largest:g}: fill the gaps, and rescale or mend the rest.",
            value="NaN" if math.isnan(value) else value,
            column=column if name is None else repr(name),
            row=row,
            largest=LARGEST_VALUE,
        )

    @classmethod
    def within(cls, rows: Array) -> "UnusableValueError":
        row, column = np.argwhere(~(np.abs(rows) <= np.float64(LARGEST_VALUE)))[0]
        return cls(int(row), int(column), float(rows[row, column]))

    def with_names(self, names: Sequence[str] | None) -> "UnusableValueError":
        row, column, value, _ = self.args
        return UnusableValueError(row, column, value, None if names is None else names[column])

    def __str__(self) -> str:
        return self._message


def magnitude(values: Array) -> float:
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def _often_repeats(rows: Array) -> bool:
    """Whether a sample holds a row twice. Repeats too rare to show are too rare to cost time."""
    sample = rows[:: max(1, math.isqrt(len(rows)) // _REPEAT_SAMPLE)]
    _, following = match_rows(sample)
    return bool(following.max() >= 0)


def _prefers_tree(count: int, columns: int, p: float) -> bool:
    if p not in (1, 2):  # The tile knows no other distance.
        return True
    return columns <= FEW_COLUMNS and count > _TREE_ROWS * _TREE_ROWS_GROWTH**columns


def _pruning_pays(rows: Floats, p: float, largest: float) -> bool:
    if len(rows) < _FEWEST_ROWS_TO_PRUNE or rows.shape[1] > _MOST_COLUMNS_TO_PRUNE:
        return False
    most = _LARGEST_SHARE_IF_CACHED if rows.size <= _CACHED_CELLS else _LARGEST_SHARE_IF_NOT
    return share_to_visit(rows, p, largest) < most


class Index(Searchable):
    """Dense training rows, ready to search. It keeps a copy of them.

    `points` holds the rows that are searched, in the filter's order, and `ids` their numbers.
    `usual_k` affects only speed, as does `has_few_queries`, which builds no tree to prune a scan.
    """

    def __init__(
        self,
        rows: Array,
        labels: Ints,
        p: float,
        cosine: bool = False,
        usual_k: int = USUAL_K,
        has_few_queries: bool = False,
    ) -> None:
        super().__init__(labels, p, cosine)
        self.ids, self.width = np.arange(self.size, dtype=np.int32), rows.shape[1]
        if _often_repeats(rows):
            self.first, self.following = match_rows(rows, labels)
            self.copies = np.bincount(self.first, minlength=self.size).astype(np.int32)
            self.ids = self.ids[self.copies > 0]

        use_tree = _prefers_tree(len(self.ids), rows.shape[1], self.p)
        if not use_tree:
            self.ids = self.ids[scrambled(len(self.ids))]
        # Float64 holds every float32, so wide rows need not be widened until they are measured.
        is_scanned = not use_tree and self.width > _MOST_COLUMNS_TO_PRUNE
        dtype = np.float32 if is_scanned and rows.dtype == np.float32 else np.float64
        self.points: Array = np.empty((len(self.ids), self.width), dtype)
        may_take = rows.dtype == dtype and rows.flags.carray  # It spares a copy on the way.

        def copy(part: slice) -> float:
            if use_tree and len(self.ids) == self.size:
                self.points[part] = rows[part]
            elif may_take:
                rows.take(self.ids[part], axis=0, out=self.points[part], mode="clip")
            else:
                self.points[part] = rows[self.ids[part]]
            return magnitude(self.points[part])

        parts = threads.spans(len(self.ids), _COPIED_AT_ONCE // rows.shape[1] + 1)
        largest = float(np.max(threads.run(copy, parts)))
        if not largest <= LARGEST_VALUE:
            raise UnusableValueError.within(rows)
        self.filter: TreeFilter | TileFilter
        if use_tree:
            self.filter = TreeFilter(self.points, self.ids, self.p, largest)
        elif not has_few_queries and _pruning_pays(self.points, self.p, largest):
            self.filter = PruningFilter(self.points, self.ids, self.p, largest)
        elif bits := quickest_bits(self.points, self.p, largest, usual_k):
            self.filter = NarrowFilter(self.points, bits, largest)
        else:
            self.filter = TileFilter(self.points, self.p, largest)

    def __reduce__(self) -> tuple[type["Index"], tuple[Floats, Ints, float, bool]]:
        # Only the inputs are stored, so a pickle outlives any change to the layout, and Dask
        # sends the rows once, without the filter's copy, which would arrive unaligned.
        return Index, (self.rows(), self.labels, self.p, self.cosine)

    def __sizeof__(self) -> int:
        # Dask reads this to decide where tasks run, and when a worker must spill to disk.
        fields = [*vars(self).values(), *vars(self.filter).values()]
        arrays = {id(field): field for field in fields if isinstance(field, np.ndarray)}
        return super().__sizeof__() + sum(array.nbytes for array in arrays.values())

    def rows(self) -> Array:
        place = np.empty(self.size, np.intp)
        place[self.ids] = np.arange(len(self.ids))
        return self.points[place[self.first] if len(self.first) else place]

    def _candidates(
        self, queries: Matrix, k: int, consume: Consumer, own_indices: Ints | None
    ) -> Array | slice:
        queries = dense(queries)
        if not magnitude(queries) <= LARGEST_VALUE:
            raise UnusableValueError.within(queries)
        pending = np.arange(len(queries))
        answers: Array | slice = slice(None)
        if len(self.first) and len(queries) > 1:
            answers, _ = match_rows(
                queries, None if own_indices is None else self.labels[own_indices]
            )
            pending = pending[answers == pending]
            progress.current().advance(len(queries) - len(pending))

        pending = self.filter.in_best_order(queries, pending)
        k = min(int(k), len(self.ids))
        room = _ROOM_PER_NEIGHBOUR * k + self.filter.spare_room
        guess = True
        while len(pending):
            room = min(room, len(self.ids) + 1)
            batch = max(1, min(self.filter.batch, POOLED_AT_ONCE // room))
            even_share = math.ceil(len(pending) / threads.count())
            batch = min(batch, max(_FEWEST_QUERIES_TO_SHARE, even_share))
            # Each thread keeps its pools, as fresh memory can cost a fifth of the search.
            shape = (2, min(batch, len(pending)), room + HEADROOM)
            buffers: dict[int, Array] = defaultdict(functools.partial(np.empty, shape, np.int32))
            attempt = functools.partial(self._attempt, queries, k, buffers, guess, consume)
            batches = [pending[part] for part in threads.spans(len(pending), batch)]
            pending = np.concatenate(threads.run(attempt, batches))
            room, guess = room * ROOM_GROWTH, False
        return answers

    def _attempt(
        self,
        queries: Array,
        k: int,
        buffers: dict[int, Array],
        guess: bool,
        consume: Consumer,
        targets: Array,
    ) -> Array:
        """Search some queries. Returns those whose pool overflowed or whose guess was wrong."""
        points = np.ascontiguousarray(queries.take(targets, axis=0), np.float64)
        keys, slots = buffers[threading.get_ident()]
        counts = np.empty(len(points), np.int32)
        self.filter.fill(points, k, guess, Pools(keys=keys, slots=slots, counts=counts))

        width = int(counts.max()) + 2  # Above every count, and at least 1 if all have FAILED.
        distances = np.zeros((len(points), width))
        ids = np.empty((len(points), width), np.int32)
        exact.rank(
            rows=self.points,
            row_ids=self.ids,
            p=self.p,
            queries=points,
            slots=slots,
            counts=counts,
            distances=distances,
            ids=ids,
            measured=np.empty(width),
            buckets=np.empty(exact.BUCKETS_PER_CANDIDATE * width, np.int32),
        )
        consume(Candidates(distances=distances, ids=ids, counts=counts, targets=targets))
        failed = targets[counts == FAILED]
        progress.current().advance(len(targets) - len(failed))
        return failed
