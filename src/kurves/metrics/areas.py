"""AUC and AP as means over folds and classes, with their intervals."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from kurves import threads
from kurves.arrays import Array, Floats, Ints
from kurves.metrics import intervals
from kurves.metrics.intervals import Estimate, Interval
from kurves.metrics.ranking import Area
from kurves.metrics.sample import Sample, kish_size

# The folds' models learn from each other's test rows, so their errors are correlated. The
# coverage study sets these factors on a variance: with a clear signal, and at chance.
_INFLATION = (1.15, 2.0)
_INFLATION_OF_A_DIFFERENCE = (2.0, 2.4)  # What two models share cancels, but their luck does not.
_ENOUGH_TO_MEASURE = 100  # Rows of each class, and
_FREEDOM_TO_MEASURE = 8  # degrees of freedom, for the rows' influence to be trusted alone.
# A class that happens to have no errors shows no variance, though new rows would have some.
_LEAST_SHARE_OF_MODELLED = 0.2
_ENOUGH_FOR_A_VARIANCE = 500_000  # Rows of each class.
_ENOUGH_FOR_THE_NORMAL = 30
_DRAWN_AT_ONCE = 1 << 20
NO_VARIANCE = 1e-24


def _influence_or_a_draw(sample: Sample) -> Floats:
    """The influence of the rows or, of very many, a draw from each class with the same variance."""
    if len(sample.truth) <= 4 * _ENOUGH_FOR_A_VARIANCE or sample.groups is not None:
        return sample.influence
    generator, positives = np.random.default_rng(0), np.count_nonzero(sample.truth)
    sizes = np.array([len(sample.truth) - positives, positives])
    chance_by_class = np.minimum(1, _ENOUGH_FOR_A_VARIANCE / sizes)
    kept = []
    for part in threads.spans(len(sample.truth), _DRAWN_AT_ONCE):
        chances = chance_by_class[sample.truth[part].view(np.uint8)]
        kept.append(part.start + np.flatnonzero(generator.random(len(chances)) < chances))
    drawn = sample[np.concatenate(kept)]
    chances = chance_by_class[drawn.truth.view(np.uint8)]
    weights = (1 if drawn.weights is None else drawn.weights) / chances
    return np.asarray(replace(drawn, weights=weights).influence * np.sqrt(chances))


def _fewest_units(sample: Sample) -> int:
    """The rows or, with groups, the groups of the class that has fewer."""
    classes = (sample.truth, ~sample.truth)
    if sample.groups is None:
        return min(map(sample.rows_among, classes))
    return min(len(np.unique(sample.groups[members])) for members in classes)


class OneVsRest:
    """One class against the rest, fold by fold. Folds that hold only one class are skipped.

    `among_classes` says that its influence will be added to that of other classes.
    """

    def __init__(self, pooled: Sample, folds: Ints | None, among_classes: bool = False) -> None:
        self.pooled, self.among_classes = pooled, among_classes
        self._estimates: dict[Area, Estimate] = {}
        self.is_cross_validated = folds is not None
        self.fold_rows: list[Array | slice] = [slice(None)]
        samples = [pooled]
        if folds is not None:
            self.fold_rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
            samples = [pooled[rows] for rows in self.fold_rows]
        self.samples = {
            fold: sample for fold, sample in enumerate(samples) if sample.ranking.has_both_classes
        }

    def _inflation(self, factors: tuple[float, float]) -> float:
        if not self.is_cross_validated:
            return 1.0
        return float(np.interp(self.pooled.instability, (0, 1), factors))

    @cached_property
    def inflation(self) -> float:
        return self._inflation(_INFLATION)

    @property
    def inflation_of_a_difference(self) -> float:
        return self._inflation(_INFLATION_OF_A_DIFFERENCE)

    @cached_property
    def by_fold(self) -> Floats:
        """As [fold, area]."""
        return np.array([sample.ranking.areas for sample in self.samples.values()])

    @cached_property
    def _influence(self) -> Floats:
        """As [area, row of the sample]."""
        if len(self.fold_rows) == 1:
            return (
                self.pooled.influence if self.among_classes else _influence_or_a_draw(self.pooled)
            )
        if any(_fewest_units(sample) < 2 for sample in self.samples.values()):
            return self.pooled.influence  # One row or group of a class shows no spread in its fold.
        influence = np.zeros((len(Area), len(self.pooled.truth)))
        for fold, sample in self.samples.items():
            influence[:, self.fold_rows[fold]] = sample.influence / len(self.samples)
        return influence

    def influence(self, area: Area) -> Floats:
        """Each row's pull on the mean area of the folds."""
        return np.asarray(self._influence[area])

    @cached_property
    def group_count(self) -> int:
        """The number of groups in the class that has fewer; 0 without groups."""
        return 0 if self.pooled.groups is None else _fewest_units(self.pooled)

    def freedom(self, area: Area) -> float | None:
        """The degrees of freedom of a variance; None where the normal will do, as in DeLong's test."""
        units = self.group_count or min(self.pooled.sizes)
        if area is Area.AP:  # A few rows at the top carry most of AP's variance.
            return (units - 1) / 2
        return None if not self.group_count and units >= _ENOUGH_FOR_THE_NORMAL else units - 1

    def _by_unit(self, influence: Floats) -> Floats:
        """Of each row or, with groups, of each group."""
        if self.pooled.groups is None:
            return influence
        count = max(self.group_count, 2)
        by_group = np.bincount(self.pooled.groups, influence)
        return np.asarray(by_group * math.sqrt(count / (count - 1)))

    def variance(self, influence: Floats) -> float:
        """Before any inflation."""
        return float((self._by_unit(influence) ** 2).sum())

    def measured_freedom(self, area: Area) -> float:
        """Satterthwaite's degrees of freedom: few, where a few rows carry the variance."""
        squares = self._by_unit(self.influence(area)) ** 2
        return 2 * kish_size(squares) if squares.sum() >= NO_VARIANCE else 0.0

    def value(self, area: Area) -> float:
        return float(self.by_fold[:, area].mean())

    def luck(self, area: Area) -> float:
        """About how far the area runs above that of endless rows."""
        if area is Area.AUC:
            return 0.0
        return float(np.mean([sample.lucky_ap for sample in self.samples.values()]))

    def _modelled_variance(self, area: Area, value: float) -> float:
        """From the class sizes alone: Newcombe's for AUC, and for AP Boyd's binomial variance."""
        fold_sizes = [sample.sizes for sample in self.samples.values()]
        if area is Area.AUC:
            total = sum(intervals.newcombe_variance(value, *sizes) for sizes in fold_sizes)
        else:
            total = sum(value * (1 - value) / sizes.positives for sizes in fold_sizes)
        return total / len(fold_sizes) ** 2

    def measured_interval(self, area: Area, freedom: float | None, least_share: float) -> Interval:
        """From the rows' influence, on the logit scale. It collapses when errors are few."""
        value = self.value(area)
        least = least_share * self._modelled_variance(area, value)
        variance = self.inflation * max(self.variance(self.influence(area)), least)
        low, high = intervals.on_logit_scale(value, variance, intervals.critical_value(freedom))
        return max(0, low - self.luck(area)), high

    def modelled_interval(self, area: Area) -> Interval:
        return intervals.score_interval(
            self.value(area), lambda value: self.inflation * self._modelled_variance(area, value)
        )

    def interval(self, area: Area) -> Interval:
        if min(self.pooled.sizes) >= _ENOUGH_TO_MEASURE:
            freedom = self.measured_freedom(area)
            if freedom >= _FREEDOM_TO_MEASURE:
                return self.measured_interval(area, freedom, _LEAST_SHARE_OF_MODELLED)
        is_reweighted = self.pooled.weights is not None or self.pooled.prevalence is not None
        # Boyd's variance is enough alone, unless reweighting lets a few negatives decide AP.
        if area is Area.AP and not is_reweighted:
            return self.modelled_interval(area)
        # Near 1 the logit scale would blow up a modelled variance, which the other interval has anyway.
        measured = self.measured_interval(area, self.freedom(area), least_share=0)
        return intervals.widest(measured, self.modelled_interval(area))

    def estimate(self, area: Area) -> Estimate:
        if area not in self._estimates:
            low, high = self.interval(area)
            std = float(self.by_fold[:, area].std()) if len(self.by_fold) > 1 else math.nan
            self._estimates[area] = Estimate(value=self.value(area), low=low, high=high, std=std)
        return self._estimates[area]

    @cached_property
    def chance_ap(self) -> float:
        return float(np.mean([sample.chance_ap for sample in self.samples.values()]))


class SparseOneVsRest(OneVsRest):
    """For a class that most rows give a score of 0. In each fold, one row stands for those."""

    def __init__(
        self, members: Ints, scored: Ints, scores: Floats, folds: Ints | None, fold_sizes: Ints
    ) -> None:
        """`members` and `scored` are rows, in order. Without folds, `fold_sizes` has one entry."""
        self._listed, self._folds = np.union1d(members, scored), folds
        own_folds = np.zeros(len(self._listed), int) if folds is None else folds[self._listed]
        left = fold_sizes - np.bincount(own_folds, minlength=len(fold_sizes))
        self._stood_for, self._rows = np.flatnonzero(left), int(fold_sizes.sum())
        size = len(self._listed) + len(self._stood_for)
        truth, values = np.zeros(size, np.bool_), np.zeros(size)
        truth[np.searchsorted(self._listed, members)] = True
        values[np.searchsorted(self._listed, scored)] = scores
        copies = np.append(np.ones(len(self._listed)), left[self._stood_for])
        super().__init__(
            Sample(truth=truth, scores=values, copies=copies),
            None if folds is None else np.append(own_folds, self._stood_for),
            among_classes=True,
        )

    def influence(self, area: Area) -> Floats:
        of_listed, of_others = np.split(self._influence[area], [len(self._listed)])
        by_fold = np.zeros(len(self.fold_rows))
        by_fold[self._stood_for] = of_others
        influence = (
            np.full(self._rows, by_fold[0]) if self._folds is None else by_fold.take(self._folds)
        )
        influence[self._listed] = of_listed
        return influence


def macro_value(classes: list[OneVsRest], area: Area) -> float:
    return float(np.mean([one.value(area) for one in classes]))


def macro_influence(classes: list[OneVsRest], area: Area) -> Floats:
    return np.asarray(sum(one.influence(area) for one in classes)) / len(classes)


def macro_variance(classes: list[OneVsRest], influence: Floats) -> float:
    return max(classes, key=lambda one: one.group_count).variance(influence)


def _macro_std(classes: list[OneVsRest], area: Area) -> float:
    values_by_fold: dict[int, list[float]] = {}
    for one in classes:
        for fold, value in zip(one.samples, one.by_fold[:, area], strict=True):
            values_by_fold.setdefault(fold, []).append(value)
    means = [np.mean(values) for values in values_by_fold.values()]
    return float(np.std(means)) if len(means) > 1 else math.nan


def macro(classes: list[OneVsRest], area: Area) -> Estimate:
    """The mean over classes. Its interval allows for their sharing the same rows."""
    each = [one.estimate(area) for one in classes]
    if len(each) == 1:
        return each[0]
    value, independent = macro_value(classes, area), intervals.mean_of_independent(each)
    variance = macro_variance(classes, macro_influence(classes, area))
    variance *= max(one.inflation for one in classes)
    low, high = intervals.on_logit_scale(value, variance)
    luck = float(np.mean([one.luck(area) for one in classes]))
    low, high = intervals.widest((independent.low, independent.high), (max(0, low - luck), high))
    return Estimate(value=value, low=low, high=high, std=_macro_std(classes, area))


def plain_delong(classes: list[OneVsRest]) -> Estimate:
    """AUC with DeLong's interval as pROC prints it: symmetric, and widened for nothing."""
    value = macro_value(classes, Area.AUC)
    margin = intervals.Z * math.sqrt(macro_variance(classes, macro_influence(classes, Area.AUC)))
    low, high = max(0.0, value - margin), min(1.0, value + margin)
    return Estimate(value=value, low=low, high=high, std=_macro_std(classes, Area.AUC))
