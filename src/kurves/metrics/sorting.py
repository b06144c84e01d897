"""Split scores by class and sort them, by the quickest route that suits them."""

import math
from typing import NamedTuple

import numpy as np

from kurves import threads
from kurves.arrays import Floats, Ints, Mask
from kurves.kernels import ranking as kernels

UNIT_WEIGHTS = np.empty(0)  # Kernels take an array, so an empty one says that each row counts 1.
CHUNK = 1 << 18  # Rows in one task of a thread: 2 MB of scores.
_SPLIT_CHUNK = 4 * CHUNK
_TALLY_CHUNK = 2 * CHUNK  # Changing it changes the order of sums, and so their last bits.
# Tallying pays only where scores repeat, so the first rows are probed for that.
_FEWEST_ROWS_TO_TALLY = 4 * kernels.MOST_TALLIED
_PROBED_ROWS = 2 * kernels.MOST_TALLIED
_MOST_IMBALANCE = 1.15  # A part this much over one thread's share is not worth another partition.


class Side(NamedTuple):
    """One class's scores, upwards. `above[i]` is the weight of values[i:], or empty for 1 each."""

    values: Floats
    above: Floats = UNIT_WEIGHTS

    def weight_from(self, start: Ints | int) -> Floats:
        """The weight of values[start:], in the shape of `start`."""
        if len(self.above):
            return self.above[start]
        return len(self.values) - np.asarray(start, np.float64)

    def flagged(self, thresholds: Floats | float) -> Floats:
        """The weight of the scores at or above each threshold."""
        return self.weight_from(np.searchsorted(self.values, np.asarray(thresholds)))


def sides(truth: Mask, scores: Floats, weights: Floats | None) -> tuple[Side, Side]:
    """The positives and the negatives. Rows of weight 0 are left out."""
    if len(scores) > _FEWEST_ROWS_TO_TALLY:
        tallied = _tallied(truth, scores, weights)
        if tallied is not None:
            return tallied
    if weights is not None:
        return _weighted(truth, scores, weights)
    positives, negatives = _split(truth, scores)
    _sort_in_place([positives, negatives])
    return Side(positives), Side(negatives)


def _split(truth: Mask, values: Floats) -> tuple[Floats, Floats]:
    """`values[truth]` and `values[~truth]`, on all threads."""
    parts = threads.spans(len(values), _SPLIT_CHUNK)
    positives_before = [0]
    for part in parts:
        positives_before.append(positives_before[-1] + int(np.count_nonzero(truth[part])))
    positives = np.empty(positives_before[-1])
    negatives = np.empty(len(values) - len(positives))

    def split_part(i: int) -> None:
        part, start, stop = parts[i], positives_before[i], positives_before[i + 1]
        into_negatives = negatives[part.start - start : part.stop - stop]
        kernels.split(truth[part], values[part], positives[start:stop], into_negatives)

    threads.run(split_part, range(len(parts)))
    return positives, negatives


def _sort_in_place(parts: list[Floats]) -> None:
    """Large parts are first partitioned, so that each thread has about as much to sort."""
    total = sum(map(len, parts))
    if total < CHUNK:
        for part in parts:
            part.sort()
        return
    share = math.ceil(total / threads.count())
    while True:
        parts.sort(key=len, reverse=True)
        largest = parts[0]
        if len(largest) <= _MOST_IMBALANCE * share:
            break
        largest.partition(share)
        parts[:1] = largest[:share], largest[share:]
    threads.run(np.ndarray.sort, parts)


def _weighted(truth: Mask, scores: Floats, weights: Floats) -> tuple[Side, Side]:
    """Sorting plain numbers is several times faster than an argsort, so positions ride inside."""
    if not weights.all():
        counted = weights > 0
        truth, scores, weights = truth[counted], scores[counted], weights[counted]
    low_bits = (1 << len(scores).bit_length()) - 1  # Enough of them to hold any position.
    tagged = np.empty(len(scores))
    kernels.tag(scores, low_bits, tagged.view(np.uint64))
    positives, negatives = _split(truth, tagged)
    _sort_in_place([positives, negatives])

    def side(values: Floats) -> Side:
        above = np.empty(len(values) + 1)
        above[-1] = 0
        row_weights = above[:-1]  # Summed in place below.
        threads.run(
            lambda part: kernels.untag(values[part], low_bits, scores, weights, row_weights[part]),
            threads.spans(len(values), CHUNK),
        )
        if not kernels.mend_order(values, row_weights):
            order = values.argsort()
            values[:], row_weights[:] = values[order], row_weights[order]
        np.cumsum(row_weights[::-1], out=row_weights[::-1])
        return Side(values, above)

    return side(positives), side(negatives)


def _tallied(truth: Mask, scores: Floats, weights: Floats | None) -> tuple[Side, Side] | None:
    """Tally scores that take few values, in chunks fixed in size so that sums repeat to the bit."""

    def tally(part: slice) -> Floats | None:
        """For each distinct score: the score, its negatives' weight and its positives'."""
        values = np.full(kernels.TALLY_SLOTS, np.nan)
        mass = np.zeros((kernels.TALLY_SLOTS, 2))
        part_weights = UNIT_WEIGHTS if weights is None else weights[part]
        if not kernels.tally(truth[part], scores[part], part_weights, values, mass):
            return None
        used = np.isfinite(values)
        return None if np.isinf(values).any() else np.column_stack([values[used], mass[used]])

    if len(np.unique(scores[:_PROBED_ROWS])) > kernels.MOST_TALLIED:
        return None
    tallies = threads.run(tally, threads.spans(len(scores), _TALLY_CHUNK))
    if any(found is None for found in tallies):
        return None
    counted = np.concatenate([found for found in tallies if found is not None])
    values, mass = counted[:, 0].repeat(2), counted[:, 1:].ravel()
    return _weighted(np.tile([False, True], len(counted)), values, mass)
