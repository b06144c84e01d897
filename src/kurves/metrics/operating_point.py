"""The rates that a threshold is expected to have on new rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kurves.arrays import Floats, Mask
from kurves.metrics import rates
from kurves.metrics.intervals import Estimate, Z, jeffreys
from kurves.metrics.optimism import estimate_optimism
from kurves.metrics.ranking import Counts, Ranking
from kurves.metrics.rates import Rate
from kurves.metrics.refit import RefitScores, estimate_refit_shift
from kurves.metrics.rules import MinPrecision, Rule
from kurves.metrics.sample import Sample

# The gap to nested cross-validation overstates the optimism of tuning, as the final model trains on
# more rows. This fraction of it is subtracted at chance level, and none with a clear signal.
_NESTED_GAP_WEIGHT = 0.5
# Factors on the sampling variance, from the coverage study: for the error of the bootstrap, and for
# the difference in skill between the fold models and a model that is refitted on all rows.
_CORRECTION_INFLATION, _REFIT_INFLATION = 1.05, 1.4


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """A threshold's decisions on `sample`, and the `counts` that it is expected to give."""

    sample: Sample
    flagged: Mask
    counts: Counts
    is_corrected: bool = False  # Whether `counts` differ from those of `flagged`.
    resampled: Counts | None = None  # At the thresholds that bootstrap resamples chose.
    unmet_count: int = 0  # Further resamples, which could not meet the rule.
    refit_range: Counts | None = None  # At both ends of the 95% range of a refit's shift.

    @classmethod
    def from_threshold(cls, sample: Sample, threshold: float) -> "OperatingPoint":
        """Return the uncorrected point, for rows that did not choose `threshold`."""
        flagged = sample.scores >= threshold
        return cls(sample=sample, flagged=flagged, counts=rates.count(sample, flagged))

    def compute_refit_errors(self, rate: Rate) -> Floats:
        """Return the changes in `rate` at both ends of `refit_range`; zeros without one."""
        if self.refit_range is None:
            return np.zeros(2)
        with np.errstate(invalid="ignore"):  # A likelihood ratio can be infinite.
            changes = rate.of(self.refit_range) - rate.of(self.counts)
        return np.asarray(np.nan_to_num(changes, posinf=0, neginf=0))

    def estimate_rates(
        self, fold_inflation: float, all_rates: Sequence[Rate]
    ) -> dict[str, Estimate]:
        """Return each rate with its 95% interval. `fold_inflation` is that of given folds."""
        if not self.is_corrected:
            return rates.estimate_rates(self.sample, self.flagged, fold_inflation, all_rates)
        inflation = (
            _REFIT_INFLATION if self.sample.refit_gain else _CORRECTION_INFLATION * fold_inflation
        )
        # Corrected counts are not whole, so an exact interval would only be too wide.
        estimates = rates.estimate_rates(
            self.sample, self.flagged, inflation, all_rates, self.counts, jeffreys
        )
        return {rate.name: self._widen_for_refit(rate, estimates[rate.name]) for rate in all_rates}

    def _widen_for_refit(self, rate: Rate, estimate: Estimate) -> Estimate:
        if self.refit_range is None or not math.isfinite(estimate.value):
            return estimate
        value, errors, (lowest, highest) = (
            estimate.value,
            self.compute_refit_errors(rate),
            rate.bounds,
        )
        low = value - math.hypot(value - estimate.low, errors.min(initial=0))
        high = value + math.hypot(estimate.high - value, errors.max(initial=0))
        return Estimate(value, max(lowest, low), min(highest, high))


def _subtract_optimism(
    rule: Rule, point: OperatingPoint, threshold: float, nested_scores: Floats | None, seed: int
) -> OperatingPoint:
    sample, thresholds = point.sample, np.array([threshold])
    recall, fpr = point.counts.recall, point.counts.fpr
    if rule.uses_labels:
        optimism = estimate_optimism(rule, sample, threshold, seed)
        recall, fpr = recall - optimism.recall, fpr - optimism.fpr
        thresholds, point = optimism.thresholds, replace(point, unmet_count=optimism.unmet_count)
    resampled = sample.ranking.at(thresholds)
    if nested_scores is not None:
        nested = Ranking(sample.truth, nested_scores).at(thresholds)
        weight = _NESTED_GAP_WEIGHT * sample.instability
        recall -= weight * np.mean(resampled.recall - nested.recall)
        fpr -= weight * np.mean(resampled.fpr - nested.fpr)
    counts = rates.with_rates(point.counts, *np.clip([recall, fpr], 0, 1))
    return replace(point, counts=counts, is_corrected=True, resampled=resampled)


def _apply_refit_shift(
    point: OperatingPoint, threshold: float, refit: RefitScores | None
) -> OperatingPoint:
    """Move `point` along the ROC curve, to the fraction of rows that the final model flags."""
    ranking, (shift, std) = (
        point.sample.ranking,
        estimate_refit_shift(point.sample, threshold, refit),
    )
    curve, observed = ranking.outline.from_nothing(), ranking.at(threshold)
    flagged_counts = (
        observed.tp + observed.fp + len(point.flagged) * (shift + Z * std * np.array([0, -1, 1]))
    )
    tp = np.interp(flagged_counts, curve.tp + curve.fp, curve.tp) + point.counts.tp - observed.tp
    fp = np.interp(flagged_counts, curve.tp + curve.fp, curve.fp) + point.counts.fp - observed.fp
    moved = replace(
        observed,
        thresholds=np.full(3, threshold),
        tp=tp.clip(0, observed.positives),
        fp=fp.clip(0, observed.negatives),
    )
    return replace(point, counts=moved[0], refit_range=moved[1:], is_corrected=True)


def correct_operating_point(
    rule: Rule,
    sample: Sample,
    threshold: float,
    seed: int,
    nested_scores: Floats | None = None,
    refit: RefitScores | None = None,
) -> OperatingPoint:
    """Estimate the final model's counts at `threshold`, which `rule` chose on `sample`.

    `nested_scores` are the sample's scores, reordered as the models of nested cross-validation rank
    the rows. Without them, no setting was chosen on `sample`.
    """
    point = OperatingPoint.from_threshold(sample, threshold)
    if not sample.ranking.has_both_classes:
        return point
    if not math.isfinite(threshold):
        if not isinstance(rule, MinPrecision):
            return point
        # Other samples may meet the rule, which matters when two models are compared.
        optimism = estimate_optimism(rule, sample, threshold, seed)
        resampled = sample.ranking.at(optimism.thresholds)
        return replace(point, resampled=resampled, unmet_count=optimism.unmet_count)
    if rule.uses_labels or nested_scores is not None:
        point = _subtract_optimism(rule, point, threshold, nested_scores, seed)
    return _apply_refit_shift(point, threshold, refit) if sample.refit_gain else point
