"""Whether a model does worse on new rows than was expected of it when it was shipped."""

import math

from kurves.evaluation.criteria import AREAS, Criteria, Measure
from kurves.evaluation.evidence import Promised
from kurves.evaluation.records import BinaryModel, Change, Model
from kurves.metrics.intervals import Estimate, Z, critical_value
from kurves.metrics.rules import Rule, ShippedThreshold


def _gap(now: Estimate, then: Estimate, tests: int) -> Estimate:
    """The two are independent, so the reaches of their intervals add in squares."""
    value, widening = now.value - then.value, critical_value(None, tests) / Z
    down = math.hypot(now.value - now.low, then.high - then.value)
    up = math.hypot(now.high - now.value, then.value - then.low)
    return Estimate(value=value, low=value - widening * down, high=value + widening * up)


def _changes(model: Model, promised: Promised, measures: list[Measure], rule: Rule) -> list[Change]:
    """A measure that is undefined then or now, as precision is without flags, is left out."""
    if isinstance(model, BinaryModel) and not isinstance(rule, ShippedThreshold):
        measures = [key for key in measures if key in AREAS]  # No other holds at a new threshold.
    pairs = {
        key: (model.expected(key), promised.figures.get(key, Estimate(math.nan)))
        for key in measures
    }
    known = {key: pair for key, pair in pairs.items() if not math.isnan(pair[0].low + pair[1].low)}
    return [
        Change(measure=measure, now=now, then=then, gap=_gap(now, then, len(known)))
        for measure, (now, then) in known.items()
    ]


def changes(model: Model, promised: Promised, criteria: Criteria) -> list[Change]:
    """In the measures that decide."""
    pinned = criteria.judge_by or promised.judged_by
    return _changes(model, promised, [pinned] if pinned else promised.measures, criteria.rule)


def other_losses(model: Model, promised: Promised, criteria: Criteria) -> list[Change]:
    """Those that a pinned measure would hide."""
    pinned = criteria.judge_by or promised.judged_by
    others = [key for key in promised.measures if pinned and key != pinned]
    return [
        one for one in _changes(model, promised, others, criteria.rule) if one.outcome == "worse"
    ]
