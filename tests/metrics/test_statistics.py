import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.isotonic import IsotonicRegression

from kurves.metrics import areas
from kurves.metrics.areas import OneVsRest
from kurves.metrics.calibration import reliability
from kurves.metrics.curves import Curves
from kurves.metrics.intervals import holm, worth_of_two_tests
from kurves.metrics.promises import allowed_errors
from kurves.metrics.ranking import Area, Ranking, areas_of_many
from kurves.metrics.rules import BestF1, LeastCost, MaxFpr, MinPrecision, MinRecall
from kurves.metrics.sample import Sample


def draw(rows, digits):
    generator = np.random.default_rng(rows)
    truth = generator.random(rows) < 0.3
    truth[:2] = True, False
    return Sample(
        truth, (1 / (1 + np.exp(-generator.normal(size=rows) - 1.5 * truth))).round(digits)
    )


SAMPLES = st.builds(draw, st.integers(2, 400), st.sampled_from([1, 2, 9]))


@given(SAMPLES, st.sampled_from([0.1, 0.5, 0.75]))
def test_every_rule_finds_what_a_full_search_finds(sample, level):
    table = [(np.inf, 0, 0), *reference.counts(sample.truth, sample.scores)]
    _, positives, negatives = table[-1]
    losses = {
        BestF1(): lambda tp, fp: (-2 * tp / (tp + fp + positives), fp - tp),
        LeastCost(cost_fp=1, cost_fn=4): lambda tp, fp: (fp - 4 * tp, fp - tp),
        MaxFpr(max_fpr=level, observed=True): lambda tp, fp: (fp > level * negatives, -tp, fp),
        MinRecall(min_recall=level, observed=True): lambda tp, fp: (tp < level * positives, fp, tp),
        MinPrecision(min_precision=level, observed=True): lambda tp, fp: (
            tp < level * (tp + fp),
            -tp,
            fp,
        ),
    }
    for rule, loss in losses.items():
        cut, _, fp = min(table, key=lambda row, loss=loss: loss(*row[1:]))
        if rule.name == "min_recall":  # Of equal false alarms, the one that misses fewest.
            cut = min(row[0] for row in table[1:] if row[2] == fp)
        assert rule.choose(sample).threshold == cut, rule


@pytest.mark.parametrize(("rate", "needed"), [(0.1, 29), (0.05, 59), (0.01, 299)])
def test_the_order_statistic(rate, needed):
    assert (allowed_errors(needed - 1, rate), allowed_errors(needed, rate)) == (-1, 0)
    errors = allowed_errors(5000, rate)
    assert binom.cdf(errors, 5000, rate) <= 0.05 < binom.cdf(errors + 1, 5000, rate)


def test_promises_hold_on_new_data():
    truth = draw(400_000, 9).ranking
    checks = {
        MaxFpr(max_fpr=0.1): lambda counts: counts.fpr > 0.1,
        MinRecall(min_recall=0.8): lambda counts: counts.recall < 0.8,
        MinPrecision(min_precision=0.6): lambda counts: counts.precision < 0.6,
    }
    for rule, broken in checks.items():
        choices = [rule.choose(draw(1000 + seed, 9)) for seed in range(300)]
        assert np.mean([choice.met for choice in choices]) > 0.9
        assert np.mean([broken(truth.at(choice.threshold)) for choice in choices]) < 0.075


def test_delong_on_a_small_case():
    folded = OneVsRest(Sample(np.array([0, 0, 1, 1], bool), np.array([0.1, 0.4, 0.35, 0.8])), None)
    assert folded.variance(folded.influence(Area.AUC)) == pytest.approx(0.125)
    estimate = folded.estimate(Area.AUC)
    assert estimate.value == 0.75
    assert 0 < estimate.low < 0.5 and 0.9 < estimate.high < 1  # Four rows prove nothing.


def test_the_influence_on_ap_is_its_derivative():
    sample, slopes = draw(60, 1), []
    for row in np.eye(60) * 1e-6:
        slopes.append(
            (reference.ap(sample.truth, sample.scores, 1 + row) - sample.ranking.areas[Area.AP])
            / 1e-6
        )
    for rows in (sample.truth, ~sample.truth):
        in_class = np.array(slopes)[rows]
        expected = (in_class - in_class.mean()) * np.sqrt(len(in_class) / (len(in_class) - 1))
        np.testing.assert_allclose(sample.influence[Area.AP, rows], expected, atol=1e-6)


def test_a_draw_of_the_rows_gives_their_variance(monkeypatch):
    exact = draw(60_000, 9).influence
    monkeypatch.setattr(areas, "_ENOUGH_FOR_A_VARIANCE", 10_000)
    drawn = np.array(list(map(OneVsRest(draw(60_000, 9), None).influence, Area)))
    assert drawn.shape[1] < 25_000
    np.testing.assert_allclose((drawn**2).sum(axis=1), (exact**2).sum(axis=1), rtol=0.15)


def test_chance_ap_is_the_mean_over_shuffled_labels():
    sample, generator = draw(30, 1), np.random.default_rng(0)
    shuffled = [
        reference.ap(generator.permutation(sample.truth), sample.scores) for _ in range(4000)
    ]
    assert sample.chance_ap == pytest.approx(np.mean(shuffled), abs=0.005)


@given(SAMPLES, st.booleans())
def test_the_area_drawn_is_the_area_reported(sample, in_folds):
    folded = OneVsRest(sample, np.arange(len(sample.truth)) // 2 % 3 if in_folds else None)
    curves = Curves.of(folded)
    for metric, line in curves.means.items():
        band = curves.band(metric)
        assert np.trapezoid(line.y, line.x) == pytest.approx(folded.value(metric), abs=1e-9)
        assert band.low.min() >= 0 and band.high.max() <= 1 + 1e-12
        assert (band.low <= band.high).all()
        assert np.mean(band.high - band.low) > 0.01


@given(SAMPLES)
def test_reliability_is_the_isotonic_fit(sample):
    fit = reliability(sample.ranking)
    expected = IsotonicRegression().fit_transform(sample.scores, sample.truth)
    np.testing.assert_allclose(
        np.interp(sample.scores, fit.scores, fit.frequencies), expected, atol=1e-12
    )
    assert fit.brier == pytest.approx(np.mean((sample.scores - sample.truth) ** 2))
    recalibrated, uncertainty = np.mean((expected - sample.truth) ** 2), sample.truth.var()
    assert (fit.miscalibration, fit.discrimination, fit.uncertainty) == pytest.approx(
        (fit.brier - recalibrated, uncertainty - recalibrated, uncertainty)
    )


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == [2, 3, 2]
    assert holm([0.04, 0.01, 0.02]) == [1, 3, 2]


@pytest.mark.parametrize("correlation", [0, 0.6, -0.9, 1])
def test_the_worth_of_two_correlated_tests(correlation):
    first, noise = np.random.default_rng(0).normal(size=(2, 1_000_000))
    second = correlation * first + np.sqrt(1 - correlation**2) * noise
    either = np.mean(np.maximum(abs(first), abs(second)) > 2.2414)
    assert worth_of_two_tests(correlation) == pytest.approx(either / 0.025, abs=0.03)


def test_one_positive_group_in_each_fold_still_has_a_variance():
    groups = np.arange(100) // 4
    sample = Sample(groups < 5, np.random.default_rng(0).normal(size=25)[groups], groups=groups)
    assert OneVsRest(sample, groups % 5).influence(Area.AUC)[sample.truth].std() > 0.001


def test_the_areas_of_many_models_are_those_of_each():
    sample = draw(80, 1)
    models = np.array([sample.scores, -sample.scores, sample.scores[::-1]])
    expected = [
        [reference.auc(sample.truth, scores), reference.ap(sample.truth, scores)]
        for scores in models
    ]
    np.testing.assert_allclose(areas_of_many(sample.truth, models), expected)


@pytest.mark.parametrize("label", [False, True])
def test_one_class_cannot_be_reweighted_to_a_prevalence(label):
    assert Ranking(np.full(3, label), np.arange(3.0), prevalence=0.1).skew == 1
