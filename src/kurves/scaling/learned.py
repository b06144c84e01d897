"""The learned scaling: each column's shapes and each class's discriminant, each with a weight.

The constants were chosen on half of the public suite; docs/performance.md says which.
"""

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels import relevance
from kurves.kernels.products import multiply
from kurves.kernels.simd import aligned
from kurves.scaling.ascent import Ascent
from kurves.scaling.lesson import Lesson
from kurves.scaling.transform import Scaling

_STEPS, _ANCHORS = 40, 128
# A quarter of the rows compete to be an anchor's neighbour. More rows show finer structure.
_FEWEST_REFERENCES, _MOST_REFERENCES = 256, 4096
_RATE = 0.2  # Of the log of a weight.
_ENOUGH_MINORITY_ROWS = 1000  # With fewer, steps are shorter; with more, the penalty is lighter.
_PENALTY = 0.002
_LEAST_PROMISE = 0.005  # As a share of the greatest, so that every coordinate gets a hearing.
_TYPICAL_DISTANCE = 6
_SHRINKAGE = 0.75  # A power below 1 pulls the weights together, which guards against their noise.
_NEGLIGIBLE = 0.05  # As a share of the largest weight. Such a coordinate is dropped.
_NO_SPREAD = 1e-6


def _starting_weights(promises: Floats) -> Floats:
    roots = np.sqrt(promises + _LEAST_PROMISE * promises.max() + 1e-9)
    return np.asarray(roots / roots.mean() * _TYPICAL_DISTANCE / len(roots) ** 0.75)


def _fit_weights(lesson: Lesson, points: Array, start: Floats, seed: int) -> Floats:
    """`points` is [studied row, coordinate]."""
    references = np.clip(len(points) // 4, _FEWEST_REFERENCES, _MOST_REFERENCES)
    references -= references % relevance.STRIDE
    draws = lesson.draw(np.random.default_rng(seed), (_STEPS, _ANCHORS + references))
    plenty = lesson.minority_rows / _ENOUGH_MINORITY_ROWS
    ascent = Ascent(rate=_RATE * np.sqrt(min(1, plenty)), steps=_STEPS, each_at_its_own_pace=True)
    weights, classes = start, lesson.labels.astype(np.float32)
    columns = aligned((len(weights), references))
    scratch = aligned((4, references))
    for drawn in draws:
        slopes = np.zeros(len(weights))
        relevance.weight_slopes(
            points=points,
            classes=classes,
            anchors=drawn[:_ANCHORS],
            references=drawn[_ANCHORS:],
            weights=weights.astype(np.float32),
            columns=columns,
            scratch=scratch,
            out=slopes,
        )
        slopes = slopes / _ANCHORS - _PENALTY / max(1, plenty)
        weights = weights * np.exp(2 * ascent.step(slopes * weights))
    return weights


def learned_scaling(lesson: Lesson, seed: int) -> Scaling:
    shapes = [(column, shape) for column in lesson.columns for shape in column.shapes]
    along = multiply(lesson.discriminants, lesson.inputs)
    spreads = along.std(axis=1)
    varies = spreads > _NO_SPREAD
    directions, spreads = lesson.discriminants[varies], spreads[varies]
    coordinates = [lesson.at_rows(column, [shape.values]) for column, shape in shapes]
    points = np.ascontiguousarray(np.vstack([*coordinates, along[varies] / spreads[:, None]]).T)

    start = _starting_weights(np.array([*(shape.promise for _, shape in shapes), *(2 * spreads)]))
    weights = _fit_weights(lesson, points, start, seed)
    is_kept = weights > _NEGLIGIBLE * min(weights.max(), start.max())
    of_shapes, of_directions = np.split(np.where(is_kept, weights**_SHRINKAGE, 0), [len(shapes)])

    pairs = list(zip(shapes, of_shapes, strict=True))
    kept = directions[of_directions > 0] * (of_directions / spreads)[of_directions > 0, None]
    by_feature = np.bincount([column.column for column, _ in shapes], of_shapes, lesson.width)
    by_feature += (lesson.shares(directions) * of_directions[:, None]).sum(axis=0)
    return Scaling(
        curves=tuple(
            column.curve(weight * shape.values) for (column, shape), weight in pairs if weight
        ),
        paths=lesson.paths(kept) if len(kept) else (),
        column_weights=by_feature / by_feature.sum(),
    )
