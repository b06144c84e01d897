"""The verdict of a run, in sentences for the page, the terminal and result.json alike."""

import math
from collections.abc import Iterable

import numpy as np

from kurves.baselines.run import Run
from kurves.evaluation.criteria import Measure
from kurves.evaluation.evidence import Detail, holds_training_rows
from kurves.evaluation.records import BinaryModel, Change, Comparison, MulticlassModel
from kurves.messages import catalogue
from kurves.metrics.class_scores import TOP_CLASSES
from kurves.metrics.differences import Difference
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area
from kurves.metrics.rates import Rate
from kurves.metrics.rules import MaxFpr, MinSpecificity, Promise, Top, Youden
from kurves.problem import FEW_CLASSES
from kurves.report.findings import MOST_QUOTED, drop_option, texts
from kurves.report.grouping import describe_grouping
from kurves.report.notes import Notes
from kurves.report.number_formats import (
    count,
    fixed,
    interval,
    of_rate,
    percent,
    share,
    signed,
    threshold,
)

_GRADES = ((0.9, "excellent"), (0.8, "good"), (0.7, "usable"), (0, "weak"))  # By AUC.
# Under these findings the figures do not measure the model, so the verdict gives them no grade.
_UNGRADED = ("leak", "synthetic")
_UNUSABLE = ("empty", "levels")  # Kinds of drift.
_MOST_COMPARISONS = 3  # That get a sentence each. More are listed by their outcome.


def _ends(gap: Estimate | Difference) -> dict[str, str]:
    return {end: signed(getattr(gap, end)) for end in ("value", "low", "high")}


class Verdict:
    def __init__(self, run: Run) -> None:
        self.run, self.say, self._rule = run, catalogue(run.lang), Notes(run).rule()

    def paragraphs(self) -> list[str]:
        """Any headlines, groups and alarms, how good, who beats whom, and which threshold."""
        parts = (self.strength(), [*self.comparisons(), *self.cautions()], self.use())
        return [
            *self.headlines(),
            *describe_grouping(self.run),
            *self.alarms(),
            *(self.say.sentences(part) for part in parts if part),
        ]

    def headlines(self) -> list[str]:
        """The answers that a check or a gate was run for."""
        return list(map(self.say.sentences, filter(None, (self._since_shipping(), self.gate()))))

    @property
    def is_bad_news(self) -> bool:
        """Whether the headlines are."""
        run = self.run
        has_fallen = run.since_shipping == "worse" or bool(run.other_losses)
        return has_fallen or not run.passes_the_gate or holds_training_rows(run.findings)

    def _changed(self, changes: Iterable[Change]) -> str:
        figures = (
            self.say(
                "since.figure",
                measure=self.say(f"measure.{change.measure}"),
                now=fixed(change.now.value),
                then=fixed(change.then.value),
                **_ends(change.gap),
            )
            for change in changes
        )
        return self.say("word.semicolon").join(figures)

    def _since_shipping(self) -> list[str]:
        say, changes, outcome = self.say, self.run.changes, self.run.since_shipping
        if holds_training_rows(self.run.findings):
            return [say("verdict.seen")]
        if not changes:
            return [] if changes is None else [say("since.unknown")]
        deciding = self._changed(one for one in changes if one.outcome == outcome)
        if losses := self._changed(self.run.other_losses):
            key = "since.worse_too" if outcome == "worse" else "since.worse_elsewhere"
            return [say(key, losses=losses, figures=deciding)]
        return [say(f"since.{outcome}", figures=deciding)]

    def gate(self) -> list[str]:
        """A sentence for each check."""
        say, run = self.say, self.run
        reference = say("gate.as_shipped") if run.changes is not None else run.models[0].name
        return [
            say(
                f"gate.{check.outcome}",
                model=check.model,
                reference=reference,
                measure=say(f"measure.{run.criteria.judge_by}"),
                limit=check.limit,
                figure=fixed(check.found.value, 4),
                **_ends(check.found),
            )
            for check in run.gate
        ]

    def _details(self, code: str, key: str) -> list[Detail]:
        return [finding.evidence[key] for finding in self.run.findings if finding.code == code]

    def alarms(self) -> list[str]:
        """The paragraphs that open the verdict: reasons not to believe the figures."""
        say, alarms = self.say, []
        if leaking := list(map(str, self._details("leak", "column"))):
            remedy = " ".join(map(drop_option, leaking[:MOST_QUOTED]))
            alarms.append(
                say("verdict.leak", columns=say.quoted(leaking, MOST_QUOTED), option=remedy)
            )
        for labels in self._details("synthetic", "labels"):
            alarms.append(say("verdict.synthetic", labels=say.quoted(texts(labels), MOST_QUOTED)))
        lost = (
            one.evidence
            for one in self.run.findings
            if one.code == "drift" and one.kind in _UNUSABLE
        )
        if unusable := [str(one["column"]) for one in lost if one["table"] == "test"]:
            alarms.append(say("verdict.drift", columns=say.quoted(unusable, MOST_QUOTED)))
        return alarms

    @property
    def _is_discredited(self) -> bool:
        return any(finding.code in _UNGRADED for finding in self.run.findings)

    def grade(self) -> str | None:
        """The best model's, unless its figures do not earn one."""
        auc = self.run.best.auc
        if (
            auc.low <= 0.5
            or self._is_discredited
            or len(self.run.evidence.rows.classes) > FEW_CLASSES
        ):
            return None
        return self.say("verdict." + next(word for floor, word in _GRADES if auc.value >= floor))

    def reading(self) -> str:
        say, auc = self.say, self.run.best.auc
        if grade := self.grade():
            return say(f"verdict.reading_{self.run.lead.key}", auc=auc.value, reading=grade)
        if auc.low <= 0.5:
            return say("verdict.no_signal")
        return say("verdict.ungraded" if self._is_discredited else "verdict.many_classes")

    def strength(self) -> list[str]:
        model, lead, say = self.run.best, self.run.lead, self.say
        reach = say(
            "verdict.reach_macro" if isinstance(model, MulticlassModel) else "verdict.reach",
            model=model.name,
            metric=say(f"word.{lead.key}"),
            chance=model.chance_ap if lead is Area.AP else 0.5,
            classes=len(model.classes),
            **vars(model.areas[lead]),
        )
        return [reach, self.reading()]

    def _gaps(self, comparison: Comparison, measures: list[Measure]) -> str:
        def gap(measure: Measure) -> str:
            ends = _ends(comparison.differences[measure])
            return self.say("verdict.gap", measure=self.say(f"measure.{measure}"), **ends)

        return self.say.join(map(gap, measures))

    def _sentence(self, comparison: Comparison) -> str:
        return self.say(
            f"verdict.{comparison.outcome}",
            model=comparison.model,
            baseline=comparison.baseline,
            gaps=self._gaps(comparison, comparison.decided_by or self._quoted_measures()),
        )

    def _quoted_measures(self) -> list[Measure]:
        criteria = self.run.criteria
        return [
            key for key in criteria.deciding if key in (self.run.lead.key, criteria.on_decisions)
        ]

    def against_the_best(self) -> list[Comparison]:
        return [self.run.between(self.run.best, other) for other in self.run.ranked[1:]]

    def standing(self) -> str:
        """How sure it is that the best model is the best."""
        outcomes = {comparison.outcome for comparison in self.against_the_best()}
        key = "best" if outcomes == {"better"} else "trade_off" if "mixed" in outcomes else "ahead"
        return self.say(f"verdict.{key}", model=self.run.best.name)

    def comparisons(self) -> list[str]:
        say, comparisons = self.say, self.against_the_best()
        if len(comparisons) <= _MOST_COMPARISONS:
            standing = [self.standing()] if len(comparisons) > 1 else []
            return [*standing, *map(self._sentence, comparisons)]
        others: dict[str, list[str]] = {}
        for comparison in comparisons:
            others.setdefault(comparison.outcome, []).append(comparison.baseline)
        return [
            self.standing(),
            *(
                say(f"verdict.{key}_than", models=say.some(others[key], MOST_QUOTED))
                for key in others
            ),
        ]

    def cautions(self) -> list[str]:
        run, say, lines = self.run, self.say, []
        if any(comparison.outcome == "unclear" for comparison in self.against_the_best()):
            lines.append(say("verdict.not_equal"))
        if columns := [model.name for model in run.evidence.models if model.is_column]:
            lines.append(say("verdict.trusted", models=say.join(columns)))
        against_knn = (run.between(rival, run.models[0]) for rival in run.models[1:])
        if run.tuning and any(one.outcome != "better" for one in against_knn):
            lines.append(say("verdict.check_first"))
        return lines

    def use(self) -> list[str]:
        """What the best model's decisions are worth."""
        model, say = self.run.best, self.say
        if isinstance(model, MulticlassModel):
            return self._among_classes(model)
        assert isinstance(model, BinaryModel)
        lines = [say("verdict.using", model=model.name)] if len(self.run.models) > 1 else []
        if self.flags_some(model):
            lines += [self._counted(model), self._expected(model)]
        return [*lines, *self.shortfall(model), *self.cost(model)]

    def _among_classes(self, model: MulticlassModel) -> list[str]:
        say, accuracy, f1 = self.say, model.rates["accuracy"], model.rates["macro_f1"]
        shares = {end: share(getattr(accuracy, end)) for end in ("value", "low", "high")}
        lines = [say("verdict.accuracy", **shares, majority=share(self.run.majority_accuracy))]
        if len(model.confusion) > TOP_CLASSES:
            lines.append(say("verdict.top5", value=share(model.rates["top5_accuracy"].value)))
        key = "macro_f1" if len(model.classes) == len(model.confusion) else "macro_f1_of_some"
        return [*lines, say(f"verdict.{key}", classes=len(model.classes), **vars(f1))]

    def flags_some(self, model: BinaryModel) -> bool:
        return model.decision.choice.met and not math.isnan(model.decision.threshold)

    def cut_off(self, model: BinaryModel) -> str:
        key = "verdict.at_most" if model.is_lower else "verdict.or_more"
        return self.say(key, threshold=threshold(model))

    def _counted(self, model: BinaryModel) -> str:
        counts = model.decision.counts
        return self.say(
            "verdict.threshold" if counts.tp + counts.fp else "verdict.flagged_none",
            cut_off=self.cut_off(model),
            rule=self._rule,
            found=count(counts.tp),
            positives=count(counts.positives),
            false_alarms=count(counts.fp),
            positive=self.run.positive,
        )

    @property
    def limit(self) -> float:
        return self.run.rule.target if isinstance(self.run.rule, Promise) else math.nan

    def headline_rates(self) -> list[Rate]:
        """The two that the user's rule is about."""
        rule, by_name = self.run.rule, {rate.name: rate for rate in self.run.rule.rates}
        if isinstance(rule, MinSpecificity | Youden):
            return [by_name["recall"], by_name["specificity"]]
        return [by_name["recall"], by_name["fpr" if isinstance(rule, MaxFpr) else "precision"]]

    def _expected(self, model: BinaryModel) -> str:
        say, expected = self.say, model.decision.expected
        figures = [
            say(
                "verdict.rate",
                measure=say(f"measure.{rate.name}"),
                value=of_rate(expected[rate.name].value, rate, self.limit),
                interval=interval(expected[rate.name], rate),
            )
            for rate in self.headline_rates()
            if not math.isnan(expected[rate.name].value)
        ]
        return say(f"verdict.rates_{model.decision.basis}", figures=say.join(figures))

    def _warn_of_threshold(self, model: BinaryModel) -> list[str]:
        """Return a sentence if the threshold flags all rows, or held-out rows violate its rule."""
        rule, decision = self.run.rule, model.decision
        if not (decision.counts.fn or decision.counts.tn):
            return [self.say("verdict.flags_everything")]
        if isinstance(rule, Promise) and not rule.observed and decision.basis == "plain":
            minimum = 1 - rule.target if isinstance(rule, MaxFpr) else rule.target
            if decision.expected[rule.promised].high < minimum:
                return [self.say("verdict.contradicted")]
        return []

    def shortfall(self, model: BinaryModel) -> list[str]:
        """Why the rule gives no threshold worth having, if it does not."""
        choice, say, name = model.decision.choice, self.say, self.run.rule.name
        if self.flags_some(model):
            return self._warn_of_threshold(model)
        if choice.met:
            return [say("verdict.flags_nothing", rule=self._rule)]
        if not isinstance(self.run.rule, Promise):
            return [say("rule.one_class", rule=self._rule)]
        figures = {"measure": say(f"measure.{name.partition('_')[2]}"), "rule": self._rule}
        figures["attainable"] = percent(choice.attainable, self.limit)
        figures["observed"] = percent(choice.observed_best, self.limit)
        flagged = "nothing" if math.isnan(model.decision.threshold) else "everything"
        kind = "observed" if self.run.rule.observed else "provable"
        lines = [say(f"rule.unmet_{flagged}", **figures), say(f"rule.best_{kind}", **figures)]
        if not math.isnan(choice.rows_needed):
            needed, available = int(choice.rows_needed), int(np.nan_to_num(choice.rows_available))
            lines.append(say(f"rule.needs_{name}", needed=needed, available=available))
        if math.isfinite(choice.observed_threshold):
            observed = threshold(model, choice.observed_threshold)
            lines.append(say("rule.observed_threshold", threshold=observed))
        return lines

    def cost(self, model: BinaryModel) -> list[str]:
        rule, counts = self.run.rule, model.decision.counts
        if not rule.is_priced:
            return []
        (per_fp, per_fn), rate = rule.costs, rule.rates[-1]
        costs = {
            "cost": model.decision.rates["cost"].value,
            "expected": model.decision.expected["cost"].value,
            "no_one": per_fn * counts.positives / counts.total,
            "everyone": per_fp * counts.skew * counts.negatives / counts.total,
        }
        texts = {name: of_rate(cost, rate) for name, cost in costs.items()}
        texts["cost"] = self.say(f"verdict.cost_{model.decision.basis}", **texts)
        return [
            self.say("verdict.cost_of_top" if isinstance(rule, Top) else "verdict.cost", **texts)
        ]
