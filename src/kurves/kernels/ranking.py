"""Loops over scores that are split by class and sorted upwards.

Scores and weights are float64. Where `weights` is empty, every row weighs 1. Likewise
`positives_above[i]` is the weight of positives[i:], with one last entry of 0, or else is empty;
and so is `negatives_above`.
"""

import math

import numpy as np

from kurves.arrays import Array, Floats, Mask
from kurves.kernels.exact import sort_pairs
from kurves.kernels.jit import helper, kernel
from kurves.kernels.repeats import GOLDEN_STEP
from kurves.kernels.simd import float_bits
from kurves.kernels.sparse import Compressed

_ONE = np.uint64(1)
_TALLY_BITS = 13
TALLY_SLOTS = 1 << _TALLY_BITS
MOST_TALLIED = TALLY_SLOTS // 8  # A hash table this empty seldom collides.
_MOVES_PER_VALUE = 4  # Past this, an insertion sort is given up for a full sort.
_LOOK_AHEAD = 8  # Counting this many negatives at once spares most branches.


@kernel
def split(truth: Mask, scores: Floats, positives: Floats, negatives: Floats) -> None:
    """Copy each score to the array of its class, without a branch on the class.

    Parameters
    ----------
    truth : bool (n_rows,)
        Whether each row is positive.
    scores : float64 (n_rows,)
        Each row's score.
    positives, negatives : float64 (n_positives,), (n_negatives,)
        Output, of exactly the classes' sizes.
    """
    hits = misses = row = 0
    while hits < len(positives) and misses < len(negatives):
        positives[np.uint64(hits)] = negatives[np.uint64(misses)] = scores[np.uint64(row)]
        hits += truth[np.uint64(row)]
        row += 1
        misses = row - hits
    rest, start = (positives, hits) if hits < len(positives) else (negatives, misses)
    for i in range(len(scores) - row):
        rest[start + i] = scores[row + i]


@kernel
def tag(scores: Floats, low_bits: int, tagged: Array) -> None:
    """Put each score's position in its last bits, so that a plain sort carries it along.

    Parameters
    ----------
    scores : float64 (n_rows,)
        The scores to sort.
    low_bits : int
        A mask of enough last bits to hold any position.
    tagged : uint64 (n_rows,)
        Output: the bits of the tagged scores.
    """
    for i in range(len(scores)):
        tagged[i] = (float_bits(scores[i]) & ~np.uint64(low_bits)) | np.uint64(i)


@kernel
def untag(
    values: Floats, low_bits: int, scores: Floats, weights: Floats, sorted_weights: Floats
) -> None:
    """Replace tagged values with their scores, and fetch their weights.

    Parameters
    ----------
    values : float64 (n_values,)
        Some of the tagged scores, sorted. Changed in place.
    low_bits : int
        The mask that `tag` used.
    scores, weights : float64 (n_rows,)
        Every row's score and weight, in the order that `tag` saw.
    sorted_weights : float64 (n_values,)
        Output: the weight of each value.
    """
    for i in range(len(values)):
        row = float_bits(values[i]) & np.uint64(low_bits)
        values[i], sorted_weights[i] = scores[row], weights[row]


@kernel
def mend_order(values: Floats, weights: Floats) -> bool:
    """Insertion sort, for values that differed only in their last bits. False if it grows slow.

    Parameters
    ----------
    values, weights : float64 (n_rows,)
        Nearly sorted scores, and their weights. Both are reordered in place.
    """
    budget = _MOVES_PER_VALUE * len(values)
    for i in range(1, len(values)):
        place = np.uint64(i)
        while place and values[place - _ONE] > values[place]:
            values[place - _ONE], values[place] = values[place], values[place - _ONE]
            weights[place - _ONE], weights[place] = weights[place], weights[place - _ONE]
            place, budget = place - _ONE, budget - 1
        if budget < 0:
            return False
    return True


@kernel
def tally(truth: Mask, scores: Floats, weights: Floats, values: Floats, mass: Floats) -> bool:
    """Sum weights by score and class. False if there is a NaN, or too many distinct scores.

    Parameters
    ----------
    truth : bool (n_rows,)
        Whether each row is positive.
    scores, weights : float64 (n_rows,)
        Each row's score and weight.
    values : float64 (TALLY_SLOTS,)
        Output: a hash table of the distinct scores. It starts as NaN, which marks a free slot.
    mass : float64 (TALLY_SLOTS, 2)
        Output, starting as zeros: the weight of each slot's negatives, then of its positives.
    """
    distinct = 0
    for i in range(len(scores)):
        score = scores[i]
        slot = (float_bits(score) * GOLDEN_STEP) >> np.uint64(64 - _TALLY_BITS)
        while values[slot] != score:
            if values[slot] != values[slot]:  # NaN: the slot is free.
                distinct += 1
                if distinct > MOST_TALLIED or score != score:
                    return False
                values[slot] = score
            else:
                slot = (slot + np.uint64(1)) & np.uint64(TALLY_SLOTS - 1)
        mass[slot, np.uint64(truth[i])] += weights[i] if len(weights) else 1.0
    return True


@helper
def _weight_from(above: Floats, size: int, start: int) -> float:
    return above[np.uint64(start)] if len(above) else float(size - start)


@helper
def _auc_and_ap(
    positives: Floats,
    positives_above: Floats,
    negatives: Floats,
    negatives_above: Floats,
    skew: float,
) -> tuple[float, float]:
    positive_count, negative_count = len(positives), len(negatives)
    wrong_pairs = shortfall = 0.0
    i = j = 0
    while i < positive_count:
        value, tp = positives[np.uint64(i)], _weight_from(positives_above, positive_count, i)
        i += 1
        while i < positive_count and positives[np.uint64(i)] == value:
            i += 1
        lower = _LOOK_AHEAD
        while lower == _LOOK_AHEAD and j + _LOOK_AHEAD <= negative_count:
            lower = 0
            for ahead in range(_LOOK_AHEAD):
                lower += negatives[np.uint64(j + ahead)] < value
            j += lower
        while j < negative_count and negatives[np.uint64(j)] < value:
            j += 1
        fp = _weight_from(negatives_above, negative_count, j)
        while j < negative_count and negatives[np.uint64(j)] == value:
            j += 1
        gained = tp - _weight_from(positives_above, positive_count, i)
        wrong_pairs += gained * (fp + _weight_from(negatives_above, negative_count, j))
        shortfall += gained * (skew * fp / (tp + skew * fp))
    positive_weight = _weight_from(positives_above, positive_count, 0)
    pairs = positive_weight * _weight_from(negatives_above, negative_count, 0)
    if pairs == 0.0:
        return math.nan, math.nan
    return (2.0 * pairs - wrong_pairs) / (2.0 * pairs), (
        positive_weight - shortfall
    ) / positive_weight


@kernel
def areas(
    positives: Floats,
    positives_above: Floats,
    negatives: Floats,
    negatives_above: Floats,
    skew: float,
    aucs: Floats,
    aps: Floats,
) -> None:
    """AUC and AP of each of several rankings. Both are NaN if a class has no weight.

    Parameters
    ----------
    positives, negatives : float64 (n_rankings, n_positives), (n_rankings, n_negatives)
        Each class's scores, sorted upwards in each ranking.
    positives_above, negatives_above : float64 (n_positives + 1,), (n_negatives + 1,)
        The weight from each position upwards, or empty.
    skew : float
        In precision, a negative counts this many times.
    aucs, aps : float64 (n_rankings,)
        Output.
    """
    for row in range(len(aucs)):
        aucs[row], aps[row] = _auc_and_ap(
            positives[row], positives_above, negatives[row], negatives_above, skew
        )


@helper
def _side(
    columns: Compressed,
    column: int,
    labels: Array,
    are_members: bool,
    size: int,
    values: Floats,
    above: Floats,
    spare: Array,
) -> int:
    """Sort one side's scores, with one 0 for all its rows that have none. Returns their number."""
    count = 0
    for entry in range(columns.starts[column], columns.starts[column + 1]):
        values[count] = columns.values[entry]
        count += (labels[columns.places[entry]] == column) == are_members
    if count < size:
        values[count] = 0.0
        count += 1
    sort_pairs(values, spare, count, count)
    for place in range(count + 1):
        above[place] = count - place
    above[0] = size
    return count


@kernel
def areas_of_columns(
    columns: Compressed,
    labels: Array,
    sizes: Array,
    sides: Floats,
    above: Floats,
    spare: Array,
    aucs: Floats,
    aps: Floats,
) -> None:
    """AUC and AP of each class against the rest, from sparse scores.

    Parameters
    ----------
    columns
        A line for each class, with the rows that score above 0 for it.
    labels : int32 (n_rows,)
        Each row's class.
    sizes : int64 (n_classes,)
        The rows of each class.
    sides, above, spare : float64 (2, n_rows + 1), float64 (2, n_rows + 2), int32 (n_rows + 1,)
        Scratch.
    aucs, aps : float64 (n_classes,)
        Output.
    """
    for label in range(len(aucs)):
        size, others = sizes[label], len(labels) - sizes[label]
        hits = _side(columns, label, labels, True, size, sides[0], above[0], spare)
        misses = _side(columns, label, labels, False, others, sides[1], above[1], spare)
        aucs[label], aps[label] = _auc_and_ap(
            sides[0][:hits], above[0][: hits + 1], sides[1][:misses], above[1][: misses + 1], 1.0
        )


@kernel
def merge(
    positives: Floats,
    positives_above: Floats,
    negatives: Floats,
    negatives_above: Floats,
    starts: Array,
    ends: Array,
    thresholds: Floats,
    tp: Floats,
    fp: Floats,
) -> int:
    """List the distinct scores of a range of both classes, downwards. Returns their number.

    Parameters
    ----------
    positives, negatives : float64 (n_positives,), (n_negatives,)
        Each class's scores, sorted upwards.
    positives_above, negatives_above : float64 (n_positives + 1,), (n_negatives + 1,)
        The weight from each position upwards, or empty.
    starts, ends : int (2,)
        The range to list: in the positives, then in the negatives.
    thresholds, tp, fp : float64 (the rows in both ranges,)
        Output: each score, and the weight of the positives and negatives at or above it.
    """
    i, j = ends[0], ends[1]
    count, previous = -1, math.inf
    while i > starts[0] or j > starts[1]:
        hit = positives[np.uint64(i - 1)] if i > starts[0] else -math.inf
        miss = negatives[np.uint64(j - 1)] if j > starts[1] else -math.inf
        value = hit if hit > miss else miss
        i -= hit >= miss
        j -= miss >= hit
        count += value != previous
        thresholds[np.uint64(count)] = previous = value
        tp[np.uint64(count)] = _weight_from(positives_above, len(positives), i)
        fp[np.uint64(count)] = _weight_from(negatives_above, len(negatives), j)
    return count + 1


@kernel
def upper_hull(fp: Floats, tp: Floats, corners: Array) -> int:
    """List the corners of the upper convex hull. Returns their number.

    Parameters
    ----------
    fp, tp : float64 (n_points,)
        Points that rise to the right.
    corners : int (n_points,)
        Output: the positions of the points that are corners.
    """
    count = 0
    for i in range(len(fp)):
        while count > 1:
            previous, last = np.uint64(corners[count - 2]), np.uint64(corners[count - 1])
            # Both slopes are multiplied by both runs, which may be 0.
            slope_in = (tp[last] - tp[previous]) * (fp[i] - fp[last])
            slope_out = (tp[i] - tp[last]) * (fp[last] - fp[previous])
            if slope_in > slope_out:
                break
            count -= 1
        corners[count] = i
        count += 1
    return count
