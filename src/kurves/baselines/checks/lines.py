"""Whether points lie on straight lines between their neighbours, to within rounding.

Coordinates are in steps of each column's rounding, so one tolerance serves every column.
"""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints, Mask

_TOLERANCE = 1.1  # Rounding three points moves one at most a step from the others' line.
_DECOY_STEPS = 4  # Clear of that tolerance, yet among the same neighbours.
# Both are in nats, and were chosen on the public tables, as they are and oversampled.
_COST_OF_A_MISS = 4.0
_ENOUGH_SURPRISE = 5.0


@dataclass(frozen=True)
class Lines:
    """For each place, the best line through two of its neighbours."""

    directions: Floats
    columns_missed: Ints
    is_on_it: Mask


def nearest(points: Floats, probes: Ints, count: int) -> Ints:
    """As [probe, neighbour], in no order. The probe itself is among them."""
    distances = -2 * points[probes] @ points.T
    distances += (points**2).sum(axis=1)
    count = min(count, len(points) - 1)
    return np.argpartition(distances, count, axis=1)[:, : count + 1]


def _straightest_pair(offsets: Floats) -> tuple[Floats, Floats]:
    """Of offsets [place, neighbour, column], the two that best run opposite ways from the place."""
    products = offsets @ offsets.swapaxes(1, 2)
    squares = products.diagonal(axis1=1, axis2=2)
    first, second = squares[:, :, None], squares[:, None, :]
    squared_length = np.maximum(first + second - 2 * products, 1)
    squared_miss = np.maximum(first * second - products**2, 0) / squared_length
    # The nearer end counts, as a near copy of a point is close to every line from that point.
    straightness = (products < 0) * np.minimum(first, second) / (squared_miss + 1)
    best = straightness.reshape(len(offsets), -1).argmax(axis=1)
    starts, ends = np.divmod(best, offsets.shape[1])
    each = np.arange(len(offsets))
    return offsets[each, starts], offsets[each, ends]


def _chance_of_fitting(points: Floats, places: Floats, room: Floats) -> Floats:
    """As [place, column]: the chance that any value within `room` of the place's would fit too."""
    chances = _TOLERANCE / (room + _TOLERANCE)
    for column, cells in enumerate(points.T):
        ordered, values = np.sort(cells), places[:, column]
        fitting, around = (
            np.searchsorted(ordered, values + reach) - np.searchsorted(ordered, values - reach)
            for reach in (_TOLERANCE, room[:, column] + _TOLERANCE)
        )
        # A common value, such as a point of a grid, fits more often than its width says.
        chances[:, column] = np.maximum(chances[:, column], (fitting - 1) / around.clip(1))
    return chances


def best_lines(points: Floats, neighbors: Ints, places: Floats) -> Lines:
    """A place is on its line if it fits more closely, in more columns, than luck would give."""
    start, end = _straightest_pair(points[neighbors] - places[:, None])
    directions = end - start
    along = -(start * directions).sum(axis=1) / (directions**2).sum(axis=1).clip(1)
    fits = np.abs(start + along[:, None] * directions) <= _TOLERANCE
    room = np.minimum(np.abs(start), np.abs(end)) * (start * end < 0)
    surprise = -np.log(_chance_of_fitting(points, places, room)) * fits
    missed = (~fits).sum(axis=1)
    # Any one column can be made to fit, by the choice of the point along the line.
    total = surprise.sum(axis=1) - surprise.max(axis=1) - _COST_OF_A_MISS * missed
    return Lines(directions=directions, columns_missed=missed, is_on_it=total >= _ENOUGH_SURPRISE)


def lucky_decoys(points: Floats, neighbors: Ints, places: Floats, lines: Lines) -> Mask:
    """Move each place just off its line: does luck alone put it on another that is as good?"""
    first, second = np.argsort(points.std(axis=0))[-2:]
    angles = np.arctan2(lines.directions[:, second], lines.directions[:, first])
    decoys = places.copy()
    decoys[:, first] -= _DECOY_STEPS * np.sin(angles)
    decoys[:, second] += _DECOY_STEPS * np.cos(angles)
    found = best_lines(points, neighbors, decoys)
    return found.is_on_it & (found.columns_missed <= lines.columns_missed)
