import numpy as np
import pytest

from kurves import InputError
from kurves.estimators.splits import Splitter
from kurves.metrics.folds import stratified_folds
from kurves.problem import Binary
from kurves.tables.rows import Rows

GENERATOR = np.random.default_rng(0)
LABELS = (GENERATOR.random(300) < 0.2).astype(int)
GROUPS, TIMES = GENERATOR.integers(40, size=300), GENERATOR.integers(60, size=300) * 1.0


def splitter(labels, count, seed, **known):
    rows = Rows(problem=Binary(("no", "yes"), 1), labels=labels, **known)
    return Splitter.of(rows, count, seed)


def every_split(plan):
    assert plan.outer and plan.final
    for outer, inner in zip(plan.outer, plan.inner, strict=True):
        assert inner
        assert all({*split.train, *split.test} <= set(outer.train) for split in inner)
        yield from (outer, *inner)
    yield from plan.final


@pytest.mark.parametrize("holdout", [None, 0.3])
@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_groups_and_time_are_honoured_inside_and_out(count, holdout):
    for split in every_split(splitter(LABELS, count, 1, groups=GROUPS).plan(holdout)):
        assert not set(GROUPS[split.train]) & set(GROUPS[split.test])
    for split in every_split(splitter(LABELS, count, 1, times=TIMES).plan(holdout)):
        assert TIMES[split.train].max() < TIMES[split.test].min()


def test_given_folds_are_never_divided():
    plan = splitter(LABELS, 5, 1, folds=GROUPS % 7).plan()
    assert len(plan.outer) == 7
    assert all(not set(GROUPS[s.train] % 7) & set(GROUPS[s.test] % 7) for s in every_split(plan))


def test_a_rare_class_lowers_the_number_of_folds():
    assert len(splitter((np.arange(50) < 3).astype(int), 5, 1).plan().outer) == 3


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="too few rows"):
        splitter(np.array([0, 1]), 5, 1).plan()
    with pytest.raises(InputError, match="too few groups"):
        splitter(LABELS, 5, 1, groups=GROUPS % 2).plan()
    with pytest.raises(InputError, match="more than one fold"):
        splitter(LABELS, 5, 1, groups=GROUPS, folds=np.arange(300) % 3).plan()


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_time_splits_keep_the_earlier_rows_of_a_scored_group(holdout):
    times = np.arange(300.0)
    groups = np.arange(300) // 11  # Some of them straddle each cut.
    plan = splitter(LABELS, 4, 1, groups=groups, times=times).plan(holdout)
    for split in every_split(plan):
        assert split.train.tolist() == list(range(split.test.min()))
    assert any(set(groups[split.train]) & set(groups[split.test]) for split in plan.outer)


def test_periods_are_equal_and_learn_all_that_came_before():
    timed = splitter(LABELS, 4, 1, times=np.arange(300.0))
    plan, held = timed.plan(), timed.plan(0.25)
    sizes = [(len(split.train), len(split.test)) for split in plan.outer + held.outer]
    assert sizes == [(60, 60), (120, 60), (180, 60), (240, 60), (225, 75)]
    assert (plan.scheme, held.scheme) == ("time", "holdout")
    assert [len(inner) for inner in plan.inner] == [4] * 4


def test_a_period_with_one_class_to_learn_is_skipped():
    rows = np.arange(300)
    late = splitter(np.where(rows < 60, 0, LABELS), 4, 1, times=rows * 1.0)
    assert [len(split.train) for split in late.plan().outer] == [120, 180, 240]


@pytest.mark.parametrize("known", [{}, {"groups": np.arange(300) // 2}], ids=["rows", "groups"])
@pytest.mark.parametrize("count", [2, 3, 10])
def test_folds_judge_each_row_once_and_share_the_classes(count, known):
    plan = splitter(LABELS, count, 1, **known).plan()
    assert (plan.scheme, len(plan.outer)) == ("cross-validation", count)
    assert sorted(np.concatenate([split.test for split in plan.outer])) == list(range(300))
    assert np.ptp([LABELS[split.test].sum() for split in plan.outer]) <= 2
    assert np.ptp([len(split.test) for split in plan.outer]) <= 2
    for outer, inner in zip(plan.outer, plan.inner, strict=True):
        assert len(inner) == (2 if count == 3 else 4)
        assert sorted(np.concatenate([split.test for split in inner])) == outer.train.tolist()
    assert plan.outer == splitter(LABELS, count, 1, **known).plan().outer
    assert plan.outer != splitter(LABELS, count, 2, **known).plan().outer


@pytest.mark.parametrize("known", [{}, {"groups": np.arange(300) // 2}], ids=["rows", "groups"])
def test_a_holdout_takes_its_share_of_each_class_and_is_never_tuned_on(known):
    plan = splitter(LABELS, 5, 1, **known).plan(0.3)
    [split] = plan.outer
    assert len(split.test) == 90
    assert LABELS[split.test].sum() == pytest.approx(0.3 * LABELS.sum(), abs=2)
    assert sorted([*plan.training, *split.test]) == list(range(300))
    assert sorted(np.concatenate([one.test for one in plan.final])) == split.train.tolist()


def test_a_class_of_one_row_only_trains():
    labels = np.array([2] + [0, 1] * 20)
    [split] = splitter(labels, 3, 1).plan(0.5).outer
    assert 0 in split.train and len(split.test) == 20
    [split] = splitter(np.append(labels, 2), 3, 1).plan(0.5).outer
    assert len({0, 41} & set(split.test)) == 1  # Two rows are enough to divide.


def test_a_test_table_is_the_one_outer_split():
    plan = splitter(LABELS, 5, 1).plan(is_test=np.arange(300) >= 200)
    assert plan.judges_the_final_model and plan.training.tolist() == list(range(200))
    assert [split.test.tolist() for split in plan.outer] == [list(range(200, 300))]


def test_folds_of_rows_are_stratified_and_shuffled():
    folds = stratified_folds(LABELS, None, 4, seed=0)
    for label in (0, 1):
        assert np.ptp(np.bincount(folds[label == LABELS], minlength=4)) <= 1
    assert (folds != stratified_folds(LABELS, None, 4, seed=1)).any()


def test_groups_are_dealt_back_and_forth_from_the_largest():
    groups = np.repeat(np.arange(8), [1, 2, 3, 4, 5, 6, 7, 8])
    folds = stratified_folds((groups < 4).astype(int), groups, 2, seed=0)
    assert [sorted(set(groups[folds == fold])) for fold in (0, 1)] == [[0, 3, 4, 7], [1, 2, 5, 6]]


@pytest.mark.parametrize(
    ("count", "known", "options", "message"),
    [
        (1, {}, {}, "folds=1 is not valid"),
        (101, {}, {}, "folds=101 is not valid"),
        (5, {}, {"holdout": 0}, "not a share"),
        (5, {}, {"holdout": 1}, "not a share"),
        (5, {}, {"holdout": 0.001}, "too few rows"),
        (5, {"groups": GROUPS}, {"holdout": 0.001}, "too few groups"),
        (5, {"groups": GROUPS}, {"holdout": 0.999}, "too few groups"),
        (5, {"times": TIMES * 0}, {}, "too few distinct times"),
        (5, {"folds": GROUPS % 3, "times": TIMES}, {}, "each decide the folds"),
        (5, {"folds": GROUPS % 3}, {"holdout": 0.3}, "each decide the rows"),
        (5, {}, {"holdout": 0.3, "is_test": GROUPS < 9}, "each decide the rows"),
        (5, {}, {"is_test": LABELS == 1}, "training rows have only one class"),
        (5, {"times": LABELS * 1.0}, {"holdout": 0.1}, "training period has only one class"),
        (5, {}, {"is_test": (LABELS == 0) & (GROUPS < 9)}, "No fold holds rows of two classes"),
    ],
)
def test_a_plan_that_cannot_work_says_why(count, known, options, message):
    with pytest.raises(InputError, match=message):
        splitter(LABELS, count, 1, **known).plan(**options)
