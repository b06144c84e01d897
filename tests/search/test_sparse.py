"""Sparse rows give the answers of dense ones, and stay sparse."""

import pickle

import numpy as np
import pytest
import reference
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from kurves import InputError, KNNClassifier
from kurves.search.sparse_index import SparseIndex

P_OF_METRIC = {"euclidean": 2, "manhattan": 1, "cosine": "cosine"}


def documents(rows, seed, kind):
    """A few common columns and many rare ones, with empty and repeated rows."""
    generator = np.random.default_rng(seed)
    X = (generator.random((rows, 150)) < 0.7 / np.arange(1, 151)).astype(float)
    if kind != "ties":
        X *= generator.normal(size=X.shape)
    if kind == "offset":  # Float32 cannot tell these rows apart.
        X[:, 0] = 1e5 + generator.random(rows)
    if kind == "outlier":
        X[3] *= 1e25
    X[::17], X[1::9] = 0, X[1]
    return X


@pytest.mark.parametrize("metric", P_OF_METRIC)
@pytest.mark.parametrize("kind", ["plain", "ties", "offset", "outlier"])
def test_votes_and_distances_are_those_of_the_reference(metric, kind):
    X, queries, p = documents(1300, 0, kind), documents(40, 1, kind), P_OF_METRIC[metric]
    y = np.arange(len(X)) % 3
    for k, weights in ((1, "uniform"), (12, "smooth"), (300, "distance")):
        model = KNNClassifier(k, weights=weights, metric=metric).fit(sparse.csc_matrix(X), y)
        assert isinstance(model._index, SparseIndex)
        expected = np.sort([reference.distances(X, query, p) for query in queries])[:, :k]
        np.testing.assert_allclose(model.kneighbors(queries)[0], expected, rtol=1e-12, atol=1e-12)
        if metric == "cosine":  # The reference's rounding breaks ties at small distances.
            votes = (
                KNNClassifier(k, weights=weights, metric=metric).fit(X, y).predict_proba(queries)
            )
        else:
            votes = reference.votes(X, y, queries, k, weights, p)
        np.testing.assert_allclose(model.predict_proba(sparse.coo_array(queries)), votes, atol=1e-9)


@pytest.mark.parametrize(("unit", "query_unit"), [(1e-200, 1e-200), (1e200, 1e200), (1e-20, 1e20)])
def test_extreme_magnitudes(unit, query_unit):
    X, queries = unit * documents(200, 0, "plain"), query_unit * documents(20, 1, "plain")
    ours, dense = (
        KNNClassifier(5).fit(rows, np.arange(200) % 2).kneighbors(queries)[0]
        for rows in (sparse.csr_array(X), X)
    )
    np.testing.assert_allclose(ours, dense, rtol=1e-12)


def test_a_wide_matrix_stays_small_and_is_not_changed():
    generator, rows = np.random.default_rng(0), 2000
    columns = generator.integers(500, size=5 * rows) * 2000  # Unsorted, and some twice.
    X = sparse.csr_matrix(
        (generator.random(5 * rows), columns, np.arange(rows + 1) * 5), (rows, 10**6)
    )
    before = pickle.dumps((X.data, X.indices, X.indptr))
    stored = pickle.dumps(KNNClassifier(3, metric="cosine").fit(X, np.arange(rows) % 2))
    distances, _ = pickle.loads(stored).kneighbors(X[:50])
    assert len(stored) < 2 * len(before) and pickle.dumps((X.data, X.indices, X.indptr)) == before
    X.sum_duplicates()
    theirs = KNeighborsClassifier(3, metric="cosine").fit(X, np.arange(rows) % 2)
    np.testing.assert_allclose(distances, theirs.kneighbors(X[:50])[0], atol=1e-12)


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="the limit is"):
        KNNClassifier(1).fit(sparse.csr_array((2, 2**33)), [0, 1])


@pytest.mark.parametrize("metric", P_OF_METRIC)
def test_a_gap_is_named(metric):
    X = documents(50, 0, "plain")
    model = KNNClassifier(metric=metric).fit(sparse.csr_array(X), np.arange(50) % 2)
    X[18, 7] = np.nan
    for call in (model.predict, lambda rows: model.fit(rows, np.arange(50) % 2)):
        with pytest.raises(InputError, match="NaN in column 7, row 18"):
            call(sparse.csr_array(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", P_OF_METRIC)
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_without_queries_each_row_is_left_out_of_its_own_vote(form, metric, weights):
    X, y = documents(90, 0, "ties"), np.arange(90) % 2
    model = KNNClassifier(7, weights=weights, metric=metric)
    expected = [
        model.fit(np.delete(X, row, 0), np.delete(y, row)).predict_proba(X[[row]])[0]
        for row in range(90)
    ]
    np.testing.assert_allclose(model.fit(form(X), y).predict_proba(None), expected, atol=1e-9)
    with pytest.raises(InputError, match="only 89"):
        model.set_params(n_neighbors=90).predict(None)
