"""Stratified bootstrap draws of AUC and AP from one ranking."""

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels.jit import helper, kernel
from kurves.kernels.repeats import GOLDEN_STEP, scramble

_TINY = 1e-300  # Keeps 0 / 0 away where a draw has flagged no row yet.


@helper
def _draw(cells: Array, state: np.uint64, counts: Array) -> np.uint64:
    """Add one to the cell of each of len(cells) rows drawn with replacement.

    Each random word draws two rows, one with each half_word. Returns the generator's new state.
    """
    size, half_word = np.uint64(len(cells)), np.uint64(32)
    for i in range(0, len(cells), 2):
        state += GOLDEN_STEP
        word = scramble(state)
        counts[cells[((word >> half_word) * size) >> half_word]] += 1
        counts[cells[((word & np.uint64(0xFFFFFFFF)) * size) >> half_word]] += i + 1 < len(cells)
    return state


@kernel
def resample(positives: Array, negatives: Array, seeds: Array, counts: Array, out: Floats) -> None:
    """Write AUC and AP for each seed.

    Each distinct positive score, from the top, has three cells: the negatives just above it,
    the negatives tied with it, and its positives. One last cell holds the negatives below all.

    Parameters
    ----------
    positives : uint16 or uint32 (n_positives,)
        The cell of each positive row.
    negatives : uint16 or uint32 (n_negatives,)
        The cell of each negative row.
    seeds : uint64 (n_draws,)
        The generator's first state in each draw.
    counts : int32 (3 * n_distinct_positive_scores + 1,)
        Scratch: the rows drawn from each cell.
    out : float64 (n_draws, 2)
        Output: AUC, then AP.
    """
    for draw in range(len(seeds)):
        for cell in range(len(counts)):
            counts[cell] = 0
        state = _draw(positives, seeds[draw], counts)
        _draw(negatives, state, counts)
        tp = fp = wrong_pairs = 0
        precisions = 0.0
        for level in range(len(counts) // 3):
            above, tied, hits = counts[3 * level], counts[3 * level + 1], counts[3 * level + 2]
            tp, fp = tp + hits, fp + above + tied
            wrong_pairs += hits * (2 * fp - tied)
            precisions += hits * tp / (tp + fp + _TINY)
        out[draw, 0] = 1.0 - wrong_pairs / (2.0 * len(positives) * len(negatives))
        out[draw, 1] = precisions / len(positives)
