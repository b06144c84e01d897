"""Rows whose labels may be wrong, by confident learning (Northcutt, Jiang, Chuang 2021).

Where classes merely overlap, errors die out as the model grows sure. Wrong labels do not.
"""

import numpy as np
from scipy.special import bdtrc

from kurves.arrays import Ints, Matrix
from kurves.evaluation.evidence import Finding, Scores
from kurves.evaluation.records import BinaryModel, Doubt, Model
from kurves.evaluation.score_checks import FEW_SCORES, distinct_scores
from kurves.metrics.class_scores import highest, of_labels, winners
from kurves.metrics.ranking import are_probabilities
from kurves.problem import FEW_CLASSES, Binary
from kurves.tables.rows import Rows

_LISTED_DOUBTS = 20
_SCANNED_ROWS = 2_000_000
_AUC_TO_DOUBT, _AUC_TO_WARN = 0.7, 0.8
# Among the surest quarter of the rows, errors persist if they are at least this many, this share
# of those rows, and this share of the overall error rate; and if overlap alone, which leaves about
# a quarter of that rate, would seldom give so many.
_FEWEST_ERRORS, _LOWEST_RATE, _PERSISTING_SHARE = 5, 0.01, 0.45
_SHARE_LEFT_BY_OVERLAP, _SELDOM = 0.25, 0.01


def _doubted(labels: Ints, scores: Matrix, classes: int) -> Ints:
    """Rows that score another class above what that class's rows typically get; the worst first."""
    of_label = of_labels(scores, labels)
    sizes = np.bincount(labels, minlength=classes)
    typical = np.where(sizes, np.bincount(labels, of_label, classes) / sizes.clip(1), np.inf)
    confidence = highest(scores)
    doubted = np.flatnonzero((confidence > of_label) & (confidence >= typical[winners(scores)]))
    return doubted[np.argsort(of_label[doubted], kind="stable")]


def _persisting_error_rate(labels: Ints, scores: Matrix) -> float | None:
    """The error rate in the surest quarter of each predicted class, if errors persist there."""
    predicted, confidence, errors, surest = winners(scores), highest(scores), 0, 0
    # Of many classes, some are never predicted with confidence, so all are taken together.
    parts = predicted if scores.shape[1] <= FEW_CLASSES else np.zeros_like(predicted)
    for part in np.unique(parts):
        members = parts == part
        is_sure = confidence[members] >= np.quantile(confidence[members], 0.75)
        errors += int((labels != predicted)[members][is_sure].sum())
        surest += int(is_sure.sum())
    if surest > len(labels) / 2:  # Ties have swollen the surest quarter to most of the rows.
        return None
    overall = (predicted != labels).mean()
    enough = max(_FEWEST_ERRORS, _LOWEST_RATE * surest, _PERSISTING_SHARE * overall * surest)
    chance = bdtrc(errors - 1, surest, _SHARE_LEFT_BY_OVERLAP * overall)
    return errors / surest if errors >= enough and chance <= _SELDOM else None


def doubtful_labels(
    rows: Rows, model_scores: Scores, model: Model
) -> tuple[list[Doubt], list[Finding]]:
    """Only fine probabilities with some skill can tell a sure row from an unsure one."""
    if distinct_scores(model) <= FEW_SCORES or model.auc.value < _AUC_TO_DOUBT:
        return [], []
    step = len(rows) // _SCANNED_ROWS + 1
    labels, scores = rows.labels[::step], model_scores.decision_values[::step]
    if not are_probabilities(scores.min(), scores.max()):
        return [], []
    given, scores = scores, rows.problem.by_class(scores)
    doubted = _doubted(labels, scores, len(rows.classes))
    if isinstance(model, BinaryModel) and isinstance(rows.problem, Binary):
        flagged = given[doubted] >= model.decision.choice.threshold
        doubted = doubted[flagged != (labels[doubted] == rows.problem.positive)]
    listed = doubted[:_LISTED_DOUBTS]
    suggested, confidence = winners(scores), highest(scores)
    doubts = [
        Doubt(
            row=int(place) + 1,
            label=rows.classes[labels[row]],
            suggested=rows.classes[suggested[row]],
            confidence=float(confidence[row]),
            score=float(given[row] if given.ndim == 1 else confidence[row]),
        )
        for row, place in zip(listed, rows.places_in_table(listed * step), strict=True)
    ]
    rate = _persisting_error_rate(labels, rows.problem.by_class(model_scores.values[::step]))
    if rate is None or not doubts or model.auc.value < _AUC_TO_WARN:
        return doubts, []
    numbers = [doubt.row for doubt in doubts]
    return doubts, [
        Finding("label-noise", {"doubted": len(doubted), "rate": rate, "rows": numbers})
    ]
