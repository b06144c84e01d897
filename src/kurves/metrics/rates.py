"""The rates of a confusion matrix, and their intervals.

A rate is one entry of RATES. Every table, file and summary lists them in that order.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kurves.arrays import Floats, Mask
from kurves.metrics.intervals import Estimate, clopper_pearson
from kurves.metrics.ranking import Counts, Values, ratio, skew_for
from kurves.metrics.sample import Sample, design_effect, kish_size

CELLS = ("tp", "fp", "fn", "tn")

_MIN_EVENTS_FOR_DESIGN_EFFECT = 5
BinomialInterval = Callable[[float, float], tuple[Floats, Floats]]  # Of a fraction and a size.


@dataclass(frozen=True)
class Share:
    """The rows in some cells as a share of those in more, or a rising function of that."""

    hits: tuple[str, ...]
    among: tuple[str, ...]
    then: Callable[[float], float] = float

    @property
    def is_within_a_class(self) -> bool:
        return set(self.among) in ({"tp", "fn"}, {"fp", "tn"})


@dataclass(frozen=True)
class Rate:
    """A rate that is a `share` has an exact interval. Any other's follows from recall and FPR."""

    name: str
    of: Callable[[Counts], Values]
    share: Share | None = None
    clinical_name: str | None = None
    in_percent: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    is_ratio: bool = False  # Its interval is then made on the log scale.


def _npv(counts: Counts) -> Values:
    return ratio(counts.skew * counts.tn, counts.skew * counts.tn + counts.fn)


def _mcc(counts: Counts) -> Values:
    passed = counts.fn + counts.skew * counts.tn
    spread = np.sqrt(counts.flagged * passed * counts.positives * counts.skew * counts.negatives)
    return ratio(counts.skew * (counts.tp * counts.tn - counts.fp * counts.fn), spread)


def _likelihood_ratio(name: str, of: Callable[[Counts], Values]) -> Rate:
    return Rate(name, of, in_percent=False, bounds=(0.0, math.inf), is_ratio=True)


_RECALL = Share(hits=("tp",), among=("tp", "fn"))
_FPR = Share(hits=("fp",), among=("fp", "tn"))
_PREVALENCE = Share(hits=("tp", "fn"), among=CELLS)
RATES = (
    Rate("recall", lambda counts: counts.recall, _RECALL, "sensitivity"),
    Rate("specificity", lambda counts: counts.specificity, Share(("tn",), ("fp", "tn"))),
    Rate("precision", lambda counts: counts.precision, Share(("tp",), ("tp", "fp")), "ppv"),
    Rate("npv", _npv, Share(hits=("tn",), among=("tn", "fn"))),
    Rate("fpr", lambda counts: counts.fpr, _FPR),
    _likelihood_ratio("lr_positive", lambda counts: ratio(counts.recall, counts.fpr)),
    _likelihood_ratio("lr_negative", lambda counts: ratio(1 - counts.recall, counts.specificity)),
    Rate(
        "f1",
        lambda counts: counts.f1,
        Share(hits=("tp",), among=("tp", "fp", "fn"), then=lambda share: 2 * share / (1 + share)),
        in_percent=False,
    ),
    Rate("mcc", _mcc, in_percent=False, bounds=(-1.0, 1.0)),
    Rate(
        "accuracy",
        lambda counts: ratio(counts.tp + counts.skew * counts.tn, counts.total),
        Share(hits=("tp", "tn"), among=CELLS),
    ),
    Rate("balanced_accuracy", lambda counts: (counts.recall + counts.specificity) / 2),
)


def cost_rate(per_fp: float, per_fn: float) -> Rate:
    """The mean cost of a row."""
    return Rate(
        "cost", lambda counts: counts.cost(per_fp, per_fn), in_percent=False, bounds=(0.0, math.inf)
    )


def _weight(sample: Sample, rows: Mask) -> float:
    return float(np.count_nonzero(rows) if sample.weights is None else sample.weights[rows].sum())


def count(sample: Sample, flagged: Mask) -> Counts:
    truth = sample.truth
    positives, negatives = _weight(sample, truth), _weight(sample, ~truth)
    return Counts(
        thresholds=math.nan,
        tp=_weight(sample, flagged & truth),
        fp=_weight(sample, flagged & ~truth),
        positives=positives,
        negatives=negatives,
        skew=skew_for(sample.prevalence, positives, negatives),
    )


def with_rates(counts: Counts, recall: float, fpr: float) -> Counts:
    """The same classes, flagged at other rates."""
    return replace(counts, tp=recall * counts.positives, fp=fpr * counts.negatives)


def with_prevalence(counts: Counts, prevalence: float) -> Counts:
    """Return `counts` with the negatives reweighted to `prevalence`."""
    return replace(counts, skew=skew_for(prevalence, counts.positives, counts.negatives))


def _rows_in(cells: tuple[str, ...], truth: Mask, flagged: Mask) -> Mask:
    rows = np.zeros(len(truth), np.bool_)
    for cell in cells:
        rows |= (truth == (cell in ("tp", "fn"))) & (flagged == (cell in ("tp", "fp")))
    return rows


def independent_rows(sample: Sample, hits: Mask, among: Mask, share: float) -> float:
    """How many equal and independent rows would say as much of a share as those `among`."""
    weights = np.ones(among.sum()) if sample.weights is None else sample.weights[among]
    groups = None if sample.groups is None else sample.groups[among]
    hit_count = np.count_nonzero(hits[among])
    # So few events cannot show their clustering, which is then taken to be complete.
    is_measurable = min(hit_count, len(weights) - hit_count) >= _MIN_EVENTS_FOR_DESIGN_EFFECT
    return kish_size(weights) / design_effect(
        (hits[among] - share) * weights * is_measurable, groups
    )


def _sum_cells(share: Share, counts: Counts) -> tuple[float, float]:
    hits, among = (sum(getattr(counts, c) for c in cells) for cells in (share.hits, share.among))
    return hits, among


def _exactly(
    share: Share,
    sample: Sample,
    flagged: Mask,
    counts: tuple[Counts, Counts],
    inflation: float,
    interval: BinomialInterval,
) -> Estimate:
    """A binomial interval, for as many independent rows as the observed ones are worth.

    `counts` are the observed ones, and those that give the value.
    """
    (observed_hits, size), (found, total) = (_sum_cells(share, each) for each in counts)
    if not (size > 0 and total > 0):
        return Estimate(math.nan)
    value = min(1.0, max(0.0, found / total))
    if sample.weights is not None or sample.groups is not None:
        hits, among = (
            _rows_in(cells, sample.truth, flagged) for cells in (share.hits, share.among)
        )
        size = independent_rows(sample, hits, among, observed_hits / size)
    low, high = interval(value, size / inflation)
    return Estimate(*(share.then(float(end)) for end in (value, low, high)))


def _propagated(
    rate: Rate, counts: Counts, recall: Estimate, fpr: Estimate, prevalences: list[float]
) -> Estimate:
    """Move recall, FPR and the prevalence to the ends of their intervals in turn.

    The effects add in squares.
    """

    def at(recall: float, fpr: float) -> float:
        return float(rate.of(with_rates(counts, recall, fpr)))

    value = float(rate.of(counts))
    if math.isnan(value):
        return Estimate(value)
    if rate.is_ratio and not 0 < value < math.inf:  # An empty cell leaves no scale to add on.
        ends = at(recall.low, fpr.high), at(recall.high, fpr.low)
        return Estimate(value=value, low=min(ends), high=max(ends))
    moved = [at(end, fpr.value) for end in (recall.low, recall.high)]
    moved += [at(recall.value, end) for end in (fpr.low, fpr.high)]
    moved += [float(rate.of(with_prevalence(counts, end))) for end in prevalences if 0 < end < 1]
    with np.errstate(divide="ignore"):  # A ratio's interval can reach 0 and infinity.
        shifts = np.log(moved) - math.log(value) if rate.is_ratio else np.array(moved) - value
    down, up = math.hypot(*shifts[shifts < 0]), math.hypot(*shifts[shifts > 0])
    if rate.is_ratio:
        return Estimate(value=value, low=value * math.exp(-down), high=value * math.exp(up))
    lowest, highest = rate.bounds
    return Estimate(value=value, low=max(value - down, lowest), high=min(value + up, highest))


def estimate_rates(
    sample: Sample,
    flagged: Mask,
    inflation: float,
    rates: Iterable[Rate] = RATES,
    counts: Counts | None = None,
    interval: BinomialInterval = clopper_pearson,
) -> dict[str, Estimate]:
    """`inflation` multiplies each variance. `counts` replace those of `flagged`, if given."""
    observed = count(sample, flagged)
    counts = observed if counts is None else counts

    @cache
    def estimate_share(share: Share) -> Estimate:
        return _exactly(share, sample, flagged, (observed, counts), inflation, interval)

    prevalences = []
    if sample.prevalence is None:
        prevalences = [estimate_share(_PREVALENCE).low, estimate_share(_PREVALENCE).high]
    recall, fpr = estimate_share(_RECALL), estimate_share(_FPR)
    return {
        rate.name: estimate_share(rate.share)
        if rate.share and (rate.share.is_within_a_class or sample.prevalence is None)
        else _propagated(rate, counts, recall, fpr, prevalences)
        for rate in rates
    }
