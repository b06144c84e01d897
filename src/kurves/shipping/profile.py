"""What the training rows look like, in enough detail to tell when new ones differ."""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints
from kurves.estimators.predictor import Predictor
from kurves.scaling.quantiles import evenly, present_sorted
from kurves.shipping.vector_drift import MainAxes
from kurves.tables.columns.categories import UNSEEN
from kurves.tables.features import Features
from kurves.tables.schema import Schema

_KNOTS = 21
_MOST_PROFILED_ROWS, _MOST_SEARCHED_ROWS = 50_000, 2_000
_MARGIN = 0.25  # A value is outside a column's range beyond this share of its width.
_MAX_SKIPPED_NEIGHBORS = 1000
_NEIGHBOUR, _USUAL_SHARE = 10, 0.99  # A row is as remote as its tenth neighbour is far.


def _counts(edges: Floats, cells: Floats) -> Ints:
    bins = np.where(np.isnan(cells), len(edges) + 1, np.searchsorted(edges, cells))
    return np.bincount(bins, minlength=len(edges) + 2)


@dataclass(frozen=True, kw_only=True)
class ColumnProfile:
    """`counts` has the rows below, between and above the `edges`, and last the gaps."""

    edges: Floats
    counts: Ints
    typical: Floats  # The low, middle and high values; see `typical_values`.

    def counts_of(self, cells: Floats) -> Ints:
        return _counts(self.edges, cells)


def typical_values(cells: Floats) -> Floats:
    """At 5%, 50% and 95% of the values."""
    return np.asarray(np.quantile(present_sorted(cells), (0.05, 0.5, 0.95), method="nearest"))


def _edges(cells: Floats, levels: int) -> Floats:
    """Halfway between values, so that a value's last digits cannot move it to another bin."""
    if levels:
        return np.arange(UNSEEN, levels - 1) + 0.5
    ordered = present_sorted(cells)
    distinct = np.unique(ordered)
    knots = np.union1d(evenly(ordered, _KNOTS), evenly(distinct, _KNOTS))
    following = distinct[np.searchsorted(distinct, knots[:-1]) + 1]
    margin = _MARGIN * (knots[-1] - knots[0] or abs(knots[0]) or 1)
    return np.unique([knots[0] - margin, *(knots[:-1] / 2 + following / 2), knots[-1] + margin])


@dataclass(frozen=True, kw_only=True)
class Profile:
    columns: tuple[ColumnProfile, ...]
    usual_remoteness: float  # Nearly all training rows are at most this remote.
    twin_share: float  # Of the training rows that have another at distance 0.
    vectors: tuple[MainAxes | None, ...] = ()


def remoteness(predictor: Predictor, features: Features) -> tuple[Floats, Floats]:
    """Each new row's distance to its nearest training row, and to its tenth."""
    reach = min(_NEIGHBOUR, predictor.index.size)
    distances, _ = predictor.index.nearest(predictor.queries(features), reach)
    return distances[:, 0], distances[:, -1]


def _compute_training_remoteness(
    predictor: Predictor, features: Features, own_groups: Ints, groups: Ints
) -> tuple[Floats, Floats]:
    """Return `remoteness` for training rows, without their `own_groups`, as a new subject has none."""
    reach = _NEIGHBOUR + min(int(np.bincount(groups).max()), _MAX_SKIPPED_NEIGHBORS)
    distances, indices = predictor.index.nearest(
        predictor.queries(features), min(reach, len(groups))
    )
    distances = np.sort(
        np.where(groups[indices] == own_groups[:, None], distances[:, -1:], distances)
    )
    return distances[:, 0], distances[:, :_NEIGHBOUR][:, -1]


def profile_of(
    predictor: Predictor, schema: Schema, features: Features, training: Ints, groups: Ints | None
) -> Profile:
    sample = np.random.default_rng(0).permutation(training)[:_MOST_PROFILED_ROWS]
    columns = []
    for cells, levels in zip(features.numbers[sample].T, schema.levels.tolist(), strict=True):
        edges = _edges(cells, levels)
        columns.append(
            ColumnProfile(edges=edges, counts=_counts(edges, cells), typical=typical_values(cells))
        )
    searched = features[sample[:_MOST_SEARCHED_ROWS]]
    groups = np.arange(len(features)) if groups is None else groups
    own_groups = groups[sample[:_MOST_SEARCHED_ROWS]]
    nearest, tenth = _compute_training_remoteness(predictor, searched, own_groups, groups[training])
    return Profile(
        columns=tuple(columns),
        usual_remoteness=float(np.quantile(tenth, _USUAL_SHARE, method="higher")),
        vectors=tuple(map(MainAxes.of, searched.vectors)),
        twin_share=float(np.mean(nearest == 0)),
    )
