from dataclasses import replace

import numpy as np
import pytest

from kurves import baseline
from kurves.baselines import nested_folds
from kurves.baselines.nested_folds import NestedFolds, SampleSize
from kurves.estimators import tuner
from kurves.estimators.grid import PLAIN
from kurves.estimators.splits import Splitter
from kurves.estimators.sweep import Sweep
from kurves.metrics.ranking import Area
from kurves.problem import Binary
from kurves.tables.rows import Rows

ROWS = Rows(problem=Binary(classes=("a", "b"), positive=1), labels=np.arange(5000) % 2)


def sampled_plan(rows, size):
    plan = Splitter(rows=rows, count=5, seed=0).plan()
    return plan, NestedFolds(rows=rows, plan=plan, seed=0)._sampled_plan(SampleSize(size, 10))


def fits(schemes):
    return len({split.train_key for splits in schemes for split in splits})


@pytest.mark.parametrize(("size", "outer_fits", "inner_fits"), [(500, 1, 3), (2000, 3, 6)])
def test_a_sample_comes_from_few_random_folds(size, outer_fits, inner_fits):
    plan, sampled = sampled_plan(ROWS, size)
    assert (fits([sampled.final]), fits(sampled.inner)) == (outer_fits, inner_fits)
    scored = np.concatenate([split.test for split in sampled.final])
    assert len(set(scored)) == len(scored) == pytest.approx(size, rel=0.15)
    for outer, inside in zip(plan.outer, sampled.inner, strict=True):
        for split in inside:
            assert not set(split.train) & set(split.test)
            assert {*split.train, *split.test} <= set(outer.train)


@pytest.mark.parametrize("role", ["folds", "times"])
def test_a_sample_keeps_every_fold_that_may_differ(role):
    _, sampled = sampled_plan(replace(ROWS, **{role: np.arange(5000) // 834}), 500)
    assert fits([sampled.final]) == len(sampled.final) >= 3


def test_a_few_years_are_enough_to_tune_in():
    years = np.arange(5000) // 1250
    plan, _ = sampled_plan(replace(ROWS, times=years), 500)
    assert [set(years[split.test]) for split in plan.outer] == [{2}, {3}]


def test_a_loss_is_clear_only_on_enough_rows():
    settings = [PLAIN._replace(k=k) for k in (1, 5, 15)]
    sweep = Sweep(settings, np.array([0.3, 0.48, 0.5]).repeat(2).reshape(1, 1, 3, 2))
    survivors = [sweep.contenders(Area.AP, rows) for rows in (1, 50, 5000)]
    assert survivors == [settings, settings[1:], settings[2:]]


def test_lost_settings_are_dropped_unless_the_user_named_them(textbook, monkeypatch):
    scored, areas = [], tuner.Tuner.measure

    def counting(self, rows, scores):
        scored.append(len(scores))
        return areas(self, rows, scores)

    monkeypatch.setattr(tuner.Tuner, "measure", counting)
    raced = baseline(*textbook).to_dict()
    in_a_race, scored[:] = sum(scored), []
    named = baseline(*textbook, k=sorted({one["k"] for one in raced["sweep"]})).to_dict()
    assert in_a_race < sum(scored) == 25 * len(named["sweep"]) + 5 * len(named["variants"])
    assert raced["sweep"] == named["sweep"]


def test_a_sampled_race_learns_nothing_from_the_judged_fold(textbook, monkeypatch):
    monkeypatch.setattr(nested_folds, "TUNING_SAMPLE", SampleSize(400, 10))
    monkeypatch.setattr(nested_folds, "CALIBRATION_SAMPLE", SampleSize(800, 10))
    X, y = textbook
    first = baseline(X, y, calibrate="sigmoid")._run
    inside, changed = first.evidence.rows.folds == 0, X.copy()
    changed[inside] = X[inside][::-1]
    second = baseline(changed, y, calibrate="sigmoid")._run
    assert first.tuning.by_fold[0] == second.tuning.by_fold[0]
    before, after = (run.evidence.models[0].values for run in (first, second))
    np.testing.assert_array_equal(before[inside][::-1], after[inside])
    assert (before[~inside] != after[~inside]).any()
