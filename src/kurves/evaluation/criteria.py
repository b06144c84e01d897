"""By what measure models are told apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from kurves.errors import InputError, listing, option, worded
from kurves.metrics.ranking import Area
from kurves.metrics.rules import BestF1, Rule
from kurves.problem import Multiclass, Problem

Measure: TypeAlias = str  # The key of an area, or the name of a rate.
AREAS = {area.key: area for area in Area}
MEASURES = (*AREAS, "cost", "recall", "precision", "f1", "accuracy")
_MULTICLASS_MEASURES = (*AREAS, "accuracy")
INTERVALS = ("delong",)


def sign_of(measure: Measure) -> int:
    """1 where more is better, and -1 where less is."""
    return -1 if measure == "cost" else 1


@dataclass(frozen=True, kw_only=True)
class Criteria:
    rule: Rule
    judge_by: Measure | None = None
    interval: str | None = None
    fail_below: float | None = None
    fail_if_worse_by: float | None = None

    def __post_init__(self) -> None:
        for keyword in ("fail_below", "fail_if_worse_by"):
            if getattr(self, keyword) is not None:
                self._check_gate(keyword, getattr(self, keyword))
        if self.judge_by == "cost" and not self.rule.is_priced:
            raise InputError(
                worded(
                    "{option} needs the costs. Give {first} and {second}.",
                    option=option("judge_by", "cost"),
                    first=option("cost_fp"),
                    second=option("cost_fn"),
                )
            )

    def _check_gate(self, keyword: str, limit: float) -> None:
        if self.judge_by is None:
            raise InputError(
                worded(
                    "{option} needs a measure. Name one with {other}.",
                    option=option(keyword),
                    other=option("judge_by"),
                )
            )
        most = math.inf if self.judge_by == "cost" else 1
        if not (isinstance(limit, Real) and 0 <= limit <= most):
            raise InputError(
                worded(
                    "{option} is out of range. Give it in the measure's own units, such as 0.8 or 0.01.",
                    option=option(keyword, limit),
                )
            )

    def check(self, problem: Problem, models: Sequence[str], is_shipped: bool = False) -> None:
        """Refuse what does not fit the classes, or the models of these names."""
        self.rule.check(models)
        if self.fail_if_worse_by is not None and len(models) < 2 and not is_shipped:
            raise InputError(
                worded(
                    "{option} needs two models, of which the first is the one to beat. "
                    "Add one, or give {other}.",
                    option=option("fail_if_worse_by"),
                    other=option("fail_below"),
                )
            )
        if not isinstance(problem, Multiclass):
            return
        if self.rule != BestF1():
            asked = worded("A threshold rule or {option}", option=option("prevalence"))
        elif self.judge_by not in (None, *_MULTICLASS_MEASURES):
            asked = option("judge_by", self.judge_by)
        else:
            return
        raise InputError(
            worded(
                "{asked} needs one positive class, but the classes are {classes}. "
                "Name it with {option}.",
                asked=asked,
                classes=listing(problem.classes),
                option=option("positive"),
            )
        )

    @property
    def on_decisions(self) -> Measure | None:
        """The measure of the decisions, where the user has said which ones matter."""
        if self.judge_by:
            return None if self.judge_by in AREAS else self.judge_by
        if self.rule.is_priced:
            return "cost"
        return None if isinstance(self.rule, BestF1) else self.rule.goal

    @property
    def deciding(self) -> list[Measure]:
        if self.judge_by:
            return [self.judge_by]
        return [*AREAS, *filter(None, [self.on_decisions])]
