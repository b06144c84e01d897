"""One model's figures, from its scores."""

import math
from collections.abc import Iterator

import numpy as np
import scipy

from kurves.arrays import Floats, Matrix
from kurves.evaluation.among_classes import rates_among_classes
from kurves.evaluation.criteria import Criteria
from kurves.evaluation.decisions import decide
from kurves.evaluation.evidence import Evidence, Scores
from kurves.evaluation.records import (
    BinaryModel,
    Distribution,
    Model,
    MulticlassModel,
    OneClass,
    Uncalibrated,
    Usefulness,
)
from kurves.matrices import dense
from kurves.metrics import losses
from kurves.metrics.areas import OneVsRest, SparseOneVsRest, macro, macro_value, plain_delong
from kurves.metrics.calibration import reliability, slope_and_intercept
from kurves.metrics.class_scores import winners
from kurves.metrics.confusion import count_pairs
from kurves.metrics.curves import Curves
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area, Ranking, are_probabilities
from kurves.metrics.rules import MaxFpr, MinSpecificity, Rule
from kurves.metrics.sample import Sample
from kurves.problem import FEW_CLASSES, Binary, Multiclass, judged_scores
from kurves.tables.rows import Rows

_BINS = 25
_LOWEST_COST_RATIO, _HIGHEST_COST_RATIO = 0.1, 100
_FEWEST_POSITIVES_IN_A_FOLD = 10  # With fewer, a fold's AP runs high.

ByClass = dict[int, OneVsRest]


def sample_of(rows: Rows, label: int, scores: Floats, prevalence: float | None) -> Sample:
    return Sample(
        truth=rows.labels == label,
        scores=scores,
        weights=rows.weights,
        groups=rows.groups,
        prevalence=prevalence,
    )


def _each_class(
    rows: Rows, scores: Matrix, prevalence: float | None
) -> Iterator[tuple[int, OneVsRest]]:
    problem, is_sparse = rows.problem, not isinstance(scores, np.ndarray)
    if not (is_sparse and takes_sparse_scores(rows)):
        for label, column in judged_scores(problem, dense(scores)).items():
            sample = sample_of(rows, label, column, prevalence)
            yield label, OneVsRest(sample, rows.folds, isinstance(problem, Multiclass))
        return
    columns = scipy.sparse.csc_array(scores)
    sizes = np.bincount(rows.labels, minlength=len(rows.classes))
    members = np.split(np.argsort(rows.labels, kind="stable"), sizes.cumsum())
    fold_sizes = np.array([len(rows)]) if rows.folds is None else np.bincount(rows.folds)
    for label in problem.judged:
        if sizes[label]:
            entries = slice(*columns.indptr[label : label + 2])
            scored, values = columns.indices[entries], columns.data[entries]
            yield label, SparseOneVsRest(members[label], scored, values, rows.folds, fold_sizes)


def takes_sparse_scores(rows: Rows) -> bool:
    """With weights or groups, no row can stand for another."""
    return len(rows.classes) > FEW_CLASSES and rows.weights is None and rows.groups is None


def by_class(rows: Rows, scores: Matrix, prevalence: float | None = None) -> ByClass:
    """The positive class, or each class that some fold can judge, against the rest."""
    return {label: one for label, one in _each_class(rows, scores, prevalence) if one.samples}


def macro_values(classes: ByClass) -> dict[Area, float]:
    return {area: macro_value(list(classes.values()), area) for area in Area}


def areas_of(classes: ByClass, criteria: Criteria) -> dict[Area, Estimate]:
    areas = {area: macro(list(classes.values()), area) for area in Area}
    if criteria.interval == "delong":
        areas[Area.AUC] = plain_delong(list(classes.values()))
    return areas


def _distribution(ranking: Ranking) -> Distribution:
    low, high = ranking.lowest, ranking.highest
    if ranking.holds_probabilities:
        low, high = min(low, 0.0), 1.0
    steps = np.linspace(0, 1, _BINS + 1)
    edges = low * (1 - steps) + (high if high > low else low + 1) * steps
    counts = ranking.at(np.append(edges[:-1], np.inf))
    return Distribution(
        edges=edges, positives=-np.diff(counts.recall), negatives=-np.diff(counts.fpr)
    )


def _usefulness(ranking: Ranking, rule: Rule) -> Usefulness:
    per_fp, per_fn = rule.costs
    given = per_fn / per_fp
    ratios = np.geomspace(
        min(_LOWEST_COST_RATIO, given / 2), max(_HIGHEST_COST_RATIO, given * 2), 100
    )
    costs = ranking.hull.cost(1.0, ratios[:, None])
    without_a_model = costs[:, [0, -1]].min(axis=1)  # Flagging no one, or everyone.
    probabilities = np.linspace(0.01, 0.99, 99)
    counts = ranking.at(probabilities)
    harm = counts.skew * counts.fp * probabilities / (1 - probabilities)
    return Usefulness(
        ratios=ratios,
        cost=costs.min(axis=1) / without_a_model,
        probabilities=probabilities,
        benefit=(counts.tp - harm) / counts.total if ranking.holds_probabilities else None,
    )


def _of_probabilities(rows: Rows, scores: Matrix, classes: ByClass) -> dict[str, Estimate]:
    if not are_probabilities(scores.min(), scores.max()):
        return {}
    first, inflation = next(iter(classes.values())), max(one.inflation for one in classes.values())
    labels = first.pooled.truth.view(np.int8) if isinstance(rows.problem, Binary) else rows.labels
    figures = {
        name: losses.mean_loss(loss, labels, scores, rows.weights, rows.groups, inflation)
        for name, loss in (("brier", losses.squared_error), ("log_loss", losses.log_loss))
    }
    if isinstance(rows.problem, Binary):
        slope, intercept = slope_and_intercept(first.pooled, inflation)
        figures |= {"calibration_slope": slope, "calibration_intercept": intercept}
    return figures


def _uncalibrated(rows: Rows, scores: Matrix | None, rule: Rule) -> Uncalibrated | None:
    if scores is None:
        return None
    classes, fit = by_class(rows, scores, rule.prevalence), None
    if isinstance(rows.problem, Binary):
        fit = reliability(classes[rows.problem.positive].pooled.ranking)
    brier = _of_probabilities(rows, scores, classes).get("brier", Estimate(math.nan))
    return Uncalibrated(areas=macro_values(classes), brier=brier.value, reliability=fit)


def _one_class(label: int, rows: Rows, one: OneVsRest, criteria: Criteria) -> OneClass:
    ranking = one.pooled.ranking
    return OneClass(
        label=rows.classes[label],
        share=ranking.outline.positives / ranking.outline.total,
        areas=areas_of({label: one}, criteria),
        curves=Curves.of(one),
        chance_ap=one.chance_ap,
        table=ranking.outline,
        distinct=ranking.distinct,
        folds_used=len(one.samples),
    )


def _partial_auc(one: OneVsRest, rule: Rule) -> float:
    if not isinstance(rule, MaxFpr | MinSpecificity) or rule.max_fpr == 0:
        return math.nan
    return float(np.mean([fold.ranking.partial_auc(rule.max_fpr) for fold in one.samples.values()]))


def _pooled_ap(one: OneVsRest) -> float:
    """NaN unless the folds are so thin that their mean AP runs high."""
    folds, positives = len(one.fold_rows), np.count_nonzero(one.pooled.truth)
    are_thin = folds > 1 and positives < _FEWEST_POSITIVES_IN_A_FOLD * folds
    return one.pooled.ranking.areas[Area.AP] if are_thin else math.nan


def judge_model(evidence: Evidence, criteria: Criteria, scores: Scores, classes: ByClass) -> Model:
    rows, rule = evidence.rows, criteria.rule
    each = [_one_class(label, rows, one, criteria) for label, one in classes.items()]
    shared = Model(
        name=scores.name,
        areas=areas_of(classes, criteria),
        chance_ap=float(np.mean([one.chance_ap for one in each])),
        of_probabilities=_of_probabilities(rows, scores.values, classes),
        classes=each,
        uncalibrated=_uncalibrated(rows, scores.uncalibrated, rule),
    )
    if isinstance(rows.problem, Multiclass):
        predicted = winners(scores.values)
        confusion = count_pairs(rows.labels, predicted, len(rows.classes), rows.weights)
        rates = rates_among_classes(rows, scores.values, predicted, confusion, classes)
        return MulticlassModel(**vars(shared), confusion=confusion, rates=rates)
    positive = classes[rows.problem.positive]
    ranking, decision = positive.pooled.ranking, decide(rule, scores, positive, evidence.seed)
    fit = reliability(ranking)
    return BinaryModel(
        **vars(shared),
        decision=decision,
        at_half=decision.ranking.at(0.5) if fit else None,
        partial_auc=_partial_auc(positive, rule),
        pooled_ap=_pooled_ap(positive),
        reliability=fit,
        distribution=_distribution(decision.ranking),
        usefulness=_usefulness(ranking, rule),
        is_lower=scores.is_lower,
    )
