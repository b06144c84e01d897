"""One ranking of the scores, and the questions that can be put to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from kurves.arrays import Array, Floats, Mask
from kurves.kernels import ranking as kernels
from kurves.matrices import native
from kurves.metrics.inputs import check_finite
from kurves.metrics.sorting import UNIT_WEIGHTS, sides

BLOCK = 1 << 19  # Scores of each class in one piece of a long curve.
MOST_THRESHOLDS = 100_000  # Rows in a table of thresholds.
_FLOAT32_ROUNDING = 1e-6  # A sum of shares can end just above 1.

# One number, or an array with one for each threshold. Counts' arithmetic is the same for both,
# which NumPy's types cannot say.
Values = Any


class Area(IntEnum):
    """The two areas. Wherever an array or a list holds both, this is their order."""

    AUC = 0
    AP = 1

    @property
    def key(self) -> str:
        """The name in options, messages and result.json."""
        return self.name.lower()


@dataclass(frozen=True)
class Counts:
    """The confusion matrix at each of some thresholds, or at one.

    In precision, F1, accuracy and cost a negative counts `skew` times, to match another prevalence.
    """

    thresholds: Values
    tp: Values
    fp: Values
    positives: float
    negatives: float
    skew: float = 1.0

    def __len__(self) -> int:
        return len(self.thresholds)

    def __getitem__(self, rows: Array | slice | int) -> "Counts":
        return self._with(self.thresholds[rows], self.tp[rows], self.fp[rows])

    def _with(self, thresholds: Values, tp: Values, fp: Values) -> "Counts":
        return Counts(thresholds, tp, fp, self.positives, self.negatives, self.skew)

    @staticmethod
    def join(parts: list["Counts"]) -> "Counts":
        columns = zip(*((part.thresholds, part.tp, part.fp) for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else parts[0]._with(*map(np.hstack, columns))

    def from_nothing(self) -> "Counts":
        """With a first row that flags nothing."""
        return Counts.join([self._with(np.inf, 0.0, 0.0), self])

    @property
    def fn(self) -> Values:
        return self.positives - self.tp

    @property
    def tn(self) -> Values:
        return self.negatives - self.fp

    @property
    def total(self) -> float:
        return self.positives + self.skew * self.negatives

    @property
    def recall(self) -> Values:
        return ratio(self.tp, self.positives)

    @property
    def fpr(self) -> Values:
        return ratio(self.fp, self.negatives)

    @property
    def specificity(self) -> Values:
        return ratio(self.tn, self.negatives)

    @property
    def flagged(self) -> Values:
        return self.tp + self.skew * self.fp

    @property
    def precision(self) -> Values:
        return ratio(self.tp, self.flagged)

    @property
    def f1(self) -> Values:
        return ratio(2 * self.tp, self.flagged + self.positives)

    def cost(self, per_fp: float, per_fn: float | Floats) -> Values:
        """The mean cost of a row."""
        return ratio(per_fp * self.skew * self.fp + per_fn * self.fn, self.total)


def ratio(top: Values, bottom: Values) -> Values:
    """A quotient that is NaN, quietly, for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(top, bottom)


def are_probabilities(lowest: float, highest: float) -> bool:
    return bool(lowest >= -_FLOAT32_ROUNDING and highest <= 1 + _FLOAT32_ROUNDING)


def skew_for(prevalence: float | None, positives: float, negatives: float) -> float:
    if prevalence is None or not (positives and negatives):
        return 1.0
    return positives / negatives * (1 - prevalence) / prevalence


def areas_of_many(truth: Mask, scores: Floats) -> Floats:
    """AUC and AP, as [model, area], of many models' scores [model, row] for the same rows."""
    positives, negatives = scores.compress(truth, axis=1), scores.compress(~truth, axis=1)
    positives.sort()
    negatives.sort()
    areas = np.empty((len(Area), len(scores)))
    kernels.areas(
        positives, UNIT_WEIGHTS, negatives, UNIT_WEIGHTS, 1.0, areas[Area.AUC], areas[Area.AP]
    )
    return areas.T


class Ranking:
    """Scores sorted once by class. A row is flagged when its score is at or above a threshold.

    It stores 8 bytes a row; whatever needs every threshold streams through `blocks`.
    """

    def __init__(
        self,
        truth: Mask,
        scores: Array,
        weights: Floats | None = None,
        prevalence: float | None = None,
    ) -> None:
        scores = native(scores, np.float64)
        if weights is not None:  # Sorting with weights would hide a NaN.
            check_finite(scores, "score")
        self.hits, self.misses = sides(native(truth, np.bool_), scores, weights)
        filled = [side.values for side in (self.hits, self.misses) if len(side.values)]
        ends = [values[end] for values in filled for end in (0, -1)]  # A NaN sorts to an end.
        if not all(map(math.isfinite, ends)):
            check_finite(scores, "score")
        self.lowest, self.highest = float(min(ends, default=0)), float(max(ends, default=0))
        self.positives = float(self.hits.weight_from(0))
        self.negatives = float(self.misses.weight_from(0))
        self.skew = skew_for(prevalence, self.positives, self.negatives)

    @property
    def has_both_classes(self) -> bool:
        return self.positives > 0 and self.negatives > 0

    @property
    def holds_probabilities(self) -> bool:
        return are_probabilities(self.lowest, self.highest)

    @cached_property
    def areas(self) -> list[float]:
        """AUC and step-wise AP, by `Area`; NaN with one class."""
        areas = np.empty((len(Area), 1))
        hits, misses = self.hits, self.misses
        sides = hits.values[None], hits.above, misses.values[None], misses.above
        kernels.areas(*sides, self.skew, areas[Area.AUC], areas[Area.AP])
        return list(areas[:, 0].tolist())

    def _counts(self, thresholds: Values, tp: Values, fp: Values) -> Counts:
        return Counts(thresholds, tp, fp, self.positives, self.negatives, self.skew)

    def at(self, thresholds: Floats | float) -> Counts:
        return self._counts(
            thresholds, self.hits.flagged(thresholds), self.misses.flagged(thresholds)
        )

    def next_below(self, thresholds: Floats) -> Floats:
        """For each threshold, the highest score that it does not flag, or -inf."""
        found = np.full(len(thresholds), -np.inf)
        for side in (self.hits, self.misses):
            if len(side.values):
                places = np.searchsorted(side.values, thresholds) - 1
                found = np.maximum(found, np.where(places >= 0, side.values[places], -np.inf))
        return found

    def _between(self, low: float, high: float) -> Counts:
        starts = np.array([np.searchsorted(side.values, low) for side in (self.hits, self.misses)])
        ends = np.array([np.searchsorted(side.values, high) for side in (self.hits, self.misses)])
        columns = [np.empty(int((ends - starts).sum())) for _ in range(3)]
        count = kernels.merge(*self.hits, *self.misses, starts, ends, *columns)
        return self._counts(*(column[:count] for column in columns))

    @cached_property
    def curve(self) -> Counts:
        """The counts at every distinct score, from the highest."""
        return self._between(-np.inf, np.inf)

    def blocks(self) -> Iterator[Counts]:
        """The curve in pieces of bounded size."""
        cuts = np.union1d(self.hits.values[BLOCK::BLOCK], self.misses.values[BLOCK::BLOCK])
        if not len(cuts):
            yield self.curve
            return
        edges = [np.inf, *cuts[::-1], -np.inf]
        yield from filter(len, map(self._between, edges[1:], edges))

    @cached_property
    def distinct(self) -> int:
        return sum(map(len, self.blocks()))

    @cached_property
    def outline(self) -> Counts:
        """Up to MOST_THRESHOLDS exact rows of the curve, densest at the highest scores."""
        if len(self.hits.values) + len(self.misses.values) <= MOST_THRESHOLDS:
            return self.curve
        kept = min(self.distinct, MOST_THRESHOLDS)
        skipped = np.linspace(0, 1, kept) ** 2 * (self.distinct - kept)
        rows = np.arange(kept) + np.rint(skipped).astype(int)
        parts, start = [], 0
        for block in self.blocks():
            parts.append(block[rows[(rows >= start) & (rows < start + len(block))] - start])
            start += len(block)
        return Counts.join(parts)

    @cached_property
    def hull(self) -> Counts:
        """The corners of the ROC convex hull, from flagging nothing to flagging everything.

        The best F1 and the least cost lie on it, and its sides are the isotonic fit.
        """

        def corners(counts: Counts) -> Counts:
            rows = np.empty(len(counts), np.int64)
            return counts[rows[: kernels.upper_hull(counts.fp, counts.tp, rows)]]

        return corners(Counts.join([corners(block) for block in self.blocks()]).from_nothing())

    def partial_auc(self, max_fpr: float) -> float:
        """The area up to `max_fpr`, standardised (McClish) so that chance is 0.5 and perfect 1."""
        area = x = y = 0.0
        for block in self.blocks():
            fpr, recall = np.append(x, block.fpr), np.append(y, block.recall)
            stop = int(np.searchsorted(fpr, max_fpr, "right"))
            area += np.trapezoid(recall[:stop], fpr[:stop])
            x, y = fpr[stop - 1], recall[stop - 1]
            if stop < len(fpr):
                edge = np.interp(max_fpr, fpr[stop - 1 : stop + 1], recall[stop - 1 : stop + 1])
                area += (max_fpr - x) * (y + edge) / 2
                break
        chance = max_fpr**2 / 2
        return float(1 + (area - chance) / (max_fpr - chance)) / 2
