"""result.json. It says nothing of where the table came from, so every form of it gives the same."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from kurves.baselines.run import Run
from kurves.baselines.tuning import Spread, Tuning
from kurves.estimators.goals import Goal
from kurves.estimators.grid import Setting
from kurves.evaluation.records import BinaryModel, Comparison, Model, MulticlassModel, Segment
from kurves.grouping.proposal import Grouping
from kurves.metrics.differences import Difference
from kurves.metrics.gains import deciles
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area, Counts
from kurves.metrics.rates import CELLS, RATES
from kurves.options import RuleOptions, defaults
from kurves.problem import MOST_LISTED_CLASSES
from kurves.report import classes
from kurves.report.folder import RESULT_FORMAT
from kurves.report.measures import under_both_names
from kurves.report.methods import methods_paragraph
from kurves.report.notes import Notes
from kurves.report.verdict import Verdict
from kurves.tables.table import ROW_NAMES

Fields = dict[str, object]


def _strict(value: object) -> object:
    """Only JSON's own types, with null for what is undefined."""
    value = vars(value) if is_dataclass(value) else value
    if isinstance(value, Mapping):
        return {key: _strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_strict(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _whole(value: float) -> float:
    return int(value) if float(value).is_integer() else value


def _by_key(by_area: Mapping[Area, object]) -> Fields:
    return {area.key: value for area, value in by_area.items()}


def _counts(counts: Counts | None) -> Fields | None:
    if counts is None:
        return None
    cells: Fields = {cell: _whole(getattr(counts, cell)) for cell in CELLS}
    return cells | {rate.name: rate.of(counts) for rate in RATES}


def _setting(setting: Setting) -> Fields:
    return setting.by_name() | ({} if math.isfinite(setting.p) else {"p": "inf"})


def _interval(estimate: Estimate) -> Fields:
    return {"low": estimate.low, "high": estimate.high}


def _at_a_threshold(model: BinaryModel, counts: Counts, rates: dict[str, Estimate]) -> Fields:
    rates = under_both_names(rates)
    return {
        "threshold": model.in_own_units(model.decision.threshold),
        **{cell: _whole(getattr(counts, cell)) for cell in CELLS},
        "cost": None,
        **{name: estimate.value for name, estimate in rates.items()},
        "intervals": {name: _interval(estimate) for name, estimate in rates.items()},
    }


def _decision(run: Run, model: BinaryModel) -> Fields:
    decision, choice = model.decision, model.decision.choice
    expected = under_both_names(decision.expected)
    fields: Fields = {
        "rule": run.rule.name,
        "met": choice.met,
        **_at_a_threshold(model, decision.counts, decision.rates),
        "majority_accuracy": run.majority_accuracy,
        "expected": {
            name: {"value": one.value, **_interval(one)} for name, one in expected.items()
        },
        "basis": decision.basis,
    }
    if not choice.met:
        fields["attainable"] = choice.attainable
        fields["rows_needed"] = _whole(choice.rows_needed)
        fields["observed_threshold"] = model.in_own_units(choice.observed_threshold)
        fields["observed_best"] = choice.observed_best
    return fields


def _among_classes(run: Run, model: MulticlassModel) -> Fields:
    def counted(figures: classes.ClassFigures | classes.Confusion) -> Fields:
        return figures._asdict() | {"rows": _whole(figures.rows)}

    each = map(counted, classes.each_class(run, model))
    return {
        "majority_accuracy": run.majority_accuracy,
        "classes": {figures.pop("label"): figures for figures in each},
        "confusion": model.confusion if len(model.confusion) <= MOST_LISTED_CLASSES else None,
        "worst_classes": [one.label for one in classes.worst_classes(run, model)],
        "most_confused": list(map(counted, classes.most_confused(run, model))),
    }


def _model(run: Run, model: Model) -> Fields:
    estimates = model.of_probabilities | (model.rates if isinstance(model, MulticlassModel) else {})
    values = {name: estimate.value for name, estimate in estimates.items()}
    fields: Fields = {
        **_by_key(model.areas),
        "chance_ap": model.chance_ap,
        "brier": model.brier,
        "log_loss": values.get("log_loss"),
        "intervals": {name: _interval(estimate) for name, estimate in estimates.items()},
        "folds_used": max(one.folds_used for one in model.classes),
        "decision": None,
    }
    if run.evidence.random_split and model is run.models[0]:
        fields["random_split"] = _by_key(run.evidence.random_split)
    if (unseen := run.evidence.unseen_groups) and unseen.rows and model.name in run.unseen_areas:
        fields["unseen_groups"] = {
            "rows": len(unseen.rows),
            **_by_key(run.unseen_areas[model.name]),
        }
    if before := model.uncalibrated:
        fields["uncalibrated"] = {**_by_key(before.areas), "brier": before.brier}
    if isinstance(model, MulticlassModel):
        fields |= {name: values[name] for name in model.rates}
        fields |= _among_classes(run, model)
    if isinstance(model, BinaryModel):
        fit, parts = model.reliability, ("miscalibration", "discrimination", "uncertainty")
        fields["decision"] = _decision(run, model)
        fields["at_half"] = _counts(model.at_half)
        fields["partial_auc"] = model.partial_auc
        fields["pooled_ap"] = model.pooled_ap
        fields["calibration"] = fit and {
            **{part: getattr(fit, part) for part in parts},
            **{part: values[f"calibration_{part}"] for part in ("slope", "intercept")},
        }
        fields["lower"] = model.is_lower
        fields["lift"] = deciles(model.classes[0].table)
    return fields


def _describe_grouping(grouping: Grouping) -> Fields | None:
    if not grouping.applied:
        return None
    source = grouping.applied[0].source
    return {"source": source, "column": grouping.column, "group_count": grouping.group_count}


def _difference(difference: Difference) -> Fields:
    low, high = difference.interval(tests=1)
    parts = {part: getattr(difference, part) for part in ("value", "low", "high", "p", "p_holm")}
    return {**parts, "unadjusted": {"low": low, "high": high}}


def _comparison(comparison: Comparison) -> Fields:
    return {
        "model": comparison.model,
        "baseline": comparison.baseline,
        **{measure: _difference(one) for measure, one in comparison.differences.items()},
        "outcome": comparison.outcome,
        "decided_by": comparison.decided_by,
    }


def _segment(run: Run, segment: Segment) -> Fields:
    model, decision = run.named(segment.model), None
    if isinstance(model, BinaryModel) and segment.counts is not None:
        decision = _at_a_threshold(model, segment.counts, segment.rates)
    named = {part: getattr(segment, part) for part in ("column", "value", "model", "rows")}
    return {**named, **_by_key(segment.areas), "decision": decision}


def _since_shipping(run: Run) -> Fields | None:
    if run.changes is None:
        return None
    changes = {
        one.measure: {
            "then": one.then.value,
            "now": one.now.value,
            "value": one.gap.value,
            **_interval(one.gap),
        }
        for one in (*run.changes, *run.other_losses)
    }
    return {"outcome": run.since_shipping, **changes}


def _gate(run: Run) -> Fields | None:
    checks = [
        {
            **{
                part: getattr(check, part)
                for part in ("gate", "model", "limit", "outcome", "passed")
            },
            "value": check.found.value,
            **_interval(check.found),
            "message": sentence,
        }
        for check, sentence in zip(run.gate, Verdict(run).gate(), strict=True)
    ]
    return {"passed": run.passes_the_gate, "checks": checks} if checks else None


def _scored(setting: Setting, areas: Mapping[Area, Spread] | Mapping[Goal, Spread]) -> Fields:
    fields = _setting(setting)
    for area, spread in areas.items():
        fields[area.key], fields[f"{area.key}_std"] = spread.mean, spread.std
    return fields


def _tuning(tuning: Tuning | None) -> Fields:
    if tuning is None:
        return {"best": None, "sweep": []}
    sweep = tuning.sweep
    return {
        "best": _setting(tuning.best),
        "best_by_fold": [_setting(setting) for setting in tuning.by_fold],
        "select": tuning.select.key,
        "tuning_sample": tuning.sampled_rows,
        "column_weights": tuning.column_weights,
        "variants": [
            _scored(variant.setting, variant.areas)
            | _scored(variant.setting, variant.decisions)
            | {"at_half": _counts(variant.at_half)}
            for variant in tuning.variants
        ],
        "sweep": [
            _scored(
                setting,
                {goal: Spread(means[goal], stds[goal]) for goal in tuning.select.measured_with},
            )
            for setting, means, stds in zip(sweep.settings, sweep.means, sweep.stds, strict=True)
        ],
    }


def to_dict(run: Run) -> dict[str, Any]:
    evidence, rows = run.evidence, run.evidence.rows
    verdict, notes = Verdict(run), Notes(run)
    fields = {
        "format": RESULT_FORMAT,
        "rows": sum(evidence.class_sizes),
        "unlabelled": evidence.unlabelled,
        "incomplete": evidence.incomplete,
        "unscored": evidence.unscored,
        "stray_labels": evidence.strays,
        "positive": run.positive,
        "prevalence": run.prevalence,
        "labels": dict(zip(rows.classes, evidence.class_sizes, strict=True)),
        "features": run.features,
        "evaluation": {
            "scheme": evidence.scheme,
            "rows": len(rows),
            "folds": None if rows.folds is None else run.evidence.fold_count,
            "seed": evidence.seed,
            "grouping": _describe_grouping(evidence.grouping),
        },
        "rule": defaults(RuleOptions) | vars(run.rule),
        "judge_by": run.criteria.judge_by,
        "interval": run.criteria.interval,
        "methods": methods_paragraph(run),
        "best_model": run.best.name,
        "verdict": verdict.say.sentences(verdict.paragraphs()),
        "models": {model.name: _model(run, model) for model in run.models},
        "comparisons": list(map(_comparison, run.comparisons)),
        "since_shipping": _since_shipping(run),
        "gate": _gate(run),
        "segments": [_segment(run, segment) for segment in run.segments],
        "findings": [
            {"code": finding.code, "message": notes.finding(finding), "evidence": finding.evidence}
            for finding in run.findings
        ],
        "review": run.doubts,
        "columns": [
            {"name": one.name, "kind": one.kind, "gaps": one.gaps, "stray_words": one.strays}
            for one in run.columns
            if one.name != ROW_NAMES
        ],
        **_tuning(run.tuning),
    }
    return {key: _strict(value) for key, value in fields.items()}


def to_json(run: Run) -> bytes:
    return (json.dumps(to_dict(run), indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()
