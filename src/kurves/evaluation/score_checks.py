"""Findings that the scores and labels alone can show."""

from kurves.evaluation.evidence import Detail, Evidence, Finding
from kurves.evaluation.records import BinaryModel, Model
from kurves.grouping.proposal import Grouping, count_groups
from kurves.metrics.ranking import Area
from kurves.problem import FEW_CLASSES
from kurves.tables.cells import count_codes
from kurves.tables.rows import Rows

# From the most to the least urgent.
CODES = (
    "leak",
    "synthetic",
    "drift",
    "reversed",
    "ordered",
    "repeated-id",
    "no-signal",
    "weak-segment",
    "few-groups",
    "duplicates",
    "outliers",
    "few-positives",
    "label-noise",
    "imbalance",
    "coarse-scores",
    "grid-edge",
)
_CODE_BY_REASON = {"duplicates": "duplicates", "blocks": "ordered"}
FEW_SCORES = 10
_ENOUGH_ROWS, _ENOUGH_GROUPS = 50, 10
_IMBALANCED = 2.5  # The ratio of the largest class to the smallest.
_CLEARLY_REVERSED, _PERFECT = 0.2, 0.999  # In AUC.


def by_urgency(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: CODES.index(finding.code))


def imbalance(shares: list[float]) -> list[Finding]:
    if min(shares) * _IMBALANCED > max(shares):
        return []
    kind = "main" if len(shares) <= FEW_CLASSES else "many"
    return [Finding("imbalance", {"smallest": min(shares), "majority": max(shares)}, kind)]


def distinct_scores(model: Model) -> int:
    return max(one.distinct for one in model.classes)


def _few_positives(rows: Rows, model: Model) -> list[Finding]:
    sizes = dict(zip(rows.classes, count_codes(rows.labels, len(rows.classes)), strict=True))
    precisions = {one.label: one.areas[Area.AP] for one in model.classes}
    if isinstance(model, BinaryModel):  # Too few of either class leave its AP rough.
        precisions = dict.fromkeys(rows.classes, model.ap)
    rarest = min(precisions, key=lambda label: sizes[label])
    if sizes[rarest] >= _ENOUGH_ROWS:
        return []
    evidence: dict[str, Detail] = {"label": rarest, "rows": int(sizes[rarest])}
    evidence |= {"low": precisions[rarest].low, "high": precisions[rarest].high}
    return [
        Finding("few-positives", evidence, "main" if isinstance(model, BinaryModel) else "class")
    ]


def _few_groups(rows: Rows) -> list[Finding]:
    groups = 0 if rows.groups is None else count_groups(rows.groups)
    return [Finding("few-groups", {"groups": groups})] if 0 < groups < _ENOUGH_GROUPS else []


def _report_ungrouped_rows(grouping: Grouping) -> list[Finding]:
    """Return a finding for each kind of related rows that the folds or intervals ignore."""
    findings = {}
    for proposal in grouping.unapplied:
        evidence: dict[str, Detail] = {"rows": proposal.related_row_count}
        evidence |= {"groups": proposal.group_count}
        evidence |= {"column": proposal.column} if proposal.column else {}
        code = _CODE_BY_REASON.get(proposal.reason, "repeated-id")
        kind = "prefix" if proposal.reason == "prefix" else "main"
        findings[code, proposal.column] = Finding(code, evidence, kind)
    return list(findings.values())


def _no_better_than_guessing(model: Model, is_shipped: bool) -> list[Finding]:
    auc, scores = model.auc, model.classes[0].table.thresholds
    is_reversed = auc.high < 0.5 or auc.value < _CLEARLY_REVERSED
    if auc.low > 0.5 and not is_reversed:
        return []
    # The score of the predicted class, whichever that is, runs from just over a half to 1.
    starts_at_half = 0.5 <= scores.min() < 0.55 and 0.7 < scores.max() <= 1
    kind = "winner" if isinstance(model, BinaryModel) and starts_at_half else "main"
    if is_reversed and isinstance(model, BinaryModel) and model.is_lower:
        kind = "lower"
    if is_shipped:
        kind = "shipped" if is_reversed else "main"
    evidence: dict[str, Detail] = {"model": model.name, "auc": auc.value}
    evidence |= {"low": auc.low, "high": auc.high}
    return [Finding("reversed" if is_reversed else "no-signal", evidence, kind)]


def of_models(evidence: Evidence, models: list[Model], best: Model) -> list[Finding]:
    rows = evidence.rows
    findings = [*_few_positives(rows, best), *_few_groups(rows)]
    findings += _report_ungrouped_rows(evidence.grouping)
    for model in models:
        findings += _no_better_than_guessing(model, is_shipped=evidence.promised is not None)
        distinct = distinct_scores(model)
        if distinct <= min(FEW_SCORES, len(rows) / 2) and model.auc.value < _PERFECT:
            kind = "knn" if evidence.is_fitted_here and model is models[0] else "main"
            findings.append(
                Finding("coarse-scores", {"model": model.name, "distinct": distinct}, kind)
            )
    return findings
