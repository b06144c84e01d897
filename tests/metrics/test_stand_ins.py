import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from kurves import InputError, metrics
from kurves.metrics import ranking


def draw(rows, digits, weighted):
    generator = np.random.default_rng(rows)
    y = generator.random(rows) < generator.uniform(0.05, 0.95)
    y[:2] = True, False
    weights = generator.integers(4, size=rows) * generator.random(rows)
    weights[:2] = 1
    return y, (generator.normal(size=rows) + y).round(digits), weights if weighted else None


CASES = st.builds(draw, st.integers(2, 300), st.sampled_from([0, 1, 12]), st.booleans())


@given(CASES)
def test_areas_match_the_reference(case):
    y, scores, weights = case
    assert metrics.roc_auc_score(y, scores, sample_weight=weights) == pytest.approx(
        reference.auc(*case)
    )
    assert metrics.average_precision_score(y, scores, sample_weight=weights) == pytest.approx(
        reference.ap(*case)
    )


@given(CASES, st.booleans())
def test_curves_match_scikit_learn(case, drop):
    y, scores, weights = case
    options = {
        "sample_weight": None if weights is None else np.ceil(weights),
        "drop_intermediate": drop,
    }
    for name in ("roc_curve", "precision_recall_curve"):
        for ours, theirs in zip(
            *(getattr(m, name)(y, scores, **options) for m in (metrics, sk)), strict=True
        ):
            np.testing.assert_allclose(ours, theirs)
    partial = {"sample_weight": weights, "max_fpr": 0.3}
    assert metrics.roc_auc_score(y, scores, **partial) == pytest.approx(
        sk.roc_auc_score(y, scores, **partial)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("squeeze", [1, 1e-11])
@pytest.mark.parametrize("digits", [1, 12])
def test_the_routes_for_many_rows(digits, squeeze, weighted):
    y, scores, weights = draw(1_200_000, digits, weighted)
    for name in ("roc_auc_score", "average_precision_score"):
        ours, theirs = (
            getattr(m, name)(y, 1 + scores * squeeze, sample_weight=weights) for m in (metrics, sk)
        )
        assert ours == pytest.approx(theirs, abs=1e-10)


def test_streaming_in_blocks_changes_nothing(monkeypatch):
    case = draw(900, 2, True)
    whole = ranking.Ranking(*case)
    expected = whole.outline, whole.hull, whole.partial_auc(0.4)
    monkeypatch.setattr(ranking, "BLOCK", 17)
    monkeypatch.setattr(ranking, "MOST_THRESHOLDS", whole.distinct)
    parts = ranking.Ranking(*case)
    np.testing.assert_equal(vars(parts.outline), vars(expected[0]))
    np.testing.assert_equal(vars(parts.hull), vars(expected[1]))
    assert parts.partial_auc(0.4) == pytest.approx(expected[2])


def test_multiclass_and_confusion_match_scikit_learn():
    generator = np.random.default_rng(0)
    y, scores = generator.choice(list("abc"), 200), generator.dirichlet([1, 1, 1], 200)
    for how, average in [
        ("ovr", "macro"),
        ("ovr", "weighted"),
        ("ovr", "micro"),
        ("ovr", None),
        ("ovo", "macro"),
        ("ovo", "weighted"),
    ]:
        np.testing.assert_allclose(
            *(m.roc_auc_score(y, scores, multi_class=how, average=average) for m in (metrics, sk))
        )
    np.testing.assert_allclose(*(m.average_precision_score(y, scores) for m in (metrics, sk)))
    guess = generator.choice(list("abd"), 200)
    for options in (
        {},
        {"labels": ["c", "a", "z"]},
        {"normalize": "true"},
        {"sample_weight": scores[:, 0]},
    ):
        np.testing.assert_allclose(
            *(m.confusion_matrix(y, guess, **options) for m in (metrics, sk))
        )
    assert metrics.auc([1, 0.5, 0], [1, 1, 0]) == 0.75


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", "samples", None])
@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
def test_several_labels_a_row_match_scikit_learn(name, average):
    generator = np.random.default_rng(0)
    y = generator.choice([[1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 0, 1]], 40)
    scores = generator.random(y.shape)
    options = {"average": average, "sample_weight": generator.integers(3, size=40)}
    np.testing.assert_allclose(
        getattr(metrics, name)(y, scores, **options), getattr(sk, name)(y, scores, **options)
    )


def test_small_cases():
    assert metrics.roc_auc_score([1] + [0] * 9, [0.5] * 10) == 0.5
    assert metrics.average_precision_score([1] + [0] * 9, [0.5] * 10) == pytest.approx(0.1)
    assert metrics.average_precision_score([1, 0, 0, 0, 1, 0], [1, 1, 1, 1, 0, 0]) == pytest.approx(
        7 / 24
    )
    weighted = metrics.average_precision_score(
        [0, 0, 1, 1, 1], [0, 1, 0, 1, 2], sample_weight=[1, 1, 1, 2, 0]
    )
    assert weighted == pytest.approx(29 / 45)


def test_text_labels_never_give_a_silent_zero():
    scores, ill = [0.9, 0.8, 0.2, 0.1], ["cancer", "cancer", "healthy", "healthy"]
    assert metrics.roc_auc_score(list("正正负负"), scores) == 1
    assert metrics.roc_auc_score(ill, scores, pos_label="cancer") == 1
    with pytest.raises(InputError, match="pos_label"):
        metrics.roc_auc_score(ill, scores)


@pytest.mark.parametrize("function", [metrics.roc_auc_score, metrics.average_precision_score])
def test_undefined_and_bad_input(function):
    for label in (0, 1):
        with pytest.warns(metrics.UndefinedMetricWarning):
            assert np.isnan(function([label] * 3, [1, 2, 3]))
    with pytest.raises(InputError, match="row 3"):
        function([0, 1, 1], [1, 2, 3], sample_weight=[1, 2, -1])
    for rows in (3, 9000):
        for bad in (np.nan, -np.inf):
            with pytest.raises(InputError, match=f"row {rows} "):
                function(np.arange(rows) % 2, [1] * (rows - 1) + [bad])


def test_the_bootstrap_spreads_as_a_slow_one_does():
    y, scores, _ = draw(120, 1, False)
    generator, slow = np.random.default_rng(0), []
    for _ in range(4000):
        rows = np.concatenate(
            [generator.choice(np.flatnonzero(side), side.sum()) for side in (y, ~y)]
        )
        slow.append([reference.auc(y[rows], scores[rows]), reference.ap(y[rows], scores[rows])])
    fast = np.array(metrics.bootstrap(y, scores, draws=4000))
    np.testing.assert_allclose(fast.mean(axis=1), np.mean(slow, axis=0), atol=0.005)
    assert fast[0].mean() == pytest.approx(reference.auc(y, scores), abs=0.003)
    np.testing.assert_allclose(fast.std(axis=1), np.std(slow, axis=0), rtol=0.08)
    np.testing.assert_array_equal(fast, metrics.bootstrap(y, scores * 2, draws=4000))
