"""Fit the scaling of one feature of vectors: an embedding, a sparse row, or a text's n-grams."""

from dataclasses import replace

import numpy as np
import scipy

from kurves.arrays import Floats, Ints, Matrix
from kurves.matrices import rows_of_entries, unit_rows
from kurves.scaling.fitting import LEARNERS, linear_scaling
from kurves.scaling.space import Projection, Terms, VectorScaling
from kurves.tables.features import Vectors

_FEWEST_FOR_A_DIRECTION = 16  # Shorter vectors, such as places on a map, keep their length.
_FEWEST_TEXTS, _MOST_TERMS = 2, 1 << 19  # An n-gram must stand in so many; the commonest are kept.
_MOST_DISCRIMINANTS, _MOST_WHITENED_COLUMNS = 256, 4096
_MOST_STUDIED_CELLS = 1 << 24
# The covariance is pulled towards a sphere by at least this share, and more if the rows are few.
_LEAST_SHRINKAGE, _ROWS_FOR_A_COLUMN = 0.2, 2
_NEGLIGIBLE = 1e-6


def _tfidf(rows: Matrix, labels: Ints | None) -> Terms:
    """With labels, an n-gram also counts more the more unevenly it is spread over the classes."""
    counts = scipy.sparse.csr_array(rows)
    places, texts = np.unique(counts.indices, return_counts=True)
    kept = np.argsort(-texts, kind="stable")[: min(_MOST_TERMS, (texts >= _FEWEST_TEXTS).sum())]
    if not len(kept):
        return Terms(places=np.zeros(1, int), factors=np.zeros(1))
    kept.sort()
    rarity = 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))
    terms = Terms(places=places[kept], factors=rarity)
    if labels is None or not np.ptp(labels):
        return terms
    return replace(terms, factors=np.sqrt(rarity * _unevenness(terms.transform(counts), labels)))


def _unevenness(rows: Matrix, labels: Ints) -> Floats:
    """For each column, from 0 to 1: by how much its entropy over the classes is below the most.

    Classes count alike whatever their size, and one more row is spread evenly over them.
    """
    counts, sizes = scipy.sparse.csr_array(rows), np.bincount(labels)
    classes, cells = np.count_nonzero(sizes), (counts.indices, labels[rows_of_entries(counts)])
    by_class = scipy.sparse.csr_array((np.ones(counts.nnz), cells), (counts.shape[1], len(sizes)))
    columns, prior = rows_of_entries(by_class), 1 / len(labels)
    rates = by_class.data / sizes[by_class.indices] + prior
    absent = classes - np.diff(by_class.indptr)
    totals = np.bincount(columns, rates) + absent * prior
    entropy = np.bincount(columns, scipy.special.entr(rates / totals[columns]))
    entropy += absent * scipy.special.entr(prior / totals)
    return np.asarray((1 - entropy / np.log(classes)).clip(_NEGLIGIBLE))


def _inverse_spreads(rows: Matrix) -> Terms:
    """Standard scores without their centring, which changes no distance."""
    cells = scipy.sparse.csr_array(rows)
    places, columns, filled = np.unique(cells.indices, return_inverse=True, return_counts=True)
    if not len(places):
        return Terms(places=np.zeros(1, int), factors=np.ones(1), keeps_others=True)
    count = cells.shape[0]
    means = np.bincount(columns, cells.data) / count
    squares = np.bincount(columns, (cells.data - means[columns]) ** 2) + (count - filled) * means**2
    spreads = np.sqrt(squares / count)
    factors = 1 / np.where(spreads > _NEGLIGIBLE * abs(means), spreads, 1)
    return Terms(places=places, factors=factors, keeps_others=True)


def _discriminants(rows: Matrix, labels: Ints) -> Projection:
    """Fisher's, with a shrunk covariance. Along each, a class has a deviation of about 1."""
    directions = np.asarray(unit_rows(rows))
    width, centre = directions.shape[1], directions.mean(axis=0)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    members = scipy.sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    means = members @ directions / sizes[:, None]
    step = directions.size // _MOST_STUDIED_CELLS + 1
    residuals = (directions[::step] - means[codes[::step]]).astype(np.float32)
    variance = max(float(residuals.var(dtype=np.float64)), _NEGLIGIBLE / width)

    def whiten(columns: Floats, transposed: bool = False) -> Floats:
        if root is None:
            return columns / np.sqrt(variance)
        return np.asarray(scipy.linalg.solve_triangular(root, columns, int(transposed), lower=True))

    root = None
    if width <= _MOST_WHITENED_COLUMNS:
        freedom, doubt = (len(codes) - len(sizes)) / step, _ROWS_FOR_A_COLUMN * width
        shrinkage = max(_LEAST_SHRINKAGE, doubt / (doubt + freedom))
        within = (1 - shrinkage) / len(residuals) * (residuals.T @ residuals).astype(np.float64)
        root = np.linalg.cholesky(within + shrinkage * variance * np.eye(width))
    axes, _, _ = np.linalg.svd(whiten((means - centre).T), full_matrices=False)
    count = max(1, min(len(sizes) - 1, _MOST_DISCRIMINANTS))
    return Projection(centre=centre, axes=whiten(axes[:, :count], transposed=True))


def has_a_direction(vectors: Vectors) -> bool:
    """Whether a learned scaling brings them to length 1."""
    return vectors.is_sparse or vectors.rows.shape[1] >= _FEWEST_FOR_A_DIRECTION


def vector_scaling(name: str, vectors: Vectors, labels: Ints) -> VectorScaling:
    """Only `standard` treats an embedding's coordinates one by one."""
    rows, width = vectors.rows, vectors.rows.shape[1]
    if vectors.is_text:
        terms = _tfidf(rows, labels if name in LEARNERS else None)
        return VectorScaling(terms=terms, to_length_one=True)
    if name == "none":
        return VectorScaling()
    if vectors.is_sparse:
        if name == "standard":
            return VectorScaling(terms=_inverse_spreads(rows))
        return VectorScaling(to_length_one=True)
    if name == "standard" or not has_a_direction(vectors):
        linear = linear_scaling(rows.astype(np.float64), np.arange(width), standardise=True)
        return VectorScaling(linear=linear)
    projection = _discriminants(rows, labels) if name == "combined" else None
    return VectorScaling(projection=projection, to_length_one=True)
