"""Efron's bootstrap estimate of the optimism of a threshold on the rows that chose it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kurves.arrays import Floats
from kurves.metrics.ranking import Counts, Ranking
from kurves.metrics.rules import LossRule, Rule
from kurves.metrics.sample import ClassSizes, Sample

_RESAMPLE_COUNT = 50
# Scores are binned, with one row in each bin near the threshold and ever more farther away.
_BIN_GROWTH = 1.03


@dataclass(frozen=True)
class _Resample(Sample):
    """Binned rows with bootstrap weights. Safety margins use the sizes of the `original`."""

    original: Sample | None = None

    @cached_property
    def sizes(self) -> ClassSizes:
        assert self.original is not None
        return self.original.sizes

    @cached_property
    def instability(self) -> float:
        assert self.original is not None
        return self.original.instability


@dataclass(frozen=True, kw_only=True)
class Optimism:
    """The mean excess of recall and of FPR, and the `thresholds` that the resamples chose.

    `unmet_count` further resamples could not meet the rule.
    """

    recall: float
    fpr: float
    thresholds: Floats
    unmet_count: int


def _compute_bin_edges(ranking: Ranking, threshold: float) -> Floats:
    """Return the lowest score of each bin, in descending order."""
    edges = [np.array([ranking.lowest, min(threshold, ranking.highest)])]
    for values in (ranking.hits.values, ranking.misses.values):
        step_count = int(np.log(len(values)) / np.log(_BIN_GROWTH)) + 2
        offsets = np.rint(_BIN_GROWTH ** np.arange(step_count)).astype(int)
        indices = np.searchsorted(values, threshold) + np.concatenate([-offsets, offsets - 1])
        edges.append(values[indices.clip(0, len(values) - 1)])
    return np.unique(np.concatenate(edges))[::-1]


def _choose_thresholds(rule: Rule, sample: Sample, counts: Counts) -> Floats:
    """Return the threshold of each resample, a row of `counts`; NaN where `rule` is not met."""
    if isinstance(rule, LossRule):  # All resamples at once.
        return np.asarray(counts.thresholds[rule.loss(counts).argmin(axis=1)])
    scores = np.tile(counts.thresholds[1:], 2)
    y_true = np.arange(len(scores)) < len(scores) // 2
    choices = (
        rule.choose(
            _Resample(
                y_true,
                scores,
                weights,
                prevalence=sample.prevalence,
                refit_gain=sample.refit_gain,
                original=sample,
            )
        )
        for weights in np.hstack([np.diff(counts.tp), np.diff(counts.fp)])
    )
    return np.array([choice.threshold if choice.met else np.nan for choice in choices])


def _draw_resamples(sample: Sample, observed: Counts, seed: int) -> Counts:
    """Return the counts of Poisson resamples that hold both classes, as [resample, threshold].

    Weights and groups enter through each class's effective size.
    """
    masses = np.diff([observed.tp, observed.fp], prepend=0).clip(0)[:, None]
    units = (np.array([observed.positives, observed.negatives]) / sample.sizes)[:, None, None]
    draws = np.random.default_rng(seed).poisson(masses / units, (2, _RESAMPLE_COUNT, len(observed)))
    tp, fp = units * draws[:, draws.any(axis=2).all(axis=0)].cumsum(axis=2)
    positives, negatives, skew = tp[:, -1:], fp[:, -1:], observed.skew
    if sample.prevalence is not None:
        skew = skew * (positives / observed.positives) / (negatives / observed.negatives)
    return Counts(observed.thresholds, tp, fp, positives, negatives, skew)


def _stabilize_rates(counts: Counts, sizes: ClassSizes) -> Floats:
    """Return recall and FPR on Anscombe's arcsine scale, where their variance is constant.

    Resamples can choose distant thresholds, whose errors would be too large for a rate near 0 or 1.
    """
    pairs = zip((counts.recall, counts.fpr), sizes, strict=True)
    return np.arcsin(np.sqrt([(rate * size + 3 / 8) / (size + 3 / 4) for rate, size in pairs]))


def estimate_optimism(rule: Rule, sample: Sample, threshold: float, seed: int) -> Optimism:
    """Apply `rule` to resamples, and compare their rates at its thresholds with those of `sample`.

    Resamples in which the rule cannot be met are skipped, as it was met in `sample`.
    """
    observed = sample.ranking.at(_compute_bin_edges(sample.ranking, threshold)).from_nothing()
    resamples = _draw_resamples(sample, observed, seed)
    thresholds = _choose_thresholds(rule, sample, resamples)
    met_indices = np.flatnonzero(~np.isnan(thresholds))
    unmet_count = len(thresholds) - len(met_indices)
    if not len(met_indices):
        return Optimism(
            recall=0.0, fpr=0.0, thresholds=np.array([threshold]), unmet_count=unmet_count
        )
    thresholds = thresholds[met_indices]
    indices = np.searchsorted(-observed.thresholds, -np.append(thresholds, threshold), "right") - 1
    excess = (
        _stabilize_rates(resamples, sample.sizes)
        - _stabilize_rates(observed, sample.sizes)[:, None]
    )
    # The excess at the fixed threshold has a mean of 0, and serves as a control variate.
    difference = excess[:, met_indices, indices[:-1]] - excess[:, met_indices, indices[-1]]
    apparent = _stabilize_rates(observed[int(indices[-1])], sample.sizes)
    corrected = (apparent - difference.mean(axis=1)).clip(0, np.pi / 2)
    recall, fpr = (np.sin(apparent) ** 2 - np.sin(corrected) ** 2).tolist()
    return Optimism(recall=recall, fpr=fpr, thresholds=thresholds, unmet_count=unmet_count)
