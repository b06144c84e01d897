"""Scored rows of a two-class problem, and how much information they hold."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kurves.arrays import Array, Floats, Ints, Mask
from kurves.metrics.intervals import newcombe_variance
from kurves.metrics.ranking import Area, Ranking

_SHUFFLES = 200
_TOO_MANY_FOR_LUCK = 20_000  # With more rows, chance AP is the prevalence to three digits.
_CLEAR_SIGNAL = 6  # Standard errors of AUC above chance.
_ONE_ROW = 1.01  # Kish's size of a class that is, but for rounding, a single row.


def part_of(values: Array | None, rows: Array | slice) -> Array | None:
    return None if values is None else values[rows]


def kish_size(weights: Floats) -> float:
    """How many equally weighted rows would say as much."""
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights**2).sum())


def design_effect(deviations: Floats, groups: Ints | None) -> float:
    """By how much groups inflate the variance of a sum of centred terms; at least 1."""
    if groups is None or not len(groups):
        return 1.0
    sizes = np.bincount(groups)
    count, variance_of_rows = np.count_nonzero(sizes), (deviations**2).sum()
    if count < 2 or variance_of_rows < 1e-24:  # Nothing to measure, so take the rows for copies.
        return float((sizes**2).sum() / len(groups))
    variance_of_groups = (np.bincount(groups, deviations) ** 2).sum() * count / (count - 1)
    return max(1.0, float(variance_of_groups / variance_of_rows))


class ClassSizes(NamedTuple):
    positives: float
    negatives: float


@dataclass(frozen=True)
class Sample:
    """Labels and scores, row by row.

    A threshold that is chosen on out-of-fold scores will serve another fit of the model.
    `refit_gain` is the share of that fit's training rows that the scoring models lacked.

    `copies` counts the identical rows that each stands for. It serves only the areas and their
    intervals, and only without weights or groups.
    """

    truth: Mask
    scores: Floats
    weights: Floats | None = None
    groups: Ints | None = None
    prevalence: float | None = None
    refit_gain: float = 0.0
    copies: Floats | None = None

    def __getitem__(self, rows: Array | slice) -> "Sample":
        return Sample(
            truth=self.truth[rows],
            scores=self.scores[rows],
            weights=part_of(self.weights, rows),
            groups=part_of(self.groups, rows),
            prevalence=self.prevalence,
            refit_gain=self.refit_gain,
            copies=part_of(self.copies, rows),
        )

    @cached_property
    def ranking(self) -> Ranking:
        weights = self.weights if self.copies is None else self.copies
        return Ranking(self.truth, self.scores, weights, self.prevalence)

    def rows_among(self, members: Mask) -> int:
        return int(np.count_nonzero(members) if self.copies is None else self.copies[members].sum())

    def _places_on_curve(self) -> Ints:
        """For each row, the place of its score among the curve's thresholds."""
        thresholds = self.ranking.curve.thresholds
        order = self.scores.argsort()  # Searching for sorted values is far faster.
        places = np.empty(len(order), np.intp)
        places[order] = len(thresholds) - np.searchsorted(
            thresholds[::-1], self.scores[order], "right"
        )
        return places.clip(max=len(thresholds) - 1)  # Rows of weight 0 may lie below them all.

    def _slopes(self) -> Floats:
        """The derivative of each area in each row's weight, as [area, row]."""
        curve, areas, places = self.ranking.curve, self.ranking.areas, self._places_on_curve()
        hits, misses = np.diff(curve.tp, prepend=0), np.diff(curve.fp, prepend=0)
        slopes = np.empty((len(Area), len(places)))

        negatives_below = 1 - (curve.fp - misses / 2) / curve.negatives
        positives_above = (curve.tp - hits / 2) / curve.positives
        slopes[Area.AUC] = np.where(
            self.truth,
            (negatives_below[places] - areas[Area.AUC]) / curve.positives,
            (positives_above[places] - areas[Area.AUC]) / curve.negatives,
        )

        # A row moves the precision of every positive that is not above it.
        precision = curve.precision
        leverage = hits / curve.flagged
        gain = precision + np.cumsum((leverage * (1 - precision))[::-1])[::-1] - areas[Area.AP]
        loss = curve.skew * np.cumsum((leverage * precision)[::-1])[::-1]
        slopes[Area.AP] = np.where(self.truth, gain[places], -loss[places]) / curve.positives
        return slopes

    @cached_property
    def influence(self) -> Floats:
        """Each row's pull on each area, as [area, row]. Its squares sum to their variances.

        For AUC these are DeLong's placements; for AP, the infinitesimal jackknife.
        """
        influence = self._slopes()
        for members in (self.truth, ~self.truth):
            weights = np.ones(members.sum()) if self.weights is None else self.weights[members]
            centred = influence[:, members] * weights
            if self.copies is None:
                size = kish_size(weights)
                centred -= centred.sum(axis=1, keepdims=True) * (weights / weights.sum())
            else:
                size = self.rows_among(members)
                centred -= (centred * self.copies[members]).sum(axis=1, keepdims=True) / size
            influence[:, members] = centred * np.sqrt(size / (size - 1) if size > _ONE_ROW else 1)
        return influence

    def _effective_size(self, members: Mask) -> float:
        if self.weights is None:
            count = float(self.rows_among(members))
        else:
            count = kish_size(self.weights[members])
        if self.groups is None or not self.ranking.has_both_classes:
            return count
        # Ranks within the class show its clustering even where the classes do not overlap.
        scores = self.scores[members]
        ordered = np.sort(scores)
        ranks = np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")
        return max(1.0, count / design_effect(ranks - ranks.mean(), self.groups[members]))

    @cached_property
    def sizes(self) -> ClassSizes:
        """How many independent rows each class is worth."""
        return ClassSizes(
            positives=self._effective_size(self.truth), negatives=self._effective_size(~self.truth)
        )

    @cached_property
    def instability(self) -> float:
        """From 1 at chance to 0 with a clear signal.

        Without a signal, a fit follows the noise in its training rows, and another fit differs.
        """
        if not self.ranking.has_both_classes:
            return 1.0
        error = math.sqrt(newcombe_variance(0.5, *self.sizes))
        signal = (self.ranking.areas[Area.AUC] - 0.5) / error
        return float(1 / (1 + (signal / _CLEAR_SIGNAL) ** 4))

    @cached_property
    def chance_ap(self) -> float:
        """The mean AP of these scores over all shuffles of the labels. Above the prevalence."""
        if self.weights is not None or self.prevalence is not None:
            return self._shuffled_ap()
        outline = self.ranking.outline
        flagged = outline.tp + outline.fp
        harmonic_sum = (np.diff(flagged, prepend=0) / flagged).sum()
        share = outline.positives / outline.total
        return float(share + (1 - share) * (harmonic_sum - 1) / (outline.total - 1))

    @cached_property
    def lucky_ap(self) -> float:
        """About how far AP runs high, as the top of a short list is often free of negatives."""
        counts, ap = self.ranking.outline, self.ranking.areas[Area.AP]
        # At chance the excess is known, and at an AP of 1 there is none.
        at_chance = max(0, self.chance_ap - counts.positives / counts.total)
        excess = at_chance * min(1, (1 - ap) / max(1 - self.chance_ap, 1e-9))
        # Where a negative outweighs a positive, one more of them at the top would cost this much.
        a_negative = counts.skew * counts.negatives / self.sizes.negatives
        surplus = max(0, a_negative - counts.positives / self.sizes.positives)
        lost = counts.precision * surplus / (counts.flagged + surplus)
        return float(excess + np.diff(counts.recall, prepend=0) @ lost)

    def _shuffled_ap(self) -> float:
        """With weights there is no closed form."""
        if len(self.truth) > _TOO_MANY_FOR_LUCK:
            return self.ranking.positives / self.ranking.outline.total
        generator = np.random.default_rng(0)
        shuffles = (
            replace(self, truth=generator.permutation(self.truth)) for _ in range(_SHUFFLES)
        )
        return float(np.nanmean([shuffle.ranking.areas[Area.AP] for shuffle in shuffles]))
