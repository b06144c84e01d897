"""Nested evaluation: whatever is learned is learned without the rows it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kurves.arrays import Floats, Ints, Matrix
from kurves.estimators.calibrator import Calibrator
from kurves.estimators.splits import LEAVE_ONE_OUT, Plan, Split
from kurves.evaluation.evidence import Scores, SelectionScores
from kurves.matrices import stacked
from kurves.metrics.refit import RefitScores
from kurves.metrics.sample import Sample, part_of
from kurves.problem import Binary
from kurves.tables.rows import Rows


class SampleSize(NamedTuple):
    """This many rows, or enough to hold `minority_rows` outside the largest class."""

    rows: int
    minority_rows: int


# On a big table, these steps score only a sample. They still learn from all rows.
TUNING_SAMPLE = SampleSize(rows=10_000, minority_rows=1_000)
CALIBRATION_SAMPLE = SampleSize(rows=50_000, minority_rows=2_500)

_REFIT_SAMPLE_SIZE, _REFIT_SAMPLE_FRACTION = 10_000, 0.1  # The larger of the two applies.

Scorer = Callable[[Split], Matrix]


class ModelScorers(NamedTuple):
    final: Scorer  # With the final setting.
    by_fold: list[Scorer] | None = None  # With each outer fold's own setting, if tuning chose one.
    leave_one_out: Callable[[Ints], Matrix] | None = None  # The final model, on training rows.


def _concatenate_in_row_order(splits: list[Split], by_split: list[Matrix]) -> Matrix:
    """Join one array for each split's test rows into one array in the order of the table."""
    return stacked(by_split)[np.argsort(np.concatenate([split.test for split in splits]))]


def list_scored_rows(splits: list[Split]) -> Ints:
    return np.sort(np.concatenate([split.test for split in splits]))


def assign_folds(splits: list[Split]) -> Ints:
    """Return the index of the split that scores each of `list_scored_rows(splits)`."""
    folds = [np.full(len(split.test), fold, np.int16) for fold, split in enumerate(splits)]
    return _concatenate_in_row_order(splits, folds)


def score_splits(splits: list[Split], scorer: Scorer) -> Matrix:
    """Return the scores of `list_scored_rows(splits)`."""
    return _concatenate_in_row_order(splits, list(map(scorer, splits)))


def _reorder_scores(scores: Floats, by: Floats) -> Floats:
    """Return the values of `scores`, permuted so that they rank the rows as `by` does."""
    reordered = np.empty_like(scores)
    reordered[np.lexsort([scores, by])] = np.sort(scores)
    return reordered


@dataclass(frozen=True, kw_only=True)
class NestedFolds:
    """All of a dataset's rows, under a plan."""

    rows: Rows
    plan: Plan
    seed: int
    calibration: str | None = None  # The name of the method.

    def _sampled_share(self, size: SampleSize) -> float | None:
        """None unless sampling would save half the work."""
        sizes = np.bincount(self.rows.labels[self.plan.training], minlength=2)
        minority = max(1, sizes.sum() - sizes.max())
        share = max(size.rows / sizes.sum(), size.minority_rows / minority)
        return share if share < 0.5 else None

    def _sampled_plan(self, size: SampleSize) -> Plan:
        share, plan = self._sampled_share(size), self.plan
        if share is None:
            return plan
        draws = np.random.default_rng(self.seed).random(len(self.rows))
        # Random folds are all alike, so the sample comes from as few as hold it: each costs a fit.
        are_alike = self.rows.folds is None and self.rows.times is None
        parts_in_a_fold = int(1 / share) if are_alike else 1

        def part(splits: list[Split], place: int) -> Split:
            fold, slot = divmod(place, parts_in_a_fold)
            test = splits[fold].test
            drawn = test[draws[test] // share == slot]
            return replace(splits[fold], test=drawn) if len(drawn) else splits[place]

        def sampled(splits: list[Split]) -> list[Split]:
            return [part(splits, place) for place in range(len(splits))]

        inner = list(map(sampled, plan.inner))
        return replace(plan, outer=sampled(plan.outer), inner=inner, final=sampled(plan.final))

    @cached_property
    def tuning_plan(self) -> Plan:
        return self._sampled_plan(TUNING_SAMPLE)

    @property
    def tuning_sample_size(self) -> int | None:
        """None if tuning scores every row."""
        if self._sampled_share(TUNING_SAMPLE) is None:
            return None
        return sum(len(split.test) for split in self.tuning_plan.final)

    @cached_property
    def calibration_splits(self) -> list[list[Split]]:
        """For each outer fold, the splits whose scores fit its calibrator. Empty without one."""
        if self.calibration is None:
            return [[] for _ in self.plan.outer]
        if self.plan.judges_the_final_model:
            return [self.plan.final]
        return self._sampled_plan(CALIBRATION_SAMPLE).inner

    @property
    def all_splits(self) -> list[Split]:
        inner = [split for splits in self.calibration_splits for split in splits]
        return [*self.plan.outer, *self.plan.final, *inner]

    @cached_property
    def judged(self) -> Ints:
        return list_scored_rows(self.plan.outer)

    @cached_property
    def judged_rows(self) -> Rows:
        rows, outer = self.rows.select(self.judged), self.plan.outer
        if self.plan.judges_the_final_model:
            return replace(rows, folds=None, fold_names=[self.plan.scheme])
        if self.plan.scheme == LEAVE_ONE_OUT:  # All rows are judged together.
            return replace(rows, folds=np.zeros(len(rows), np.int16), fold_names=[LEAVE_ONE_OUT])
        names = rows.fold_names or [str(fold + 1) for fold in range(len(outer))]
        return replace(rows, folds=self._outer_folds, fold_names=names)

    @cached_property
    def _outer_folds(self) -> Ints:
        return assign_folds(self.plan.outer)

    def _fit_calibrator(self, splits: list[Split], scorer: Scorer) -> Calibrator | None:
        if self.calibration is None:
            return None
        labels, scores = self.rows.labels[list_scored_rows(splits)], score_splits(splits, scorer)
        return Calibrator.fit(self.calibration, labels, scores, self.rows.problem)

    def _draw_refit_sample(self, row_count: int) -> Ints:
        size = min(row_count, max(_REFIT_SAMPLE_SIZE, int(_REFIT_SAMPLE_FRACTION * row_count)))
        return np.sort(np.random.default_rng(self.seed).choice(row_count, size, replace=False))

    def _score_for_selection(
        self, model: ModelScorers, calibrator: Calibrator | None
    ) -> SelectionScores | None:
        """Return the scores that choose the threshold. A multiclass problem has none."""
        plan, problem = self.plan, self.rows.problem
        if not isinstance(problem, Binary):
            return None
        row_indices, scores = list_scored_rows(plan.final), score_splits(plan.final, model.final)
        mean_training_size = float(np.mean([len(split.train) for split in plan.final]))
        sample = Sample(
            truth=self.rows.labels[row_indices] == problem.positive,
            scores=calibrator(scores) if calibrator else scores,
            groups=part_of(self.rows.groups, row_indices),
            refit_gain=1 - mean_training_size / len(plan.training),
        )
        is_isotonic = calibrator is not None and self.calibration == "isotonic"
        rescale = calibrator if calibrator and not is_isotonic else np.asarray
        nested_scores = refit = None
        if model.by_fold and plan.final == plan.outer:
            pairs = zip(model.by_fold, plan.outer, strict=True)
            reordered = [
                _reorder_scores(model.final(split), by=scorer(split)) for scorer, split in pairs
            ]
            nested_scores = rescale(_concatenate_in_row_order(plan.outer, reordered))
        if model.leave_one_out and sample.refit_gain and not plan.judges_the_final_model:
            drawn = self._draw_refit_sample(len(row_indices))
            refit = RefitScores(drawn, rescale(model.leave_one_out(row_indices[drawn])))
        return SelectionScores(
            sample=sample,
            raw_scores=scores if is_isotonic else None,
            nested_scores=nested_scores,
            refit=refit,
        )

    def score_model(self, name: str, model: ModelScorers) -> tuple[Scores, Calibrator | None]:
        """Return a model's scores and its final calibrator."""
        outer, final = self.plan.outer, model.final
        scorers = model.by_fold or [final] * len(outer)
        raw = [scorer(split) for scorer, split in zip(scorers, outer, strict=True)]
        calibrators = map(self._fit_calibrator, self.calibration_splits, scorers)
        values = [
            each(scores) if each else scores for each, scores in zip(calibrators, raw, strict=True)
        ]
        calibrator = self._fit_calibrator(self.plan.final, final)
        selection = self._score_for_selection(model, calibrator)
        final_values = None
        if selection and (model.by_fold or calibrator) and not self.plan.judges_the_final_model:
            final_values = score_splits(outer, final)
            final_values = calibrator(final_values) if calibrator else final_values
        scores = Scores(
            name=name,
            values=_concatenate_in_row_order(outer, values),
            final_values=final_values,
            selection=selection,
            uncalibrated=_concatenate_in_row_order(outer, raw) if calibrator else None,
        )
        return scores, calibrator
