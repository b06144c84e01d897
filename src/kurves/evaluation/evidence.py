"""What a run has measured, before any threshold rule is put to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kurves.arrays import Floats, Matrix
from kurves.estimators.splits import LEAVE_ONE_OUT
from kurves.grouping.proposal import Grouping
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area
from kurves.metrics.refit import RefitScores
from kurves.metrics.sample import Sample
from kurves.tables.drift import LISTED_LEVELS, Drift
from kurves.tables.rows import Rows
from kurves.tables.segments import Segmenting

Detail = str | float | list[str] | list[int]


@dataclass(frozen=True)
class Finding:
    """`kind` tells apart the ways in which one code can come about."""

    code: str
    evidence: Mapping[str, Detail]
    kind: str = "main"


def holds_training_rows(findings: list[Finding]) -> bool:
    return any(finding.kind == "seen" for finding in findings)


def unusable_findings(drifts: list[Drift], table: str) -> list[Finding]:
    """`table` is "test" or "predict"."""
    return [
        Finding(
            "drift",
            {
                "column": drift.column,
                "table": table,
                "share": drift.share,
                "new_levels": list(drift.new_levels[:LISTED_LEVELS]),
                "known_levels": list(drift.known_levels[:LISTED_LEVELS]),
            },
            drift.kind,
        )
        for drift in drifts
    ]


@dataclass(frozen=True, kw_only=True)
class Promised:
    """What was expected of a shipped model on new rows, and the measures that matter for it."""

    figures: dict[str, Estimate]
    measures: list[str]
    judged_by: str | None  # The one that decides, if it was shipped with one.


@dataclass(frozen=True, kw_only=True)
class SelectionScores:
    """The final setting's out-of-fold scores on the training rows, which choose the threshold."""

    sample: Sample
    # Before isotonic calibration, whose ties would hide the optimism of the threshold.
    raw_scores: Floats | None = None
    nested_scores: Floats | None = None  # As `correct_operating_point` takes them.
    refit: RefitScores | None = None


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One model's out-of-sample scores for the rows, in the shape that their problem gives them.

    Under nested cross-validation, `values` come from each fold's own setting and calibrator. They
    give every metric that needs no threshold. `final_values` are then on the final model's scale.
    Where low scores mean positive, `values` are negated.
    """

    name: str
    values: Matrix
    final_values: Floats | None = None
    selection: SelectionScores | None = None  # For a binary model that was fitted here.
    uncalibrated: Matrix | None = None
    is_column: bool = False
    is_lower: bool = False

    @property
    def decision_values(self) -> Matrix:
        """The scores that a threshold applies to."""
        return self.values if self.final_values is None else self.final_values


@dataclass(frozen=True, kw_only=True)
class UnseenGroups:
    """Scores for groups that training lacked, where the user's split divides the other groups.

    They are those of test rows or, if `is_cross_validated`, of grouped folds of the training rows.
    """

    shared_row_count: int  # The evaluated rows whose group is in training too.
    rows: Rows | None = None  # None if there are too few.
    scores: dict[str, Matrix] = field(default_factory=dict)
    is_cross_validated: bool = False


@dataclass(frozen=True, kw_only=True)
class Evidence:
    rows: Rows  # Those that are judged.
    models: list[Scores]
    scheme: str
    class_sizes: list[int]  # The labelled rows of the input, whether or not each is judged.
    unlabelled: int
    strays: dict[str, list[int]]  # The data rows that were left out, by their label.
    seed: int
    findings: list[Finding] = field(default_factory=list)
    segmentings: list[Segmenting] = field(default_factory=list)
    incomplete: int = 0  # Labelled rows that were left out for lacking a score.
    unscored: int = 0  # Rows of a separate table of labels that no score was matched with.
    promised: Promised | None = None  # Where a shipped model is checked.
    grouping: Grouping = field(default_factory=Grouping)
    random_split: dict[Area, float] | None = None  # The baseline's, had the rows not been grouped.
    unseen_groups: UnseenGroups | None = None

    @property
    def is_fitted_here(self) -> bool:
        """Whether the first model is a KNN baseline."""
        return self.scheme not in ("scores", "folds", "check")

    @property
    def fold_count(self) -> int:
        return len(self.rows) if self.scheme == LEAVE_ONE_OUT else len(self.rows.fold_names)
