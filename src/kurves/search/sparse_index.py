"""Exact search of sparse rows, for p of 1 or 2, in memory that follows their non-zeros."""

from __future__ import annotations

import functools
import math
import threading
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import scipy

from kurves import progress, threads
from kurves.arrays import Array, Ints, Matrix
from kurves.kernels import sparse
from kurves.kernels.exact import LARGEST_VALUE
from kurves.kernels.pool import FAILED
from kurves.kernels.sparse import Columns, Compressed
from kurves.matrices import compressed, native, tidy
from kurves.search.answers import POOLED_AT_ONCE, ROOM_GROWTH, Candidates, Consumer, Searchable
from kurves.search.index import UnusableValueError, magnitude

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# These shares of non-zeros affect only speed. Above the first, a column is quicker to read whole.
# Above the second, the dense search is quicker for the whole matrix.
_COMMON_SHARE, _DENSE_SHARE = 1 / 4, 1 / 8
_QUERIES_IN_A_TASK, _SPARE_ROOM = 128, 64
_BYTES_FOR_AN_ENTRY = 20  # By row and by column. Dask asks.
_LARGEST_EXPONENT = 1000  # Of a scale, which must stay finite.


def suits(rows: csr_array, p: float) -> bool:
    return p in (1, 2) and rows.nnz < _DENSE_SHARE * rows.shape[0] * rows.shape[1]


def check_usable(rows: csr_array) -> None:
    if not magnitude(rows.data) <= LARGEST_VALUE:
        is_usable = np.abs(rows.data) <= LARGEST_VALUE
        entry = int(is_usable.argmin())
        row = int(np.searchsorted(rows.indptr, entry, side="right")) - 1
        raise UnusableValueError(row, int(rows.indices[entry]), float(rows.data[entry]))


def _by_column(rows: csr_array, p: float) -> Columns:
    _, exponent = math.frexp(magnitude(rows.data))
    scale, count = 2.0 ** min(-exponent, _LARGEST_EXPONENT), rows.shape[0]
    values = np.multiply(rows.data, scale, out=np.empty(rows.nnz, np.float32))
    columns = scipy.sparse.csr_array((values, rows.indices, rows.indptr), rows.shape).tocsc()
    sizes = np.empty(count, np.float32)
    sparse.sizes_of(compressed(rows), scale, p == 2, sizes)

    lengths = np.diff(columns.indptr)
    is_common = lengths > _COMMON_SHARE * count
    is_rare_entry = np.repeat(~is_common, lengths)
    rare = Compressed(
        starts=np.append(0, np.cumsum(np.where(is_common, 0, lengths), dtype=np.int64)),
        places=native(columns.indices[is_rare_entry], np.int32),
        values=columns.data[is_rare_entry],
    )
    return Columns(
        rare=rare,
        common=native(columns[:, np.flatnonzero(is_common)].T.toarray(), np.float32),
        place_in_common=np.where(is_common, np.cumsum(is_common) - 1, -1).astype(np.int32),
        sizes=sizes,
        scale=scale,
    )


def _renumbered(rows: csr_array, used: Ints) -> csr_array:
    """In the same order, the used columns take odd places, and others the even ones between."""
    places = np.searchsorted(used, rows.indices) + np.searchsorted(used, rows.indices, "right")
    shape = (rows.shape[0], 2 * len(used) + 1)
    return scipy.sparse.csr_array((rows.data, places.astype(np.int32), rows.indptr), shape)


class SparseIndex(Searchable):
    """It keeps `rows` itself."""

    def __init__(self, rows: csr_array, labels: Ints, p: float, cosine: bool = False) -> None:
        super().__init__(labels, p, cosine)
        check_usable(rows)
        # Hashed features leave most columns empty, and each would take memory.
        self._used = np.unique(rows.indices) if rows.shape[1] > rows.nnz else None
        self._matrix, self.width, rows = rows, rows.shape[1], self._searchable(rows)
        self._rows, self._columns = compressed(rows), _by_column(rows, p)

    def _searchable(self, rows: csr_array) -> csr_array:
        return rows if self._used is None else _renumbered(rows, self._used)

    def __reduce__(self) -> tuple[type[SparseIndex], tuple[csr_array, Ints, float, bool]]:
        return SparseIndex, (self._matrix, self.labels, self.p, self.cosine)

    def __sizeof__(self) -> int:
        return super().__sizeof__() + _BYTES_FOR_AN_ENTRY * int(self._matrix.nnz)

    def rows(self) -> csr_array:
        return self._matrix.copy()

    def _candidates(
        self, queries: Matrix, k: int, consume: Consumer, own_indices: Ints | None
    ) -> Array | slice:
        rows = tidy(queries) if isinstance(queries, np.ndarray) else queries
        check_usable(rows)
        lines = compressed(self._searchable(rows))
        pending, room = np.arange(rows.shape[0]), 2 * k + _SPARE_ROOM
        # Each thread keeps its scratch, as fresh memory is slow.
        shape = (min(sparse.QUERIES_AT_ONCE, len(pending)), self.size)
        keys: dict[int, Array] = defaultdict(functools.partial(np.empty, shape, np.float32))
        while len(pending):
            room = min(room, self.size)
            batch = max(1, min(_QUERIES_IN_A_TASK, POOLED_AT_ONCE // room))
            attempt = functools.partial(self._attempt, lines, k, room, keys, consume)
            batches = [pending[part] for part in threads.spans(len(pending), batch)]
            pending, room = np.concatenate(threads.run(attempt, batches)), room * ROOM_GROWTH
        return slice(None)

    def _attempt(
        self,
        queries: Compressed,
        k: int,
        room: int,
        keys: dict[int, Array],
        consume: Consumer,
        targets: Array,
    ) -> Array:
        """Search some queries. Returns those that need more room."""
        found = Candidates(
            distances=np.zeros((len(targets), room)),
            ids=np.empty((len(targets), room), np.int32),
            counts=np.empty(len(targets), np.int32),
            targets=targets,
        )
        sparse.search(
            rows=self._rows,
            columns=self._columns,
            squared=self.p == 2,
            queries=queries,
            **found._asdict(),
            keys=keys[threading.get_ident()],
            heap=np.empty(k),
            pool=np.empty(self.size, np.int32),
            spread=np.zeros(len(self._columns.place_in_common)),
        )
        consume(found)
        failed = targets[found.counts == FAILED]
        progress.current().advance(len(targets) - len(failed))
        return failed
