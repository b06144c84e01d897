"""Choose a threshold, count its errors, and estimate its rates on new rows."""

import math
from dataclasses import replace

import numpy as np

from kurves.evaluation.evidence import Scores
from kurves.evaluation.records import Decision
from kurves.metrics.areas import OneVsRest
from kurves.metrics.operating_point import OperatingPoint, correct_operating_point
from kurves.metrics.promises import EVERYTHING, NOTHING
from kurves.metrics.ranking import MOST_THRESHOLDS, Counts, Ranking
from kurves.metrics.rates import estimate_rates
from kurves.metrics.rules import Rule
from kurves.metrics.sample import Sample


def _outline_with(ranking: Ranking, row: Counts) -> Counts:
    """The table of thresholds must have the chosen one, which other rows may have chosen."""
    table = ranking.outline
    if not math.isfinite(row.thresholds) or row.thresholds in table.thresholds:
        return table
    place = int(np.searchsorted(-table.thresholds, -row.thresholds))
    table = Counts.join([table[:place], row, table[place:]])
    if len(table) <= MOST_THRESHOLDS or ranking.distinct <= MOST_THRESHOLDS:
        return table
    # It takes the place of a row in the middle, where they lie close.
    return table[np.arange(len(table)) != len(table) // 2 + (place == len(table) // 2)]


def _correct_selection(
    rule: Rule, model: Scores, sample: Sample, threshold: float, seed: int
) -> OperatingPoint:
    if model.selection is None:
        return correct_operating_point(rule, sample, threshold, seed)
    if (scores := model.selection.raw_scores) is not None:
        if math.isfinite(threshold):
            threshold = float(scores.min(initial=NOTHING, where=sample.scores >= threshold))
        sample = replace(sample, scores=scores)
    return correct_operating_point(
        rule, sample, threshold, seed, model.selection.nested_scores, model.selection.refit
    )


def decide(rule: Rule, model: Scores, judged: OneVsRest, seed: int) -> Decision:
    """Apply `rule` to the scores of the final model, on which all thresholds are counted too."""
    counted = judged.pooled
    if model.final_values is not None:
        counted = replace(counted, scores=model.final_values)
    rule = rule.for_model(model.name, len(counted.scores), model.is_lower)
    # A held-out set serves a rule that needs no labels, and leaves nothing to correct.
    is_held_out = model.selection is not None and not judged.is_cross_validated
    selection = counted
    if model.selection is not None and (rule.uses_labels or not is_held_out):
        selection = replace(model.selection.sample, prevalence=rule.prevalence)
    choice = rule.choose(selection)
    if is_held_out:
        point = OperatingPoint.from_threshold(counted, choice.threshold)
    else:
        point = _correct_selection(rule, model, selection, choice.threshold, seed)

    ranking = counted.ranking
    lowest = min(ranking.lowest, selection.ranking.lowest)
    threshold = lowest if choice.threshold == EVERYTHING else choice.threshold
    counts = ranking.at(threshold)
    rates = expected = point.estimate_rates(judged.inflation, rule.rates)
    flagged = counted.scores >= threshold
    is_estimate = point.is_corrected or not np.array_equal(point.flagged, flagged)
    if is_estimate:
        rates = estimate_rates(counted, flagged, judged.inflation, rule.rates)
    return Decision(
        choice=choice,
        threshold=math.nan if threshold == NOTHING else threshold,
        counts=counts,
        rates=rates,
        inflation=judged.inflation,
        table=_outline_with(ranking, counts),
        ranking=ranking,
        basis="corrected" if is_estimate else "plain",
        expected=expected,
        point=point,
        tuning=selection.ranking.outline,
    )
