"""The tuning scores of some settings, and the choice among them."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from kurves.arrays import Floats
from kurves.estimators.goals import Goal
from kurves.estimators.grid import PLAIN, Setting
from kurves.metrics.ranking import ratio

_EQUAL = 1e-12
# In binomial standard errors. Settings are judged on the same rows, so their gaps vary far less.
_CLEAR_LOSS = 0.5


def _mean_of_known(values: Floats, axis: int) -> Floats:
    return np.asarray(ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis)))


def _distance_from_plain(setting: Setting) -> tuple[int, int]:
    differences = sum(ours != plain for ours, plain in zip(setting, PLAIN, strict=True))
    return abs(setting.k - PLAIN.k), differences


@dataclass(frozen=True)
class Sweep:
    """`by_class` is [split, judged class, setting, goal], and NaN where a split lacks the class.

    Splits whose scores were pooled count as one.
    """

    settings: list[Setting]
    by_class: Floats

    @property
    def by_split(self) -> Floats:
        """As [split, setting, goal], for the splits that hold two classes."""
        scores = _mean_of_known(self.by_class, axis=1)
        return np.asarray(scores[~np.isnan(scores[:, :, Goal.AUC]).all(axis=1)])

    @property
    def means(self) -> Floats:
        """As [setting, goal]. Over the splits and then the classes, so a rare class counts in full."""
        return _mean_of_known(_mean_of_known(self.by_class, axis=0), axis=0)

    @property
    def stds(self) -> Floats:
        return self.by_split.std(axis=0) if self.is_judged else self.means

    @property
    def is_judged(self) -> bool:
        """False if all the scored rows are of one class."""
        return not np.isnan(self.means).any()

    def contenders(self, goal: Goal, minority_rows: int) -> list[Setting]:
        """Those that have not clearly lost, on rows of which this many are outside the largest class."""
        if not self.is_judged:
            return self.settings
        scores = self.means[:, goal]
        middles = (scores + scores.max()) / 2
        errors = np.sqrt((middles * (1 - middles)).clip(0) / max(1, minority_rows))
        return list(compress(self.settings, scores >= scores.max() - _CLEAR_LOSS * errors - _EQUAL))

    def best(self, goal: Goal) -> Setting:
        """Equal scores go to the larger k, then to the earlier setting.

        With no scores to go by, it is the setting most like the plain recipe.
        """
        if not self.is_judged:
            return min(self.settings, key=_distance_from_plain)
        scores = self.means[:, goal]
        leaders = [self.settings[i] for i in np.flatnonzero(scores >= scores.max() - _EQUAL)]
        return max(leaders, key=lambda setting: setting.k)
