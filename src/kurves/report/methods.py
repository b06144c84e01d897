"""The paragraph that a paper's methods section needs."""

import kurves
from kurves.baselines.run import Run
from kurves.estimators.splits import LEAVE_ONE_OUT
from kurves.evaluation.records import BinaryModel
from kurves.messages import catalogue
from kurves.report.grouping import describe_reasons
from kurves.report.notes import Notes


def _on_the_rows(run: Run) -> list[str]:
    say, evidence, rows = catalogue(run.lang), run.evidence, run.evidence.rows
    sizes = dict(zip(rows.classes, evidence.class_sizes, strict=True))
    facts = {"version": kurves.__version__, "rows": sum(evidence.class_sizes)}
    if run.positive is None:
        lines = [say("methods.classes", **facts, classes=len(sizes))]
    else:
        lines = [say("methods.binary", **facts, label=run.positive, count=sizes[run.positive])]
    if evidence.unlabelled:
        lines.append(say("methods.unlabelled", count=evidence.unlabelled))
    if evidence.incomplete:
        lines.append(say("methods.incomplete", count=evidence.incomplete))
    if lower := [scores.name for scores in evidence.models if scores.is_lower]:
        lines.append(say("methods.lower", models=say.join(lower)))
    if evidence.grouping.is_detected:
        count = evidence.grouping.group_count
        lines.append(say("methods.detected", reasons=describe_reasons(run), count=count))
    if evidence.promised:
        lines.append(say("methods.check"))
    if run.tuning:
        design = {"folds": len(rows.fold_names), "rows": len(rows), "seed": evidence.seed}
        lines.append(say(f"methods.{evidence.scheme}", **design))
        key = "methods.tuned" if run.tuning.had_a_choice else "methods.fixed"
        lines.append(say(key, setting=Notes(run).setting(run.tuning.best)))
        if any(column.kind == "words" for column in run.columns):
            lines.append(say("methods.words"))
        if run.tuning.sampled_rows:
            lines.append(say("methods.sampled", rows=run.tuning.sampled_rows))
        if run.tuning.calibration:
            lines.append(say("methods.calibrated", method=run.tuning.calibration))
    return lines


def _on_the_figures(run: Run) -> list[str]:
    say, rows = catalogue(run.lang), run.evidence.rows
    lines = [say("methods.delong" if run.criteria.interval else "methods.auc"), say("methods.ap")]
    is_loo = run.evidence.scheme == LEAVE_ONE_OUT
    applies = {
        "macro": run.positive is None,
        "folds": rows.folds is not None and not is_loo,
        "pooled": is_loo,
        "groups": rows.groups is not None,
        "weights": rows.weights is not None,
    }
    return lines + [say(f"methods.{key}") for key in applies if applies[key]]


def _on_the_threshold(run: Run, model: BinaryModel) -> list[str]:
    say = catalogue(run.lang)
    lines = [say("methods.threshold", rule=Notes(run).rule())]
    if model.decision.basis == "corrected":
        lines.append(say("methods.expected", seed=run.evidence.seed))
    if run.rule.prevalence is not None:
        lines.append(say("methods.prevalence", prevalence=f"{100 * run.rule.prevalence:g}%"))
    if any(one.of_probabilities for one in run.models):
        lines.append(say("methods.calibration"))
    return lines


def methods_paragraph(run: Run) -> str:
    say, lines = catalogue(run.lang), [*_on_the_rows(run), *_on_the_figures(run)]
    if isinstance(run.best, BinaryModel):
        lines += _on_the_threshold(run, run.best)
    if run.comparisons:
        measures = say.join(say(f"measure.{key}") for key in run.criteria.deciding)
        lines.append(say("methods.comparisons", measures=measures))
    return say.sentences(lines)
