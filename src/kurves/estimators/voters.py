"""The rows behind a score."""

from typing import NamedTuple

import numpy as np

from kurves.arrays import Floats, Ints, Matrix
from kurves.estimators.grid import Setting
from kurves.kernels.votes import TIE
from kurves.search.answers import Searchable
from kurves.search.index import Index


class Voters(NamedTuple):
    rows: Ints
    distances: Floats
    shares: Floats


def voters(index: Searchable, query: Matrix, setting: Setting) -> Voters:
    """The training rows that vote on a matrix of one query, ties included."""
    k = reach = min(setting.k, index.size)
    while True:
        reach = min(2 * reach, index.size)
        [distances], [found] = index.nearest(query, reach)
        voting = distances <= distances[k - 1] * (1 + TIE)
        if not voting.all() or reach == index.size:
            break
    found, distances = found[voting], distances[voting]
    # Rows at one distance vote alike: so each distance is a class, and a point on a line.
    _, rings, rows_in_ring = np.unique(distances, return_inverse=True, return_counts=True)
    by_ring = Index(distances[:, None], rings, p=1)
    shares = by_ring.votes(np.zeros((1, 1)), [k], [setting.weights], len(rows_in_ring)).ravel()
    return Voters(rows=found, distances=distances, shares=(shares / rows_in_ring)[rings])
