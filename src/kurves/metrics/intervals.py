"""95% intervals from an estimate and the information behind it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which scoring new rows seldom comes to.

from kurves.arrays import Floats

SIGNIFICANCE = 0.05
_LOWER_TAIL, _UPPER_TAIL = SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2
Z = 1.959963984540054  # The normal quantile at _UPPER_TAIL.
_BISECTIONS = 44  # They narrow an edge to 2**-44, about 6e-14.
_ROUNDING_ERROR = 1e-9  # A weighted count below this is taken as 0.

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval and, over folds, its standard deviation. NaN is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan
    std: float = math.nan


def critical_value(freedom: float | None, tests: float = 1) -> float:
    """Student's t where the variance is itself a rough estimate; the normal for None.

    The 5% that an interval may miss is shared among `tests` of them.
    """
    level = 1 - _LOWER_TAIL / tests
    return float(
        scipy.special.ndtri(level)
        if freedom is None
        else scipy.special.stdtrit(max(freedom, 1), level)
    )


def p_value(difference: float, variance: float, freedom: float | None) -> float:
    z = -abs(difference) / math.sqrt(variance) if difference else 0.0
    return 2 * float(
        scipy.special.ndtr(z) if freedom is None else scipy.special.stdtr(max(freedom, 1), z)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """What Holm's step-down method multiplies each p-value by, in the order given.

    The steps end at the first that fails, so all that follow it share its multiple.
    """
    multiples, remaining = [0.0] * len(p_values), len(p_values)
    for place in np.argsort(p_values, kind="stable"):
        multiples[place] = remaining
        remaining -= p_values[place] * remaining < SIGNIFICANCE
    return multiples


def worth_of_two_tests(correlation: float) -> float:
    """From 1 to 2: how many times as often as one test either of two correlated ones errs."""
    z, correlation = critical_value(None, tests=2), min(abs(correlation), 1 - 1e-12)
    slope = math.sqrt((1 - correlation) / (1 + correlation))
    either = 4 * (scipy.special.owens_t(z, slope) + scipy.special.owens_t(z, 1 / slope))
    return float(either / (2 * scipy.special.ndtr(-z)))


def widest(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def mean_of_independent(each: Sequence[Estimate]) -> Estimate:
    """The reaches of their intervals add in squares."""
    value = float(np.mean([one.value for one in each]))
    down = math.hypot(*(one.value - one.low for one in each)) / len(each)
    up = math.hypot(*(one.high - one.value for one in each)) / len(each)
    return Estimate(value=value, low=value - down, high=value + up)


def on_logit_scale(value: float, variance: float, z: float = Z) -> Interval:
    if not 0 < value < 1:
        return value, value
    centre = scipy.special.logit(value)
    margin = z * math.sqrt(variance) / (value * (1 - value))
    return widest(
        (value, value),
        (float(scipy.special.expit(centre - margin)), float(scipy.special.expit(centre + margin))),
    )


def score_interval(value: float, variance_at: Callable[[float], float], z: float = Z) -> Interval:
    """Every true value under which the estimate lies within z standard deviations."""

    def edge(outside: float) -> float:
        inside = value
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            if (middle - value) ** 2 <= z * z * variance_at(middle):
                inside = middle
            else:
                outside = middle
        return inside

    return edge(0.0), edge(1.0)


def newcombe_variance(auc: float, positives: float, negatives: float) -> float:
    """Hanley and McNeil's variance of AUC with both class sizes at their mean (Newcombe 2006)."""
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    return auc * (1 - auc) * (1 + ((positives + negatives) / 2 - 1) * shape) / positives / negatives


def _compute_beta_interval(
    fraction: Floats | float, size: Floats | float, prior: float, min_count: float
) -> tuple[Floats, Floats]:
    """With at most `min_count` successes the interval reaches 0, and likewise 1 for failures."""
    successes, failures = fraction * size, (1 - fraction) * size
    low = scipy.special.betaincinv(successes + prior, failures + 1 - prior, _LOWER_TAIL)
    high = scipy.special.betaincinv(successes + 1 - prior, failures + prior, _UPPER_TAIL)
    return np.where(successes > min_count, low, 0.0), np.where(failures > min_count, high, 1.0)


def clopper_pearson(share: Floats | float, size: Floats | float) -> tuple[Floats, Floats]:
    """The exact binomial interval, for sizes that need not be whole."""
    return _compute_beta_interval(share, size, prior=0, min_count=_ROUNDING_ERROR)


def jeffreys(fraction: Floats | float, size: Floats | float) -> tuple[Floats, Floats]:
    """Return the Jeffreys interval, extended to 0 or 1 for a count of at most 2."""
    return _compute_beta_interval(fraction, size, prior=0.5, min_count=2)
