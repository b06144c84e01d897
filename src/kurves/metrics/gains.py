"""How many of the positives the highest scores hold."""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats
from kurves.metrics.ranking import Counts

_TENTHS = np.arange(11) / 10


@dataclass(frozen=True, kw_only=True)
class Decile:
    """A tenth of the rows, from the highest scores. `gain` includes the tenths above it."""

    decile: int
    precision: float
    lift: float
    gain: float
    cumulative_lift: float


def gains(counts: Counts, shares: Floats) -> Floats:
    """The share of the positives within each share of the rows. Tied rows count evenly."""
    counts = counts.from_nothing()
    return np.interp(shares, counts.flagged / counts.total, counts.recall)


def deciles(counts: Counts) -> list[Decile]:
    found = gains(counts, _TENTHS)
    lifts = np.diff(found) / np.diff(_TENTHS)
    return [
        Decile(
            decile=place,
            precision=float(lift * counts.positives / counts.total),
            lift=float(lift),
            gain=float(found[place]),
            cumulative_lift=float(found[place] / _TENTHS[place]),
        )
        for place, lift in enumerate(lifts, 1)
    ]
