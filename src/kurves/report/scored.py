"""What `kurves predict` says of the rows that it has scored."""

import math
from dataclasses import dataclass

from rich.console import Group, RenderableType

from kurves.evaluation.evidence import Finding
from kurves.messages import catalogue
from kurves.problem import Binary
from kurves.report.findings import finding_text
from kurves.report.folder import RESULT_FORMAT
from kurves.report.lines import labelled, line
from kurves.shipping.shifts import FEWEST_ROWS
from kurves.shipping.shipment import Shipment

_MOST_FINDINGS, _MOST_CLASSES = 8, 8


@dataclass(frozen=True, kw_only=True)
class Scored:
    shipment: Shipment
    decided: list[int]  # The rows that each class was given.
    findings: list[Finding]
    is_explained: bool
    lang: str

    def to_dict(self) -> dict[str, object]:
        papers, problem, say = (
            self.shipment.papers,
            self.shipment.predictor.problem,
            catalogue(self.lang),
        )
        fields: dict[str, object] = {"format": RESULT_FORMAT, "rows": sum(self.decided)}
        fields["decisions"] = dict(zip(problem.classes, self.decided, strict=True))
        if isinstance(problem, Binary) and papers.threshold is not None:
            fields["positive"] = problem.classes[problem.positive]
            fields["threshold"] = papers.threshold if math.isfinite(papers.threshold) else None
            fields["flagged"] = self.decided[problem.positive] / sum(self.decided)
            fields["flagged_when_shipped"] = papers.flagged_share
        fields["findings"] = [
            {"code": one.code, "message": finding_text(one, say), "evidence": one.evidence}
            for one in self.findings
        ]
        return fields

    def _opening(self) -> str:
        say, problem, rows = (
            catalogue(self.lang),
            self.shipment.predictor.problem,
            sum(self.decided),
        )
        if not isinstance(problem, Binary):
            counts = sorted(
                zip(self.decided, problem.classes, strict=True), key=lambda pair: -pair[0]
            )
            listed = [f"“{label}” {count:,}" for count, label in counts if count]
            return say("scored.classes", rows=rows, counts=say.some(listed, _MOST_CLASSES))
        return say(
            "scored.flagged",
            rows=rows,
            count=self.decided[problem.positive],
            label=problem.classes[problem.positive],
            share=self.decided[problem.positive] / rows,
            before=self.shipment.papers.flagged_share,
        )

    def summary(self) -> Group:
        say, shown = catalogue(self.lang), self.findings[:_MOST_FINDINGS]
        parts: list[RenderableType] = [line(self._opening(), "bold cyan")]
        if shown:
            texts = ((say(f"badge.{one.code}"), finding_text(one, say)) for one in shown)
            parts.append(labelled(texts, "yellow"))
        else:
            parts.append(
                line(say("scored.too_few" if sum(self.decided) < FEWEST_ROWS else "scored.steady"))
            )
        if len(self.findings) > len(shown):
            parts.append(line(say("word.more", count=len(self.findings) - len(shown)), "dim"))
        if self.is_explained:
            parts.append(line(say("scored.explained")))
        return Group(*parts)
