"""How far one model's figure is from another's, on the same rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kurves.arrays import Array, Floats, Mask
from kurves.metrics import intervals, rates
from kurves.metrics.areas import NO_VARIANCE, OneVsRest, macro_influence, macro_variance
from kurves.metrics.intervals import SIGNIFICANCE, Interval, Z
from kurves.metrics.operating_point import OperatingPoint
from kurves.metrics.ranking import Area, Counts
from kurves.metrics.rates import Rate
from kurves.metrics.rules import MinPrecision, Promise, Rule
from kurves.metrics.sample import kish_size

_STEP = 1e-6  # In recall or FPR, for the slope of a rate.


@dataclass(frozen=True)
class Difference:
    """Its interval and `p_holm` allow for `tests` tests, so the two always agree."""

    value: float
    variance: float
    freedom: float | None  # None where the normal distribution will do.
    tests: float = 1
    largest: float = 1.0  # That the difference can be.

    def interval(self, tests: float) -> Interval:
        margin = intervals.critical_value(self.freedom, tests) * math.sqrt(self.variance)
        return max(self.value - margin, -self.largest), min(self.value + margin, self.largest)

    @property
    def low(self) -> float:
        return self.interval(self.tests)[0]

    @property
    def high(self) -> float:
        return self.interval(self.tests)[1]

    @property
    def p(self) -> float:
        return intervals.p_value(self.value, self.variance, self.freedom)

    @property
    def p_holm(self) -> float:
        return min(1.0, self.p * self.tests)

    @property
    def is_beyond_chance(self) -> bool:
        return self.p_holm < SIGNIFICANCE

    def reversed(self) -> "Difference":
        return replace(self, value=-self.value)


def _satterthwaite(parts: list[tuple[float, float | None]]) -> float | None:
    """The degrees of freedom of a sum of variances, from each with its own."""
    parts = [(variance, freedom) for variance, freedom in parts if variance >= NO_VARIANCE]
    doubt = sum(variance**2 / max(freedom, 1) for variance, freedom in parts if freedom is not None)
    return sum(variance for variance, _ in parts) ** 2 / doubt if doubt else None


def _variance(model: list[OneVsRest], other: list[OneVsRest], value: float, pulls: Floats) -> float:
    both = model + other
    variance = macro_variance(model, pulls) * max(one.inflation_of_a_difference for one in both)
    if variance < NO_VARIANCE:  # Every row agrees, which is only as sure as a sign test.
        return value**2 / min(min(one.pooled.sizes) for one in both)
    return variance


def _pulls_on_an_area(model: list[OneVsRest], other: list[OneVsRest], area: Area) -> Floats:
    return macro_influence(model, area) - macro_influence(other, area)


def of_area(model: list[OneVsRest], other: list[OneVsRest], area: Area) -> Difference:
    """For AUC this is DeLong's paired test."""
    pairs = list(zip(model, other, strict=True))
    value = float(np.mean([ours.value(area) - theirs.value(area) for ours, theirs in pairs]))
    by_class = [
        (ours.variance(ours.influence(area) - theirs.influence(area)), ours.freedom(area))
        for ours, theirs in pairs
    ]
    variance = _variance(model, other, value, _pulls_on_an_area(model, other, area))
    return Difference(value, variance, _satterthwaite(by_class))


def correlation_of_the_areas(model: list[OneVsRest], other: list[OneVsRest]) -> float:
    """Between the difference in AUC and that in AP."""
    auc, ap = (_pulls_on_an_area(model, other, area) for area in Area)
    of_auc, of_ap, of_sum = (macro_variance(model, pulls) for pulls in (auc, ap, auc + ap))
    if min(of_auc, of_ap) < NO_VARIANCE:
        return 0.0
    return (of_sum - of_auc - of_ap) / (2 * math.sqrt(of_auc * of_ap))


def _value(rate: Rate, counts: Counts) -> Floats:
    """A model that flags nothing has no precision, which is no better than 0."""
    return np.nan_to_num(rate.of(counts))


def _compute_rate_influence(rate: Rate, point: OperatingPoint) -> Array:
    """Return each row's influence on `rate` at a fixed threshold, by the delta method."""
    sample = point.sample
    counts = rates.count(sample, point.flagged)
    recall, fpr, value = counts.recall, counts.fpr, _value(rate, counts)
    by_recall = (_value(rate, rates.with_rates(counts, recall + _STEP, fpr)) - value) / _STEP
    by_fpr = (_value(rate, rates.with_rates(counts, recall, fpr + _STEP)) - value) / _STEP
    of_negatives = by_fpr * (np.arange(2) - fpr) / counts.negatives
    of_positives = by_recall * (np.arange(2) - recall) / counts.positives
    if sample.prevalence is None:
        prevalence = counts.positives / counts.total
        step = _STEP * min(prevalence, 1 - prevalence)
        slope = (_value(rate, rates.with_prevalence(counts, prevalence + step)) - value) / step
        of_negatives -= slope * prevalence / counts.total
        of_positives += slope * (1 - prevalence) / counts.total
    by_cell = np.append(of_negatives, of_positives).astype(np.float32)
    influence = by_cell[2 * sample.truth.view(np.uint8) + point.flagged]
    return influence if sample.weights is None else influence * sample.weights


def _compute_tradeoff(rate: Rate, constrained: Rate, point: OperatingPoint) -> float:
    """Return the slope of `rate` in the `constrained` rate, among the bootstrap thresholds."""
    if point.resampled is None:
        return 0.0
    x, y = (_value(each, point.resampled) for each in (constrained, rate))
    return float(np.cov(x, y, bias=True)[0, 1] / x.var()) if x.var() > NO_VARIANCE else 0.0


def compute_rate_difference(
    classes: tuple[OneVsRest, OneVsRest],
    points: tuple[OperatingPoint, OperatingPoint],
    rate: Rate,
    rule: Rule,
) -> Difference:
    """Compare two models' expected `rate`, each at the threshold that `rule` chose for it.

    A cost weighs both kinds of error. A rate such as recall can be raised by lowering the threshold,
    so its variance includes that of the choice: through the influence of the constrained rate under
    a monotonic constraint, and otherwise from the bootstrap thresholds.
    """
    is_discordant = points[0].flagged != points[1].flagged
    is_optimized = rate.name in ("cost", rule.goal)
    value, threshold_variance = 0.0, 0.0
    influence: Array = np.zeros(1, np.float32)
    for sign, point in zip((1, -1), points, strict=True):
        value += sign * float(_value(rate, point.counts))
        influence = influence + sign * _compute_rate_influence(rate, point)
        threshold_variance += float(np.mean(point.compute_refit_errors(rate) ** 2)) / Z**2
        if (
            isinstance(rule, MinPrecision)
            and rate.name == rule.goal
            and point.resampled is not None
        ):
            # Precision is not monotonic, so the threshold can jump, even to flagging no row.
            recalls = np.append(point.resampled.recall, np.zeros(point.unmet_count))
            errors = recalls - point.counts.recall
            threshold_variance += float(np.mean(errors**2)) * is_discordant.any()
        elif isinstance(rule, Promise) and rate.name == rule.goal:
            constrained = next(each for each in rule.rates if each.name == rule.promised)
            slope = _compute_tradeoff(rate, constrained, point)
            influence -= sign * slope * _compute_rate_influence(constrained, point)
        elif point.resampled is not None and not is_optimized and is_discordant.any():
            threshold_variance += float(_value(rate, point.resampled).var())
    sampling_variance = _variance([classes[0]], [classes[1]], value, influence)
    # Only the rows on which the two differ say much, and they may be few.
    discordant_count = kish_size(np.asarray(influence[is_discordant], np.float64) ** 2)
    freedom = min(discordant_count, classes[0].group_count or math.inf) - 1
    lowest, highest = rate.bounds
    if math.isinf(highest):  # A cost is highest where every decision is wrong.
        highest = float(rate.of(rates.with_rates(points[0].counts, recall=0, fpr=1)))
    return Difference(
        value,
        sampling_variance + threshold_variance,
        _satterthwaite([(sampling_variance, freedom), (threshold_variance, None)]),
        largest=highest - lowest,
    )


def of_accuracy(
    model: list[OneVsRest], other: list[OneVsRest], is_right: Mask, other_is_right: Mask
) -> Difference:
    """Among more than two classes."""
    weights = model[0].pooled.weights
    shares = (
        np.full(len(is_right), 1 / len(is_right)) if weights is None else weights / weights.sum()
    )
    gains = is_right.astype(np.float64) - other_is_right
    value = float((gains * shares).sum())
    variance = _variance(model, other, value, (gains - value) * shares)
    return Difference(value, variance, np.count_nonzero(gains) - 1.0)
