"""Numbers as the page and the terminal write them."""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from functools import partial

import numpy as np

from kurves.arrays import Floats
from kurves.evaluation.records import BinaryModel
from kurves.metrics.intervals import Estimate
from kurves.metrics.rates import Rate

UNDEFINED = "–"
_THRESHOLD_DIGITS, _FLOAT_DIGITS, _MOST_DECIMALS = 6, 17, 6
_ROUNDING = 1e-9
_LIKELY_TARGETS = 5  # Readers look for multiples of this many percent.


def fixed(value: float, digits: int = 3) -> str:
    return UNDEFINED if math.isnan(value) else "∞" if value == math.inf else f"{value:z.{digits}f}"


def signed(value: float) -> str:
    """With the digits that it takes to show which side of 0 it is on."""
    if math.isnan(value):
        return UNDEFINED
    if abs(value) < _ROUNDING:
        return "0.000"
    return f"{value:+.{max(3, -math.floor(math.log10(abs(value))))}f}"


def percent(value: float, limit: float = math.nan) -> str:
    """Never rounded to a multiple of 5% that it is not, nor to a promised `limit`."""
    if math.isnan(value):
        return UNDEFINED
    for digits in range(1, _MOST_DECIMALS + 1):
        rounded = round(100 * float(value), digits)
        misleads = rounded % _LIKELY_TARGETS == 0 or abs(rounded - 100 * limit) < _ROUNDING
        if not misleads or abs(rounded - 100 * value) < _ROUNDING:
            break
    return f"{rounded:z.{digits}f}%"


def share(value: float) -> str:
    """A percentage that nothing hangs on. Only one near 0 or 100 gets more digits."""
    return percent(value) if min(value, 1 - value) < 0.001 or math.isnan(value) else f"{value:.1%}"


def of_rate(value: float, rate: Rate, limit: float = math.nan) -> str:
    if rate.name == "cost":
        return (
            UNDEFINED if math.isnan(value) else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
        )
    return percent(value, limit) if rate.in_percent else fixed(value, 2 if rate.is_ratio else 3)


def count(value: float) -> str:
    """Weighted counts need not be whole."""
    if abs(value - round(value)) < 1e-9:
        return f"{value:,.0f}"
    return f"{value:,.2f}" if value >= 1 else f"{value:.3g}"


def _rounded_down(value: float, above: float) -> Decimal:
    """In as few digits as keep it above the next score."""
    for digits in range(_THRESHOLD_DIGITS, _FLOAT_DIGITS):
        rounded = Context(digits, ROUND_FLOOR).create_decimal(repr(value))
        if float(rounded) > above:
            return rounded
    return Decimal(repr(value))


def thresholds(model: BinaryModel, values: Floats) -> list[str]:
    """In the model's own units. Typed back in, each flags exactly the same rows."""
    decision = model.decision
    below = decision.ranking.next_below(values)
    # The scores that chose it must stay apart as well, where they are not the judged ones.
    nearby = decision.tuning.thresholds[::-1]
    below = np.maximum(below, np.append(-np.inf, nearby)[np.searchsorted(nearby, values)])
    return [
        repr(model.in_own_units(float(_rounded_down(value, above)))).removesuffix(".0")
        if math.isfinite(value)
        else UNDEFINED
        for value, above in zip(values.tolist(), below.tolist(), strict=True)
    ]


def threshold(model: BinaryModel, value: float | None = None) -> str:
    """The chosen one, unless another is given."""
    [text] = thresholds(model, np.array([model.decision.threshold if value is None else value]))
    return text


def interval(estimate: Estimate, rate: Rate | None = None) -> str:
    if math.isnan(estimate.low):
        return UNDEFINED
    written = fixed if rate is None else share if rate.in_percent else partial(of_rate, rate=rate)
    low, high = written(estimate.low), written(estimate.high)
    return f"{low} … {high}" if estimate.low < 0 else f"{low.rstrip('%')}–{high}"


def spread(mean_and_std: tuple[float, float], digits: int = 3) -> str:
    mean, std = mean_and_std
    return fixed(mean, digits) + ("" if math.isnan(std) else f" ± {std:.{digits}f}")


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else fixed(value)
