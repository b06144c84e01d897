"""Fit the spaces of a table, and learn how much each vector counts beside the other features."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import scipy

from kurves import threads
from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.matrices import dense, fingerprints
from kurves.scaling.fitting import LEARNERS, fit_scalings
from kurves.scaling.space import Space
from kurves.scaling.transform import Scaling
from kurves.scaling.vectors import vector_scaling
from kurves.tables.features import Features

_ROWS_FOR_AN_ANCHOR = 3  # One in so many rows of each class is held out.
_ANCHORS, _REFERENCES = 768, 1536
# A part's weight, in units of 1 / its mean squared distance.
_USUAL_SHARPNESS, _MOST_SHARPNESS = 10, 200
_CHANCE_OF_A_SLIP = 0.01  # So that one row among strangers cannot decide.
_LOWEST_EXPONENT = -50  # Smaller chances count for nothing, and are slow to work with.
_ERRORS_TO_KEEP = 1.0  # The usual rule of one standard error.
_MOST_STEPS, _SMALLEST_GAIN = 25, 1e-5
_NO_SPREAD = 1e-12
_DIGITS = 2  # Of a weight, so that no processor's rounding shows.


def _unweighted(
    names: Collection[str], features: Features, labels: Ints, levels: Ints, seed: int
) -> dict[str, Space]:
    scalings = dict.fromkeys(names, Scaling())
    if len(levels):
        scalings = fit_scalings(names, features.numbers, labels, levels, seed)
    return {
        name: Space(scaling, tuple(vector_scaling(name, one, labels) for one in features.vectors))
        for name, scaling in scalings.items()
    }


def _squared_distances(anchors: Matrix, references: Matrix) -> Array:
    sizes = [(rows * rows).sum(axis=1) for rows in (anchors, references)]
    return np.asarray(sizes[0][:, None] + sizes[1] - 2 * dense(anchors @ references.T))


def _losses_and_slopes(weights: Floats, distances: Array, is_alike: Array) -> tuple[Floats, Floats]:
    """Of neighbourhood components analysis. `distances` is [part, anchor, reference]."""
    total = np.tensordot(weights.astype(np.float32), distances, 1)
    chances = np.exp(np.maximum(total.min(axis=1, keepdims=True) - total, _LOWEST_EXPONENT))
    chances /= chances.sum(axis=1, keepdims=True)
    alike = chances * is_alike
    right = alike.sum(axis=1, keepdims=True)
    pulls = (alike - chances * right) / (right + _CHANCE_OF_A_SLIP)
    losses = -np.log(right.ravel().astype(np.float64) + _CHANCE_OF_A_SLIP)
    return losses, np.tensordot(distances, pulls).astype(np.float64)


def _best_weights(start: Floats, distances: Array, is_alike: Array) -> tuple[Floats, Floats]:
    """And each anchor's loss under them. A weight that starts at 0 stays there."""

    def objective(weights: Floats) -> tuple[float, Floats]:
        losses, slopes = _losses_and_slopes(weights, distances, is_alike)
        return float(losses.sum()), slopes

    bounds = [(0, _MOST_SHARPNESS if weight else 0) for weight in start]
    limits = {"maxfun": _MOST_STEPS, "ftol": _SMALLEST_GAIN}
    found = scipy.optimize.minimize(objective, start, jac=True, bounds=bounds, options=limits).x
    return found, _losses_and_slopes(found, distances, is_alike)[0]


def _useful_weights(distances: Array, is_alike: Array) -> Floats:
    """The lightest part is dropped, until that costs more than chance would explain."""
    start = np.full(len(distances), _USUAL_SHARPNESS / len(distances))
    weights, losses = _best_weights(start, distances, is_alike)
    while np.count_nonzero(weights) > 1:
        start = np.where(weights > weights[weights > 0].min(), weights, 0)
        if not start.any():
            break
        fewer, its_losses = _best_weights(start, distances, is_alike)
        costs = its_losses - losses
        if costs.mean() > _ERRORS_TO_KEEP * costs.std() / np.sqrt(len(costs)):
            break
        weights = fewer
    return weights


def _weighted(space: Space, sharpness: Floats, spreads: Floats, sways: Floats) -> Space:
    """Each has an entry for each of the space's parts.

    A spread is a mean squared distance. In that unit, a sway is how much the squared distances vary.
    """
    sharpness = sharpness if sharpness.any() else np.ones(len(sharpness))
    sharpness = np.array([float(f"{one:.{_DIGITS}g}") for one in sharpness / sharpness.max()])
    weights, shares = np.sqrt(sharpness / spreads), sharpness * (sways + _NO_SPREAD)
    scaling, first = space.scaling, len(weights) - len(space.vectors)
    if first and weights[0]:  # The other features keep their own scale.
        weights /= weights[0]
    else:
        others = 0 if scaling.column_weights is None else len(scaling.column_weights)
        weights, scaling = weights / weights.max(), Scaling(column_weights=np.zeros(others))
    shares /= shares.sum()
    of_vectors = zip(space.vectors, weights[first:].tolist(), shares[first:].tolist(), strict=True)
    return Space(
        scaling,
        tuple(replace(one, weight=weight, share=share) for one, weight, share in of_vectors),
    )


def _mean_squared_distance(rows: Matrix) -> float:
    """Between two of them."""
    squares = (rows * rows).sum()
    if isinstance(rows, np.ndarray):
        sums = rows.sum(axis=0)
    else:
        sums = np.bincount(np.unique(rows.indices, return_inverse=True)[1], rows.data)
    variance = (squares - (sums**2).sum() / rows.shape[0]) / rows.shape[0]
    return float(2 * variance) if variance > _NO_SPREAD * squares / rows.shape[0] else 1.0


def _balanced(
    spaces: dict[str, Space], features: Features, labels: Ints, levels: Ints, seed: int
) -> dict[str, Space]:
    """Rows come by class. A part flatters the rows that it has learned, so others weigh it."""
    places_in_class = np.arange(len(labels)) - np.searchsorted(labels, labels)
    evenly_by_class = np.argsort(places_in_class, kind="stable")
    is_held_out = places_in_class % _ROWS_FOR_AN_ANCHOR == 1
    anchors = evenly_by_class[is_held_out[evenly_by_class]][:_ANCHORS]
    references = evenly_by_class[~is_held_out[evenly_by_class]][:_REFERENCES]
    is_alike = labels[anchors, None] == labels[references]
    trials = _unweighted(spaces, features[~is_held_out], labels[~is_held_out], levels, seed)

    def balance(space: Space, trial: Space) -> Space:
        spreads = np.array(list(map(_mean_squared_distance, space.parts(features[references]))))
        if not len(anchors):
            return _weighted(space, np.ones(len(spreads)), spreads, np.ones(len(spreads)))
        pairs = zip(trial.parts(features[anchors]), trial.parts(features[references]), strict=True)
        by_part = [
            _squared_distances(ours, theirs) / _mean_squared_distance(theirs)
            for ours, theirs in pairs
        ]
        distances = np.array(by_part, np.float32)
        sways = distances.std(axis=2).mean(axis=1, dtype=np.float64)
        return _weighted(space, _useful_weights(distances, is_alike), spreads, sways)

    return {name: balance(spaces[name], trials[name]) for name in spaces}


def fit_spaces(
    names: Collection[str], features: Features, labels: Ints, levels: Ints, seed: int
) -> dict[str, Space]:
    """On training rows only. `levels` is as in fitting.py."""
    if not features.vectors or set(names) == {"none"}:
        return _unweighted(names, features, labels, levels, seed)
    # An order that is set by their content, so that the one they came in makes no difference.
    order = np.lexsort([fingerprints(np.nan_to_num(features.keys())), labels])
    features, labels = features[order], labels[order]
    learners = [name for name in names if name in LEARNERS]
    with threads.one_for_blas() if learners else nullcontext():
        spaces = _unweighted(names, features, labels, levels, seed)
        if learners and not features.lone_vectors:
            spaces |= _balanced(
                {name: spaces[name] for name in learners}, features, labels, levels, seed
            )
    return spaces
