"""KNNClassifier: scikit-learn's estimator protocol around an Index."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kurves import threads
from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.errors import InputError
from kurves.estimators.grid import METRICS, P_OF_METRIC, checked_choice, checked_k, checked_p
from kurves.estimators.storage import StoredPlainly
from kurves.estimators.validation import encode_labels, numeric_rows
from kurves.kernels.votes import WEIGHTS
from kurves.matrices import dense, is_sparse, tidy
from kurves.metrics.class_scores import winners
from kurves.search.answers import check_k
from kurves.search.directions import directions, own_queries
from kurves.search.index import UnusableValueError
from kurves.search.local import index_of


class KNNClassifier(StoredPlainly, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An exact stand-in for scikit-learn's KNeighborsClassifier.

    Rows tied with the k-th distance share the places that are left, so the order of the training
    rows does not matter. It scales nothing.

    Parameters
    ----------
    n_neighbors
        How many rows vote.
    weights
        "uniform" for equal votes, "distance" for votes of 1 / distance, or "smooth" for votes that
        fade out towards the k-th row.
    p
        The power of the Minkowski distance, from 1 to infinity.
    metric
        "minkowski", "euclidean", "manhattan", "chebyshev" or "cosine".
    n_jobs
        Threads. None uses every core.
    algorithm, leaf_size, metric_params
        Accepted as in scikit-learn. The first two are not used, and the last must be None.

    Attributes
    ----------
    classes_
        The sorted labels.

    Examples
    --------
    >>> from kurves import KNNClassifier
    >>> model = KNNClassifier(3).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
    >>> model.predict([[1.5], [8.5]]).tolist()
    ['a', 'b']
    """

    __module__ = "kurves"  # The name that pickles hold, so that this file can move.

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Literal["uniform", "distance", "smooth"] | None = "uniform",
        p: float = 2,
        metric: str = "minkowski",
        n_jobs: int | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric_params: None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.p = p
        self.metric = metric
        self.n_jobs = n_jobs
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _k_and_weighting(self) -> tuple[int, str]:
        """Checked at each use, as either may be set after the fit."""
        k = checked_k("n_neighbors", self.n_neighbors)
        return k, checked_choice("weights", self.weights or "uniform", WEIGHTS)

    @contextmanager
    def _searching(self) -> Iterator[None]:
        try:
            with threads.limit(self.n_jobs):
                yield
        except UnusableValueError as error:
            raise error.with_names(getattr(self, "feature_names_in_", None)) from None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep a copy of the training rows, ready to search.

        Parameters
        ----------
        X
            Finite numbers, with a row for each case. A sparse matrix stays sparse.
        y
            Each row's label.

        Returns
        -------
        KNNClassifier
            This estimator.
        """
        k, _ = self._k_and_weighting()
        if self.metric_params:
            raise InputError("metric_params is not supported. Scale the columns, or give p.")
        metric = checked_choice("metric", self.metric, METRICS)
        p = P_OF_METRIC.get(metric) or checked_p("p", self.p)
        rows = numeric_rows(self, X, reset=True)
        self.n_samples_fit_ = rows.shape[0]
        self.classes_, labels = encode_labels(self, y, self.n_samples_fit_)
        cosine = metric == "cosine"
        with self._searching():
            rows = tidy(rows) if is_sparse(rows) else rows
            rows = directions(rows, are_queries=False) if cosine else rows
            self._index = index_of(rows, labels, p, cosine, k)
        return self

    def _queries(self, X: ArrayLike | None) -> Matrix:
        if not hasattr(self, "_index"):  # The full check costs more than a query.
            check_is_fitted(self, "_index")
        index = self._index
        if X is None:
            return own_queries(index.rows(), index.cosine)
        rows = numeric_rows(self, X, reset=False)
        rows = tidy(rows) if is_sparse(rows) else rows
        return directions(rows, are_queries=True) if index.cosine else rows

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        """Each class's share of the vote.

        Parameters
        ----------
        X
            Rows with the columns of training. With None, each training row is one, and has no vote
            on itself.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each of `classes_`.
        """
        return dense(self._shares(X))

    def _shares(self, X: ArrayLike | None) -> Matrix:
        with self._searching():
            queries, (k, weighting) = self._queries(X), self._k_and_weighting()
            own_indices = np.arange(self._index.size) if X is None else None
            return self._index.shares(queries, [k], [weighting], len(self.classes_), own_indices)

    def predict(self, X: ArrayLike | None) -> Array:
        """The class with the largest share of the vote.

        Parameters
        ----------
        X
            As for `predict_proba`.

        Returns
        -------
        ndarray
            A label for each row.
        """
        places = winners(self._shares(X))
        return np.asarray(self.classes_[places])

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Ints] | Ints:
        """The nearest training rows, by distance and then by row.

        Parameters
        ----------
        X
            The queries. Without them, each training row is one, and is not its own neighbour.
        n_neighbors
            How many to list; by default as many as vote.
        return_distance
            Whether to give the distances too.

        Returns
        -------
        tuple of ndarray, or ndarray
            The distances and the rows' positions, each with a row for each query.
        """
        k = checked_k("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        with self._searching():
            if X is None:
                distances, rows = self._neighbours_of_training_rows(k)
            else:
                queries = self._queries(X)
                distances, rows = self._index.nearest(queries, k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        mode: Literal["connectivity", "distance"] = "connectivity",
    ) -> sparse.csr_matrix:
        """The rows that `kneighbors` lists, as a sparse matrix.

        Parameters
        ----------
        X, n_neighbors
            As for `kneighbors`.
        mode
            Whether a neighbour's entry is 1, or its distance.

        Returns
        -------
        csr_matrix
            A row for each query, and a column for each training row.
        """
        checked_choice("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        entries = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((entries, rows.ravel(), starts), (len(rows), self.n_samples_fit_))

    def _neighbours_of_training_rows(self, k: int) -> tuple[Floats, Ints]:
        queries = self._queries(None)
        check_k(k, self._index.size - 1)
        distances, rows = self._index.nearest(queries, k + 1)
        is_other = rows != np.arange(len(rows))[:, None]
        is_other[is_other.all(axis=1), -1] = False  # Its copies crowded the row itself out.
        return distances[is_other].reshape(-1, k), rows[is_other].reshape(-1, k)


KNeighborsClassifier = KNNClassifier  # So that a script moves over by changing its imports.
