"""Detector of runs of consecutive similar rows, such as the windows of one recording.

It compares rows of one class at several lags (a variogram). Similarity within a run decays with
the lag, whereas that of a table that is sorted by a feature does not. The blocks are then
the shortest ones that keep a 1-NN classifier from profiting from the runs.
"""

import math

import numpy as np
import scipy

from kurves.arrays import Floats, Ints
from kurves.grouping.agreement import LabelAgreement
from kurves.grouping.probes import compute_class_weights, draw_balanced_sample
from kurves.grouping.proposal import Proposal
from kurves.scaling.fitting import linear_scaling
from kurves.tables.features import Features

_MIN_ROW_COUNT = 50
_MIN_EFFECT = 0.2  # The product of the lag-1 autocorrelations of the labels and of the features.
_MIN_Z = 4
# A factorial design is listed in order too, so columns of few values are ignored.
_MIN_DISTINCT_COUNT, _PROFILED_ROW_COUNT = 20, 2000
_MAX_PAIR_COUNT = 5000
_MAX_ABS_Z_SCORE = 3
_FAR_LAG_FRACTION = 0.1  # Of the rows of a class.
_MIN_RUN_COUNT, _RUN_LENGTH_GROWTH = 20, 1.5  # Run lengths are tried up to row_count / 20.
_BOUNDARY_QUANTILE = 0.75
_BOUNDARY_FRACTION = 0.5  # Of the change between runs, for the longest blocks.
_PROBE_COUNT, _MAX_REFERENCE_COUNT = 400, 10_000
_MIN_BLOCK_COUNT, _MANY_BLOCKS, _RECORDING_KAPPA = 5, 16, 0.95
_CLEAR_LEAK, _LEAK_TOLERANCE = 0.1, 0.015  # In balanced accuracy.


def _compute_label_autocorrelation(labels: Ints) -> float:
    chance = float(((np.bincount(labels) / len(labels)) ** 2).sum())
    return float((np.mean(labels[1:] == labels[:-1]) - chance) / (1 - chance)) if chance < 1 else 0


def _standardize_measurements(features: Features, levels: Ints) -> Floats:
    dense_vectors = (vectors.rows for vectors in features.vectors if not vectors.is_sparse)
    values = np.hstack([features.numbers[:, levels == 0], *dense_vectors])
    sample = np.sort(values[:: len(values) // _PROFILED_ROW_COUNT + 1], axis=0)
    columns = np.flatnonzero((sample[1:] > sample[:-1]).sum(axis=0) >= _MIN_DISTINCT_COUNT)
    X = linear_scaling(values, columns, standardise=True).transform(values)
    return np.asarray(X.clip(-_MAX_ABS_Z_SCORE, _MAX_ABS_Z_SCORE, out=X))


def _compute_variogram(X: Floats, labels: Ints, lags: Ints | int) -> float:
    """Return the mean squared difference between rows that are `lags` apart within their class."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = np.arange(0, len(order), len(order) // _MAX_PAIR_COUNT + 1)
    classes = labels[order[starts]]
    ends = starts + np.broadcast_to(lags, len(sizes))[classes]
    is_inside = ends < sizes.cumsum()[classes]
    squares = (X[order[starts[is_inside]]] - X[order[ends[is_inside]]]) ** 2
    return float(squares.mean()) if squares.size else math.inf


def _compute_mean_change(X: Floats, width: int) -> Floats:
    """Return, before each row, the mean squared change between the means of `width` rows each side."""
    sums, change = np.cumsum(np.vstack([np.zeros(X.shape[1]), X]), axis=0), np.zeros(len(X) + 1)
    steps = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width
    change[width:-width] = np.einsum("ij,ij->i", steps, steps) / X.shape[1]
    return change


def _find_boundaries(X: Floats, run_length: int, min_change: float) -> Ints:
    """Return the indices at which a block starts: peaks of the change in the moving mean."""
    width = max(1, run_length // 2)
    change = _compute_mean_change(X, width)
    height = max(min_change, np.quantile(change, _BOUNDARY_QUANTILE))
    local_maximum = scipy.ndimage.maximum_filter1d(change, 2 * width + 1)
    peaks = np.flatnonzero((change == local_maximum) & (change > height))
    # The moving mean resists noise, and the step between two rows locates the boundary.
    nearby = peaks[:, None] + np.arange(-(width // 2), width // 2 + 1)
    sharpened = (change + _compute_mean_change(X, 1))[nearby]
    return np.unique(np.take_along_axis(nearby, sharpened.argmax(axis=1)[:, None], axis=1))


def _list_partitions(X: Floats, min_change: float) -> list[Ints]:
    """Return each row's block for a series of run lengths, from the shortest."""
    max_length = len(X) // _MIN_RUN_COUNT
    step_count = math.ceil(math.log(max_length / 2, _RUN_LENGTH_GROWTH))
    lengths = np.unique(np.geomspace(2, max_length, step_count + 1).round().astype(int)).tolist()
    boundaries = [_find_boundaries(X, length, 0) for length in lengths]
    boundaries.append(_find_boundaries(X, max_length, min_change))
    return [np.searchsorted(each, np.arange(len(X)), "right") for each in boundaries]


def _select_partition(partitions: list[Ints], leaks: Floats, labels: Ints) -> Ints | None:
    """Return the finest partition that removes nearly as much of the leak as any.

    A few long blocks also force extrapolation. So they count only if short blocks already show a
    leak, or if they are recordings with one label each.
    """
    is_eligible = np.array([blocks.max() + 1 >= _MANY_BLOCKS for blocks in partitions], np.bool_)
    is_eligible |= leaks[is_eligible].max(initial=0) >= _CLEAR_LEAK
    for index in np.flatnonzero(~is_eligible):
        is_eligible[index] = LabelAgreement(partitions[index], labels).kappa >= _RECORDING_KAPPA
    if not is_eligible.any():
        return None
    return partitions[
        np.argmax(is_eligible & (leaks >= leaks[is_eligible].max() - _LEAK_TOLERANCE))
    ]


def _measure_leaks(X: Floats, labels: Ints, partitions: list[Ints]) -> Floats:
    """Return, for each partition, the 1-NN balanced accuracy that leaving a row's block out loses.

    That is relative to rows shuffled within their class, as a block also holds part of a class.
    """
    step, generator = len(X) // _MAX_REFERENCE_COUNT + 1, np.random.default_rng(0)
    X, labels = X[::step], labels[::step]
    probes = draw_balanced_sample(labels, _PROBE_COUNT)
    distances = scipy.spatial.distance.cdist(X[probes], X, "sqeuclidean")
    shuffled = np.empty(len(labels), np.intp)
    shuffled[np.argsort(labels, kind="stable")] = np.lexsort([generator.random(len(X)), labels])
    weights = compute_class_weights(labels[probes])

    def compute_accuracy(blocks: Ints) -> float:
        nearest = np.where(blocks[probes, None] == blocks, np.inf, distances).argmin(axis=1)
        return float(weights[labels[nearest] == labels[probes]].sum())

    sampled = (blocks[::step] for blocks in partitions)
    return np.array([compute_accuracy(each[shuffled]) - compute_accuracy(each) for each in sampled])


def detect_blocks(features: Features, labels: Ints, levels: Ints) -> Proposal | None:
    """Propose blocks of consecutive rows if both the labels and the features come in runs."""
    row_count, label_correlation = len(labels), _compute_label_autocorrelation(labels)
    min_correlation = max(_MIN_EFFECT, _MIN_Z / math.sqrt(row_count))
    if row_count < _MIN_ROW_COUNT or label_correlation < min_correlation:
        return None
    X, sizes = _standardize_measurements(features, levels), np.bincount(labels)
    if not X.shape[1]:
        return None
    near = _compute_variogram(X, labels, 1)
    far = _compute_variogram(X, labels, np.ceil(_FAR_LAG_FRACTION * sizes).astype(int))
    correlation = (far - near) / (2 * X.var(axis=0).mean())
    if not (correlation >= min_correlation and correlation * label_correlation >= _MIN_EFFECT):
        return None
    partitions = _list_partitions(X, _BOUNDARY_FRACTION * (far - near))
    partitions = [blocks for blocks in partitions if blocks.max() + 1 >= _MIN_BLOCK_COUNT]
    blocks = _select_partition(partitions, _measure_leaks(X, labels, partitions), labels)
    return None if blocks is None else Proposal(reason="blocks", groups=blocks)
