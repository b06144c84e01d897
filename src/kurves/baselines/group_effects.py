"""What the groups change: the metrics of a random split, of unseen groups, and of new groups."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kurves.arrays import Ints, Mask
from kurves.baselines.nested_folds import (
    NestedFolds,
    Scorer,
    assign_folds,
    list_scored_rows,
    score_splits,
)
from kurves.errors import worded
from kurves.estimators.grid import Setting
from kurves.estimators.splits import Plan, Splitter
from kurves.estimators.sweep import Sweep
from kurves.estimators.tuner import Contest, Tuner
from kurves.evaluation.evidence import Scores, UnseenGroups
from kurves.metrics.ranking import Area
from kurves.tables.dataset import Dataset
from kurves.tables.segments import Segmenting

_MIN_UNSEEN_CLASS_SIZE = 5  # In each of two classes. Fewer test rows give no useful metric.


def estimate_random_split(
    ungrouped: Dataset, splitter: Splitter, tuner: Tuner, settings: list[Setting]
) -> dict[Area, float]:
    """Return AUC and AP on random folds, each at the setting that the other folds choose.

    This approximates nested cross-validation with a third of its fits.
    """
    plan = replace(splitter, rows=ungrouped.rows).plan()
    folds = NestedFolds(rows=ungrouped.rows, plan=plan, seed=splitter.seed)
    tuner = tuner.with_features(ungrouped.features, ungrouped.schema.levels)
    contest = Contest(folds.tuning_plan.final, settings)
    [sweep] = tuner.sweep([contest], keep_scores=False, stage="random_split")
    by_fold = []
    for fold, metrics in enumerate(sweep.by_class):
        others = (
            np.delete(sweep.by_class, fold, axis=0) if len(sweep.by_class) > 1 else sweep.by_class
        )
        best = Sweep(settings, others).best(tuner.goal)
        by_fold.append(metrics[:, [settings.index(best)]])
    [means] = Sweep(settings[:1], np.array(by_fold)).means
    return {area: float(means[area]) for area in Area}


def find_shared_rows(plan: Plan, groups: Ints) -> Mask:
    """Return, for each evaluated row, whether its group has rows in its training set."""
    is_shared = np.zeros(len(groups), np.bool_)
    for split in plan.outer:
        is_shared[split.test] = np.isin(groups[split.test], groups[split.train])
    return is_shared[list_scored_rows(plan.outer)]


def segment_by_novelty(folds: NestedFolds, is_shared: Mask, column: str | None) -> Segmenting:
    """Divide the evaluated rows into those of new groups and those of returning ones."""
    row_indices = folds.rows.places_in_table(folds.judged)
    codes = np.zeros(row_indices.max() + 1, np.intp)
    codes[row_indices] = is_shared
    values = [worded("new"), worded("returning")]
    return Segmenting(column=column or worded("group"), codes=codes, values=values)


def score_unseen_groups(
    folds: NestedFolds,
    groups: Ints,
    is_shared: Mask,
    models: list[Scores],
    scorers: Mapping[str, Scorer],
) -> UnseenGroups:
    """Use the test rows of unseen groups or, where they are too few, the grouped tuning folds."""
    unseen = UnseenGroups(shared_row_count=int(is_shared.sum()))
    row_indices, is_timed = np.flatnonzero(~is_shared), folds.rows.times is not None
    rows = replace(folds.judged_rows, groups=groups[folds.judged], folds=None).select(row_indices)
    has_enough_rows = np.sort(np.bincount(rows.labels, minlength=2))[-2] >= _MIN_UNSEEN_CLASS_SIZE
    if (folds.plan.judges_the_final_model or is_timed) and has_enough_rows:
        return replace(
            unseen, rows=rows, scores={each.name: each.values[row_indices] for each in models}
        )
    if folds.rows.groups is None or is_timed:
        return unseen
    splits = folds.plan.final
    return replace(
        unseen,
        rows=replace(folds.rows.select(list_scored_rows(splits)), folds=assign_folds(splits)),
        scores={name: score_splits(splits, scorer) for name, scorer in scorers.items()},
        is_cross_validated=True,
    )
