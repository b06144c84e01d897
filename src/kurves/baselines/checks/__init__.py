"""Findings that need the table, its folds or the grid: a module for each."""

from kurves.baselines.checks import grid_edge, leaks, outliers
from kurves.baselines.nested_folds import NestedFolds
from kurves.baselines.tuning import Tuning
from kurves.evaluation.evidence import Finding, unusable_findings
from kurves.tables.dataset import Dataset


def findings_of(data: Dataset, folds: NestedFolds, tuning: Tuning) -> list[Finding]:
    """All but `synthetic`, which can stop a run and so is sought before it."""
    plan = folds.plan
    return [
        *leaks.leaks(data, plan.training),
        *unusable_findings(data.drifts, "test"),
        *outliers.outliers(data, plan.training),
        *grid_edge.grid_edge(tuning),
    ]
