"""Rules for choosing a threshold, each exact over all distinct scores.

A rule is one class here. Its fields are its options, which `kurves.options` declares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import ClassVar

import numpy as np

from kurves.arrays import Floats
from kurves.errors import InputError, listing, option, worded
from kurves.metrics import promises
from kurves.metrics.promises import EVERYTHING, NOTHING, ROUNDING, Choice
from kurves.metrics.ranking import Counts, Ranking
from kurves.metrics.rates import RATES, Rate, cost_rate
from kurves.metrics.sample import Sample

_DECIMALS = 12  # 1 - 0.9 is not quite 0.1.


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: ClassVar[str]  # In result.json and in the catalogues of messages.
    goal: ClassVar[str]  # The rate by which two models' decisions under it are compared.
    fallback: ClassVar[float] = NOTHING  # The threshold where the rule cannot be met.
    uses_labels: ClassVar[bool] = True  # To choose the threshold.

    observed: bool = False
    prevalence: float | None = None
    cost_fp: float | None = None
    cost_fn: float | None = None

    def __post_init__(self) -> None:
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise InputError(
                worded(
                    "{option} is not a share between 0 and 1. Give one such as 0.02.",
                    option=option("prevalence", self.prevalence),
                )
            )
        if (self.cost_fp is None) != (self.cost_fn is None):
            first, second = option("cost_fp"), option("cost_fn")
            raise InputError(
                worded(
                    "Costs need both {first} and {second}. Give the other too.",
                    first=first,
                    second=second,
                )
            )
        for keyword, cost in (("cost_fp", self.cost_fp), ("cost_fn", self.cost_fn)):
            if cost is not None and not 0 < cost < math.inf:
                given = option(keyword, cost)
                raise InputError(
                    worded("{option} is no cost. Give a positive number.", option=given)
                )

    @property
    def is_priced(self) -> bool:
        return self.cost_fp is not None

    @property
    def costs(self) -> tuple[float, float]:
        """Of a false alarm, and of a miss."""
        return self.cost_fp or 1.0, self.cost_fn or 1.0

    @property
    def rates(self) -> tuple[Rate, ...]:
        return (*RATES, cost_rate(*self.costs)) if self.is_priced else RATES

    def check(self, models: Sequence[str]) -> None:
        """Refuse what does not fit the models of these names."""

    def for_model(self, name: str, rows: int, are_negated: bool) -> "Rule":
        """As it applies to a model with so many judged scores, or to a part of them."""
        return self

    def choose(self, sample: Sample) -> Choice:
        if not sample.ranking.has_both_classes:
            return Choice(threshold=self.fallback, met=False)
        return self._choose(sample)

    def _choose(self, sample: Sample) -> Choice:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class LossRule(Rule):
    """For losses that are least at a corner of the ROC convex hull."""

    def loss(self, counts: Counts) -> Floats:
        raise NotImplementedError

    def _choose(self, sample: Sample) -> Choice:
        hull = sample.ranking.hull
        loss = self.loss(hull)
        best = hull[loss <= loss.min() * (1 + ROUNDING)]
        return Choice(float(best.thresholds[np.argmin(best.fp + best.fn)]))


@dataclass(frozen=True, kw_only=True)
class BestF1(LossRule):
    name, goal = "best_f1", "f1"

    def loss(self, counts: Counts) -> Floats:
        return 1 - counts.f1


@dataclass(frozen=True, kw_only=True)
class LeastCost(LossRule):
    name, goal = "cost", "cost"

    def loss(self, counts: Counts) -> Floats:
        return counts.cost(*self.costs)


@dataclass(frozen=True, kw_only=True)
class Youden(LossRule):
    name, goal = "youden", "balanced_accuracy"
    youden: bool

    def loss(self, counts: Counts) -> Floats:
        return 1 - counts.recall + counts.fpr


@dataclass(frozen=True, kw_only=True)
class GivenThreshold(Rule):
    """One for all models, or one for each by its name. The name "" stands for any other."""

    name, goal, uses_labels = "threshold", "f1", False
    threshold: float | dict[str, float]

    def check(self, models: Sequence[str]) -> None:
        if not isinstance(self.threshold, dict):
            return
        if not {*models, ""} >= self.threshold.keys() or not (
            "" in self.threshold or self.threshold.keys() >= set(models)
        ):
            raise InputError(
                worded(
                    "{option} names {named}, but the models are {models}. Give one for each.",
                    option=option("threshold"),
                    named=listing(filter(None, self.threshold)),
                    models=listing(models),
                )
            )

    def for_model(self, name: str, rows: int, are_negated: bool) -> "Rule":
        given = self.threshold
        own = given[name if name in given else ""] if isinstance(given, dict) else given
        return replace(self, threshold=-own if are_negated else own)

    def choose(self, sample: Sample) -> Choice:
        assert not isinstance(self.threshold, dict), "for_model comes first"
        return Choice(self.threshold)


@dataclass(frozen=True, kw_only=True)
class ShippedThreshold(GivenThreshold):
    """That of a model that is being checked."""


@dataclass(frozen=True, kw_only=True)
class Top(Rule):
    """`top` is a number of rows, or a share of them: under 1, or as text such as "10%"."""

    name, goal, uses_labels = "top", "recall", False
    top: float | str

    def __post_init__(self) -> None:
        super().__post_init__()
        is_valid = 0 < self.amount <= 1 if self.is_share else float(self.amount).is_integer()
        if not is_valid:
            raise InputError(
                worded(
                    "{option} is not valid. Give a number of rows such as 500, or a share such as 10%.",
                    option=option("top", self.top),
                )
            )

    @property
    def _is_percentage(self) -> bool:
        return str(self.top).strip().endswith(("%", "％"))

    @property
    def amount(self) -> float:
        try:
            number = float(str(self.top).strip().rstrip("%％"))
        except ValueError:
            return math.nan
        return number / 100 if self._is_percentage else number

    @property
    def is_share(self) -> bool:
        return self._is_percentage or self.amount < 1

    def for_model(self, name: str, rows: int, are_negated: bool) -> "Rule":
        return (
            self if self.is_share else replace(self, top=f"{min(100, 100 * self.amount / rows)}%")
        )

    def choose(self, sample: Sample) -> Choice:
        """Rows that tie at the cut are all left out, so that no more than those are flagged."""
        scores = sample.scores
        passed = len(scores) - math.floor(self.amount * len(scores) * (1 + ROUNDING))
        highest_passed = np.partition(scores, passed - 1)[passed - 1] if passed else EVERYTHING
        return Choice(float(scores.min(initial=NOTHING, where=scores > highest_passed)))


@dataclass(frozen=True, kw_only=True)
class Promise(Rule):
    """A bound on a rate, whose option has the rule's name."""

    promised: ClassVar[str]  # That rate, or the one that rises as it falls.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.target <= 1:
            raise InputError(
                worded(
                    "{option} is not a share from 0 to 1. Give one such as {example:g}.",
                    option=option(self.name, self.target),
                    example=self.target / 100 if 1 < self.target <= 100 else 0.1,
                )
            )

    @property
    def target(self) -> float:
        return getattr(self, self.name)

    def choose(self, sample: Sample) -> Choice:
        choice = super().choose(sample)
        if choice.met or self.observed or not sample.ranking.has_both_classes:
            return choice
        without_margin = replace(self, observed=True).choose(sample)
        best = self._best_observed(sample.ranking)
        return replace(choice, observed_threshold=without_margin.threshold, observed_best=best)

    def _best_observed(self, ranking: Ranking) -> float:
        """The best that the promised rate gets, at a threshold that finds something."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class MaxFpr(Promise):
    name, goal, promised = "max_fpr", "recall", "specificity"
    max_fpr: float

    def _choose(self, sample: Sample) -> Choice:
        return promises.for_fpr(sample, self.max_fpr, self.observed)

    def _best_observed(self, ranking: Ranking) -> float:
        return float(ranking.at(ranking.hits.values[-1]).fpr)


@dataclass(frozen=True, kw_only=True)
class MinSpecificity(Promise):
    name, goal, promised = "min_specificity", "recall", "specificity"
    min_specificity: float

    @property
    def max_fpr(self) -> float:
        return round(1 - self.min_specificity, _DECIMALS)

    def _choose(self, sample: Sample) -> Choice:
        choice = promises.for_fpr(sample, self.max_fpr, self.observed)
        return choice if choice.met else replace(choice, attainable=1 - choice.attainable)

    def _best_observed(self, ranking: Ranking) -> float:
        return float(ranking.at(ranking.hits.values[-1]).specificity)


@dataclass(frozen=True, kw_only=True)
class MinRecall(Promise):
    name, goal, promised = "min_recall", "precision", "recall"
    fallback = EVERYTHING
    min_recall: float

    def _choose(self, sample: Sample) -> Choice:
        return promises.for_recall(sample, self.min_recall, self.observed)

    def _best_observed(self, ranking: Ranking) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class MinPrecision(Promise):
    name, goal, promised = "min_precision", "recall", "precision"
    min_precision: float

    def _choose(self, sample: Sample) -> Choice:
        return promises.for_precision(sample, self.min_precision, self.observed)

    def _best_observed(self, ranking: Ranking) -> float:
        return float(np.nanmax(ranking.outline.precision))


# Each is asked for by the option of its name.
RULES = (MaxFpr, MinSpecificity, MinRecall, MinPrecision, Youden, Top, GivenThreshold)


def _thresholds(given: object) -> float | dict[str, float]:
    """From a number, a dict by model, or the command's texts, such as "0.4" and "old=0.3"."""
    pairs: list[tuple[object, object]] = [("", given)]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, list | tuple):
        pairs = [str(text).rpartition("=")[::2] for text in given]
    found: dict[str, float] = {}
    for name, value in pairs:
        try:
            number = float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            number = math.nan
        # Infinity lets one model of several flag nothing.
        if math.isnan(number) or (math.isinf(number) and not name):
            raise InputError(
                worded("{option} is not finite. Give a score.", option=option("threshold", value))
            )
        if found.setdefault(str(name), number) != number:
            raise InputError(
                worded(
                    "{option} is given twice. For several models, give each as NAME=T.",
                    option=option("threshold"),
                )
            )
    return found[""] if found.keys() == {""} else found


def rule_from(options: Mapping[str, object]) -> Rule:
    """The one rule that the options ask for. Without one, the least cost or else the best F1."""
    given = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    asked: list[type[Rule]] = [rule for rule in RULES if rule.name in given]
    if len(asked) > 1:
        first, second = (option(rule.name) for rule in asked[:2])
        raise InputError(
            worded(
                "{first} and {second} are different threshold rules. Give only one.",
                first=first,
                second=second,
            )
        )
    rule = asked[0] if asked else LeastCost if given.keys() & {"cost_fp", "cost_fn"} else BestF1
    values = {field.name: given[field.name] for field in fields(rule) if field.name in given}
    for keyword, value in values.items():
        if not isinstance(value, Real | np.bool_) and keyword not in (
            Top.name,
            GivenThreshold.name,
        ):
            raise InputError(
                worded("{option} is not a number. Give one.", option=option(keyword, value))
            )
    if rule is GivenThreshold:
        values[rule.name] = _thresholds(values[rule.name])
    return rule(**values)  # type: ignore[arg-type]
