"""Thresholds that keep a promise about a rate, as observed or with a 95% safety margin."""

import bisect
import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its parts load on first use, which scoring new rows seldom comes to.

from kurves.arrays import Floats, Mask
from kurves.metrics.ranking import Counts, Ranking, Values
from kurves.metrics.sample import Sample
from kurves.metrics.sorting import Side

RISK = 0.05  # How often a promise may be broken on new data.
NOTHING, EVERYTHING = math.inf, -math.inf  # Thresholds, named by what they flag.
# A refit moves the scores, and tuning picked lucky ones. The coverage study sets what that adds
# to a variance, for each unit of `refit_gain`: with a clear signal, and at chance.
_ADDED_BY_A_REFIT = (6.0, 35.0)
ROUNDING = 1e-12
_LIKELY_STARTS = 8  # Tests of precision among which the risk is shared, on a usual table.


@dataclass(frozen=True)
class Choice:
    """A threshold and, where the rule could not be met, what could be."""

    threshold: float
    met: bool = True
    attainable: float = math.nan
    rows_needed: float = math.nan
    rows_available: float = math.nan
    observed_threshold: float = math.nan
    observed_best: float = math.nan  # What is attainable without the safety margin.


def _binomial_tail(hits: Values, misses: Values, chance: float) -> Floats:
    """The probability of so many hits or more, for counts that need not be whole."""
    return np.where(hits > 0, scipy.special.betainc(hits, misses + 1, chance), 1.0)


@functools.lru_cache(maxsize=64)  # Every bootstrap resample asks with the same values.
def allowed_errors(rows: float, rate: float) -> int:
    """The most errors c with BinomCDF(c; rows, rate) <= RISK (Tong, Feng, Li 2018), or -1."""
    allowed, too_many = -1, math.ceil(rows)
    while too_many - allowed > 1:
        errors = (allowed + too_many) // 2
        if _binomial_tail(rows - errors, errors, 1 - rate) <= RISK:
            allowed = errors
        else:
            too_many = errors
    return allowed


def _inflation(sample: Sample) -> float:
    if not sample.refit_gain:
        return 1
    return 1 + sample.refit_gain * float(np.interp(sample.instability, (0, 1), _ADDED_BY_A_REFIT))


def _safe_error_rate(sample: Sample, rows: float, promised: float) -> float | None:
    """The rate to observe in these rows so that the promised one holds; None if they are too few."""
    if promised >= 1:
        return promised
    if allowed_errors(rows, promised) < 0:
        return None
    rows /= _inflation(sample)
    return max(0, allowed_errors(rows, promised)) / rows


def _unprovable(threshold: float, attainable: float, rows: float, error_rate: float) -> Choice:
    needed = math.ceil(math.log(RISK) / math.log1p(-error_rate)) if error_rate else math.nan
    return Choice(
        threshold=threshold,
        met=False,
        attainable=attainable,
        rows_needed=needed,
        rows_available=math.floor(rows),
    )


def _least_provable_rate(rows: float) -> float:
    return float(1 - RISK ** (1 / rows))


def _next_positive(ranking: Ranking, score: float, side: Literal["left", "right"]) -> float:
    """The lowest positive score from ("left") or above ("right") this one."""
    positives = ranking.hits.values
    place = np.searchsorted(positives, score, side)
    return float(positives[place]) if place < len(positives) else NOTHING


def _last_flagging_over(side: Side, share: float) -> int:
    """The place of the highest score that flags more than this share of a class, or -1."""
    mark = share * float(side.weight_from(0))
    places = range(len(side.values))
    return bisect.bisect_left(places, True, key=lambda i: bool(side.weight_from(i) <= mark)) - 1


def for_recall(sample: Sample, recall: float, observed: bool) -> Choice:
    ranking, positives = sample.ranking, sample.sizes.positives
    miss_rate = 1 - recall if observed else _safe_error_rate(sample, positives, 1 - recall)
    if miss_rate is None:
        return _unprovable(EVERYTHING, 1 - _least_provable_rate(positives), positives, 1 - recall)
    highest = ranking.hits.values[_last_flagging_over(ranking.hits, 1 - miss_rate - ROUNDING)]
    # Going down to just above the next negative finds more, at no cost.
    below = ranking.misses.values[: np.searchsorted(ranking.misses.values, highest)]
    return Choice(_next_positive(ranking, below[-1] if len(below) else EVERYTHING, "right"))


def for_fpr(sample: Sample, fpr: float, observed: bool) -> Choice:
    ranking, negatives = sample.ranking, sample.sizes.negatives
    rate = fpr if observed else _safe_error_rate(sample, negatives, fpr)
    if rate is None:
        return _unprovable(NOTHING, _least_provable_rate(negatives), negatives, fpr)
    last = _last_flagging_over(ranking.misses, rate + ROUNDING)
    too_low = ranking.misses.values[last] if last >= 0 else EVERYTHING
    threshold = _next_positive(ranking, too_low, "right")
    if threshold < NOTHING:
        return Choice(threshold)
    least = float(ranking.at(ranking.hits.values[-1]).fpr)
    if not observed and least < 1:
        least = float(
            scipy.special.betaincinv(least * negatives + 1, (1 - least) * negatives, 1 - RISK)
        )
    return Choice(threshold=NOTHING, met=False, attainable=least)


def for_precision(sample: Sample, precision: float, observed: bool) -> Choice:
    if not observed and precision > 0:
        return _for_proven_precision(sample, precision)
    lowest, best = NOTHING, 0.0
    for block in sample.ranking.blocks():
        precise = block.thresholds[(block.precision >= precision - ROUNDING) & (block.tp > 0)]
        lowest, best = precise.min(initial=lowest), max(best, block.precision.max())
    if lowest == NOTHING:
        return Choice(threshold=NOTHING, met=False, attainable=float(best))
    return Choice(_next_positive(sample.ranking, lowest, "left"))


def _rescaled(precision: float, skew: float) -> float:
    """A precision after each negative is counted `skew` times."""
    return precision / (precision + skew * (1 - precision))


@dataclass(frozen=True)
class _PrecisionTest:
    """A binomial test that precision is above `needed`. A row counts as `worth` independent ones."""

    needed: float
    worth: float
    risk: float

    def passes(self, counts: Counts) -> Mask:
        hits, misses = counts.tp * self.worth, counts.fp * self.worth
        # Hoeffding's bound settles the clear cases without the costly exact tail.
        excess = np.maximum(hits - self.needed * (hits + misses), 0)
        passed: Mask = 2 * excess**2 >= -math.log(self.risk) * (hits + misses)
        close = ~passed & (excess > 0)
        passed[close] = _binomial_tail(hits[close], misses[close], self.needed) <= self.risk
        return passed

    def highest_provable(self, counts: Counts) -> float:
        bounds = scipy.special.betaincinv(
            counts.tp * self.worth, counts.fp * self.worth + 1, self.risk
        )
        return float(np.nan_to_num(bounds).max())

    def rows_to_pass(self, precision: float) -> float:
        """About how many flagged rows of this precision would pass; NaN if none would."""
        rows = 2 ** (np.arange(240) / 8)
        tails = _binomial_tail(rows * precision, rows * (1 - precision), self.needed)
        enough = rows[tails <= self.risk]
        return float(np.ceil(enough[0])) if len(enough) else math.nan


def _starts(outline: Counts, needed: float, worth: float) -> Counts:
    """Thresholds that flag twice as many rows each, from the fewest that could prove anything.

    The labels play no part in the choice.
    """
    flagged = (outline.tp + outline.fp) * worth
    fewest = max(1.0, math.log(RISK / _LIKELY_STARTS) / math.log(min(needed, 1 - 1e-9)))
    sizes = fewest * 2.0 ** np.arange(max(1, math.ceil(math.log2(flagged[-1] / fewest))))
    return outline[np.unique(np.searchsorted(flagged, sizes).clip(max=len(outline) - 1))]


def _for_proven_precision(sample: Sample, precision: float) -> Choice:
    """Learn-then-Test: exact binomial tests, walking down the scores from a few fixed starts."""
    ranking, sizes = sample.ranking, sample.sizes
    needed = _rescaled(precision, 1 / ranking.skew)
    worth = min(sizes.positives / ranking.positives, sizes.negatives / ranking.negatives)
    worth /= _inflation(sample)
    starts = _starts(ranking.outline, needed, worth)
    test = _PrecisionTest(needed=needed, worth=worth, risk=RISK / len(starts))

    lowest = starts.thresholds[test.passes(starts)].min(initial=NOTHING)
    if lowest == NOTHING:
        best_seen = float((starts.tp / (starts.tp + starts.fp)).max())
        return Choice(
            threshold=NOTHING,
            met=False,
            attainable=_rescaled(test.highest_provable(starts), ranking.skew),
            rows_needed=test.rows_to_pass(best_seen) * _inflation(sample),
        )
    for block in ranking.blocks():
        onward = block[block.thresholds <= lowest]
        passed = np.logical_and.accumulate(test.passes(onward))
        lowest = onward.thresholds[passed].min(initial=lowest)
        if not passed.all():
            break
    return Choice(_next_positive(ranking, lowest, "left"))
