"""Questions about scores with a column for each class. A cell that sparse ones lack is 0."""

from typing import TYPE_CHECKING

import numpy as np

from kurves.arrays import Floats, Ints, Matrix
from kurves.kernels import ranking as kernels
from kurves.matrices import compressed, native, rows_of_entries
from kurves.metrics.ranking import Area

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOP_CLASSES = 5


def _sums(scores: "csr_array", of_entries: Floats) -> Floats:
    return np.asarray(np.bincount(rows_of_entries(scores), of_entries, scores.shape[0]), np.float64)


def highest(scores: Matrix) -> Floats:
    if isinstance(scores, np.ndarray):
        return np.asarray(scores.max(axis=1))
    return np.maximum.reduceat(scores.data, scores.indptr[:-1])  # Every row has a vote.


def winners(scores: Matrix) -> Ints:
    """Of equal scores, the first class's."""
    if isinstance(scores, np.ndarray):
        return np.asarray(scores.argmax(axis=1))
    is_highest = scores.data == highest(scores)[rows_of_entries(scores)]
    classes = np.where(is_highest, scores.indices, scores.shape[1])
    return np.minimum.reduceat(classes, scores.indptr[:-1]).astype(np.intp)


def of_labels(scores: Matrix, labels: Ints) -> Floats:
    """Each row's score for one class."""
    if isinstance(scores, np.ndarray):
        return np.asarray(scores[np.arange(len(labels)), labels])
    return _sums(scores, scores.data * (scores.indices == labels[rows_of_entries(scores)]))


def sums_of_squares(scores: Matrix) -> Floats:
    if isinstance(scores, np.ndarray):
        return np.asarray((scores**2).sum(axis=1))
    return _sums(scores, scores.data**2)


def credit_within_the_top(scores: Matrix, labels: Ints, places: int) -> Floats:
    """1 where the label is among so many highest scores. Tied classes share the places left."""
    own = of_labels(scores, labels)
    if isinstance(scores, np.ndarray):
        above, tied = (scores > own[:, None]).sum(axis=1), (scores == own[:, None]).sum(axis=1)
    else:
        of_entries = own[rows_of_entries(scores)]
        above = _sums(scores, scores.data > of_entries)
        tied = np.where(own, _sums(scores, scores.data == of_entries), scores.shape[1] - above)
    return np.asarray(((places - above) / tied).clip(0, 1))


def leaders(scores: "csr_array", places: int) -> tuple[Ints, Floats]:
    """The classes with the most votes and their scores, as [row, place]; -1 and 0 past the last."""
    rows = rows_of_entries(scores)
    order = np.lexsort([scores.indices, -scores.data, rows])
    ranks = np.arange(len(rows)) - scores.indptr[rows]
    is_kept = ranks < places
    classes, values = np.full((scores.shape[0], places), -1), np.zeros((scores.shape[0], places))
    classes[rows[is_kept], ranks[is_kept]] = scores.indices[order[is_kept]]
    values[rows[is_kept], ranks[is_kept]] = scores.data[order[is_kept]]
    return classes, values


def areas_by_class(scores: "csr_array", labels: Ints) -> Floats:
    """Each class against the rest, as [class, area]. No score is below 0."""
    count, classes = scores.shape
    areas = np.empty((len(Area), classes))
    kernels.areas_of_columns(
        columns=compressed(scores.tocsc()),
        labels=native(labels, np.int32),
        sizes=np.bincount(labels, minlength=classes),
        sides=np.empty((2, count + 1)),
        above=np.empty((2, count + 2)),
        spare=np.zeros(count + 1, np.int32),
        aucs=areas[Area.AUC],
        aps=areas[Area.AP],
    )
    return areas.T
