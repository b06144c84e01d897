"""Detector of exact and near duplicates, among scalar columns, vectors and text.

A row's duplicates are the neighbors before the last jump in its sorted neighbor distances. They
count only if they predict the label better than the first neighbor after the jump, and are more
frequent than in a table whose columns are shuffled.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kurves.arrays import Floats, Ints, Matrix
from kurves.grouping.probes import compute_class_weights, draw_balanced_sample
from kurves.grouping.proposal import MISSING, Proposal, connect_rows, mask_placeholder, to_groups
from kurves.kernels.repeats import hash_values, match_rows
from kurves.matrices import fingerprints, unit_rows
from kurves.scaling.fitting import linear_scaling
from kurves.scaling.vectors import has_a_direction, vector_scaling
from kurves.search.answers import Searchable
from kurves.search.local import index_of
from kurves.tables.features import Features, Vectors
from kurves.threads import spans

# For each ratio of consecutive distances that counts as a jump, the minimum gain in the balanced
# accuracy of a 1-NN classifier. Small jumps also arise in clustered data, so they need more.
_MIN_GAIN_BY_RATIO = {3.0: 0.03, 2.0: 0.07, 1.5: 0.1, 1.25: 0.2}
_MIN_GAIN_Z = 3
_SCORE_TOLERANCE = 0.98  # The largest ratio that reaches this fraction of the best score is used.
_PROBE_COUNT, _MAX_NEIGHBOR_COUNT = 600, 64
_MIN_DISTINCT_COUNT = 10
_MAX_CLASS_FRACTION = 0.25  # A cluster that holds more of a class is that class, not one case.
_MIN_KEY_GAIN = 0.03  # The fraction of rows that must become identical without one column.
_RADIUS_TAIL = 0.1
_STRATUM_COUNT = 4
_QUERY_BATCH_SIZE = 1 << 15
# Roberts's low-discrepancy sequence puts each category at its own point of a cube. That takes
# three coordinates, where one-hot encoding takes one for each category.
_CATEGORY_STEPS, _CATEGORY_SCALE = 1.2207440846057596 ** -np.arange(1, 4), 2.0


class _Probe(NamedTuple):
    """What a sample of rows shows at one jump `ratio`."""

    ratio: float
    related_fraction: float
    gain: float
    standard_error: float
    max_duplicate_count: int = 0
    radius: float = 0.0  # Rows this close are duplicates, even where no jump follows.

    @property
    def score(self) -> float:
        """The gain, times the gain for each related row: links that add no gain lower it."""
        return self.gain**2 / self.related_fraction

    @property
    def is_significant(self) -> bool:
        return self.gain >= max(_MIN_GAIN_BY_RATIO[self.ratio], _MIN_GAIN_Z * self.standard_error)


def _estimate_radius(distances: Floats, counts: Ints) -> float:
    """Return a distance that reaches most duplicates, and few of the neighbors that follow them."""
    if not counts.any():
        return 0.0
    each = np.arange(len(counts))
    last_inside, first_outside = distances[each, counts - 1] * (counts > 0), distances[each, counts]
    return float(
        min(np.quantile(last_inside, 1 - _RADIUS_TAIL), np.quantile(first_outside, _RADIUS_TAIL))
    )


class _DuplicateSearch:
    """A neighbor search among the distinct rows of `X`."""

    def __init__(self, X: Matrix, labels: Ints) -> None:
        self._X, self._labels, self._class_sizes = X, labels, np.bincount(labels)
        keys = fingerprints(X) + 0.0
        # In a file that is sorted by label, a row's next copy would always share its label.
        order = np.random.default_rng(0).permutation(len(labels))
        first, following = match_rows(keys[order, None])
        self._first, self._next_copy = np.empty((2, len(labels)), np.intp)
        self._first[order] = order[first]
        self._next_copy[order] = order[np.where(following >= 0, following, first)]
        self._distinct = np.flatnonzero(self._first == np.arange(len(labels)))
        self._neighbor_count = min(_MAX_NEIGHBOR_COUNT, len(self._distinct) - 2)

    def _build_index(self, has_few_queries: bool) -> Searchable:
        X = self._X if len(self._distinct) == len(self._labels) else self._X[self._distinct]
        return index_of(X, self._labels[self._distinct], p=2, has_few_queries=has_few_queries)

    def _find_neighbors(self, index: Searchable, row_indices: Ints, k: int) -> tuple[Floats, Ints]:
        """Return the distances and indices of the `k` + 1 nearest rows that are not identical."""
        distances, indices = index.nearest(self._X[row_indices], k + 2)
        return distances[:, 1:], self._distinct[indices[:, 1:]]

    def _count_duplicates(self, row_indices: Ints, distances: Floats, ratio: float) -> Ints:
        ranks = np.arange(1, distances.shape[1])
        max_ranks = _MAX_CLASS_FRACTION * self._class_sizes[self._labels[row_indices], None]
        is_jump = (distances[:, 1:] > ratio * distances[:, :-1]) & (ranks < max_ranks)
        return np.asarray((is_jump * ranks).max(axis=1))

    def probe_rows(self) -> list[_Probe]:
        """Measure, on a class-balanced sample, how much its duplicates reveal of a row's label."""
        if len(self._distinct) < _MIN_DISTINCT_COUNT:
            return [_Probe(ratio, 1.0, 0.0, 0.0) for ratio in _MIN_GAIN_BY_RATIO]
        row_indices = draw_balanced_sample(self._labels, _PROBE_COUNT)
        row_count, probe_count = len(self._labels), len(row_indices)
        labels, copies = self._labels[row_indices], self._next_copy[row_indices]
        weights = compute_class_weights(labels)
        index = self._build_index(has_few_queries=True)
        distances, neighbors = self._find_neighbors(index, row_indices, self._neighbor_count)
        has_copy = copies != row_indices
        nearest_agrees = self._labels[np.where(has_copy, copies, neighbors[:, 0])] == labels
        probes = []
        for ratio in _MIN_GAIN_BY_RATIO:
            counts = self._count_duplicates(row_indices, distances, ratio)
            control_agrees = self._labels[neighbors[np.arange(probe_count), counts]] == labels
            gains = weights * (nearest_agrees.astype(int) - control_agrees)
            is_related = has_copy | (counts > 0)
            probe = _Probe(
                ratio=ratio,
                related_fraction=weights[is_related].sum(),
                gain=gains.sum(),
                # Both rows of a pair can be probes, which doubles the variance.
                standard_error=np.sqrt((1 + probe_count / row_count) * (gains**2).sum()),
                max_duplicate_count=counts.max(),
                radius=_estimate_radius(distances[is_related], counts[is_related]),
            )
            probes.append(probe)
        return probes

    def link_duplicates(self, probe: _Probe) -> Ints:
        """Return the group code of every row."""
        starts: list[Ints] = [np.arange(len(self._labels))]
        ends: list[Ints] = [self._first]
        if k := min(self._neighbor_count, 2 * int(probe.max_duplicate_count)):
            index = self._build_index(has_few_queries=False)
            for batch in spans(len(self._distinct), _QUERY_BATCH_SIZE):
                row_indices = self._distinct[batch]
                distances, neighbors = self._find_neighbors(index, row_indices, k)
                counts = self._count_duplicates(row_indices, distances, probe.ratio)
                counts = np.maximum(counts, (distances < probe.radius).sum(axis=1))
                starts.append(row_indices.repeat(counts))
                ends.append(neighbors[np.arange(k + 1) < counts[:, None]])
        start, end = np.concatenate(starts), np.concatenate(ends)
        is_placeholder = mask_placeholder(self._first) == MISSING
        is_kept = ~(is_placeholder[start] | is_placeholder[end])
        return to_groups(connect_rows(len(self._labels), start[is_kept], end[is_kept]))


def _embed_columns(values: Floats, levels: Ints) -> Floats:
    """Return standard scores for the numbers, and three coordinates for each category."""
    numbers = linear_scaling(values, np.flatnonzero(levels == 0), standardise=True).transform(
        values
    )
    if not levels.any():
        return numbers
    points = _CATEGORY_SCALE * (np.arange(levels.max() + 2)[:, None] * _CATEGORY_STEPS % 1)
    codes = np.nan_to_num(values[:, levels > 0], nan=-2).astype(np.intp)
    return np.hstack([numbers, points.take(codes, axis=0).reshape(len(values), -1)])


def _embed_vectors(vectors: Vectors, labels: Ints) -> Matrix:
    """Return unit vectors. Text has the root of its IDF, so that a reference number does not dominate."""
    X = vectors.rows
    if terms := vector_scaling("none", vectors, labels).terms:
        X = replace(terms, factors=np.sqrt(terms.factors)).transform(X)
    return unit_rows(X) if has_a_direction(vectors) else X


def _shuffle_within_strata(values: Floats, X: Floats, labels: Ints) -> Floats:
    """Shuffle each column within the classes and the quartiles of the first principal component.

    That breaks every copy, but keeps most of the correlation, through which rows coincide by chance.
    """
    sample = X[:: len(X) // _PROBE_COUNT + 1]
    axis = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][0]
    component = np.einsum("ij,j->i", X, axis * np.sign(axis[np.abs(axis).argmax()]))
    quartiles = np.quantile(component, np.arange(1, _STRATUM_COUNT) / _STRATUM_COUNT)
    strata = _STRATUM_COUNT * labels.astype(np.intp) + np.searchsorted(quartiles, component)
    generator, shuffled = np.random.default_rng(0), np.empty_like(values)
    by_content = np.lexsort(values[:_PROBE_COUNT])  # So that the column order does not matter.
    for stratum in np.unique(strata):
        block = np.ix_(np.flatnonzero(strata == stratum), by_content)
        shuffled[block] = generator.permuted(values[block], axis=0)
    return shuffled


def _probe_scalars(
    values: Floats, levels: Ints, labels: Ints
) -> Iterator[tuple[_DuplicateSearch, _Probe]]:
    """Yield the significant probes, each without the gain that chance duplicates explain."""
    X = _embed_columns(values, levels)
    search = _DuplicateSearch(X, labels)
    probes = search.probe_rows()
    if any(probe.is_significant for probe in probes):
        shuffled = _embed_columns(_shuffle_within_strata(values, X, labels), levels)
        for probe, null in zip(
            probes, _DuplicateSearch(shuffled, labels).probe_rows(), strict=True
        ):
            if probe.is_significant:
                gain = probe.gain * (1 - null.related_fraction / probe.related_fraction)
                if gain >= _MIN_GAIN_BY_RATIO[probe.ratio]:
                    yield search, probe._replace(gain=gain)


def _find_varying_column(values: Floats) -> int | None:
    """Return the index of the column without which many more rows are identical, if any."""
    hashes = hash_values(values)
    totals = hashes.sum(axis=1)
    keys = np.ascontiguousarray(np.vstack([totals - hashes.T, totals]))
    keys.sort()
    counts = np.count_nonzero(keys[:, 1:] != keys[:, :-1], axis=1)
    index = int(counts[:-1].argmin())
    is_unique = np.count_nonzero(counts[:-1] == counts[index]) == 1
    gain = (counts[-1] - counts[index]) / len(values)
    return index if values.shape[1] > 1 and is_unique and gain >= _MIN_KEY_GAIN else None


def _iter_feature_probes(
    features: Features, labels: Ints, levels: Ints
) -> Iterator[list[tuple[_DuplicateSearch, _Probe]]]:
    """Yield the significant probes of the scalar columns, and then those of each vector."""
    if len(levels):
        values = features.numbers + 0.0  # That makes -0.0 into 0.0.
        probes = list(_probe_scalars(values, levels, labels))
        if (index := _find_varying_column(values)) is not None:
            others = np.delete(values, index, axis=1), np.delete(levels, index)
            probes += _probe_scalars(*others, labels)
        yield probes
    for vectors in features.vectors:
        search = _DuplicateSearch(_embed_vectors(vectors, labels), labels)
        yield [(search, probe) for probe in search.probe_rows() if probe.is_significant]


def detect_duplicates(features: Features, labels: Ints, levels: Ints) -> Iterator[Proposal]:
    """Yield a proposal for the scalar columns and for each vector, where they hold duplicates."""
    for probes in filter(None, _iter_feature_probes(features, labels, levels)):
        max_score = max(probe.score for _, probe in probes)
        best = (pair for pair in probes if pair[1].score >= _SCORE_TOLERANCE * max_score)
        search, probe = max(best, key=lambda pair: pair[1].ratio)
        yield Proposal(reason="duplicates", groups=search.link_duplicates(probe))
