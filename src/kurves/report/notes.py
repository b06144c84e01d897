"""The sentences around the verdict: what was judged and how, the findings, and the input."""

import math

from kurves.baselines.run import Run
from kurves.baselines.tuning import Tuning, Variant
from kurves.calls import quoted_for_a_shell
from kurves.estimators.goals import Goal
from kurves.estimators.grid import Setting
from kurves.evaluation.evidence import Finding
from kurves.evaluation.records import BinaryModel, Model
from kurves.grouping.proposal import count_groups
from kurves.messages import catalogue
from kurves.metrics.ranking import Area
from kurves.metrics.rules import MaxFpr, MinSpecificity, Promise, ShippedThreshold, Top
from kurves.report.findings import MOST_QUOTED, finding_text
from kurves.report.number_formats import share
from kurves.scaling.fitting import LEARNERS
from kurves.tables.columns.column import FEATURE_KINDS, VECTOR_KINDS, Column

_MOST_CLASSES, _MOST_NOTES, _MOST_WORDS, _LONGEST_WORD = 8, 20, 3, 30


class Notes:
    def __init__(self, run: Run) -> None:
        self.run, self.say = run, catalogue(run.lang)

    def setting(self, setting: Setting) -> str:
        say = self.say
        scaling = say("word.unscaled" if setting.scaling == "none" else f"word.{setting.scaling}")
        weights = say(f"word.{setting.weights}")
        distance = say("word.cosine") if setting.is_cosine else f"p={setting.p}"
        return say("word.setting", k=setting.k, weights=weights, distance=distance, scaling=scaling)

    def rule(self) -> str:
        rule, say = self.run.rule, self.say
        if isinstance(rule, ShippedThreshold):
            return say("rule.shipped")
        if isinstance(rule, Top):
            key = "rule.top_share" if rule.is_share else "rule.top"
            return say(key, amount=rule.amount, percentage=100 * rule.amount)
        if not isinstance(rule, Promise):
            return say(f"rule.{rule.name}", **vars(rule))
        promise = say(f"rule.{rule.name}", target=f"{100 * rule.target:g}%")
        return say("rule.observed" if rule.observed else "rule.margin", rule=promise)

    def badge(self, finding: Finding) -> str:
        return self.say(f"badge.{finding.code}")

    def tag(self, variant: Variant, best: Setting) -> str:
        """What makes a fixed setting special, if anything."""
        if variant.setting == best:
            return self.say("figure.winner")
        return "" if variant.setting.differs_only_in_k(best) else self.say("figure.plain")

    def facts(self) -> list[str]:
        """What was judged, and how."""
        run, say, rows, scheme = (
            self.run,
            self.say,
            self.run.evidence.rows,
            self.run.evidence.scheme,
        )
        facts = [say("note.size", rows=sum(run.evidence.class_sizes))]
        if run.tuning:
            count = len(run.features)
            facts.append(say("note.features" if count > 1 else "note.one_feature", count=count))
        if run.prevalence is None:
            facts.append(say("note.classes", count=len(rows.classes)))
        else:
            facts.append(say("note.positive", label=run.positive, share=share(run.prevalence)))
        if scheme == "cross-validation" and run.tuning and run.tuning.had_a_choice:
            scheme = "nested"
        facts.append(say(f"note.{scheme}", folds=len(rows.fold_names), rows=len(rows)))
        if rows.groups is not None:
            facts.append(say("note.grouped", count=count_groups(rows.groups)))
        return facts

    def finding(self, finding: Finding) -> str:
        return finding_text(finding, self.say)

    def _on_tuning(self, tuning: Tuning, model: Model) -> list[str]:
        say = self.say
        key = "note.best" if tuning.had_a_choice else "note.fixed"
        notes = [say(key, setting=self.setting(tuning.best))]
        if tuning.had_a_choice and tuning.select not in (Goal.AP, Goal.AUC):
            score = tuning.sweep.means[tuning.sweep.settings.index(tuning.best), tuning.select]
            notes.append(
                say("note.selected", measure=say(f"measure.{tuning.select.key}"), value=score)
            )
        weights = tuning.column_weights if tuning.best.scaling in LEARNERS else None
        vectors = (column.name for column in self.run.columns if column.kind in VECTOR_KINDS)
        if weights and (unused := [name for name in vectors if not weights[name]]):
            notes.append(say("note.unhelpful", columns=say.quoted(unused, MOST_QUOTED)))
        if tuning.sampled_rows:
            notes.append(say("note.sampled", rows=tuning.sampled_rows))
        if before := model.uncalibrated:
            figures = {"brier": model.brier, "brier_before": before.brier}
            for area in Area:
                figures[area.key] = model.areas[area].value
                figures[f"{area.key}_before"] = before.areas[area]
            notes.append(say("note.calibrated", method=tuning.calibration, **figures))
        return notes

    def _on_classes(self, model: Model, folds: int) -> list[str]:
        say, notes = self.say, []
        folds_used = {one.label: one.folds_used for one in model.classes}
        if rare := [label for label, count in folds_used.items() if count < folds]:
            notes.append(say("note.rare", classes=say.some(rare, _MOST_CLASSES)))
        if unjudged := [
            label for label in self.run.evidence.rows.classes if label not in folds_used
        ]:
            notes.append(say("note.unjudged", classes=say.some(unjudged, _MOST_CLASSES)))
        return notes

    def _on_two_classes(self, model: BinaryModel, folds: int) -> list[str]:
        say, rule, rows, notes = self.say, self.run.rule, self.run.evidence.rows, []
        [positive] = model.classes
        if positive.folds_used < folds:
            notes.append(say("note.skipped_folds", used=positive.folds_used, folds=folds))
        if not math.isnan(model.pooled_ap):
            notes.append(say("note.pooled", value=model.pooled_ap))
        if isinstance(rule, MaxFpr | MinSpecificity) and rule.max_fpr:
            notes.append(say("note.partial", fpr=share(rule.max_fpr), value=model.partial_auc))
        if rule.prevalence is not None:
            notes.append(say("rule.prevalence", prevalence=share(rule.prevalence)))
        if isinstance(rule, Promise):
            is_inexact = self.run.tuning or rows.groups is not None or rows.weights is not None
            if is_inexact and not rule.observed and model.decision.choice.met:
                notes.append(say("rule.approximate"))
        return notes

    def on_method(self) -> list[str]:
        """What a reader must know to read the figures rightly."""
        run, say, best = self.run, self.say, self.run.best
        notes = self._on_tuning(run.tuning, run.models[0]) if run.tuning else []
        if run.tuning and best is not run.models[0]:
            notes.append(say("note.ships_knn", model=best.name))
        lower = [scores.name for scores in run.evidence.models if scores.is_lower]
        if lower:
            notes.append(say("note.lower", models=say.some(lower, MOST_QUOTED)))
        unbounded = [model.name for model in run.models if not model.of_probabilities]
        if unbounded := [name for name in unbounded if name not in lower]:
            notes.append(say("note.no_probabilities", models=say.some(unbounded, MOST_QUOTED)))
        folds = max(1, len(run.evidence.rows.fold_names))
        if isinstance(best, BinaryModel):
            return notes + self._on_two_classes(best, folds)
        return notes + self._on_classes(best, folds)

    def _on_stray_words(self, column: Column) -> str:
        say = self.say
        return say(
            "note.strays",
            column=column.name,
            count=column.strays,
            row=column.first_stray,
            words=say.quoted([word[:_LONGEST_WORD] for word in column.words], _MOST_WORDS),
            treatment=say("note.strays_as_categories" if column.levels else "note.strays_as_gaps"),
        )

    def on_table(self) -> list[str]:
        """What was done to the input."""
        say, reading, strays = self.say, self.run.reading, self.run.evidence.strays
        unlabelled = self.run.evidence.unlabelled - sum(map(len, strays.values()))
        notes = [say("note.unlabelled" if unlabelled else "note.all_labelled", count=unlabelled)]
        left_out = {
            "incomplete": self.run.evidence.incomplete,
            "unscored": self.run.evidence.unscored,
        }
        notes += [say(f"note.{key}", count=count) for key, count in left_out.items() if count]
        for label, rows in list(strays.items())[:_MOST_NOTES]:
            notes.append(say("note.stray_label", label=label[:_LONGEST_WORD], rows=say.join(rows)))
        if reading.sheet is not None:
            notes.append(say("note.sheet", sheet=reading.sheet))
        if reading.encoding and not reading.encoding.lower().startswith("utf"):
            notes.append(say("note.encoding", encoding=reading.encoding))
        if reading.title_rows:
            notes.append(say("note.titles", count=reading.title_rows))
        if reading.extra_header_rows:
            notes.append(say("note.header_rows", count=reading.extra_header_rows + 1))
        if unread := [column.name for column in self.run.columns if column.kind == "text"]:
            notes.append(say("note.free_text", option=quoted_for_a_shell(unread[0])))
        with_gaps = [one for one in self.run.columns if one.kind in VECTOR_KINDS and one.gaps]
        notes += [
            say("note.empty_vectors", column=one.name, count=one.gaps)
            for one in with_gaps[:_MOST_NOTES]
        ]
        if any(column.parts for column in self.run.columns):
            notes.append(say("note.gathered"))
        with_words = [column for column in self.run.columns if column.strays]
        notes += map(self._on_stray_words, with_words[:_MOST_NOTES])
        if len(with_words) > _MOST_NOTES:
            notes.append(say("word.more", count=len(with_words) - _MOST_NOTES))
        return notes

    def columns_by_kind(self) -> dict[str, list[Column]]:
        """The features first."""
        kinds: dict[str, list[Column]] = {}
        for column in sorted(self.run.columns, key=lambda column: column.kind not in FEATURE_KINDS):
            kinds.setdefault(self.say(f"kind.{column.kind}"), []).append(column)
        return kinds
