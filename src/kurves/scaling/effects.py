"""What one column, alone, says about a class: its log-odds in bins, shrunk where it is noise."""

import numpy as np

from kurves.arrays import Floats

_CELLS = 128  # Ordered bins are smoothed on a grid of this many.
_WIDTHS = (0.2, 0.04, 0.008)  # Of the windows, as shares of the column.
_OFFSETS = np.subtract.outer(*[np.linspace(0, 1, _CELLS)] * 2)
# Four sums are smoothed. The last is a variance, which takes the window's square.
_POWERS = np.array([1, 1, 1, 2])[:, None, None]
_WINDOWS = [np.exp(-0.5 * (_OFFSETS / width) ** 2) ** _POWERS for width in _WIDTHS]
_PRIOR_ROWS = 5.0  # Added to each bin, at the share that was expected there.
_NOISE_OVERALL, _NOISE_IN_ONE_BIN = 1.5, 9.0  # Squared z-scores that chance alone can give.


def _log_odds(share: Floats) -> Floats:
    share = np.minimum(np.maximum(share, 1e-4), 1 - 1e-4)
    return np.asarray(np.log(share / (1 - share)))


def class_effect(rows: Floats, hits: Floats, positions: Floats | None) -> Floats:
    """The log-odds in each bin, less the overall ones.

    `positions` places the bins of an ordered column between 0 and 1; one more bin holds the gaps.
    The fit goes from wide windows to single bins, each explaining what the last one left.
    """
    base = hits.sum() / rows.sum()
    overall, prior = np.log(base / (1 - base)), _PRIOR_ROWS / np.sqrt(4 * base * (1 - base))
    effect = np.zeros(len(rows))
    if positions is not None:
        cells = (
            np.rint(positions * (_CELLS - 1)).astype(int) + _CELLS * np.arange(4)[:, None]
        ).ravel()
    for window in [None] if positions is None else [*_WINDOWS, None]:
        chance = 1 / (1 + np.exp(-overall - effect))
        sums = np.array([rows, hits, rows * chance, rows * chance * (1 - chance)])
        if window is not None:
            by_cell = np.bincount(cells, sums[:, :-1].ravel(), 4 * _CELLS).reshape(4, -1)
            # einsum, unlike BLAS, sums in an order that no thread count changes.
            sums[:, :-1] = np.einsum("sij,sj->si", window, by_cell).take(cells).reshape(4, -1)
        near, found, expected, variance = sums + 1e-9
        surprise = (found - expected) ** 2 / variance + 1e-9
        trust = np.maximum(
            max(0, 1 - _NOISE_OVERALL / surprise[rows > 0].mean()), 1 - _NOISE_IN_ONE_BIN / surprise
        )
        share = expected / near
        effect += trust * (
            _log_odds(share + (found - expected) / (near + prior)) - _log_odds(share)
        )
    return effect
