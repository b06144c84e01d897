"""The combined scaling: a few coordinates, each a learned sum over all the columns.

The constants were chosen on half of the public suite; docs/performance.md says which.
"""

import numpy as np

from kurves.arrays import Array, Ints
from kurves.kernels import relevance
from kurves.kernels.products import multiply
from kurves.scaling.ascent import Ascent
from kurves.scaling.lesson import Lesson
from kurves.scaling.transform import Scaling

FREE_COORDINATES = 16  # Beside one for each class, which starts as its discriminant.
_STEPS, _BATCH = 50, 4 * relevance.STRIDE
_RATE = 0.08
_DECAY = 0.25  # The penalty on squared weights, for each row outside the largest class.
_MOST_DISCRIMINANTS = 16
_DISCRIMINANT_SCALE, _RANDOM_SPREAD = 0.7, 1.0
_NO_VARIANCE = 1e-6  # As a share of the largest. Few inputs leave some axes empty.


def _start(lesson: Lesson, generator: np.random.Generator) -> Array:
    shape = (min(FREE_COORDINATES, len(lesson.inputs)), len(lesson.inputs))
    # Uniform draws with variance 1, which need no exp or log, and so are the same everywhere.
    noise = (generator.random(shape) - 0.5) * np.sqrt(12)
    noise *= _RANDOM_SPREAD / np.sqrt(lesson.inputs.var(axis=1).sum() + 1e-20)
    discriminants = _DISCRIMINANT_SCALE * lesson.discriminants[:_MOST_DISCRIMINANTS]
    return np.vstack([discriminants, noise]).astype(np.float32)


def _slopes(lesson: Lesson, directions: Array, batch: Ints, scratch: Array) -> Array:
    inputs = lesson.inputs_by_row[batch]
    points = multiply(directions, inputs.T)  # As [coordinate, row].
    pairs = multiply(points.T, points)
    relevance.pair_slopes(batch, lesson.labels[batch].astype(np.float32), scratch, pairs)
    pairs = pairs + pairs.T  # A distance belongs to both of its rows.
    by_point = points * pairs.sum(axis=0) - multiply(points, pairs)
    return multiply(by_point, inputs) / len(batch)


def _on_principal_axes(directions: Array, points: Array) -> Array:
    """The same Euclidean distances, from coordinates along which a search can skip more rows."""
    variances, axes = np.linalg.eigh(multiply(points, points.T).astype(np.float64))
    return multiply(axes.T[variances >= _NO_VARIANCE * variances.max()], directions)


def combined_scaling(lesson: Lesson, seed: int) -> Scaling:
    generator = np.random.default_rng(seed)
    directions = _start(lesson, generator)
    ascent = Ascent(rate=_RATE, steps=_STEPS, each_at_its_own_pace=False)
    scratch, decay = np.zeros((4, _BATCH), np.float32), _DECAY / lesson.minority_rows
    for batch in lesson.draw(generator, (_STEPS, _BATCH)):
        directions += ascent.step(_slopes(lesson, directions, batch, scratch) - decay * directions)
    points = multiply(directions, lesson.inputs)
    spreads = points.std(axis=1, keepdims=True)
    by_feature = (lesson.shares(directions) * spreads).sum(axis=0)
    return Scaling(
        paths=lesson.paths(_on_principal_axes(directions, points)),
        column_weights=by_feature / max(by_feature.sum(), 1e-30),
    )
