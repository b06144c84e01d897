"""Each segment's figures at the one threshold, and the finding `weak-segment`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from kurves.arrays import Ints
from kurves.evaluation.criteria import Criteria
from kurves.evaluation.evidence import Detail, Evidence, Finding, Scores
from kurves.evaluation.models import areas_of, by_class, sample_of
from kurves.evaluation.records import BinaryModel, Model, Segment
from kurves.metrics import rates
from kurves.metrics.intervals import SIGNIFICANCE, Estimate, newcombe_variance
from kurves.metrics.ranking import Area
from kurves.metrics.sample import ClassSizes
from kurves.problem import Binary
from kurves.tables.rows import Rows

# On many rows any gap is beyond chance, so a smaller one than these is not worth a finding.
_SMALLEST_GAPS = {"auc": 0.02, "recall": 0.05}


def _segment(
    column: str,
    value: str,
    rows: Rows,
    scores: Scores,
    members: Ints,
    model: Model,
    criteria: Criteria,
) -> Segment:
    """The folds are pooled, as a segment's part of one would be too small."""
    classes = by_class(replace(rows, folds=None), scores.values[members], criteria.rule.prevalence)
    segment = Segment(
        column=column,
        value=value,
        model=model.name,
        rows=len(rows),
        areas=areas_of(classes, criteria) if classes else dict.fromkeys(Area, Estimate(math.nan)),
        class_sizes=[one.pooled.sizes for one in classes.values()],
    )
    if not isinstance(model, BinaryModel):
        return segment
    assert isinstance(rows.problem, Binary)
    sample = sample_of(
        rows, rows.problem.positive, scores.decision_values[members], criteria.rule.prevalence
    )
    flagged = sample.scores >= model.decision.choice.threshold
    return replace(
        segment,
        counts=rates.count(sample, flagged),
        rates=rates.estimate_rates(sample, flagged, model.decision.inflation, criteria.rule.rates),
        positives=sample.sizes.positives,
    )


def segments_of(evidence: Evidence, models: list[Model], criteria: Criteria) -> list[Segment]:
    segments = []
    for segmenting in evidence.segmentings:
        codes = segmenting.codes[evidence.rows.places_in_table(np.arange(len(evidence.rows)))]
        for code in np.unique(codes):
            members, value = np.flatnonzero(codes == code), segmenting.values[code]
            rows = evidence.rows.select(members)
            segments += [
                _segment(segmenting.column, value, rows, scores, members, model, criteria)
                for scores, model in zip(evidence.models, models, strict=True)
            ]
    return segments


class _Test(NamedTuple):
    segment: Segment
    measure: str
    value: float
    elsewhere: float
    p: float


def _variance(segment: Segment, measure: str, truth: float) -> float:
    """Of a segment's figure, if that is `truth` in every segment."""
    if measure == "recall":
        return truth * (1 - truth) / segment.positives
    sizes: list[ClassSizes] = segment.class_sizes
    return float(np.mean([newcombe_variance(truth, *one) for one in sizes])) / max(
        1, len(sizes) / 2
    )


def _tests(segments: list[Segment], measure: str) -> Iterator[_Test]:
    """Each segment against the mean of the others. Their pooled AUC would count base rates too."""
    figures = [(one, one.estimate(measure).value) for one in segments]
    known = [segment for segment, value in figures if not math.isnan(value)]
    if len(known) < 2:
        return
    values = np.array([value for _, value in figures if not math.isnan(value)])
    weights = np.array([1 / _variance(segment, measure, 0.5) for segment in known])
    overall = float(np.average(values, weights=weights))
    variances = np.array([_variance(segment, measure, overall) for segment in known])
    for place, segment in enumerate(known):
        others = np.arange(len(known)) != place
        shares = weights[others] / weights[others].sum()
        elsewhere, own = float(shares @ values[others]), segment.estimate(measure)
        # Where the risk is low, a right model flags few. It then also misses few among those passed.
        if measure == "recall":
            npvs = np.array([one.rates["npv"].value for one in known])
            if not npvs[place] < shares @ np.nan_to_num(npvs[others], nan=1):
                continue
        # Few errors are skewed, so the segment's own interval must also fall short.
        if own.high < elsewhere and elsewhere - own.value >= _SMALLEST_GAPS[measure]:
            halfway = _variance(segment, measure, (own.value + elsewhere) / 2)
            error = math.sqrt(max(variances[place], halfway) + shares**2 @ variances[others])
            p = float(ndtr((own.value - elsewhere) / error))
            yield _Test(segment, measure, own.value, elsewhere, p)


def weak_segments(segments: list[Segment], model: Model) -> list[Finding]:
    """Where the model ranks worse or else, at its threshold, finds fewer of the positives."""
    own = [segment for segment in segments if segment.model == model.name]
    measures = ("auc", "recall") if isinstance(model, BinaryModel) else ("auc",)
    weak: dict[tuple[str, str], _Test] = {}
    for column in dict.fromkeys(segment.column for segment in own):
        for measure in measures:
            for test in _tests([one for one in own if one.column == column], measure):
                if test.p * len(own) * len(measures) < SIGNIFICANCE:
                    weak.setdefault((column, test.segment.value), test)
    findings = []
    for (column, value), test in weak.items():
        evidence: dict[str, Detail] = {"column": column, "value": value, "model": model.name}
        evidence |= {
            "rows": test.segment.rows,
            test.measure: test.value,
            "elsewhere": test.elsewhere,
        }
        findings.append(Finding("weak-segment", evidence, test.measure))
    return findings
