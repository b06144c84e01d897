"""Choose the baseline's setting, for each outer fold and for the model that ships."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kurves.baselines.nested_folds import NestedFolds
from kurves.errors import InputError, worded
from kurves.estimators.fits import Request
from kurves.estimators.goals import Goal, by_setting
from kurves.estimators.grid import TEXTBOOK_KS, Setting, plain_recipe
from kurves.estimators.splits import Split
from kurves.estimators.sweep import Sweep
from kurves.estimators.tuner import Contest, Tuner
from kurves.matrices import stacked
from kurves.metrics.curves import Line, mean_pr, mean_roc
from kurves.metrics.ranking import Area, Counts, Ranking
from kurves.problem import Binary


class Spread(NamedTuple):
    """Over the folds. With one fold, `std` is NaN."""

    mean: float
    std: float


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One fixed setting on the outer folds. Only a binary one has counts and curves."""

    setting: Setting
    areas: dict[Area, Spread]
    decisions: dict[Goal, Spread]  # Accuracy and F1, if tuning went by either.
    at_half: Counts | None = None
    curves: dict[Area, Line] | None = None


@dataclass(frozen=True, kw_only=True)
class Tuning:
    sweep: Sweep
    select: Goal
    best: Setting
    by_fold: list[Setting]
    variants: list[Variant]
    sampled_rows: int | None
    column_weights: dict[str, float] | None = None
    calibration: str | None = None

    @property
    def had_a_choice(self) -> bool:
        return len(self.sweep.settings) > 1


def _variant(tuner: Tuner, splits: list[Split], setting: Setting) -> Variant | None:
    scores = {split: tuner.scores(split, setting) for split in splits}
    if splits[0].leaves_one_out:  # Its rows are judged together.
        splits = [replace(splits[0], test=np.concatenate([split.test for split in splits]))]
        scores = {splits[0]: stacked(list(scores.values()))}
    by_class = [tuner.measure(split.test, by_setting([scores[split]])) for split in splits]
    sweep = Sweep([setting], np.array(by_class))
    if not sweep.is_judged:
        return None
    has_spread = len(sweep.by_split) > 1
    spreads = [
        Spread(mean, std if has_spread else math.nan)
        for mean, std in zip(sweep.means[0], sweep.stds[0], strict=True)
    ]
    areas = {area: spreads[area] for area in Area}
    decisions = {goal: spreads[goal] for goal in tuner.goal.measured_with[len(Area) :]}
    if not isinstance(tuner.problem, Binary):
        return Variant(setting=setting, areas=areas, decisions=decisions)
    truths = {split: tuner.labels[split.test] == tuner.problem.positive for split in splits}
    rankings = [Ranking(truths[split], scores[split]) for split in splits]
    folds = [ranking.outline for ranking in rankings if ranking.has_both_classes]
    pooled = Ranking(np.concatenate(list(truths.values())), np.concatenate(list(scores.values())))
    curves = {Area.AUC: mean_roc(folds), Area.AP: mean_pr(folds)}
    return Variant(
        setting=setting, areas=areas, decisions=decisions, at_half=pooled.at(0.5), curves=curves
    )


def _settings_to_show(
    folds: NestedFolds, settings: list[Setting], best: Setting, plain: Setting
) -> list[Setting]:
    """The winner, the textbook's k in its space, and the plain recipe."""
    if len(settings) == 1:
        return settings
    shown = [*(best._replace(k=k) for k in TEXTBOOK_KS), best, plain]
    if folds.plan.final[0].leaves_one_out:  # Another scaling could take a fit for each row.
        shown = [setting for setting in shown if setting.scaling == best.scaling]
    fewest_rows = min(len(split.train) - split.leaves_one_out for split in folds.plan.outer)
    return [setting for setting in dict.fromkeys(shown) if setting.k <= fewest_rows]


def _race(tuner: Tuner, schemes: list[list[Split]], settings: list[Setting]) -> list[Contest]:
    """For each list of splits, the settings that have not clearly lost on the first."""
    heats = tuner.sweep([Contest(splits[:1], settings) for splits in schemes], stage="heats")
    contests = []
    for splits, heat in zip(schemes, heats, strict=True):
        sizes = np.bincount(tuner.labels[splits[0].test])
        contests.append(Contest(splits, heat.contenders(tuner.goal, sizes.sum() - sizes.max())))
    return contests


def tune(folds: NestedFolds, tuner: Tuner, settings: list[Setting], in_full: bool) -> Tuning:
    """Afterwards the tuner holds every score that `NestedFolds.score_model` asks for.

    Unless `in_full`, an outer fold stops scoring the settings that have clearly lost inside it.
    """
    plan, sampled, select = folds.plan, folds.tuning_plan, tuner.goal
    if len(settings) > 1:
        contests = [Contest(splits, settings) for splits in sampled.inner]
        if not in_full and not plan.judges_the_final_model:
            contests = _race(tuner, sampled.inner, settings)
        sweep, *inner = tuner.sweep([Contest(sampled.final, settings), *contests])
        if not sweep.is_judged:
            raise InputError(
                worded(
                    "The rows that tuning can score are all of one class, so no setting can be "
                    "chosen. Add rows of the other classes, or split the table another way."
                )
            )
        by_fold = [one.best(select) for one in inner]
        compared_on, sampled_rows = sampled.outer, folds.tuning_sample_size
    else:
        [sweep] = tuner.sweep([Contest(plan.final, settings)])
        by_fold, compared_on, sampled_rows = settings * len(plan.outer), plan.outer, None
    best = sweep.best(select)
    shown = _settings_to_show(folds, settings, best, plain_recipe(tuner.features))

    requests: list[Request] = []
    for setting, split, inside in zip(by_fold, plan.outer, folds.calibration_splits, strict=True):
        requests += [(one, [setting]) for one in (split, *inside)]
    if isinstance(tuner.problem, Binary) or folds.calibration:
        requests += [(split, [best]) for split in (*plan.final, *plan.outer)]
    requests += [(split, shown) for split in compared_on]
    tuner.prefetch(requests)
    variants = (_variant(tuner, compared_on, setting) for setting in shown)
    return Tuning(
        sweep=sweep,
        select=select,
        best=best,
        by_fold=by_fold,
        variants=[variant for variant in variants if variant],
        sampled_rows=sampled_rows,
    )
