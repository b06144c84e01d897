"""The stratified bootstrap of AUC and AP."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kurves import threads
from kurves.arrays import Floats, Ints, Label, Mask
from kurves.errors import InputError
from kurves.kernels.bootstrap import resample
from kurves.metrics.inputs import binary_truth, check_finite, vector
from kurves.metrics.ranking import Area

# Each distinct positive score has cells for the negatives just above it, for the negatives tied
# with it, and for its positives, in this order. One last cell has the negatives below them all.
_CELLS_FOR_A_SCORE = 3
_CELL_OF_POSITIVES = 2
_DRAWN_ROWS_IN_A_TASK = 1 << 21  # Less work than this stays on one thread.


class Draws(NamedTuple):
    """The two areas of each resample."""

    auc: Floats
    ap: Floats


def _cells(truth: Mask, scores: Floats) -> tuple[Ints, Ints, int]:
    """The cell of each positive and of each negative, and the number of cells."""
    # Negated, so that the highest score comes first.
    levels, level_of_positive = np.unique(-scores[truth], return_inverse=True)
    negatives = -scores[~truth]
    levels_above = np.searchsorted(levels, negatives)
    is_tied = levels[np.minimum(levels_above, len(levels) - 1)] == negatives
    cells = _CELLS_FOR_A_SCORE * len(levels) + 1
    dtype = np.uint16 if cells <= 2**16 else np.uint32  # Small numbers stay in the cache.
    return (
        (_CELLS_FOR_A_SCORE * level_of_positive + _CELL_OF_POSITIVES).astype(dtype),
        (_CELLS_FOR_A_SCORE * levels_above + is_tied).astype(dtype),
        cells,
    )


def bootstrap(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    draws: int = 1000,
    seed: int = 42,
    pos_label: Label | None = None,
) -> Draws:
    """AUC and AP of `draws` resamples, each with as many positives and negatives as the data.

    The same labels and seed draw the same rows, so two models' draws can be subtracted.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels, of two classes.
    y_score : array-like of shape (rows,)
        Finite scores, higher for rows that are more likely positive.
    draws : int, default 1000
        The number of resamples.
    seed : int, default 42
        Fixes the resamples, whatever the number of threads.
    pos_label : str, int, float or bool, optional
        The positive label. It can be left out for pairs such as 0/1, -1/1 and no/yes.

    Returns
    -------
    Draws
        A named pair of arrays, `auc` and `ap`, with a value for each resample.

    Examples
    --------
    >>> import numpy as np
    >>> from kurves.metrics import bootstrap
    >>> y = np.arange(100) % 2
    >>> scores = np.arange(100) + 30 * y
    >>> drawn = bootstrap(y, scores)
    >>> drawn.auc.shape
    (1000,)
    >>> np.quantile(drawn.auc, [0.025, 0.975]).round(2).tolist()
    [0.66, 0.85]
    """
    truth = binary_truth(vector(y_true, "y_true"), pos_label)
    scores = vector(y_score, "y_score", len(truth)).astype(np.float64)
    check_finite(scores, "score")
    if truth.all() or not truth.any():
        raise InputError("Only one class is present in y_true. The bootstrap needs both.")
    positives, negatives, cells = _cells(truth, scores)
    seeds = np.random.SeedSequence(seed).generate_state(draws, np.uint64)
    areas = np.empty((draws, len(Area)))

    def run(part: slice) -> None:
        counts = np.empty(cells, np.int32)
        resample(positives, negatives, seeds[part], counts, areas[part])

    threads.run(run, threads.spans(draws, _DRAWN_ROWS_IN_A_TASK // len(truth) + 1))
    return Draws(auc=areas[:, Area.AUC], ap=areas[:, Area.AP])
