import numpy as np
import pytest
import reference
from scipy import special, stats

from kurves.metrics import areas, intervals
from kurves.metrics.areas import OneVsRest, macro
from kurves.metrics.curves import Curves, mean_roc, thin
from kurves.metrics.differences import of_area as difference
from kurves.metrics.ranking import Area
from kurves.metrics.sample import Sample, design_effect, kish_size


def judged(y, scores, folds=None, **known):
    return OneVsRest(Sample(y, scores, **known), folds)


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize(("hits", "rows"), [(0, 10), (1, 10), (9, 10), (10, 10), (81, 263), (1, 1)])
def test_binomial_intervals_match_scipy(hits, rows):
    test, share = stats.binomtest(hits, rows), hits / rows
    np.testing.assert_allclose(intervals.clopper_pearson(share, rows), test.proportion_ci())
    wilson = intervals.score_interval(share, lambda true: true * (1 - true) / rows)
    assert wilson == pytest.approx(test.proportion_ci(method="wilson"), abs=1e-9)


@pytest.mark.parametrize(
    ("freedom", "law"), [(None, stats.norm), (7, stats.t(7)), (0.5, stats.t(1))]
)
def test_critical_values_and_p_values_match_scipy(freedom, law):
    assert intervals.critical_value(freedom) == pytest.approx(law.ppf(0.975))
    assert intervals.p_value(-3, 4, freedom) == pytest.approx(2 * law.sf(1.5))
    assert intervals.p_value(0, 0, freedom) == 1


def test_formulas_worked_by_hand():
    margin = 2 * 0.04 / (0.8 * 0.2)
    expected = special.expit([np.log(4) - margin, np.log(4) + margin])
    assert intervals.on_logit_scale(0.8, 0.04**2, z=2) == pytest.approx(expected)
    assert intervals.score_interval(0.5, lambda true: 1) == pytest.approx((0, 1), abs=1e-9)
    for end in (0, 1):
        assert intervals.on_logit_scale(end, 0.01) == (end, end)
    assert intervals.widest((0.1, 0.5), (0.2, 0.6)) == (0.1, 0.6)


def test_newcombes_variance():
    # Without skill it is the variance of Mann and Whitney's statistic.
    assert intervals.newcombe_variance(0.5, 10, 30) == pytest.approx((10 + 30 + 1) / (12 * 10 * 30))
    # With equal classes it is Hanley and McNeil's.
    q1, q2 = 0.8 / (2 - 0.8), 2 * 0.8**2 / (1 + 0.8)
    expected = (0.8 * 0.2 + 19 * (q1 - 0.8**2) + 19 * (q2 - 0.8**2)) / 20**2
    assert intervals.newcombe_variance(0.8, 20, 20) == pytest.approx(expected)


def test_what_weighted_and_grouped_rows_are_worth():
    assert kish_size(np.array([1.0, 1, 2])) == pytest.approx(16 / 6)
    assert kish_size(np.full(5, 1e200)) == 5
    assert kish_size(np.zeros(3)) == 0
    pairs = np.array([0, 0, 1, 1, 3, 3])
    assert design_effect(np.array([1.0, 1, -1, -1, 0, 0]), pairs) == pytest.approx(8 * 1.5 / 4)
    assert design_effect(np.array([1.0, -1, 1, -1, 1, -1]), pairs) == 1
    assert design_effect(np.array([1.0, -1]), np.array([0, 0])) == 2
    assert design_effect(np.array([1.0, 1, -1, -1]), np.array([0, 0, 1, 1])) == 4
    assert design_effect(np.zeros(4), np.array([0, 0, 0, 1])) == (9 + 1) / 4
    assert design_effect(np.ones(3), None) == 1


def test_a_class_of_one_group_is_worth_one_row():
    y, scores = reference.binormal(6, 40, 1, seed=0)
    sample = Sample(y, scores, groups=np.where(y, 0, np.arange(46)))
    assert sample.sizes == pytest.approx((1, 40), rel=0.03)


@pytest.mark.parametrize("area", Area)
def test_the_influence_of_weighted_rows_is_the_derivative(area):
    y, scores = reference.binormal(12, 20, 1, seed=0)
    scores, weights = scores.round(1), np.random.default_rng(1).uniform(0.5, 3, 32)
    measure = {Area.AUC: reference.auc, Area.AP: reference.ap}[area]
    nudged = np.array([measure(y, scores, weights * (1 + nudge)) for nudge in np.eye(32) * 1e-6])
    pulls = (nudged - measure(y, scores, weights)) / 1e-6
    for rows in (y, ~y):
        size = weights[rows].sum() ** 2 / (weights[rows] ** 2).sum()
        centred = pulls[rows] - pulls[rows].sum() * weights[rows] / weights[rows].sum()
        found = Sample(y, scores, weights).influence[area, rows]
        np.testing.assert_allclose(found, centred * np.sqrt(size / (size - 1)), atol=1e-6)


def test_a_prevalence_acts_as_weights_on_the_classes():
    y, scores = reference.binormal(20, 60, 1, seed=0)
    rare = Sample(y, scores, prevalence=0.05)
    weighted = Sample(y, scores, weights=np.where(y, 0.05 / 20, 0.95 / 60))
    np.testing.assert_allclose(rare.influence, weighted.influence, atol=1e-12)
    assert 0.05 < rare.chance_ap < 0.15
    many = reference.binormal(10_000, 15_000, 1, seed=0)
    assert Sample(*many, prevalence=0.05).chance_ap == pytest.approx(0.05)


def test_chance_ap_is_exact_and_allows_for_weights():
    y, scores = np.array([True, False, False, False]), np.arange(4.0)
    assert Sample(y, scores).chance_ap == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)
    # The positive is the light row on top, for an AP of 1, or lies below it, for 3/4.
    weighted = Sample(y[:2], np.array([1.0, 0]), weights=np.array([1.0, 3]))
    assert weighted.chance_ap == pytest.approx((1 + 3 / 4) / 2, abs=0.03)


@pytest.mark.parametrize(
    "known",
    [{}, {"folds": np.arange(200) % 4}, {"prevalence": 0.3}, {"groups": np.arange(200) // 2}],
    ids=["plain", "folds", "prevalence", "groups"],
)
def test_intervals_cover_the_truth_and_are_not_vast(known):
    population = Sample(
        *reference.binormal(80_000, 120_000, 1.2, seed=999), prevalence=known.get("prevalence")
    )
    runs = [judged(*reference.binormal(80, 120, 1.2, seed), **known) for seed in range(150)]
    for area in Area:
        estimates, truth = [run.estimate(area) for run in runs], population.ranking.areas[area]
        assert np.mean([one.low <= truth <= one.high for one in estimates]) >= 0.9
        ideal_width = 2 * 1.96 * np.std([one.value for one in estimates])
        most = 2.2 if "folds" in known else 1.7
        assert 0.9 < np.mean([width(one) for one in estimates]) / ideal_width < most


@pytest.mark.parametrize("area", Area)
def test_cross_validation_is_less_sure_than_a_fixed_model(area):
    # Each fold holds the same scores, so dividing the rows changes nothing else.
    y, scores = (np.tile(part, 4) for part in reference.binormal(100, 200, 1.2, seed=0))
    rival = scores + np.tile(np.random.default_rng(1).normal(size=300), 4)
    widths = []
    for folds in (None, np.arange(1200) // 300):
        ours, theirs = judged(y, scores, folds), judged(y, rival, folds)
        band = Curves.of(ours).band(area)
        paired = difference([ours], [theirs], area)
        widths.append([width(ours.estimate(area)), width(paired), width(band).mean()])
    ratios = np.divide(widths[1], widths[0])
    assert ratios.min() > 1.03 and ratios.max() < 2


def test_values_over_folds_and_classes_are_plain_means():
    labels, folds = np.arange(90) % 3, np.arange(90) // 45
    scores = np.random.default_rng(0).normal(size=(90, 3)) + np.eye(3)[labels]
    classes = [judged(labels == label, scores[:, label], folds) for label in range(3)]
    for area, measure in zip(Area, (reference.auc, reference.ap), strict=True):
        by_class_and_fold = np.array(
            [
                [
                    measure(labels[rows] == label, scores[rows, label])
                    for rows in (folds == 0, folds == 1)
                ]
                for label in range(3)
            ]
        )
        first, mean = classes[0].estimate(area), macro(classes, area)
        expected = by_class_and_fold[0], by_class_and_fold.mean(axis=0)
        for estimate, by_fold in zip((first, mean), expected, strict=True):
            assert (estimate.value, estimate.std) == pytest.approx((by_fold.mean(), by_fold.std()))
        assert mean.low < mean.value < mean.high


@pytest.mark.parametrize("area", Area)
def test_a_mean_over_classes_gains_only_from_classes_that_differ(area):
    y, scores = reference.binormal(300, 300, 1, seed=0)
    one = judged(y, scores)
    others = [judged(*reference.binormal(300, 300, 1, seed)) for seed in (1, 2, 3)]
    of_copies, of_others = macro([one] * 4, area), macro([one, *others], area)
    assert 0.75 < width(of_copies) / width(one.estimate(area)) < 1.1
    assert 0.35 < width(of_others) / width(one.estimate(area)) < 0.6
    assert np.isnan(of_others.std) and np.isnan(one.estimate(area).std)


def test_a_mean_over_perfect_classes_is_still_in_doubt():
    perfect = judged(*reference.binormal(20, 20, 50, seed=0))
    mean = macro([perfect] * 4, Area.AUC)
    assert (mean.value, mean.high) == (1, 1)
    assert width(mean) == pytest.approx(width(perfect.estimate(Area.AUC)) / 2)


@pytest.mark.parametrize(("positives", "law"), [(30, stats.norm), (8, stats.t(7))])
def test_a_difference_in_auc_is_delongs(positives, law):
    y, ours = reference.binormal(positives, 50, 1.5, seed=0)
    _, theirs = reference.binormal(positives, 50, 0.7, seed=1)
    by_class = zip(reference.placements(y, ours), reference.placements(y, theirs), strict=True)
    error = np.sqrt(sum(stats.sem(first - second) ** 2 for first, second in by_class))
    gap = reference.auc(y, ours) - reference.auc(y, theirs)
    found = difference([judged(y, ours)], [judged(y, theirs)], Area.AUC)
    assert found.p == pytest.approx(2 * law.sf(abs(gap) / error))
    assert (found.low, found.high) == pytest.approx(gap + error * law.ppf([0.025, 0.975]))


def test_a_difference_on_which_all_rows_agree_is_not_certain():
    y, scores = reference.binormal(3, 10, 50, seed=0)
    perfect, constant = [judged(y, scores)], [judged(y, np.zeros(13))]
    better, worse = (
        difference(*pair, Area.AUC) for pair in [(perfect, constant), (constant, perfect)]
    )
    assert (better.value, better.high, worse.low) == (0.5, 1, -1)
    assert 0.08 < better.p < 0.26  # A sign test on three rows gives 1/4.


@pytest.mark.parametrize("area", Area)
def test_copies_in_a_group_add_nothing_to_a_difference(area):
    y, ours = reference.binormal(25, 25, 1.5, seed=0)
    _, theirs = reference.binormal(25, 25, 1, seed=1)
    plain = difference([judged(y, ours)], [judged(y, theirs)], area)
    groups = np.arange(50).repeat(6)
    copies = ([judged(y[groups], scores[groups], groups=groups)] for scores in (ours, theirs))
    assert width(difference(*copies, area)) == pytest.approx(width(plain), rel=0.01)


def test_bands_cover_the_true_curves_and_are_not_vast():
    runs = [Curves.of(judged(*reference.binormal(100, 300, 1.2, seed))) for seed in range(100)]
    recall = stats.norm.sf(stats.norm.isf(0.2) - 1.2)
    true_points = {Area.AUC: (0.2, recall), Area.AP: (recall, recall / (recall + 3 * 0.2))}
    for area, (x, true_height) in true_points.items():
        bands, lines = [run.band(area) for run in runs], [run.means[area] for run in runs]
        low = np.array([np.interp(x, band.x, band.low) for band in bands])
        high = np.array([np.interp(x, band.x, band.high) for band in bands])
        assert np.mean((low <= true_height) & (true_height <= high)) >= 0.92
        ideal_width = 2 * 1.96 * np.std([np.interp(x, line.x, line.y) for line in lines])
        assert 0.9 < np.mean(high - low) / ideal_width < 1.4
        assert low.min() > 0 and max(band.high.max() for band in bands) <= 1 + 1e-12


@pytest.mark.parametrize(("count", "drawn"), [(1, 0), (2, 2), (20, 20), (21, 0)])
def test_the_curves_of_folds_are_drawn_unless_they_are_too_many(count, drawn):
    folded = judged(*reference.binormal(42, 42, 1, seed=0), np.arange(84) % count)
    assert [len(Curves.of(folded).of_folds(area)) for area in Area] == [drawn, drawn]


def test_long_curves_are_thinned_without_losing_their_shape():
    ranking = Sample(*reference.binormal(3000, 9000, 1.2, seed=0)).ranking
    few = thin(ranking.curve, 100)
    assert 80 < len(few) <= 100
    assert (few.thresholds[0], few.thresholds[-1]) == (ranking.highest, ranking.lowest)
    np.testing.assert_array_equal(few.tp, ranking.at(few.thresholds).tp)
    assert max(np.diff(few.recall).max(), np.diff(few.fpr).max()) < 0.03
    assert np.count_nonzero(few.fpr < 0.01) > 10
    assert len(thin(ranking.curve[:100], 100)) == 100
    line = mean_roc([ranking.curve])
    assert len(line.x) <= 800 and (line.x[0], line.x[-1]) == (0, 1)
    assert np.trapezoid(line.y, line.x) == pytest.approx(ranking.areas[Area.AUC], abs=1e-3)


def test_an_interval_for_auc_is_at_least_delongs():
    y, scores = reference.binormal(400, 1600, 1, seed=0)
    scores[y] *= 5  # Such unequal spreads give more doubt than the class sizes suggest.
    error = np.sqrt(sum(stats.sem(shares) ** 2 for shares in reference.placements(y, scores)))
    assert width(judged(y, scores).estimate(Area.AUC)) == pytest.approx(2 * 1.96 * error, rel=0.03)


def test_many_rows_of_several_classes_stay_paired(monkeypatch):
    labels = np.arange(300) % 3
    scores = np.random.default_rng(0).normal(size=(300, 3)) + np.eye(3)[labels]

    def mean_auc():
        samples = [Sample(labels == label, scores[:, label]) for label in range(3)]
        mean = macro([OneVsRest(sample, None, among_classes=True) for sample in samples], Area.AUC)
        return mean.low, mean.high

    from_all_rows = mean_auc()
    monkeypatch.setattr(areas, "_ENOUGH_FOR_A_VARIANCE", 20)
    assert mean_auc() == from_all_rows


def test_a_difference_in_ap_on_few_positives_is_wider_than_the_normal_gives():
    y, scores = reference.binormal(30, 90, 1.5, seed=0)
    ours, theirs = judged(y, scores), judged(*reference.binormal(30, 90, 1, seed=1))
    error = np.linalg.norm(ours.influence(Area.AP) - theirs.influence(Area.AP))
    assert 2.05 < width(difference([ours], [theirs], Area.AP)) / (2 * error) < 2.4


def coverage(area, true, draw, **known):
    estimates = [judged(*draw(seed), **known).estimate(area) for seed in range(200)]
    return np.mean([one.low <= true <= one.high for one in estimates])


def test_with_rows_enough_the_interval_of_a_good_model_is_sharp():
    shift = special.ndtri(0.99) * np.sqrt(2)
    found = coverage(Area.AUC, 0.99, lambda seed: reference.binormal(1000, 4000, shift, seed))
    assert 0.92 <= found <= 0.98


def test_the_interval_of_ap_covers_at_a_far_lower_prevalence():
    true = judged(*reference.binormal(50_000, 500_000, 1.2, 999), prevalence=0.01).value(Area.AP)
    few = coverage(
        Area.AP, true, lambda seed: reference.binormal(50, 200, 1.2, seed), prevalence=0.01
    )
    assert few >= 0.93


@pytest.mark.parametrize(("shift", "inflation"), [(0, 2), (2, 1.15)])
def test_cross_validation_adds_most_doubt_at_chance(shift, inflation):
    y, scores = reference.binormal(500, 2000, shift, seed=0)
    folded, fixed = (judged(y, scores, folds) for folds in (np.arange(len(y)) % 5, None))
    ratio = width(folded.estimate(Area.AUC)) / width(fixed.estimate(Area.AUC))
    assert ratio**2 == pytest.approx(inflation, rel=0.05)


def test_a_class_without_errors_still_leaves_doubt():
    y = np.arange(10_100) < 100
    flags = judged(y, (np.arange(len(y)) < 1100) * 1.0).estimate(Area.AUC)
    assert flags.value == pytest.approx(0.95)
    assert flags.low < (0.98 + 0.9) / 2  # A recall of 0.98 often shows no miss in 100 rows.
    weights = np.random.default_rng(0).uniform(1, 1.1, 1000)
    perfect = judged(np.arange(1000) >= 700, np.arange(1000.0), weights=weights)
    assert max(perfect.estimate(area).low for area in Area) < 0.999
