"""Compare every pair of models, and find the best. Their order changes no conclusion."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from kurves.arrays import Matrix
from kurves.evaluation.criteria import AREAS, Criteria, Measure, sign_of
from kurves.evaluation.records import BinaryModel, Comparison, Model
from kurves.metrics import differences
from kurves.metrics.areas import OneVsRest
from kurves.metrics.class_scores import winners
from kurves.metrics.differences import Difference
from kurves.metrics.intervals import holm, worth_of_two_tests
from kurves.metrics.ranking import Area
from kurves.tables.rows import Rows

_DECIMALS = 12  # Figures that differ by less are equal but for rounding.


class Contestant(NamedTuple):
    model: Model
    classes: list[OneVsRest]
    scores: Matrix


def _of_decisions(
    rows: Rows, ours: Contestant, theirs: Contestant, criteria: Criteria
) -> Difference:
    if isinstance(ours.model, BinaryModel) and isinstance(theirs.model, BinaryModel):
        [rate] = (rate for rate in criteria.rule.rates if rate.name == criteria.on_decisions)
        classes, points = (
            (ours.classes[0], theirs.classes[0]),
            (ours.model.decision.point, theirs.model.decision.point),
        )
        return differences.compute_rate_difference(classes, points, rate, criteria.rule)
    is_right = (winners(one.scores) == rows.labels for one in (ours, theirs))
    return differences.of_accuracy(ours.classes, theirs.classes, *is_right)


def _pair(rows: Rows, ours: Contestant, theirs: Contestant, criteria: Criteria) -> Comparison:
    """Corrected for its own measures, but not yet for the other pairs."""
    found = {key: differences.of_area(ours.classes, theirs.classes, AREAS[key]) for key in AREAS}
    if criteria.on_decisions:
        found[criteria.on_decisions] = _of_decisions(rows, ours, theirs, criteria)
    tests = 1.0
    if not criteria.judge_by:
        correlation = differences.correlation_of_the_areas(ours.classes, theirs.classes)
        tests = worth_of_two_tests(correlation) + bool(criteria.on_decisions)
    return Comparison(
        model=ours.model.name,
        baseline=theirs.model.name,
        differences={measure: replace(one, tests=tests) for measure, one in found.items()},
        deciding=criteria.deciding,
    )


def compare(rows: Rows, contestants: list[Contestant], criteria: Criteria) -> list[Comparison]:
    """Each model with every earlier one, those with the first coming first."""
    pairs = itertools.combinations(contestants, 2)
    comparisons = [_pair(rows, later, earlier, criteria) for earlier, later in pairs]
    least_p = [min(one.differences[key].p_holm for key in one.deciding) for one in comparisons]
    for comparison, multiple in zip(comparisons, holm(least_p), strict=True):
        for measure, difference in comparison.differences.items():
            comparison.differences[measure] = replace(difference, tests=difference.tests * multiple)
    return comparisons


def ranked(models: list[Model], comparisons: list[Comparison], first_by: Measure) -> list[Model]:
    """From the best: those that lose to the fewest, by one measure, and then by the areas."""
    losses = Counter(
        one.baseline if one.outcome == "better" else one.model
        for one in comparisons
        if one.outcome in ("better", "worse")
    )

    def place(model: Model) -> tuple[int, list[float], str]:
        measures = (first_by, *(area.key for area in Area))
        merits = [sign_of(measure) * model.expected(measure).value for measure in measures]
        deficits = [math.inf if math.isnan(merit) else -round(merit, _DECIMALS) for merit in merits]
        return losses[model.name], deficits, model.name

    return sorted(models, key=place)
