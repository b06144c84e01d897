"""How far scores can be read as probabilities."""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which scoring new rows seldom comes to.

from kurves import threads
from kurves.arrays import Floats
from kurves.metrics.intervals import Estimate, Z
from kurves.metrics.ranking import Ranking
from kurves.metrics.sample import Sample
from kurves.metrics.sorting import CHUNK, Side

_NEWTON_STEPS, _SETTLED = 50, 1e-10
_LONGEST_STEP = 2  # In log-odds. From far away, a full step of Newton's can overshoot for ever.


@dataclass(frozen=True)
class Reliability:
    """The isotonic (CORP) fit. Brier = miscalibration - discrimination + uncertainty."""

    brier: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    scores: Floats
    frequencies: Floats


def _squared_error(side: Side, label: int) -> float:
    total = 0.0
    for part in threads.spans(len(side.values), CHUNK):
        weights = -np.diff(side.above[part.start : part.stop + 1]) if len(side.above) else 1
        total += float((weights * (side.values[part] - label) ** 2).sum())
    return total


def reliability(ranking: Ranking) -> Reliability | None:
    """None unless every score lies in [0, 1]."""
    if not ranking.holds_probabilities:
        return None
    total, hull = ranking.positives + ranking.negatives, ranking.hull
    hits, misses = np.diff(hull.tp), np.diff(hull.fp)
    frequencies = hits / (hits + misses)
    brier = (_squared_error(ranking.hits, 1) + _squared_error(ranking.misses, 0)) / total
    recalibrated = float((frequencies * misses).sum()) / total
    uncertainty = ranking.positives * ranking.negatives / total**2

    # Each step of the fit runs from its own threshold up to the last score below the next one.
    tops = ranking.next_below(hull.thresholds[:-1])
    return Reliability(
        brier=brier,
        miscalibration=max(0.0, brier - recalibrated),
        discrimination=max(0.0, uncertainty - recalibrated),
        uncertainty=uncertainty,
        scores=np.column_stack([tops, hull.thresholds[1:]]).ravel()[::-1],
        frequencies=frequencies.repeat(2)[::-1],
    )


def _logistic_fit(
    terms: Floats, offsets: Floats | float, hits: Floats, misses: Floats
) -> tuple[float, float]:
    """The last coefficient of `terms`, [term, score], and its variance; NaN if it has no limit."""
    coefficients = np.zeros(len(terms))
    for _ in range(_NEWTON_STEPS):
        chances = scipy.special.expit(np.einsum("t,ts->s", coefficients, terms) + offsets)
        spreads = (hits + misses) * chances * (1 - chances)
        information = np.einsum("ts,us,s->tu", terms, terms, spreads)
        if not np.linalg.det(information) > _SETTLED * np.diag(information).prod():
            break
        covariance = np.linalg.inv(information)
        step = covariance @ np.einsum("ts,s->t", terms, hits - (hits + misses) * chances)
        coefficients += step / max(1, np.abs(step).max() / _LONGEST_STEP)
        if np.abs(step).max() < _SETTLED:
            return float(coefficients[-1]), float(covariance[-1, -1])
    return math.nan, math.nan


def slope_and_intercept(sample: Sample, inflation: float) -> tuple[Estimate, Estimate]:
    """Of a logistic regression on the scores' log-odds; for the intercept, the slope is held at 1.

    Scores of exactly 0 or 1 have no log-odds, and are left out.
    """
    ranking, table = sample.ranking, sample.ranking.outline
    scores = table.thresholds
    if len(table) < ranking.distinct:  # Each row of the outline then stands for a narrow bin.
        scores = (scores + np.append(scores[0], ranking.next_below(scores[:-1]))) / 2
    inside = (scores > 0) & (scores < 1)
    hits, misses = (np.diff(counts, prepend=0)[inside] for counts in (table.tp, table.fp))
    log_odds, ones = scipy.special.logit(scores[inside]), np.ones(len(hits))
    sizes = sample.sizes
    worth = min(sizes.positives / ranking.positives, sizes.negatives / ranking.negatives)
    hits, misses = hits * worth, misses * worth

    def estimate(value: float, variance: float) -> Estimate:
        margin = Z * math.sqrt(variance * inflation)
        return Estimate(value=value, low=value - margin, high=value + margin)

    if not (hits.any() and misses.any()):
        return Estimate(math.nan), Estimate(math.nan)
    return (
        estimate(*_logistic_fit(np.array([ones, log_odds]), 0.0, hits, misses)),
        estimate(*_logistic_fit(ones[None], log_odds, hits, misses)),
    )
