"""How a refit on all rows changes the fraction of rows that a threshold flags.

A threshold is chosen on the scores of fold models, and the final model's scores lie on a slightly
different scale. Its leave-one-out scores measure that shift, unless it has overfitted its training
rows. A prior covers the rest. The constants come from the coverage study.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from kurves.arrays import Floats, Ints
from kurves.metrics.ranking import Area, Ranking
from kurves.metrics.sample import Sample

# The weaker the signal, the closer the scores lie together and the larger the shift. Its prior
# variance is this many binomial variances, times `refit_gain`, over the squared effect size d'.
_PRIOR_VARIANCE = 5.0
_MIN_EFFECT_Z = 1.5  # The effect size counts as at least this many of its standard errors.
_MAX_AUC = 0.999
_MAX_EFFECTIVE_SIZE = 32_000  # A learned scaling studies no more rows, so it gets no steadier.
# The error of a measured shift, for each unit of AUC that the leave-one-out scores gain by overfit.
_ERROR_PER_AUC_GAIN = 0.2


class RefitScores(NamedTuple):
    """The final model's leave-one-out `scores` for the rows of a sample at `row_indices`."""

    row_indices: Ints
    scores: Floats


def _compute_prior_variance(sample: Sample, flagged_fraction: float) -> float:
    auc = min(_MAX_AUC, max(0.5, sample.ranking.areas[Area.AUC]))
    min_squared_effect = _MIN_EFFECT_Z**2 * sum(1 / size for size in sample.sizes)
    squared_effect = max(2 * float(scipy.special.ndtri(auc)) ** 2, min_squared_effect)
    size = min(sum(sample.sizes), _MAX_EFFECTIVE_SIZE)
    binomial_variance = (flagged_fraction * (1 - flagged_fraction) + 1 / size) / size
    return _PRIOR_VARIANCE * sample.refit_gain * binomial_variance / squared_effect


def estimate_refit_shift(
    sample: Sample, threshold: float, refit: RefitScores | None
) -> tuple[float, float]:
    """Return the posterior mean and standard deviation of the change in the flagged fraction."""
    prior_variance = _compute_prior_variance(sample, float(np.mean(sample.scores >= threshold)))
    drawn = sample if refit is None else sample[refit.row_indices]
    if refit is None or not drawn.ranking.has_both_classes:
        return 0.0, math.sqrt(prior_variance)
    changes = (refit.scores >= threshold).astype(np.float64) - (drawn.scores >= threshold)
    auc_gain = Ranking(drawn.truth, refit.scores).areas[Area.AUC] - drawn.ranking.areas[Area.AUC]
    sampling_variance = changes.var() * (1 / len(changes) - 1 / len(sample.scores))
    error_variance = (_ERROR_PER_AUC_GAIN * auc_gain) ** 2 + sampling_variance
    weight = prior_variance / (prior_variance + error_variance)
    return float(weight * changes.mean()), math.sqrt(weight * error_variance)
