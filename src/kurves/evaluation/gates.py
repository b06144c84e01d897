"""Pass or fail, for a job that must stop a worse model."""

import math

from kurves.evaluation.criteria import Criteria, sign_of
from kurves.evaluation.records import Change, Comparison, GateCheck, Model
from kurves.metrics.differences import Difference
from kurves.metrics.intervals import Estimate


def _against_the_limit(model: Model, measure: str, limit: float) -> GateCheck:
    estimate = model.expected(measure)
    passed = sign_of(measure) * (estimate.value - limit) >= 0
    outcome = "reached" if passed else "undefined" if math.isnan(estimate.value) else "missed"
    return GateCheck(
        gate="fail_below", model=model.name, limit=limit, found=estimate, outcome=outcome
    )


def _against_a_loss(model: str, measure: str, gap: Estimate, most: float) -> GateCheck:
    """It passes only if so large a loss is ruled out."""
    worst, best = sorted(sign_of(measure) * end for end in (gap.low, gap.high))
    outcome = "ruled_out" if worst >= -most else "worse" if best < -most else "too_few_rows"
    return GateCheck(gate="fail_if_worse_by", model=model, limit=most, found=gap, outcome=outcome)


def _uncorrected(difference: Difference) -> Estimate:
    """Every check must pass, so their number makes no false pass more likely."""
    return Estimate(difference.value, *difference.interval(tests=1))


def gate_checks(
    models: list[Model],
    comparisons: list[Comparison],
    changes: list[Change] | None,
    criteria: Criteria,
) -> list[GateCheck]:
    """Of several models the first is the one to beat, and the gates are for the others."""
    measure, checks = criteria.judge_by, []
    if measure is None:
        return []
    if criteria.fail_below is not None:
        checks += [
            _against_the_limit(one, measure, criteria.fail_below) for one in models[1:] or models
        ]
    if (most := criteria.fail_if_worse_by) is not None:
        with_the_first = comparisons[: len(models) - 1]
        gaps = {one.model: _uncorrected(one.differences[measure]) for one in with_the_first}
        if changes is not None:
            gaps[models[0].name] = changes[0].gap if changes else Estimate(math.nan)
        checks += [_against_a_loss(name, measure, gap, most) for name, gap in gaps.items()]
    return checks
