"""Put the user's criteria to the evidence. The one path for the baseline and for any scores."""

from dataclasses import replace

from kurves import memory
from kurves.errors import InputError, worded
from kurves.evaluation import score_checks
from kurves.evaluation.comparisons import Contestant, compare, ranked
from kurves.evaluation.criteria import AREAS, Criteria
from kurves.evaluation.evidence import Evidence, holds_training_rows
from kurves.evaluation.gates import gate_checks
from kurves.evaluation.label_noise import doubtful_labels
from kurves.evaluation.models import areas_of, by_class, judge_model, takes_sparse_scores
from kurves.evaluation.records import Assessment
from kurves.evaluation.segments import segments_of, weak_segments
from kurves.evaluation.since_shipping import changes, other_losses
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area
from kurves.problem import FEW_CLASSES, Binary
from kurves.tables.rows import Rows

# The peak memory of judging, for each row and model.
_BYTES_IF_BINARY, _BYTES_FOR_EACH_CLASS = 24, 150


def check_memory(rows: Rows, models: int, sparse_models: int = 0) -> None:
    """`sparse_models` are further ones, which among many classes give few of them a score."""
    count, classes = len(rows), len(rows.classes)
    columns = (
        classes * models + (FEW_CLASSES if takes_sparse_scores(rows) else classes) * sparse_models
    )
    per_row = _BYTES_IF_BINARY * columns / 2 if classes == 2 else _BYTES_FOR_EACH_CLASS * columns
    job = worded("Judging {rows:,} rows of {classes} classes", rows=count, classes=classes)
    memory.require(count * per_row, job)


def _contestants(evidence: Evidence, criteria: Criteria) -> list[Contestant]:
    contestants = []
    for scores in evidence.models:
        classes = by_class(evidence.rows, scores.values, criteria.rule.prevalence)
        if not classes:
            weighted = "" if evidence.rows.weights is None else worded(" with a weight above 0")
            raise InputError(
                worded(
                    "No fold holds rows of two classes{weighted}, so AUC and AP are undefined. "
                    "Use fewer or larger folds, or add rows.",
                    weighted=weighted,
                )
            )
        model = judge_model(evidence, criteria, scores, classes)
        contestants.append(Contestant(model, list(classes.values()), scores.values))
    return contestants


def _evaluate_unseen_groups(
    evidence: Evidence, criteria: Criteria
) -> dict[str, dict[Area, Estimate]]:
    unseen = evidence.unseen_groups
    if unseen is None or unseen.rows is None:
        return {}
    prevalence = criteria.rule.prevalence
    by_model = {
        name: by_class(unseen.rows, unseen.scores[name], prevalence) for name in unseen.scores
    }
    return {name: areas_of(classes, criteria) for name, classes in by_model.items() if classes}


def judge(evidence: Evidence, criteria: Criteria) -> Assessment:
    rows = evidence.rows
    names = [scores.name for scores in evidence.models]
    criteria.check(rows.problem, names, is_shipped=evidence.promised is not None)
    contestants = _contestants(evidence, criteria)
    models = [contestant.model for contestant in contestants]
    shares = [one.share for one in models[0].classes]
    if isinstance(rows.problem, Binary):
        shares.append(1 - shares[0])
    imbalance = score_checks.imbalance(shares)
    lead = AREAS.get(criteria.judge_by or "", Area.AP if imbalance else Area.AUC)
    comparisons = compare(rows, contestants, criteria)
    # Decisions are far noisier than an area, so only a pinned measure or money outranks that.
    first_by = criteria.judge_by or ("cost" if criteria.rule.is_priced else lead.key)
    from_the_best = ranked(models, comparisons, first_by)

    best, segments = from_the_best[0], segments_of(evidence, models, criteria)
    # A baseline's doubts are its own, as predictions.csv holds its decisions.
    doubter = models[0] if evidence.is_fitted_here else best
    doubts, noise = doubtful_labels(rows, evidence.models[names.index(doubter.name)], doubter)
    findings = [*evidence.findings, *score_checks.of_models(evidence, models, best)]
    findings += [*imbalance, *noise, *weak_segments(segments, best)]
    since_shipping = changes(best, evidence.promised, criteria) if evidence.promised else None
    gate = gate_checks(models, comparisons, since_shipping, criteria)
    if holds_training_rows(findings):
        gate = [replace(check, outcome="seen") for check in gate]
    return Assessment(
        evidence=evidence,
        criteria=criteria,
        models=models,
        ranked=from_the_best,
        comparisons=comparisons,
        segments=segments,
        unseen_areas=_evaluate_unseen_groups(evidence, criteria),
        changes=since_shipping,
        other_losses=other_losses(best, evidence.promised, criteria) if evidence.promised else [],
        gate=gate,
        findings=score_checks.by_urgency(findings),
        doubts=doubts,
        doubter=doubter.name,
        lead=lead,
        majority_accuracy=max(shares),
    )
