"""What any index answers with its candidates: votes, or lists of neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.errors import InputError, worded
from kurves.kernels import votes
from kurves.problem import FEW_CLASSES

POOLED_AT_ONCE = 1 << 20  # Candidates in one thread's pools: 8 MB.
ROOM_GROWTH = 8  # A query whose pool overflowed is searched again with this much more room.


class Candidates(NamedTuple):
    """Some queries' candidates as `exact.rank` sorts them. `targets` numbers those queries."""

    distances: Floats
    ids: Array
    counts: Array
    targets: Array


Consumer = Callable[[Candidates], None]


def _among_their_own_classes(labels: Array, counts: Array, classes: int) -> tuple[Array, Array]:
    """Number the classes of each query's candidates from 0, in their order.

    Returns each candidate's number, and as [query, number] the class that it stands for.
    """
    labels = np.where(np.arange(labels.shape[1]) < counts[:, None], labels, classes - 1)
    order = labels.argsort(axis=1)
    in_order = np.take_along_axis(labels, order, axis=1)
    rising: Array = np.cumsum(np.diff(in_order, axis=1, prepend=in_order[:, :1]) > 0, axis=1)
    numbers, meanings = np.empty_like(labels), np.zeros((len(labels), rising.max() + 1), np.int32)
    np.put_along_axis(numbers, order, rising, axis=1)
    np.put_along_axis(meanings, rising, in_order, axis=1)
    return numbers, meanings


def _vote(
    candidates: Candidates,
    labels: Array,
    copies: Array,
    ks: Sequence[int],
    weights: Sequence[str],
    shares: Floats,
) -> None:
    votes.vote(
        **candidates._asdict(),
        labels=labels,
        copies=copies,
        ks=np.array(ks, np.int64),
        weightings=np.array([votes.WEIGHTS.index(name) for name in weights], np.int64),
        shares=shares,
        closer=np.empty(shares.shape[-1]),
        tied=np.empty(shares.shape[-1]),
    )


def check_k(k: int, rows: int) -> None:
    if k > rows:
        raise InputError(
            worded(
                "k is {k}, but there are only {rows} training rows (n_samples = {rows}). "
                "Choose k of at most {rows}.",
                k=k,
                rows=rows,
            )
        )


class Searchable(ABC):
    """Training rows and their class codes.

    Where identical rows of one class are common, an index may search only the first of them.
    `copies` then counts the rows that each one stands for, and `first` and `following` link them
    as `match_rows` does.
    """

    width: int  # Of its rows.

    def __init__(self, labels: Ints, p: float, cosine: bool) -> None:
        self.size, self.p, self.cosine = len(labels), float(p), cosine
        self.labels = labels.astype(np.int32)
        self.copies = np.ones(self.size, np.int32)
        self.following = self.first = np.empty(0, np.int32)

    @abstractmethod
    def rows(self) -> Matrix:
        """A copy of the training rows, in their first order."""

    @abstractmethod
    def _candidates(
        self, queries: Matrix, k: int, consume: Consumer, own_indices: Ints | None
    ) -> Array | slice:
        """Feed `consume` the sorted candidates of each distinct query.

        Returns, for each query, the one whose answer it shares.
        """

    def _search(
        self, queries: Matrix, k: int, consume: Consumer, own_indices: Ints | None = None
    ) -> Array | slice:
        def prepare(candidates: Candidates) -> None:
            if self.cosine:  # Between unit vectors, this is 1 less the cosine.
                candidates = candidates._replace(distances=candidates.distances**2 / 2)
            if own_indices is not None:
                candidates = self._without_themselves(candidates, own_indices)
            consume(candidates)

        extra_count = int(own_indices is not None)
        check_k(k, self.size - extra_count)
        return self._candidates(queries, k + extra_count, prepare, own_indices)

    def _labels_and_copies(self, own_indices: Ints | None) -> tuple[Array, Array]:
        if own_indices is None:
            return self.labels, self.copies
        return np.tile(self.labels, 2), np.concatenate([self.copies, self.copies - 1])

    def _without_themselves(self, candidates: Candidates, own_indices: Ints) -> Candidates:
        """A row that stands for several gets its id plus `size`, which stands for one fewer."""
        distances, ids, counts, targets = candidates
        own = self.first[own_indices[targets]] if len(self.first) else own_indices[targets]
        is_own = (ids == own[:, None]) & (np.arange(ids.shape[1]) < counts[:, None])
        leaves = is_own & (self.copies[own] == 1)[:, None]
        order = np.argsort(leaves, axis=1, kind="stable")
        return Candidates(
            distances=np.take_along_axis(distances, order, axis=1),
            ids=np.take_along_axis(np.where(is_own, ids + self.size, ids), order, axis=1),
            counts=counts - leaves.any(axis=1),
            targets=targets,
        )

    def votes(
        self,
        queries: Matrix,
        ks: Sequence[int],
        weights: Sequence[str],
        classes: int,
        own_indices: Ints | None = None,
    ) -> Floats:
        """Each class's share of the vote, as [query, weighting, k, class], for increasing `ks`.

        If the queries are the training rows at `own_indices`, each is left out of its own vote.
        """
        shares = np.empty((queries.shape[0], len(weights), len(ks), classes))
        labels, copies = self._labels_and_copies(own_indices)

        def consume(candidates: Candidates) -> None:
            _vote(candidates, labels, copies, ks, weights, shares)

        return shares[self._search(queries, ks[-1], consume, own_indices)]

    def shares(
        self,
        queries: Matrix,
        ks: Sequence[int],
        weights: Sequence[str],
        classes: int,
        own_indices: Ints | None = None,
    ) -> Matrix:
        """The `votes`, in one row for each query. Among many classes they are sparse."""
        count = queries.shape[0]
        if classes <= FEW_CLASSES:
            return self.votes(queries, ks, weights, classes, own_indices).reshape(count, -1)
        labels, copies = self._labels_and_copies(own_indices)
        votes_each, pieces = len(weights) * len(ks), []

        def consume(candidates: Candidates) -> None:
            distances, ids, counts, targets = candidates
            of_ids = labels.take(ids, mode="clip")  # Past a query's count, ids are arbitrary.
            numbers, meanings = _among_their_own_classes(of_ids, counts, classes)
            shares = np.zeros((len(ids), len(weights), len(ks), meanings.shape[1]))
            places = np.arange(ids.size, dtype=np.int32).reshape(ids.shape)
            by_place = Candidates(distances, places, counts, targets=np.arange(len(ids)))
            _vote(
                by_place,
                numbers.ravel(),
                copies.take(ids.ravel(), mode="clip"),
                ks,
                weights,
                shares,
            )
            by_vote = shares.reshape(len(ids), votes_each, -1)
            query, vote, number = by_vote.nonzero()
            columns = (vote * classes + meanings[query, number]).astype(np.int32)
            pieces.append((by_vote[query, vote, number], targets[query].astype(np.int32), columns))

        answers = self._search(queries, ks[-1], consume, own_indices)
        values, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        found = scipy.sparse.csr_array((values, (rows, columns)), (count, votes_each * classes))
        return found if isinstance(answers, slice) else found[answers]

    def nearest(self, queries: Matrix, k: int) -> tuple[Floats, Ints]:
        """The distances and row numbers of each query's k nearest rows."""
        check_k(k, self.size)
        distances = np.empty((queries.shape[0], k))
        rows = np.empty((queries.shape[0], k), np.intp)

        def consume(candidates: Candidates) -> None:
            votes.list_nearest(
                distances=candidates.distances,
                ids=candidates.ids,
                counts=candidates.counts,
                following=self.following,
                targets=candidates.targets,
                nearest_distances=distances,
                nearest_rows=rows,
            )

        answers = self._search(queries, k, consume)
        return distances[answers], rows[answers]
