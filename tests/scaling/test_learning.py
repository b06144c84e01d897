import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from kurves import KNNClassifierCV
from kurves.kernels import relevance
from kurves.kernels.knots import add_interpolated, search_sorted
from kurves.kernels.products import multiply
from kurves.scaling import shapes
from kurves.scaling.fitting import LEARNERS, SCALINGS, fit_scalings

P_OF = {"learned": 1, "combined": 2}


def fitted(scaling, X, y):
    return KNNClassifierCV(30, weights="smooth", p=P_OF.get(scaling, 2), scaling=scaling).fit(X, y)


@pytest.mark.parametrize("inner", [1, 3, 4, 11])
def test_products_match_numpy(inner):
    generator = np.random.default_rng(inner)
    left, right = generator.normal(size=(5, inner)), generator.normal(size=(inner, 37))
    np.testing.assert_allclose(multiply(left, right), left @ right, atol=1e-5)


@pytest.mark.parametrize("knot_count", [0, 1, 2, 7, 64])
def test_cells_are_placed_as_numpy_would(knot_count):
    generator = np.random.default_rng(knot_count)
    knots = np.sort(generator.normal(size=knot_count).round(1))
    cells = np.append(generator.normal(size=700).round(1), [np.nan, np.inf, -np.inf])
    np.testing.assert_array_equal(search_sorted(knots, cells), np.searchsorted(knots, cells))


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("knot_count", [1, 2, 7])
def test_a_path_is_interpolated_as_numpy_would(knot_count, width):
    generator = np.random.default_rng(knot_count)
    knots, table = (
        np.sort(generator.normal(size=knot_count)),
        generator.random((knot_count + 1, width)),
    )
    cells = np.concatenate([2 * generator.normal(size=50), knots, [np.nan]])
    found = np.ones((len(cells), 1 + width))
    add_interpolated(cells, search_sorted(knots, cells), knots, table, 1, found)
    expected = np.column_stack([np.interp(cells[:-1], knots, values) for values in table[:-1].T])
    np.testing.assert_allclose(found[:, 1:] - 1, np.vstack([expected, table[-1]]), atol=1e-12)
    assert (found[:, 0] == 1).all()


def slopes_in_distances(distances, is_kin):
    """Of the log chance of a neighbour of one's own class, as [anchor, reference]."""
    gaps = distances - distances.min(axis=1, keepdims=True)
    chances = (1 - gaps / 32).clip(0) ** 32
    chances /= chances.sum(axis=1, keepdims=True)
    share = (chances * is_kin).sum(axis=1, keepdims=True)
    return chances * (share - is_kin) / (share + 0.05)


@pytest.fixture
def batch():
    generator = np.random.default_rng(0)
    points = generator.normal(size=(relevance.STRIDE, 3)).astype(np.float32)
    classes = generator.integers(3, size=len(points)).astype(np.float32)
    scratch = np.zeros((4, len(points)), np.float32)
    return points, classes, np.arange(len(points), dtype=np.int32), scratch


def test_slopes_in_the_weights_match_the_formula(batch):
    points, classes, rows, scratch = batch
    weights, found = np.array([0.5, 1, 2], np.float32), np.zeros(3)
    columns = np.empty(points.T.shape, np.float32)
    relevance.weight_slopes(points, classes, rows, rows, weights, columns, scratch, found)
    gaps = np.abs(points[:, None] - points)
    distances = gaps @ weights + 1e6 * np.eye(len(rows))
    slopes = slopes_in_distances(distances, classes[:, None] == classes)
    np.testing.assert_allclose(found, np.einsum("ar,arj->j", slopes, gaps), atol=1e-3)


def test_slopes_in_the_pairs_match_the_formula(batch):
    points, classes, rows, scratch = batch
    found = points @ points.T
    relevance.pair_slopes(rows, classes, scratch, found)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e6 * np.eye(len(rows))
    slopes = slopes_in_distances(distances, classes[:, None] == classes)
    np.testing.assert_allclose(found, slopes / distances, atol=1e-4)


@pytest.mark.parametrize("scaling", LEARNERS)
def test_noise_and_order_are_ignored(scaling):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1500, 30))
    y = X[:, 0] ** 2 + X[:, 1] > 1.5
    model = pickle.loads(pickle.dumps(fitted(scaling, X[:1200], y[:1200])))
    scores = model.predict_proba(X[1200:])
    assert roc_auc_score(y[1200:], scores[:, 1]) > 0.97
    weights = [model.column_weights_[column] for column in range(30)]
    assert min(weights[:2]) > 3 * max(weights[2:])
    order = generator.permutation(1200)
    other = fitted(scaling, X[order, ::-1], y[order])
    np.testing.assert_allclose(other.predict_proba(X[1200:, ::-1]), scores, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scaling", LEARNERS)
def test_a_signal_in_a_combination_of_columns_is_found(scaling, classes):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1200, 12)) + 2 * generator.normal(size=(1200, 1))
    signal = X @ (-1.0) ** np.arange(12)
    y = signal.argsort().argsort() * classes // len(X)
    learned, plain = (
        fitted(name, X[:900], y[:900]).score(X[900:], y[900:]) for name in (scaling, "standard")
    )
    assert learned > max(0.85, plain + 0.03)


@pytest.mark.parametrize("scaling", LEARNERS)
def test_look_alike_columns_can_come_in_any_order(scaling):
    generator, y = np.random.default_rng(0), np.arange(200) % 2
    X = np.column_stack(
        [generator.permutation(y) for _ in range(12)] + [y + generator.normal(size=200)]
    )
    scores = [fitted(scaling, rows, y).predict_proba(rows + 0.1) for rows in (X, X[:, ::-1])]
    np.testing.assert_allclose(*scores, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_last_bits_are_ignored(monkeypatch, classes):
    generator = np.random.default_rng(0)
    labels = np.arange(500) % classes
    # The last column has the same effect on every class, so the effects tie.
    X = np.column_stack([generator.normal(size=(500, 4)) + labels[:, None] / 2, labels])
    levels = np.array([0, 0, 0, 0, classes])
    expected, exact = fit_scalings(LEARNERS, X, labels, levels, 0), shapes.class_effect

    def on_another_processor(*arguments):
        effect = exact(*arguments)
        return effect * (1 + 1e-15 * generator.normal(size=len(effect)))

    monkeypatch.setattr(shapes, "class_effect", on_another_processor)
    for name, scaling in fit_scalings(LEARNERS, X, labels, levels, 0).items():
        assert scaling.transform(X) == pytest.approx(expected[name].transform(X), abs=1e-4)


@pytest.mark.parametrize("scaling", LEARNERS)
def test_columns_that_never_vary_give_the_class_shares(scaling):
    model = fitted(scaling, np.ones((60, 3)), np.arange(60) < 15)
    np.testing.assert_allclose(model.predict_proba([[0, 1, 2]]), [[0.75, 0.25]])


def test_a_long_table_is_scaled_as_its_rows_are_one_by_one():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.normal(size=(9000, 2)), generator.integers(4, size=9000)])
    labels = (X[:, 0] + X[:, 2] > 2).astype(int)
    for scaling in fit_scalings(SCALINGS, X[:500], labels[:500], np.array([0, 0, 4]), 0).values():
        alone = np.vstack([scaling.transform(row[None]) for row in X[::129]])
        np.testing.assert_array_equal(scaling.transform(X)[::129], alone)
