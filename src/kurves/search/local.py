"""What a search takes and gives, and the search that runs on this machine."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kurves.arrays import Ints, Matrix
from kurves.matrices import dense
from kurves.search import sparse_index
from kurves.search.answers import Searchable
from kurves.search.index import USUAL_K, Index


def index_of(
    rows: Matrix,
    labels: Ints,
    p: float,
    cosine: bool = False,
    usual_k: int = USUAL_K,
    has_few_queries: bool = False,
) -> Searchable:
    """With `cosine`, the rows and all queries must be `directions`."""
    if not isinstance(rows, np.ndarray) and sparse_index.suits(rows, p):
        return sparse_index.SparseIndex(rows, labels, p, cosine)
    return Index(dense(rows), labels, p, cosine, usual_k, has_few_queries)


class Search(Protocol):
    def __call__(
        self,
        rows: Matrix,
        labels: Ints,
        queries: Matrix,
        p: float,
        ks: Sequence[int],
        weights: Sequence[str],
        classes: int,
        cosine: bool = False,
    ) -> Matrix:
        """The votes, as `Searchable.shares` gives them."""


def search_here(
    rows: Matrix,
    labels: Ints,
    queries: Matrix,
    p: float,
    ks: Sequence[int],
    weights: Sequence[str],
    classes: int,
    cosine: bool = False,
) -> Matrix:
    return index_of(rows, labels, p, cosine, ks[-1]).shares(queries, ks, weights, classes)
