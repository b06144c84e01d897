"""The judgement of some evidence: the figures that the page, the terminal and the files show."""

import math
from dataclasses import dataclass, field, replace

from kurves.arrays import Array, Floats
from kurves.errors import InputError, listing, option, worded
from kurves.evaluation.criteria import AREAS, Criteria, Measure, sign_of
from kurves.evaluation.evidence import Evidence, Finding
from kurves.metrics.calibration import Reliability
from kurves.metrics.curves import Curves
from kurves.metrics.differences import Difference
from kurves.metrics.intervals import Estimate
from kurves.metrics.operating_point import OperatingPoint
from kurves.metrics.promises import Choice
from kurves.metrics.ranking import Area, Counts, Ranking, Values
from kurves.metrics.rules import Rule
from kurves.metrics.sample import ClassSizes
from kurves.problem import Binary


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The threshold to ship, what it does on the judged rows, and what to expect on new ones."""

    choice: Choice
    threshold: float  # NaN flags nothing.
    counts: Counts
    rates: dict[str, Estimate]
    inflation: float  # Of the rates' variances, under cross-validation.
    table: Counts  # This and other thresholds, on the judged rows.
    ranking: Ranking

    basis: str  # "corrected", or "plain" where `expected` equals `rates`.
    expected: dict[str, Estimate]
    point: OperatingPoint
    tuning: Counts  # The curve of the scores that chose it.


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """Each class's share in each bin of scores."""

    edges: Floats
    positives: Floats
    negatives: Floats


@dataclass(frozen=True, kw_only=True)
class Usefulness:
    ratios: Floats  # Of the cost of a miss to that of a false alarm.
    cost: Floats  # The least at each ratio, as a share of the cost without a model.
    probabilities: Floats
    benefit: Floats | None  # The net benefit at each probability, if scores are probabilities.


@dataclass(frozen=True, kw_only=True)
class OneClass:
    """One class against the rest."""

    label: str
    share: float
    areas: dict[Area, Estimate]
    curves: Curves
    chance_ap: float
    table: Counts
    distinct: int
    folds_used: int


@dataclass(frozen=True, kw_only=True)
class Uncalibrated:
    areas: dict[Area, float]
    brier: float
    reliability: Reliability | None


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    areas: dict[Area, Estimate]
    chance_ap: float
    # Brier's score and log loss and, with two classes, the calibration's slope and intercept.
    # It is empty unless the scores are probabilities.
    of_probabilities: dict[str, Estimate]
    classes: list[OneClass]  # With two classes, just the positive one.
    uncalibrated: Uncalibrated | None

    @property
    def auc(self) -> Estimate:
        return self.areas[Area.AUC]

    @property
    def ap(self) -> Estimate:
        return self.areas[Area.AP]

    @property
    def brier(self) -> float:
        return self.of_probabilities["brier"].value if self.of_probabilities else math.nan

    def expected(self, measure: Measure) -> Estimate:
        """What new rows should give."""
        return self.areas[AREAS[measure]]


@dataclass(frozen=True, kw_only=True)
class BinaryModel(Model):
    decision: Decision
    at_half: Counts | None
    partial_auc: float
    pooled_ap: float
    reliability: Reliability | None
    distribution: Distribution
    usefulness: Usefulness
    is_lower: bool  # Whether low scores mean positive. All figures here are of the negated scores.

    def in_own_units(self, thresholds: Values) -> Values:
        return 0.0 - thresholds if self.is_lower else thresholds

    def expected(self, measure: Measure) -> Estimate:
        return self.decision.expected.get(measure) or super().expected(measure)


@dataclass(frozen=True, kw_only=True)
class MulticlassModel(Model):
    confusion: Array
    rates: dict[str, Estimate]  # Accuracy, its balanced and top-5 forms, and macro F1.

    def expected(self, measure: Measure) -> Estimate:
        return self.rates.get(measure) or super().expected(measure)


def as_binary(model: Model) -> BinaryModel:
    if not isinstance(model, BinaryModel):
        raise InputError(
            worded(
                "This needs two classes. Name one against the rest with {option}.",
                option=option("positive"),
            )
        )
    return model


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Each difference is the model's figure less the baseline's."""

    model: str
    baseline: str
    differences: dict[Measure, Difference]
    deciding: list[Measure]

    def ahead_in(self, sign: int) -> list[Measure]:
        """The measures in which the model (1) or the baseline (-1) is ahead beyond chance."""
        clear = (measure for measure in self.deciding if self.differences[measure].is_beyond_chance)
        return [key for key in clear if sign * sign_of(key) * self.differences[key].value > 0]

    @property
    def decided_by(self) -> list[Measure]:
        return [measure for measure in self.deciding if self.differences[measure].is_beyond_chance]

    @property
    def outcome(self) -> str:
        if self.ahead_in(1):
            return "mixed" if self.ahead_in(-1) else "better"
        return "worse" if self.ahead_in(-1) else "unclear"

    def of(self, name: str) -> "Comparison":
        """With this one of the two as the model."""
        if name == self.model:
            return self
        differences = {measure: one.reversed() for measure, one in self.differences.items()}
        return replace(self, model=self.baseline, baseline=self.model, differences=differences)


@dataclass(frozen=True, kw_only=True)
class Change:
    """A shipped model's figure now, beside what was expected of it. `gap` is the difference."""

    measure: Measure
    now: Estimate
    then: Estimate
    gap: Estimate

    @property
    def outcome(self) -> str:
        if self.gap.low <= 0 <= self.gap.high:
            return "unclear"
        return "better" if sign_of(self.measure) * self.gap.value > 0 else "worse"


@dataclass(frozen=True, kw_only=True)
class GateCheck:
    gate: str  # Its keyword.
    model: str
    limit: float
    found: Estimate  # The figure or, for a loss, the difference.
    outcome: str

    @property
    def passed(self) -> bool:
        return self.outcome in ("reached", "ruled_out")


@dataclass(frozen=True, kw_only=True)
class Segment:
    """One model on the rows that have one value in a column. Multiclass has no counts or rates."""

    column: str
    value: str
    model: str
    rows: int
    areas: dict[Area, Estimate]
    class_sizes: list[ClassSizes]  # For each judged class, in independent rows.
    counts: Counts | None = None
    rates: dict[str, Estimate] = field(default_factory=dict)
    positives: float = 0.0  # In independent rows.

    def estimate(self, measure: Measure) -> Estimate:
        return self.rates.get(measure) or self.areas[AREAS[measure]]


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A row whose score confidently points to another class than its label, as its decision does."""

    row: int
    label: str
    suggested: str
    confidence: float  # In the suggested class.
    score: float  # As the model gave it.


@dataclass(frozen=True, kw_only=True, repr=False)
class Assessment:
    evidence: Evidence
    criteria: Criteria
    models: list[Model]
    ranked: list[Model]  # The same, from the best.
    comparisons: list[Comparison]
    segments: list[Segment]
    unseen_areas: dict[str, dict[Area, Estimate]]  # By model, on the `UnseenGroups`.
    changes: list[Change] | None  # Since it was shipped, if the model is a shipped one.
    other_losses: list[Change]  # Likewise, in measures that do not decide.
    gate: list[GateCheck]
    findings: list[Finding]
    doubts: list[Doubt]
    doubter: str  # The model whose doubts those are.
    lead: Area  # The one that the verdict quotes first.
    majority_accuracy: float

    @property
    def rule(self) -> Rule:
        return self.criteria.rule

    @property
    def best(self) -> Model:
        return self.ranked[0]

    @property
    def passes_the_gate(self) -> bool:
        return all(check.passed for check in self.gate)

    @property
    def since_shipping(self) -> str:
        """Worse by any measure is worse, as the model was shipped on all of them."""
        outcomes = {change.outcome for change in self.changes or ()}
        return next((one for one in ("worse", "better") if one in outcomes), "unclear")

    def threshold_of(self, model: Model) -> float | None:
        """None for multiclass. An infinite one flags nothing, or everything."""
        return model.decision.choice.threshold if isinstance(model, BinaryModel) else None

    def between(self, model: Model, baseline: Model) -> Comparison:
        names = {model.name, baseline.name}
        [found] = (one for one in self.comparisons if {one.model, one.baseline} == names)
        return found.of(model.name)

    @property
    def positive(self) -> str | None:
        problem = self.evidence.rows.problem
        return problem.classes[problem.positive] if isinstance(problem, Binary) else None

    @property
    def prevalence(self) -> float | None:
        sizes, problem = self.evidence.class_sizes, self.evidence.rows.problem
        return sizes[problem.positive] / sum(sizes) if isinstance(problem, Binary) else None

    @property
    def binary_models(self) -> list[BinaryModel]:
        return list(map(as_binary, self.models))

    def named(self, name: str | None) -> Model:
        """The model with this name or, without one, the first."""
        for model in self.models:
            if name in (None, model.name):
                return model
        names = listing(model.name for model in self.models)
        raise InputError(
            worded("There is no model {name!r}, only {names}.", name=name, names=names)
        )
