import os
import pickle
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from kurves import InputError, KNNClassifier, threads
from kurves.kernels.votes import WEIGHTS
from kurves.search import index as index_module
from kurves.search.filters import PruningFilter
from kurves.search.index import Index

SMALL_LEAF = 20
SHAPES = {
    "normal": lambda X, g: X,
    "tied": lambda X, g: X.round(),
    "one-hot": lambda X, g: (X > 0.8) * 0.3,
    "repeated": lambda X, g: X[g.integers(len(X) // 8 + 1, size=len(X))],
    "badly scaled": lambda X, g: X * 10.0 ** g.integers(-9, 9, X.shape[1]),
    "far from the origin": lambda X, g: X + 1.7e9,
    "far clusters": lambda X, g: X + 1e8 * (g.random((len(X), 1)) < 0.5),
    "outliers": lambda X, g: X * np.where(g.random((len(X), 1)) < 0.03, 1e25, 1),
    "sorted": lambda X, g: np.sort(X, axis=0),
}


@pytest.fixture(params=["tile", "pruned", "tree"])
def path(request, monkeypatch):
    tree, pruned = request.param == "tree", request.param == "pruned"
    monkeypatch.setattr(index_module, "_prefers_tree", lambda rows, columns, p: tree or p > 2)
    monkeypatch.setattr(
        index_module, "_pruning_pays", lambda rows, p, largest: pruned and len(rows) > SMALL_LEAF
    )
    monkeypatch.setattr(index_module, "PruningFilter", partial(PruningFilter, leaf_size=SMALL_LEAF))


def check(X, y, queries, ks, p):
    index = Index(X, y, p)
    votes = index.votes(queries, ks, WEIGHTS, y.max() + 1)[..., np.unique(y)]
    for w, weights in enumerate(WEIGHTS):
        for place, k in enumerate(ks):
            expected = reference.votes(X, y, queries, k, weights, p)
            np.testing.assert_allclose(votes[:, w, place], expected, rtol=0, atol=1e-12)
    for query, found, rows in zip(queries, *index.nearest(queries, ks[-1]), strict=True):
        true = reference.distances(X, query, p)
        np.testing.assert_allclose(found, np.sort(true)[: ks[-1]], rtol=1e-13)
        np.testing.assert_allclose(found, true[rows], rtol=1e-13)
        assert sorted(zip(found, rows, strict=True)) == list(zip(found, rows, strict=True))
        assert len(set(rows)) == len(rows)
        if p == 1 and (X % 1 == 0).all() and np.abs(X).max() < 1e9:  # Sums are exact in any order.
            np.testing.assert_array_equal(rows, np.argsort(true, kind="stable")[: ks[-1]])


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("shape", SHAPES)
def test_matches_the_reference(shape):
    @given(
        st.integers(1, 700), st.integers(1, 24), st.sampled_from([1, 2, 2, 3, np.inf]), st.data()
    )
    def run(rows, columns, p, draw):
        generator = np.random.default_rng(rows * 31 + columns)
        both = SHAPES[shape](generator.normal(size=(rows + 6, columns)), generator)
        ks = sorted(draw.draw(st.sets(st.integers(1, rows), min_size=1, max_size=3)))
        check(both[:rows], generator.integers(3, size=rows), both[-9:], ks, p)

    run()


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1, 2])
def test_large_enough_for_guesses_and_full_pools(shape, p):
    generator = np.random.default_rng(1)
    both = SHAPES[shape](generator.normal(size=(9030, 14)), generator)
    check(both[:9000], generator.integers(2, size=9000), both[-40:], [1, 40, 300], p)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("offset", [0, 0.1, 1e7 + 0.1])
@pytest.mark.parametrize("p", [1, 2])
def test_ties_on_the_edges_of_boxes(offset, p):
    generator = np.random.default_rng(0)
    lattice = np.indices((12, 12, 12)).reshape(3, -1).T * 0.3
    lattice[::2] += offset  # Two clusters, so that float32 is coarse in one of them.
    queries = lattice[generator.integers(len(lattice), size=50)]
    check(lattice, generator.integers(2, size=len(lattice)), queries, [1, 2, 7, 20], p)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(("dimensions", "is_pruned"), [(3, True), (24, False)])
def test_rows_with_few_true_dimensions_are_pruned(dimensions, is_pruned, p):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(40_020, dimensions)) @ np.eye(dimensions).repeat(24 // dimensions, 1)
    y = generator.integers(2, size=40_000)
    assert isinstance(Index(X[20:], y, p).filter, PruningFilter) == is_pruned
    check(X[20:], y, X[:20], [1, 500], p)


def test_a_wrong_guess_is_searched_again():
    # The rows that are scanned first are all near, and too few to be the k nearest.
    X = np.random.default_rng(0).normal(size=(8000, 12)) + 50
    X[index_module.scrambled(8000)[:60]] -= 50
    check(X, np.arange(8000) % 2, np.zeros((1, 12)), [100], 2)


@pytest.mark.usefixtures("path")
def test_thousands_of_distinct_rows_tied():
    X = np.vstack([np.eye(1500), -np.eye(1500)])
    y = (np.arange(3000) < 900).astype(int)
    assert KNNClassifier(3).fit(X, y).predict_proba(np.zeros((1, 1500)))[0, 1] == pytest.approx(0.3)


def share(X, y, query, k=1, **options):
    return KNNClassifier(k, **options).fit(X, y).predict_proba([query])[0, 1]


@pytest.mark.usefixtures("path")
def test_ties_are_shared():
    assert share([[1, 0], [0, 1]], [0, 1], [0, 0]) == share([[0, 1], [1, 0]], [1, 0], [0, 0]) == 0.5
    X = np.array([[0.1, 0.2, 0.5], [0.5, 0.2, 0.1]])
    assert share(X, [0, 1], [0, 0, 0]) == share(X[:, ::-1], [0, 1], [0, 0, 0]) == 0.5
    assert share([[0], [0], [1]], [0, 1, 1], [0], 3, weights="distance") == 0.5
    assert share(np.ones((2000, 3)), np.arange(2000) < 600, [1, 1, 1], 5) == pytest.approx(0.3)


@pytest.mark.usefixtures("path")
def test_distances_are_exact():
    X = np.random.default_rng(0).normal(size=(50, 20))
    assert not KNNClassifier(1).fit(X, np.arange(50) % 2).kneighbors(X.copy())[0].any()

    X, query = np.zeros((10, 16)), np.zeros((1, 16))
    X[:, 0], query[0, 0] = 1.7e9 + 3 * np.arange(10), 1.7e9 + 2
    assert np.ravel(KNNClassifier(1).fit(X, np.arange(10) % 2).kneighbors(query)).tolist() == [1, 1]

    model = KNNClassifier(1).fit(np.float32([[10001, 10002], [10000, 10000]]), [0, 1])
    for copies in (1, 70_000):
        distances, rows = model.kneighbors(np.full((copies, 2), 10000, np.float32))
        assert not distances.any() and (rows == 1).all()


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize("p", [1, 2, 7])
def test_extreme_values_give_the_same_neighbours(scale, p):
    X, y = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) % 2
    plain, scaled = (
        KNNClassifier(p=p, weights="distance").fit(X[20:] * s, y[20:]) for s in (1, scale)
    )
    np.testing.assert_allclose(
        scaled.kneighbors(X[:20] * scale)[0] / scale, plain.kneighbors(X[:20])[0]
    )
    np.testing.assert_allclose(scaled.predict_proba(X[:20] * scale), plain.predict_proba(X[:20]))
    far = plain.kneighbors(X[:1] * 1e300)[0]
    assert far == pytest.approx(np.linalg.norm(X[0], p) * 1e300)


def test_values_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="column 1"):
        KNNClassifier(1).fit([[0, 1.7e308], [0, -1.7e308]], [0, 1])


@pytest.mark.usefixtures("path")
def test_order_batches_and_threads_do_not_matter():
    generator = np.random.default_rng(2)
    X, y = generator.normal(size=(3000, 6)).round(1), generator.integers(2, size=3000)

    def scores(X, y, queries):
        return Index(X, y, 2).votes(queries, [9], ["distance"], 2)

    whole = scores(X, y, X[:1500] + 0.05)
    with threads.limit(1):
        parts = [scores(X, y, part) for part in np.array_split(X[:1500] + 0.05, 7)]
    np.testing.assert_array_equal(whole, np.concatenate(parts))
    order = generator.permutation(3000)
    np.testing.assert_allclose(
        scores(X[order, ::-1], y[order], X[:1500, ::-1] + 0.05), whole, atol=1e-12
    )


def test_memory_stays_linear_when_most_rows_are_identical():
    X = np.zeros((60_000, 10))
    X[:500] = np.random.default_rng(0).normal(size=(500, 10))
    model = KNNClassifier(5).fit(X, np.arange(60_000) % 2)
    model.predict_proba(X[:1])
    tracemalloc.start()
    assert model.predict_proba(X)[-1, 1] == 0.5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


ON_ANOTHER_TARGET = """
import pickle, sys, numpy as np, kurves
X = np.random.default_rng(0).normal(size=(3000, 12))
y = X[:, 0] * X[:, 1] > 0
found = [kurves.KNNClassifier(9, p=p).fit(X[:, :d], y).kneighbors(X[:99, :d] + 0.1)
         for p in (1, 2) for d in (2, 12)]
found.append(kurves.KNNClassifierCV(9, scaling="learned").fit(X, y).predict_proba(X[:99] + 0.1))
sys.stdout.buffer.write(pickle.dumps(found))
"""


def test_every_processor_gives_the_same_bits(tmp_path):
    from numpy._core._multiarray_umath import __cpu_features__ as features

    targets = [{}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}]
    if features.get("AVX2"):
        targets.append(
            targets[1] | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
        )
    native, *others = (
        pickle.loads(
            subprocess.check_output(
                [sys.executable, "-c", ON_ANOTHER_TARGET], env=os.environ | target
            )
        )
        for target in targets
    )
    for other in others:
        np.testing.assert_equal(other, native)
